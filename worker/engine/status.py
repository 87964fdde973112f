"""What the blocks hold, in summary."""

import time
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from typing import Any

import numpy as np

from miner import Window
from miner.host import Block, Catalog, compression_count, field_contents, memory_of
from miner.times import to_datetime
from schemas.reply import Field, Level, Partition, ValueCount
from worker.engine.source import Snapshot

_COMMONEST = 20
_SURVEY_S = 0.4


def of_snapshot(
    snapshot: Snapshot, catalog: Catalog | None, now_us: int
) -> tuple[dict[str, Any], list[Partition]]:
    """The facts and the results of a reply to `status`."""
    rows = [describe(partition, held, now_us, len(snapshot)) for partition, held in snapshot.items()]
    blocks = [block for held in snapshot.values() for block in held]
    fields, notes = _fields(blocks)
    facts = {
        "transactions": sum(row.transactions for row in rows),
        "exact": all(row.exact_after is None for row in rows),
        "lost_offsets": sum(row.lost_offsets for row in rows),
        "rejected": sum(row.rejected for row in rows),
        "truncated": False,
        "notes": notes,
        "fields": fields + (_catalog_fields(catalog) if catalog else []),
        "has_baskets": any(block.columns.has_baskets for block in blocks),
        "has_sequences": any(block.columns.has_sequences for block in blocks),
    }
    return facts, rows


def _fields(blocks: list[Block]) -> tuple[list[Field], list[str]]:
    """A block is surveyed only once. If many are new, the oldest of them are left for the next request."""
    left = sorted((block for block in blocks if block.spans), key=lambda block: block.spans[-1].last)

    def in_time() -> Iterator[Block]:
        deadline = time.thread_time() + _SURVEY_S
        while left and time.thread_time() < deadline:
            yield left.pop()

    fields = [
        Field(one.name, one.values, one.nbytes, to_datetime(one.since_us), _counts(one.commonest))
        for one in field_contents(in_time(), _COMMONEST)
    ]
    if not left:
        return fields, []
    unseen = sum(block.transactions for block in left)
    return fields, [f"The fields' figures leave out the oldest {unseen:,} records. Ask again for more."]


def _catalog_fields(catalog: Catalog) -> list[Field]:
    """Their counts are of items in the catalog."""
    fields = []
    for name, values in catalog.fields.items():
        distinct, ids = values.take(np.flatnonzero(values.lengths)).distinct()
        counts = np.bincount(ids)
        top = np.argsort(-counts, kind="stable")[:_COMMONEST]
        commonest = zip(distinct.decode(top), counts[top].tolist(), strict=True)
        fields.append(Field(name, distinct.size, 0, None, _counts(commonest)))
    return fields


def _counts(commonest: Iterable[tuple[str, int]]) -> list[ValueCount]:
    return [ValueCount(value, count) for value, count in commonest]


def describe(partition: int, blocks: tuple[Block, ...], now_us: int, partitions: int) -> Partition:
    levels = []
    for level in sorted({block.level for block in blocks if block.transactions}, reverse=True):
        at_level = [block for block in blocks if block.level == level]
        since, until = (to_datetime(end or 0) for end in time_range(at_level, now_us))
        columns, transactions = sum(b.columns.size for b in at_level), sum(b.transactions for b in at_level)
        levels.append(Level(level, columns, transactions, since, until))
    first, last = time_range(blocks)
    return Partition(
        partition=partition,
        next_offset=blocks[-1].stop if blocks else 0,
        transactions=sum(block.transactions for block in blocks),
        lost_offsets=sum(block.lost_offsets for block in blocks),
        rejected=sum(block.rejected_records for block in blocks),
        since=_moment(first),
        until=_moment(last),
        exact_after=_moment(exact_after(blocks, now_us)),
        levels=levels,
        bytes=memory_of(blocks, 1 / partitions),
        compressions=compression_count(blocks),
    )


def time_range(blocks: Sequence[Block], now_us: int | None = None) -> tuple[int | None, int | None]:
    """The first and last event time. With `now_us`, stray times in the future are left out."""
    spans = [span for block in blocks for span in block.spans]
    if now_us is not None and (past := [span for span in spans if span.first <= now_us]):
        return min(span.first for span in past), min(max(span.last for span in past), now_us)
    return min((span.first for span in spans), default=None), max((span.last for span in spans), default=None)


def exact_after(blocks: Sequence[Block], now_us: int, inexact: Sequence[Block] | None = None) -> int | None:
    """The last time that was lost or lies in an inexact block, which by default is any compressed one."""
    inexact = [block for block in blocks if block.level] if inexact is None else inexact
    times = [min(last, now_us) for _, last, _ in Window(blocks).losses]
    if (last := time_range(inexact, now_us)[1]) is not None:
        times.append(last)
    return max(times, default=None)


def _moment(time_us: int | None) -> datetime | None:
    return None if time_us is None else to_datetime(time_us)

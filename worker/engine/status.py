"""What the blocks hold, in summary."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from miner.store.block import Block
from miner.store.schedules import compression_count
from miner.store.window import Window
from miner.times import to_datetime
from schemas.reply import Level, Partition
from worker.engine.source import Snapshot


def of_snapshot(snapshot: Snapshot, now_us: int) -> tuple[dict[str, Any], list[Partition]]:
    """The facts and the results of a reply to `status`."""
    rows = [describe(partition, held, now_us) for partition, held in snapshot.items()]
    facts = {
        "transactions": sum(row.transactions for row in rows),
        "exact": all(row.exact_after is None for row in rows),
        "lost_offsets": sum(row.lost_offsets for row in rows),
        "truncated": False,
    }
    return facts, rows


def describe(partition: int, blocks: tuple[Block, ...], now_us: int) -> Partition:
    levels = []
    for level in sorted({block.level for block in blocks if block.transactions}, reverse=True):
        at_level = [block for block in blocks if block.level == level]
        since, until = (to_datetime(time or 0) for time in time_range(at_level, now_us))
        columns, transactions = sum(b.columns.size for b in at_level), sum(b.transactions for b in at_level)
        levels.append(Level(level, columns, transactions, since, until))
    first, last = time_range(blocks)
    return Partition(
        partition=partition,
        next_offset=blocks[-1].stop if blocks else 0,
        transactions=sum(block.transactions for block in blocks),
        lost_offsets=sum(block.lost_offsets for block in blocks),
        since=_moment(first),
        until=_moment(last),
        exact_after=_moment(exact_after(blocks, now_us)),
        levels=levels,
        bytes=sum(block.nbytes for block in blocks),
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

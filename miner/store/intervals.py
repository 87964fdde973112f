"""Where an interval begins and ends in the order of records, which is by (time, partition, offset)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from miner.arrays import Bools, Floats, Int64s
from miner.errors import InvalidInput
from miner.store.block import Block, Position
from miner.store.columns import Columns, Parts
from miner.store.ids import basket_keys, number_keys
from miner.store.spans import Span

_NEVER = 1 << 62
BEGINNING: Position = (-_NEVER, 0, 0)
END: Position = (_NEVER, 0, 0)


@dataclass(frozen=True)
class Interval:
    """Half-open, by transaction number or by time in microseconds. Negative numbers count from the end."""

    start: int | None = None
    stop: int | None = None
    since_us: int | None = None
    until_us: int | None = None

    def __post_init__(self) -> None:
        if (self.start, self.stop) != (None, None) != (self.since_us, self.until_us):
            raise InvalidInput("An interval is by transaction number or by time, not both.")

    def positions(self, blocks: Sequence[Block]) -> tuple[Position, Position]:
        if (self.start, self.stop) == (None, None):
            low = BEGINNING if self.since_us is None else (self.since_us, 0, 0)
            return low, END if self.until_us is None else (self.until_us, 0, 0)
        if any(block.columns.has_baskets for block in blocks):
            low = _locate_basket(blocks, self.start) if self.start else BEGINNING
            high = END if self.stop is None else _locate_basket(blocks, self.stop)
            return (low, high) if low < high else (END, END)
        total = sum(block.transactions for block in blocks)
        start, stop, _ = slice(self.start, self.stop).indices(total)
        if start >= stop:
            return END, END
        low = _locate(blocks, start) if start else BEGINNING
        return low, _locate(blocks, stop) if stop < total else END


def at_or_after(position: Position, partition: int, columns: Columns) -> Bools:
    time, its_partition, offset = position
    if partition != its_partition or not offset:
        return columns.times >= time + (partition < its_partition)
    return columns.times >= time + (columns.offsets < offset)


class _Listed(NamedTuple):
    times: Int64s
    partitions: Int64s
    offsets: Int64s
    weights: Floats
    baskets: Int64s

    @classmethod
    def of(cls, partition: int, columns: Columns, chosen: Int64s, scale: float = 1) -> "_Listed":
        weights, partitions = columns.weights[chosen].astype(float) * scale, np.full(len(chosen), partition)
        return cls(
            columns.times[chosen], partitions, columns.offsets[chosen], weights, columns.baskets[chosen]
        )

    @classmethod
    def in_order(cls, parts: Iterable["_Listed"]) -> "_Listed":
        """The parts ascend by partition and offset, so a stable sort by time gives the full order."""
        fields = [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]
        order = fields[0].argsort(kind="stable")
        return cls(*(field[order] for field in fields))

    def position(self, place: int) -> Position:
        return int(self.times[place]), int(self.partitions[place]), int(self.offsets[place])


def _locate(blocks: Sequence[Block], number: int) -> Position:
    """The position of the column that stands for this transaction. Only blocks near it are unpacked."""
    stretches = [stretch for block in blocks for stretch in block.stretches]
    low = _reaching([(first, span.transactions) for first, _, span in stretches], number)
    high = _reaching([(last, span.transactions) for _, last, span in stretches], number)
    before = sum([span.transactions for _, last, span in stretches if last < low])
    near = [
        (block, spans)
        for block in blocks
        if (spans := [span for first, last, span in block.stretches if last >= low and first <= high])
    ]
    if all(not block.level and len(block.spans) == 1 for block, _ in near):
        return _select([block for block, _ in near], number - before)
    parts = []
    for block, spans in near:
        columns = block.offsets_and_times()
        parts += [_list_span(block, columns, span) for span in spans]
    listed = _Listed.in_order(parts)
    place = np.searchsorted(listed.weights.cumsum(), number - before + 0.5)
    return listed.position(min(int(place), len(listed.times) - 1))


def _select(blocks: list[Block], number: int) -> Position:
    """Where each record has its column, none need be sorted."""
    times = np.concatenate([block.columns.unpack_times() for block in blocks])
    number = min(number, len(times) - 1)
    time = np.partition(times, number)[number]
    place = int(np.flatnonzero(times == time)[number - np.count_nonzero(times < time)])
    for block in blocks:
        if place < block.columns.size:
            break
        place -= block.columns.size
    return (
        int(time),
        block.partition,
        int(block.columns.unpack(Parts.OFFSETS, some=slice(place, place + 1)).offsets[0]),
    )


def _reaching(marks: Iterable[tuple[Position, int]], number: int) -> Position:
    for position, transactions in sorted(marks):
        number -= transactions
        if number < 0:
            return position
    return END


def _list_span(block: Block, columns: Columns, span: Span) -> _Listed:
    """A span's columns, weighted to add up to its true count. If it kept none, its start stands in."""
    chosen = np.flatnonzero(
        (columns.times >= span.first) & (columns.times <= span.last) & (columns.weights > 0)
    )
    if len(chosen):
        return _Listed.of(block.partition, columns, chosen, span.transactions / columns.weights[chosen].sum())
    fields = span.first, block.partition, block.start, float(span.transactions), 0
    return _Listed(*(np.array([field]) for field in fields))


def _locate_basket(blocks: Sequence[Block], number: int) -> Position:
    """Where so many baskets have begun. For a negative number, from where on so many have records.

    It reads from that end of history, and twice as many blocks each time that those prove too few.
    """
    forwards, filled = number >= 0, [block for block in blocks if block.columns.size]
    edges = [block.stretches[0].first if forwards else block.stretches[-1].last for block in filled]
    nearest = sorted(range(len(filled)), key=edges.__getitem__, reverse=not forwards)
    count = 1
    while True:
        listed = _Listed.in_order(_list_block(filled[index]) for index in sorted(nearest[:count]))
        if not forwards:
            listed = _Listed._make(field[::-1].copy() for field in listed)
        firsts = number_keys(basket_keys(listed.baskets))[1]
        past = int(np.searchsorted(listed.weights[firsts].cumsum(), abs(number), side="right"))
        if past < len(firsts):
            time, partition, offset = found = listed.position(firsts[past])
            if count >= len(filled) or (found < edges[nearest[count]]) == forwards:
                return found if forwards else (time, partition, offset + 1)
        elif count >= len(filled):
            return END if forwards else BEGINNING
        count *= 2


def _list_block(block: Block) -> _Listed:
    columns = block.columns.unpack(Parts.OFFSETS | Parts.BASKETS)
    return _Listed.of(block.partition, columns, np.flatnonzero(columns.weights))

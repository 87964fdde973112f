"""Where an interval begins and ends in the order of transactions, which is by (time, partition, offset)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from miner.arrays import Bools, Floats, Int64s
from miner.errors import InvalidInput
from miner.store.block import Block
from miner.store.spans import Span

Position = tuple[int, int, int]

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
        stretches = [stretch for block in blocks for stretch in stretches_of(block)]
        total = sum(block.transactions for block in blocks)
        start, stop, _ = slice(self.start, self.stop).indices(total)
        if start >= stop:
            return END, END
        return _locate(stretches, start) if start else BEGINNING, _locate(
            stretches, stop
        ) if stop < total else END


class Stretch(NamedTuple):
    """One span of a block, with the least and the greatest position that it can hold."""

    first: Position
    last: Position
    span: Span
    block: Block


def stretches_of(block: Block) -> Iterable[Stretch]:
    for span in block.spans:
        first, last = (span.first, block.partition, block.start), (span.last, block.partition, block.stop - 1)
        yield Stretch(first, last, span, block)


def at_or_after(position: Position, partition: int, times: Int64s, offsets: Int64s) -> Bools:
    time, its_partition, offset = position
    wins_ties = offsets >= offset if partition == its_partition else partition > its_partition
    return (times > time) | ((times == time) & wins_ties)  # type: ignore[no-any-return]


def _locate(stretches: list[Stretch], number: int) -> Position:
    """The position of the column that stands for this transaction. Only blocks near it are unpacked."""
    low = _reaching(((stretch.first, stretch.span.transactions) for stretch in stretches), number)
    high = _reaching(((stretch.last, stretch.span.transactions) for stretch in stretches), number)
    before = sum(stretch.span.transactions for stretch in stretches if stretch.last < low)
    near = [_columns(stretch) for stretch in stretches if stretch.last >= low and stretch.first <= high]
    times, partitions, offsets, weights = (np.concatenate(field) for field in zip(*near, strict=True))
    # `near` ascends by partition and offset, so a stable sort by time gives the full order.
    order = np.argsort(times, kind="stable")
    column = order[np.searchsorted(np.cumsum(weights[order]), number - before + 0.5)]
    return int(times[column]), int(partitions[column]), int(offsets[column])


def _reaching(marks: Iterable[tuple[Position, int]], number: int) -> Position:
    for position, transactions in sorted(marks):
        number -= transactions
        if number < 0:
            return position
    return END


def _columns(stretch: Stretch) -> tuple[Int64s, Int64s, Int64s, Floats]:
    """The stretch's columns, weighted to add up to its true count. If it kept none, its start stands in."""
    packed, span = stretch.block.columns, stretch.span
    times, offsets, weights = packed.times.unpack(), packed.unpack_offsets(), packed.weights.unpack()
    if stretch.block.level:
        inside = (times >= span.first) & (times <= span.last) & (weights > 0)
        times, offsets, weights = times[inside], offsets[inside], weights[inside]
        if not len(times):
            times, offsets, weights = np.array([[span.first], [stretch.block.start], [1]])
    partitions = np.full(len(times), stretch.block.partition)
    return times, partitions, offsets, weights * (span.transactions / weights.sum())

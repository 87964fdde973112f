"""Where an interval begins and ends in the order of transactions, which is by (time, partition, offset)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from miner.arrays import Floats, Int64s
from miner.errors import InvalidInput
from miner.jit import at, kernel
from miner.store.block import Block, Position
from miner.store.packing import Packed, PackedColumns, value_at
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
        total = sum(block.transactions for block in blocks)
        start, stop, _ = slice(self.start, self.stop).indices(total)
        if start >= stop:
            return END, END
        low = _locate(blocks, start) if start else BEGINNING
        return low, _locate(blocks, stop) if stop < total else END


def columns_between(low: Position, high: Position, block: Block) -> Int64s:
    chosen = np.empty(block.columns.size, np.int64)
    return chosen[: _between(low, high, block.partition, block.columns.times, block.columns.offsets, chosen)]


@kernel
def _between(
    low: Position, high: Position, partition: int, times: Packed, offsets: Packed, chosen: Int64s
) -> int:
    found = 0
    for column in range(times.size):
        position = value_at(times, column), partition, value_at(offsets, column) + column
        chosen[at(found)] = column
        found += low <= position < high
    return found


def _locate(blocks: Sequence[Block], number: int) -> Position:
    """The position of the column that stands for this transaction. Only blocks near it are unpacked."""
    stretches = [(*stretch, block) for block in blocks for stretch in block.stretches]
    low = _reaching([(first, span.transactions) for first, _, span, _ in stretches], number)
    high = _reaching([(last, span.transactions) for _, last, span, _ in stretches], number)
    before = sum([span.transactions for _, last, span, _ in stretches if last < low])
    near = [(span, block) for first, last, span, block in stretches if last >= low and first <= high]
    size, filled = sum([block.columns.size + 1 for _, block in near]), 0
    times, partitions, offsets = np.empty((3, size), np.int64)
    listed = _Listed(times, partitions, offsets, np.empty(size))
    for span, block in near:
        filled = _list(block.columns, span, (block.partition, block.start), listed, filled)
    # `near` ascends by partition and offset, so a stable sort by time gives the full order.
    column = _reached(listed.weights, times[:filled].argsort(kind="stable"), number - before + 0.5)
    return int(times[column]), int(partitions[column]), int(offsets[column])


def _reaching(marks: Iterable[tuple[Position, int]], number: int) -> Position:
    for position, transactions in sorted(marks):
        number -= transactions
        if number < 0:
            return position
    return END


class _Listed(NamedTuple):
    times: Int64s
    partitions: Int64s
    offsets: Int64s
    weights: Floats


@kernel
def _list(packed: PackedColumns, span: Span, start: tuple[int, int], listed: _Listed, first: int) -> int:
    """Adds a span's columns, weighted to add up to its true count. If it kept none, its start stands in."""
    listed.times[first], listed.offsets[first], listed.weights[first] = span.first, start[1], 1
    filled, total = first, 0
    for column in range(packed.times.size):
        time, weight = value_at(packed.times, column), value_at(packed.weights, column)
        if weight and span.first <= time <= span.last:
            listed.times[at(filled)], listed.weights[at(filled)] = time, weight
            listed.offsets[at(filled)] = value_at(packed.offsets, column) + column
            filled, total = filled + 1, total + weight
    scale, filled = span.transactions / max(total, 1), max(filled, first + 1)
    for place in range(first, filled):
        listed.partitions[at(place)] = start[0]
        listed.weights[at(place)] *= scale
    return filled


@kernel
def _reached(weights: Floats, order: Int64s, target: float) -> int:
    """The column at which the weights, in this order, add up to the target."""
    total = 0.0
    for column in order:
        total += weights[at(column)]
        if total >= target:
            break
    return column  # type: ignore[no-any-return]

"""A block: what the PBV keeps of one range of offsets in one partition."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from miner.store.columns import Columns
from miner.store.joining import Excerpt, join
from miner.store.packing import PackedColumns
from miner.store.spans import Span, single_span

Range = tuple[int, int]
Position = tuple[int, int, int]  # time, partition and offset, by which transactions are ordered

_HEADER_BYTES = 128
_SPAN_BYTES = 24


class Stretch(NamedTuple):
    """One span of a block, with the least and the greatest position that it can hold."""

    first: Position
    last: Position
    span: Span


@dataclass(frozen=True)
class Block:
    """Immutable and self-contained: it carries the names of its own items.

    A sealed block has its final range, which is aligned to a power of two. The others are pieces of the
    tail: they are at level 0 and can be cut and merged at any offset.
    """

    partition: int
    start: int
    stop: int
    level: int
    sealed: bool
    compressions: int  # the PBV's count when this block was made
    spans: tuple[Span, ...]
    losses: tuple[Range, ...]  # offsets that expired before anyone read them
    columns: PackedColumns

    @classmethod
    def piece(cls, partition: int, extent: Range, columns: Columns, losses: Iterable[Range] = ()) -> "Block":
        """A piece of tail from canonical columns, with those losses that fall in its extent."""
        start, stop = extent
        inside = merge_ranges((max(first, start), min(end, stop)) for first, end in losses)
        spans = single_span(columns.times)
        return cls(partition, start, stop, 0, False, 0, spans, inside, PackedColumns.of(columns))

    @classmethod
    def lost(cls, partition: int, extent: Range) -> "Block":
        return cls.piece(partition, extent, join([]), [extent])

    @cached_property
    def transactions(self) -> int:
        return sum(span.transactions for span in self.spans)

    @cached_property
    def stretches(self) -> tuple[Stretch, ...]:
        return tuple(
            Stretch(
                (span.first, self.partition, self.start), (span.last, self.partition, self.stop - 1), span
            )
            for span in self.spans
        )

    @cached_property
    def lost_offsets(self) -> int:
        return sum(stop - start for start, stop in self.losses)

    @cached_property
    def nbytes(self) -> int:
        return _HEADER_BYTES + _SPAN_BYTES * (len(self.spans) + len(self.losses)) + self.columns.nbytes

    @cached_property
    def heaviest_weight(self) -> int:
        return int(self.columns.weights.unpack().max(initial=1))


def cut(pieces: Sequence[Block], extent: Range) -> Block:
    """One piece for the extent, from consecutive level-0 blocks that cover it."""
    pieces = [piece for piece in pieces if piece.start < extent[1] and piece.stop > extent[0]]
    columns = join([_within(piece, extent) for piece in pieces])
    return Block.piece(pieces[0].partition, extent, columns, losses_of(pieces))


def _within(piece: Block, extent: Range) -> PackedColumns | Excerpt:
    if extent[0] <= piece.start and piece.stop <= extent[1]:
        return piece.columns
    return Excerpt.of(piece.columns, np.arange(*np.searchsorted(piece.columns.unpack_offsets(), extent)))


def losses_of(blocks: Iterable[Block]) -> tuple[Range, ...]:
    return merge_ranges(loss for block in blocks for loss in block.losses)


def merge_ranges(ranges: Iterable[Range]) -> tuple[Range, ...]:
    """Sorts the ranges, joins those that touch and drops the empty ones."""
    merged: list[Range] = []
    for start, stop in sorted(ranges):
        if start >= stop:
            continue
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(stop, merged[-1][1]))
        else:
            merged.append((start, stop))
    return tuple(merged)


def aligned_stop(start: int, limit: int) -> int:
    """The end of the widest aligned power-of-two range that begins at `start` and ends by `limit`."""
    width = 1 << ((limit - start).bit_length() - 1)
    return start + (min(width, start & -start) if start else width)


def merge_point(sizes: Sequence[int], growth: int) -> int:
    """The first of the pieces to merge into one, which is the last if none is due.

    A piece is rewritten only when that makes it `growth` times larger. So there are few pieces, and a
    transaction is copied a logarithmic number of times.
    """
    total = sum(sizes)
    for index, size in enumerate(sizes):
        if total >= growth * size:
            return index
        total -= size
    return len(sizes) - 1

"""A block: what the PBV keeps of one range of offsets in one partition."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from miner.lazy import lazy
from miner.store.balancing import Balance
from miner.store.columns import NO_COLUMNS, Columns, Parts, end_to_end
from miner.store.dense import DenseColumns, Spelling, unpacked_bytes
from miner.store.loose import LooseColumns
from miner.store.names import Names
from miner.store.spans import Span, single_span, spans_of_times, summarise

Range = tuple[int, int]
Position = tuple[int, int, int]  # time, partition and offset, by which records are ordered

HEADER_BYTES = 128
_SPAN_BYTES = 24
_LONG_BYTES = 5  # of a name, as it is stored


class Stretch(NamedTuple):
    """One span of a block, with the least and the greatest position that it can hold."""

    first: Position
    last: Position
    span: Span


class Expiry(NamedTuple):
    """Retention removed this many records from a block: those before a time."""

    records: int
    before_us: int


@dataclass(frozen=True)
class Block:
    """What it holds never changes, and includes the names of its own items.

    A sealed block has its final range, which is aligned to a power of two. The others are pieces of the
    tail: they are at level 0, have a column for each record, and can be cut and merged at any offset.
    """

    partition: int
    start: int
    stop: int
    level: int
    sealed: bool
    compressions: int  # the PBV's count when this block was made
    spans: tuple[Span, ...]
    losses: tuple[Range, ...]  # offsets that expired before anyone read them
    columns: DenseColumns | LooseColumns
    rejected: tuple[Span, ...] = ()  # of offsets, not times. In a piece they are runs without a gap
    balance: Balance = Balance()  # noqa: RUF009
    generation: int = 0  # a block that holds less than the one that it replaces has a higher one
    expiry: Expiry | None = None

    @classmethod
    def piece(
        cls,
        partition: int,
        extent: Range,
        columns: Columns,
        losses: Iterable[Range] = (),
        rejected: Iterable[Range] = (),
    ) -> "Block":
        """A piece of tail from canonical columns, with the lost and rejected offsets in its extent."""
        start, stop = extent
        lost, refused = (
            merge_ranges((max(first, start), min(end, stop)) for first, end in ranges)
            for ranges in (losses, rejected)
        )
        runs = tuple(Span(first, end - 1, end - first) for first, end in refused)
        spans = single_span(columns.times)
        return cls(partition, start, stop, 0, False, 0, spans, lost, LooseColumns.of(columns), runs)

    @classmethod
    def lost(cls, partition: int, extent: Range) -> "Block":
        return cls.piece(partition, extent, NO_COLUMNS, [extent])

    def seal(self, compressions: int) -> "Block":
        """A piece in its final form. One that has it already only gets the count."""
        if self.sealed:
            return replace(self, compressions=compressions)
        columns = self.columns.unpack()
        dense = DenseColumns.of(columns, fuse=True)
        # Fused columns no longer tell how many records had each time, so the spans must.
        spans = self.spans if dense.size == columns.size else spans_of_times(columns.times)
        rejected = summarise(self.rejected)
        return replace(
            self, sealed=True, compressions=compressions, spans=spans, columns=dense, rejected=rejected
        )

    @property
    def long_names(self) -> Spelling | None:
        """Its names, if they are worth sharing."""
        names = self.columns.dictionary if isinstance(self.columns, DenseColumns) else None
        return names if names and names.nbytes >= _LONG_BYTES * names.size > 0 else None

    def respell(self, names: Spelling) -> None:
        """The same names in another form. It happens in place, so that all who hold the block gain."""
        assert isinstance(self.columns, DenseColumns)
        vars(self)["columns"] = self.columns._replace(dictionary=names)

    @lazy
    def transactions(self) -> int:
        """The records that it stands for. With basket ids, they are parts of fewer transactions."""
        return sum(span.transactions for span in self.spans)

    @lazy
    def stretches(self) -> tuple[Stretch, ...]:
        return tuple(
            Stretch(
                (span.first, self.partition, self.start), (span.last, self.partition, self.stop - 1), span
            )
            for span in self.spans
        )

    @lazy
    def lost_offsets(self) -> int:
        return sum(stop - start for start, stop in self.losses)

    @lazy
    def rejected_records(self) -> int:
        return sum(span.transactions for span in self.rejected)

    @lazy
    def nbytes(self) -> int:
        return HEADER_BYTES + _SPAN_BYTES * len(self.spans) + self.gap_bytes + self.columns.nbytes

    @property
    def gap_bytes(self) -> int:
        """What the lost and the rejected offsets take."""
        return _SPAN_BYTES * (len(self.losses) + len(self.rejected))

    @lazy
    def unpacked_bytes(self) -> int:
        columns = self.columns
        return unpacked_bytes(columns.size, columns.entries, columns.name_count, columns.name_bytes)

    @lazy
    def heaviest_weight(self) -> int:
        return int(self.columns.unpack(Parts(0)).weights.max(initial=1)) if self.level else 1

    @property
    def is_spent(self) -> bool:
        """Whether retention has left nothing of it."""
        return self.expiry is not None and not self.spans

    def offsets_and_times(self) -> Columns:
        return self.columns.unpack(Parts.OFFSETS)


def columns_in(blocks: Sequence[Block], extent: Range | None = None) -> Columns:
    """End to end, over one set of names. Those of whole pieces of tail are canonical."""
    own = [block.columns.names() for block in blocks]
    if len(own) == 1:
        names, ids = own[0], np.arange(own[0].size, dtype=np.int32)
    else:
        names, ids = Names.joined(own).distinct()
    parts, first = [], 0
    for block, its_names in zip(blocks, own, strict=True):
        known = names, ids[first : (first := first + its_names.size)]
        parts.append(block.columns.unpack(known=known, some=_within(block, extent)))
    return end_to_end(parts, names)


def cut(pieces: Sequence[Block], extent: Range) -> Block:
    """One piece for the extent, from consecutive pieces that cover it."""
    pieces = [piece for piece in pieces if piece.start < extent[1] and piece.stop > extent[0]]
    columns = columns_in(pieces, extent)
    if (pieces[0].start, pieces[-1].stop) != extent:
        columns = columns.take(np.arange(columns.size))
    return Block.piece(pieces[0].partition, extent, columns, losses_of(pieces), rejected_of(pieces))


def _within(block: Block, extent: Range | None) -> slice:
    if not extent or (extent[0] <= block.start and block.stop <= extent[1]):
        return slice(None)
    return slice(*np.searchsorted(block.offsets_and_times().offsets, extent).tolist())


def losses_of(blocks: Iterable[Block]) -> tuple[Range, ...]:
    return merge_ranges(loss for block in blocks for loss in block.losses)


def rejected_of(pieces: Iterable[Block]) -> list[Range]:
    return [(run.first, run.last + 1) for piece in pieces for run in piece.rejected]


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

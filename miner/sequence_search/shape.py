"""How a pattern must lie in a sequence, and the sequences as that makes them look."""

from typing import NamedTuple

import numpy as np

from miner.arrays import Bools, Int32s, Int64s, bounds_of, run_bounds
from miner.jit import at, kernel
from miner.store.columns import Columns
from miner.store.names import NO_NAMES, Names


class Shape(NamedTuple):
    gap_us: int | None = None
    adjacent: bool = False
    collapse_repeats: bool = False
    starts_with: Names = NO_NAMES
    ends_with: Names = NO_NAMES


class Elements(NamedTuple):
    """Sequence i has the elements `bounds[i]:bounds[i + 1]`. Each is a column, or a run of equal ones."""

    bounds: Int64s
    members: Int64s  # the column, which is the first of a run
    last_members: Int64s

    @classmethod
    def of(cls, columns: Columns, shape: Shape, excluded: Bools) -> "Elements":
        """A column of nothing but excluded items is no element, so it neither parts nor repeats others."""
        bounds, members = run_bounds(columns.sequences), np.arange(columns.size)
        if not (shape.collapse_repeats or (shape.adjacent and excluded.any())):
            return cls(bounds, members, members)
        kept = cls(np.zeros_like(bounds), np.empty_like(members), np.empty_like(members))
        seen_in = np.full(len(excluded), -1)
        whole = cls(bounds, members, members)
        _tidy(whole, columns.bounds, columns.items, excluded, shape.collapse_repeats, seen_in, kept)
        return cls(kept.bounds, kept.members[: kept.bounds[-1]], kept.last_members[: kept.bounds[-1]])

    @property
    def sequences(self) -> int:
        return len(self.bounds) - 1

    def where(self, kept: Bools) -> "Elements":
        """Those of some sequences."""
        sizes = np.diff(self.bounds)
        chosen = np.repeat(kept, sizes)
        return Elements(bounds_of(sizes[kept]), self.members[chosen], self.last_members[chosen])

    def holding(self, columns: Columns, ids: Int32s) -> "Elements":
        """Those of the sequences that have all these items in one element."""
        so_far = bounds_of(columns.holding(ids)[self.members])
        return self.where(np.diff(so_far[self.bounds]) > 0)

    def item_counts(self, columns: Columns) -> Int64s:
        """For each item, the number of sequences that hold it."""
        counts = np.zeros(columns.names.size, np.int64)
        _count_items(self, columns.bounds, columns.items, np.full(len(counts), -1), counts)
        return counts


@kernel
def _tidy(
    whole: Elements,
    bounds: Int64s,
    items: Int32s,
    excluded: Bools,
    collapse: bool,
    seen_in: Int64s,
    kept: Elements,
) -> None:
    """`seen_in[item]` is the last column that had it."""
    filled = 0
    for sequence in range(len(whole.bounds) - 1):
        previous, previous_size = -1, -1
        for column in whole.members[whole.bounds[sequence] : whole.bounds[sequence + 1]]:
            size = shared = 0
            for item in items[bounds[at(column)] : bounds[at(column + 1)]]:
                if not excluded[at(item)]:
                    size, shared = size + 1, shared + (seen_in[at(item)] == previous)
                    seen_in[at(item)] = column
            if size == 0 and bounds[at(column)] < bounds[at(column + 1)]:
                continue
            if not (collapse and size == shared == previous_size):
                kept.members[at(filled)] = column
                filled += 1
            kept.last_members[at(filled - 1)] = column
            previous, previous_size = column, size
        kept.bounds[sequence + 1] = filled


@kernel
def _count_items(elements: Elements, bounds: Int64s, items: Int32s, seen_in: Int64s, counts: Int64s) -> None:
    for sequence in range(len(elements.bounds) - 1):
        for member in range(elements.bounds[sequence], elements.bounds[sequence + 1]):
            column = elements.members[at(member)]
            for place in range(bounds[at(column)], bounds[at(column + 1)]):
                item = at(items[at(place)])
                counts[item] += seen_in[item] != sequence
                seen_in[item] = sequence

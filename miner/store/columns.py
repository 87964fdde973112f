"""Columns of the bit matrix, in the form that kernels work on: the set bits only, column by column."""

from collections.abc import Sequence
from enum import Flag, auto
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from miner.arrays import Bools, Int32s, Int64s, bounds_of, sizes_of
from miner.jit import at, kernel
from miner.ragged import bounds_of_rows, take_rows
from miner.store.names import NO_NAMES, Names

NO_SEQUENCE = 0
NO_BASKET = 0
_HAS_SEQUENCE = 1 << 62
_HAS_BASKET = 1 << 56  # among ten million stored baskets, the odds that any two share a hash are 1 in 1,400


class Parts(Flag):
    """What to unpack of stored columns, beside their times and weights."""

    OFFSETS = auto()
    SEQUENCES = auto()
    BASKETS = auto()
    ITEMS = auto()


EVERYTHING = ~Parts(0)
Known = tuple[Names, Int32s]  # other names, and the ids that a block's own have among them


class Columns(NamedTuple):
    """Column i holds the items `items[bounds[i]:bounds[i + 1]]`, which are ids into `names`.

    A column's weight is the number of transactions that it stands for. Weight 0 marks a column that is
    kept only because its sequence is. `sequences` and `baskets` hold hashes of ids. Columns with one
    basket id are parts of one transaction, which a scan puts together.
    """

    offsets: Int64s
    times: Int64s
    sequences: Int64s
    weights: Int64s
    bounds: Int64s
    items: Int32s
    names: Names
    baskets: Int64s

    @property
    def size(self) -> int:
        return len(self.offsets)

    def take(self, chosen: Int64s) -> "Columns":
        """The chosen columns in canonical form, so that equal content gives equal arrays.

        An item occurs once in a column, and the names are those in use, in order of first appearance.
        """
        bounds = bounds_of_rows(self.bounds[:-1], self.bounds[1:], chosen)
        items = np.empty(bounds[-1], np.int32)
        old_ids = np.empty(self.names.size + 1, np.int64)
        scratch = np.zeros((self.names.size, 2), np.int32)
        used = _renumber(self.bounds, self.items, chosen, scratch, bounds, items, old_ids)
        return Columns(
            self.offsets[chosen],
            self.times[chosen],
            self.sequences[chosen],
            self.weights[chosen],
            bounds,
            items[: bounds[-1]],
            self.names.take(old_ids[:used]),
            self.baskets[chosen],
        )

    def select(self, chosen: Int64s) -> "Columns":
        """The chosen columns, over the same names."""
        items, bounds = take_rows(self.items, self.bounds[:-1], self.bounds[1:], chosen)
        by_column = (values[chosen] for values in self[:4])
        return Columns(*by_column, bounds, items, self.names, self.baskets[chosen])  # type: ignore[call-arg,arg-type]

    def item_sums(self, values: Int64s) -> Int64s:
        """For each column, the sum of `values[item]` over its items."""
        sums = np.empty(self.size, np.int64)
        _sum_per_column(self.bounds, self.items, values, sums)
        return sums

    def item_counts(self, weights: Int64s, into: Int64s | None = None) -> Int64s:
        """For each item, the sum of `weights[column]` over the columns that hold it."""
        counts = np.zeros(self.names.size, np.int64) if into is None else into
        _sum_per_item(self.bounds, self.items, weights, counts)
        return counts

    def holding(self, ids: Int32s) -> Bools:
        """Which columns hold all of these distinct items. An id of -1 is an item that none holds."""
        wanted = np.zeros(self.names.size, np.int64)
        wanted[ids[ids >= 0]] = 1
        return np.equal(self.item_sums(wanted), len(ids))

    @property
    def lengths(self) -> Int64s:
        return sizes_of(self.bounds)


def transactions(sizes: Int64s, items: Int32s, names: Names) -> Columns:
    """Columns of weight 1 at offsets 0, 1, 2…, at time 0 and in no sequence. `names` are distinct."""
    count = len(sizes)
    return Columns(
        offsets=np.arange(count),
        times=np.zeros(count, np.int64),
        sequences=np.full(count, NO_SEQUENCE),
        weights=np.ones(count, np.int64),
        bounds=bounds_of(sizes),
        items=items,
        names=names,
        baskets=np.full(count, NO_BASKET),
    )


NO_COLUMNS = transactions(np.empty(0, np.int64), np.empty(0, np.int32), NO_NAMES)


def sequence_hashes(ids: Names) -> Int64s:
    """What `Columns.sequences` holds for these ids. The empty id is no id."""
    hashes = ids.hashes() & (_HAS_SEQUENCE - 1) | _HAS_SEQUENCE
    return np.where(ids.lengths > 0, hashes, NO_SEQUENCE)


def basket_hashes(hashes: Int64s) -> Int64s:
    """What `Columns.baskets` holds for ids with these hashes, such as `Names.serials` gives."""
    return hashes & (_HAS_BASKET - 1) | _HAS_BASKET


def room_for(entries: int, room: Int32s | None) -> Int32s:
    return np.empty(entries, np.int32) if room is None else room[:entries]


def end_to_end(parts: Sequence[Columns], names: Names, room: Int32s | None = None) -> Columns:
    """For parts whose items are ids in these names. Those that are in place in `room` stay there."""
    if len(parts) < 2:
        return parts[0] if parts else NO_COLUMNS._replace(names=names)
    offsets, times, sequences, weights, own_bounds, own_items, _, baskets = zip(*parts, strict=True)
    *starts, entries = accumulate(map(len, own_items), initial=0)
    bounds = np.concatenate([[0], *(own[1:] + start for own, start in zip(own_bounds, starts, strict=True))])
    items = np.concatenate(own_items, out=room_for(entries, room))
    by_column = (np.concatenate(arrays) for arrays in (offsets, times, sequences, weights))
    return Columns(*by_column, bounds, items, names, np.concatenate(baskets))  # type: ignore[call-arg,arg-type]


@kernel
def _renumber(
    bounds: Int64s,
    items: Int32s,
    chosen: Int64s,
    scratch: Int32s,
    new_bounds: Int64s,
    new_items: Int32s,
    old_ids: Int64s,
) -> int:
    """`scratch[item]` is the item's new id and the last column that it was copied to, counted from 1.

    Whether an item is new cannot be predicted, so that takes no branch.
    """
    used = filled = 0
    for place, column in enumerate(chosen):
        for entry in range(bounds[at(column)], bounds[at(column + 1)]):
            item = at(items[at(entry)])
            is_new, is_repeat = scratch[item, 1] == 0, scratch[item, 1] == place + 1
            scratch[item, 0] = new_items[at(filled)] = scratch[item, 0] + used * is_new
            scratch[item, 1], old_ids[at(used)] = place + 1, item
            used += is_new
            filled += not is_repeat
        new_bounds[place + 1] = filled
    return used


@kernel
def _sum_per_column(bounds: Int64s, items: Int32s, values: Int64s, sums: Int64s) -> None:
    for column in range(len(sums)):
        total = 0
        for entry in range(bounds[column], bounds[column + 1]):
            total += values[at(items[at(entry)])]
        sums[column] = total


@kernel
def _sum_per_item(bounds: Int64s, items: Int32s, weights: Int64s, counts: Int64s) -> None:
    """Columns of equal weight are taken as one run, since the end of each cannot be predicted."""
    start = bounds[0]
    for column, weight in enumerate(weights):
        if column + 1 == len(weights) or weights[column + 1] != weight:
            for entry in range(start, bounds[column + 1]):
                counts[at(items[at(entry)])] += weight
            start = bounds[column + 1]

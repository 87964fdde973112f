"""The rows of a node in lists, laid out so that fetching one costs a single miss in the cache.

A row is its length, its weight and then its items, all in one int32 array. It is known by its place there.
"""

import numpy as np
from numpy.typing import NDArray

from miner.arrays import Int32s, Int64s
from miner.intrinsics import CHUNK, copy_chunk, fill_chunk, load_word, prefetch, store_word
from miner.itemset_search.masks import Fetched
from miner.jit import at, step

Places = NDArray[np.uint32]

HEAD = 3  # the weight takes two places
_AHEAD = 16


@step
def fetch(rows: Int32s, holders: Places, to: Fetched) -> int:
    """Copies these rows. Returns their number of entries, or -1 if there is no room to lay them out again."""
    entries, last, room = 0, len(holders) - 1, len(to.items) - HEAD * len(holders) - CHUNK
    for owner, row in enumerate(holders):
        _prefetch(rows, holders[at(min(owner + 2 * _AHEAD, last))], holders[at(min(owner + _AHEAD, last))])
        if entries + rows[at(row)] > room:
            return -1
        to.weights[owner] = load_word(rows, row + 1)
        entries = _copy_row(rows, (row + HEAD, row + HEAD + rows[at(row)]), to, entries, owner)
    return entries


@step
def _copy_row(items: Int32s, extent: tuple[int, int], to: Fetched, entries: int, owner: int) -> int:
    """Adds a row to this many entries, and returns their new number.

    Copying whole chunks, past the row's end, avoids a mispredicted branch on every row. Later passes run
    over all entries at once for the same reason.
    """
    start, stop = extent
    end = entries + stop - start
    while entries < end and start + CHUNK <= len(items):
        copy_chunk(to.items, entries, items, start)
        fill_chunk(to.owners, entries, owner)
        entries, start = entries + CHUNK, start + CHUNK
    for rest in range(end - entries):
        to.items[at(entries + rest)], to.owners[at(entries + rest)] = items[at(start + rest)], owner
    return end


@step
def _prefetch(rows: Int32s, far: int, near: int) -> None:
    """The start of a row far ahead, and the end of one whose length has arrived by now."""
    prefetch(rows, far)
    prefetch(rows, far + CHUNK)
    prefetch(rows, near + HEAD + (max(rows[at(near)] - 1, 0) | (CHUNK - 1)))


@step
def lay_out(
    kept: Fetched, rows: Int32s, holders: Places, bounds: Int64s, starts: Places, sizes: tuple[int, int, int]
) -> int:
    """Spreads the entries, which lie on top of `rows`, into rows. Returns where those end.

        before   │ a b │ a │ b c │                               n: length, w w: weight
        after    │ n w w a b │ n w w a │ n w w b c │

    It also lists the holders of candidate i from `bounds[i]` on, by a counting sort. `sizes` are the number
    of candidates and the tops of `rows` and `holders`.
    """
    candidates, first_row, first_holder = sizes
    _count_entries(kept, bounds, starts)
    _end_holder_lists(bounds, candidates, first_holder)
    _place_rows(starts, len(kept.weights), first_row)
    _spread_entries(kept, rows[first_row:], holders, bounds, starts, candidates)
    for owner, weight in enumerate(kept.weights):
        write_head(rows, starts[owner], starts[owner + 1], weight)
    return first_row + len(kept.items) + HEAD * len(kept.weights)


@step
def write_head(rows: Int32s, row: int, stop: int, weight: int) -> None:
    rows[at(row)] = stop - row - HEAD
    store_word(rows, row + 1, weight)


@step
def _count_entries(kept: Fetched, by_item: Int64s, ends: Places) -> None:
    """Also notes where each row's entries end, after that row's place. An empty row leaves 0 there."""
    for item in range(len(by_item)):
        by_item[item] = 0
    for owner in range(len(kept.weights) + 1):
        ends[owner] = 0
    for entry, item in enumerate(kept.items):
        ends[at(kept.owners[entry] + 1)] = entry + 1
        by_item[at(item)] += 1


@step
def _end_holder_lists(bounds: Int64s, candidates: int, filled: int) -> None:
    """From counts to ends. The other items get no room: they all write over one another, sparing a branch."""
    for item in range(len(bounds)):
        bounds[item] = filled = filled + bounds[item] * (item < candidates)


@step
def _place_rows(starts: Places, count: int, first_row: int) -> None:
    """From where the entries before each row end to where it starts, once all have their heads."""
    start = 0
    for owner in range(count + 1):
        start = max(start, starts[owner])
        starts[owner] = first_row + start + HEAD * owner


@step
def _spread_entries(
    kept: Fetched, top: Int32s, holders: Places, bounds: Int64s, starts: Places, candidates: int
) -> None:
    """Backwards, so that no entry is overwritten before it moves, and each list's end becomes its start."""
    for entry in range(len(kept.items) - 1, -1, -1):
        item, owner = kept.items[at(entry)], kept.owners[at(entry)]
        top[at(entry + HEAD * (owner + 1))] = item
        bounds[at(item)] = place = bounds[at(item)] - (item < candidates)
        holders[at(place)] = starts[at(owner)]

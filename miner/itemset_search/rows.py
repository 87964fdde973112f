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
        entries = copy_row(rows, (row + HEAD, row + HEAD + rows[at(row)]), to, entries, owner)
    return entries


@step
def copy_row(items: Int32s, extent: tuple[int, int], to: Fetched, entries: int, owner: int) -> int:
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

    A counting sort lists the holders of candidate i from `bounds[i]` on. Those of the other items are all
    written over one another at the end, which spares a branch. `sizes` are the number of candidates and the
    tops of `rows` and `holders`.
    """
    candidates, first_row, filled = sizes
    for item in range(len(bounds)):
        bounds[item] = 0
    for owner in range(len(kept.weights) + 1):
        starts[owner] = 0
    for entry, item in enumerate(kept.items):
        starts[at(kept.owners[entry] + 1)] = entry + 1
        bounds[at(item)] += 1
    for item in range(len(bounds)):
        bounds[item] = filled = filled + bounds[item] * (item < candidates)
    start = 0
    for owner in range(len(kept.weights) + 1):
        start = max(start, starts[owner])
        starts[owner] = first_row + start + HEAD * owner
    for entry in range(len(kept.items) - 1, -1, -1):
        item, owner = kept.items[at(entry)], kept.owners[at(entry)]
        rows[at(first_row + entry + HEAD * (owner + 1))] = item
        bounds[at(item)] = place = bounds[at(item)] - (item < candidates)
        holders[at(place)] = starts[at(owner)]
    for owner, weight in enumerate(kept.weights):
        rows[at(starts[owner])] = starts[owner + 1] - starts[owner] - HEAD
        store_word(rows, starts[owner] + 1, weight)
    return first_row + len(kept.items) + HEAD * len(kept.weights)

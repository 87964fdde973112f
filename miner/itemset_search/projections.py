"""The kernels of a search in passes. They count pairs, and gather the transactions of a range of first items.

Items are known by rank here: the candidates, commonest first, then the passed items. A first item's partners
are those that form a frequent pair with it. Nothing else matters below it, so its transactions are cut down
to its partners, and then most are alike and merge. A pool holds them as records of 64-bit words:

    MASK                  OWNER                  WEIGHT   then a word for each
    the first 63 partners first item | how many           further partner, ascending
                                       are further
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from miner.arrays import Bytes, Int32s, Int64s
from miner.intrinsics import lowest_bit, popcount, store_word
from miner.itemset_search.rows import HEAD, Places
from miner.jit import at, kernel, step

# `Partners.places`. Shifting by either of the last two sets the mask's top bit, which is then cleared.
MASKED, NO_PARTNER, FURTHER = 63, 63, 127
SATURATED = (1 << 31) - 1

_MASK, _OWNER, _WEIGHT, _RECORD = range(4)
_ALL_MASKED = (1 << MASKED) - 1
_GOLDEN = -0x61C8864680B583EB  # Fibonacci hashing


class Transactions(NamedTuple):
    """A chunk. `ranks` is by item, and -1 for one that does not matter. `row` is scratch."""

    bounds: Int64s
    items: Int32s
    weights: Int64s
    ranks: Int32s
    row: Int32s


class Partners(NamedTuple):
    """By first item, counted from `first`."""

    first: int
    places: Bytes  # and by rank: the partner's bit in the mask
    masked: Int32s  # and by bit: the partner's rank
    keys: Int64s  # the bits in which transactions must agree to merge. The others are intersected

    def of(self, some: slice) -> "Partners":
        return Partners(self.first + some.start, self.places[some], self.masked[some], self.keys[some])


class Pool(NamedTuple):
    """The table only remembers the last record of each hash, so a few equal ones stay apart."""

    words: Int64s
    table: Int32s
    filled: Int64s

    @classmethod
    def sized(cls, words: int) -> "Pool":
        slots = min(1 << (words // _RECORD).bit_length(), 1 << 22)
        pool = cls(np.empty(words + _RECORD, np.int64), np.zeros(slots, np.int32), np.full(1, _RECORD))
        pool.words[:_RECORD] = -1  # what an empty slot points to
        return pool


@step
def _read(chunk: Transactions, column: int, first: int, stop: int) -> tuple[int, int]:
    """Lists a column's ranks, those from `first` to `stop` in front. Returns how many those are, and all."""
    row, size, inside = chunk.row, 0, 0
    for entry in range(chunk.bounds[at(column)], chunk.bounds[at(column + 1)]):
        rank = chunk.ranks[at(chunk.items[at(entry)])]
        place = inside if first <= rank < stop else size
        row[at(size)] = row[at(place)]
        row[at(place)] = rank
        inside, size = inside + (first <= rank < stop), size + (rank >= 0)
    return inside, size


@kernel
def count_pairs(chunk: Transactions, first: int, pairs: NDArray[np.uint32]) -> None:
    """By first item and rank. A pair of two first items is counted in either of its two places."""
    for column, weight in enumerate(chunk.weights):
        inside, size = _read(chunk, column, first, first + len(pairs)) if weight else (0, 0)
        for one in range(inside):
            counts = pairs[at(chunk.row[one] - first)]
            for other in range(one + 1, size):
                rank = at(chunk.row[at(other)])
                counts[rank] = min(np.int64(counts[rank]) + weight, SATURATED)


@kernel
def project(chunk: Transactions, partners: Partners, pool: Pool) -> bool:
    """Returns False if the pool is full."""
    words, row, filled = pool.words, chunk.row, pool.filled[0]
    for column, weight in enumerate(chunk.weights):
        inside, size = (
            _read(chunk, column, partners.first, partners.first + len(partners.keys)) if weight else (0, 0)
        )
        for one in range(inside):
            if filled + _RECORD + size >= len(words):
                return False
            owner, mask, seen = row[one] - partners.first, 0, 0
            places = partners.places[at(owner)]
            for other in range(size):
                place = int(places[at(row[other])])
                mask, seen = mask | 1 << (place & 63), seen | place
            further = _list_further(places, row[:size], words[filled + _RECORD :]) if seen > NO_PARTNER else 0
            words[at(filled + _MASK)], words[at(filled + _OWNER)] = mask & _ALL_MASKED, owner << 32 | further
            filled = _merge(pool, filled, partners.keys[at(owner)], weight)
    pool.filled[0] = filled
    return True


@step
def _list_further(places: Bytes, row: Int32s, listed: Int64s) -> int:
    size = 0
    for rank in row:
        if places[at(rank)] == FURTHER:
            place, size = size, size + 1
            while place and listed[at(place - 1)] > rank:
                listed[at(place)], place = listed[at(place - 1)], place - 1
            listed[at(place)] = rank
    return size


@step
def _merge(pool: Pool, new: int, key_bits: int, weight: int) -> int:
    """Adds the record at the pool's end to its twin, or else keeps it. Returns the pool's new end."""
    words = pool.words
    mask, owner = words[at(new + _MASK)], words[at(new + _OWNER)]
    stop, key = new + _RECORD + (owner & 0xFFFFFFFF), ((mask & key_bits) + owner * _GOLDEN) * _GOLDEN
    for word in range(new + _RECORD, stop):
        key = (key ^ words[at(word)]) * _GOLDEN
    slot = at(((key ^ key >> 32) * _GOLDEN >> 40) & (len(pool.table) - 1))
    twin = int(pool.table[slot])
    differs = (words[at(twin + _MASK)] ^ mask) & key_bits | words[at(twin + _OWNER)] ^ owner
    for word in range(new + _RECORD, new if differs else stop):
        differs |= words[at(word)] ^ words[at(word - new + twin)]
    if differs:
        pool.table[slot], words[at(new + _WEIGHT)] = new, weight
        return stop  # type: ignore[no-any-return]
    words[at(twin + _MASK)] &= mask
    words[at(twin + _WEIGHT)] += weight
    return new


@kernel
def measure(pool: Pool, rows: Int64s, places: Int64s) -> None:
    """Adds to each first item's number of rows, and of the places that they take."""
    record = _RECORD
    while record < pool.filled[0]:
        owner, further = pool.words[record + _OWNER] >> 32, pool.words[record + _OWNER] & 0xFFFFFFFF
        rows[at(owner)] += 1
        places[at(owner)] += HEAD + popcount(pool.words[record + _MASK]) + further
        record += _RECORD + further


@kernel
def spell(
    pool: Pool, partners: Partners, cursors: tuple[Int64s, Int64s], rows: Int32s, holders: Places
) -> None:
    """Writes the records as rows. The cursors are each first item's next holder, and next place in `rows`."""
    (next_holders, next_places), record = cursors, _RECORD
    while record < pool.filled[0]:
        owner, further = at(pool.words[record + _OWNER] >> 32), pool.words[record + _OWNER] & 0xFFFFFFFF
        mask, row = pool.words[record + _MASK], next_places[owner]
        holders[at(next_holders[owner])], rows[at(row)], place = row, popcount(mask) + further, row + HEAD
        store_word(rows, row + 1, pool.words[record + _WEIGHT])
        while mask:
            rows[at(place)], place, mask = (
                partners.masked[owner, at(lowest_bit(mask))],
                place + 1,
                mask & (mask - 1),
            )
        for word in range(further):
            rows[at(place + word)] = pool.words[at(record + _RECORD + word)]
        next_holders[owner], next_places[owner] = next_holders[owner] + 1, place + further
        record += _RECORD + further

"""The kernels of a search in passes. They count pairs, and gather the transactions of a range of first items.

Items are known by rank here: the candidates, commonest first, then the passed items. A first item's partners
are those that form a frequent pair with it. Nothing else matters below it, so its transactions are cut down
to its partners, and then most are alike and merge. A pool holds them as records of 64-bit words:

    OWNER           WEIGHT   then as many words of mask as the owner needs
    the first item           bit n is its n-th partner. Bit 0 takes all other items, and means nothing
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from miner.arrays import Int32s, Int64s
from miner.intrinsics import lowest_bit, popcount, prefetch, store_word
from miner.itemset_search.rows import HEAD, Places
from miner.jit import at, kernel, step

SATURATED = (1 << 31) - 1

_OWNER, _WEIGHT, _MASK = range(3)
_GOLDEN = -0x61C8864680B583EB  # Fibonacci hashing
_BATCH = 64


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
    bits: Int32s  # and by rank: the partner's bit in the mask, or 0
    starts: Int64s  # its n-th partner has the rank `ranks[start + n]`
    widths: Int64s  # the words of its mask
    key_bits: Int64s  # transactions that agree below this bit merge. Their other bits are intersected
    ranks: Int32s

    def of(self, some: slice) -> "Partners":
        by_item = self.bits[some], self.starts[some], self.widths[some], self.key_bits[some]
        return Partners(self.first + some.start, *by_item, self.ranks)


class Pool(NamedTuple):
    """The table only remembers the last record of each hash, so a few equal ones stay apart.

    Looking a record up misses the cache twice. So records wait in `batch` while those places are fetched.
    """

    words: Int64s
    table: Int32s
    filled: Int64s
    batch: Int64s
    slots: Int64s  # by record of the batch

    @classmethod
    def sized(cls, words: int, partners: Partners) -> "Pool":
        slots, record = min(1 << (words // _MASK).bit_length(), 1 << 22), _MASK + int(partners.widths.max())
        arrays = np.empty(words + 4 * record, np.int64), np.zeros(slots, np.int32), np.full(1, record)
        pool = cls(*arrays, np.empty((_BATCH, record), np.int64), np.empty(_BATCH, np.int64))
        pool.words[:record] = -1  # what an empty slot points to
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
    waiting, stop = 0, partners.first + len(partners.widths)
    for column, weight in enumerate(chunk.weights):
        inside, size = _read(chunk, column, partners.first, stop) if weight else (0, 0)
        for one in range(inside):
            record = pool.batch[at(waiting)]
            record[_OWNER], record[_WEIGHT] = chunk.row[one] - partners.first, weight
            _set_mask(record, partners, chunk.row, size)
            pool.slots[at(waiting)] = slot = _hash(record, partners) & (len(pool.table) - 1)
            prefetch(pool.table, slot)
            waiting += 1
            if waiting == _BATCH:
                if not _merge_batch(pool, partners, waiting):
                    return False
                waiting = 0
    return _merge_batch(pool, partners, waiting)


@step
def _set_mask(record: Int64s, partners: Partners, row: Int32s, size: int) -> None:
    owner = at(record[_OWNER])
    if partners.widths[owner] == 1:  # most are, and this one stays in a register
        mask = 0
        for place in range(size):
            mask |= 1 << partners.bits[owner, at(row[place])]
        record[_MASK] = mask & ~1
        return
    for word in range(partners.widths[owner]):
        record[_MASK + word] = 0
    for place in range(size):
        bit = partners.bits[owner, at(row[place])]
        record[at(_MASK + (bit >> 6))] |= (1 << (bit & 63)) & -(bit != 0)


@step
def _key_of(partners: Partners, owner: int, word: int) -> int:
    """The key's bits in one word of the mask. It shifts twice, since a shift by all 64 bits is undefined."""
    bits = min(max(partners.key_bits[at(owner)] - 64 * word, 0), 64)
    return ~(-1 << (bits >> 1) << (bits + 1 >> 1))  # type: ignore[no-any-return]


@step
def _hash(record: Int64s, partners: Partners) -> int:
    owner = record[_OWNER]
    key = ((record[_MASK] & _key_of(partners, owner, 0)) + owner * _GOLDEN) * _GOLDEN
    for word in range(1, partners.widths[at(owner)]):
        key = (key + (record[_MASK + word] & _key_of(partners, owner, word))) * _GOLDEN
    return (key ^ key >> 32) * _GOLDEN >> 40  # type: ignore[no-any-return]


@step
def _merge_batch(pool: Pool, partners: Partners, size: int) -> bool:
    """Adds each waiting record to its twin, or else to the pool's end. Returns False if that is full."""
    words, filled = pool.words, pool.filled[0]
    for place in range(size):
        prefetch(words, pool.table[at(pool.slots[place])])
    for place in range(size):
        record, twin = pool.batch[place], int(pool.table[at(pool.slots[place])])
        owner, width = record[_OWNER], partners.widths[at(record[_OWNER])]
        if filled + len(record) > len(words):
            return False
        differs = words[at(twin + _OWNER)] ^ owner
        for word in range(width):
            differs |= (words[at(twin + _MASK + word)] ^ record[_MASK + word]) & _key_of(
                partners, owner, word
            )
        if differs:
            for word in range(_MASK + width):
                words[at(filled + word)] = record[word]
            pool.table[at(pool.slots[place])], filled = filled, filled + _MASK + width
            continue
        words[at(twin + _WEIGHT)] += record[_WEIGHT]
        for word in range(width):
            words[at(twin + _MASK + word)] &= record[_MASK + word]
    pool.filled[0] = filled
    return True


@kernel
def measure(pool: Pool, partners: Partners, rows: Int64s, places: Int64s) -> None:
    """Adds to each first item's number of rows, and of the places that they take."""
    record = pool.batch.shape[1]
    while record < pool.filled[0]:
        owner = at(pool.words[record + _OWNER])
        rows[owner], places[owner] = rows[owner] + 1, places[owner] + HEAD
        for word in range(partners.widths[owner]):
            places[owner] += popcount(pool.words[at(record + _MASK + word)])
        record += _MASK + partners.widths[owner]


@kernel
def spell(
    pool: Pool, partners: Partners, cursors: tuple[Int64s, Int64s], rows: Int32s, holders: Places
) -> None:
    """Writes the records as rows. The cursors are each first item's next holder, and next place in `rows`."""
    (next_holders, next_places), record = cursors, pool.batch.shape[1]
    while record < pool.filled[0]:
        owner = at(pool.words[record + _OWNER])
        row, place = next_places[owner], next_places[owner] + HEAD
        for word in range(partners.widths[owner]):
            mask = pool.words[at(record + _MASK + word)]
            while mask:
                rows[at(place)] = partners.ranks[at(partners.starts[owner] + 64 * word + lowest_bit(mask))]
                place, mask = place + 1, mask & (mask - 1)
        holders[at(next_holders[owner])], rows[at(row)] = row, place - row - HEAD
        store_word(rows, row + 1, pool.words[record + _WEIGHT])
        next_holders[owner], next_places[owner] = next_holders[owner] + 1, place
        record += _MASK + partners.widths[owner]

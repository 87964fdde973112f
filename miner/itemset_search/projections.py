"""The kernels of a search in passes. They count pairs, and gather the transactions of a range of first items.

Items are known by rank here: the candidates, commonest first, then the passed items. A first item's partners
are those that form a frequent pair with it. Nothing else matters below it, so its transactions are cut down
to its partners, and then most are alike and merge. A pool holds them as records of 64-bit words:

    OWNER           WEIGHT   then as many words of mask as the owner needs
    the first item           bit n is its n-th partner. Bit 0 takes all other items, and means nothing
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from miner.arrays import Int32s, Int64s, bounds_of
from miner.intrinsics import lowest_bit, popcount, prefetch
from miner.itemset_search.masks import GOLDEN
from miner.itemset_search.rows import HEAD, Places, write_head
from miner.jit import at, kernel, step
from miner.store.columns import Columns

_OWNER, _WEIGHT, _MASK = range(3)
_BATCH, _PROBES = 32, 6
_TILE, _LONG = 8192, 64
_TRANSACTIONS_A_SLOT, _MOST_TABLE_WORDS = 6, 1 << 23


class Transactions(NamedTuple):
    """Column i has the ranks `ranks[bounds[i]:bounds[i + 1]]`.

    `order` lists those that matter. Columns of one length follow each other in it, since a loop whose length
    changes at random costs more in mispredicted branches than in work.
    """

    bounds: Int64s
    ranks: Int32s
    weights: Int64s
    order: Int32s

    @classmethod
    def of(cls, chunk: Columns, weights: Int64s, rank_of_item: Int32s) -> "Transactions":
        """Items of rank -1 are left out, and so are columns without weight."""
        ranks, order = np.empty(len(chunk.items) + 1, np.int32), np.empty(chunk.size, np.int32)
        cut = cls(np.zeros(chunk.size + 1, np.int64), ranks, weights, order)
        size = _cut_down(chunk.bounds, chunk.items, rank_of_item, cut, np.empty(_LONG + 2, np.int64))
        return cut._replace(order=order[:size])

    @classmethod
    def of_single(cls, ranks: Int64s, weights: Int64s) -> "Transactions":
        count = len(ranks)
        return cls(np.arange(count + 1), ranks.astype(np.int32), weights, np.arange(count, dtype=np.int32))


class Partners(NamedTuple):
    """By first item, counted from `first`."""

    first: int
    bits: NDArray[Any]  # and by rank: the partner's bit in the mask, or 0
    starts: Int64s  # its n-th partner has the rank `ranks[start + n]`
    widths: Int64s  # the words of its mask
    key_bits: Int64s  # transactions that agree below this bit merge. Their other bits are intersected
    ranks: Int32s

    def of(self, some: slice) -> "Partners":
        by_item = self.bits[some], self.starts[some], self.widths[some], self.key_bits[some]
        return Partners(self.first + some.start, *by_item, self.ranks)


class Pool(NamedTuple):
    """It begins with a hash table of records for each first item. Records that find no place there follow."""

    words: Int64s
    tables: Int64s  # where each begins
    slots: Int64s  # how many records each has, which is a power of two
    filled: Int64s

    @classmethod
    def sized(cls, words: int, partners: Partners, counts: Int64s) -> "Pool":
        """The tables share up to half of the words by the first items' counts."""
        sizes = _MASK + partners.widths
        affordable = min(words // 2, _MOST_TABLE_WORDS) / int(counts @ sizes)
        shares = counts * min(1 / _TRANSACTIONS_A_SLOT, affordable)
        slots = 1 << np.minimum(np.log2(np.maximum(shares, 1)).astype(np.int64), partners.key_bits)
        tables = bounds_of(slots * sizes)
        pool = cls(
            np.empty(max(words, tables[-1]) + sizes.max(), np.int64), tables, slots, tables[-1:].copy()
        )
        _clear(pool, partners)
        return pool


class _Holders(NamedTuple):
    """The columns of one tile that hold each first item, and scratch for a batch's bounds and masks."""

    stops: Int64s
    columns: Int32s
    bounds: Int64s
    masks: Int64s


class _Slots(NamedTuple):
    owner: int
    width: int
    key_bits: int
    start: int
    last_slot: int


def project(chunk: Transactions, partners: Partners, pool: Pool) -> bool:
    """Adds a chunk's transactions to the pool. Returns False if that is full."""
    holders = _Holders(
        stops=np.empty(len(partners.widths) + 2, np.int64),
        columns=np.empty(len(chunk.ranks), np.int32),
        bounds=np.empty(2 * _BATCH, np.int64),
        masks=np.empty(_BATCH * partners.widths.max(), np.int64),
    )
    return _project(chunk, partners, pool, holders)


@kernel
def _cut_down(bounds: Int64s, items: Int32s, rank_of_item: Int32s, cut: Transactions, places: Int64s) -> int:
    """Sorts by length a tile at a time, which stays in the cache. Returns the length of the order."""
    entry = filled = listed = 0
    for tile in range(0, len(cut.weights), _TILE):
        stop = min(tile + _TILE, len(cut.weights))
        for length in range(len(places)):
            places[length] = 0
        for column in range(tile, stop):
            while entry < bounds[at(column + 1)]:
                cut.ranks[at(filled)] = rank = rank_of_item[at(items[at(entry)])]
                entry, filled = entry + 1, filled + (rank >= 0)
            cut.bounds[at(column + 1)] = filled
            places[at(_length(cut, column) + 1)] += 1
        places[1] = listed
        for length in range(2, len(places)):
            places[length] += places[length - 1]
        listed = places[-1]
        for column in range(tile, stop):
            length = _length(cut, column)
            if length:
                cut.order[at(places[at(length)])] = column
                places[at(length)] += 1
    return listed


@step
def _length(cut: Transactions, column: int) -> int:
    return min(cut.bounds[at(column + 1)] - cut.bounds[at(column)], _LONG) * (cut.weights[at(column)] != 0)  # type: ignore[no-any-return]


@kernel
def count_pairs(chunk: Transactions, first: int, pairs: NDArray[Any]) -> None:
    """By first item and rank. If all items are first items, a pair is counted in only one of its places."""
    both_ways = pairs.shape[0] != pairs.shape[1]
    for column in chunk.order:
        start, stop = chunk.bounds[at(column)], chunk.bounds[at(column + 1)]
        weight = chunk.weights[at(column)]
        for one in range(start, stop):
            owner = at(chunk.ranks[at(one)] - first)
            if owner < at(len(pairs)):
                for other in range(start if both_ways else one + 1, stop):
                    pairs[owner, at(chunk.ranks[at(other)])] += weight


@kernel
def _clear(pool: Pool, partners: Partners) -> None:
    for owner, width in enumerate(partners.widths):
        for record in range(pool.tables[owner], pool.tables[owner + 1], _MASK + width):
            pool.words[record + _OWNER], pool.words[record + _WEIGHT] = owner, 0


@kernel
def _project(chunk: Transactions, partners: Partners, pool: Pool, holders: _Holders) -> bool:
    """It goes through a tile item by item, so that an item's bits and its table stay in the cache."""
    for tile in range(0, len(chunk.order), _TILE):
        _list_holders(chunk, chunk.order[tile : tile + _TILE], partners.first, holders)
        start = 0
        for owner, width in enumerate(partners.widths):
            while start < holders.stops[owner]:
                batch = holders.columns[start : min(start + _BATCH, holders.stops[owner])]
                start += len(batch)
                if pool.filled[0] + len(batch) * (_MASK + width) > len(pool.words):
                    return False
                if width == 1:  # most are, and LLVM makes much more of these steps if it knows that
                    _add_batch(chunk, batch, partners, (owner, 1), pool, holders)
                else:
                    _add_batch(chunk, batch, partners, (owner, width), pool, holders)
    return True


@step
def _list_holders(chunk: Transactions, tile: Int32s, first: int, holders: _Holders) -> None:
    """A counting sort. The items outside the range count as one more."""
    stops, other = holders.stops, at(len(holders.stops) - 2)
    for owner in range(len(stops)):
        stops[owner] = 0
    for column in tile:
        for entry in range(chunk.bounds[at(column)], chunk.bounds[at(column + 1)]):
            stops[min(at(chunk.ranks[at(entry)] - first), other) + at(1)] += 1
    for owner in range(1, len(stops)):
        stops[owner] += stops[owner - 1]
    for column in tile:
        for entry in range(chunk.bounds[at(column)], chunk.bounds[at(column + 1)]):
            place = min(at(chunk.ranks[at(entry)] - first), other)
            holders.columns[at(stops[place])] = column
            stops[place] += 1


@step
def _add_batch(
    chunk: Transactions, batch: Int32s, partners: Partners, whose: tuple[int, int], pool: Pool, room: _Holders
) -> None:
    """All the masks come first, so that their slots can be fetched meanwhile."""
    (owner, width), bits, bounds, masks = whose, partners.bits[whose[0]], room.bounds, room.masks
    table = _Slots(owner, width, partners.key_bits[owner], pool.tables[owner], pool.slots[owner] - 1)
    for place, column in enumerate(batch):
        bounds[2 * place], bounds[2 * place + 1] = chunk.bounds[at(column)], chunk.bounds[at(column + 1)]
        prefetch(chunk.ranks, bounds[2 * place])
        prefetch(chunk.weights, column)
    for place in range(len(batch)):
        _set_mask(masks, place * width, width, bits, chunk.ranks[bounds[2 * place] : bounds[2 * place + 1]])
        prefetch(pool.words, table.start + _slot(table, masks, place * width) * (_MASK + width))
    for place, column in enumerate(batch):
        _add(pool, table, masks, place * width, chunk.weights[at(column)])


@step
def _set_mask(masks: Int64s, mask: int, width: int, bits: NDArray[Any], ranks: Int32s) -> None:
    for word in range(width):
        union = 0
        for rank in ranks:
            bit = int(bits[at(rank)])
            union |= int(width == 1 or bit >> 6 == word) << (bit & 63)
        masks[at(mask + word)] = union & ~int(word == 0)


@step
def _key_in(table: _Slots, word: int) -> int:
    """The key's bits in one word of the mask. It shifts twice, since a shift by all 64 bits is undefined."""
    bits = min(max(table.key_bits - 64 * word, 0), 64)
    return ~(-1 << (bits >> 1) << (bits + 1 >> 1))


@step
def _slot(table: _Slots, masks: Int64s, mask: int) -> int:
    key = 0
    for word in range(table.width):
        key = (key + (masks[at(mask + word)] & _key_in(table, word))) * GOLDEN
    return (key ^ key >> 32) * GOLDEN >> 40 & table.last_slot


@step
def _add(pool: Pool, table: _Slots, masks: Int64s, mask: int, weight: int) -> None:
    """To its twin, or else to an empty slot nearby, or else to the pool's end."""
    words, slot = pool.words, _slot(table, masks, mask)
    for probe in range(_PROBES):
        record, differs = table.start + ((slot + probe) & table.last_slot) * (_MASK + table.width), 0
        if not words[at(record + _WEIGHT)]:
            break
        for word in range(table.width):
            differs |= (words[at(record + _MASK + word)] ^ masks[at(mask + word)]) & _key_in(table, word)
        if not differs:
            words[at(record + _WEIGHT)] += weight
            for word in range(table.width):
                words[at(record + _MASK + word)] &= masks[at(mask + word)]
            return
    else:
        record, pool.filled[0] = pool.filled[0], pool.filled[0] + _MASK + table.width
    words[at(record + _OWNER)], words[at(record + _WEIGHT)] = table.owner, weight
    for word in range(table.width):
        words[at(record + _MASK + word)] = masks[at(mask + word)]


@kernel
def measure(pool: Pool, partners: Partners, rows: Int64s, places: Int64s) -> None:
    """Adds to each first item's number of rows, and of the places that they take."""
    record = 0
    while record < pool.filled[0]:
        owner = at(pool.words[record + _OWNER])
        if pool.words[record + _WEIGHT]:
            rows[owner], places[owner] = rows[owner] + 1, places[owner] + HEAD
            for word in range(partners.widths[owner]):
                places[owner] += popcount(pool.words[at(record + _MASK + word)])
        record += _MASK + partners.widths[owner]


@kernel
def spell(
    pool: Pool, partners: Partners, cursors: tuple[Int64s, Int64s], rows: Int32s, holders: Places
) -> None:
    """Writes the records as rows. The cursors are each first item's next holder, and next place in `rows`."""
    (next_holders, next_places), record = cursors, 0
    while record < pool.filled[0]:
        owner = at(pool.words[record + _OWNER])
        if pool.words[record + _WEIGHT]:
            row, place = next_places[owner], next_places[owner] + HEAD
            for word in range(partners.widths[owner]):
                mask, start = pool.words[at(record + _MASK + word)], partners.starts[owner] + 64 * word
                while mask:
                    rows[at(place)] = partners.ranks[at(start + lowest_bit(mask))]
                    place, mask = place + 1, mask & (mask - 1)
            holders[at(next_holders[owner])] = row
            write_head(rows, row, place, pool.words[record + _WEIGHT])
            next_holders[owner], next_places[owner] = next_holders[owner] + 1, place
        record += _MASK + partners.widths[owner]

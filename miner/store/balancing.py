"""Rule `balanced`: of each pair of columns, keeps the one that leaves the counts most level.

A feature is an item, or a pair of items, that occurs a few times among the columns being halved. Its
imbalance is how often it was kept less how often it was dropped: the error that the halving adds to its
count. Each choice goes to the column whose features are further behind, and only a tie is left to a coin.
A pair has a greater say than an item, which is in many more choices that can make up for this one.
Further sweeps make each choice again, now that all the others are known. They are spent on halvings of few
columns, which one sweep balances worst.

Turning every coin over turns every choice over, and that run is as likely. So each column is still kept with
probability ½, and every count stays unbiased. The idea is that of EASE (Brönnimann et al., KDD 2003).
"""

import math
from typing import NamedTuple

import numpy as np

from miner.arrays import Bools, Bytes, Int32s, Int64s, bounds_of
from miner.intrinsics import CHUNK, add_chunk, popcount
from miner.jit import at, kernel, mix, step
from miner.store.columns import Columns

_LEAST_COUNT = 4
_FEW_COLUMNS, _LEAST_COUNT_IN_FEW = 4096, 2  # among so few, even the commonest pairs may occur only twice
_MOST_SAY = 8
_PAIRED = 24  # only this many of a basket's commonest items form pairs, which bounds the cost of a huge one
_MOST_PAIRS = _PAIRED * (_PAIRED - 1) // 2
_MOST_SLOT_BITS = 22
_MOST_SWEEPS, _COLUMNS_SWEPT = 4, 1 << 15
_BATCH = 4096
_FITTED = 100  # so many of the commonest features show where the imbalance levels off
_IMBALANCE, _COUNT = range(2)


class Balance(NamedTuple):
    """How far balancing holds a block's errors down, in counts squared.

    A coin's variance grows with a pattern's count. That of a balanced item or pair levels off, at a ceiling.
    Pairs are balanced if both their items have a support above `least_support`.
    """

    item_ceiling: float = 0.0
    pair_ceiling: float = 0.0
    least_support: float = 0.0

    def plus(self, other: "Balance") -> "Balance":
        least = max(self.least_support, other.least_support)
        return Balance(self.item_ceiling + other.item_ceiling, self.pair_ceiling + other.pair_ceiling, least)


UNBALANCED = Balance(math.inf, math.inf, 1.0)


class _Halving(NamedTuple):
    """A sealed block lists each column's items commonest first, so the first ones form the pairs."""

    bounds: Int64s
    items: Int32s
    paired: Int64s  # the columns, of which each two make a choice
    hashes: Int32s  # by item, or 0 if it is no feature. A pair's slot is the sum of its items' hashes
    last_slot: int
    leaders: Int32s  # scratch, for the hashes of a column's items
    slots: Int32s  # scratch, for its pairs


class _Features(NamedTuple):
    """An item is feature `item`. The pairs that occur often enough follow, in the order of their slots."""

    items: int
    words: Int64s  # for each 32 slots: a bit for each that is a feature, and above those, the first's number
    tallies: Int32s  # by feature, its imbalance and its count
    listed: Int32s  # scratch, for the features of two columns


def halve(columns: Columns, weights: Int64s, members: Int64s, level: int, seed: int) -> Balance:
    """Takes the members, which have weight, from `level` to the next. The losers' weights become 0.

    Neighbours of the level's own weight are balanced. The few others, such as the odd one out, meet each
    other under a coin that is loaded by their weights.
    """
    weight = 1 << min(level, 62)
    regular = members[weights[members] == weight]
    paired = regular[: len(regular) & ~1]
    others = np.union1d(members[weights[members] != weight], regular[len(paired) :])
    _toss(columns.offsets, others, seed, weights)
    if not len(paired):
        return UNBALANCED if len(others) > 1 else Balance()
    counts = columns.item_counts(np.bincount(paired, minlength=columns.size))
    halving = _halving(columns, paired, counts >= _LEAST_COUNT)
    features, unpaired = _features(halving)
    keeps_first = np.empty(len(paired) // 2, np.bool_)
    _toss_ties(columns.offsets[paired[1::2]], seed, keeps_first)
    for sweep in range(min(max(_COLUMNS_SWEPT // len(paired), 1), _MOST_SWEEPS)):
        _sweep(halving, features, sweep > 0, keeps_first)
    weights[paired[::2]], weights[paired[1::2]] = 2 * weight * keeps_first, 2 * weight * ~keeps_first
    if 16 * (len(others) - 2) > len(paired):
        return UNBALANCED
    items, pairs = map(_ceiling, np.split(features.tallies, [len(counts)]))
    # An item that is often too rare for its basket to be paired has no balanced pairs to speak of.
    least_support = counts[unpaired > counts / 10 + 2].max(initial=0) / len(paired)
    return Balance(items * weight**2, pairs * weight**2, float(least_support))


def _halving(columns: Columns, paired: Int64s, is_feature: Bools) -> _Halving:
    lengths = columns.lengths[paired]
    sizes, items = np.minimum(lengths, _PAIRED), int(np.count_nonzero(is_feature))
    bits = min(min(16 * items * items, 2 * int(sizes @ sizes)).bit_length(), _MOST_SLOT_BITS)
    hashes = (columns.names.hashes() >> 34) + (1 << 30)
    leaders, slots = np.zeros(lengths.max() + 2 * CHUNK, np.int32), np.empty(2 * _BATCH, np.int32)
    hashes = (hashes * is_feature).astype(np.int32)
    return _Halving(columns.bounds, columns.items, paired, hashes, (1 << max(bits, 5)) - 1, leaders, slots)


def _features(halving: _Halving) -> tuple[_Features, Int64s]:
    """And for each item, how often it came too late in its column to be paired."""
    items = len(halving.hashes)
    occurrences, unpaired = np.zeros(halving.last_slot + 1, np.uint8), np.zeros(items, np.int64)
    _count(halving, occurrences, unpaired)
    least = _LEAST_COUNT_IN_FEW if len(halving.paired) < _FEW_COLUMNS else _LEAST_COUNT
    bits = np.packbits(occurrences >= least, bitorder="little").view("<u4")
    firsts = items + bounds_of(np.bitwise_count(bits))
    listed = np.empty(2 * (len(halving.leaders) + _MOST_PAIRS), np.int32)
    return _Features(items, firsts[:-1] << 32 | bits, np.zeros((firsts[-1], 2), np.int32), listed), unpaired


def _ceiling(tallies: Int32s) -> float:
    """The c for which c (1 - exp(-count / c)) best gives the squared imbalances of the commonest features."""
    least = np.sort(tallies[:, _COUNT])[-_FITTED:].min(initial=np.iinfo(np.int32).max)
    tallies = tallies[np.flatnonzero(tallies[:, _COUNT] >= max(least, _LEAST_COUNT_IN_FEW))]
    counts, number = np.unique(tallies[:, _COUNT], return_counts=True)
    # No feature's variance passes its count, so a ceiling far above every count would only widen the bounds.
    highest = 2 * int(counts.max(initial=_LEAST_COUNT))
    if not len(counts):
        return highest / 2
    ceilings = np.geomspace(1, highest, 100)[:, None]
    expected = (number * ceilings * -np.expm1(-counts / ceilings)).sum(axis=1)
    # Few features give an unsure sum, so it is raised by its standard error.
    target = np.square(tallies[:, _IMBALANCE], dtype=float).sum() * (1 + math.sqrt(2 / max(len(tallies), 1)))
    return float(ceilings[min(np.searchsorted(expected, target), len(ceilings) - 1), 0])


@step
def _coin(offset: int, seed: int) -> int:
    return mix(mix(seed) + offset) & 0x7FFFFFFFFFFFFFFF


@kernel
def _toss(offsets: Int64s, members: Int64s, seed: int, weights: Int64s) -> None:
    for place in range(1, len(members), 2):
        one, other = members[place - 1], members[place]
        both = weights[one] + weights[other]
        keeps_one = _coin(offsets[other], seed) % both < weights[one]
        weights[one], weights[other] = both * keeps_one, both * (not keeps_one)


@kernel
def _toss_ties(offsets: Int64s, seed: int, keeps_first: Bools) -> None:
    for choice, offset in enumerate(offsets):
        keeps_first[choice] = _coin(offset, seed) & 1 == 0


@step
def _list_pairs(halving: _Halving, column: int, filled: int) -> int:
    """Adds the sums of the column's pairs to `slots`. Returns their new number.

    Each item is added to a whole chunk of those before it, and the next overwrites what was too much.
    """
    leaders, size = halving.leaders, 0
    for entry in range(halving.bounds[at(column)], halving.bounds[at(column + 1)]):
        leaders[at(size)] = its_hash = halving.hashes[at(halving.items[at(entry)])]
        size += its_hash != 0
    for later in range(1, min(size, _PAIRED)):
        add_chunk(halving.slots, filled, leaders, 0, leaders[at(later)])
        if later > CHUNK:
            add_chunk(halving.slots, filled + CHUNK, leaders, CHUNK, leaders[at(later)])
        filled += later
    return filled


@kernel
def _count(halving: _Halving, occurrences: Bytes, unpaired: Int64s) -> None:
    """One flat loop over a batch of slots keeps many misses in the cache under way at once."""
    filled = 0
    for column in halving.paired:
        filled = _list_pairs(halving, column, filled)
        if filled >= _BATCH or column == halving.paired[-1]:
            for pair in halving.slots[:filled]:
                occurrences[at(pair & halving.last_slot)] += occurrences[at(pair & halving.last_slot)] < 0xFF
            filled = 0
        for entry in range(halving.bounds[at(column)] + _PAIRED, halving.bounds[at(column + 1)]):
            unpaired[at(halving.items[at(entry)])] += 1


@step
def _list_features(halving: _Halving, features: _Features, column: int, filled: int) -> int:
    """Adds a column's features to `listed`. Returns their new number."""
    for entry in range(halving.bounds[at(column)], halving.bounds[at(column + 1)]):
        features.listed[at(filled)] = item = halving.items[at(entry)]
        filled += halving.hashes[at(item)] != 0
    pairs = halving.slots[: _list_pairs(halving, column, 0)]
    for place, pair in enumerate(pairs):  # apart from the next loop, whose stores would hold up its loads
        word, bit = features.words[at((pair & halving.last_slot) >> 5)], pair & 31
        pairs[place] = ((word >> 32) + popcount(word & ((1 << bit) - 1))) * (word >> bit & 1)
    for feature in pairs:
        features.listed[at(filled)] = feature
        filled += feature != 0
    return filled


@step
def _add(features: _Features, sizes: tuple[int, int], change: int, count: int) -> int:
    """Raises the first column's imbalances and lowers the second's. Returns how far the first then led."""
    (middle, stop), lead = sizes, 0
    for place in range(stop):
        feature, side = at(features.listed[place]), 1 if place < middle else -1
        say = 1 if feature < features.items else min(features.tallies[feature, _COUNT] + 1, _MOST_SAY)
        lead += side * say * features.tallies[feature, _IMBALANCE]
        features.tallies[feature, _IMBALANCE] += side * change
        features.tallies[feature, _COUNT] += count
    return lead


@kernel
def _sweep(halving: _Halving, features: _Features, again: bool, keeps_first: Bools) -> None:
    """A tie leaves `keeps_first` as it is."""
    for choice, kept_first in enumerate(keeps_first):
        middle = _list_features(halving, features, halving.paired[2 * choice], 0)
        sizes = middle, _list_features(halving, features, halving.paired[2 * choice + 1], middle)
        if again:
            _add(features, sizes, -1 if kept_first else 1, -1)
        lead = _add(features, sizes, 0, 0)
        keeps_first[choice] = lead < 0 or (lead == 0 and kept_first)
        _add(features, sizes, 1 if keeps_first[choice] else -1, 1)

"""Rule `balanced`: of each pair of columns, keeps the one that leaves the counts most level.

A feature is an item, or a pair of items, that occurs a few times among the columns being halved. Its
imbalance is how often it was kept less how often it was dropped: the error that the halving adds to its
count. Each choice goes to the column whose features are further behind, and only a tie is left to a coin.

Turning every coin over turns every choice over, and that run is as likely. So each column is still kept with
probability ½, and every count stays unbiased. The idea is that of EASE (Brönnimann et al., KDD 2003).
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from miner.arrays import Bytes, Floats, Int32s, Int64s
from miner.intrinsics import highest_bit
from miner.jit import at, kernel, mix, step
from miner.store.columns import Columns
from miner.store.dense import sorted_ranks

_LEAST_COUNT = 4
_PAIRED = 24  # only this many of a basket's commonest items form pairs, which bounds the cost of a huge one
_MOST_SLOT_BITS = 22
_GOLDEN = -0x61C8864680B583EB  # Fibonacci hashing
_FITTED = 100  # so many of the commonest features show where the imbalance levels off
_CLASSES = 17
_MARGIN = 1.25  # features differ in their ceilings, so bounds from the mean one would miss too often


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


class _Features(NamedTuple):
    """Pairs are hashed to the first slots, and the items, by rank, follow them."""

    bounds: Int64s
    ranks: Int32s
    pair_slots: int
    multiplier: int
    shift: int
    occurrences: NDArray[np.uint16]
    imbalances: Int32s
    common: Bytes  # a bit for each slot that occurs often enough, since those stay in the cache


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
    features, least_support = _features(columns, paired)
    _count(features)
    features = features._replace(common=np.packbits(features.occurrences >= _LEAST_COUNT, bitorder="little"))
    _walk(features, columns.offsets, paired, seed, np.empty(2 * _most_features(features), np.int64), weights)
    if 16 * (len(others) - 2) > len(paired):
        return UNBALANCED
    sides = slice(features.pair_slots, None), slice(features.pair_slots)
    items, pairs = (_ceiling(features.occurrences[side], features.imbalances[side]) for side in sides)
    return Balance(items * weight**2, pairs * weight**2, least_support)


def _features(columns: Columns, paired: Int64s) -> tuple[_Features, float]:
    owners = np.full(columns.size, -1)
    owners[paired] = np.arange(len(paired))
    counts = columns.item_counts((owners >= 0).astype(np.int64))
    by_rank = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts >= _LEAST_COUNT)]
    bounds, ranks = sorted_ranks(columns, by_rank, owners, len(paired))
    sizes = np.minimum(bounds[1:] - bounds[:-1], _PAIRED)
    all_pairs = len(by_rank) * (len(by_rank) - 1) // 2
    bits = min(min(all_pairs, int(sizes @ (sizes - 1))).bit_length(), _MOST_SLOT_BITS) or 1
    multiplier, shift = (1, 0) if all_pairs < 1 << bits else (_GOLDEN, 64 - bits)
    slots = (1 << bits) + len(by_rank)
    arrays = np.zeros(slots, np.uint16), np.zeros(slots, np.int32), np.empty(0, np.uint8)
    # An item that is often too rare for its basket to be paired has no balanced pairs to speak of.
    unpaired = np.arange(len(ranks)) - np.repeat(bounds[:-1], bounds[1:] - bounds[:-1]) >= _PAIRED
    often = np.bincount(ranks[unpaired], minlength=len(by_rank)) > counts[by_rank] / 10 + 2
    least_support = counts[by_rank][often].max(initial=0) / len(paired)
    return _Features(bounds, ranks, 1 << bits, multiplier, shift, *arrays), float(least_support)


def _most_features(features: _Features) -> int:
    return int(np.diff(features.bounds).max()) + _PAIRED * _PAIRED // 2


def _ceiling(occurrences: NDArray[np.uint16], imbalances: Int32s) -> float:
    """The c for which c (1 - exp(-count / c)) best gives the squared imbalances of the commonest features."""
    sums = np.zeros((_CLASSES, 3))
    _sum_by_class(occurrences, imbalances, sums)
    sums = sums[::-1][sums[::-1, 0] > 0]
    number, counts, squares = sums[: np.searchsorted(sums[:, 0].cumsum(), _FITTED) + 1].T
    ceilings = 2 ** np.arange(0, 12, 0.125)[:, None]
    expected = (number * ceilings * -np.expm1(-counts / number / ceilings)).sum(axis=1)
    # Few features give an unsure sum, so it is raised by its standard error.
    target = squares.sum() * (1 + math.sqrt(2 / max(number.sum(), 1)))
    return _MARGIN * float(ceilings[min(np.searchsorted(expected, target), len(ceilings) - 1), 0])


@step
def _coin(offset: int, seed: int) -> int:
    return mix(mix(seed) + offset) & 0x7FFFFFFFFFFFFFFF


@step
def _slot(features: _Features, common: int, rare: int) -> int:
    pair = (np.int64(rare) * (rare - 1) >> 1) + common
    return (pair * features.multiplier >> features.shift) & (features.pair_slots - 1)  # type: ignore[return-value]


@kernel
def _toss(offsets: Int64s, members: Int64s, seed: int, weights: Int64s) -> None:
    for place in range(1, len(members), 2):
        one, other = members[place - 1], members[place]
        both = weights[one] + weights[other]
        keeps_one = _coin(offsets[other], seed) % both < weights[one]
        weights[one], weights[other] = both * keeps_one, both * (not keeps_one)


@kernel
def _count(features: _Features) -> None:
    ranks, occurrences = features.ranks, features.occurrences
    for rank in ranks:
        occurrences[at(features.pair_slots + rank)] += occurrences[at(features.pair_slots + rank)] < 0xFFFF
    for column in range(len(features.bounds) - 1):
        start = features.bounds[column]
        for rare in range(start + 1, min(features.bounds[column + 1], start + _PAIRED)):
            for common in range(start, rare):
                slot = at(_slot(features, ranks[at(common)], ranks[at(rare)]))
                occurrences[slot] += occurrences[slot] < 0xFFFF


@step
def _list(features: _Features, column: int, slots: Int64s, filled: int) -> int:
    """Adds the slots of a column's features to the list. Returns its new length."""
    ranks, start, stop = features.ranks, features.bounds[at(column)], features.bounds[at(column + 1)]
    for entry in range(start, stop):
        slots[at(filled)] = features.pair_slots + ranks[at(entry)]
        filled += 1
    for rare in range(start + 1, min(stop, start + _PAIRED)):
        for common in range(start, rare):
            slots[at(filled)] = slot = _slot(features, ranks[at(common)], ranks[at(rare)])
            filled += features.common[at(slot >> 3)] >> (slot & 7) & 1
    return filled


@kernel
def _walk(
    features: _Features, offsets: Int64s, paired: Int64s, seed: int, slots: Int64s, weights: Int64s
) -> None:
    imbalances = features.imbalances
    for second in range(1, len(paired), 2):
        middle = _list(features, second - 1, slots, 0)
        stop, lead = _list(features, second, slots, middle), 0
        for place in range(stop):
            lead += imbalances[at(slots[place])] * (1 if place < middle else -1)
        one, other = paired[second - 1], paired[second]
        keeps_one = lead < 0 or (lead == 0 and _coin(offsets[other], seed) & 1 == 0)
        for place in range(stop):
            imbalances[at(slots[place])] += 1 if (place < middle) == keeps_one else -1
        weights[one], weights[other] = 2 * weights[one] * keeps_one, 2 * weights[other] * (not keeps_one)


@kernel
def _sum_by_class(occurrences: NDArray[np.uint16], imbalances: Int32s, sums: Floats) -> None:
    """By the features' counts, in powers of two: their number, their counts and their squared imbalances."""
    for slot, count in enumerate(occurrences):
        if count >= _LEAST_COUNT:
            row = highest_bit(count)
            sums[row, 0] += 1
            sums[row, 1] += count
            sums[row, 2] += np.float64(imbalances[slot]) ** 2

"""Counts given itemsets as VIFCI §4.4 does: the weighted popcount of the AND of their items' bit vectors.

Columns are laid out so that all 64 in a word have one weight and one group. The bit matrix is built a
band of words at a time, and only for the items asked about.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np

from miner.arrays import Floats, Int32s, Int64s, bounds_of
from miner.intrinsics import popcount
from miner.jit import at, kernel, step
from miner.scan.scan import Scan
from miner.search.ordering import Patterns, order_by, renumbered
from miner.store.columns import Columns
from miner.store.names import Names

_BAND_WORDS = 1 << 21
_BRIEF = 1 << 28  # itemsets times columns
_NARROWEST_BAND = 2
_WIDEST_BAND = 1024


class Tally(NamedTuple):
    """By itemset and group: Σw and Σw(w-1) over the columns that hold the itemset."""

    counts: Int64s
    variances: Floats


class _Layout(NamedTuple):
    columns: Int64s  # by word and bit; -1 is padding
    weights: Int64s
    groups: Int64s


class _Itemsets(NamedTuple):
    """Items are vectors of the band, rarest first. `order` visits itemsets with a common prefix together."""

    order: Int64s
    bounds: Int64s
    vectors: Int32s


def count_itemsets(
    scan: Scan, patterns: Patterns, groups: int = 1, group_of: Callable[[Int64s], Int64s] | None = None
) -> Tally:
    """`group_of` puts times in so many groups, numbered from 0. No itemset is empty."""
    control, ids = scan.control, scan.names.find(Names.of(patterns.names))
    places = np.argsort(np.argsort(np.append(scan.item_counts, 0)[ids])).astype(np.int32)
    vector_of_item = np.full(scan.names.size + 1, len(ids), np.int32)  # the last vector takes all other items
    vector_of_item[ids] = places
    vectors = renumbered(patterns, places)
    by_prefix = order_by(np.zeros(patterns.size, np.int64), patterns._replace(tokens=vectors), control, 1)
    threads = min(scan.threads // scan.folding_threads, patterns.size // 1000 + 1)
    shares = [_Itemsets(share, patterns.bounds, vectors) for share in np.array_split(by_prefix, threads)]
    band_words = min(_BAND_WORDS, control.memory_bytes // 64 // scan.threads)
    width = min(max(band_words // (len(ids) + 1), _NARROWEST_BAND), _WIDEST_BAND)
    depth, shape = int(np.diff(patterns.bounds).max(initial=0)), (patterns.size, groups)
    control.require(16 * patterns.size * groups * scan.folding_threads, "Counting these sets")

    def add(tally: Tally, columns: Columns) -> None:
        its_groups = group_of(columns.times) if group_of else np.zeros(columns.size, np.int64)
        layout = _lay_out(columns.weights, its_groups)

        def count(share: int) -> None:
            stack = np.empty((depth, 2, width + 1), np.int64)
            for first in range(0, len(layout.weights), width):
                part = _Layout(*(field[first : first + width] for field in layout))
                band = np.zeros((len(ids) + 1, len(part.weights)), np.int64)
                _fill(columns.bounds, columns.items, vector_of_item, part.columns, band)
                _count(shares[share], band, part, stack, tally, control.flag)

        control.run(count, threads, brief=threads == 1 and patterns.size * columns.size < _BRIEF)

    tallies = scan.fold(lambda: Tally(np.zeros(shape, np.int64), np.zeros(shape)), add)
    return Tally(*(reduce(np.add, parts) for parts in zip(*tallies, strict=True)))


def variance_factors(scan: Scan, patterns: Patterns, variances: Floats) -> Floats:
    """By itemset: its count's variance, as a multiple of the Σw(w-1) that independent coins would give."""
    factors, balance = np.full(patterns.size, scan.clustering), scan.balance
    if balance.least_support >= 1 or not patterns.size:
        return factors
    counts = np.append(scan.item_counts, 0)[scan.names.find(Names.of(patterns.names))]
    rarest = np.minimum.reduceat(counts[patterns.tokens], patterns.bounds[:-1])
    lengths = np.diff(patterns.bounds)
    balanced_pairs = (lengths == 2) & (rarest > balance.least_support * scan.total)
    for chosen, ceiling in ((lengths == 1, balance.item_ceiling), (balanced_pairs, balance.pair_ceiling)):
        fill = np.maximum(variances[chosen], 1e-9) / max(ceiling, 1)
        factors[chosen] = -np.expm1(-fill) / fill
    return factors


def _lay_out(weights: Int64s, groups: Int64s) -> _Layout:
    columns = np.flatnonzero(weights)
    columns = columns[np.lexsort((-weights[columns], groups[columns]))]
    changes = (np.diff(weights[columns], prepend=0) != 0) | (np.diff(groups[columns], prepend=-1) != 0)
    starts = np.flatnonzero(changes)
    sizes = np.diff(starts, append=len(columns))
    words = bounds_of(-(-sizes // 64))
    slots = np.full(words[-1] * 64, -1)
    slots[np.arange(len(columns)) + np.repeat(words[:-1] * 64 - starts, sizes)] = columns
    slots = slots.reshape(-1, 64)
    return _Layout(slots, weights[slots[:, 0]], groups[slots[:, 0]])


@kernel
def _fill(bounds: Int64s, items: Int32s, vector_of_item: Int32s, columns: Int64s, band: Int64s) -> None:
    for word in range(len(columns)):
        for bit in range(64):
            column = columns[word, bit]
            if column >= 0:
                for entry in range(bounds[column], bounds[column + 1]):
                    band[at(vector_of_item[at(items[at(entry)])]), word] |= 1 << bit


@kernel
def _count(sets: _Itemsets, band: Int64s, layout: _Layout, stack: Int64s, tally: Tally, stop: Int64s) -> None:
    """`stack[d]` is the AND of the first d + 1 vectors: its non-zero words' numbers, and their bits."""
    previous = previous_length = 0
    for itemset in sets.order:
        if stop[0]:
            return
        start = sets.bounds[itemset]
        length, shared = sets.bounds[itemset + 1] - start, 0
        while (
            shared < min(length, previous_length)
            and sets.vectors[start + shared] == sets.vectors[previous + shared]
        ):
            shared += 1
        for depth in range(shared, length):
            _intersect(stack, depth, band[sets.vectors[start + depth]])
        previous, previous_length = start, length
        words, bits = stack[length - 1, 0], stack[length - 1, 1]
        place = 0
        while place < words[-1]:
            weight, group, columns = layout.weights[words[place]], layout.groups[words[place]], 0
            while place < words[-1] and _is_like(layout, words[at(place)], weight, group):
                columns += popcount(bits[at(place)])
                place += 1
            tally.counts[itemset, group] += columns * weight
            tally.variances[itemset, group] += columns * weight * (weight - 1.0)


@step
def _is_like(layout: _Layout, word: int, weight: int, group: int) -> bool:
    return layout.weights[at(word)] == weight and layout.groups[at(word)] == group  # type: ignore[no-any-return]


@step
def _intersect(stack: Int64s, depth: int, vector: Int64s) -> None:
    """The last place in a list of word numbers holds its length."""
    words, bits, size = stack[depth, 0], stack[depth, 1], 0
    if depth == 0:
        for word, value in enumerate(vector):
            words[at(size)], bits[at(size)] = word, value
            size += value != 0
    else:
        old_words, old_bits = stack[depth - 1, 0], stack[depth - 1, 1]
        for place in range(old_words[-1]):
            value = old_bits[place] & vector[at(old_words[place])]
            words[at(size)], bits[at(size)] = old_words[place], value
            size += value != 0
    words[-1] = size

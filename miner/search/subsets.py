"""Links each itemset to its parents: the sets that have one item less."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from miner.arrays import Int32s, Int64s, bounds_of, sizes_of
from miner.intrinsics import prefetch
from miner.jit import at, kernel, mix, step
from miner.search.goal import Query
from miner.search.ordering import Patterns
from miner.store.names import Names

EMPTY, MISSING = -1, -2  # in place of a parent: the empty set, and a set that is not among the patterns

_ALONE = 50_000  # below this many items in all sets, threads cost more than they save


class _ByHash(NamedTuple):
    """Itemsets by hash. That is the sum of their items' hashes, so leaving one out is a subtraction."""

    slots: Int64s  # rows of (hash, itemset)
    hashes: Int64s
    bounds: Int64s
    tokens: Int32s


def parents_of(patterns: Patterns, query: Query) -> Int32s:
    """For each entry of `patterns.tokens`, the itemset that is its own without it."""
    slots, hashes = np.full((2 << patterns.size.bit_length(), 2), -1), np.empty(patterns.size, np.int64)
    table, parents = _ByHash(slots, hashes, patterns.bounds, patterns.tokens), np.empty_like(patterns.tokens)
    _fill(table)
    brief = len(parents) < _ALONE
    threads = 1 if brief else query.threads
    shares = list(
        pairwise(np.searchsorted(patterns.bounds, len(parents) * np.arange(threads + 1) // threads).tolist())
    )
    query.control.run(lambda thread: _link(table, shares[thread], parents), threads, brief)
    return parents


def without(patterns: Patterns, itemsets: Int64s, places: Int64s) -> Patterns:
    """The itemsets, each without its item in that place. The counts are still those of the whole sets."""
    whole = patterns.take(itemsets)
    tokens = np.delete(whole.tokens, whole.bounds[:-1] + places)
    return whole._replace(bounds=whole.bounds - np.arange(len(whole.bounds)), tokens=tokens)


def distinct(patterns: Patterns) -> Patterns:
    # Read as bytes, a pattern's tokens are a name, and names know how to find their twins.
    edges = patterns.bounds * patterns.tokens.itemsize
    twins = Names(patterns.tokens.view(np.uint8), edges[:-1], edges[1:]).distinct()[1]
    return patterns.take(np.flatnonzero(np.diff(np.maximum.accumulate(twins), prepend=-1)))


def extended(patterns: Patterns, more: Patterns) -> Patterns:
    """Both must have the same names."""
    bounds = bounds_of(np.concatenate((sizes_of(patterns.bounds), sizes_of(more.bounds))))
    counts, tokens = (
        np.concatenate((patterns.counts, more.counts)),
        np.concatenate((patterns.tokens, more.tokens)),
    )
    return Patterns(counts, bounds, tokens, patterns.names)


def missing_parents(patterns: Patterns, entries: Int64s) -> Patterns:
    """Those of these entries of `patterns.tokens`, each once."""
    itemsets = np.searchsorted(patterns.bounds, entries, "right") - 1
    return distinct(without(patterns, itemsets, entries - patterns.bounds[itemsets]))


def with_all_subsets(patterns: Patterns, query: Query) -> tuple[Patterns, Int32s]:
    """The patterns followed by the subsets that they lack, not yet counted. And all their parents."""
    while len(entries := np.flatnonzero((parents := parents_of(patterns, query)) == MISSING)):
        query.control.check()
        patterns = extended(patterns, missing_parents(patterns, entries))
        query.control.require(64 * len(patterns.tokens), "Comparing each result with all the simpler ones")
    return patterns, parents


@kernel
def _fill(table: _ByHash) -> None:
    for itemset in range(len(table.hashes)):
        whole = 0
        for entry in range(table.bounds[itemset], table.bounds[itemset + 1]):
            whole += mix(table.tokens[at(entry)] + 1)
        table.hashes[itemset] = whole
    for itemset, whole in enumerate(table.hashes):
        slot = whole & (len(table.slots) - 1)
        while table.slots[at(slot), 1] >= 0:
            slot = (slot + 1) & (len(table.slots) - 1)
        table.slots[at(slot), 0], table.slots[at(slot), 1] = whole, itemset


@kernel
def _link(table: _ByHash, share: tuple[int, int], parents: Int32s) -> None:
    for itemset in range(share[0], share[1]):
        _prefetch_subsets(table, min(itemset + 2, share[1] - 1))
        start, end = table.bounds[itemset], table.bounds[itemset + 1]
        for entry in range(start, end):
            its_hash = table.hashes[itemset] - mix(table.tokens[at(entry)] + 1)
            parents[at(entry)] = (
                EMPTY if end - start == 1 else _find_without(table, its_hash, start, end, entry)
            )


@step
def _prefetch_subsets(table: _ByHash, itemset: int) -> None:
    for entry in range(table.bounds[itemset], table.bounds[itemset + 1]):
        its_hash = table.hashes[itemset] - mix(table.tokens[at(entry)] + 1)
        prefetch(table.slots, 2 * (its_hash & (len(table.slots) - 1)))


@step
def _find_without(table: _ByHash, its_hash: int, start: int, end: int, left_out: int) -> int:
    slot = its_hash & (len(table.slots) - 1)
    while table.slots[at(slot), 1] >= 0:
        other = table.slots[at(slot), 1]
        if table.slots[at(slot), 0] == its_hash:
            first = table.bounds[at(other)]
            same = table.bounds[at(other + 1)] - first == end - start - 1
            for place in range(end - start - 1 if same else 0):
                entry = start + place
                same &= table.tokens[at(first + place)] == table.tokens[at(entry + (entry >= left_out))]
            if same:
                return other  # type: ignore[no-any-return]
        slot = (slot + 1) & (len(table.slots) - 1)
    return MISSING

"""Lists the rules of frequent itemsets, by looking up each set without each of its items."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from miner.arrays import Bools, Floats, Int32s, Int64s
from miner.intrinsics import prefetch
from miner.jit import at, kernel, mix, step
from miner.search.goal import Query
from miner.search.ordering import Patterns
from miner.search.sink import too_many_patterns

NOT_MINED = 0
_ALONE = 50_000  # below this many items in all sets, threads cost more than they save


class Rules(NamedTuple):
    """By rule: its itemset, the entry of `tokens` that is its consequent, and its antecedent's count."""

    itemsets: Int64s
    entries: Int64s
    antecedent_counts: Int64s

    def take(self, chosen: Bools | slice) -> "Rules":
        return Rules(*(field[chosen] for field in self))


class _Table(NamedTuple):
    """Itemsets by hash. That is the sum of their items' hashes, so leaving one out is a subtraction."""

    slots: Int64s  # rows of (hash, itemset)
    hashes: Int64s
    counts: Int64s
    bounds: Int64s
    tokens: Int32s


def list_rules(patterns: Patterns, min_length: int, least_confidence: Floats, query: Query) -> Rules:
    """In the order of the patterns. `least_confidence` is by consequent."""
    slots, hashes = np.full((2 << patterns.size.bit_length(), 2), -1), np.empty(patterns.size, np.int64)
    table = _Table(slots, hashes, patterns.counts, patterns.bounds, patterns.tokens)
    _fill(table)
    control, threads = query.control, 1 if len(patterns.tokens) < _ALONE else query.threads
    shares = list(
        pairwise(
            np.searchsorted(
                patterns.bounds, len(patterns.tokens) * np.arange(threads + 1) // threads
            ).tolist()
        )
    )

    def of_share(thread: int) -> Rules:
        room = min(len(patterns.tokens), control.max_patterns) + 1
        found = Rules(*(np.empty(room, np.int64) for _ in Rules._fields))
        return found.take(
            slice(_list(table, shares[thread], min_length, least_confidence, found, control.flag))
        )

    parts = control.run(of_share, threads, brief=len(patterns.tokens) < _ALONE)
    control.check()
    if sum(len(part.itemsets) for part in parts) > control.max_patterns:
        raise too_many_patterns(control)
    return Rules(*map(np.concatenate, zip(*parts, strict=True)))


@kernel
def _fill(table: _Table) -> None:
    for itemset in range(len(table.counts)):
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
def _list(
    table: _Table,
    share: tuple[int, int],
    min_length: int,
    least_confidence: Floats,
    found: Rules,
    stop: Int64s,
) -> int:
    """Returns how many rules it wrote."""
    size = 0
    for itemset in range(share[0], share[1]):
        _prefetch_subsets(table, min(itemset + 2, share[1] - 1))
        start, end = table.bounds[itemset], table.bounds[itemset + 1]
        for entry in range(start, end if end - start >= min_length else start):
            token = table.tokens[at(entry)]
            if least_confidence[at(token)] > 1:
                continue
            antecedent = _count_without(table, table.hashes[itemset] - mix(token + 1), start, end, entry)
            found.itemsets[size], found.entries[size] = itemset, entry
            found.antecedent_counts[size] = antecedent
            size += table.counts[itemset] >= antecedent * least_confidence[at(token)]
            if size == len(found.itemsets) or stop[0]:
                return size  # type: ignore[no-any-return]
    return size


@step
def _prefetch_subsets(table: _Table, itemset: int) -> None:
    for entry in range(table.bounds[itemset], table.bounds[itemset + 1]):
        its_hash = table.hashes[itemset] - mix(table.tokens[at(entry)] + 1)
        prefetch(table.slots, 2 * (its_hash & (len(table.slots) - 1)))


@step
def _count_without(table: _Table, its_hash: int, start: int, end: int, left_out: int) -> int:
    slot = its_hash & (len(table.slots) - 1)
    while table.slots[at(slot), 1] >= 0:
        other = at(table.slots[at(slot), 1])
        if table.slots[at(slot), 0] == its_hash:
            first = table.bounds[other]
            same = table.bounds[other + at(1)] - first == end - start - 1
            for place in range(end - start - 1 if same else 0):
                entry = start + place
                same &= table.tokens[at(first + place)] == table.tokens[at(entry + (entry >= left_out))]
            if same:
                return table.counts[other]  # type: ignore[no-any-return]
        slot = (slot + 1) & (len(table.slots) - 1)
    return NOT_MINED

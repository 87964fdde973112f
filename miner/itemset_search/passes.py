"""The itemset search for a window that is too large to hold: a range of first items at a time.

One pass counts the range's pairs, and another gathers its transactions, as `projections` describes. Those
make a root, below which the search goes on as usual. A range whose transactions do not fit is halved, by
rows. A single first item that does not fit becomes a root of its own, whose second items are taken in ranges.
"""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from miner.arrays import Bools, Int32s, Int64s, bounds_of
from miner.intrinsics import CHUNK
from miner.itemset_search import projections
from miner.itemset_search.lists import Node
from miner.itemset_search.projections import Partners, Pool, Transactions
from miner.itemset_search.root import Counted
from miner.itemset_search.tree import Workspace, search_children, search_whole
from miner.scan.scan import Scan
from miner.search.goal import FREQUENT, MAXIMAL, Goal, Query
from miner.search.sink import Found, require_room
from miner.store.columns import Columns, transactions

_MOST_POOL_WORDS = 1 << 26
_MOST_PAIRS = 1 << 26


class Branch(NamedTuple):
    """The patterns with the chosen items. By item: whether it is in play or may be added, and its count."""

    chosen: Int32s
    in_play: Bools
    may_add: Bools
    counts: Int64s
    weight: int


class _Root(NamedTuple):
    branch: Branch
    perfect: Int32s
    by_rank: Int32s
    candidates: int
    ranks: Int32s


def counts_with(scan: Scan, chosen: Int32s) -> tuple[Int64s, int]:
    """The items' counts among the transactions that hold the chosen ones, and the weight of those."""
    if not len(chosen):
        return scan.item_counts, scan.total

    def add(counts: Int64s, chunk: Columns) -> None:
        chunk.item_counts(chunk.weights * chunk.holding(chosen), into=counts)

    counts = reduce(np.add, scan.fold(lambda: np.zeros(scan.names.size, np.int64), add))
    return counts, int(counts[chosen[0]])


class Passes:
    def __init__(self, scan: Scan, query: Query) -> None:
        self._scan, self._query = scan, query
        self._bytes_a_thread = query.control.memory_bytes // scan.folding_threads

    def search(self, branch: Branch, goal: Goal) -> list[Found]:
        found: list[Found] = []
        for parts in self._below(branch, goal):
            found += [
                Found(p.counts.copy(), p.bounds.copy(), p.tokens.copy()) for p in parts
            ]  # frees the sinks
            require_room(found, self._query.control)
        return found

    def _below(self, branch: Branch, goal: Goal) -> Iterator[list[Found]]:
        frequent = branch.in_play & (branch.counts >= goal.min_count)
        is_perfect = frequent & (branch.counts == branch.weight)
        passed = frequent & ~branch.may_add & (goal.kind != FREQUENT)
        if branch.weight < goal.min_count or (passed & is_perfect).any():
            return
        perfect = np.flatnonzero(is_perfect & branch.may_add).astype(np.int32)
        candidates = np.flatnonzero(frequent & branch.may_add & ~is_perfect)
        candidates = candidates[np.argsort(-branch.counts[candidates], kind="stable")]
        by_rank = np.concatenate((candidates, np.flatnonzero(passed))).astype(np.int32)
        if goal.kind != MAXIMAL or not len(by_rank):
            yield self._own_patterns(branch, perfect, goal)
        if len(branch.chosen) + len(perfect) * (goal.kind != FREQUENT) >= goal.max_length:
            return
        ranks = np.full(len(frequent), -1, np.int32)
        ranks[by_rank] = np.arange(len(by_rank))
        root = _Root(branch, perfect, by_rank, len(candidates), ranks)
        width = max(min(self._bytes_a_thread // 48, _MOST_PAIRS) // max(len(by_rank), 1), 1)
        for first in range(0, len(candidates), width):
            yield from self._in_range(
                root, self._partners(root, first, min(first + width, len(candidates)), goal), goal
            )

    def _own_patterns(self, branch: Branch, perfect: Int32s, goal: Goal) -> list[Found]:
        """Those of the chosen and the perfect items, which one transaction of just those gives."""
        one = transactions(
            np.array([len(perfect)]), np.arange(len(perfect), dtype=np.int32), self._scan.names
        )
        counted = Counted.of(one._replace(weights=np.array([branch.weight])))
        return search_whole(counted, perfect, branch.chosen, self._query, goal)

    def _partners(self, root: _Root, first: int, stop: int, goal: Goal) -> Partners:
        shape = stop - first, len(root.by_rank)
        kind = np.uint32 if root.branch.weight < 1 << 32 else np.int64
        counts = reduce(
            np.add,
            self._scan.fold(
                lambda: np.zeros(shape, kind),
                lambda pairs, chunk: projections.count_pairs(_transactions(root, chunk), first, pairs),
            ),
        )
        is_partner = (counts + counts.T if shape[0] == shape[1] else counts) >= goal.min_count
        is_partner[np.arange(shape[0]), np.arange(first, stop)] = False
        del counts
        is_candidate = np.arange(shape[1]) < np.arange(first, stop)[:, None]
        if goal.kind == FREQUENT:
            is_partner &= is_candidate
        bits, numbers = is_partner.cumsum(axis=1, dtype=np.int32), np.count_nonzero(is_partner, axis=1)
        bits = (bits * is_partner).astype(np.uint16 if numbers.max() < 1 << 16 else np.int32)
        # Kind maximal must count the passed items. The closure test only asks whether they are in every row.
        keyed = numbers if goal.kind == MAXIMAL else np.count_nonzero(is_partner & is_candidate, axis=1)
        ranks = np.nonzero(is_partner)[1].astype(np.int32)
        return Partners(first, bits, bounds_of(numbers)[:-1] - 1, numbers // 64 + 1, keyed + 1, ranks)

    def _in_range(self, root: _Root, partners: Partners, goal: Goal) -> Iterator[list[Found]]:
        first, size = partners.first, len(partners.widths)
        found, rows = self._gathered(root, partners, goal)
        if found:
            yield found
        elif size > 1:
            middle = min(int(np.searchsorted(rows.cumsum(), rows.sum() / 2)) + 1, size - 1)
            for half in (slice(0, middle), slice(middle, size)):
                yield from self._in_range(root, partners.of(half), goal)
        else:
            in_play, chosen = root.branch.in_play.copy(), np.append(root.branch.chosen, root.by_rank[first])
            in_play[chosen] = False
            may_add = root.branch.may_add & (root.ranks < first)
            yield from self._below(Branch(chosen, in_play, may_add, *counts_with(self._scan, chosen)), goal)

    def _gathered(self, root: _Root, partners: Partners, goal: Goal) -> tuple[list[Found] | None, Int64s]:
        """None if the range's transactions do not fit. And how many rows each first item had by then."""
        fitted: set[bool] = set()
        paired, owners = partners.bits.max(axis=0) > 0, partners.first + np.arange(len(partners.widths))
        paired[owners] |= partners.bits.any(axis=1)
        cut = root._replace(ranks=np.where(np.append(paired, False)[root.ranks], root.ranks, np.int32(-1)))

        def add(pool: Pool, chunk: Columns) -> None:
            fitted.add(projections.project(_transactions(cut, chunk), partners, pool))

        words = min(self._bytes_a_thread // 24, _MOST_POOL_WORDS) + 64 * int(partners.widths.max() + 2)
        counts = root.branch.counts[root.by_rank[owners]]
        pools = self._scan.fold(
            lambda: Pool.sized(words, partners, counts), add, until=lambda: False in fitted
        )
        # A first item without partners was left out, since one transaction can stand for all of its own.
        alone = Transactions.of_single(owners[~paired[owners]], counts[~paired[owners]])
        fits = False not in fitted and projections.project(alone, partners, pools[0])
        row_counts, place_counts = np.zeros((2, len(partners.widths)), np.int64)
        for pool in pools:
            projections.measure(pool, partners, row_counts, place_counts)
        largest, needed = (int(row_counts.max()), int(place_counts.max())), int(place_counts.sum())
        too_large = needed >= 1 << 31 or 4 * needed + 20 * largest[1] > self._query.control.memory_bytes // 2
        if not fits or (too_large and row_counts.sum() > len(pools)):
            return None, row_counts + 1
        space, top = _planted(root, partners, pools, row_counts, place_counts)
        del pools, pool
        return search_children(space, top, largest, self._query, goal), row_counts


def _transactions(root: _Root, chunk: Columns) -> Transactions:
    chosen = root.branch.chosen
    weights = chunk.weights * chunk.holding(chosen) if len(chosen) else chunk.weights
    return Transactions.of(chunk, weights, root.ranks)


def _planted(
    root: _Root, partners: Partners, pools: list[Pool], row_counts: Int64s, place_counts: Int64s
) -> tuple[Workspace, Node]:
    """A root in which the candidates before the range have count 0, so that the search passes them by."""
    first, stop, items = partners.first, partners.first + len(row_counts), len(root.by_rank)
    holder_bounds, place_bounds = bounds_of(row_counts), bounds_of(place_counts)
    rows, holders = np.zeros(place_bounds[-1] + CHUNK, np.int32), np.empty(holder_bounds[-1], np.uint32)
    cursors = holder_bounds.copy(), place_bounds.copy()
    for pool in pools:
        projections.spell(pool, partners, cursors, rows, holders)
    chosen, perfect = root.branch.chosen, root.perfect
    space = Workspace.sized(0, 0, items + len(chosen) + len(perfect), room=1)
    space.path.chosen[: len(chosen)], space.path.perfect[: len(perfect)] = chosen, perfect
    lists = space.lists._replace(rows=rows, holders=holders)
    lists.labels[:items], lists.counts[:items] = root.by_rank, root.branch.counts[root.by_rank]
    lists.counts[:first], lists.holder_bounds[first : stop + 1] = 0, holder_bounds
    top = Node(len(chosen), len(perfect), stop, items, len(holders), items + 1, len(rows), len(holders))
    return space._replace(lists=lists), top

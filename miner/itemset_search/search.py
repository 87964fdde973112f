"""Finds a scan's itemsets: from one root that holds all its transactions if that fits, or else in passes."""

from functools import partial

import numpy as np

from miner.arrays import Int32s
from miner.itemset_search.lists import LEFT_OUT
from miner.itemset_search.passes import Branch, Passes, counts_with
from miner.itemset_search.root import Counted
from miner.itemset_search.tree import FEW_ENTRIES, root_bytes, search_whole
from miner.scan.scan import Scan
from miner.search.goal import MAXIMAL, NO_LIMIT, Goal, Query
from miner.search.lowering import from_the_top
from miner.search.sink import Found
from miner.store.columns import Columns

_SAFELY_BELOW = 0.85


def find_itemsets(scan: Scan, query: Query, goal: Goal) -> list[Found]:
    """The itemsets that meet the goal, and maybe some past its limit. Tokens are ids in `scan.names`."""
    included = scan.names.find(query.include) if query.include.size else np.empty(0, np.int32)
    if (included < 0).any():
        return []
    labels = np.arange(scan.names.size, dtype=np.int32)
    labels[included] = LEFT_OUT
    if query.exclude.size:
        excluded = scan.names.find(query.exclude)
        labels[excluded[excluded >= 0]] = LEFT_OUT
    possible = goal._replace(min_count=max(goal.min_count, scan.least_count))
    if scan.kept and root_bytes(scan.kept) <= query.control.memory_bytes // 2:
        found = _in_columns(scan.kept, labels, included, query, possible)
    else:
        found = _in_passes(scan, labels, included, query, possible)
    if possible != goal and (goal.kind == MAXIMAL or sum(len(part.counts) for part in found) <= goal.limit):
        raise query.control.too_large(
            "So many distinct items", f"Set min_count to {scan.least_count:,} or more"
        )
    return found


def _in_columns(columns: Columns, labels: Int32s, included: Int32s, query: Query, goal: Goal) -> list[Found]:
    if len(included):
        columns = columns._replace(weights=columns.weights * columns.holding(included))
    counted = Counted.of(columns)
    search = partial(search_whole, counted, labels, included, query)
    if len(columns.items) < FEW_ENTRIES:
        return search(goal)
    return from_the_top(search, goal, query, counted.counts)


def _in_passes(scan: Scan, labels: Int32s, included: Int32s, query: Query, goal: Goal) -> list[Found]:
    counts, weight = counts_with(scan, included)
    root = Branch(included, labels != LEFT_OUT, labels != LEFT_OUT, counts, weight)
    search = partial(Passes(scan, query).search, root)
    if goal.limit < NO_LIMIT and goal.kind != MAXIMAL and not scan.kept:
        # Each try reads the window several times, so a sample says where to start.
        trial = [part.counts for part in _in_columns(scan.sample, labels, included, query, goal)]
        if sum(map(len, trial)) > goal.limit:
            guess = int(_SAFELY_BELOW * np.partition(np.concatenate(trial), -goal.limit)[-goal.limit])
            found = search(goal._replace(min_count=max(guess, goal.min_count)))
            if guess <= goal.min_count or sum(len(part.counts) for part in found) > goal.limit:
                return found
        elif query.has_threshold:
            return search(goal)
    return from_the_top(search, goal, query, counts)

"""Which items occur together?"""

from dataclasses import dataclass
from typing import Unpack

import numpy as np

from miner.arrays import Int64s
from miner.itemset_search.search import find_itemsets
from miner.questions.estimates import itemset_bounds
from miner.questions.results import Results, facts_of, item_tuples, shares
from miner.scan.scan import Scan
from miner.search.goal import Goal, Kind, Options, Query
from miner.search.ordering import Patterns, gather, order
from miner.store.window import Window


@dataclass(slots=True)
class Itemset:
    items: tuple[str, ...]
    count: int
    support: float
    count_low: int
    count_high: int


def itemsets(window: Window, *, kind: Kind = "closed", **options: Unpack[Options]) -> Results[Itemset]:
    """The window's itemsets of one kind, by count, then length, then items.

    Give `min_support` or `min_count`, a `limit`, or both. `exclude` removes items before mining;
    `include` and the lengths filter the result.
    """
    query = Query.of(options)
    scan = Scan.of(window, query)
    goal = query.goal(kind, scan.total, scan.heaviest_weight)
    patterns, ranking, truncated = best(mine(scan, query, goal), query, goal)
    return Results(
        **facts_of(scan),
        min_count=reported_threshold(query, goal, patterns.counts[ranking[-1:]], truncated),
        truncated=truncated,
        _row=Itemset,
        _fields={
            "items": item_tuples(patterns),
            "count": patterns.counts,
            "support": shares(patterns.counts, scan.total),
            **itemset_bounds(scan, patterns),
        },
        _order=ranking,
    )


def mine(scan: Scan, query: Query, goal: Goal) -> Patterns:
    return gather(find_itemsets(scan, query, goal), scan.names, query.control)


def best(patterns: Patterns, query: Query, goal: Goal) -> tuple[Patterns, Int64s, bool]:
    """The patterns within the limit, the permutation that sorts them, and whether there were more."""
    ranking = order(patterns, query.control, query.threads)
    if patterns.size <= goal.limit:
        return patterns, ranking, False
    return patterns.take(ranking[: goal.limit]), np.arange(goal.limit), True


def reported_threshold(query: Query, goal: Goal, counts: Int64s, truncated: bool) -> int:
    """The threshold that was asked for, or without one, the count at which the limit cut."""
    return int(counts.min()) if truncated and not query.has_threshold else goal.min_count

"""Which items occur together?"""

from typing import Unpack

import numpy as np

from miner.arrays import Int64s
from miner.itemset_search.search import find_itemsets
from miner.questions.columns import Items, shares
from miner.questions.data import Data, window_of
from miner.questions.estimates import Estimates
from miner.questions.notes import hidden_by, may_hide, nothing_reaches, why_no_patterns
from miner.questions.results import Result, Results, facts_of
from miner.scan.scan import Scan
from miner.search.goal import FREQUENT, Goal, Kind, Options, Query
from miner.search.ordering import Patterns, gather, order


class Itemset(Result):
    items: tuple[str, ...]
    count: int
    support: float
    count_low: int
    count_high: int


def itemsets(window: Data, *, kind: Kind = "closed", **options: Unpack[Options]) -> Results[Itemset]:
    """The window's itemsets of one kind, by count, then length, then items.

    Give `min_support` or `min_count`, a `limit`, or both. `exclude` removes items before mining;
    `include` and the lengths filter the result.
    """
    query = Query.of(options).bounded()
    scan = Scan.of(window_of(window, query), query)
    goal = query.goal(kind, scan.total, scan.heaviest_weight)
    patterns, ranking, truncated = best(mine(scan, query, goal), query, goal)
    return Results(
        **facts_of(scan, () if patterns.size else _why_none(scan, query, goal, kind)),
        min_count=reported_threshold(query, goal, patterns.counts[ranking[-1:]], truncated),
        truncated=truncated,
        _row=Itemset,
        _columns={
            "items": Items.of(patterns),
            "support": shares(patterns.counts, scan.total),
            **Estimates.of(scan, patterns).columns(selected=True),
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


def _why_none(scan: Scan, query: Query, goal: Goal, kind: Kind) -> list[str]:
    if notes := why_no_patterns(scan, query, goal):
        return notes
    if may_hide(goal) and mine(scan, query, goal._replace(kind=FREQUENT, limit=1)).size:
        return [hidden_by(kind, goal)]
    return [nothing_reaches(goal, "set")]

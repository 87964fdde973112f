"""What do customers do next?"""

from collections.abc import Iterable
from typing import Unpack

from miner.durations import Duration, parse_duration
from miner.errors import InvalidInput
from miner.questions.columns import Items, shares
from miner.questions.data import Data, window_of
from miner.questions.estimates import Estimates
from miner.questions.itemsets import best, reported_threshold
from miner.questions.notes import hidden_by, may_hide, nothing_reaches, why_no_patterns
from miner.questions.results import Result, Results, facts_of
from miner.scan.scan import Scan
from miner.search.goal import FREQUENT, Goal, Kind, Options, Query, item_names
from miner.search.ordering import Patterns, gather
from miner.sequence_search.search import find_sequences
from miner.sequence_search.shape import Shape
from miner.store.baskets import Item


class SequentialPattern(Result):
    elements: tuple[tuple[str, ...], ...]
    count: int
    support: float
    count_low: int
    count_high: int


def sequences(
    window: Data,
    *,
    kind: Kind = "frequent",
    max_gap: Duration | None = None,
    adjacent: bool = False,
    collapse_repeats: bool = False,
    starts_with: Iterable[Item] | None = None,
    ends_with: Iterable[Item] | None = None,
    **options: Unpack[Options],
) -> Results[SequentialPattern]:
    """The window's sequential patterns of one kind, by count, then length, then elements.

    A count is a number of sequences, and a length a number of items. `max_gap` is the greatest time between
    consecutive elements, and with `adjacent`, nothing may come between them. `starts_with` and `ends_with`
    are items of the first and of the last element. The other options are those of `itemsets`.
    """
    query = Query.of(options).bounded()
    ends = {"starts_with": starts_with, "ends_with": ends_with}
    anchors = [item_names(() if items is None else items, field) for field, items in ends.items()]
    for field, names in zip(ends, anchors, strict=True):
        if names.size and (query.exclude.find(names) >= 0).any():
            raise InvalidInput(f"{field} names an item that exclude removes.")
    gap_us = None if max_gap is None else parse_duration(max_gap, "max_gap")
    shape = Shape(gap_us, bool(adjacent), bool(collapse_repeats), *anchors)
    scan = Scan.of(
        window_of(window, query), query, anchors[0].extended(anchors[1]), elements=True, at_once=True
    )
    goal = query.goal(kind, scan.total, scan.heaviest_weight)
    patterns, ranking, truncated = best(_mine(scan, query, goal, shape), query, goal)
    counts = patterns.counts * scan.heaviest_weight
    return Results(
        **facts_of(scan, () if patterns.size else _why_none(scan, query, goal, shape, kind)),
        min_count=reported_threshold(query, goal, counts[ranking[-1:]], truncated),
        truncated=truncated,
        _row=SequentialPattern,
        _columns={
            "elements": Items.of(patterns, "sequence"),
            "support": shares(counts, scan.total),
            **Estimates.of_sequences(scan, counts).columns(selected=True),
        },
        _order=ranking,
    )


def _mine(scan: Scan, query: Query, goal: Goal, shape: Shape) -> Patterns:
    """The counts are of the sequences that were kept, each of which stands for equally many."""
    assert scan.kept
    unweighted = goal._replace(min_count=-(-goal.min_count // scan.heaviest_weight))
    return gather(*find_sequences(scan.kept, query, unweighted, shape), query.control, sequences=True)


def _why_none(scan: Scan, query: Query, goal: Goal, shape: Shape, kind: Kind) -> list[str]:
    if notes := why_no_patterns(scan, query, goal, (shape.starts_with, shape.ends_with)):
        return notes
    if may_hide(goal) and _mine(scan, query, goal._replace(kind=FREQUENT, limit=1), shape).size:
        return [hidden_by(kind, goal)]
    return [nothing_reaches(goal, "pattern")]

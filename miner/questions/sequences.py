"""What do customers do next?"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from miner.arrays import Int64s, run_bounds
from miner.durations import Duration, parse_duration
from miner.questions.estimates import scan_bounds
from miner.questions.itemsets import best, reported_threshold
from miner.questions.results import Computed, Results, facts_of, shares, split
from miner.scan.scan import Scan
from miner.search.goal import Kind, Options, Query, item_names
from miner.search.ordering import Patterns, gather
from miner.sequence_search.search import find_sequences
from miner.sequence_search.shape import Shape
from miner.sequence_search.table import Sequences
from miner.store.baskets import Item
from miner.store.window import Window


@dataclass(slots=True)
class SequentialPattern:
    elements: tuple[tuple[str, ...], ...]
    count: int
    support: float
    count_low: int
    count_high: int


def sequences(
    window: Window,
    *,
    kind: Kind = "frequent",
    max_gap: Duration | None = None,
    adjacent: bool = False,
    collapse_repeats: bool = False,
    starts_with: Iterable[Item] = (),
    ends_with: Iterable[Item] = (),
    **options: Unpack[Options],
) -> Results[SequentialPattern]:
    """The window's sequential patterns of one kind, by count, then length, then elements.

    A count is a number of sequences, and a length a number of items. `max_gap` is the greatest time between
    consecutive elements. The other options are those of `itemsets`.
    """
    query = Query.of(options)
    gap_us = None if max_gap is None else parse_duration(max_gap, "max_gap")
    scan = Scan.of(window, query, elements=True, at_once=True)
    columns, total, weight = scan.kept, scan.total, scan.heaviest_weight
    assert columns
    goal = query.goal(kind, total, weight)
    unweighted = goal._replace(min_count=-(-goal.min_count // weight))
    found, names = find_sequences(
        columns,
        Sequences(run_bounds(columns.sequences), np.arange(columns.size)),
        query,
        unweighted,
        Shape(
            gap_us,
            adjacent,
            collapse_repeats,
            item_names(starts_with, "starts_with"),
            item_names(ends_with, "ends_with"),
        ),
    )
    patterns, ranking, truncated = best(gather(found, names, query.control, sequences=True), query, goal)
    counts = patterns.counts * weight
    return Results(
        **facts_of(scan),
        min_count=reported_threshold(query, goal, counts[ranking[-1:]], truncated),
        truncated=truncated,
        _row=SequentialPattern,
        _fields={
            "elements": _element_tuples(patterns),
            "count": counts,
            "support": shares(counts, total),
            **scan_bounds(scan, counts, counts.astype(float) * (weight - 1), scan.clustering),
        },
        _order=ranking,
    )


def _element_tuples(patterns: Patterns) -> Computed:
    names = np.array(patterns.names * 2, object)

    def spell(chosen: Int64s) -> list[tuple[tuple[str, ...], ...]]:
        taken = patterns.take(chosen)
        edges = np.append(np.flatnonzero(taken.tokens < len(patterns.names)), len(taken.tokens))
        elements = split(names[taken.tokens].tolist(), edges)
        return split(elements, np.searchsorted(edges, taken.bounds))

    return Computed(spell)

"""How many get from each step to the next?"""

from collections.abc import Iterable
from typing import Unpack

import numpy as np

from miner.arrays import Int64s
from miner.durations import SECOND, Duration, parse_duration
from miner.errors import InvalidInput
from miner.jit import at, kernel
from miner.questions.columns import Items, Numbers, shares
from miner.questions.data import Data, window_of
from miner.questions.estimates import Estimates
from miner.questions.notes import absent, why_no_data
from miner.questions.results import Result, Results, facts_of
from miner.questions.support import given_sets
from miner.scan.scan import Scan
from miner.search.goal import CountingOptions, Query
from miner.sequence_search.shape import Elements, Shape
from miner.store.baskets import Item, item_list
from miner.store.columns import Columns
from miner.store.names import Names

MAX_STEPS = 62  # each is a bit of an integer

_NEVER = -(1 << 62)
_NO_TIME_LIMIT = 1 << 61


class Step(Result):
    items: tuple[str, ...]
    count: int
    support: float
    conversion: float | None
    median_seconds: float | None
    count_low: int
    count_high: int


def funnel(
    window: Data,
    steps: Iterable[Item | Iterable[Item]],
    *,
    within: Duration | None = None,
    adjacent: bool = False,
    collapse_repeats: bool = False,
    **options: Unpack[CountingOptions],
) -> Results[Step]:
    """For each step, the sequences that have it and all before it in order, `within` a time of the first.

    A step is an item, or a list of items that must come in one transaction. Every occurrence of the first
    step starts an attempt. `median_seconds` is to a sequence's first arrival, from the latest start before.
    """
    query = Query.of_counting(options)
    listed = [
        [step] if isinstance(step, str) or not isinstance(step, Iterable) else step
        for step in item_list(steps, "steps")
    ]
    if not 1 <= len(listed) <= MAX_STEPS:
        raise InvalidInput(f"steps must have 1 to {MAX_STEPS} entries, got {len(listed):,}.")
    patterns = given_sets(listed, "steps", query.control)
    within_us = _NO_TIME_LIMIT if within is None else parse_duration(within, "within")
    named, shape = Names.of(patterns.names), Shape(None, bool(adjacent), bool(collapse_repeats))
    scan = Scan.of(window_of(window, query), query, named, elements=True)
    ids = np.split(scan.names.find(named)[patterns.tokens], patterns.bounds[1:-1])

    def add(found: list[list[Int64s]], chunk: Columns) -> None:
        found.append(_durations(chunk, ids, shape, within_us))

    parts = [part for found in scan.fold(list, add) for part in found]
    durations = [
        np.concatenate([np.empty(0, np.int64), *(part[step] for part in parts)]) for step in range(len(ids))
    ]
    counts = np.array(list(map(len, durations))) * scan.heaviest_weight
    before = np.append(0, counts[:-1])
    medians = [np.median(some) / SECOND if len(some) else np.nan for some in durations]
    return Results(
        **facts_of(scan, why_no_data(scan) or absent(scan, named)),
        _row=Step,
        _columns={
            "items": Items.of(patterns),
            "support": shares(counts, scan.total),
            "conversion": Numbers(counts / np.where(before, before, np.nan), nullable=True),
            "median_seconds": Numbers(np.array(medians), nullable=True),
            **Estimates.of_sequences(scan, counts).columns(),
        },
        _order=np.arange(len(ids)),
    )


def _durations(chunk: Columns, steps: list[Int64s], shape: Shape, within_us: int) -> list[Int64s]:
    """For each step, the time that each sequence which gets there has taken."""
    elements = Elements.of(chunk, shape, np.zeros(chunk.names.size, np.bool_))
    matches = np.zeros(chunk.size, np.int64)
    for bit, ids in enumerate(steps):
        matches |= chunk.holding(ids).astype(np.int64) << bit  # type: ignore[arg-type]
    starting = (
        np.maximum.reduceat(matches[elements.members] & 1, elements.bounds[:-1]) if chunk.size else matches
    )
    elements = elements.where(starting > 0)
    taken = np.full((len(steps), elements.sequences), _NEVER)
    _follow(
        elements,
        chunk.times,
        matches,
        (within_us, int(shape.adjacent)),
        np.empty(len(steps), np.int64),
        taken,
    )
    return [row[row != _NEVER] for row in taken]


@kernel
def _follow(
    elements: Elements, times: Int64s, matches: Int64s, limits: tuple[int, int], starts: Int64s, taken: Int64s
) -> None:
    """`starts[step]` is when the latest attempt to reach the step began. No other has more time left."""
    within_us, adjacent = limits
    for sequence in range(len(elements.bounds) - 1):
        for step in range(len(starts)):
            starts[step] = _NEVER
        for element in range(elements.bounds[sequence], elements.bounds[sequence + 1]):
            column = at(elements.members[at(element)])
            # Later steps go first, so that one element takes an attempt only one step further.
            for step in range(len(starts) - 1 if matches[column] or adjacent else -1, -1, -1):
                start = starts[step - 1] if step else times[at(elements.last_members[at(element)])]
                if matches[column] >> step & 1 and times[column] - start <= within_us:
                    starts[step] = start
                    if taken[step, sequence] == _NEVER:
                        taken[step, sequence] = max(times[column] - start, 0)
                elif adjacent:
                    starts[step] = _NEVER

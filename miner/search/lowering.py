"""Finds the top patterns by trying high thresholds first.

A search raises its own threshold as it finds patterns, but from a low start it wades through rare items
until then. A search at a higher threshold is cheap, and if it finds more than `limit`, they are the top ones.
"""

import math
from collections.abc import Callable

import numpy as np

from miner.arrays import Int64s
from miner.search.goal import MAXIMAL, NO_LIMIT, Goal, Query
from miner.search.sink import Found

# Tries stop this many times above the goal's threshold. One that was asked for is likely to be needed.
_MARGIN, _MARGIN_IF_ASKED = 2.0, 8.0
_SHORTEST_STEP, _SHORTEST_IF_STEEP, _LONGEST_STEP = 1.25, 1.05, 8
_LEAST_STEEPNESS = 1.5


def from_the_top(
    search: Callable[[Goal], list[Found]],
    goal: Goal,
    query: Query,
    counts: Int64s,
    steep: bool = False,
) -> list[Found]:
    """What `search(goal)` finds, at least up to the limit and one more. `counts` are the items'.

    `steep` says that a slightly lower threshold may give vastly more patterns, as it does in long sequences.
    """
    if goal.limit == NO_LIMIT or goal.kind == MAXIMAL:  # what is maximal depends on the threshold
        return search(goal)
    # With fewer frequent items than this, there are too few sets. In sequences, items may repeat.
    needed = goal.limit.bit_length()
    if steep:
        needed = min(needed, int(np.count_nonzero(counts)))
    min_count = int(np.partition(counts, -needed)[-needed]) if len(counts) >= needed else 0
    margin = _MARGIN_IF_ASKED if query.has_threshold else _MARGIN
    min_count, margin = (min_count, _SHORTEST_IF_STEEP) if steep else (min_count // 2, margin)
    while min_count >= goal.min_count * margin:
        found = search(goal._replace(min_count=min_count))
        if sum(len(part.counts) for part in found) > goal.limit:
            return found
        min_count = int(
            min_count
            / _step(found, min_count, 2 * goal.limit, _SHORTEST_IF_STEEP if steep else _SHORTEST_STEP)
        )
    return search(goal)


def _step(found: list[Found], min_count: int, wanted: int, shortest: float) -> float:
    """How many times lower a threshold gives as many patterns as wanted, if their number follows a power."""
    size = 1 + sum(len(part.counts) for part in found)
    above = 1 + sum(np.count_nonzero(part.counts >= min_count * shortest) for part in found)
    steepness = max(math.log(size / above, shortest), _LEAST_STEEPNESS)
    return min(max(math.pow(wanted / size, 1 / steepness), shortest), _LONGEST_STEP)

"""Could it be chance? Fisher's exact test, corrected for all that a search could have found.

The correction is Webb's layered critical values (Machine Learning 71, 2008): the shortest patterns share
half of the level, the next longer ones a quarter, and so on. So long patterns cost the short ones nothing.
"""

import math

import numpy as np

from miner.arrays import Floats, Int64s
from miner.jit import kernel
from miner.search.goal import LONGEST, Goal, Query

LEVEL = 0.01

_LEAST_COUNT = 3
_NEGLIGIBLE = 1e-12


def pruned_goal(query: Query, goal: Goal, usual_length: int) -> Goal:
    """Rare or long patterns are seldom significant, so they are searched only if they are asked for."""
    if goal.max_length == LONGEST:
        goal = goal._replace(max_length=max(usual_length, goal.min_length, query.include.size + 1))
    return goal if query.has_threshold else goal._replace(min_count=max(goal.min_count, _LEAST_COUNT))


def log_p_values(hits: Floats, misses: Floats, other_hits: Floats, other_misses: Floats) -> Floats:
    """One-sided: that one group would have so high a share of hits, if the other's were the same."""
    found = np.empty(len(hits))
    _fisher(np.maximum(np.stack((hits, misses, other_hits, other_misses), axis=1), 0.0), found)
    return found


def corrected(log_p: Floats, sizes: Int64s, items: int, tests_a_set: int) -> Floats:
    """The p-values for a search among all sets of these sizes, from so many items."""
    log_tests = [
        size * math.log(2) + math.log(max(tests_a_set * math.comb(max(items, 0), size), 1))
        for size in range(sizes.max(initial=0) + 1)
    ]
    return np.exp(np.minimum(log_p + np.array(log_tests)[sizes], 0))  # type: ignore[no-any-return]


@kernel
def _fisher(tables: Floats, log_p: Floats) -> None:
    """Cells need not be whole, as those of estimates are not. With no excess of hits, p counts as 1."""
    for row in range(len(log_p)):
        a, b, c, d = tables[row, 0], tables[row, 1], tables[row, 2], tables[row, 3]
        log_p[row] = 0
        if a * d <= b * c:
            continue
        log_p[row] -= math.lgamma(a + b + c + d + 1)
        for cell, margin in ((a, a + b), (b, b + d), (c, a + c), (d, c + d)):
            log_p[row] += math.lgamma(margin + 1) - math.lgamma(cell + 1)
        term = tail = 1.0
        while b > 0 and c > 0 and term > _NEGLIGIBLE * tail:
            term *= b * c / ((a + 1) * (d + 1))
            a, b, c, d, tail = a + 1, b - 1, c - 1, d + 1, tail + term
        log_p[row] += math.log(tail)

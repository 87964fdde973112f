"""What changed between two intervals?"""

from dataclasses import dataclass
from typing import Unpack

import numpy as np

from miner.arrays import Floats, Int64s
from miner.questions.estimates import counted_bounds
from miner.questions.itemsets import best, mine, reported_threshold
from miner.questions.results import Results, finite_or_none, item_tuples, shares
from miner.scan.counting import count_itemsets
from miner.scan.scan import Scan
from miner.search.control import Control
from miner.search.goal import NO_LIMIT, Options, Query
from miner.search.ordering import Patterns, gather, order
from miner.search.sink import Found
from miner.store.names import Names
from miner.store.window import Window


@dataclass(slots=True)
class Change:
    items: tuple[str, ...]
    count: int
    support: float
    baseline_count: int
    baseline_support: float
    growth: float | None
    z: float
    count_low: int
    count_high: int
    baseline_count_low: int
    baseline_count_high: int


def compare(window: Window, baseline: Window, **options: Unpack[Options]) -> Results[Change]:
    """The sets that are closed and frequent in either window, counted in both, largest |z| first.

    `growth` is the ratio of the supports. Without a threshold, the sets are each window's top `limit`.
    """
    query = Query.of(options)
    now, then = Scan.of(window, query), Scan.of(baseline, query)
    goals = [query.goal("closed", side.total, side.heaviest_weight) for side in (now, then)]
    limit = goals[0].limit
    goals = [goal._replace(limit=NO_LIMIT if query.has_threshold else limit) for goal in goals]
    (mined, _, cut), (mined_before, _, cut_before) = (
        best(mine(side, query, goal), query, goal) for side, goal in zip((now, then), goals, strict=True)
    )
    patterns = _union(mined, mined_before, query.control)
    counts, bounds = _recount(now, patterns)
    before, bounds_before = _recount(then, patterns)
    with np.errstate(divide="ignore", invalid="ignore"):
        growth = counts * float(then.total) / (before * float(now.total))
        z = _z(now, counts, then, before)
    ranking = order(patterns._replace(counts=counts), query.control, query.threads)
    return Results(
        transactions=now.transactions,
        exact=window.exact and baseline.exact,
        lost_offsets=window.lost_offsets + baseline.lost_offsets,
        baseline_transactions=then.transactions,
        min_count=reported_threshold(query, goals[0], mined.counts, cut),
        truncated=cut or cut_before or patterns.size > limit,
        notes=tuple(dict.fromkeys(now.notes + then.notes)),
        rejected=window.rejected,
        _row=Change,
        _fields={
            "items": item_tuples(patterns),
            "count": counts,
            "support": shares(counts, now.total),
            "baseline_count": before,
            "baseline_support": shares(before, then.total),
            "growth": finite_or_none(growth),
            "z": z,
            **bounds,
            **{f"baseline_{name}": values for name, values in bounds_before.items()},
        },
        _order=ranking[np.argsort(-abs(z[ranking]), kind="stable")[:limit]],
    )


def _union(one: Patterns, other: Patterns, control: Control) -> Patterns:
    names, ids = Names.of(one.names + other.names).distinct()
    parts = [
        Found(patterns.counts, patterns.bounds, its_ids[patterns.tokens])
        for patterns, its_ids in ((one, ids), (other, ids[len(one.names) :]))
    ]
    both = gather(parts, names, control)
    # Read as bytes, a pattern's tokens are a name, and names know how to find their twins.
    edges = both.bounds * both.tokens.itemsize
    twins = Names(both.tokens.view(np.uint8), edges[:-1], edges[1:]).distinct()[1]
    return both.take(np.flatnonzero(np.diff(np.maximum.accumulate(twins), prepend=-1)))


def _recount(scan: Scan, patterns: Patterns) -> tuple[Int64s, dict[str, Int64s]]:
    counts, variances = count_itemsets(scan, patterns)
    return counts[:, 0], counted_bounds(scan, patterns, counts[:, 0], variances[:, 0])


def _z(now: Scan, counts: Int64s, then: Scan, before: Int64s) -> Floats:
    """The two-proportion z statistic, on each side's effective sample size (Σw)² / Σw²."""
    total, total_before = np.float64(now.total), np.float64(then.total)
    pooled = (counts + before) / (total + total_before)
    dilution = (total + now.total_variance) / total**2
    dilution += (total_before + then.total_variance) / total_before**2
    z = (counts / total - before / total_before) / np.sqrt(pooled * (1 - pooled) * dilution)
    return np.where(np.isfinite(z), z, 0.0)

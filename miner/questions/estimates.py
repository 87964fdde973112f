"""95% bounds on counts.

A column of weight w was kept with probability 1/w, so v = Σw(w-1) over the columns that hold a pattern
estimates the variance of its count. Counts that rest on a few columns are skewed, and with none, v is zero.
So the bounds are Jeffreys': half a typical column is added, and they are the quantiles of the gamma
distribution with that mean and variance.
"""

from typing import Any

import numpy as np

from miner.arrays import Floats, Int64s
from miner.scan.counting import count_itemsets, variance_factors
from miner.scan.scan import Scan
from miner.search.ordering import Patterns

_Z = 1.96


def bounds(counts: Int64s, variances: Floats, spread: Any, lost: Any) -> dict[str, Int64s]:
    """`spread` is the mean of w-1 over the transactions. Any of the `lost` offsets may hold a pattern."""
    mean, prior = counts + spread / 2, spread**2 / 2
    low = _quantile(mean, variances + prior, -_Z)
    # A count that is too low has usually missed its heavy columns, and then v is too low as well.
    high = _quantile(mean, np.maximum(variances, counts * spread) + prior, _Z)
    return {"count_low": np.minimum(low, counts), "count_high": np.maximum(high, counts) + lost}


def _quantile(mean: Floats, variance: Floats, z: float) -> Int64s:
    """Of a gamma distribution, by Wilson and Hilferty's cube root."""
    third = np.sqrt(variance) / (3 * np.maximum(mean, 1e-9))
    return np.rint(mean * np.maximum(1 - third**2 + z * third, 0) ** 3).astype(np.int64)  # type: ignore[no-any-return]


def spread(totals: Any, variances: Any, heaviest_weight: Any) -> Any:
    """Where compression left no column in the interval, one of the heaviest stands in for what it dropped."""
    unseen = np.where(variances == 0, heaviest_weight, 0)
    return (variances + unseen * (unseen - 1.0)) / np.maximum(totals + unseen, 1)


def scan_bounds(scan: Scan, counts: Int64s, variances: Floats, factors: Floats | float) -> dict[str, Int64s]:
    """`factors` are by how much balancing narrows, or clustering widens, each variance."""
    its_spread = spread(scan.total, scan.total_variance, scan.heaviest_weight)
    return bounds(counts, variances * factors, its_spread * factors, scan.window.lost_offsets)


def counted_bounds(scan: Scan, patterns: Patterns, counts: Int64s, variances: Floats) -> dict[str, Int64s]:
    return scan_bounds(scan, counts, variances, variance_factors(scan, patterns, variances))


def itemset_bounds(scan: Scan, patterns: Patterns) -> dict[str, Int64s]:
    if scan.heaviest_weight == 1:
        return {"count_low": patterns.counts, "count_high": patterns.counts + scan.window.lost_offsets}
    return counted_bounds(scan, patterns, patterns.counts, count_itemsets(scan, patterns).variances[:, 0])

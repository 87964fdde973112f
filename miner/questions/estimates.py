"""95% bounds on counts.

A column of weight w was kept with probability 1/w, so v = Σw(w-1) over the columns that hold a pattern
estimates the variance of its count. Counts that rest on a few columns are skewed, and with none, v is zero.
So the bounds are Jeffreys': half a typical column is added, and they are the quantiles of the gamma
distribution with that mean and variance.
"""

from typing import Any

import numpy as np

from miner.arrays import Floats, Int64s
from miner.search.control import Control
from miner.search.counting import count_itemsets
from miner.search.ordering import Patterns
from miner.store.window import Window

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


def total_variance(window: Window) -> float:
    weights = window.columns.weights
    return float(weights @ (weights - 1.0))


def window_bounds(window: Window, counts: Int64s, variances: Floats) -> dict[str, Int64s]:
    its_spread = spread(window.transactions, total_variance(window), window.heaviest_weight)
    return bounds(counts, variances, its_spread, window.lost_offsets)


def itemset_bounds(window: Window, patterns: Patterns, control: Control, threads: int) -> dict[str, Int64s]:
    if not window.compressed:
        return {"count_low": patterns.counts, "count_high": patterns.counts + window.lost_offsets}
    variances = count_itemsets(window.columns, patterns, control, threads).variances[:, 0]
    return window_bounds(window, patterns.counts, variances)

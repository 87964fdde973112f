"""95% bounds on counts.

A column of weight w was kept with probability 1/w, so v = Σw(w-1) over the columns that hold a pattern
estimates the variance of its count. That alone would give a rare pattern bounds of no width. So, as in
Wilson's score interval, the bounds solve for the true count, taking each further transaction to add the
window's mean w-1 to the variance.
"""

from typing import Any

import numpy as np

from miner.arrays import Floats, Int64s
from miner.search.control import Control
from miner.search.counting import count_itemsets
from miner.search.ordering import Patterns
from miner.store.window import Window

_Z_SQUARED = 3.84


def bounds(counts: Int64s, variances: Floats, spread: Any, lost: Any) -> dict[str, Int64s]:
    """`spread` is the mean of w-1 over the transactions. Any of the `lost` offsets may hold a pattern."""
    shift = _Z_SQUARED / 2 * spread
    reach = np.sqrt(_Z_SQUARED * variances + shift**2)
    low = np.clip(np.ceil(counts + shift - reach), 0, counts)
    high = np.floor(counts + shift + reach) + lost
    return {"count_low": low.astype(np.int64), "count_high": high.astype(np.int64)}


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

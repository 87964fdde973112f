"""The array types that the miner passes around, and helpers for ragged data.

Ragged data is a flat array plus `bounds`: row i is `flat[bounds[i]:bounds[i + 1]]`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Int64s = NDArray[np.int64]
Int32s = NDArray[np.int32]
Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]


def bounds_of(sizes: NDArray[Any]) -> Int64s:
    bounds = np.zeros(len(sizes) + 1, np.int64)
    sizes.cumsum(out=bounds[1:])
    return bounds


def sizes_of(bounds: Int64s) -> Int64s:
    return bounds[1:] - bounds[:-1]


def run_bounds(values: NDArray[Any]) -> Int64s:
    """The bounds of the runs of equal values."""
    is_edge = np.ones(len(values) + 1, np.bool_)
    np.not_equal(values[1:], values[:-1], out=is_edge[1:-1])
    return is_edge.nonzero()[0]


def row_numbers(bounds: Int64s) -> Int64s:
    """The row that each flat entry belongs to."""
    return np.repeat(np.arange(len(bounds) - 1), sizes_of(bounds))

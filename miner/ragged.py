"""Copies chosen rows of ragged data end to end."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from miner.arrays import Bytes, Int64s
from miner.intrinsics import load_word, store_word
from miner.jit import at, kernel

Flat = TypeVar("Flat", bound=NDArray[Any])

_SHORT = 16


def bounds_of_rows(starts: Int64s, stops: Int64s, chosen: Int64s) -> Int64s:
    """The bounds that the chosen rows have once they are end to end."""
    bounds = np.empty(len(chosen) + 1, np.int64)
    _measure(starts, stops, chosen, bounds)
    return bounds


def take_rows(flat: Flat, starts: Int64s, stops: Int64s, chosen: Int64s) -> tuple[Flat, Int64s]:
    """The rows `flat[starts[i]:stops[i]]` for each chosen i, and their bounds."""
    bounds = bounds_of_rows(starts, stops, chosen)
    taken = np.empty(bounds[-1], flat.dtype)
    _copy(flat.view(np.uint8), flat.itemsize, starts, chosen, bounds, taken.view(np.uint8))
    return taken, bounds  # type: ignore[return-value]


@kernel
def _measure(starts: Int64s, stops: Int64s, chosen: Int64s, bounds: Int64s) -> None:
    bounds[0] = filled = 0
    for place, row in enumerate(chosen):
        filled += stops[at(row)] - starts[at(row)]
        bounds[place + 1] = filled


@kernel
def _copy(flat: Bytes, width: int, starts: Int64s, chosen: Int64s, bounds: Int64s, taken: Bytes) -> None:
    """Copies past a row's end where there is room, so that a short row takes no unpredictable branch."""
    for place, row in enumerate(chosen):
        source, target, stop = width * starts[at(row)], width * bounds[place], width * bounds[place + 1]
        while target < stop and source + _SHORT <= len(flat) and target + _SHORT <= len(taken):
            store_word(taken, target, load_word(flat, source))
            store_word(taken, target + 8, load_word(flat, source + 8))
            source, target = source + _SHORT, target + _SHORT
        for rest in range(stop - target):
            taken[at(target + rest)] = flat[at(source + rest)]

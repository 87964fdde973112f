"""When a block's transactions happened, remembered after most of them are gone.

One time range per block would let a single far-future timestamp stretch an old, compressed block over
every later interval. So a block keeps a few spans: the occupied cells of the finest power-of-two grid
on which at most `MAX_SPANS` are occupied. Cells nest, so the spans of a union follow from its parts'.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from miner.arrays import Int64s, run_bounds, sizes_of

MAX_SPANS = 8
_POSITIVE = 1 << 62


class Span(NamedTuple):
    first: int
    last: int
    transactions: int


def single_span(times: Int64s) -> tuple[Span, ...]:
    return (Span(int(times.min()), int(times.max()), len(times)),) if len(times) else ()


def spans_of_times(times: Int64s) -> tuple[Span, ...]:
    runs = run_bounds(times)
    return summarise(np.column_stack((times[runs[:-1]], times[runs[:-1]], sizes_of(runs))))


def summarise(spans: Sequence[Span] | Int64s, most: int = MAX_SPANS) -> tuple[Span, ...]:
    """Merges spans, or rows like them, into at most `most`."""
    if not len(spans):
        return ()
    rows = np.asarray(spans, np.int64)
    firsts, lasts, counts = rows[np.argsort(rows[:, 0], kind="stable")].T
    cells = firsts + _POSITIVE
    # Two times share a cell once the grid is coarser than their highest differing bit.
    must_vanish = int((cells ^ (lasts + _POSITIVE)).max())
    if len(cells) > most:
        must_vanish |= int(np.partition(cells[1:] ^ cells[:-1], -most)[-most])
    starts = run_bounds(cells >> must_vanish.bit_length())[:-1]
    merged = firsts[starts], np.maximum.reduceat(lasts, starts), np.add.reduceat(counts, starts)
    return tuple(map(Span, *(field.tolist() for field in merged)))

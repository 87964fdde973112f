"""What a question can be asked of."""

from collections.abc import Iterable
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np

from miner.errors import InvalidInput
from miner.search.goal import Query
from miner.store.baskets import Item, columns_of, refuse_a_matrix
from miner.store.block import Block
from miner.store.columns import Columns
from miner.store.pbv import PBV
from miner.store.window import Window

Data = Window | PBV | Iterable[Iterable[Item]] | Any  # the last is a one-hot frame of any library

_BATCH = 8192  # baskets, whose text then stays in the cache
_MOST_READERS = 3  # a third of the work holds the GIL


def window_of(data: Data, query: Query) -> Window:
    """All of a PBV, of a list of baskets, or of a table or matrix with a column for each item."""
    if isinstance(data, Window):
        return data
    if isinstance(data, PBV):
        return data.window()
    if _is_table(data):
        from miner.store.tables import columns_of_one_hot

        return Window([_piece(0, columns_of_one_hot(data))])
    if isinstance(data, Iterable) and not isinstance(data, str | bytes | dict):
        refuse_a_matrix(baskets := list(data))
        return Window(_pieces(baskets, query))
    raise InvalidInput(f"Expected a PBV, a window, a list of baskets or a one-hot table, got {data!r:.80}.")


def _pieces(baskets: list[Any], query: Query) -> list[Block]:
    """One thread can read a batch's Python objects while others number the items of theirs."""
    starts = iter(range(0, max(len(baskets), 1), _BATCH))
    threads = min(query.threads, len(baskets) // _BATCH + 1, _MOST_READERS)

    def read(_thread: int) -> list[Block]:
        return [_piece(start, columns_of(baskets[start : start + _BATCH])) for start in starts]

    pieces = chain.from_iterable(query.control.run(read, threads, brief=threads == 1))
    return sorted(pieces, key=attrgetter("start"))


def _piece(start: int, columns: Columns) -> Block:
    """It is read once, so packing it densely would only cost time."""
    placed = columns._replace(offsets=columns.offsets + start)
    return Block.piece(0, (start, start + columns.size), placed.take(columns.offsets))


def _is_table(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return data.ndim == 2 and data.dtype.kind in "biuf" and bool(((data == 0) | (data == 1)).all())
    return hasattr(data, "columns")

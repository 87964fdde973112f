"""What a question can be asked of."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from miner.errors import InvalidInput
from miner.store.baskets import Item, columns_of, refuse_a_matrix
from miner.store.block import Block
from miner.store.pbv import PBV
from miner.store.window import Window

Data = Window | PBV | Iterable[Iterable[Item]] | Any  # the last is a one-hot frame of any library


def window_of(data: Data) -> Window:
    """All of a PBV, of a list of baskets, or of a table or matrix with a column for each item."""
    if isinstance(data, Window):
        return data
    if isinstance(data, PBV):
        return data.window()
    if _is_table(data):
        from miner.store.tables import columns_of_one_hot

        columns = columns_of_one_hot(data)
    elif isinstance(data, Iterable) and not isinstance(data, str | bytes | dict):
        refuse_a_matrix(baskets := list(data))
        columns = columns_of(baskets)
    else:
        raise InvalidInput(
            f"Expected a PBV, a window, a list of baskets or a one-hot table, got {data!r:.80}."
        )
    # It is read once, so packing it densely would only cost time.
    return Window([Block.piece(0, (0, columns.size), columns.take(np.arange(columns.size)))])


def _is_table(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return data.ndim == 2 and data.dtype.kind in "biuf" and bool(((data == 0) | (data == 1)).all())
    return hasattr(data, "columns")

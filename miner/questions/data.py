"""What a question can be asked of."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from miner.errors import InvalidInput
from miner.store.baskets import Item
from miner.store.pbv import PBV
from miner.store.window import Window

Data = Window | PBV | Iterable[Iterable[Item]] | Any  # the last is a one-hot frame of any library


def window_of(data: Data) -> Window:
    """All of a PBV, of a list of baskets, or of a table or matrix with a column for each item."""
    if isinstance(data, Window):
        return data
    if isinstance(data, PBV):
        return data.window()
    pbv = PBV()
    if _is_table(data):
        from miner.store.tables import columns_of_one_hot  # it imports pyarrow, which baskets don't need

        pbv.extend_columns(columns_of_one_hot(data))
    elif isinstance(data, Iterable) and not isinstance(data, str | bytes | dict):
        pbv.extend(data)
    else:
        raise InvalidInput(
            f"Expected a PBV, a window, a list of baskets or a one-hot table, got {data!r:.80}."
        )
    return pbv.window()


def _is_table(data: Any) -> bool:
    if isinstance(data, np.ndarray):
        return data.ndim == 2 and data.dtype.kind in "biuf" and bool(((data == 0) | (data == 1)).all())
    return hasattr(data, "columns")

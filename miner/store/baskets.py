"""Turns Python baskets into columns."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, count
from typing import Any, TypeVar

import numpy as np

from miner.arrays import Int32s
from miner.errors import InvalidInput
from miner.store.columns import Columns, sequence_hashes, transactions
from miner.store.names import Names
from miner.store.time_columns import parse_times

Item = str | int
T = TypeVar("T")


def columns_of(
    baskets: Sequence[Iterable[Item]],
    timestamps: Sequence[Any] | None = None,
    sequences: Sequence[Item | None] | None = None,
) -> Columns:
    if not set(map(type, baskets)) <= {list, tuple}:
        baskets = [item_list(basket, "A basket") for basket in baskets]
    sizes = np.fromiter(map(len, baskets), np.int64, len(baskets))  # type: ignore[arg-type]
    names, items = number_items(list(chain.from_iterable(baskets)), "An item")
    columns = transactions(sizes, items, names)
    if timestamps is not None:
        columns = columns._replace(times=parse_times(timestamps))
    if sequences is not None:
        ids, places = number_items(["" if one is None else one for one in sequences], "A sequence id")
        columns = columns._replace(sequences=sequence_hashes(ids)[places])
    return columns


def refuse_a_matrix(rows: Sequence[Any]) -> None:
    """Rows of nothing but 0 and 1 would otherwise pass as baskets of the items "0" and "1"."""
    if not (
        rows
        and all(isinstance(row, list | tuple | np.ndarray) and len(row) == len(rows[0]) > 2 for row in rows)
    ):
        return
    if all(isinstance(value, int | np.integer) and 0 <= value <= 1 for value in chain.from_iterable(rows)):
        raise InvalidInput(
            "These rows of 0 and 1 look like a one-hot matrix, but a basket is a list of its items. "
            "Pass them to the question itself, as a data frame or a numpy array."
        )


def item_list(items: Iterable[T], what: str) -> list[T]:
    """Refuses a string, which would otherwise pass as a list of its letters."""
    if isinstance(items, str | bytes | dict) or not isinstance(items, Iterable):
        raise InvalidInput(f"{what} must be a list of items, got {items!r:.80}.")
    return list(items)


def number_items(values: Sequence[Item], what: str) -> tuple[Names, Int32s]:
    """The distinct names among the values, where 1 and "1" are the same, and each value's id."""
    for kind in set(map(type, values)):
        if kind is bool or not issubclass(kind, str | int | np.integer):
            value = next(value for value in values if type(value) is kind)
            raise InvalidInput(f"{what} must be a string or an integer, got {value!r:.80}.")
    places: defaultdict[Item, int] = defaultdict(count().__next__)
    spellings = np.fromiter(map(places.__getitem__, values), np.int32, len(values))
    names, ids = Names.of(one if isinstance(one, str) else str(int(one)) for one in places).distinct()
    return names, ids[spellings]

"""What records or rows hold in each field, put together as columns. Topics, files and tables all end here."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import pairwise
from math import isfinite
from typing import NamedTuple

import numpy as np

from miner.arrays import Floats, Int32s, Int64s, bounds_of, sizes_of
from miner.errors import InvalidInput
from miner.store.columns import Columns, basket_hashes, transactions
from miner.store.fields import field_values
from miner.store.ids import combined
from miner.store.names import Names


class Values(NamedTuple):
    """Record i holds `ids[bounds[i]:bounds[i + 1]]`, which are ids into the distinct `names`."""

    names: Names
    ids: Int32s
    bounds: Int64s

    @classmethod
    def none(cls, records: int) -> "Values":
        return cls(Names.of([]), np.empty(0, np.int32), np.zeros(records + 1, np.int64))

    def firsts(self, of_names: Int64s, otherwise: int) -> Int64s:
        """For each record, what its first value has in `of_names`."""
        places = np.where(sizes_of(self.bounds) > 0, self.bounds[:-1], len(self.ids))
        return np.append(of_names[self.ids], otherwise)[places]

    def id_hashes(self) -> Int64s:
        """For each record, the hash of its first value. It is 0 if there is none, or that is empty."""
        return self.firsts(np.where(self.names.lengths > 0, self.names.serials(), 0), 0)

    def owners(self, entries: Int64s) -> Int64s:
        """The records that these entries of `ids` belong to."""
        return np.searchsorted(self.bounds, entries, side="right") - 1

    def without_empty(self) -> "Values":
        """An empty text is no value."""
        if (filled := self.names.lengths > 0).all():
            return self
        kept = filled[self.ids]
        return Values(self.names, self.ids[kept], bounds_of(kept)[self.bounds])


def columns_of_values(fields: Mapping[str, Values]) -> Columns:
    """A column for each record, with its values of every field. `ITEMS` is one of the fields."""
    names = reduce(Names.extended, (field_values(field, values.names) for field, values in fields.items()))
    parts = list(fields.values())
    if len(parts) == 1:
        return transactions(sizes_of(parts[0].bounds), parts[0].ids, names)
    bounds = np.sum([part.bounds for part in parts], axis=0)
    items, filled, first_id = np.empty(bounds[-1], np.int32), bounds[:-1].copy(), 0
    for part in parts:
        sizes = sizes_of(part.bounds)
        items[np.repeat(filled - part.bounds[:-1], sizes) + np.arange(len(part.ids))] = part.ids + first_id
        filled += sizes
        first_id += part.names.size
    return transactions(sizes_of(bounds), items, names)


def baskets_of(id_hashes: Sequence[Int64s], times: Int64s, window_us: int) -> Int64s:
    """`Columns.baskets`: equal for records that agree in each id and, if there is a window, lie in one."""
    parts = [*id_hashes, times // window_us] if window_us else id_hashes
    return basket_hashes(reduce(combined, reversed(parts)))


def bin_edges(edges: Iterable[str | float], field: str) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, edges))
    except (ValueError, TypeError):
        numbers = ()
    if not numbers or not all(map(isfinite, numbers)) or any(low >= high for low, high in pairwise(numbers)):
        raise InvalidInput(
            f"The bins of {field!r:.80} must be numbers in rising order, such as 100,500, got {edges!r:.80}."
        )
    return numbers


def spelled_edges(edges: Sequence[float]) -> list[str]:
    return [repr(edge).removesuffix(".0") for edge in edges]


def binned(values: Values, numbers: Floats, edges: Sequence[float]) -> Values:
    """`numbers` are what the names spell. A bin holds its lower edge."""
    spelled = spelled_edges(edges)
    labels = [f"<{spelled[0]}", *(f"{low}..{high}" for low, high in pairwise(spelled)), f">={spelled[-1]}"]
    bins = np.searchsorted(edges, numbers, side="right").astype(np.int32)
    return Values(Names.of(labels), bins[values.ids], values.bounds)

"""The columns of an answer. Flat buffers in Arrow's layout, spelled out for the rows that are read."""

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from miner.arrays import Int64s
from miner.lazy import lazy
from miner.ragged import bounds_of_rows
from miner.search.ordering import Patterns
from miner.store.names import Names

if TYPE_CHECKING:
    import pyarrow as pa

_MOST_OFFSET = (1 << 31) - 1


class TooWide(Exception):
    """These rows hold more than Arrow's 32-bit offsets can address."""


class Column(Protocol):
    def to_list(self, rows: Int64s) -> list[Any]: ...
    def to_arrow(self, rows: Int64s) -> "pa.Array": ...


class Numbers:
    """Given for all rows, or worked out for some. If `nullable`, what is not finite is null."""

    def __init__(
        self, values: NDArray[Any] | Callable[[Int64s], NDArray[Any]], nullable: bool = False
    ) -> None:
        self.of: Callable[[Int64s], NDArray[Any]] = values if callable(values) else values.__getitem__
        self._nullable = nullable

    def to_list(self, rows: Int64s) -> list[Any]:
        values = self.of(rows)
        return (np.where(np.isfinite(values), values, None) if self._nullable else values).tolist()  # type: ignore[no-any-return,call-overload]

    def to_arrow(self, rows: Int64s) -> "pa.Array":
        return arrow_numbers(self.of(rows), self._nullable)


class Items:
    """Each row is one item, a set of items, or the elements of a sequence."""

    def __init__(
        self,
        patterns_of: Callable[[Int64s], Patterns],
        names: list[str],
        form: Literal["item", "set", "sequence"] = "set",
    ) -> None:
        self._patterns_of, self._form, self._opening = patterns_of, form, len(names)
        self._names = names * 2 if form == "sequence" else names

    @classmethod
    def of(cls, patterns: Patterns, form: Literal["item", "set", "sequence"] = "set") -> "Items":
        return cls(patterns.take, patterns.names, form)

    def to_list(self, rows: Int64s) -> list[Any]:
        patterns = self._patterns_of(rows)
        values: list[Any] = self._objects.take(patterns.tokens).tolist()
        for bounds in self._levels(patterns):
            values = split(values, bounds)
        return values

    def to_arrow(self, rows: Int64s) -> "pa.Array":
        import pyarrow as pa

        patterns = self._patterns_of(rows)
        tokens = patterns.tokens.astype(np.int64)
        if len(tokens) * self._longest > _MOST_OFFSET:
            _offsets(bounds_of_rows(self._texts.starts, self._texts.stops, tokens)[1:])
        texts = self._texts.take(tokens)
        buffers = [None, _offsets(texts.stops), pa.py_buffer(texts.text)]
        array = pa.Array.from_buffers(pa.string(), len(tokens), buffers)
        for bounds in self._levels(patterns):
            array = arrow_lists(array, bounds)
        return array

    def _levels(self, patterns: Patterns) -> list[Int64s]:
        """The bounds of each level of lists, innermost first."""
        if self._form != "sequence":
            return [patterns.bounds] if self._form == "set" else []
        elements = np.append(np.flatnonzero(patterns.tokens < self._opening), len(patterns.tokens))
        return [elements, np.searchsorted(elements, patterns.bounds)]

    @lazy
    def _objects(self) -> NDArray[Any]:
        return np.array(self._names, object)

    @lazy
    def _texts(self) -> Names:
        return Names.of(self._names)

    @lazy
    def _longest(self) -> int:
        return int(self._texts.lengths.max(initial=0))


def shares(counts: Int64s, total: int) -> Numbers:
    return Numbers(lambda rows: counts[rows] / max(total, 1))


def split(flat: list[Any], bounds: Int64s) -> list[tuple[Any, ...]]:
    edges, whole = bounds.tolist(), tuple(flat)
    return [whole[start:stop] for start, stop in pairwise(edges)]


# Arrays are made from their buffers, since `pyarrow.array` imports pandas, which outlasts most questions.


def arrow_numbers(values: NDArray[Any], nullable: bool = False) -> "pa.Array":
    import pyarrow as pa

    valid = pa.py_buffer(np.packbits(np.isfinite(values), bitorder="little")) if nullable else None
    data = (
        np.packbits(values, bitorder="little") if values.dtype == np.bool_ else np.ascontiguousarray(values)
    )
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [valid, pa.py_buffer(data)])


def arrow_lists(values: "pa.Array", bounds: Int64s) -> "pa.Array":
    import pyarrow as pa

    return pa.Array.from_buffers(
        pa.list_(values.type), len(bounds) - 1, [None, _offsets(bounds[1:])], children=[values]
    )


def _offsets(stops: Int64s) -> "pa.Buffer":
    import pyarrow as pa

    if len(stops) and stops[-1] > _MOST_OFFSET:
        raise TooWide
    offsets = np.empty(len(stops) + 1, np.int32)
    offsets[0], offsets[1:] = 0, stops
    return pa.py_buffer(offsets)

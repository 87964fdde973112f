"""An answer: what holds for all of its results, and their columns."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeVar, overload

import msgspec
import numpy as np

from miner.arrays import Int64s
from miner.questions.columns import Column, Numbers, TooWide
from miner.scan.scan import Scan

if TYPE_CHECKING:
    import pandas
    import plotly.graph_objects
    import pyarrow as pa

_BATCH, _ARROW_BATCH = 1 << 12, 1 << 14  # rows at a time, so that what is temporary stays in the cache
_MLXTEND_SETS = {"items": "itemsets", "antecedent": "antecedents", "consequent": "consequents"}
_MLXTEND_FIRST = {
    "itemsets": ("support", "itemsets"),
    "antecedents": (
        *("antecedents", "consequents", "antecedent support", "consequent support"),
        *("support", "confidence", "lift", "leverage", "conviction"),
    ),
}


class Result(msgspec.Struct, gc=False):
    """One row of an answer. None is part of a cycle, and the collector would take longer than making them."""


Row = TypeVar("Row", bound=Result)


@dataclass(frozen=True, kw_only=True, eq=False)
class Results(Sequence[Row]):
    """The results in order, and what holds for them all. `truncated` says that `limit` cut some."""

    transactions: int
    exact: bool
    lost_offsets: int
    min_count: int | None = None
    truncated: bool = False
    sequences: int | None = None
    baseline_transactions: int | None = None
    rejected: int = 0
    notes: tuple[str, ...] = ()
    _row: type[Row]
    _columns: Mapping[str, Column]  # a field of the row that has none is None
    _order: Int64s

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[Row]:
        return chain.from_iterable(self[start : start + _BATCH] for start in range(0, len(self), _BATCH))

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        if isinstance(index, slice):
            return list(map(self._row, *self._lists(self._order[index])))
        place = range(len(self))[index]
        return self[place : place + 1][0]

    def __repr__(self) -> str:
        certainty = "exact" if self.exact else "estimated"
        head = f"{len(self):,} {certainty} results from {self.transactions:,} transactions"
        return f"<{'. '.join((head, ' '.join(self.notes))) if self.notes else head}>"

    @property
    def fields(self) -> list[str]:
        """Those of a result that this question gives. The others are None."""
        return [name for name in self._row.__struct_fields__ if name in self._columns]

    def columns(self, rows: slice = slice(None)) -> dict[str, list[Any]]:
        """A list of the values of each field."""
        return {
            name: list(values)
            for name, values in zip(self._row.__struct_fields__, self._lists(self._order[rows]), strict=True)
        }

    def to_arrow(self) -> "pa.Table":
        """A table with the columns of a reply, which is the quickest way to read many results."""
        import pyarrow as pa

        starts = range(0, max(len(self), 1), _ARROW_BATCH)
        parts = (self._batches(self._order[start : start + _ARROW_BATCH]) for start in starts)
        return pa.Table.from_batches(chain.from_iterable(parts))

    def to_pandas(self) -> "pandas.DataFrame":
        """A data frame that starts with the columns of mlxtend's, sets of items being frozensets."""
        import pandas

        frame: dict[str, Any] = {}
        for name in dict.fromkeys([*self._row.__struct_fields__, *self._columns]):
            column = self._columns.get(name)
            if isinstance(column, Numbers):
                values = column.of(self._order)
                frame[name] = np.where(np.isinf(values), np.nan, values) if name == "growth" else values
            elif column and name in _MLXTEND_SETS:
                as_set: Any = frozenset if name == "items" else cache(frozenset)  # the sides of rules recur
                frame[_MLXTEND_SETS[name]] = list(map(as_set, column.to_list(self._order)))
            elif column:
                frame[name] = column.to_list(self._order)
        first = next((names for key, names in _MLXTEND_FIRST.items() if key in frame), ())
        return pandas.DataFrame({name: frame[name] for name in first} | frame, copy=False)

    def plot(self) -> "plotly.graph_objects.Figure":
        """The first results as the explorer draws them. A notebook shows the figure."""
        from miner.figures.notebook import plot

        rows = [row for batch in self._batches(self._order[:_BATCH]) for row in batch.to_pylist()]
        return plot(self._row.__name__, rows, self.exact)

    def _lists(self, rows: Int64s) -> list[list[Any]]:
        """By field. The bounds of an exact answer are the very column that they bound, and share its list."""
        columns = [self._columns.get(name) for name in self._row.__struct_fields__]
        lists = {column: column.to_list(rows) if column else [None] * len(rows) for column in set(columns)}
        return [lists[column] for column in columns]

    def _batches(self, rows: Int64s) -> list["pa.RecordBatch"]:
        import pyarrow as pa

        names = self.fields
        try:
            arrays = {column: column.to_arrow(rows) for column in {self._columns[name] for name in names}}
            return [pa.RecordBatch.from_arrays([arrays[self._columns[name]] for name in names], names)]
        except TooWide:
            return self._batches(rows[: len(rows) // 2]) + self._batches(rows[len(rows) // 2 :])


def facts_of(scan: Scan, notes: Iterable[str] = ()) -> dict[str, Any]:
    return {
        "transactions": scan.transactions,
        "sequences": scan.total if scan.selection.by_sequence else None,
        "exact": scan.exact,
        "lost_offsets": scan.window.lost_offsets,
        "rejected": scan.window.rejected,
        "notes": tuple(dict.fromkeys([*notes, *scan.notes])),
    }

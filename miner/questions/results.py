"""An answer: flat arrays that become Python objects only when someone reads them."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, overload

import numpy as np

from miner.arrays import Int64s
from miner.scan.scan import Scan
from miner.search.ordering import Patterns

if TYPE_CHECKING:
    import pandas

Row = TypeVar("Row")

_BATCH = 4096
_MLXTEND_NAMES = {"items": "itemsets", "antecedent": "antecedents", "consequent": "consequents"}


class Field(Protocol):
    """One field of every result. A numpy array is one."""

    def __getitem__(self, chosen: Int64s, /) -> Any:
        """Something whose `tolist` gives the chosen results' values."""


@dataclass(frozen=True)
class Computed:
    """A field that is worked out when it is read."""

    values_of: Callable[[Int64s], list[Any]]

    def __getitem__(self, chosen: Int64s) -> "_Listed":
        return _Listed(self.values_of(chosen))


@dataclass(frozen=True)
class Derived:
    """The same, where that gives an array."""

    values_of: Callable[[Int64s], Any]

    def __getitem__(self, chosen: Int64s) -> Any:
        return self.values_of(chosen)


@dataclass(frozen=True)
class _Listed:
    values: list[Any]

    def tolist(self) -> list[Any]:
        return self.values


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
    _row: Callable[..., Row]
    _fields: Mapping[str, Field]
    _order: Int64s

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[Row]:
        for start in range(0, len(self), _BATCH):
            yield from self[start : start + _BATCH]

    @overload
    def __getitem__(self, index: int) -> Row: ...
    @overload
    def __getitem__(self, index: slice) -> list[Row]: ...
    def __getitem__(self, index: int | slice) -> Row | list[Row]:
        if isinstance(index, slice):
            return list(map(self._row, *self.columns(index).values()))
        place = range(len(self))[index]
        return self[place : place + 1][0]

    def __repr__(self) -> str:
        certainty = "exact" if self.exact else "estimated"
        return f"<{len(self):,} {certainty} results from {self.transactions:,} transactions>"

    def columns(self, rows: slice = slice(None)) -> dict[str, list[Any]]:
        """The values of each field, which is the quickest way to read many results."""
        names = [field.name for field in fields(self._row)]  # type: ignore[arg-type]
        return {name: self._fields[name][self._order[rows]].tolist() for name in names}

    def to_pandas(self) -> "pandas.DataFrame":
        """A data frame that starts with the columns of mlxtend's, sets of items being frozensets."""
        import pandas

        columns = self.columns()
        frame = {
            _MLXTEND_NAMES[name]: list(map(frozenset, columns.pop(name)))
            for name in _MLXTEND_NAMES & columns.keys()
        }
        frame = dict(sorted(frame.items()))
        if "itemsets" in frame:
            return pandas.DataFrame({"support": columns.pop("support"), **frame, **columns})
        if "conviction" in columns:
            frame |= {
                name: self._fields[name][self._order] for name in ("antecedent support", "consequent support")
            }
            frame |= {name: columns.pop(name) for name in ("support", "confidence", "lift", "leverage")}
            frame["conviction"] = [np.inf if value is None else value for value in columns.pop("conviction")]  # type: ignore[misc]
        return pandas.DataFrame(frame | columns)


def facts_of(scan: Scan) -> dict[str, Any]:
    return {
        "transactions": scan.transactions,
        "sequences": scan.total if scan.selection.by_sequence else None,
        "exact": scan.exact,
        "lost_offsets": scan.window.lost_offsets,
        "rejected": scan.window.rejected,
        "notes": tuple(scan.notes),
    }


def item_tuples(patterns: Patterns) -> Computed:
    names = np.array(patterns.names, object)

    def spell(chosen: Int64s) -> list[tuple[str, ...]]:
        taken = patterns.take(chosen)
        return split(names[taken.tokens].tolist(), taken.bounds)

    return Computed(spell)


def split(flat: list[Any], bounds: Int64s) -> list[tuple[Any, ...]]:
    edges = bounds.tolist()
    return list(map(tuple(flat).__getitem__, map(slice, edges, edges[1:])))


def shares(counts: Int64s, total: int) -> Computed:
    return Computed(lambda chosen: (counts[chosen] / max(total, 1)).tolist())


def finite_or_none(values: Field) -> Computed:
    return Computed(lambda chosen: [x if math.isfinite(x) else None for x in values[chosen].tolist()])

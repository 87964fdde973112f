"""An answer: facts, and a row for each result. Every output is a function of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from itertools import starmap
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Self

import msgspec
import pyarrow as pa
from msgspec import inspect

from miner.lazy import lazy
from schemas.reply import RESULTS, Partition, Point, Result, Support

if TYPE_CHECKING:
    import pandas

    from miner import Results

_ABOUT_PARTS = {"status", "reply_id", "part", "parts", "results"}
_WITH_TIMES = (Partition, Support)  # which JSON has as text
_BOUNDS = ("_low", "_high")
_SCALARS = {
    inspect.BoolType: pa.bool_(),
    inspect.IntType: pa.int64(),
    inspect.FloatType: pa.float64(),
    inspect.StrType: pa.string(),
    inspect.DateTimeType: pa.timestamp("us", "UTC"),
}


@dataclass(frozen=True)
class Answer:
    """Facts and columns have the names that a reply has. There are bounds only if it is not exact.

    The miner's results become a table only if one is asked for. JSON is quicker to make without.
    """

    facts: dict[str, Any]
    results: "pa.Table | Results[Any]"
    mining_s: float = 0.0

    @classmethod
    def of_rows(cls, facts: dict[str, Any], rows: list[Any]) -> Self:
        """The rows are results as `schemas.reply` declares them."""
        return cls._of_dicts(facts, msgspec.to_builtins(rows, builtin_types=[datetime]))

    @classmethod
    def of_reply(cls, reply: dict[str, Any]) -> Self:
        """From a decoded reply with its parts joined."""
        facts = {name: reply[name] for name in reply if name not in _ABOUT_PARTS}
        if (row_type := RESULTS[reply["type"]]) not in _WITH_TIMES:
            return cls._of_dicts(facts, reply["results"])
        return cls.of_rows(facts, msgspec.convert(reply["results"], list[row_type]))  # type: ignore[valid-type]

    @classmethod
    def _of_dicts(cls, facts: dict[str, Any], rows: list[dict[str, Any]]) -> Self:
        row_type = RESULTS[facts["type"]]
        optional = {field.encode_name for field in _fields(row_type) if not field.required}
        columns = [
            column
            for column in _schema(row_type, facts["exact"])
            if column.name not in optional or (rows and column.name in rows[0])
        ]
        return cls(facts, pa.Table.from_pylist(rows, pa.schema(columns)))

    @lazy
    def table(self) -> pa.Table:
        if isinstance(self.results, pa.Table):
            return self.results
        table = self.results.to_arrow().select(self.column_names)
        if "series" not in table.column_names:
            return table
        series = _schema(RESULTS[self.facts["type"]], self.facts["exact"]).field("series")
        return table.set_column(table.column_names.index("series"), series, table["series"].cast(series.type))

    @property
    def column_names(self) -> list[str]:
        if isinstance(self.results, pa.Table):
            return list(self.results.column_names)
        present = self.results.fields
        return [name for name in _names(RESULTS[self.facts["type"]], self.facts["exact"]) if name in present]

    def batches(self, rows: int) -> Iterator[list[list[Any]]]:
        """So many rows at a time, as a list of Python's values for each column."""
        if isinstance(self.results, pa.Table):
            for batch in self.results.to_batches(rows):
                yield [column.to_pylist() for column in batch.columns]
            return
        names = self.column_names
        for start in range(0, len(self.results), rows):
            columns = self.results.columns(slice(start, start + rows))
            yield [self._series(columns[name]) if name == "series" else columns[name] for name in names]

    def head(self, rows: int | None) -> Self:
        return replace(self, results=self.table.slice(0, rows))

    def to_pandas(self) -> "pandas.DataFrame":
        """Lists are Python's, and the facts are in `attrs`."""
        frame: pandas.DataFrame = self.table.to_pandas()
        for column in self.table.schema:
            if pa.types.is_list(column.type):
                frame[column.name] = self.table[column.name].to_pylist()
        frame.attrs.update(self.facts)
        return frame

    def _series(self, series: list[list[Any]]) -> list[list[Point]]:
        """The library's points as a reply's. The bounds come last, and an exact answer leaves them out."""
        fields = attrgetter(*Point.__struct_fields__[: len(_names(Point, self.facts["exact"]))])
        return [list(starmap(Point, map(fields, points))) for points in series]


@cache
def _fields(row_type: type[Result]) -> tuple[inspect.Field, ...]:
    described = inspect.type_info(row_type)
    assert isinstance(described, inspect.StructType)
    return described.fields


@cache
def _names(row_type: type[Result], exact: bool) -> list[str]:
    return list(_schema(row_type, exact).names)


@cache
def _schema(row_type: type[Result], exact: bool) -> pa.Schema:
    return pa.schema(
        (field.encode_name, _arrow_type(field.type, exact))
        for field in _fields(row_type)
        if not (exact and field.name.endswith(_BOUNDS))
    )


def _arrow_type(kind: inspect.Type, exact: bool) -> pa.DataType:
    match kind:
        case inspect.UnionType(types=(present, inspect.NoneType())):
            return _arrow_type(present, exact)
        case inspect.ListType(item_type=item):
            return pa.list_(_arrow_type(item, exact))
        case inspect.StructType(cls=row_type):
            return pa.struct(_schema(row_type, exact))
    return _SCALARS[type(kind)]

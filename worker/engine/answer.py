"""An answer: facts, and a table with a row for each result. Every output is a function of it."""

from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import TYPE_CHECKING, Any, Self

import msgspec
import pyarrow as pa
from msgspec import inspect

from schemas.reply import RESULTS, Result

if TYPE_CHECKING:
    import pandas

_ABOUT_PARTS = {"status", "reply_id", "part", "parts", "results"}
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
    """Facts and columns have the names that a reply has. There are bounds only if it is not exact."""

    facts: dict[str, Any]
    table: pa.Table
    mining_s: float = 0.0

    @classmethod
    def of(cls, facts: dict[str, Any], table: pa.Table, mining_s: float = 0.0) -> Self:
        """Keeps the columns that a reply of this type has, in its order."""
        wanted = _schema(RESULTS[facts["type"]], facts["exact"])
        present = set(table.column_names)
        table = table.select([name for name in wanted.names if name in present])
        if "series" in present:
            place, series = table.column_names.index("series"), table["series"]
            table = table.remove_column(place)
            if series.null_count < len(series):
                table = table.add_column(place, "series", series.cast(wanted.field("series").type))
        return cls(facts, table, mining_s)

    @classmethod
    def of_rows(cls, facts: dict[str, Any], rows: list[Any]) -> Self:
        """The rows are results as `schemas.reply` declares them."""
        row_type = RESULTS[facts["type"]]
        plain = msgspec.to_builtins(rows, builtin_types=[datetime])
        optional = {field.encode_name for field in _fields(row_type) if not field.required}
        columns = [
            column
            for column in _schema(row_type, facts["exact"])
            if column.name not in optional or (plain and column.name in plain[0])
        ]
        return cls(facts, pa.Table.from_pylist(plain, pa.schema(columns)))

    @classmethod
    def of_reply(cls, reply: dict[str, Any]) -> Self:
        """From a decoded reply with its parts joined."""
        rows = msgspec.convert(reply["results"], list[RESULTS[reply["type"]]])  # type: ignore[valid-type]
        return cls.of_rows({name: reply[name] for name in reply if name not in _ABOUT_PARTS}, rows)

    def head(self, rows: int | None) -> Self:
        return replace(self, table=self.table.slice(0, rows))

    def to_pandas(self) -> "pandas.DataFrame":
        """Lists are Python's, and the facts are in `attrs`."""
        frame: pandas.DataFrame = self.table.to_pandas()
        for column in self.table.schema:
            if pa.types.is_list(column.type):
                frame[column.name] = self.table[column.name].to_pylist()
        frame.attrs.update(self.facts)
        return frame


@cache
def _fields(row_type: type[Result]) -> tuple[inspect.Field, ...]:
    described = inspect.type_info(row_type)
    assert isinstance(described, inspect.StructType)
    return described.fields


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

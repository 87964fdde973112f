"""Turns a table into a catalog, or into columns: one for each of its rows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from miner.arrays import Floats, Int64s, sizes_of
from miner.durations import Duration, parse_duration
from miner.errors import InvalidInput
from miner.store.arrow import Array, as_text, is_list, names_of, numbers_of, values_of
from miner.store.catalog import Catalog
from miner.store.columns import NO_SEQUENCE, Columns, sequence_hashes, transactions
from miner.store.fields import ITEMS, check_field_name
from miner.store.names import Names
from miner.store.time_columns import NO_TIME, times_of_numbers, times_of_texts
from miner.store.values import Values, baskets_of, bin_edges, binned, columns_of_values
from miner.times import EARLIEST, LATEST


class BadRow(InvalidInput):
    """A host that knows where the rows came from can say so, with `problem`."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(f"Row {row} (counting from 0) {problem}")
        self.row, self.problem = row, problem


def columns_of_table(
    frame: Any,
    basket: str | Sequence[str] = (),
    item: str | None = None,
    time: str | None = None,
    sequence: str | None = None,
    fields: Sequence[str] | Mapping[str, str] = (),
    bins: Mapping[str, Iterable[float]] | None = None,
    basket_window: Duration | None = None,
) -> Columns:
    """See `PBV.from_table`."""
    baskets = [basket] if isinstance(basket, str) else list(basket)
    fields = [fields] if isinstance(fields, str) else fields
    sources = dict(fields) if isinstance(fields, Mapping) else {name: name for name in fields}
    edges = {name: bin_edges(one, name) for name, one in (bins or {}).items()}
    if unknown := edges.keys() - sources.keys():
        raise InvalidInput(f"bins names {min(unknown)!r:.80}, which is not among the fields.")
    window_us = 0 if basket_window is None else parse_duration(basket_window, "basket_window")
    if basket_window is not None and not (window_us and time):
        raise InvalidInput("basket_window must be longer than 0, and needs time, the column of times.")
    table = arrow_table(frame, [name for name in (*baskets, item, time, sequence, *sources.values()) if name])
    if not item and not sources:
        raise InvalidInput(f"Pass item, the column of items, or fields. {_columns_found(table.column_names)}")
    values = {ITEMS: _values(table, item).without_empty() if item else Values.none(table.num_rows)}
    for name, column in sources.items():
        values[check_field_name(name)] = found = _values(table, column).without_empty()
        if name in edges:
            values[name] = binned(found, checked_numbers(found, column), edges[name])
    columns = columns_of_values(values)
    if time:
        columns = columns._replace(times=_times(table[time], time))
    if sequence:
        ids = _single(table, sequence)
        columns = columns._replace(sequences=ids.firsts(sequence_hashes(ids.names), NO_SEQUENCE))
    if baskets or window_us:
        hashes = [_basket_ids(table, name) for name in baskets]
        columns = columns._replace(baskets=baskets_of(hashes, columns.times, window_us))
    return columns


def columns_of_one_hot(frame: Any) -> Columns:
    """A row is a basket, and holds the items whose columns are true or 1. A matrix's items are 0, 1, 2…"""
    if hasattr(frame, "sparse"):  # as mlxtend makes them. Arrow has no such columns.
        frame = frame.sparse.to_dense()
    if isinstance(frame, np.ndarray):
        names, marks = list(map(str, range(frame.shape[1]))), frame
    elif _is_pandas(frame) and (frame.dtypes == np.bool_).all():  # its columns may be far apart in memory
        names, marks = list(map(str, frame.columns)), frame.to_numpy(np.bool_)
    else:
        table = arrow_table(frame, [])
        names, marks = table.column_names, np.empty((table.num_columns, table.num_rows), np.bool_).T
        for place, name in enumerate(names):
            marks[:, place] = _marks(table.column(place), name)
    if marks.flags.c_contiguous:
        rows, places = _marked(marks)
    else:
        places, rows = _marked(marks.T)
        places = places[np.argsort(rows.astype(np.min_scalar_type(len(marks))), kind="stable")]
    distinct, ids = Names.of(names).distinct()
    return transactions(np.bincount(rows, minlength=len(marks)), ids[places], distinct)


def _marked(marks: Any) -> tuple[Int64s, Int64s]:
    """As `np.nonzero` of a matrix, which takes several times as long."""
    cells, width = np.flatnonzero(marks), max(marks.shape[1], 1)
    rows = cells // width
    return rows, cells - rows * width


def catalog_of_table(frame: Any, bins: Mapping[str, Iterable[float]], taken: Iterable[str] = ()) -> Catalog:
    """The first column is the item. `taken` are the names of the stored fields."""
    table, fields = arrow_table(frame, []), dict[str, Names]()
    if table.num_columns < 2:
        raise InvalidInput("A catalog needs a column of items, and at least one more column.")
    item, *names = table.column_names
    for name in names:
        if table.column_names.count(check_field_name(name)) > 1 or name in taken:
            raise InvalidInput(f"Two columns, or a column and a field, are named {name!r:.80}. Rename one.")
    if unknown := bins.keys() - names:
        raise InvalidInput(
            f"There are bins for {min(unknown)!r:.80}, but no such field. {_columns_found(names)}"
        )
    items = _single(table, item).without_empty()
    rows = np.flatnonzero(sizes_of(items.bounds))
    is_first = np.zeros(len(rows), np.bool_)
    is_first[np.unique(items.ids, return_index=True)[1]] = True
    if len(repeats := np.flatnonzero(~is_first)[:1]):
        (text,) = items.names.decode(items.ids[repeats])
        raise BadRow(int(rows[repeats[0]]), f"repeats the item {text!r:.80}. Give each item one row.")
    for name in names:
        values = _single(table, name).without_empty()
        if name in bins:
            values = binned(values, checked_numbers(values, name), bin_edges(bins[name], name))
        none = values.names.size
        fields[name] = values.names.extended(Names.of([""])).take(values.firsts(np.arange(none), none)[rows])
    return Catalog(items.names.take(items.ids), fields)


def arrow_table(frame: Any, wanted: Sequence[str]) -> pa.Table:
    """The table, with at least the wanted columns. With none wanted, it has all but pandas' index."""
    try:
        if _is_pandas(frame):
            # Its own stream would convert, and could fail on, columns that nobody asked for.
            if set(wanted) & set(frame.index.names) - set(frame.columns):
                frame = frame.reset_index()
            frame = frame.rename(columns=str)
            _check_columns(wanted, list(frame.columns))
            return pa.Table.from_pandas(frame[list(dict.fromkeys(wanted))] if wanted else frame, None, False)
        if not hasattr(frame, "__arrow_c_stream__"):
            raise InvalidInput(
                f"Expected a table of pandas, Polars, DuckDB or pyarrow, got {type(frame).__name__}."
            )
        table = pa.RecordBatchReader.from_stream(frame).read_all()
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        raise InvalidInput(f"The table cannot be read: {error!s:.300}. Give each column one type.") from None
    _check_columns(wanted, table.column_names)
    return table


def _check_columns(wanted: Sequence[str], found: list[str]) -> None:
    for name in wanted:
        if found.count(name) != 1:
            raise InvalidInput(f"{name!r:.80} must be one column of the table. {_columns_found(found)}")


def _columns_found(names: list[str]) -> str:
    return f"It has {', '.join(f'{name!r:.80}' for name in names[:30]) or 'none'}."


def _values(table: pa.Table, name: str) -> Values:
    try:
        return values_of(table[name])
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise InvalidInput(
            f"Column {name!r:.80} holds {table[name].type}. It must hold text, numbers or booleans."
        ) from None


def _single(table: pa.Table, name: str) -> Values:
    if is_list(table[name]):
        raise InvalidInput(f"Column {name!r:.80} holds lists, but must hold one value in each row.")
    return _values(table, name)


def _basket_ids(table: pa.Table, name: str) -> Int64s:
    if not (hashes := _single(table, name).id_hashes()).all():
        row = int(np.argmax(hashes == 0))
        raise BadRow(
            row, f"has no value in {name!r:.80}, so its basket is unknown. Fill it in, or remove it."
        )
    return hashes


def checked_numbers(values: Values, name: str) -> Floats:
    numbers = numbers_of(values.names)
    if len(bad := np.flatnonzero(np.isnan(numbers)[values.ids])[:1]):
        (text,) = values.names.decode(values.ids[bad])
        problem = (
            f"has {text!r:.80} in {name!r:.80}, which has bins and so must be a number. Correct or empty it."
        )
        raise BadRow(int(values.owners(bad)[0]), problem)
    return numbers


def _times(array: Array, name: str) -> Int64s:
    kind = array.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        counts = array.cast(pa.timestamp("us"), safe=False).cast(pa.int64())
        times = (counts.fill_null(NO_TIME) if counts.null_count else counts).to_numpy().copy()
    elif pa.types.is_integer(kind) or pa.types.is_floating(kind):
        exact = pa.types.is_integer(kind) and not array.null_count
        times = times_of_numbers(array.cast(pa.int64() if exact else pa.float64(), safe=False).to_numpy())
    elif pa.types.is_nested(kind):
        raise InvalidInput(
            f"Column {name!r:.80} holds {kind}. It must hold times, as such or as text or numbers."
        )
    else:
        times = times_of_texts(names_of(as_text(array)))
    if len(bad := np.flatnonzero((times < EARLIEST) | (times > LATEST))):
        (text,) = as_text(array.take(bad[:1])).to_pylist()
        problem = f"has {text!r:.80} in {name!r:.80}, which is not a time. Use ISO 8601 or an epoch number."
        raise BadRow(int(bad[0]), problem)
    return times  # type: ignore[no-any-return]


def _marks(column: Array, name: str) -> Any:
    """A missing mark is no item."""
    if pa.types.is_boolean(column.type):
        return (column.fill_null(False) if column.null_count else column).to_numpy()
    is_number = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
    marks = np.nan_to_num(column.to_numpy()) if is_number else np.full(len(column), -1)
    if len(odd := np.flatnonzero((marks != 0) & (marks != 1))):
        raise InvalidInput(
            f"A one-hot table holds 1 and 0, or true and false, but column {name!r:.80} does not in row "
            f"{odd[0]}. For a row per item, use PBV.from_table(frame, basket=..., item=...)."
        )
    return marks


def _is_pandas(frame: Any) -> bool:
    return type(frame).__module__.partition(".")[0] == "pandas" and hasattr(frame, "columns")

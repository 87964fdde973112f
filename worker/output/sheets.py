"""An answer as CSV or Parquet, made a column at a time.

For programs, a list of items is a cell of JSON, which reads back exactly. For people it is plain text. No
cell of either runs as a formula.
"""

import codecs
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from worker.engine.answer import Answer
from worker.text import json_text, printable

_BATCH_ROWS = 1 << 15
_ROWS_ONLY = pyarrow.csv.WriteOptions(include_header=False)
_MAY_BE_A_FORMULA = r"^([\s\p{Z}]*[=+\-@＝＋－＠])"  # noqa: RUF001


def to_csv(answer: Answer, for_people: bool = False) -> bytes:
    return b"".join(csv_pieces(answer, for_people))


def csv_pieces(answer: Answer, for_people: bool = False) -> Iterator[bytes]:
    """A series becomes a row for each step."""
    table = _flat(answer.table)
    yield codecs.BOM_UTF8 * for_people + ",".join(table.column_names).encode() + b"\n"  # Excel needs the mark
    with ThreadPoolExecutor(min(pa.cpu_count(), 4)) as threads:
        yield from threads.map(partial(_rows, for_people=for_people), table.to_batches(_BATCH_ROWS))


def to_parquet(answer: Answer) -> bytes:
    """Lists stay lists, and the facts are JSON in the file's metadata."""
    from pyarrow import parquet

    table = answer.table.replace_schema_metadata({"pbv": msgspec.json.encode(answer.facts)})
    parquet.write_table(table, sink := pa.BufferOutputStream(), compression="zstd")
    return bytes(sink.getvalue())


def _flat(table: pa.Table) -> pa.Table:
    if "series" not in table.column_names:
        return table
    series = table["series"].combine_chunks()
    points = pa.Table.from_struct_array(series.flatten())
    return points.add_column(0, "items", table["items"].take(pc.list_parent_indices(series)))


def _rows(batch: pa.RecordBatch, for_people: bool) -> bytes:
    cells = [_cells(column, for_people) for column in batch.columns]
    pyarrow.csv.write_csv(
        pa.record_batch(cells, batch.schema.names), sink := pa.BufferOutputStream(), _ROWS_ONLY
    )
    return bytes(sink.getvalue())


def _cells(column: pa.Array, for_people: bool) -> pa.Array:
    kind = column.type
    if pa.types.is_timestamp(kind):
        times = msgspec.to_builtins(column.to_pylist())
        return pa.array(
            [time and re.sub("[TZ]", " ", time).strip() for time in times] if for_people else times
        )
    if pa.types.is_boolean(kind):
        return pc.if_else(column, "True", "False")
    if pa.types.is_list(kind) and pa.types.is_struct(kind.value_type):
        return pa.array(list(map(json_text, column.to_pylist())), pa.string())
    if not (pa.types.is_list(kind) or pa.types.is_string(kind)):
        return column
    if for_people:
        return pc.replace_substring_regex(_plain(column), _MAY_BE_A_FORMULA, r"'\1")
    return _json(column)


def _json(column: pa.Array) -> pa.Array:
    if pa.types.is_string(column.type):
        return _spelled(column, json_text)
    return pc.binary_join_element_wise("[", _joined(column, _json, ","), "]", "")


def _plain(column: pa.Array) -> pa.Array:
    if pa.types.is_string(column.type):
        return _spelled(column, lambda item: printable(f"“{item}”" if "," in item or "→" in item else item))
    return _joined(column, _plain, " → " if pa.types.is_list(column.type.value_type) else ", ")


def _joined(lists: pa.Array, spell: Callable[[pa.Array], pa.Array], separator: str) -> pa.Array:
    offsets = pc.subtract(lists.offsets, lists.offsets[0])
    return pc.binary_join(pa.ListArray.from_arrays(offsets, spell(lists.flatten())), separator)


def _spelled(items: pa.Array, spell: Callable[[str], str]) -> pa.Array:
    """Each distinct item is spelled once."""
    encoded = items.dictionary_encode()
    return pa.array(list(map(spell, encoded.dictionary.to_pylist())), pa.string()).take(encoded.indices)

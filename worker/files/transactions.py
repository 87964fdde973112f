"""A file's transactions: JSON records, or one Arrow table for the code that reads the library's tables."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from miner.arrays import Int64s, bounds_of, run_bounds
from miner.host import Array, Columns, columns_of_table, is_list
from miner.lazy import lazy
from schemas.limits import MAX_BASKET_ITEMS, MAX_ITEM_BYTES
from worker.errors import UsageError
from worker.files.cells import Cells, first
from worker.records.fields import Fields

_ROLES = ("item", "time", "sequence", "basket")


@dataclass(frozen=True)
class JsonRecords:
    values: list[bytes]
    columns: Columns
    notes: list[str]
    has_times: bool
    fields: Fields


@dataclass(frozen=True)
class Rows:
    """A row of the table is a basket or part of one. `fields` has the names that the file's columns had.

    Every row has its `line`, and a list in `item`. There may also be a `time`, a `sequence`, and a list in
    `field NAME` for each field. Grouped rows have a number in `basket`, and each part of its id in `id PATH`.
    """

    table: pa.RecordBatch
    notes: list[str]
    fields: Fields = field(default_factory=Fields)

    @property
    def has_times(self) -> bool:
        return "time" in self.table.column_names

    @lazy
    def columns(self) -> Columns:
        table, stored = self.table, self.fields.stored
        if "basket" in table.column_names:
            # The rows of one basket and one time become one, so that they are numbered as one transaction.
            keys = ["basket", "time"] if self.has_times else ["basket"]
            table = merged(table, numbered(*(table[key] for key in keys)))
            if pc.count_distinct(table["basket"]).as_py() == len(table):
                table = table.drop_columns("basket")
        columns = columns_of_table(
            table,
            fields={one.name: f"field {one.name}" for one in stored},
            bins={one.name: one.bins for one in stored if one.bins},
            **{role: role for role in _ROLES if role in table.column_names},
        )
        if (columns.lengths > MAX_BASKET_ITEMS).any():  # a repeated item counts once
            check_sizes(columns.take(columns.offsets).lengths, table["line"])
        return columns


Transactions = Rows | JsonRecords


def lists_of(cells: Cells, sizes: Int64s) -> Array:
    """The cells in the order of their lines, cut into lists of these sizes."""
    cells.refuse(
        cells.where(pc.greater(pc.binary_length(cells.values), MAX_ITEM_BYTES)),
        f"is longer than {MAX_ITEM_BYTES:,} bytes. Check --delimiter and the columns, or shorten it.",
    )
    texts = pa.DictionaryArray.from_arrays(cells.codes[cells.lines.argsort(kind="stable")], cells.values)
    return pa.LargeListArray.from_arrays(bounds_of(sizes), texts)


def numbered(*keys: Array) -> Int64s:
    """Rows that agree in every key get one number, in order of first appearance."""
    numbers, *others = (np.asarray(pa.array(key).dictionary_encode().indices, np.int64) for key in keys)
    for other in others:
        numbers = numbered(numbers * len(numbers) + other)
    return numbers


def merged(table: pa.RecordBatch, groups: Int64s) -> pa.RecordBatch:
    """A row for each group: its rows' lists joined, their earliest time, and the first one's other cells."""
    order = groups.argsort(kind="stable")
    bounds, found = run_bounds(groups[order]), {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if is_list(column):
            lists = column.take(order)
            found[name] = pa.LargeListArray.from_arrays(lists.offsets.take(bounds), lists.values)
        elif name == "time":
            found[name] = pa.array(np.minimum.reduceat(column.to_numpy()[order], bounds[:-1]))
        else:
            found[name] = column.take(order[bounds[:-1]])
    return pa.record_batch(found)


def check_sizes(sizes: Int64s, lines: Array) -> None:
    if (crowded := first(sizes > MAX_BASKET_ITEMS)) is not None:
        raise UsageError(
            f"Line {lines[crowded]}: the basket has {sizes[crowded]:,} items, and the limit is "
            f"{MAX_BASKET_ITEMS:,}. Check --input-format and --basket-column."
        )

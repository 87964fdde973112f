"""A file's transactions. Those of a table go to the code that reads the library's tables."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from miner.arrays import Int64s, bounds_of
from miner.host import Columns, columns_of_table
from miner.lazy import lazy
from schemas.limits import MAX_BASKET_ITEMS, MAX_ITEM_BYTES
from worker.errors import UsageError
from worker.files.cells import Cells, Entries, first, first_rows, numbered
from worker.files.wording import quoted
from worker.records.fields import Fields


@dataclass(frozen=True)
class JsonRecords:
    values: list[bytes]
    decoded: Columns
    notes: list[str]
    has_times: bool
    fields: Fields

    def columns(self) -> Columns:
        return self.decoded


@dataclass(frozen=True)
class Rows:
    """Row i stands on `lines[i]`. Rows with one number in `baskets` are one transaction.

    `fields` has the columns' names. `keys` are the cells of its `baskets`, and `values` of its `stored`.
    """

    lines: Int64s
    items: Entries
    notes: list[str]
    times: Int64s | None = None
    sequences: Cells | None = None
    baskets: Int64s | None = None
    fields: Fields = field(default_factory=Fields)
    keys: tuple[Cells, ...] = ()
    values: tuple[Entries, ...] = ()

    @property
    def has_times(self) -> bool:
        return self.times is not None

    def columns(self) -> Columns:
        return self._columns

    @lazy
    def _columns(self) -> Columns:
        """The rows of one basket and one time make one row of the table, so that it is numbered as one."""
        parts = np.arange(len(self.lines)) if self.baskets is None else self.baskets
        if self.baskets is not None and self.times is not None:
            parts = numbered(parts * len(parts) + numbered(self.times))
        firsts = first_rows(parts)
        table = {}  # no field's name has a comma in it
        for name, (cells, rows) in zip(
            [",item", *self.fields.names], (self.items, *self.values), strict=True
        ):
            bounds = bounds_of(np.bincount(parts[rows], minlength=len(firsts)))
            table[name] = pa.LargeListArray.from_arrays(
                bounds, cells.array.take(parts[rows].argsort(kind="stable"))
            )
        if self.times is not None:
            table[",time"] = pa.array(self.times[firsts], pa.timestamp("us"))
        if self.sequences is not None:
            table[",sequence"] = self.sequences.array.take(firsts)
        if self.baskets is not None and len(firsts) > self.baskets.max(initial=0) + 1:
            table[",basket"] = pa.array(self.baskets[firsts])
        roles: dict[str, Any] = {name[1:]: name for name in table if name[0] == ","}
        bins = {one.name: one.bins for one in self.fields.stored if one.bins}
        columns = columns_of_table(pa.table(table), fields=self.fields.names, bins=bins, **roles)
        if (columns.lengths > MAX_BASKET_ITEMS).any():  # a repeated item counts once
            check_sizes(columns.take(columns.offsets).lengths, self.lines[firsts])
        return columns

    def __post_init__(self) -> None:
        for cells, rows in (self.items, *self.values):
            if (
                long := first(cells.where(pc.greater(pc.binary_length(cells.values), MAX_ITEM_BYTES)))
            ) is not None:
                raise UsageError(
                    f"Line {self.lines[rows[long]]}: {quoted(cells[long])} is longer than {MAX_ITEM_BYTES:,} "
                    "bytes. Check --delimiter and the columns, or shorten it."
                )


Transactions = Rows | JsonRecords


def check_sizes(sizes: Int64s, lines: Int64s) -> None:
    if (crowded := first(sizes > MAX_BASKET_ITEMS)) is not None:
        raise UsageError(
            f"Line {lines[crowded]}: the basket has {sizes[crowded]:,} items, and the limit is "
            f"{MAX_BASKET_ITEMS:,}. Check --input-format and --basket-column."
        )

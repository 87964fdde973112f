"""Takes the items out of a table's rows, in each of the three layouts."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from miner.arrays import Bools, Int64s
from worker.errors import UsageError
from worker.files.cells import TEXT, Cells, first
from worker.files.ids import MISSING, as_ids
from worker.files.layouts import Layout
from worker.files.table import Table
from worker.files.wording import quoted

_PRESENT = r"(?i)1([.,]0+)?|true|yes|[tyx]"
_ABSENT = rf"(?i)0([.,]0+)?|false|no|[fn?]|{MISSING}"
_QUANTITY = r"\d+([.,]\d+)?"


class Items(NamedTuple):
    """Item i is in row `rows[i]`. A row that is `written` says something, though perhaps "no items"."""

    cells: Cells
    rows: Int64s
    written: Bools


def named_items(table: Table, layout: Layout, notes: list[str]) -> Items:
    """Each cell is an item's name."""
    cells, rows = table.filled(layout.item_places(len(table.columns)))
    written = np.bincount(rows, minlength=len(table)) > 0
    missing = cells.matching(MISSING)
    if (example := first(missing)) is not None:
        if layout.items is None and _is_padding(missing, rows):
            notes.append(f"Read {quoted(cells[example])} as an empty cell, since it pads the rows.")
            cells, rows = cells.take(~missing), rows[~missing]
        else:
            notes.append(f"Read {quoted(cells[example])} on line {table.lines[rows[example]]} as an item.")
    return Items(as_ids(cells, table.lines[rows]), rows, written)


def marked_items(table: Table, layout: Layout, *, quantities: bool) -> Items:
    """Each column is an item, and its cells say which rows have it."""
    assert layout.header
    names, holders = [], []
    written, denied = np.zeros(len(table), np.bool_), False
    for place in layout.item_places(len(layout.header.cells)):
        cells, rows = table.filled([place])
        absent = cells.matching(_ABSENT)
        known = absent | cells.matching(f"{_PRESENT}|{_QUANTITY}" if quantities else _PRESENT)
        if (odd := first(~known)) is not None:
            raise UsageError(
                f"Line {table.lines[rows[odd]]}: {layout.name(place)} holds {quoted(cells[odd])}, but a one-hot "
                "cell is 1 or 0, true or false, or yes or no. Correct it, or pass --input-format onehot to "
                "accept quantities, --basket-column if the column is an id, or --item-column if a row is one item."
            )
        name = layout.header.cells[place]
        if len(rows) and (not name or name in names):
            raise UsageError(
                f"Line {layout.header.line}: column {place + 1} has {'a repeated' if name else 'no'} name, but "
                "each column of a one-hot table names its own item. Name it, or remove it."
            )
        written[rows], denied = True, denied or bool(absent.any())
        if len(rows):
            names.append(name)
            holders.append(rows[~absent])
    if denied:
        check_widths(table, written, len(layout.header.cells))
    codes = np.repeat(np.arange(len(names), dtype=np.int32), [len(rows) for rows in holders])
    return Items(
        Cells(codes, pa.array(names, TEXT)), np.concatenate([np.empty(0, np.int64), *holders]), written
    )


def check_widths(table: Table, checked: Bools, needed: int) -> None:
    if (row := first(checked & (table.widths < needed))) is not None:
        raise UsageError(
            f"Line {table.lines[row]} ends after column {table.widths[row]}, but {needed} columns are needed. "
            "Complete or remove the line."
        )


def _is_padding(missing: Bools, rows: Int64s) -> bool:
    """Whether the missing cells come last in their rows, and make all rows equally long."""
    order = np.argsort(rows, kind="stable")
    missing, same_row = missing[order], np.diff(rows[order]) == 0
    sizes = np.bincount(rows)
    return not (missing[:-1] & ~missing[1:] & same_row).any() and len(set(sizes[sizes > 0].tolist())) == 1

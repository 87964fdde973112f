"""Takes the items out of a table's rows, in each of the three layouts."""

from collections.abc import Container
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from miner.arrays import Bools, Int64s
from miner.host import TEXT
from worker.errors import UsageError
from worker.files.cells import Cells, first
from worker.files.grid import Grid, Row
from worker.files.ids import MISSING, as_ids, lookalikes
from worker.files.layouts import Layout
from worker.files.wording import listed, quoted

_PRESENT = r"(?i:1([.,]0+)?(e\+0+)?|true|yes|[tyx])"
_ABSENT = rf"(?i:0([.,]0+)?(e\+0+)?|false|no|[fn?]|{MISSING})"
_QUANTITY = r"\d+([.,]\d+)?"


class Items(NamedTuple):
    """Item i is in row `rows[i]`. A row that is `written` says something, though perhaps "no items"."""

    cells: Cells
    rows: Int64s
    written: Bools


def named_items(grid: Grid, layout: Layout, notes: list[str]) -> Items:
    """Each cell is an item's name."""
    cells, rows = grid.filled(layout.item_places(len(grid.columns)))
    # An empty list is an empty basket, where an empty row is nothing.
    written = (np.bincount(rows, minlength=len(grid)) > 0) | bool(
        {*grid.list_places} & {*(layout.items or ())}
    )
    missing = cells.matching(MISSING)
    if (example := first(missing)) is not None:
        if layout.items is None and _is_padding(missing, rows):
            notes.append(f"Read {quoted(cells[example])} as an empty cell, since it pads the rows.")
            cells, rows = cells.take(~missing), rows[~missing]
        else:
            notes.append(f"Read {quoted(cells[example])} on line {grid.lines[rows[example]]} as an item.")
    notes += lookalikes(cells)
    return Items(as_ids(cells, grid.lines[rows]), rows, written)


def marked_items(grid: Grid, layout: Layout, notes: list[str], *, stated: bool) -> Items:
    """Each column is an item, and its cells say which rows have it.

    Quantities and columns of text pass only if the format is `stated`, since a row per item has them too.
    """
    assert layout.header
    holders: dict[str, Int64s] = {}
    others, written, has_zeros = [], np.zeros(len(grid), np.bool_), False
    for place in layout.item_places(len(layout.header.cells)):
        cells, rows = grid.filled([place])
        if stated and _is_label(cells, len(grid)):
            others.append(layout.header.cells[place])
        elif len(rows):
            present = _present(cells, grid.lines[rows], layout.name(place), quantities=stated)
            holders[_new_name(layout.header, place, holders)] = rows[present]
            written[rows], has_zeros = True, has_zeros or not present.all()
    if others:
        notes.append(f"Read no items from {listed(others)}, where the cells are not marks or quantities.")
    if has_zeros:
        check_widths(grid, written, len(layout.header.cells))
    codes = np.repeat(np.arange(len(holders), dtype=np.int32), [len(rows) for rows in holders.values()])
    rows = np.concatenate([np.empty(0, np.int64), *holders.values()])
    return Items(Cells(codes, pa.array(list(holders), TEXT)), rows, written)


def check_widths(grid: Grid, checked: Bools, needed: int) -> None:
    if (row := first(checked & (grid.widths < needed))) is not None:
        raise UsageError(
            f"Line {grid.lines[row]} ends after column {grid.widths[row]}, but {needed} are needed. "
            "Complete or remove the line."
        )


def _present(cells: Cells, lines: Int64s, name: str, *, quantities: bool) -> Bools:
    absent = cells.matching(_ABSENT)
    known = absent | cells.matching(f"{_PRESENT}|{_QUANTITY}" if quantities else _PRESENT)
    if (odd := first(~known)) is not None:
        flags = (
            ", or pass --input-format onehot to accept quantities and skip columns of text. If a row is one "
            "item, pass --basket-column and --item-column"
        )
        raise UsageError(
            f"Line {lines[odd]}: {name} holds {quoted(cells[odd])}, but a one-hot cell is 1 or 0, true or "
            f"false, or yes or no. Correct it{'' if quantities else flags}."
        )
    return ~absent


def _new_name(header: Row, place: int, taken: Container[str]) -> str:
    name = header.cells[place]
    if not name or name in taken:
        raise UsageError(
            f"Line {header.line}: column {place + 1} has {'a repeated' if name else 'no'} name, but each "
            "column of a one-hot table names its own item. Name it, or remove it."
        )
    return name


def _is_label(cells: Cells, row_count: int) -> bool:
    """Whether a column holds text, or a different number in every row and never a zero."""
    if len(cells.values) == row_count > 2 and not cells.matching(_ABSENT).any():
        return True
    return len(cells) > 0 and not cells.matching(f"{_PRESENT}|{_ABSENT}|{_QUANTITY}").any()


def _is_padding(missing: Bools, rows: Int64s) -> bool:
    """Whether the missing cells come last in their rows, and make all rows equally long."""
    order = np.argsort(rows, kind="stable")
    missing, same_row = missing[order], np.diff(rows[order]) == 0
    sizes = np.bincount(rows)
    return not (missing[:-1] & ~missing[1:] & same_row).any() and len(set(sizes[sizes > 0].tolist())) == 1

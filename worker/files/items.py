"""Takes the items out of a table's rows, in each of the three layouts.

With the items comes which rows are written: those that say something, though perhaps "no items".
"""

from collections.abc import Container

import numpy as np
import pyarrow as pa

from miner.arrays import Bools, Int64s
from miner.host import TEXT
from worker.errors import UsageError
from worker.files.body import check_widths
from worker.files.cells import Cells, first
from worker.files.grid import Grid, Row
from worker.files.headers import ABSENT, PRESENT
from worker.files.ids import MISSING, as_ids, lookalikes
from worker.files.layouts import Layout
from worker.files.wording import listed, quoted

_ABSENT_OR_MISSING = f"{ABSENT}|(?i:{MISSING})"
_QUANTITY = r"\d+([.,]\d+)?"


def named_items(grid: Grid, layout: Layout, notes: list[str]) -> tuple[Cells, Bools]:
    """Each cell is an item's name."""
    cells = grid.cells(*layout.item_places(len(grid.columns)))
    # An empty list is an empty basket, where an empty row is nothing.
    written = grid.has(cells) | any(place in grid.list_places for place in layout.items or ())
    missing = cells.matching(MISSING)
    if (example := first(missing)) is not None:
        if layout.items is None and _is_padding(missing, cells.lines):
            notes.append(f"Read {quoted(cells[example])} as an empty cell, since it pads the rows.")
            cells = cells.take(~missing)
        else:
            notes.append(f"Read {quoted(cells[example])} on line {cells.lines[example]} as an item.")
    notes += lookalikes(cells)
    return as_ids(cells), written


def marked_items(grid: Grid, layout: Layout, notes: list[str], *, stated: bool) -> tuple[Cells, Bools]:
    """Each column is an item, and its cells say which rows have it.

    Quantities and columns of text pass only if the format is `stated`, since a row per item has them too.
    """
    assert layout.header
    holders: dict[str, Int64s] = {}
    others, written, has_zeros = [], np.zeros(len(grid), np.bool_), False
    for place in layout.item_places(len(layout.header.cells)):
        cells = grid.cells(place)
        if stated and _is_label(cells, len(grid)):
            others.append(layout.header.cells[place])
        elif len(cells):
            present = _present(cells, layout.name(place), quantities=stated)
            holders[_new_name(layout.header, place, holders)] = cells.lines[present]
            written, has_zeros = written | grid.has(cells), has_zeros or not present.all()
    if others:
        notes.append(f"Read no items from {listed(others)}, where the cells are not marks or quantities.")
    if has_zeros:
        check_widths(grid, written, len(layout.header.cells))
    holders = {name: lines for name, lines in holders.items() if len(lines)}
    codes = np.repeat(np.arange(len(holders), dtype=np.int32), list(map(len, holders.values())))
    lines = np.concatenate([np.empty(0, np.int64), *holders.values()])
    return Cells(lines, codes, pa.array(list(holders), TEXT)), written


def _present(cells: Cells, name: str, *, quantities: bool) -> Bools:
    absent = cells.matching(_ABSENT_OR_MISSING)
    known = absent | cells.matching(f"{PRESENT}|{_QUANTITY}" if quantities else PRESENT)
    if (odd := first(~known)) is not None:
        flags = (
            ", or pass --input-format onehot to accept quantities and skip columns of text. If a row is one "
            "item, pass --basket-column and --item-column"
        )
        raise UsageError(
            f"Line {cells.lines[odd]}: {name} holds {quoted(cells[odd])}, but a one-hot cell is 1 or 0, "
            f"true or false, or yes or no. Correct it{'' if quantities else flags}."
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
    if len(cells.values) == row_count > 2 and not cells.matching(_ABSENT_OR_MISSING).any():
        return True
    return len(cells) > 0 and not cells.matching(f"{PRESENT}|{_ABSENT_OR_MISSING}|{_QUANTITY}").any()


def _is_padding(missing: Bools, lines: Int64s) -> bool:
    """Whether the missing cells come last in their rows, and make all rows equally long."""
    order = np.argsort(lines, kind="stable")
    missing, same_row = missing[order], np.diff(lines[order]) == 0
    sizes = np.bincount(lines)
    return not (missing[:-1] & ~missing[1:] & same_row).any() and len(set(sizes[sizes > 0].tolist())) == 1

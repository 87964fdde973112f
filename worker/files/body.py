"""Finds the rows of a table that hold data, and refuses those that do not fit its header."""

import re

import numpy as np
import pyarrow.compute as pc

from miner.arrays import Bools
from worker.errors import UsageError
from worker.files.cells import first
from worker.files.grid import Grid
from worker.files.headers import is_number
from worker.files.layouts import Layout
from worker.files.options import InputFormat
from worker.files.wording import quoted
from worker.text import counted

_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt):?", re.IGNORECASE)
_FOOTER_ROWS = 10


def body_of(grid: Grid, layout: Layout, notes: list[str]) -> Grid:
    """The rows below the header, without the header again where files were joined, or totals at the end."""
    header_line, names = layout.header or (0, [])
    grid = grid.take(grid.lines > header_line)
    if grid.list_places:  # no heading or remark is a list
        return grid
    unwanted = np.full(len(grid), bool(names))
    for place, name in enumerate(names):
        if unwanted.any():
            cells = grid.cells(place)
            same = cells.take(cells.where(pc.equal(cells.values, name)))
            unwanted &= grid.has(same) if name else ~grid.has(cells)
    for line, row in reversed(grid.rows(grid.lines[-_FOOTER_ROWS:])):
        if not _is_footer(list(filter(None, row)), layout):
            break
        unwanted[grid.lines == line] = True
    if (example := first(unwanted)) is not None:
        count = counted(int(unwanted.sum()), "row")
        notes.append(f"Left out {count} of headings, totals or remarks, from line {grid.lines[example]}.")
    grid = grid.take(~unwanted)
    has_width = names and layout.format is not InputFormat.baskets
    if has_width and (beyond := grid.cells(*range(len(names), len(grid.columns)))):
        raise UsageError(
            f"Line {beyond.lines.min()} has {quoted(beyond[int(beyond.lines.argmin())])} beyond the "
            f"header's {len(names)} columns. Put quotes around a cell that holds the delimiter. "
            "If each row is a basket, pass --input-format baskets."
        )
    return grid


def check_widths(grid: Grid, checked: Bools, needed: int) -> None:
    if (row := first(checked & (grid.widths < needed))) is not None:
        raise UsageError(
            f"Line {grid.lines[row]} ends after column {grid.widths[row]}, but {needed} are needed. "
            "Complete or remove the line."
        )


def _is_footer(cells: list[str], layout: Layout) -> bool:
    """In a basket per row, a lone word or phrase is an item. So it is in a table of one column."""
    in_table = layout.format is not InputFormat.baskets and not (
        layout.header and len(layout.header.cells) == 1
    )
    if _TOTAL.fullmatch(cells[0]) and all(map(is_number, cells[1:])):
        return in_table or len(cells) > 1
    if len(cells) > 1 or layout.header is None:
        return False
    return not any(map(str.isalnum, cells[0])) or (in_table and cells[0].count(" ") > 1)

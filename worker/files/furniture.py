"""Rows that are not data: the header again where files were joined, and totals or a remark at the end."""

import re

import numpy as np
import pyarrow.compute as pc

from miner.arrays import Bools
from worker.files.cells import first
from worker.files.headers import is_number
from worker.files.layouts import Layout
from worker.files.options import InputFormat
from worker.files.table import Row, Table
from worker.files.wording import counted

_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt):?", re.IGNORECASE)
_FOOTER_ROWS = 10


def without_furniture(table: Table, layout: Layout, notes: list[str]) -> Table:
    unwanted = _repeats(table, layout.header) if layout.header else np.zeros(len(table), np.bool_)
    for row in reversed(range(len(table))[-_FOOTER_ROWS:]):
        if cells := table.row(row):
            if not _is_footer(cells, layout):
                break
            unwanted[row] = True
    if (example := first(unwanted)) is not None:
        count = counted(int(unwanted.sum()), "row")
        notes.append(f"Left out {count} of headings, totals or remarks, from line {table.lines[example]}.")
    return table.without(unwanted)


def _repeats(table: Table, header: Row) -> Bools:
    repeats = np.ones(len(table), np.bool_)
    for place, name in enumerate(header.cells):
        if repeats.any():
            cells = table.cells(place)
            repeats &= cells.where(pc.equal(cells.values, name))
    return repeats


def _is_footer(cells: list[str], layout: Layout) -> bool:
    """In a basket per row, a lone word or phrase is an item."""
    in_table = layout.format is not InputFormat.baskets
    if _TOTAL.fullmatch(cells[0]) and all(map(is_number, cells[1:])):
        return in_table or len(cells) > 1
    if len(cells) > 1 or layout.header is None:
        return False
    return not any(map(str.isalnum, cells[0])) or (in_table and cells[0].count(" ") > 1)

"""Signs that a table is not laid out as it was taken to be.

Any CSV file can be read as a basket per row, so that reading has to earn its place: real baskets differ in
length, and an item turns up in any column and in more than one row.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from miner.arrays import Int64s
from worker.errors import UsageError
from worker.files.cells import Cells
from worker.files.grid import Grid, Row
from worker.files.headers import counts_up, widest_row
from worker.files.layouts import Layout
from worker.files.wording import listed, quoted

# In fewer rows, an item may well stand first in all the baskets that have it.
_MANY_ROWS = 20


def check_baskets(grid: Grid, items: Cells, head: list[Row], notes: list[str], *, stated: bool) -> None:
    """For a file with no header that is known as one. `stated` is whether the user named the format."""
    if stated and _starts_with_stranger(items):
        notes.append(f"Read line {head[0].line} as a basket. Remove it if it is a title or header.")
    if not stated and (sign := _other_reading(grid, items, head)):
        names = widest_row(head)
        raise UsageError(
            f"Cannot tell the file's layout: {sign}. Line {names.line} has {listed(names.cells)}. "
            "If each line is a basket, pass --input-format baskets. If it is one item, pass --basket-column "
            "and --item-column, each with a column's name or number. If each column is an item, pass "
            "--input-format onehot."
        )


def check_single_items(items: Cells, layout: Layout, basket_count: int) -> None:
    """For a row per item, where an export with a list in each cell would pass for baskets of one."""
    lists = items.matching(r"(?s).*\S *[,;|] *\S.*|\[.*\]")
    if layout.items and len(lists) <= basket_count and 3 * lists.sum() > len(lists):
        items.refuse(
            lists,
            f"in {layout.name(layout.items[0])} seems to be a list. Give each item its own row or cell, or "
            "pass --input-format long if that is one item.",
        )


def _starts_with_stranger(items: Cells) -> bool:
    """Whether there are other rows, and they hold none of the first row's cells."""
    in_first = items.lines == (items.lines.min() if len(items) else 0)
    return not in_first.all() and not np.isin(items.codes[in_first], items.codes[~in_first]).any()


def _other_reading(grid: Grid, items: Cells, head: list[Row]) -> str | None:
    sizes = np.bincount(items.lines)
    sizes = sizes[sizes > 0]
    if sizes.max(initial=0) <= 1:
        return "no line has two cells, so it may need --delimiter, or --input-format fimi for spaces"
    if len(sizes) == 1:
        return "its only line may be a header"
    if _starts_with_stranger(items):
        return (
            f"{quoted(next(filter(None, head[0].cells)))} on line {head[0].line} occurs nowhere else, "
            "like a header, or a title that should be removed"
        )
    if counts_up(head[0]) and len(head[0].cells) == sizes.max():
        return "its first line counts the columns from 0, like a header that should be removed"
    if 2 * items.matching(r"(?i:[01](\.0)?|true|false|yes|no)").sum() > len(items):
        return "most cells are marks such as 0 and 1"
    if len(head) > 3 and 2 * sum("" in row.cells[1:] for row in head) > len(head):
        return "most rows have gaps, as in a table with a header"
    return _first_column_apart(grid, sizes)


def _first_column_apart(grid: Grid, sizes: Int64s) -> str | None:
    start = next(place for place in range(len(grid.columns)) if grid.cells(place))
    leading, others = grid.cells(start), grid.cells(*range(start + 1, len(grid.columns)))
    shared = leading.where(pc.is_in(leading.values, others.values)).mean()
    numbers = leading.matching(r"\d+(\.0)?").all()
    if np.bincount(sizes).max() >= 0.9 * len(sizes) and (shared < 0.2 or numbers):
        return "its rows are equally long, as in a table"
    digits = 2 * leading.matching(r".*\d.*").sum() > len(leading)
    unique = len(leading.values) == len(leading) > 2
    if (shared < 0.02 and (digits or unique or len(sizes) >= _MANY_ROWS)) or (numbers and _counts(leading)):
        return "its first column looks like an id, which --input-format baskets --basket-column 1 leaves out"
    return None


def _counts(numbers: Cells) -> bool:
    steps = np.diff(numbers.values.cast(pa.float64()).to_numpy()[numbers.codes])
    return len(numbers.values) > 2 and bool((steps >= 0).all() and steps.any())

"""Undoes what pandas, databases and spreadsheets do to ids on the way into a file."""

import pyarrow.compute as pc

from miner.arrays import Int64s
from worker.errors import UsageError
from worker.files.cells import Cells, first, matches
from worker.files.wording import quoted

MISSING = r"NA|N/A|n/a|#N/A|<NA>|NaN|nan|NaT|NULL|null|None|\\N"

# Not three zeros, which may be thousands.
_WHOLE = r"(\d+)[.,]00?"
# A spreadsheet shortens numbers of twelve digits or more.
_SHORTENED = r"\d([.,]\d{1,9})?E\+(1[1-9]|2\d)"


def as_ids(cells: Cells, lines: Int64s) -> Cells:
    """`17850.0` is `17850` in a column of whole numbers. `007` stays as it is."""
    values = cells.values
    if (row := first(cells.matching(_SHORTENED))) is not None:
        raise UsageError(
            f"Line {lines[row]}: {quoted(cells[row])} is an id that a spreadsheet has rounded, so different ids "
            "would merge. Export the file again with that column formatted as text."
        )
    pointed = matches(values, _WHOLE)
    if not pointed.any() or (matches(values, r"\d+[.,]\d+") & ~pointed).any():
        return cells
    if 2 * (pointed | matches(values, r"\d+|")).sum() <= len(values):
        return cells
    return cells.respelled(pc.replace_substring_regex(values, f"^{_WHOLE}$", r"\1"))

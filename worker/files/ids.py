"""What pandas, databases, spreadsheets and typists do to ids and names on the way into a file."""

import unicodedata

import pyarrow.compute as pc

from worker.files.cells import Cells, matches
from worker.files.wording import quoted
from worker.text import counted

MISSING = r"NA|N/A|n/a|#N/A|<NA>|NaN|nan|NaT|NULL|null|None|\\N"

# Not three zeros, which may be thousands.
_WHOLE = r"(\d+)[.,]00?"
# A spreadsheet shortens numbers of twelve digits or more.
_SHORTENED = r"\d([.,]\d{1,9})?E\+(1[1-9]|2\d)"
_FAILED_FORMULA = r"#(DIV/0!|VALUE!|REF!|NUM!|NULL!|NAME\?)"
# Looking at more names than this would take longer than reading them.
_MOST_COMPARED = 100_000
_STRAIGHT = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")


def as_ids(cells: Cells) -> Cells:
    """`17850.0` is `17850` in a column of whole numbers. `007` stays as it is."""
    cells.refuse(
        cells.matching(_SHORTENED),
        "is an id that a spreadsheet has rounded, so different ids would merge. "
        "Export the file again with that column formatted as text.",
    )
    problem = "is a spreadsheet's error, not a value. Correct or empty the cell."
    cells.refuse(cells.matching(_FAILED_FORMULA), problem)
    values = cells.values
    pointed = matches(values, _WHOLE)
    if not pointed.any() or (matches(values, r"\d+[.,]\d+") & ~pointed).any():
        return cells
    if 2 * (pointed | matches(values, r"\d+")).sum() <= len(values):
        return cells
    return cells.respelled(pc.replace_substring_regex(values, f"^{_WHOLE}$", r"\1"))


def as_numbers(cells: Cells) -> Cells:
    """A decimal comma becomes a point, unless it may as well mark thousands."""
    present = cells.without(MISSING)
    return present.respelled(
        pc.replace_substring_regex(present.values, r"^(-?\d+),(\d\d?|\d{4,})$", r"\1.\2")
    )


def lookalikes(items: Cells) -> list[str]:
    """A note if two items differ only in case, punctuation or spacing. They stay two, as on a topic."""
    seen: dict[str, str] = {}
    pairs = []
    for name in items.values[:_MOST_COMPARED].to_pylist():
        plain = " ".join(unicodedata.normalize("NFKC", name).casefold().translate(_STRAIGHT).split())
        if (other := seen.setdefault(plain.rstrip("."), name)) != name:
            pairs.append(f"{quoted(other)} and {quoted(name)}")
    more = f", as are {counted(len(pairs) - 1, 'more such pair')}" if len(pairs) > 1 else ""
    return [f"{pair} are spelled differently, so they are two items{more}." for pair in pairs[:1]]

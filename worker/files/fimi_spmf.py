"""FIMI's baskets and SPMF's sequences: lines of words between spaces."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from miner.arrays import Int64s, run_bounds
from miner.durations import SECOND
from miner.host import TEXT
from worker.errors import UsageError
from worker.files.cells import Cells, Entries, first, matches
from worker.files.transactions import Rows
from worker.files.wording import quoted

_ITEM_NAME = re.compile(r"^@ITEM=(\d+)=(.*\S)", re.MULTILINE)


class _Words(NamedTuple):
    """`rows[i]` numbers the line of word i among the lines that hold data, from 0."""

    cells: Cells
    lines: Int64s
    rows: Int64s


def read_fimi(text: str, notes: list[str], *, stated: bool) -> Rows:
    """A line is a basket. `stated` is whether the user named the format."""
    words = _words(text)
    if (mark := first(words.cells.matching("-1|-2"))) is not None:
        raise UsageError(
            f"Line {words.lines[mark]}: {words.cells[mark]} is not a FIMI item but a mark of SPMF's. "
            "Pass --input-format spmf."
        )
    if not stated:
        _check_numbers(words, "fimi")
    lines = words.lines[run_bounds(words.rows)[:-1]]
    notes.append("Read as FIMI: a basket per line.")
    return Rows(lines, Entries(_named(words.cells, text), words.rows), notes)


def read_spmf(text: str, notes: list[str], *, stated: bool) -> Rows:
    """A line is a sequence, in which -1 ends an element and -2 ends the line."""
    words = _words(text)
    is_item = ~words.cells.matching("-1|-2")
    _check_marks(words)
    if not stated:
        _check_numbers(words, "spmf")
    opens = is_item & ~np.roll(is_item, 1)
    items = Entries(_named(words.cells.take(is_item), text), np.cumsum(opens)[is_item] - 1)
    rows = words.rows[opens]
    places = np.arange(len(rows)) - np.searchsorted(rows, rows)
    ids = pa.array(np.arange(rows.max(initial=-1) + 1) + 1).cast(TEXT)
    notes.append("Read as SPMF: a sequence per line, with element k at second k.")
    return Rows(words.lines[opens], items, notes, (places + 1) * SECOND, Cells(rows.astype(np.int32), ids))


def _words(text: str) -> _Words:
    lines = pc.utf8_trim_whitespace(pc.split_pattern(pa.array([text], TEXT), "\n").flatten())
    # SPMF's own files have comments and metadata.
    kept = np.flatnonzero(~matches(pc.utf8_slice_codeunits(lines, 0, 1), "[#%@]?"))
    split = pc.utf8_split_whitespace(lines.take(kept))
    rows = pc.list_parent_indices(split).to_numpy()
    return _Words(Cells.of(split.flatten()), kept[rows] + 1, rows)


def _named(items: Cells, text: str) -> Cells:
    """Applies SPMF's `@ITEM=7=milk` lines."""
    if "@ITEM=" not in text:
        return items
    names = dict(_ITEM_NAME.findall(text))
    return items.respelled(pa.array([names.get(item, item) for item in items.values.to_pylist()], TEXT))


def _check_marks(words: _Words) -> None:
    last = np.diff(words.rows, append=-1) != 0
    if (open_end := first(last & ~words.cells.matching("-1|-2"))) is not None:
        raise UsageError(
            f"Line {words.lines[open_end]} ends with {quoted(words.cells[open_end])}, but an SPMF sequence "
            "ends with -2. Complete or remove the line. For a basket on each line, pass --input-format fimi."
        )
    if (early := first(~last & words.cells.matching("-2"))) is not None:
        raise UsageError(f"Line {words.lines[early]} goes on after -2. Give each sequence its own line.")
    if (stamp := first(words.cells.matching(r"<\d+>"))) is not None:
        raise UsageError(
            f"Line {words.lines[stamp]}: {quoted(words.cells[stamp])} is a time, and plain SPMF has none. "
            "Remove the times, or use a CSV file with --time-column."
        )


def _check_numbers(words: _Words, name: str) -> None:
    """A word among numbers is a title or damage, and one with a comma means another format."""
    numbers = words.cells.matching(r"-?\d+")
    odd = ~numbers if 2 * numbers.sum() > len(numbers) else words.cells.matching(r".*[,;|].*")
    if (word := first(odd)) is not None:
        raise UsageError(
            f"Line {words.lines[word]}: expected numbers between spaces, got {quoted(words.cells[word])}. "
            f"Correct the line, or pass --input-format {name} to take any word as an item, "
            "or --input-format baskets for a CSV file."
        )

"""FIMI's baskets and SPMF's sequences: lines of words between spaces."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from miner.arrays import row_numbers, run_bounds, sizes_of
from miner.host import TEXT
from worker.files.cells import Cells, matches
from worker.files.transactions import Rows, lists_of

_ITEM_NAME = re.compile(r"^@ITEM=(\d+)=(.*\S)", re.MULTILINE)
_MARK = "-1|-2"


def read_fimi(text: str, notes: list[str], *, stated: bool) -> Rows:
    """A line is a basket. `stated` is whether the user named the format."""
    words = _words(text)
    words.refuse(words.matching(_MARK), "is not a FIMI item but a mark of SPMF's. Pass --input-format spmf.")
    if not stated:
        _check_numbers(words, "fimi")
    bounds = run_bounds(words.lines)
    notes.append("Read as FIMI: a basket per line.")
    items = lists_of(_named(words, text), sizes_of(bounds))
    return Rows(pa.record_batch({"line": words.lines[bounds[:-1]], "item": items}), notes)


def read_spmf(text: str, notes: list[str], *, stated: bool) -> Rows:
    """A line is a sequence, in which -1 ends an element and -2 ends the line."""
    words = _words(text)
    is_item, is_last = ~words.matching(_MARK), np.diff(words.lines, append=-1) != 0
    words.refuse(
        is_last & is_item,
        "ends the line, but an SPMF sequence ends with -2. Complete or remove the line. "
        "For a basket on each line, pass --input-format fimi.",
    )
    words.refuse(~is_last & words.matching("-2"), "does not end the line. Give each sequence its own line.")
    words.refuse(
        words.matching(r"<\d+>"),
        "is a time, and plain SPMF has none. Remove the times, or use a CSV file with --time-column.",
    )
    if not stated:
        _check_numbers(words, "spmf")
    opens = is_item & ~np.roll(is_item, 1)
    sequences = row_numbers(run_bounds(words.lines))[opens]
    seconds = np.arange(len(sequences)) - np.searchsorted(sequences, sequences) + 1
    ids = pa.array(np.arange(sequences.max(initial=0) + 1) + 1).cast(TEXT)
    table = {
        "line": words.lines[opens],
        "item": lists_of(_named(words.take(is_item), text), np.bincount(np.cumsum(opens)[is_item] - 1)),
        "time": pa.array(seconds, pa.timestamp("s")).cast(pa.timestamp("us")),
        "sequence": pa.DictionaryArray.from_arrays(sequences, ids),
    }
    notes.append("Read as SPMF: a sequence per line, with element k at second k.")
    return Rows(pa.record_batch(table), notes)


def _words(text: str) -> Cells:
    lines = pc.utf8_trim_whitespace(pc.split_pattern(pa.array([text], TEXT), "\n").flatten())
    # SPMF's own files have comments and metadata.
    kept = np.flatnonzero(~matches(pc.utf8_slice_codeunits(lines, 0, 1), "[#%@]?"))
    split = pc.utf8_split_whitespace(lines.take(kept))
    return Cells.of((kept + 1)[split.value_parent_indices().to_numpy()], split.flatten())


def _named(items: Cells, text: str) -> Cells:
    """Applies SPMF's `@ITEM=7=milk` lines."""
    if "@ITEM=" not in text:
        return items
    names = dict(_ITEM_NAME.findall(text))
    return items.respelled(pa.array([names.get(item, item) for item in items.values.to_pylist()], TEXT))


def _check_numbers(words: Cells, name: str) -> None:
    """A word among numbers is a title or damage, and one with a comma means another format."""
    numbers = words.matching(r"-?\d+")
    words.refuse(
        ~numbers if 2 * numbers.sum() > len(numbers) else words.matching(r".*[,;|].*"),
        f"is not a number between spaces. Correct the line, or pass --input-format {name} to take any word "
        "as an item, or --input-format baskets for a CSV file.",
    )

"""CSV and its kin. pyarrow reads a regular table, and the csv module the ragged ones that it refuses."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from worker.errors import UsageError
from worker.files.grid import HEAD_ROWS, Grid
from worker.files.wording import quoted

_DELIMITERS = "\t;|,"
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " "}
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\t;,]*(?=\n)', re.IGNORECASE)
_SAMPLE_CHARACTERS = 1 << 18
_PROGRESS_LINES = 1 << 15


def read_delimited(
    text: str, given: str | None, progress: Callable[[float], object]
) -> tuple[Grid, list[str]]:
    """Also returns the delimiter, followed by other characters that could be it."""
    if hint := _EXCEL_HINT.match(text):
        text, given = text[hint.end() :], given or hint[1]
    delimiters = [_checked(given)] if given else _likely_delimiters(text)
    data = text.rstrip("\n").encode(errors="replace")
    return _regular(data, delimiters[0]) or Grid.of_rows(_rows(data, delimiters[0], progress)), delimiters


def _regular(data: bytes, delimiter: str) -> Grid | None:
    """The grid, if each line is one row, all are equally wide, and quotes are plain."""
    if delimiter == " " or data[data.rfind(b"\n") + 1 :].count(b'"') % 2:
        return None
    places = range(io.BytesIO(data).readline().count(delimiter.encode()) + 1)
    with suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(autogenerate_column_names=True),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types={f"f{place}": pa.large_string() for place in places}),
        )
        # After a space, pyarrow takes a quote for part of the cell.
        spaced = b' "' in data and any(pc.any(pc.match_substring_regex(one, '^ +"')).as_py() for one in table)
        if table.num_rows == data.count(b"\n") + 1 and not spaced:
            return Grid.of_table(table)
    return None


def _rows(
    data: bytes, delimiter: str, progress: Callable[[float], object]
) -> Iterator[tuple[int, list[str]]]:
    lines, line = io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), 1
    # Without `strict`, a quote that is never closed swallows the rows below it.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            if any(cells):
                yield line, cells
            if line % _PROGRESS_LINES == 0:
                progress(lines.buffer.tell() / len(data))
            line = reader.line_num + 1
    except csv.Error as error:
        raise UsageError(
            f"Line {line} is not valid CSV ({quoted(str(error))}). A cell that starts with a quote must "
            "end with one, and quotes inside it are doubled. Correct the line, or check --delimiter."
        ) from None


def _checked(delimiter: str) -> str:
    character = _SPELLED.get(delimiter.lower(), delimiter)
    if len(character) != 1 or not character.isascii() or character in '"\r\n\0':
        raise UsageError(
            f"--delimiter must be one ASCII character, such as ';', or tab or space, got {quoted(delimiter)}."
        )
    return character


def _likely_delimiters(text: str) -> list[str]:
    """Those that many lines hold outside quotes. First comes the one that splits the most lines alike."""
    lines = re.sub(r'"[^"]*"', "", text[:_SAMPLE_CHARACTERS]).split("\n")[:HEAD_ROWS]
    widths = {one: Counter(line.count(one) for line in lines if one in line) for one in _DELIMITERS}
    most = max(counts.total() for counts in widths.values())
    common = [one for one, counts in widths.items() if counts and 4 * counts.total() >= most]
    return sorted(common, key=lambda one: -max(widths[one].values())) or [","]

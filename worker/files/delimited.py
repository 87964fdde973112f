"""CSV and its kin. pyarrow reads a regular table, and the csv module anything else."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from worker.errors import UsageError
from worker.files.cells import TEXT
from worker.files.table import HEAD_ROWS, Row, Table, head_of
from worker.files.wording import quoted

_DELIMITERS = "\t;|,"
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " "}
_EXCEL_HINT = re.compile(r'"?sep=(.)"?[\t;,]*(?=\n)', re.IGNORECASE)
_QUOTED = re.compile(r'"[^"]*"')
_SAMPLE_CHARACTERS = 1 << 18
_PROGRESS_LINES = 1 << 15
_BLOCK_BYTES = 1 << 22


class DelimitedSheet:
    """`rivals` are other characters that could be the delimiter. `progress` is told the share read."""

    def __init__(self, text: str, delimiter: str | None, progress: Callable[[float], object]) -> None:
        if hint := _EXCEL_HINT.match(text):
            text, delimiter = text[hint.end() :], delimiter or hint[1]
        self.delimiter, *self.rivals = [_checked(delimiter)] if delimiter else _likely_delimiters(text)
        self._data = text.encode(errors="replace")
        self._progress = progress
        self.head = head_of(self._rows(0))

    def below(self, header: Row | None) -> Table:
        if header and (table := self._regular_table(header)) is not None:
            return table
        return Table.of_rows(self._rows(header.line if header else 0))

    def _rows(self, skipped: int) -> Iterator[tuple[int, list[str]]]:
        """The rows that start after line `skipped`."""
        file = io.BytesIO(self._data)
        lines = io.TextIOWrapper(file, "utf-8", newline="")
        # Without `strict`, a quote that is never closed swallows the rows below it.
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
        line = 1
        try:
            for cells in reader:
                if line > skipped:
                    yield line, cells
                if line % _PROGRESS_LINES == 0:
                    self._progress(file.tell() / len(self._data))
                line = reader.line_num + 1
        except csv.Error as error:
            raise UsageError(
                f"Line {line} is not valid CSV ({quoted(str(error))}). A cell that starts with a quote must "
                "end with one, and quotes inside it are doubled. Correct the line, or check --delimiter."
            ) from None

    def _regular_table(self, header: Row) -> Table | None:
        """The table, if each line below the header is one row, all are equally wide, and quotes are plain."""
        file = io.BytesIO(self._data)
        *_, header_line = islice(file, header.line)
        body = file.read().rstrip(b"\n")
        spaced_quotes = self.delimiter == " " or self.delimiter.encode() + b' "' in body or b'\n "' in body
        open_quotes = any(line.count(b'"') % 2 for line in (header_line, body[body.rfind(b"\n") + 1 :]))
        if spaced_quotes or open_quotes:
            return None
        line_count = body.count(b"\n") + 1
        try:
            table = pa.Table.from_batches(self._batches(body, line_count))
        except pa.ArrowInvalid:
            return None
        if table.num_rows != line_count:
            return None
        return Table.of_arrays(table.columns, np.arange(line_count) + header.line + 1)

    def _batches(self, body: bytes, line_count: int) -> Iterator[pa.RecordBatch]:
        width = io.BytesIO(body).readline().count(self.delimiter.encode()) + 1
        reader = pyarrow.csv.open_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(autogenerate_column_names=True, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=self.delimiter, newlines_in_values=True, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(column_types={f"f{place}": TEXT for place in range(width)}),
        )
        done = 0
        for batch in reader:
            self._progress((done := done + batch.num_rows) / line_count)
            yield batch


def _checked(delimiter: str) -> str:
    character = _SPELLED.get(delimiter.lower(), delimiter)
    if len(character) != 1 or not character.isascii() or character in '"\r\n\0':
        raise UsageError(
            f"--delimiter must be one ASCII character, such as ';', or tab or space, got {quoted(delimiter)}."
        )
    return character


def _likely_delimiters(text: str) -> list[str]:
    """Those that many lines hold outside quotes. First comes the one that splits the most lines alike."""
    lines = _QUOTED.sub("", text[:_SAMPLE_CHARACTERS]).split("\n")[:HEAD_ROWS]
    widths = {one: Counter(line.count(one) for line in lines if one in line) for one in _DELIMITERS}
    most = max(counts.total() for counts in widths.values())
    common = [one for one, counts in widths.items() if counts and 4 * counts.total() >= most]
    return sorted(common, key=lambda one: -max(widths[one].values())) or [","]

"""Reads a file of any format into transactions. All of it is checked before any of it is returned."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from worker.errors import UsageError
from worker.files.benchmarks import read_fimi, read_spmf
from worker.files.delimited import DelimitedSheet
from worker.files.grouping import read_sheet
from worker.files.jsonl import read_jsonl
from worker.files.layouts import choose_layout
from worker.files.options import FileOptions, InputFormat
from worker.files.parquet import PARQUET_MARK, ParquetSheet
from worker.files.source import decode, read_bytes
from worker.files.spreadsheets import WORKBOOK_MARKS, WorkbookSheet
from worker.files.table import Sheet
from worker.files.transactions import Transactions
from worker.files.wording import quoted

_BY_SUFFIX = {
    ".dat": InputFormat.fimi,
    ".fimi": InputFormat.fimi,
    ".spmf": InputFormat.spmf,
    ".json": InputFormat.jsonl,
    ".jsonl": InputFormat.jsonl,
    ".ndjson": InputFormat.jsonl,
}
_LINE_FORMATS = (InputFormat.fimi, InputFormat.spmf, InputFormat.jsonl)
_JSON_START = re.compile(r'\s*(\{\s*["}]|\[\s*(["\[\]{]|-?\d+\s*(,|\]\s*(\n|$))))')
_SAMPLE_CHARACTERS = 1 << 16
# How much of the work is done once a file's rows are parsed, roughly.
_PARSED = 0.7


def read_file(
    path: Path, options: FileOptions, progress: Callable[[int, int], object] = lambda done, total: None
) -> Transactions:
    """The path `-` is standard input. `progress` is told the bytes done and in all, after unpacking."""
    data = read_bytes(path)
    size = len(data)
    progress(0, size)
    found = _read(data, path, options, lambda share: progress(int(_PARSED * share * size), size))
    if not len(found):
        raise _no_transactions()
    progress(size, size)
    return found


def _read(data: bytes, path: Path, options: FileOptions, progress: Callable[[float], object]) -> Transactions:
    notes: list[str] = []
    if data.startswith(WORKBOOK_MARKS):
        return _from_sheet(WorkbookSheet(data, notes), options, notes)
    if data.startswith(PARQUET_MARK) and (data.endswith(PARQUET_MARK) or _suffix(path) == ".parquet"):
        return _from_sheet(ParquetSheet(data), options, notes)
    text = decode(data, options.encoding)
    chosen = options.input_format or _line_format(text, path, options)
    if chosen not in _LINE_FORMATS:
        return _from_sheet(DelimitedSheet(text, options.delimiter, progress), options, notes)
    if options.named_columns or options.time_format or options.delimiter:
        raise UsageError(
            f"The flags for columns, delimiters and time formats do not apply to {chosen} files. Leave them "
            "out, or pass --input-format long, baskets or onehot."
        )
    if chosen is InputFormat.jsonl:
        return read_jsonl(text, options.fields, progress)
    if chosen is InputFormat.fimi:
        note, read = "Read as FIMI: a basket per line.", read_fimi
    else:
        note, read = "Read as SPMF: a sequence per line, with element k at second k.", read_spmf
    return replace(read(text, stated=options.input_format is not None), notes=[note])


def _from_sheet(sheet: Sheet, options: FileOptions, notes: list[str]) -> Transactions:
    if options.input_format in _LINE_FORMATS:
        raise UsageError(
            f"The file is a table, not {options.input_format} text. "
            "Leave out --input-format, or pass long, baskets or onehot."
        )
    if not sheet.head:
        raise _no_transactions()
    layout = choose_layout(sheet.head, options, sheet.list_places if isinstance(sheet, ParquetSheet) else ())
    # Without a header of several names, nothing shows which of two delimiters is meant.
    unguided = layout.format is InputFormat.baskets and (not layout.header or len(layout.header.cells) == 1)
    if unguided and isinstance(sheet, DelimitedSheet) and sheet.rivals:
        one, other = quoted(sheet.delimiter), quoted(sheet.rivals[0])
        raise UsageError(f"Both {one} and {other} could separate the cells. Pass one of them as --delimiter.")
    return read_sheet(sheet, layout, options, notes)


def _line_format(text: str, path: Path, options: FileOptions) -> InputFormat | None:
    """The format that the name or the first lines show, unless the file is a table."""
    if options.named_columns or options.delimiter:
        return None
    if by_suffix := _BY_SUFFIX.get(_suffix(path)):
        return by_suffix
    sample = text[:_SAMPLE_CHARACTERS]
    if _JSON_START.match(sample):
        return InputFormat.jsonl
    lines = [line for line in map(str.strip, sample.split("\n")) if line and line[0] not in "#%@"]
    if any(" -1 " in line and "," not in line for line in lines) or any(
        one.endswith(" -2") for one in lines[:1]
    ):
        return InputFormat.spmf
    widths = [line.count(" ") + 1 for line in lines if re.fullmatch(r"[\d ]+", line)]
    # Two or three numbers on every line may as well be a basket, an item and a quantity.
    if 2 * len(widths) > len(lines) and (len(set(widths)) > 1 or widths[0] > 3):
        return InputFormat.fimi
    return None


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _no_transactions() -> UsageError:
    return UsageError("The file holds no transactions. Check that it is the right file, and complete.")

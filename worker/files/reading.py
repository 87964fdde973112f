"""Reads a file of any format into transactions. All of it is checked before any of it is returned."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from worker.errors import UsageError
from worker.files.delimited import read_delimited
from worker.files.fimi_spmf import read_fimi, read_spmf
from worker.files.grid import Grid
from worker.files.headers import named_header
from worker.files.json_records import read_json
from worker.files.layouts import choose_layout
from worker.files.options import TWINS, FileOptions, InputFormat
from worker.files.parquet import PARQUET_MARK, read_parquet
from worker.files.rows import read_rows
from worker.files.source import decode, read_bytes
from worker.files.transactions import Transactions
from worker.files.wording import quoted
from worker.files.workbooks import WORKBOOK_MARKS, read_workbook
from worker.records.fields import Fields

Progress = Callable[[float], object]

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
_PARSED = 0.7  # roughly how much of the work is done once a file's rows are parsed


class Content(NamedTuple):
    """A grid and the characters that could be its delimiter, or else text in one of the formats of lines."""

    grid: Grid | None
    delimiters: Sequence[str] = ()
    text: str = ""
    format: InputFormat | None = None


def read_file(path: Path, options: FileOptions, progress: Progress = lambda share: None) -> Transactions:
    """The path `-` is standard input. `progress` is told the share that is done."""
    notes: list[str] = []
    content = read_content(path, options, notes, lambda share: progress(_PARSED * share))
    found = transactions_of(content, options, notes)
    progress(1)
    return found


def read_content(
    path: Path, options: FileOptions, notes: list[str], progress: Progress = lambda _: None
) -> Content:
    data = read_bytes(path)
    if data.startswith(WORKBOOK_MARKS):
        return Content(read_workbook(data, notes))
    if data.startswith(PARQUET_MARK) and (data.endswith(PARQUET_MARK) or _suffix(path) == ".parquet"):
        return Content(read_parquet(data))
    text = decode(data, options.encoding, notes)
    if (chosen := options.input_format or _line_format(text, path, options)) in _LINE_FORMATS:
        return Content(None, text=text, format=chosen)
    return Content(*read_delimited(text, options.delimiter, progress))


def transactions_of(content: Content, options: FileOptions, notes: list[str]) -> Transactions:
    found: Transactions
    if content.grid is not None:
        found = _from_grid(content.grid, content.delimiters, options, notes)
    elif content.format is InputFormat.jsonl and not (options.time_format or options.delimiter):
        found = read_json(content.text, options, notes)
    elif options.named_columns or options.fields.groups or options.time_format or options.delimiter:
        flags = (
            "--delimiter and --time-format"
            if content.format is InputFormat.jsonl
            else "The flags for columns"
        )
        raise UsageError(
            f"{flags} do not apply to {content.format} files. Leave them out, or pass --input-format long, "
            "baskets or onehot."
        )
    else:
        read = read_fimi if content.format is InputFormat.fimi else read_spmf
        found = read(content.text, notes, stated=options.input_format is not None)
    if not found.columns.size:
        raise _no_transactions()
    return found


def _from_grid(grid: Grid, delimiters: Sequence[str], options: FileOptions, notes: list[str]) -> Transactions:
    if options.input_format in _LINE_FORMATS:
        raise UsageError(
            f"The file is a table, not {options.input_format} text. "
            "Leave out --input-format, or pass long, baskets or onehot."
        )
    if not grid.head:
        raise _no_transactions()
    options = _with_paths_as_columns(options, grid)
    layout = choose_layout(grid.head, options, grid.list_places)
    # Without a header of several names, nothing shows which of two delimiters is meant.
    unguided = layout.format is InputFormat.baskets and (not layout.header or len(layout.header.cells) == 1)
    if unguided and len(delimiters) > 1:
        one, other = map(quoted, delimiters[:2])
        raise UsageError(f"Both {one} and {other} could separate the cells. Pass one of them as --delimiter.")
    return read_rows(grid, layout, options, notes)


def _with_paths_as_columns(options: FileOptions, grid: Grid) -> FileOptions:
    """The flags for paths name columns too. One that fits none may be a worker's, from the environment."""
    fields, columns = options.fields, dict[str, Any]()
    for flag, name in TWINS.items():
        path = getattr(fields, name)
        is_given = path != getattr(Fields, name) and getattr(options, flag) is None
        if is_given and (not path or named_header(grid.head, [path])):
            columns[flag] = path
    return replace(options, **columns, basket_columns=options.basket_columns + fields.baskets)


def _line_format(text: str, path: Path, options: FileOptions) -> InputFormat | None:
    """The format that the name or the first lines show, unless the file is a table."""
    sample, by_suffix = text[:_SAMPLE_CHARACTERS], _BY_SUFFIX.get(_suffix(path))
    if options.delimiter:
        return None
    if by_suffix is InputFormat.jsonl or (not by_suffix and _JSON_START.match(sample)):
        return InputFormat.jsonl
    if options.named_columns:
        return None
    if by_suffix:
        return by_suffix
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

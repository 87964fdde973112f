"""Reads --catalog: a table whose first column is the item, and whose others become its fields."""

from pathlib import Path

import pyarrow as pa

from miner.errors import InvalidInput
from miner.host import Catalog, catalog_of_table
from worker.errors import UsageError
from worker.files.body import body_of
from worker.files.grid import Grid
from worker.files.headers import is_number, widest_row
from worker.files.ids import as_ids, as_numbers
from worker.files.layouts import Layout
from worker.files.options import FileOptions, InputFormat
from worker.files.reading import read_content
from worker.files.wording import on_lines, quoted
from worker.records.fields import Fields


def read_catalog(fields: Fields) -> Catalog | None:
    if not (path := fields.catalog):
        return None
    try:
        return _catalog(path, fields)
    except (UsageError, InvalidInput) as error:
        remark = " The flags for files do not apply to a catalog, so change the file." * (" --" in str(error))
        raise UsageError(f"--catalog {quoted(path.name)}: {error}{remark}") from None


def _catalog(path: Path, fields: Fields) -> Catalog:
    grid = read_content(path, FileOptions(InputFormat.long), []).grid or Grid.of_rows([])
    if not grid.head or grid.list_places:
        raise UsageError("It needs a header, and a row for each item with one value in each column.")
    header = grid.names or widest_row(grid.head)
    if is_number(header.cells[0]):
        raise UsageError(f"Line {header.line} starts with a number. Add a header that names the columns.")
    grid, bins = body_of(grid, Layout(InputFormat.long, header), []), fields.catalog_bins
    columns = [
        (as_numbers if name in bins else as_ids)(grid.cells(place)).array_on(grid.lines)
        for place, name in enumerate(header.cells)
    ]
    with on_lines(grid.lines):
        return catalog_of_table(pa.Table.from_arrays(columns, header.cells), bins, fields.names)

"""Reads --catalog: a table whose first column is the item, and whose others become its fields."""

from pathlib import Path

import pyarrow as pa

from miner.errors import InvalidInput
from miner.host import Catalog, catalog_of_table
from worker.errors import UsageError
from worker.files.grid import Grid
from worker.files.headers import is_number, widest_row
from worker.files.ids import as_ids, as_numbers
from worker.files.layouts import Layout
from worker.files.options import FileOptions, InputFormat
from worker.files.reading import read_content
from worker.files.rows import data_rows
from worker.files.wording import on_lines, quoted
from worker.records.fields import Fields


def read_catalog(fields: Fields) -> Catalog | None:
    try:
        return _catalog(fields.catalog, fields) if fields.catalog else None
    except (UsageError, InvalidInput) as error:
        # The flags that describe a file are not the catalog's.
        problem = str(error).partition(" Pass its encoding")[0].partition(" If each row is")[0]
        raise UsageError(f"--catalog {quoted(Path(fields.catalog or '').name)}: {problem}") from None


def _catalog(path: Path, fields: Fields) -> Catalog:
    grid = read_content(path, FileOptions(InputFormat.long), []).grid or Grid.of_rows([])
    if not grid.head or grid.list_places:
        raise UsageError("It needs a header, and a row for each item with one value in each column.")
    header = grid.names or widest_row(grid.head)
    if is_number(header.cells[0]):
        raise UsageError(f"Line {header.line} starts with a number. Add a header that names the columns.")
    grid, columns = data_rows(grid, Layout(InputFormat.long, header), []), []
    for place, name in enumerate(header.cells):
        cells = grid.cells(place)
        columns.append(
            (as_numbers(cells) if name in fields.catalog_bins else as_ids(cells, grid.lines)).array
        )
    with on_lines(grid.lines):
        return catalog_of_table(
            pa.Table.from_arrays(columns, header.cells), fields.catalog_bins, fields.names
        )

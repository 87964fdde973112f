"""Reads --catalog: a table whose first column is the item, and whose others become its fields."""

import numpy as np
import pyarrow.compute as pc

from miner.errors import InvalidInput
from miner.store.catalog import Catalog
from miner.store.fields import check_field_name
from miner.store.names import Names
from miner.store.tables import names_of, numbers_of, texts_of
from miner.store.values import Values, binned
from worker.errors import UsageError
from worker.files.cells import first
from worker.files.grid import Grid
from worker.files.headers import widest_row
from worker.files.ids import MISSING, as_ids
from worker.files.layouts import Layout
from worker.files.options import FileOptions, InputFormat
from worker.files.reading import read_content
from worker.files.rows import data_rows
from worker.files.wording import listed, quoted
from worker.records.fields import Fields


def read_catalog(fields: Fields) -> Catalog | None:
    if not (path := fields.catalog):
        return None
    try:
        return _catalog(
            read_content(path, FileOptions(InputFormat.long), []).grid or Grid.of_rows([]), fields
        )
    except (UsageError, InvalidInput) as error:
        # The flags that describe a file are not the catalog's.
        problem = str(error).partition(" Pass its encoding")[0].partition(" If each row is")[0]
        raise UsageError(f"--catalog {quoted(path.name)}: {problem}") from None


def _catalog(grid: Grid, fields: Fields) -> Catalog:
    header = grid.names or (widest_row(grid.head) if grid.head else None)
    if header is None or len(header.cells) < 2:
        raise UsageError("It needs a header, a column of items, and at least one more column.")
    names, bins = header.cells[1:], dict(fields.catalog_bins)
    for name in names:
        if names.count(check_field_name(name)) > 1 or name in fields.names:
            raise UsageError(f"Two columns, or a column and a --field, are named {quoted(name)}. Rename one.")
    if unknown := bins.keys() - names:
        raise UsageError(
            f"--bins names {quoted(min(unknown))}, but the fields are {listed(fields.names + names)}."
        )
    if lists := grid.list_places:
        raise UsageError(
            f"{quoted(header.cells[lists[0]])} holds lists. An item has one value in each column."
        )
    grid = data_rows(grid, Layout(InputFormat.long, header), [])
    grid = grid.take(grid.cells(0).filled)
    items = as_ids(grid.cells(0), grid.lines)
    firsts = np.zeros(len(items.values), np.int64)
    firsts[items.codes[::-1]] = grid.lines[::-1]
    if (row := first(firsts[items.codes] != grid.lines)) is not None:
        raise UsageError(
            f"Line {grid.lines[row]} repeats the item {quoted(items[row])} of line "
            f"{firsts[items.codes[row]]}. Give each item one line."
        )
    values = {name: _values(grid, place, name, bins.get(name)) for place, name in enumerate(names, 1)}
    return Catalog(names_of(items.array), values)


def _values(grid: Grid, place: int, name: str, edges: tuple[float, ...] | None) -> Names:
    if not edges:
        return names_of(as_ids(grid.cells(place), grid.lines).array)
    cells = grid.cells(place).emptied(MISSING)
    numbers = numbers_of(texts := names_of(cells.values))
    if (row := first(np.isnan(numbers)[cells.codes] & cells.filled)) is not None:
        raise UsageError(
            f"Line {grid.lines[row]} has {quoted(cells[row])} in {quoted(name)}, which has --bins and so "
            "must be a number. Correct or empty it."
        )
    labels, ids, _ = binned(Values(texts, cells.codes, np.arange(len(cells) + 1)), numbers, edges)
    return names_of(pc.if_else(cells.filled, texts_of(labels).take(ids), None))

"""Rows and columns of text. CSV, spreadsheets and Parquet all become these, whatever their layout."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from miner.arrays import Bools, Int64s, bounds_of, row_numbers
from worker.files.cells import TEXT, Cells, Texts, bools, tidy

HEAD_ROWS = 1000

# Small batches die young, which spares the garbage collector.
_BATCH = 512


class Row(NamedTuple):
    line: int
    cells: list[str]


class Column(NamedTuple):
    """Row `rows[i]` holds `texts[i]`, and the other rows nothing: one long row must not pad all the rest."""

    rows: Int64s
    texts: Texts


@dataclass(frozen=True)
class Table:
    """`lines[i]` is where row i stands in the file, and `widths[i]` how many cells it has."""

    lines: Int64s
    widths: Int64s
    columns: Sequence[Column]

    @classmethod
    def of_rows(cls, rows: Iterable[tuple[int, list[str]]]) -> "Table":
        lines: list[int] = []
        sizes: list[int] = []
        pieces = [pa.array([], TEXT)]
        remaining = iter(rows)
        while batch := list(islice(remaining, _BATCH)):
            numbers, cells = zip(*batch, strict=True)
            lines += numbers
            sizes += map(len, cells)
            pieces.append(pa.array(list(chain.from_iterable(cells)), TEXT))
        widths = np.array(sizes, np.int64)
        return cls(np.array(lines, np.int64), widths, _by_place(pa.concat_arrays(pieces), widths))

    @classmethod
    def of_arrays(cls, arrays: Sequence[Texts], lines: Int64s) -> "Table":
        rows = np.arange(len(lines))
        return cls(lines, np.full(len(lines), len(arrays)), [Column(rows, array) for array in arrays])

    def __len__(self) -> int:
        return len(self.lines)

    def without(self, unwanted: Bools) -> "Table":
        if not unwanted.any():
            return self
        kept = ~unwanted
        new_rows = np.cumsum(kept) - 1
        columns = [
            Column(new_rows[rows[kept[rows]]], texts.filter(kept[rows])) for rows, texts in self.columns
        ]
        return Table(self.lines[kept], self.widths[kept], columns)

    def cells(self, place: int) -> Cells:
        """A column's tidied cell in each row."""
        found, rows = self.filled([place])
        codes = np.full(len(self), len(found.values), np.int32)
        codes[rows] = found.codes
        return Cells(codes, pa.concat_arrays([found.values, pa.array([""], TEXT)]))

    def row(self, row: int) -> list[str]:
        """One row's tidied cells that are not empty."""
        cells = []
        for rows, texts in self.columns:
            entry = int(np.searchsorted(rows, row))
            if entry < len(rows) and rows[entry] == row:
                cells.append(tidy(str(texts[entry].as_py() or "")))
        return [cell for cell in cells if cell]

    def filled(self, places: Iterable[int]) -> tuple[Cells, Int64s]:
        """The tidied cells of these columns that are not empty, column by column, and the row of each."""
        rows, pieces = [np.empty(0, np.int64)], []
        for column in (self.columns[place] for place in places if place < len(self.columns)):
            texts, owners = _plain(column)
            rows.append(owners)
            pieces += texts.chunks
        cells = Cells.of(pa.chunked_array(pieces, TEXT)).tidied()
        kept = cells.filled
        return cells.take(kept), np.concatenate(rows)[kept]


class Sheet(Protocol):
    """A file of rows and columns, before its layout is known."""

    @property
    def head(self) -> list[Row]:
        """The first rows that are not empty, tidied."""

    def below(self, header: Row | None) -> Table: ...


def head_of(rows: Iterator[tuple[int, list[str]]]) -> list[Row]:
    """The rows lose the empty cells at their ends."""
    head = []
    for line, untidy in rows:
        cells = [tidy(cell) for cell in untidy]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            head.append(Row(line, cells))
        if len(head) == HEAD_ROWS:
            break
    return head


def is_list(array: Texts) -> bool:
    return isinstance(array.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _plain(column: Column) -> tuple[Texts, Int64s]:
    """A column's text and the row of each. A list, as Parquet has them, gives each of its entries."""
    texts, rows = column.texts, column.rows
    if not isinstance(texts, pa.ChunkedArray):
        texts = pa.chunked_array([texts])
    if is_list(texts):
        rows = np.repeat(rows, pc.list_value_length(texts).fill_null(0).to_numpy())
        texts = pc.list_flatten(texts)
    return texts.cast(TEXT), rows


def _by_place(texts: Texts, sizes: Int64s) -> list[Column]:
    bounds = bounds_of(sizes)
    kept = np.flatnonzero(bools(pc.not_equal(texts, "")))
    rows = row_numbers(bounds)[kept]
    places = kept - bounds[rows]
    order = np.argsort(places.astype(np.min_scalar_type(places.max(initial=0))), kind="stable")
    rows, texts = rows[order], texts.take(kept[order])
    return [Column(rows[a:b], texts[a:b]) for a, b in pairwise(bounds_of(np.bincount(places)).tolist())]

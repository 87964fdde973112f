"""Rows and columns of text. CSV, workbooks and Parquet all become these, whatever their layout."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from miner.arrays import Bools, Int64s, bounds_of, row_numbers
from miner.host import TEXT, Array, as_text, is_list
from miner.lazy import lazy
from worker.files.cells import Cells, tidy

HEAD_ROWS = 1000
_BATCH = 512  # small batches die young, which spares the garbage collector


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Grid:
    """A row is known by the line that it starts on. The row on `lines[i]` has `widths[i]` cells.

    A column is the lines that it has cells on, and an Arrow array of those: one long row must not pad all
    the rest. `names` are those of a format that keeps them apart from its rows. They stand on line 0.
    """

    lines: Int64s
    widths: Int64s
    columns: Sequence[tuple[Int64s, Array]]
    names: Row | None = None

    @classmethod
    def of_table(cls, table: pa.Table, names: Row | None = None) -> "Grid":
        lines = np.arange(table.num_rows) + 1
        return cls(lines, np.full(len(lines), table.num_columns), [(lines, one) for one in table], names)

    @classmethod
    def of_rows(cls, rows: Iterable[tuple[int, list[str]]]) -> "Grid":
        starts, sizes, pieces, remaining = list[int](), list[int](), [pa.array([], TEXT)], iter(rows)
        while batch := list(islice(remaining, _BATCH)):
            numbers, cells = zip(*batch, strict=True)
            starts += numbers
            sizes += map(len, cells)
            pieces.append(pa.array(list(chain.from_iterable(cells)), TEXT))
        lines, widths, texts = np.array(starts, np.int64), np.array(sizes, np.int64), pa.concat_arrays(pieces)
        kept, bounds = np.flatnonzero(pc.not_equal(texts, "")), bounds_of(widths)
        owners = row_numbers(bounds)[kept]
        places = kept - bounds[owners]
        order = np.argsort(places.astype(np.min_scalar_type(places.max(initial=0))), kind="stable")
        owners, texts = lines[owners[order]], texts.take(kept[order])
        spans = pairwise(bounds_of(np.bincount(places)).tolist())
        return cls(lines, widths, [(owners[start:stop], texts[start:stop]) for start, stop in spans])

    def __len__(self) -> int:
        return len(self.lines)

    @lazy
    def head(self) -> list[Row]:
        return ([self.names] if self.names else []) + self.rows(self.lines[:HEAD_ROWS])

    @property
    def list_places(self) -> list[int]:
        return [place for place, (_, cells) in enumerate(self.columns) if is_list(cells)]

    def rows(self, lines: Int64s) -> list[Row]:
        """Those that are not empty, tidied, and without the empty cells at their ends."""
        found = defaultdict[int, list[str]](list)
        for place, (owners, cells) in enumerate(self.columns if len(lines) else ()):
            part = slice(*np.searchsorted(owners, [lines[0], lines[-1] + 1]).tolist())
            for line, cell in zip(owners[part].tolist(), as_text(cells[part]).to_pylist(), strict=True):
                if cell is not None and (text := tidy(str(cell))):
                    found[line] += [""] * (place - len(found[line])) + [text]
        return [Row(line, found[line]) for line in lines.tolist() if line in found]

    def take(self, kept: Bools) -> "Grid":
        return replace(self, lines=self.lines[kept], widths=self.widths[kept])

    def cells(self, *places: int) -> Cells:
        """The tidied cells of these columns. A list gives each of its entries."""
        lines, pieces = [np.empty(0, np.int64)], list[Array]()
        for owners, cells in (self.columns[place] for place in places if place < len(self.columns)):
            if is_list(cells):
                owners = np.repeat(owners, pc.list_value_length(cells).fill_null(0).to_numpy())
                cells = pc.list_flatten(cells)
            lines.append(owners)
            pieces += getattr(texts := as_text(cells), "chunks", [texts])
        found = Cells.of(np.concatenate(lines), pa.chunked_array(pieces, TEXT))
        return found.take(_among(found.lines, self.lines)).tidied()

    def has(self, cells: Cells) -> Bools:
        """Which rows have one of the cells."""
        return _among(self.lines, cells.lines)


def _among(lines: Int64s, others: Int64s) -> Bools:
    """As `np.isin`, which takes several times as long."""
    is_other = np.zeros(max(lines.max(initial=0), others.max(initial=0)) + 1, np.bool_)
    is_other[others] = True
    return is_other.take(lines)

"""Rows and columns of cells. CSV, workbooks and Parquet all become these, whatever their layout."""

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
from worker.files.cells import Cells, Entries, bools, tidy

HEAD_ROWS = 1000
_BATCH = 512  # small batches die young, which spares the garbage collector


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Grid:
    """Row i stands on line `lines[i]` of the file, has `widths[i]` cells, and was row `sources[i]` at first.

    A column is the rows that it has cells in, and those cells: one long row must not pad all the rest.
    `names` are those of a format that keeps them apart from its rows. They stand on line 0.
    """

    lines: Int64s
    widths: Int64s
    sources: Int64s
    columns: Sequence[tuple[Int64s, Array]]
    names: Row | None = None

    @classmethod
    def of_rows(cls, rows: Iterable[tuple[int, list[str]]]) -> "Grid":
        lines, sizes, pieces, remaining = list[int](), list[int](), [pa.array([], TEXT)], iter(rows)
        while batch := list(islice(remaining, _BATCH)):
            numbers, cells = zip(*batch, strict=True)
            lines += numbers
            sizes += map(len, cells)
            pieces.append(pa.array(list(chain.from_iterable(cells)), TEXT))
        texts, bounds = pa.concat_arrays(pieces), bounds_of(widths := np.array(sizes, np.int64))
        kept = np.flatnonzero(bools(pc.not_equal(texts, "")))
        owners = row_numbers(bounds)[kept]
        places = kept - bounds[owners]
        order = np.argsort(places.astype(np.min_scalar_type(places.max(initial=0))), kind="stable")
        owners, texts = owners[order], texts.take(kept[order])
        columns = [(owners[a:b], texts[a:b]) for a, b in pairwise(bounds_of(np.bincount(places)).tolist())]
        return cls(np.array(lines, np.int64), widths, np.arange(len(lines)), columns)

    @classmethod
    def of_table(cls, table: pa.Table, named: bool) -> "Grid":
        rows, names = (
            np.arange(table.num_rows),
            Row(0, list(map(tidy, table.column_names))) if named else None,
        )
        return cls(
            rows + 1, np.full(len(rows), table.num_columns), rows, [(rows, one) for one in table], names
        )

    def __len__(self) -> int:
        return len(self.lines)

    @lazy
    def head(self) -> list[Row]:
        return [self.names] * bool(self.names) + self.rows(0, HEAD_ROWS)  # type: ignore[return-value]

    @property
    def list_places(self) -> list[int]:
        return [place for place, (_, cells) in enumerate(self.columns) if is_list(cells)]

    def rows(self, start: int, stop: int) -> list[Row]:
        """Those that are not empty, tidied, and without the empty cells at their ends."""
        chosen, found = self.sources[start:stop], defaultdict[int, list[str]](list)
        for place, (owners, cells) in enumerate(self.columns if len(chosen) else ()):
            part = slice(*np.searchsorted(owners, [chosen[0], chosen[-1] + 1]).tolist())
            for owner, cell in zip(owners[part].tolist(), as_text(cells[part]).to_pylist(), strict=True):
                if cell is not None and (text := tidy(str(cell))):
                    found[owner] += [""] * (place - len(found[owner])) + [text]
        lines = zip(self.lines[start:stop].tolist(), chosen.tolist(), strict=True)
        return [Row(line, found[source]) for line, source in lines if source in found]

    def take(self, kept: Bools) -> "Grid":
        return replace(self, lines=self.lines[kept], widths=self.widths[kept], sources=self.sources[kept])

    def cells(self, place: int) -> Cells:
        """A column's tidied cell in each row."""
        found, rows = self.filled([place])
        codes = np.full(len(self), len(found.values), np.int32)
        codes[rows] = found.codes
        return Cells(codes, pa.concat_arrays([found.values, pa.array([""], TEXT)]))

    def filled(self, places: Iterable[int]) -> Entries:
        """The tidied cells of these columns that are not empty. A list gives each of its entries."""
        sources, pieces = [np.empty(0, np.int64)], list[Array]()
        for owners, cells in (self.columns[place] for place in places if place < len(self.columns)):
            if is_list(cells):
                owners = np.repeat(owners, pc.list_value_length(cells).fill_null(0).to_numpy())
                cells = pc.list_flatten(cells)
            sources.append(owners)
            pieces += getattr(texts := as_text(cells), "chunks", [texts])
        found = Cells.of(pa.chunked_array(pieces, TEXT)).tidied()
        rows = self._rows_of_sources.take(np.concatenate(sources), mode="clip")
        return Entries(found, rows).take(found.filled & (rows >= 0))

    @lazy
    def _rows_of_sources(self) -> Int64s:
        """-1 for a row that was left out. The last stands for all later ones."""
        rows = np.full(self.sources.max(initial=0) + 2, -1)
        rows[self.sources] = np.arange(len(self))
        return rows

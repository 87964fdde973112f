"""Parquet files. Their typed columns become text, so that they mean what the same CSV would."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from worker.errors import UsageError
from worker.files.cells import TEXT, Texts
from worker.files.source import check_size
from worker.files.table import HEAD_ROWS, Row, Table, head_of, is_list
from worker.files.wording import quoted

PARQUET_MARK = b"PAR1"

# Where pandas stores an index that has no name.
_PANDAS_INDEX = "__index_level_"


class ParquetSheet:
    """The column names stand on line 0, so a row's line is its number."""

    def __init__(self, data: bytes) -> None:
        table = _read(data)
        kept = [place for place, name in enumerate(table.column_names) if not name.startswith(_PANDAS_INDEX)]
        table = table.select(kept)
        self._names = table.column_names
        self._arrays = [_as_text(column) for column in table.columns]
        self._lines = np.arange(table.num_rows) + 1
        self.list_places = [place for place, array in enumerate(self._arrays) if is_list(array)]
        self.head = head_of(self._first_rows())

    def below(self, header: Row | None) -> Table:
        return Table.of_arrays(self._arrays, self._lines)

    def _first_rows(self) -> Iterator[tuple[int, list[str]]]:
        yield 0, self._names
        columns = [array[:HEAD_ROWS].to_pylist() for array in self._arrays]
        for line, cells in enumerate(zip(*columns, strict=True), 1):
            yield line, ["" if cell is None else str(cell) for cell in cells]


def _read(data: bytes) -> pa.Table:
    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
        # The file states only its encoded size, which may be a tiny part of what it holds.
        check_size(file.metadata.num_rows * file.metadata.num_columns)
        batches, size_bytes = [], 0
        for batch in file.iter_batches():
            check_size(size_bytes := size_bytes + batch.nbytes)
            batches.append(batch)
        return pa.Table.from_batches(batches, file.schema_arrow)
    except (pa.ArrowException, OSError) as error:
        raise UsageError(f"The Parquet file cannot be read ({quoted(str(error))}). Write it again.") from None


def _as_text(column: Texts) -> Texts:
    """A column that has no text form, such as a struct, comes out empty."""
    try:
        if pa.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pa.types.is_timestamp(column.type):
            column = column.cast(pa.timestamp("us"), safe=False)
        if pa.types.is_floating(column.type):
            column = _whole(column)
        return column.cast(pa.large_list(TEXT) if is_list(column) else TEXT)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.nulls(len(column), TEXT)


def _whole(numbers: Texts) -> Texts:
    """pandas turns a column of ids into floats once one is missing. As text they would get exponents."""
    numbers = pc.if_else(pc.is_nan(numbers), None, numbers)
    try:
        return numbers.cast(pa.int64())
    except pa.ArrowInvalid:
        return numbers

"""Parquet files. Their typed cells mean what the same text would in a CSV file."""

import pyarrow as pa
import pyarrow.parquet

from miner.host import TEXT, Array, as_text
from worker.errors import UsageError
from worker.files.cells import tidy
from worker.files.grid import Grid, Row
from worker.files.source import check_size
from worker.files.wording import quoted

PARQUET_MARK = b"PAR1"
_PANDAS_INDEX = "__index_level_"  # where pandas stores an index that has no name


def read_parquet(data: bytes) -> Grid:
    try:
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
        # The file states only its encoded size, which may be a tiny part of what it holds.
        check_size(file.metadata.num_rows * file.metadata.num_columns)
        batches, size_bytes = [], 0
        for batch in file.iter_batches():
            check_size(size_bytes := size_bytes + batch.nbytes)
            batches.append(batch)
        table = pa.Table.from_batches(batches, file.schema_arrow)
    except (pa.ArrowException, OSError) as error:
        raise UsageError(f"The Parquet file cannot be read ({quoted(str(error))}). Write it again.") from None
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    table = table.select(
        [at for at, name in enumerate(table.column_names) if not name.startswith(_PANDAS_INDEX)]
    )
    names = list(map(tidy, table.column_names))
    return Grid.of_table(pa.Table.from_arrays(list(map(_readable, table)), names), Row(0, names))


def _readable(column: Array) -> Array:
    """A column that has no text form, such as a map, comes out empty."""
    try:
        as_text(column if "binary" in str(column.type) else column[:1])
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.nulls(len(column), TEXT)
    return column

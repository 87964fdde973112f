"""What a program that hosts PBVs needs beside the library: blocks, their bytes, and what feeds them."""

from miner.errors import Damaged
from miner.questions.baselines import baseline_window
from miner.scan.memory import memory_wanted
from miner.search.control import thread_count
from miner.store import format_1, stored
from miner.store.arrow import TEXT, Array, as_text, is_list, names_of, numbers_of, values_of
from miner.store.block import Block, Range, aligned_stop, cut, merge_point, merge_ranges
from miner.store.budget import MIN_BYTES, MIN_COLUMNS, Budget
from miner.store.catalog import Catalog
from miner.store.columns import (
    NO_COLUMNS,
    NO_SEQUENCE,
    Columns,
    Parts,
    basket_hashes,
    sequence_hashes,
    transactions,
)
from miner.store.compression import compress
from miner.store.contents import FieldContents, field_contents
from miner.store.fields import ITEMS, check_field_name, field_values
from miner.store.intervals import Interval
from miner.store.names import Names
from miner.store.pool import NamePool, memory_of
from miner.store.schedules import compression_count
from miner.store.tables import BadRow, catalog_of_table, checked_numbers, columns_of_table
from miner.store.time_columns import NO_TIME, each_time, times_of_numbers, times_of_texts
from miner.store.values import Values, baskets_of, bin_edges, binned, columns_of_values

__all__ = [
    "ITEMS",
    "MIN_BYTES",
    "MIN_COLUMNS",
    "NO_COLUMNS",
    "NO_SEQUENCE",
    "NO_TIME",
    "TEXT",
    "Array",
    "BadRow",
    "Block",
    "Budget",
    "Catalog",
    "Columns",
    "Damaged",
    "FieldContents",
    "Interval",
    "NamePool",
    "Names",
    "Parts",
    "Range",
    "Values",
    "aligned_stop",
    "as_text",
    "baseline_window",
    "basket_hashes",
    "baskets_of",
    "bin_edges",
    "binned",
    "catalog_of_table",
    "check_field_name",
    "checked_numbers",
    "columns_of_table",
    "columns_of_values",
    "compress",
    "compression_count",
    "cut",
    "each_time",
    "field_contents",
    "field_values",
    "format_1",
    "is_list",
    "memory_of",
    "memory_wanted",
    "merge_point",
    "merge_ranges",
    "names_of",
    "numbers_of",
    "sequence_hashes",
    "stored",
    "thread_count",
    "times_of_numbers",
    "times_of_texts",
    "transactions",
    "values_of",
]

"""What a program that hosts PBVs needs beside the library: blocks, their bytes, and what feeds them."""

from miner.errors import Damaged
from miner.questions.baselines import baseline_window
from miner.scan.memory import memory_wanted
from miner.search.control import thread_count
from miner.store import format_1, stored
from miner.store.block import Block, Range, aligned_stop, cut, merge_point, merge_ranges
from miner.store.budget import MIN_BYTES, MIN_COLUMNS, Budget
from miner.store.catalog import Catalog
from miner.store.columns import Columns, Parts, join
from miner.store.compression import compress
from miner.store.contents import FieldContents, field_contents
from miner.store.intervals import Interval
from miner.store.schedules import compression_count

__all__ = [
    "MIN_BYTES",
    "MIN_COLUMNS",
    "Block",
    "Budget",
    "Catalog",
    "Columns",
    "Damaged",
    "FieldContents",
    "Interval",
    "Parts",
    "Range",
    "aligned_stop",
    "baseline_window",
    "compress",
    "compression_count",
    "cut",
    "field_contents",
    "format_1",
    "join",
    "memory_wanted",
    "merge_point",
    "merge_ranges",
    "stored",
    "thread_count",
]

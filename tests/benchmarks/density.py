"""The least budget that keeps a data set exact, beside the same columns as Parquet with zstd at level 3."""

import io
from statistics import geometric_mean

import numpy as np
import pyarrow.parquet as pq

from miner.host import MIN_BYTES
from tests.benchmarks import datasets
from tests.benchmarks.measuring import table

SETS = ("T10I4D100K", "retail", "Complete Journey", "Online Retail", "app_events")
PARTITIONS = (1, 10, 100)


def density(folder):
    row = table("The least exact budget", "Data", "Parquet bytes", *(f"Partitions: {n}" for n in PARTITIONS))
    ratios = []
    for name in datasets.present(folder, SETS):
        whole = datasets.whole_baskets(folder, name)
        pq.write_table(whole, parquet := io.BytesIO(), compression="zstd", compression_level=3)
        columns, size = datasets.columns_of_whole(whole), parquet.tell()
        ratios.append([least_budget(columns, partitions, size) / size for partitions in PARTITIONS])
        row(name, size, *(f"{ratio:.2f}" for ratio in ratios[-1]))
    row("Geometric mean", "", *(f"{geometric_mean(column):.2f}" for column in zip(*ratios, strict=True)))


def least_budget(columns, partitions, guess):
    """Within 2%. Records are dealt out by sequence id, or else in turn. Three partitions stand for all."""
    places = (columns.sequences if columns.sequences.any() else np.arange(columns.size)) % partitions
    total = 0
    for partition in range(tried := min(partitions, 3)):
        its_columns = columns.take(np.flatnonzero(places == partition))
        low, high = max(guess / partitions / 4, MIN_BYTES), guess / partitions * 8
        while high > 1.02 * low:
            middle = (low * high) ** 0.5
            fits = not datasets.of_columns(its_columns, max_bytes=int(middle)).compressions
            low, high = (low, middle) if fits else (middle, high)
        total += high
    return total * partitions / tried

"""The least budget that keeps a data set exact, beside the same columns as Parquet with zstd at level 3."""

import io
import json
import zlib
from statistics import geometric_mean

import numpy as np
import pyarrow.parquet as pq

from miner.host import MIN_BYTES, NamePool
from tests.benchmarks import datasets
from tests.benchmarks.measuring import table
from tests.benchmarks.streaming import kafka
from worker.kafka.connection import produce

SETS = ("T10I4D100K", "retail", "Complete Journey", "Online Retail", "app_events")
PARTITIONS = (1, 10, 100)
AIM = 1.3


def density(folder):
    row = table("The least exact budget", "Data", "Parquet bytes", *(f"Partitions: {n}" for n in PARTITIONS))
    ratios = []
    for name in datasets.present(folder, SETS):
        whole = datasets.whole_baskets(folder, name)
        columns, size = datasets.columns_of_whole(whole), _parquet_bytes(whole)
        ratios.append([least_budget(columns, partitions, size) / size for partitions in PARTITIONS])
        row(name, size, *(f"{ratio:.2f}" for ratio in ratios[-1]))
    row("Geometric mean", "", *(f"{geometric_mean(column):.2f}" for column in zip(*ratios, strict=True)))


def density_on_kafka(folder):
    """A worker reads each set in 1.3 times its size, and another then restores it."""
    row = table("In 1.3 times Parquet's bytes", "Data", "Partitions", "Exact", "Held", "Held after a restart")
    with kafka() as deploy:
        for name in datasets.present(folder, SETS):
            size = _parquet_bytes(whole := datasets.whole_baskets(folder, name))
            for partitions in PARTITIONS[1:]:
                with deploy(partitions=partitions) as deployment:
                    _send(deployment, whole)
                    (exact, held), (_, again) = (
                        _read(deployment, int(AIM * size), len(whole)) for _ in range(2)
                    )
                    row(
                        name,
                        partitions,
                        "yes" if exact else "no",
                        f"{held / size:.2f}",
                        f"{again / size:.2f}",
                    )


def _parquet_bytes(whole):
    pq.write_table(whole, parquet := io.BytesIO(), compression="zstd", compression_level=3)
    return parquet.tell()


def _send(deployment, whole):
    for number, one in enumerate(whole.to_pylist()):
        record = {"items": one["items"], "timestamp": one.get("time", 0), "sequence": one.get("sequence")}
        place = number if record["sequence"] is None else zlib.crc32(str(record["sequence"]).encode())
        value, partition = json.dumps(record, default=str), place % deployment.partitions
        produce(deployment.producer, deployment.topics.input, value=value, partition=partition)
    deployment.producer.flush()


def _read(deployment, budget, records):
    worker = deployment.start("--memory", str(budget))
    deployment.client.query("status", timeout="5m")
    deployment.wait_for_checkpoint()
    status = deployment.client.query("status")
    assert status["transactions"] == records
    worker.stop()
    return status["exact"], sum(partition["bytes"] for partition in status["results"])


def least_budget(columns, partitions, guess):
    """Within 2%. Records are dealt out by sequence id, or else in turn. Three partitions stand for all."""
    places = (columns.sequences if columns.sequences.any() else np.arange(columns.size)) % partitions
    total = 0
    for partition in range(tried := min(partitions, 3)):
        its_columns = columns.take(np.flatnonzero(places == partition))
        low, high = max(guess / partitions / 4, MIN_BYTES), guess / partitions * 8
        while high > 1.02 * low:
            middle = (low * high) ** 0.5
            fits = not datasets.of_columns(
                its_columns, max_bytes=int(middle), sharers=NamePool().sharers(partitions)
            ).compressions
            low, high = (low, middle) if fits else (middle, high)
        total += high
    return total * partitions / tried

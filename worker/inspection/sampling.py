"""Takes a sample of a topic or a file, as what each record holds at each path."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field

import msgspec
from confluent_kafka import Message, TopicPartition

from miner.lazy import lazy
from worker.errors import Unavailable
from worker.files import headers
from worker.files.grid import Grid
from worker.kafka.cluster import Cluster
from worker.kafka.connection import Connection, is_end, poll_batch
from worker.records.decoder import Raw
from worker.records.fields import KEY, Fields
from worker.records.paths import leaves

SAMPLE_RECORDS = 10_000
PATIENCE_S = 10
_SAMPLE_BYTES = 64 << 20


@dataclass
class Sampled:
    """One path's values, as text, by the number of their record."""

    path: str
    values: dict[int, list[str]] = field(default_factory=lambda: defaultdict(list))
    is_list: bool = False

    @lazy
    def counts(self) -> Counter[str]:
        return Counter(value for values in self.values.values() for value in values)


@dataclass
class Sample:
    size: int = 0
    unreadable: int = 0
    paths: dict[str, Sampled] = field(default_factory=dict)

    def add(self, path: str, value: object, is_list: bool = False) -> None:
        """To the record that is being read."""
        sampled = self.paths.setdefault(path, Sampled(path))
        sampled.is_list |= is_list
        if value is not None and value != "":
            sampled.values[self.size].append(
                value if isinstance(value, str) else msgspec.json.encode(value).decode()
            )


def sample_json(values: Raw, keys: Raw = ()) -> Sample:
    sample = Sample()
    for index, value in enumerate(values):
        try:
            found = list(leaves(msgspec.json.decode(value or b"")))
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            sample.unreadable += value is not None
            continue
        for path, leaf, is_list in found:
            if path or is_list:  # a bare list is a basket
                sample.add(path or Fields.items, leaf, is_list)
        if keys and (key := keys[index]):
            sample.add(KEY, key.decode(errors="backslashreplace"))
        sample.size += 1
    return sample


def sample_grid(grid: Grid) -> Sample:
    """Without a header, columns go by their numbers."""
    top = grid.names or headers.usual_header(grid.head) or headers.widest_row(grid.head)
    names = top.cells if top is grid.names or not headers.holds_data(top) else []
    sample = Sample()
    for line, cells in grid.rows(grid.lines[: SAMPLE_RECORDS + top.line]):
        if line >= top.line + bool(names) and sample.size < SAMPLE_RECORDS:
            for place, cell in enumerate(cells):
                is_named = place < len(names) and names[place] and names.count(names[place]) == 1
                sample.add(names[place] if is_named else str(place + 1), cell, place in grid.list_places)
            sample.size += 1
    return sample


def newest_messages(connection: Connection, topic: str, group: str) -> Sequence[Message]:
    """The last of each partition. The consumer joins no group, commits nothing and creates no topic."""
    cluster = Cluster(connection)
    cluster.require(topic, "Name it with --topic.")
    starts, ends = cluster.starts(topic), cluster.ends(topic)
    ends = {partition: end for partition, end in ends.items() if end > starts[partition]}
    each, deadline = max(SAMPLE_RECORDS // max(len(ends), 1), 1), time.monotonic() + PATIENCE_S
    required = {
        "auto.offset.reset": "earliest",
        "enable.partition.eof": True,
        "allow.auto.create.topics": False,
    }
    found, size_bytes = list[Message](), 0
    with closing(connection.consumer(group, required, {"fetch.wait.max.ms": 50})) as consumer:
        consumer.assign([TopicPartition(topic, at, max(starts[at], end - each)) for at, end in ends.items()])
        while ends and size_bytes < _SAMPLE_BYTES and time.monotonic() < deadline:
            for message in poll_batch(consumer, SAMPLE_RECORDS, 0.1):
                partition, offset = message.partition() or 0, message.offset() or 0
                if (error := message.error()) and not is_end(message):
                    raise Unavailable(f"Cannot read {topic}: {error.str()}.")
                if not error and offset < ends.get(partition, 0):
                    found.append(message)
                    size_bytes += len(message)
                if error or offset + 1 >= ends.get(partition, 0):
                    ends.pop(partition, None)
    return sorted(found, key=lambda message: (message.partition(), message.offset()))

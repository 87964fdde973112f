"""Turns polled records into columns for each partition. Ingest and replay both read through this."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from confluent_kafka import Message

from miner.arrays import Int64s, run_bounds
from miner.host import Columns
from worker.kafka.connection import is_end
from worker.records.decoder import Rejection
from worker.records.messages import MessageDecoder
from worker.records.survey import Survey
from worker.settings import Settings

BATCH_RECORDS = 8000
# Explicit offsets and no reset, since a reset would skip expired records with only a log line.
CONSUMER = {"auto.offset.reset": "error", "enable.partition.eof": True}


class Gain(NamedTuple):
    """One partition's new columns, and the offset up to which it has now been read."""

    columns: Columns
    stop: int
    rejected: Sequence[int] = ()  # offsets, of which those outside the gain do not count


class Batch(NamedTuple):
    gains: dict[int, Gain]
    rejected: list[tuple[Message, Rejection]]
    errors: list[Message]
    records: list[Message]


class BatchReader:
    def __init__(self, settings: Settings, keep_waiting: Callable[[], bool]) -> None:
        """`keep_waiting` is asked while the schema registry is down."""
        registry, topic = settings.schema_registry, settings.topics.input
        self._decoder = MessageDecoder(settings.fields, registry, topic, keep_waiting)

    def read(self, messages: list[Message], positions: dict[int, int]) -> Batch:
        """Keeps what lies at or after each partition's position. Other partitions are ignored."""
        records, events = messages, []
        if any(map(Message.error, messages)):
            records = [message for message in messages if not message.error()]
            events = list(filter(Message.error, messages))
        partitions, offsets = _numbers(Message.partition, records), _numbers(Message.offset, records)
        columns, _, rejections = self._decoder.decode(records)
        accepted = columns.offsets
        columns = columns._replace(offsets=offsets[accepted])
        # The end event also moves a partition past transaction markers and aborted records.
        stops = {event.partition(): event.offset() or 0 for event in events if is_end(event)}
        changes = run_bounds(partitions)[1:] - 1
        for partition, offset in zip(partitions[changes].tolist(), offsets[changes].tolist(), strict=True):
            stops[partition] = max(stops.get(partition, 0), offset + 1)
        gains, owners = {}, partitions[accepted]
        refused = np.array([rejection.index for rejection in rejections], np.int64)
        for partition, position in positions.items():
            if stops.get(partition, 0) > position:
                chosen = np.flatnonzero((owners == partition) & (columns.offsets >= position))
                refusals = offsets[refused[partitions[refused] == partition]].tolist()
                gains[partition] = Gain(columns.take(chosen), stops[partition], refusals)
        rejected = [
            (records[rejection.index], rejection)
            for rejection in rejections
            if offsets[rejection.index] >= positions.get(partitions[rejection.index], np.inf)
        ]
        return Batch(gains, rejected, [event for event in events if not is_end(event)], records)

    def survey(self, records: list[Message]) -> Survey:
        return self._decoder.survey(records)


def _numbers(read: Callable[[Any], Any], records: Iterable[Any]) -> Int64s:
    return np.fromiter(map(read, records), np.int64)

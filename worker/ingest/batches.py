"""Turns polled records into columns for each partition. Ingest and replay both read through this."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from confluent_kafka import Message

from miner.arrays import Int64s, run_bounds
from miner.store.columns import Columns
from worker.kafka.connection import is_end
from worker.records.decoder import Decoder, Rejection
from worker.settings import Settings

BATCH_RECORDS = 8000
# Explicit offsets and no reset, since a reset would skip expired records with only a log line.
CONSUMER = {"auto.offset.reset": "error", "enable.partition.eof": True}


class Gain(NamedTuple):
    """One partition's new columns, and the offset up to which it has now been read."""

    columns: Columns
    stop: int


class Batch(NamedTuple):
    gains: dict[int, Gain]
    rejected: list[tuple[Message, Rejection]]
    errors: list[Message]
    records: list[Message]


class BatchReader:
    def __init__(self, settings: Settings, keep_waiting: Callable[[], bool]) -> None:
        """`keep_waiting` is asked while the schema registry is down."""
        self._decoder = Decoder(settings.fields)
        self._registry = None
        if settings.schema_registry:
            from worker.records.registry import Registry

            self._registry = Registry(settings.schema_registry, keep_waiting)

    def read(self, messages: list[Message], positions: dict[int, int]) -> Batch:
        """Keeps what lies at or after each partition's position. Other partitions are ignored."""
        records, events = messages, []
        if any(map(Message.error, messages)):
            records = [message for message in messages if not message.error()]
            events = list(filter(Message.error, messages))
        partitions, offsets = _numbers(Message.partition, records), _numbers(Message.offset, records)
        columns, rejections = self._decode(records)
        accepted = columns.offsets
        columns = columns._replace(offsets=offsets[accepted])
        # The end event also moves a partition past transaction markers and aborted records.
        stops = {event.partition(): event.offset() or 0 for event in events if is_end(event)}
        changes = run_bounds(partitions)[1:] - 1
        for partition, offset in zip(partitions[changes].tolist(), offsets[changes].tolist(), strict=True):
            stops[partition] = max(stops.get(partition, 0), offset + 1)
        gains, owners = {}, partitions[accepted]
        for partition, position in positions.items():
            if stops.get(partition, 0) > position:
                chosen = np.flatnonzero((owners == partition) & (columns.offsets >= position))
                gains[partition] = Gain(columns.take(chosen), stops[partition])
        rejected = [
            (records[rejection.index], rejection)
            for rejection in rejections
            if offsets[rejection.index] >= positions.get(partitions[rejection.index], np.inf)
        ]
        return Batch(gains, rejected, [event for event in events if not is_end(event)], records)

    def _decode(self, records: list[Message]) -> tuple[Columns, list[Rejection]]:
        values: Sequence[bytes | None] = list(map(Message.value, records))
        unreadable: dict[int, Rejection] = {}
        if self._registry:
            values, unreadable = self._registry.to_json(values)
        keys = list(map(Message.key, records)) if self._decoder.needs_keys else None
        columns, timed, rejections = self._decoder.decode(values, keys)
        if not timed.all():
            stamps_ms = np.fromiter([record.timestamp()[1] for record in records], np.int64)[columns.offsets]
            columns = columns._replace(
                times=np.where(timed, columns.times, stamps_ms.clip(0, 1 << 48) * 1000)
            )
        return columns, [unreadable.get(rejection.index, rejection) for rejection in rejections]


def _numbers(read: Callable[[Any], Any], records: Iterable[Any]) -> Int64s:
    return np.fromiter(map(read, records), np.int64)

"""Reads a range of the input again, to answer exactly or to rebuild a damaged block."""

import re
from collections.abc import Callable, Iterator

import numpy as np
from confluent_kafka import KafkaError, TopicPartition

from miner.errors import Cancelled
from miner.host import Range
from worker.ingest.batches import BATCH_RECORDS, CONSUMER, BatchReader, Gain
from worker.kafka.connection import poll_batch
from worker.settings import Settings


class Expired(Exception):
    """Retention removed the records while they were being read."""


class Replayer:
    def __init__(self, settings: Settings, keep_going: Callable[[], bool]) -> None:
        self._topic, self._keep_going = settings.topics.input, keep_going
        self._reader = BatchReader(settings, keep_going)
        self._consumer = settings.connection.consumer(
            settings.topics.group("ingest"), CONSUMER, {"fetch.wait.max.ms": 10}
        )

    def read(self, partition: int, extent: Range) -> Iterator[Gain]:
        """Consecutive gains up to the extent's end. Rejected records are skipped, as they were before."""
        position, stop = extent
        if position < stop:
            self._consumer.assign([TopicPartition(self._topic, partition, position)])
        while position < stop:
            if not self._keep_going():
                raise Cancelled
            batch = self._reader.read(poll_batch(self._consumer, BATCH_RECORDS, 0.1), {partition: position})
            if gain := batch.gains.get(partition):
                position = min(gain.stop, stop)
                yield Gain(
                    gain.columns.take(np.flatnonzero(gain.columns.offsets < stop)), position, gain.rejected
                )
            if position < stop and any(map(is_out_of_range, (event.error() for event in batch.errors))):
                raise Expired

    def close(self) -> None:
        self._consumer.close()


def is_out_of_range(error: KafkaError | None) -> bool:
    return error is not None and error.code() == KafkaError._AUTO_OFFSET_RESET


def truncation_point(error: KafkaError) -> int | None:
    """Where the log was cut, if it was. Only the error's text tells that from expiry."""
    found = re.search(r"broker end offset is (\d+)", error.str())
    return int(found[1]) if found else None

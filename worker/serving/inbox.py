"""Reads the request topic, and commits an offset only once every request before it has been answered.

A request that kills its worker comes first for the next one. So before the first request of a partition
runs, the attempt is counted in the committed offset's metadata. On a repeat it runs without the requests
behind it, and after `MAX_ATTEMPTS` it does not run at all.
"""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from worker.errors import Unavailable
from worker.kafka.connection import Connection, poll_batch
from worker.kafka.topics import Topics

log = logging.getLogger("pbv.requests")

MAX_ATTEMPTS = 3

_BATCH = 16
_COMMIT_EVERY_S = 0.1


class Delivery(NamedTuple):
    message: Message
    attempt: int = 1


@dataclass
class _Progress:
    next_offset: int
    committed: int
    unanswered: set[int] = field(default_factory=set)
    held: list[Message] | None = None  # those behind a suspect

    @property
    def safe_offset(self) -> int:
        return min(self.unanswered, default=self.next_offset)


class Inbox:
    """One thread calls it."""

    def __init__(self, connection: Connection, topics: Topics) -> None:
        self.joined = False
        self._topic, self._group = topics.requests, topics.group("requests")
        self._progress: dict[int, _Progress] = {}
        self._paused = False
        self._committed_at = 0.0
        self._consumer = connection.consumer(self._group, {"auto.offset.reset": "earliest"})
        self._consumer.subscribe([self._topic], self._on_assign, self._on_revoke, self._on_lost)

    def poll(self, timeout_s: float, room: bool) -> list[Delivery]:
        """Without room, requests wait in the topic."""
        deliveries = self._commit()
        self._pause(not room or any(len(p.held or ()) > _BATCH for p in self._progress.values()))
        for message in poll_batch(self._consumer, _BATCH, 0 if deliveries else timeout_s):
            if error := message.error():
                self._on_error(error)
            else:
                deliveries += self._receive(message)
        return deliveries

    def answered(self, message: Message) -> None:
        if progress := self._progress.get(message.partition() or 0):
            progress.unanswered.discard(message.offset() or 0)

    def close(self) -> None:
        self._consumer.close()

    def _receive(self, message: Message) -> list[Delivery]:
        partition, offset, attempt = message.partition() or 0, message.offset() or 0, 1
        if (progress := self._progress.get(partition)) is None:
            attempt = self._count_attempt(partition, offset)
            progress = self._progress[partition] = _Progress(offset, offset, held=[] if attempt > 1 else None)
        progress.unanswered.add(offset)
        progress.next_offset = offset + 1
        if progress.held is not None and attempt == 1:
            progress.held.append(message)
            return []
        return [Delivery(message, attempt)]

    def _count_attempt(self, partition: int, offset: int) -> int:
        attempt = 1
        with suppress(KafkaException):
            (committed,) = self._consumer.committed([TopicPartition(self._topic, partition)], timeout=5)
            if committed.offset == offset and (committed.metadata or "").isdecimal():
                attempt += int(committed.metadata or 0)
            self._consumer.commit(
                offsets=[TopicPartition(self._topic, partition, offset, str(attempt))], asynchronous=False
            )
        return attempt

    def _commit(self) -> list[Delivery]:
        """Returns the requests that were held behind a suspect which has now been answered."""
        released: list[Delivery] = []
        if time.monotonic() - self._committed_at < _COMMIT_EVERY_S:
            return released
        self._committed_at = time.monotonic()
        for partition, progress in self._progress.items():
            if progress.safe_offset > progress.committed:
                progress.committed = progress.safe_offset
                self._store(partition, wait=progress.held is not None)
                released += map(Delivery, progress.held or ())
                progress.held = None
        return released

    def _store(self, partition: int, wait: bool) -> None:
        offsets = [TopicPartition(self._topic, partition, self._progress[partition].safe_offset)]
        with suppress(KafkaException):  # a failed commit only means that some replies come twice
            self._consumer.commit(offsets=offsets, asynchronous=not wait)  # type: ignore[call-overload]

    def _pause(self, paused: bool) -> None:
        if paused != self._paused:
            self._paused = paused
            (self._consumer.pause if paused else self._consumer.resume)(self._consumer.assignment())

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        consumer.incremental_assign(partitions)
        (consumer.pause if self._paused else consumer.resume)(partitions)
        self.joined = True

    def _on_revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        for partition in self._progress.keys() & {one.partition for one in partitions}:
            self._store(partition, wait=False)  # this also clears the count of attempts: we did not die
        self._on_lost(consumer, partitions)

    def _on_lost(self, _consumer: Consumer, partitions: list[TopicPartition]) -> None:
        for partition in partitions:
            self._progress.pop(partition.partition, None)

    def _on_error(self, error: KafkaError) -> None:
        if error.code() in (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED):
            raise Unavailable(
                f"Kafka refuses access. Grant Read on the topic {self._topic} and the group {self._group}."
            )
        log.warning("Reading %s: %s", self._topic, error.str())

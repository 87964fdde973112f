"""Reads the request topic, and commits an offset only once every request before it has been answered.

A request that kills its worker stays uncommitted, so sooner or later it is the first of its partition. Before
such a first request runs, the attempt is counted in the committed offset's metadata. Whatever ran beside
the culprit is counted too, so the last attempt runs alone in the worker. Only if the worker dies then is the
request refused.
"""

import logging
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from worker.clock import Clock
from worker.errors import Unavailable
from worker.kafka.connection import Connection, close_member, poll_batch
from worker.kafka.topics import Topics

log = logging.getLogger("pbv.requests")

MAX_ATTEMPTS = 3

_BATCH = 256
_COMMIT_EVERY_S = 0.1


class Delivery(NamedTuple):
    message: Message
    attempt: int = 0  # counted only for the first request of a partition


@dataclass
class _Progress:
    next_offset: int
    committed: int
    unanswered: set[int] = field(default_factory=set)

    @property
    def safe_offset(self) -> int:
        return min(self.unanswered, default=self.next_offset)


def request_consumer(connection: Connection, topics: Topics) -> Consumer:
    return connection.consumer(topics.group("requests"), {"auto.offset.reset": "earliest"})


class Inbox:
    """One thread calls its methods."""

    def __init__(self, consumer: Consumer, topics: Topics, clock: Clock = time.monotonic) -> None:
        self.joined = False
        self.assigned: frozenset[int] = frozenset()  # other threads may read these two
        self.rebalances = 0
        self.held_back = False  # another thread may set this, to have the worker to itself once `is_quiet`
        self._consumer, self._clock = consumer, clock
        self._topic, self._group = topics.requests, topics.group("requests")
        self._progress: dict[int, _Progress] = {}
        self._held: deque[Delivery] = deque()  # a last attempt first, if there is one
        self._handed_out = 0
        self._alone = False
        self._paused = False
        self._committed_at = 0.0
        consumer.subscribe([self._topic], self._on_assign, self._on_revoke, self._on_lost)

    @property
    def wants_quiet(self) -> bool:
        """Whether a last attempt runs, or waits to."""
        return self._alone or bool(self._held)

    @property
    def is_quiet(self) -> bool:
        """Whether no request runs, and none will while `held_back` stays set."""
        return self._paused and not self._held and not self._handed_out

    def poll(self, timeout_s: float, room: bool) -> list[Delivery]:
        """Without room, requests wait in the topic."""
        if self._clock() - self._committed_at >= _COMMIT_EVERY_S:
            self._commit(wait=False)
        self._pause(not room or self.held_back or len(self._held) >= _BATCH)
        for message in poll_batch(self._consumer, _BATCH, timeout_s):
            if error := message.error():
                self._on_error(error)
            else:
                self._receive(message)
        return self._release()

    def answered(self, message: Message) -> None:
        self._handed_out -= 1
        if progress := self._progress.get(message.partition() or 0):
            progress.unanswered.discard(message.offset() or 0)
        if self._alone:
            self._commit(wait=True)  # or a death soon after would count against it
            self._alone = False

    def close(self) -> None:
        self._hand_over(set(self._progress))  # so that no callback has anything left to commit
        close_member(self._consumer)

    def _receive(self, message: Message) -> None:
        partition, offset, attempt = message.partition() or 0, message.offset() or 0, 0
        if (progress := self._progress.get(partition)) is None:
            attempt = self._attempts_so_far(partition, offset) + 1
            progress = self._progress[partition] = _Progress(offset, offset)
        progress.unanswered.add(offset)
        progress.next_offset = offset + 1
        (self._held.appendleft if attempt == MAX_ATTEMPTS else self._held.append)(Delivery(message, attempt))

    def _release(self) -> list[Delivery]:
        released = []
        while self._held and not self._alone:
            message, attempt = self._held[0]
            if attempt == MAX_ATTEMPTS:
                if self._handed_out:
                    break
                self._commit(wait=True)
                self._alone = True
            if 0 < attempt <= MAX_ATTEMPTS:
                self._store(message.partition() or 0, wait=True, attempts=attempt)
            self._handed_out += 1
            released.append(self._held.popleft())
        return released

    def _attempts_so_far(self, partition: int, offset: int) -> int:
        with suppress(KafkaException):
            (committed,) = self._consumer.committed([TopicPartition(self._topic, partition)], timeout=5)
            if committed.offset == offset and (committed.metadata or "").isdecimal():
                return int(committed.metadata or 0)
        return 0

    def _commit(self, wait: bool) -> None:
        self._committed_at = self._clock()
        for partition, progress in self._progress.items():
            if (safe_offset := progress.safe_offset) > progress.committed:
                progress.committed = safe_offset
                self._store(partition, wait)

    def _store(self, partition: int, wait: bool, attempts: int = 0) -> None:
        place = TopicPartition(self._topic, partition, self._progress[partition].safe_offset, str(attempts))
        with suppress(KafkaException):  # a failed commit only means that some replies come twice
            self._consumer.commit(offsets=[place], asynchronous=not wait)  # type: ignore[call-overload]

    def _hand_over(self, partitions: set[int]) -> None:
        for partition in self._progress.keys() & partitions:
            self._store(partition, wait=False)  # this also clears the count of attempts: we did not die
            del self._progress[partition]

    def _pause(self, paused: bool) -> None:
        if paused != self._paused:
            self._paused = paused
            (self._consumer.pause if paused else self._consumer.resume)(self._consumer.assignment())

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        consumer.incremental_assign(partitions)
        (consumer.pause if self._paused else consumer.resume)(partitions)
        self.joined = True
        self._note_assigned(self.assigned | {one.partition for one in partitions})

    def _on_revoke(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self._hand_over({one.partition for one in partitions})
        self._on_lost(consumer, partitions)

    def _on_lost(self, _consumer: Consumer, partitions: list[TopicPartition]) -> None:
        for partition in partitions:
            self._progress.pop(partition.partition, None)
        self._held = deque(held for held in self._held if held.message.partition() in self._progress)
        self._note_assigned(self.assigned - {one.partition for one in partitions})

    def _note_assigned(self, assigned: frozenset[int]) -> None:
        self.assigned = assigned
        self.rebalances += 1

    def _on_error(self, error: KafkaError) -> None:
        if error.code() in (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED):
            raise Unavailable(
                f"Kafka refuses access. Grant Read on the topic {self._topic} and the group {self._group}."
            )
        log.warning("Reading %s: %s", self._topic, error.str())

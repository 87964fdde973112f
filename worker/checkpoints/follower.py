"""Reads the checkpoint topic from its start, for ever. Restoring is just the first part of that."""

import logging
from collections.abc import Callable

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from worker.checkpoints.format import parse_key
from worker.checkpoints.notes import decode_note
from worker.checkpoints.state import State
from worker.errors import Unavailable
from worker.kafka.connection import Connection, is_end, poll_batch
from worker.kafka.topics import Topics
from worker.monitoring.progress import Progress

log = logging.getLogger("pbv.checkpoints")

_TIDYINGS_A_BUDGET = 64  # and one whenever the topic falls quiet


def checkpoint_consumer(connection: Connection, topics: Topics, partitions: int) -> Consumer:
    required = {"enable.partition.eof": True, "auto.offset.reset": "earliest"}
    consumer = connection.consumer(topics.group("ingest"), required, {"max.partition.fetch.bytes": 4 << 20})
    # Looking the start up would take a new consumer half a second.
    consumer.assign([TopicPartition(topics.checkpoints, number, 0) for number in range(partitions)])
    return consumer


class Follower:
    def __init__(
        self, consumer: Consumer, progress: Progress, topic: str, state: State, budget_bytes: int = 0
    ) -> None:
        """`progress` has the clock. Given the budget, it has the blocks share their names."""
        self.positions: dict[int, int] = {}
        self.stepped_back = False  # the topic has lost records that were read
        self._consumer, self._progress, self._topic, self._state = consumer, progress, topic, state
        self._ends_seen: dict[int, int] = {}
        self._awaited: dict[int, int] = {}
        self._budget_bytes, self._untidy_bytes = budget_bytes, 0

    def step(self) -> None:
        for message in (messages := poll_batch(self._consumer, 16, timeout_s=0.1)):
            with self._state.changed:
                if is_end(message):
                    self._ends_seen[message.partition() or 0] = message.offset() or 0
                elif error := message.error():
                    self._on_error(error)
                else:
                    self._read(message)
                    self._advance(message.partition() or 0, (message.offset() or 0) + 1)
                self._state.followed_to_the_end = self.has_caught_up(self.positions)
                self._state.changed.notify_all()
        self._state.forget_overtaken()
        tolerated = self._budget_bytes / _TIDYINGS_A_BUDGET if messages else 0
        if self._budget_bytes and self._untidy_bytes > tolerated:
            self._untidy_bytes = 0
            self._state.names.tidy(self._state.history(), len(self._state.ends), self._budget_bytes)

    def has_caught_up(self, ends: dict[int, int]) -> bool:
        """Whether it has been at the topic's real end, at or after these offsets.

        Merely passing them is not enough: the log cleaner may have removed a block before them because of
        one that was written after them.
        """
        return all(self._ends_seen.get(partition, -1) >= end for partition, end in ends.items())

    def catch_up(self, ends: dict[int, int], keep_going: Callable[[], bool]) -> bool:
        """Returns False if told to stop first."""
        with self._state.changed:
            self._awaited = ends
            while keep_going():
                if self._state.changed.wait_for(lambda: self.has_caught_up(ends), timeout=0.1):
                    return True
        return False

    def close(self) -> None:
        self._consumer.close()

    def _read(self, message: Message) -> None:
        key = message.key() or b""
        if parsed := parse_key(key):
            self._state.ledger(parsed[0].partition).read(*parsed, message.value())
            self._untidy_bytes += len(message) * parsed[0].sealed
        elif note := decode_note(key, message.value() or b""):
            self._state.note(note)
        else:
            log.warning("Offset %s of %s is not a checkpoint. It is ignored.", message.offset(), self._topic)

    def _advance(self, partition: int, position: int) -> None:
        self.stepped_back |= position <= self.positions.get(partition, 0)
        self.positions[partition] = position
        if position <= self._awaited.get(partition, 0):
            self._progress.made()
        # The end event needs an empty fetch, which a busy topic never gives. But every fetch names the end.
        watermarks = self._consumer.get_watermark_offsets(TopicPartition(self._topic, partition), cached=True)
        if 0 <= watermarks[1] <= position:
            self._ends_seen[partition] = position

    def _on_error(self, error: KafkaError) -> None:
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise Unavailable(f"Kafka refuses to let this worker read {self._topic}. Grant Read on it.")
        log.warning("Reading %s: %s", self._topic, error.str())

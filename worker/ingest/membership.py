"""Holds this worker's place in the group that deals out the input's partitions.

It reads no records. A consumer of its own does, so no restore, replay or outage can cost the membership.
"""

import logging
import time
from contextlib import suppress

from confluent_kafka import OFFSET_END, Consumer, KafkaError, KafkaException, TopicPartition

from worker.checkpoints.state import State
from worker.errors import Unavailable
from worker.kafka.connection import Connection
from worker.kafka.topics import Topics

log = logging.getLogger("pbv.ingest")

_COMMIT_EVERY_S = 1.0


class Membership:
    def __init__(self, connection: Connection, topics: Topics, state: State) -> None:
        self.assigned: frozenset[int] = frozenset()
        self.joined = False
        self._topic, self._group, self._state = topics.input, topics.group("ingest"), state
        self._committed_at = 0.0
        self._consumer = connection.consumer(self._group, {}, {"topic.metadata.refresh.interval.ms": 3000})
        self._consumer.subscribe([self._topic], self._on_assign, self._on_revoke, self._on_revoke)

    def step(self) -> None:
        message = self._consumer.poll(0.1)
        if message is not None and (error := message.error()):
            if error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                raise Unavailable(f"Kafka refuses access to the group {self._group}. Grant Read on it.")
            log.warning("In the group %s: %s", self._group, error.str())
        if time.monotonic() - self._committed_at >= _COMMIT_EVERY_S:
            self._commit()

    def close(self) -> None:
        self._commit()
        self._consumer.close()

    def _commit(self) -> None:
        self._committed_at = time.monotonic()
        offsets = [
            TopicPartition(self._topic, number, self._state.ledger(number).end) for number in self.assigned
        ]
        if offsets:
            with suppress(
                KafkaException
            ):  # commits fail during ordinary rebalances, and nothing relies on them
                self._consumer.commit(offsets=offsets, asynchronous=True)

    def _on_assign(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        for partition in partitions:
            partition.offset = OFFSET_END
        consumer.incremental_assign(partitions)
        consumer.pause(partitions)
        self.assigned |= {partition.partition for partition in partitions}
        self.joined = True

    def _on_revoke(self, _consumer: Consumer, partitions: list[TopicPartition]) -> None:
        self.assigned -= {partition.partition for partition in partitions}

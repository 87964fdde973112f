"""Reads the checkpoint topic from its start, for ever. Restoring is just the first part of that."""

import logging
from collections.abc import Callable

from confluent_kafka import OFFSET_BEGINNING, KafkaError, TopicPartition

from worker.checkpoints.format import parse_key
from worker.checkpoints.state import State
from worker.errors import Unavailable
from worker.kafka.cluster import Cluster
from worker.kafka.connection import is_end, poll_batch
from worker.kafka.topics import Topics

log = logging.getLogger("pbv.checkpoints")


class Follower:
    def __init__(self, cluster: Cluster, topics: Topics, state: State) -> None:
        self._cluster, self._topic, self._state = cluster, topics.checkpoints, state
        self._ends_seen: dict[int, int] = {}
        required = {"enable.partition.eof": True, "auto.offset.reset": "earliest"}
        self._consumer = cluster.connection.consumer(
            topics.group("ingest"), required, {"max.partition.fetch.bytes": 4 << 20}
        )
        partitions = range(cluster.partitions(self._topic))
        self._consumer.assign(
            [TopicPartition(self._topic, number, OFFSET_BEGINNING) for number in partitions]
        )

    def step(self) -> None:
        for message in poll_batch(self._consumer, 16, timeout_s=0.1):
            with self._state.changed:
                if is_end(message):
                    self._ends_seen[message.partition() or 0] = message.offset() or 0
                elif error := message.error():
                    self._on_error(error)
                elif parsed := parse_key(message.key() or b""):
                    self._state.ledger(parsed[0].partition).read(*parsed, message.value())
                else:
                    log.warning(
                        "Offset %s of %s is not a checkpoint. It is ignored.", message.offset(), self._topic
                    )
                self._state.changed.notify_all()

    def catch_up(self, keep_going: Callable[[], bool]) -> bool:
        """Waits until the follower has been at the topic's real end. Returns False if told to stop first.

        Merely passing the present end offsets is not enough: the log cleaner may have removed a block
        before them because of one that was written after them.
        """
        ends = self._cluster.ends(self._topic)

        def reached() -> bool:
            return all(self._ends_seen.get(partition, -1) >= end for partition, end in ends.items())

        with self._state.changed:
            while keep_going():
                if self._state.changed.wait_for(reached, timeout=0.1):
                    return True
        return False

    def close(self) -> None:
        self._consumer.close()

    def _on_error(self, error: KafkaError) -> None:
        if error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise Unavailable(f"Kafka refuses to let this worker read {self._topic}. Grant Read on it.")
        log.warning("Reading %s: %s", self._topic, error.str())

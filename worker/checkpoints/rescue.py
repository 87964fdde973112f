"""Writes the history again when the checkpoint topic, its only other copy, has lost it."""

import logging
import time
from collections.abc import Callable

from confluent_kafka import KafkaException

from worker.checkpoints.state import State
from worker.checkpoints.writer import Writer, checkpoint_producer
from worker.errors import Unavailable
from worker.kafka import provision
from worker.kafka.cluster import Cluster
from worker.kafka.topics import Topics
from worker.monitoring.metrics import Metrics

log = logging.getLogger("pbv.checkpoints")

# Whoever deleted the topic may be about to create it, with settings of their own.
_GRACE_S = 3.0
_RETRY_S = 0.2


def write_again(
    cluster: Cluster, topics: Topics, state: State, metrics: Metrics, keep_trying: Callable[[], bool]
) -> None:
    """Every worker does this for all partitions. Copies of a block do no harm: the ledgers sort them out."""
    log.error("The topic %s was deleted or cut short. The history is written again.", topics.checkpoints)
    create_at = time.monotonic() + _GRACE_S
    while keep_trying():
        try:
            if time.monotonic() >= create_at or cluster.partitions(topics.checkpoints):
                provision.create_missing(cluster, topics)
                if _write(cluster, topics, state, metrics, keep_trying):
                    log.info("The history is in %s again.", topics.checkpoints)
                    return
        except (KafkaException, Unavailable) as error:
            log.warning("The history is only in this worker's memory, so keep it running: %s", error)
        time.sleep(_RETRY_S)
    raise Unavailable(f"The worker was stopped before it had written the history to {topics.checkpoints}.")


def _write(
    cluster: Cluster, topics: Topics, state: State, metrics: Metrics, keep_trying: Callable[[], bool]
) -> bool:
    producer, partitions = checkpoint_producer(cluster.connection), cluster.partitions(topics.checkpoints)
    if not partitions:
        return False
    writer = Writer(producer, topics.checkpoints, partitions, state, metrics)
    for note in state.notes():
        writer.write_note(note)
    for block in state.history():
        writer.write(block)
    while keep_trying():
        if writer.flush(_RETRY_S):
            return True
    return False

"""Creates the worker's own topics, and checks those that exist."""

import logging
from typing import NamedTuple

from worker.errors import Incompatible
from worker.kafka.cluster import TIMEOUT_S, Cluster
from worker.kafka.topics import Topics

log = logging.getLogger("pbv.kafka")

_REQUEST_PARTITIONS = 8
_MOST_CHECKPOINT_PARTITIONS = 4
_HOUR_MS = 3_600_000
_COMPACTED = {"cleanup.policy": "compact"}
_FOR_A_DAY = {"retention.ms": str(24 * _HOUR_MS)}
# A restore reads whatever the log cleaner has not reached, and it never touches the active segment.
_SMALL_SEGMENTS = {
    "segment.bytes": str(64 << 20),
    "segment.ms": str(_HOUR_MS),
    "min.cleanable.dirty.ratio": "0.2",
    "max.compaction.lag.ms": str(24 * _HOUR_MS),
    "delete.retention.ms": str(_HOUR_MS),
}


class _Plan(NamedTuple):
    partitions: int
    needed: dict[str, str]
    wished: dict[str, str]


def _plans(topics: Topics, input_partitions: int) -> dict[str, _Plan]:
    checkpoint_partitions = min(input_partitions, _MOST_CHECKPOINT_PARTITIONS)
    return {
        topics.checkpoints: _Plan(checkpoint_partitions, _COMPACTED, _SMALL_SEGMENTS),
        topics.dead_letters: _Plan(1, {}, {}),
        topics.replies: _Plan(1, {}, _FOR_A_DAY),
        topics.requests: _Plan(_REQUEST_PARTITIONS, {}, _FOR_A_DAY),
    }


def create_missing(cluster: Cluster, topics: Topics) -> None:
    """Each gets the input's replication, or the broker's default if the input has one replica."""
    source = cluster.describe(topics.input)
    for topic, plan in _plans(topics, source.partitions).items():
        cluster.ensure(topic, *plan, source.replicas)


def check(cluster: Cluster, topics: Topics) -> None:
    """Refuses topics whose records would expire, and warns of those with too few replicas."""
    if cluster.embedded:
        return
    source = cluster.describe(topics.input)
    for topic, plan in _plans(topics, source.partitions).items():
        for name, needed in plan.needed.items():
            if (found := cluster.setting(topic, name)) != needed:
                raise Incompatible(
                    f"The topic {topic} has {name}={found}, so what it holds would expire. "
                    f"Set it to {needed}, or let the worker create the topic."
                )
    if short := [topic for topic, count in missing_replicas(cluster, topics).items() if count]:
        log.warning(
            "These topics have fewer replicas than the %d of %s, so a broker's loss can take what they hold: "
            "%s. Add replicas with kafka-reassign-partitions.",
            *(source.replicas, topics.input, ", ".join(short)),
        )


def missing_replicas(cluster: Cluster, topics: Topics, timeout_s: float = TIMEOUT_S) -> dict[str, int]:
    """How many replicas each of the worker's topics is short of the input."""
    source = cluster.describe(topics.input, timeout_s)
    return {
        topic: max(source.replicas - cluster.describe(topic, timeout_s).replicas, 0)
        for topic in _plans(topics, source.partitions)
    }

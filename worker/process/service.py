"""The worker: starts its loops in order, and stops them in reverse."""

import gc
import logging
import sys
import time
from contextlib import ExitStack

from worker.checkpoints.follower import Follower
from worker.checkpoints.format import Origin
from worker.checkpoints.state import State, all_blocks
from worker.engine.engine import Engine
from worker.errors import Incompatible
from worker.ingest.ingester import Ingester
from worker.ingest.membership import Membership
from worker.ingest.takeover import empty_pbv
from worker.ingest.watch import Watch
from worker.kafka.cluster import Cluster
from worker.monitoring.endpoints import endpoints
from worker.monitoring.metrics import Metrics
from worker.process.supervisor import Supervisor
from worker.serving.inbox import Inbox, request_consumer
from worker.serving.live import LiveSource
from worker.serving.outbox import Outbox
from worker.serving.server import Server
from worker.settings import Settings
from worker.text import format_size
from worker.warm_up import warm_up

log = logging.getLogger("pbv")

# A request changes threads several times, and each may wait this long for ingest to hand over the GIL.
_SWITCH_INTERVAL_S = 0.0005
_REQUEST_PARTITIONS = 8
_MOST_CHECKPOINT_PARTITIONS = 4
_HOUR_MS = 3_600_000
# A restore reads whatever the log cleaner has not reached, and it never touches the active segment.
_SMALL_SEGMENTS = {
    "segment.bytes": str(64 << 20),
    "segment.ms": str(_HOUR_MS),
    "min.cleanable.dirty.ratio": "0.2",
    "delete.retention.ms": str(_HOUR_MS),
}


class Worker:
    def __init__(self, settings: Settings) -> None:
        self.metrics_port = 0
        self._settings = settings
        self._supervisor = Supervisor()
        self._serving: tuple[Ingester, Inbox] | None = None

    def run(self) -> None:
        """Returns after `stop`, or raises what made a thread die."""
        sys.setswitchinterval(_SWITCH_INTERVAL_S)
        with ExitStack() as running:
            self._start(running)
            while self.not_ready() and not self._supervisor.stopping.wait(0.02):
                pass
            if self._supervisor.keep_going():
                log.info("Ready.")
            self._supervisor.stopping.wait()
        if self._supervisor.failure:
            raise self._supervisor.failure
        log.info("Stopped.")

    def stop(self) -> None:
        self._supervisor.stopping.set()

    def not_ready(self) -> str | None:
        if not self._supervisor.keep_going():
            return "stopping"
        if not self._serving:
            return "compiling kernels or restoring"
        ingester, inbox = self._serving
        return None if ingester.settled and inbox.joined else "joining the consumer groups"

    def _start(self, running: ExitStack) -> None:
        settings, topics, supervisor = self._settings, self._settings.topics, self._supervisor
        cluster = Cluster(settings.connection)
        state = self._prepare(cluster)
        metrics = Metrics(state, 0 if settings.max_columns else settings.memory_bytes)
        probes = {"/healthz": supervisor.problem, "/readyz": self.not_ready}
        self.metrics_port = running.enter_context(
            endpoints(settings.metrics_address, metrics.registry, probes)
        )
        self._introduce(len(state.ends))
        settings.connection.logs_errors = True
        started = time.monotonic()
        follower = Follower(cluster, topics, state)
        running.callback(supervisor.start("follower", follower))
        warm_up(log.info)
        gc.freeze()
        if not follower.catch_up(supervisor.keep_going):
            return
        _log_restored(state, time.monotonic() - started)
        membership = Membership(settings.connection, topics, state)
        running.callback(supervisor.start("membership", membership))
        ingester = Ingester(settings, cluster, state, (membership, follower), metrics, supervisor.keep_going)
        running.callback(supervisor.start("ingest", ingester))
        running.callback(supervisor.start("watch", Watch(cluster, topics.input, state, supervisor.stopping)))
        inbox, outbox = Inbox(request_consumer(settings.connection, topics), topics), Outbox(cluster, topics)
        running.callback(supervisor.start("replies", outbox))
        server = Server(inbox, outbox, Engine(LiveSource(settings, cluster, state), settings.limits), metrics)
        running.callback(supervisor.start("requests", server))
        self._serving = ingester, inbox

    def _prepare(self, cluster: Cluster) -> State:
        """Checks the input and the budget, and creates the worker's own topics."""
        topics = self._settings.topics
        cluster.require(topics.input, "Create it, or name another with --topic.")
        partitions = cluster.ensure(topics.input, 1, {}, {})
        empty_pbv(self._settings, partitions)
        compacted = {"cleanup.policy": "compact"}
        cluster.ensure(
            topics.checkpoints, min(partitions, _MOST_CHECKPOINT_PARTITIONS), compacted, _SMALL_SEGMENTS
        )
        if (
            not cluster.embedded
            and (policy := cluster.setting(topics.checkpoints, "cleanup.policy")) != "compact"
        ):
            raise Incompatible(
                f"The topic {topics.checkpoints} has cleanup.policy={policy}, "
                "so live checkpoints would expire. Set it to compact, or let the worker create the topic."
            )
        cluster.ensure(topics.dead_letters, 1, {}, {})
        cluster.ensure(topics.replies, 1, {}, {"retention.ms": str(24 * _HOUR_MS)})
        cluster.ensure(topics.requests, _REQUEST_PARTITIONS, {}, {"retention.ms": str(24 * _HOUR_MS)})
        return State(Origin(cluster.topic_id(topics.input), self._settings.rule), cluster.ends(topics.input))

    def _introduce(self, partitions: int) -> None:
        settings, topics = self._settings, self._settings.topics
        log.info("Input: %s (%d partitions) at %s.", topics.input, partitions, settings.connection.servers)
        log.info("Requests: %s. Replies: %s. Checkpoints: %s. Dead letters: %s.", *topics.all[1:])
        budget = (
            f"{settings.max_columns:,} columns"
            if settings.max_columns
            else format_size(settings.memory_bytes)
        )
        log.info("Budget: %s, schedule %s, rule %s.", budget, settings.schedule, settings.rule)
        log.info("Metrics: http://%s:%d/metrics", settings.metrics_address[0], self.metrics_port)


def _log_restored(state: State, seconds: float) -> None:
    if blocks := all_blocks(state.snapshot()):
        transactions, size = sum(b.transactions for b in blocks), sum(b.nbytes for b in blocks)
        log.info("Restored %s transactions (%s) in %.1f s.", f"{transactions:,}", format_size(size), seconds)
    else:
        log.info("There is no checkpoint yet. The input is read from its start.")

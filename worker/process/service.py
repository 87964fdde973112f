"""The worker: starts its loops in order, and stops them in reverse."""

import gc
import logging
import math
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from functools import partial

from confluent_kafka import KafkaException

from miner.durations import SIGNALS_EVERY_S
from miner.host import memory_of
from worker.checkpoints.follower import Follower, checkpoint_consumer
from worker.checkpoints.format import Origin
from worker.checkpoints.rescue import write_again
from worker.checkpoints.state import State, all_blocks
from worker.checkpoints.writer import Writer, checkpoint_producer
from worker.engine.engine import Engine
from worker.ingest.batches import CONSUMER, BatchReader
from worker.ingest.dead_letters import DeadLetters
from worker.ingest.ingester import Ingester
from worker.ingest.membership import Membership, group_consumer
from worker.ingest.owner import Owner, check_fields
from worker.ingest.read_ahead import ReadAhead
from worker.ingest.sharing import Sharing, check_budget
from worker.ingest.takeover import Takeover
from worker.ingest.topic_monitor import TopicMonitor
from worker.kafka import provision
from worker.kafka.cluster import Cluster
from worker.monitoring.endpoints import endpoints
from worker.monitoring.metrics import Metrics
from worker.monitoring.progress import Progress
from worker.process.allocator import Trimmer
from worker.process.gauges import Gauges
from worker.process.supervisor import Loop, Supervisor
from worker.serving.inbox import Inbox, request_consumer
from worker.serving.live import LiveSource
from worker.serving.outbox import Outbox
from worker.serving.server import Server
from worker.serving.watcher import Watcher
from worker.settings import Settings
from worker.text import format_size
from worker.warm_up import warm_up

log = logging.getLogger("pbv")

# A request changes threads several times, and each may wait this long for ingest to hand over the GIL.
_SWITCH_INTERVAL_S = 0.0005
_RESCUE_AFTER_A_STOP_S = 20


class Worker:
    """It lives once, unless the checkpoint topic is lost. Then it writes that again and starts anew."""

    def __init__(self, settings: Settings) -> None:
        self.metrics_port = settings.metrics_address[1]
        self.has_joined = False  # until then, ending the process at once loses nothing and delays no one
        self.stopped_at = math.inf
        self._settings = settings
        self._supervisor = Supervisor()
        self._life: _Life | None = None

    def run(self) -> None:
        """Returns after `stop`, or raises what made a thread die."""
        sys.setswitchinterval(_SWITCH_INTERVAL_S)
        while self.stopped_at == math.inf:
            self._life = _Life(self, self._settings, self._supervisor)
            self._life.live()
            self._life, self._supervisor = None, Supervisor()
            gc.unfreeze()
            gc.collect()
        log.info("Stopped.")

    def stop(self) -> None:
        self.stopped_at = min(self.stopped_at, time.monotonic())
        self._supervisor.stopping.set()

    def not_ready(self) -> str | None:
        return life.not_ready() if (life := self._life) else "starting"


class _Life:
    """The clients, the state and the loops, for as long as one checkpoint topic lasts."""

    def __init__(self, worker: Worker, settings: Settings, supervisor: Supervisor) -> None:
        self._worker, self._settings, self._supervisor = worker, settings, supervisor
        self._topics, self._connection = topics, connection = settings.topics, settings.connection
        self._cluster = cluster = Cluster(connection)
        cluster.require(topics.input, topics.remedy_for(topics.input))
        check_budget(settings, cluster.ensure(topics.input, 1, {}, {}))
        provision.create_missing(cluster, topics)
        provision.check(cluster, topics)
        origin = Origin(cluster.describe(topics.input).id, settings.rule)
        self._state = state = State(origin, cluster.ends(topics.input))
        self._progress, self._metrics = Progress(time.monotonic), Metrics()
        self._checkpoint_partitions = cluster.partitions(topics.checkpoints)
        consumer = checkpoint_consumer(connection, topics, self._checkpoint_partitions)
        limit_bytes = 0 if settings.max_columns else settings.memory_bytes
        self._follower = Follower(consumer, self._progress, topics.checkpoints, state, limit_bytes)
        self._monitor = TopicMonitor(
            cluster, topics, state, self._follower, self._progress, supervisor.stopping
        )
        self._gauges = Gauges(state, self._monitor, limit_bytes)
        self._metrics.registry.register(self._gauges)
        self._membership: Membership | None = None
        self._serving: tuple[Ingester, Inbox] | None = None

    def live(self) -> None:
        supervisor = self._supervisor
        with ExitStack() as outlasting, ExitStack() as running:
            self._listen(outlasting)
            running.callback(self._rescue)
            if self._restore(running):
                self._start_serving(running, self._start_ingest(running, outlasting))
            while self.not_ready() and not supervisor.stopping.wait(0.02):
                pass
            if supervisor.keep_going():
                log.info("Ready.")
            while not supervisor.stopping.wait(SIGNALS_EVERY_S):
                pass
        if supervisor.failure and not self._state.checkpoints_lost:
            raise supervisor.failure

    def not_ready(self) -> str | None:
        if self._state.checkpoints_lost:
            return "writing the history again"
        if not self._supervisor.keep_going():
            return "stopping"
        if not self._state.ends_current:
            return f"Kafka does not tell where {self._topics.input} ends"
        if not self._serving:
            return self._progress.task or "compiling kernels"
        ingester, inbox = self._serving
        return None if ingester.settled and inbox.joined else self._progress.task or "joining the groups"

    def _unhealthy(self) -> str | None:
        """While the history is only in memory, nothing calls for a restart."""
        return (
            None if self._state.checkpoints_lost else self._supervisor.problem() or self._progress.problem()
        )

    def _listen(self, stack: ExitStack) -> None:
        address = self._settings.metrics_address[0], self._worker.metrics_port
        probes = {"/healthz": self._unhealthy, "/readyz": self.not_ready}
        self._worker.metrics_port = stack.enter_context(endpoints(address, self._metrics.registry, probes))
        _introduce(self._settings, len(self._state.ends), self._worker.metrics_port)
        self._connection.logs_errors = True

    def _restore(self, running: ExitStack) -> bool:
        started = time.monotonic()
        self._start(running, "follower", self._follower)
        self._start(running, "topics", self._monitor)
        self._start(running, "memory", Trimmer(self._supervisor.stopping))
        with ThreadPoolExecutor(1, "pbv-warm-up") as thread:  # signals are handled between calls to LLVM
            warming = thread.submit(warm_up, log.info)
            while not wait([warming], SIGNALS_EVERY_S).done:
                pass
            warming.result()
        gc.freeze()
        with self._progress.of("restoring"):
            ends = self._cluster.ends(self._topics.checkpoints)
            if not self._follower.catch_up(ends, self._supervisor.keep_going):
                return False
        check_fields(self._settings, self._state.field_flags)
        _log_restored(self._state, time.monotonic() - started)
        return True

    def _start_ingest(self, running: ExitStack, outlasting: ExitStack) -> Ingester:
        settings, topics, state, metrics = self._settings, self._topics, self._state, self._metrics
        clock, keep_going, group = time.monotonic, self._supervisor.keep_going, topics.group("ingest")
        self._worker.has_joined = True
        membership = Membership(group_consumer(self._connection, topics), clock, topics, state)
        self._membership = self._gauges.membership = membership
        self._start(outlasting, "membership", membership)
        producer = checkpoint_producer(self._connection)
        writer = Writer(producer, topics.checkpoints, self._checkpoint_partitions, state, metrics)
        background = ThreadPoolExecutor(1, "pbv-compression")
        sharing = Sharing(settings, self._cluster, state, writer.write_note)
        ingester = Ingester(
            self._connection.consumer(group, CONSUMER),
            clock,
            membership,
            Takeover(
                settings,
                self._cluster,
                state,
                self._follower,
                writer,
                metrics,
                self._progress,
                background,
                keep_going,
            ),
            Owner(settings, state, writer, sharing, background),
            BatchReader(settings, keep_going),
            DeadLetters(producer, topics.dead_letters, metrics),
            writer,
            state,
            metrics,
            keep_going,
        )
        end_compression = partial(background.shutdown, wait=False, cancel_futures=True)
        running.callback(self._supervisor.start("ingest", ingester, afterwards=end_compression))
        # A partition that is added waits for the fetch in flight.
        consumer = self._connection.consumer(group, CONSUMER, {"fetch.wait.max.ms": 100})
        reader = BatchReader(settings, keep_going)
        self._start(running, "read-ahead", ReadAhead(consumer, clock, settings, reader, membership, state))
        return ingester

    def _start_serving(self, running: ExitStack, ingester: Ingester) -> None:
        settings, topics, cluster, state = self._settings, self._topics, self._cluster, self._state
        inbox, outbox = Inbox(request_consumer(settings.connection, topics), topics), Outbox(cluster, topics)
        self._start(running, "replies", outbox)
        engine = Engine(LiveSource(settings, cluster, state), settings.limits)
        watcher = Watcher(cluster, topics, inbox, engine, self._metrics)
        self._start(running, "watches", watcher)
        self._start(running, "requests", Server(inbox, outbox, engine, watcher, self._metrics))
        self._serving = ingester, inbox

    def _start(self, stack: ExitStack, name: str, loop: Loop) -> None:
        stack.callback(self._supervisor.start(name, loop))

    def _rescue(self) -> None:
        """Whatever ends this life, such as a producer's error, a lost topic may be behind it."""
        with suppress(KafkaException):
            self._monitor.look_at_checkpoints()
        if not self._state.checkpoints_lost:
            return
        if self._membership:
            self._membership.holding = True  # a new worker would take the empty topic at its word

        def keep_trying() -> bool:
            return time.monotonic() < self._worker.stopped_at + _RESCUE_AFTER_A_STOP_S

        write_again(self._cluster, self._topics, self._state, self._metrics, keep_trying)


def _introduce(settings: Settings, partitions: int, metrics_port: int) -> None:
    topics = settings.topics
    log.info("Input: %s (%d partitions) at %s.", topics.input, partitions, settings.connection.servers)
    own = topics.requests, topics.replies, topics.checkpoints, topics.dead_letters
    log.info("Requests: %s. Replies: %s. Checkpoints: %s. Dead letters: %s.", *own)
    budget = (
        f"{settings.max_columns:,} columns" if settings.max_columns else format_size(settings.memory_bytes)
    )
    log.info("Budget: %s, schedule %s, rule %s.", budget, settings.schedule, settings.rule)
    log.info("Metrics: http://%s:%d/metrics", settings.metrics_address[0], metrics_port)


def _log_restored(state: State, seconds: float) -> None:
    if blocks := all_blocks(state.snapshot()):
        transactions, size = sum(b.transactions for b in blocks), memory_of(blocks)
        log.info("Restored %s transactions (%s) in %.1f s.", f"{transactions:,}", format_size(size), seconds)
    else:
        log.info("There is no checkpoint yet. The input is read from its start.")

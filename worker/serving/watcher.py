"""The watches' loop: answers the requests about them, and runs those that fall to this worker.

A watch's name picks a partition of the request topic, and whoever reads that partition runs it. So watches
are shared out, and move on a failure, with no group of their own.
"""

import logging
import time
import zlib
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import NamedTuple

import msgspec
from confluent_kafka import KafkaException

from miner.durations import SECOND
from schemas.limits import MAX_WATCHES
from schemas.reply import StoredWatch
from schemas.request import AboutWatches, Unwatch, Watch
from worker import clock as wall_clock
from worker.engine import requests
from worker.engine.answer import Answer
from worker.engine.engine import Engine
from worker.errors import RequestError, Unavailable
from worker.kafka.cluster import Cluster
from worker.kafka.topics import Topics
from worker.monitoring.metrics import Metrics
from worker.serving.inbox import Inbox
from worker.serving.watch_run import WatchRun
from worker.serving.watch_store import Reported, WatchStore

log = logging.getLogger("pbv.watches")

_POLL_S = 0.02
_TRY_AGAIN_US = 10 * SECOND


class _Command(NamedTuple):
    request: AboutWatches
    future: Future[list[StoredWatch]]
    trial: Future[Answer] | None = None


class Watcher:
    """Any thread may `submit`. One thread steps it."""

    def __init__(
        self,
        cluster: Cluster,
        topics: Topics,
        inbox: Inbox,
        engine: Engine,
        metrics: Metrics,
        clock: Callable[[], int] = wall_clock.now_us,
    ) -> None:
        self._cluster, self._topics, self._inbox = cluster, topics, inbox
        self._engine, self._metrics, self._clock = engine, metrics, clock
        self._store: WatchStore | None = None
        self._problem, self._tried_at_us = "", -_TRY_AGAIN_US
        self._commands: deque[_Command] = deque()
        self._runs: dict[str, WatchRun] = {}
        self._share: tuple[frozenset[int], int] = frozenset(), 1  # our request partitions, of how many
        self._rebalances = 0

    def submit(self, request: AboutWatches) -> Future[list[StoredWatch]]:
        """A new watch's question is asked once, and the watch is refused if that fails."""
        future: Future[list[StoredWatch]] = Future()
        if isinstance(request, Watch):
            timeout = min(request.timeout, request.request.timeout, key=requests.timeout_s)
            trial = self._engine.submit(msgspec.structs.replace(request.request, timeout=timeout))
            trial.add_done_callback(lambda done: self._commands.append(_Command(request, future, done)))
        else:
            self._commands.append(_Command(request, future))
        return future

    def step(self) -> None:
        if store := self._store or self._open():
            store.read(_POLL_S)
        else:
            time.sleep(_POLL_S)
        while self._commands:
            self._obey(self._commands.popleft())
        try:
            if store:
                self._take_share(store)
                self._run_share()
        except KafkaException as error:
            self._inbox.held_back = False  # requests do not wait for the watches' topics
            self._note(error)

    def close(self) -> None:
        for name in list(self._runs):
            self._drop(name)
        if self._store:
            self._store.close()

    def _open(self) -> WatchStore | None:
        """A worker that may not have the watches' topics still serves everything else."""
        if self._clock() - self._tried_at_us >= _TRY_AGAIN_US:
            self._tried_at_us = self._clock()
            try:
                self._store = WatchStore(self._cluster, self._topics)
            except (KafkaException, Unavailable) as error:
                self._note(error)
        return self._store

    def _note(self, error: KafkaException | Unavailable) -> None:
        problem = f"Kafka failed: {error.args[0].str()}." if isinstance(error, KafkaException) else str(error)
        if problem != self._problem:
            log.warning("Watches are not available. %s", problem)
        self._problem = problem

    def _obey(self, command: _Command) -> None:
        if command.trial and command.trial.cancelled():
            return
        if command.trial and (refusal := command.trial.exception()):
            command.future.set_exception(refusal)
            return
        try:
            if self._store:
                command.future.set_result(list(map(_stored, self._carry_out(command.request, self._store))))
                return
        except RequestError as error:
            command.future.set_exception(error)
            return
        except KafkaException as error:
            self._note(error)
        command.future.set_exception(RequestError("internal", f"Watches are not available. {self._problem}"))

    def _carry_out(self, request: AboutWatches, store: WatchStore) -> list[Watch]:
        store.catch_up()
        if isinstance(request, Watch):
            if request.name not in store.watches and len(store.watches) >= MAX_WATCHES:
                raise RequestError(
                    "invalid_request", f"There are {MAX_WATCHES} watches, the limit. Remove one."
                )
            store.define(Watch(name=request.name, every=request.every, request=request.request))
            return [request]
        if isinstance(request, Unwatch):
            if (watch := store.watches.get(request.name)) is None:
                raise RequestError(
                    "invalid_request",
                    f"There is no watch named {request.name!r}. `pbv watch list` shows them.",
                )
            store.remove(request.name)
            return [watch]
        return [store.watches[name] for name in sorted(store.watches)]

    def _take_share(self, store: WatchStore) -> None:
        if (rebalances := self._inbox.rebalances) != self._rebalances:
            assigned = self._inbox.assigned
            self._share = self._share[0] & assigned, self._share[1]
            self._keep_runs(store)
            store.catch_up()  # with what the last owners reported
            self._share = assigned, self._cluster.partitions(self._topics.requests, 2) or 1
            self._rebalances = rebalances
        self._keep_runs(store)

    def _keep_runs(self, store: WatchStore) -> None:
        assigned, partitions = self._share
        ours = {n: w for n, w in store.watches.items() if zlib.crc32(n.encode()) % partitions in assigned}
        for name in [name for name, run in self._runs.items() if ours.get(name) is not run.watch]:
            self._drop(name)
        for name in ours.keys() - self._runs.keys():
            self._runs[name] = WatchRun(ours[name], store.reported.get(name, Reported()), self._engine, store)
            self._show(name)

    def _run_share(self) -> None:
        now_us, runs = self._clock(), self._runs.values()
        suspect = next((run for run in runs if run.must_run_alone(now_us)), None)
        self._inbox.held_back = suspect is not None
        if self._inbox.wants_quiet:
            return
        for name, run in self._runs.items():
            if run.report_if_answered():
                self._metrics.watch_ticks.labels(name).inc()
                self._show(name)
        if suspect is None:
            for run in runs:
                run.ask_if_due(now_us)
        elif self._inbox.is_quiet and not any(run.is_asking for run in runs):
            suspect.ask_if_due(now_us)

    def _show(self, name: str) -> None:
        reported = self._runs[name].reported
        self._metrics.watch_results.labels(name).set(len(reported.patterns))
        self._metrics.watch_failing.labels(name).set(reported.error is not None)
        self._metrics.watch_ticks.labels(name)

    def _drop(self, name: str) -> None:
        for metric in (self._metrics.watch_results, self._metrics.watch_failing, self._metrics.watch_ticks):
            metric.remove(name)
        with suppress(KafkaException):  # an attempt that stays counted is cleared by the next that ends
            self._runs.pop(name).cancel()


def _stored(watch: Watch) -> StoredWatch:
    return StoredWatch(watch.name, watch.every, msgspec.to_builtins(watch.request))

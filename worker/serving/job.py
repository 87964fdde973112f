"""One request, from its record to the parts of its reply."""

import logging
import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from confluent_kafka import KafkaException, Message

from miner.search.control import Control
from schemas.limits import MAX_PATTERNS
from schemas.request import AnyRequest, Status
from worker.checkpoints.state import State
from worker.errors import RequestError
from worker.kafka.cluster import Cluster
from worker.monitoring.metrics import Metrics
from worker.serving import requests
from worker.serving.answer import Context, answer, timed_out
from worker.serving.exact import ExactWindows
from worker.settings import Settings

log = logging.getLogger("pbv.requests")

_CHECK_EVERY_S = 0.1
_YIELDING_NICENESS = 10


class Job:
    def __init__(self, message: Message) -> None:
        self.message = message
        self.abandoned = False  # left for another worker to answer
        self._search_threads: list[tuple[threading.Thread, int]] = []
        self.context = Context(
            id=requests.identify(message.value(), message.key()),
            control=Control(MAX_PATTERNS, on_thread=self._note_thread),
        )
        if (timestamp_ms := message.timestamp()[1]) >= 0:
            self.context.asked_at_us = timestamp_ms * 1000
        self.request: AnyRequest | RequestError
        try:
            self.request = requests.parse(message.value())
            self.kind = str(self.request.__struct_config__.tag)
            self.deadline = self.context.started + requests.timeout_s(self.request.timeout)
        except RequestError as error:
            self.request, self.kind, self.deadline = error, "invalid", float("inf")

    def give_way(self) -> None:
        """Lowers the priority of the search's threads, so that ingest and quick requests come first."""
        while self._search_threads and sys.platform == "linux":  # elsewhere, priority is per process
            thread, system_id = self._search_threads.pop()
            with suppress(OSError):
                if thread.is_alive():
                    os.setpriority(os.PRIO_PROCESS, system_id, _YIELDING_NICENESS)

    def _note_thread(self) -> None:
        self._search_threads.append((threading.current_thread(), threading.get_native_id()))


@dataclass
class Answerer:
    settings: Settings
    cluster: Cluster
    state: State
    metrics: Metrics

    def __post_init__(self) -> None:
        self._replaying = threading.Lock()

    def __call__(self, job: Job) -> list[bytes] | RequestError:
        if isinstance(job.request, RequestError):
            return job.request
        try:
            return self._answer(job.request, job.context)
        except RequestError as error:
            return error
        except KafkaException as error:
            return RequestError("internal", f"Kafka failed: {error.args[0].str()}. Try again.")
        except Exception as error:
            log.exception("Request %r failed.", job.context.id)
            return RequestError(
                "internal", f"The worker failed with {type(error).__name__}. Its log has more."
            )

    def _answer(self, request: AnyRequest, context: Context) -> list[bytes]:
        ends = self._catch_up(context.control) if request.fresh else self.state.ends
        context.lag, context.threads = self.state.lag(ends), self.settings.threads
        context.exact_window = ExactWindows(self.settings, self.cluster, context.control)
        with (
            self._turn(request, context.control),
            self.metrics.mining_duration.labels(request.__struct_config__.tag).time(),
        ):
            return answer(request, self.state.snapshot(), context)

    def _catch_up(self, control: Control) -> dict[int, int]:
        """Notes where the input ends now, and waits until the snapshot gets there."""
        ends: dict[int, int] = {}
        while not control.flag[0]:
            try:
                ends = ends or self.cluster.ends(self.settings.topics.input, timeout_s=2)
            except KafkaException as error:
                log.debug("Cannot get the input's end offsets: %s", error)
            if not ends:
                time.sleep(_CHECK_EVERY_S)
            elif self.state.wait_for(ends, _CHECK_EVERY_S):
                return ends
        behind = (
            f"is {self.state.lag(ends):,} records behind the input" if ends else "cannot find the input's end"
        )
        raise RequestError("not_caught_up", f"The worker {behind}. Raise timeout, or set fresh to false.")

    @contextmanager
    def _turn(self, request: AnyRequest, control: Control) -> Iterator[None]:
        """Exact requests run one at a time, so that --replay-memory bounds them all."""
        if isinstance(request, Status) or request.accuracy != "exact":
            yield
            return
        while not self._replaying.acquire(timeout=_CHECK_EVERY_S):
            if control.flag[0]:
                raise timed_out(request)
        try:
            yield
        finally:
            self._replaying.release()

"""The request loop: hands requests to the engine and answers to the outbox, and notes which are done."""

import logging
import time
from collections import deque
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

from confluent_kafka import Message

from schemas.reply import StoredWatch
from schemas.request import AboutWatches
from worker.clock import Clock
from worker.engine import replies, requests
from worker.engine.answer import Answer
from worker.engine.engine import Engine
from worker.errors import RequestError
from worker.monitoring.metrics import Metrics
from worker.serving.inbox import MAX_ATTEMPTS, Delivery, Inbox
from worker.serving.outbox import Outbox
from worker.serving.watcher import Watcher

log = logging.getLogger("pbv.requests")

# A live request can only go first if it has been read, so the worker reads far ahead.
MOST_OPEN = 10_000

_MOST_OPEN_BYTES = 16 << 20
_MOST_UNSENT_BYTES = 64 << 20
_POLL_S = 0.02
_GRACE_AT_EXIT_S = 0.5


class _Open(NamedTuple):
    """A request whose reply Kafka has not yet acknowledged."""

    message: Message
    id: str | int | None
    type: str
    started_s: float


class Server:
    def __init__(
        self,
        inbox: Inbox,
        outbox: Outbox,
        engine: Engine,
        watcher: Watcher,
        metrics: Metrics,
        clock: Clock = time.monotonic,
    ) -> None:
        self._inbox, self._outbox, self._engine = inbox, outbox, engine
        self._watcher, self._metrics, self._clock = watcher, metrics, clock
        self._open = self._open_bytes = 0
        self._sent: deque[Message] = deque()

    def step(self) -> None:
        if self._engine.failure:
            raise self._engine.failure
        self._note_sent()
        room = (
            self._open < MOST_OPEN
            and self._open_bytes < _MOST_OPEN_BYTES
            and self._outbox.waiting_bytes < _MOST_UNSENT_BYTES
        )
        for delivery in self._inbox.poll(_POLL_S, room):
            self._start(delivery)

    def close(self) -> None:
        """Requests that are not done in a moment stay uncommitted, for the next worker."""
        deadline = time.monotonic() + _GRACE_AT_EXIT_S
        while len(self._sent) < self._open and time.monotonic() < deadline:
            time.sleep(_POLL_S)
        self._engine.close()
        self._note_sent()
        self._inbox.close()

    def _start(self, delivery: Delivery) -> None:
        message = delivery.message
        self._open, self._open_bytes = self._open + 1, self._open_bytes + len(message)
        opened = _Open(message, requests.identify(message.value(), message.key()), "invalid", self._clock())
        try:
            request = requests.parse(message.value())
            request.id, opened = opened.id, opened._replace(type=request.type)
            if delivery.attempt > MAX_ATTEMPTS:
                log.error("Request %r is refused: %d workers died while it ran.", opened.id, MAX_ATTEMPTS)
                died = f"A worker died on each of {MAX_ATTEMPTS} attempts at this request."
                raise RequestError("internal", f"{died} Ask for less.")
        except RequestError as error:
            self._send(opened, error.code, [replies.of_error(opened.id, error)])
            return
        if isinstance(request, AboutWatches):
            self._watcher.submit(request).add_done_callback(partial(self._reply, opened))
            return
        timestamp_ms = message.timestamp()[1]
        future = self._engine.submit(request, timestamp_ms * 1000 if timestamp_ms >= 0 else None)
        future.add_done_callback(partial(self._reply, opened))

    def _reply(self, opened: _Open, future: Future[Any]) -> None:
        if future.cancelled():
            return
        error = future.exception()
        try:
            if not isinstance(error, RequestError):
                self._send(opened, "ok", self._encode(opened, future.result()))
                return
        except RequestError as too_large:
            error = RequestError(too_large.code, too_large.message)
        except Exception:
            log.exception("The answer to %r could not be sent.", opened.id)
            error = RequestError("internal", "The worker could not send the answer. Its log has more.")
        self._send(opened, error.code, [replies.of_error(opened.id, error)])

    def _encode(self, opened: _Open, answer: Answer | list[StoredWatch]) -> list[bytes]:
        if not isinstance(answer, Answer):
            return [replies.of_watches(opened.id, opened.type, answer)]
        started_s = self._clock()
        parts = replies.to_parts(answer)
        self._metrics.mining_duration.labels(answer.facts["type"]).observe(
            answer.mining_s + self._clock() - started_s
        )
        return parts

    def _send(self, opened: _Open, status: str, parts: list[bytes]) -> None:
        self._outbox.send(opened.message, opened.id, parts, partial(self._on_sent, opened, status))

    def _on_sent(self, opened: _Open, status: str) -> None:
        seconds = self._clock() - opened.started_s
        self._metrics.request_duration.labels(opened.type, status).observe(seconds)
        log.debug("Request %r (%s): %s in %.0f ms.", opened.id, opened.type, status, seconds * 1000)
        self._sent.append(opened.message)

    def _note_sent(self) -> None:
        while self._sent:
            message = self._sent.popleft()
            self._open, self._open_bytes = self._open - 1, self._open_bytes - len(message)
            self._inbox.answered(message)

"""The request loop: hands requests to threads, enforces their timeouts, and notes which are answered."""

import logging
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait

from worker.errors import RequestError
from worker.monitoring.metrics import Metrics
from worker.serving import replies
from worker.serving.inbox import MAX_ATTEMPTS, Delivery, Inbox
from worker.serving.job import Answerer, Job
from worker.serving.outbox import Outbox

log = logging.getLogger("pbv.requests")

_POLL_S = 0.02
_MOST_WAITING = 64
_QUICK_S = 0.1
_GRACE_AT_EXIT_S = 0.5


class Server:
    def __init__(self, inbox: Inbox, outbox: Outbox, answerer: Answerer, metrics: Metrics) -> None:
        self._inbox, self._outbox, self._answerer, self._metrics = inbox, outbox, answerer, metrics
        self._max_queries = answerer.settings.max_queries
        self._threads = ThreadPoolExecutor(self._max_queries, "pbv-request")
        self._refusals = ThreadPoolExecutor(1, "pbv-refusal")  # so that an error never waits behind a search
        self._jobs: dict[Job, Future[None]] = {}

    def step(self) -> None:
        for delivery in self._inbox.poll(_POLL_S, room=len(self._jobs) < self._max_queries + _MOST_WAITING):
            self._start(delivery)
        self._tend()

    def close(self) -> None:
        """Requests that are not done in a moment stay uncommitted, for the next worker."""
        wait(self._jobs.values(), _GRACE_AT_EXIT_S)
        self._tend()
        for job in self._jobs:
            job.abandoned = True
            job.context.control.cancel()
        self._inbox.close()
        for pool in (self._threads, self._refusals):
            pool.shutdown(wait=False, cancel_futures=True)

    def _start(self, delivery: Delivery) -> None:
        job = Job(delivery.message)
        if delivery.attempt > MAX_ATTEMPTS:
            log.error("Request %r is refused: %d workers died while it ran.", job.context.id, MAX_ATTEMPTS)
            job.request = RequestError(
                "internal", f"A worker died on each of {MAX_ATTEMPTS} attempts at this request. Ask for less."
            )
        self._submit(job)

    def _submit(self, job: Job) -> None:
        pool = self._refusals if isinstance(job.request, RequestError) else self._threads
        self._jobs[job] = pool.submit(self._serve, job)

    def _tend(self) -> None:
        now = time.monotonic()
        for job, future in list(self._jobs.items()):
            if future.done():
                future.result()
                self._inbox.answered(job.message)
                del self._jobs[job]
            elif now >= job.deadline and not isinstance(job.request, RequestError):
                job.context.control.cancel()
                if future.cancel():
                    busy = (
                        f"The worker was busy with {self._max_queries} other requests for the whole timeout."
                    )
                    job.request = RequestError("timeout", f"{busy} Try again, or add workers.")
                    self._submit(job)
            elif now - job.context.started > _QUICK_S:
                job.give_way()

    def _serve(self, job: Job) -> None:
        outcome = self._answerer(job)
        if job.abandoned:
            return
        if isinstance(outcome, RequestError):
            status, parts = outcome.code, [replies.of_error(job.context.id, outcome)]
        else:
            status, parts = "ok", outcome  # type: ignore[assignment]
        self._outbox.send(job.message, job.context.id, parts)
        seconds = time.monotonic() - job.context.started
        self._metrics.request_duration.labels(job.kind, status).observe(seconds)
        log.debug("Request %r (%s): %s in %.0f ms.", job.context.id, job.kind, status, seconds * 1000)

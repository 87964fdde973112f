"""The engine: takes requests, and sees that each is answered, refused or timed out.

    submit ─► backlog ─► freshness ─► admission ─► a thread ─► the future
              (abandoned)  (fresh)        ▲           │
                                          └───────────┘ it needs more memory, or was evicted

A fresh job that has the engine to itself while the input is quiet makes a `Bet` in place of waiting. If it
does not win that, it goes back to freshness.

Only a running job holds a thread. A future's callbacks are never called under the lock, and those of an
answer run while the job still holds its share, so encoding the answer counts as part of the work.
"""

import logging
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Self

import miner
from miner.durations import SECOND, SIGNALS_EVERY_S
from schemas.reply import Code
from schemas.request import AnyQuery, AnyRequest
from worker import clock as wall_clock
from worker.clock import Clock
from worker.engine import requests
from worker.engine.admission import LANE_PLACES, Admission
from worker.engine.answer import Answer
from worker.engine.asking import Asking
from worker.engine.freshness import Bet, Freshness
from worker.engine.job import Job, Run
from worker.engine.limits import Limits, usable_cores
from worker.engine.recent import RecentWindow
from worker.engine.source import Source
from worker.errors import RequestError
from worker.text import format_size

log = logging.getLogger("pbv.requests")

_TICK_S = 0.025
_GIVE_WAY_AFTER_S = 0.1
_PATIENCE_S = 0.05  # how long a run may wait to hear where the input ends
_MOST_ABANDONED = 64  # the timeouts of any more have not begun


def refused(error: RequestError) -> Future[Answer]:
    future: Future[Answer] = Future()
    future.set_exception(error)
    return future


class Engine:
    """Any thread may call it."""

    def __init__(self, source: Source, limits: Limits | None = None, clock: Clock = time.monotonic) -> None:
        limits = limits or Limits()
        self.source, self._clock = source, clock
        self.limits = replace(limits, threads=limits.threads or usable_cores())
        self._lock = threading.Lock()
        self._jobs: set[Job] = set()
        self._backlog: deque[Job] = deque()
        self._admission = Admission(self.limits)
        self._recent = RecentWindow()
        self._freshness = Freshness(source, self._release)
        self._bets: dict[Run, Bet] = {}
        self._pool = ThreadPoolExecutor(self.limits.max_queries + LANE_PLACES, "pbv-request")
        self._closed = threading.Event()
        self.failure: Exception | None = None  # what made one of its own threads die, and so closed it
        self._start_loop("deadlines", self._keep_time)
        if source.grows:
            self._start_loop("freshness", self._freshness.step)

    def ask(self, request: AnyRequest) -> Answer:
        """Raises `RequestError` for an error reply."""
        future = self.submit(request)
        try:
            while not future.done():
                with suppress(TimeoutError):
                    future.exception(SIGNALS_EVERY_S)
            return future.result()
        finally:
            future.cancel()

    def submit(
        self, request: AnyRequest, asked_at_us: int | None = None, standing: bool = False
    ) -> Future[Answer]:
        """Cancelling the future stops the work. A `standing` request goes after the live ones."""
        if not isinstance(request, AnyQuery):
            return refused(RequestError("invalid_request", "Watches need a worker, and not a file."))
        now_s, now_us, timeout_s = self._clock(), wall_clock.now_us(), requests.timeout_s(request.timeout)
        asked_at_us = now_us if asked_at_us is None else asked_at_us
        abandoned_at_s = now_s + timeout_s - (now_us - asked_at_us) / SECOND
        job = Job(request, asked_at_us, now_s, timeout_s, abandoned_at_s, standing)
        with self._lock:
            if self._closed.is_set():
                job.future.cancel()
            elif job.came_abandoned:
                self._backlog.append(job)
            else:
                self._begin(job)
        return job.future

    def close(self) -> None:
        """Cancels whatever is not yet answered."""
        with self._lock:
            self._closed.set()
            jobs = [*self._jobs, *self._backlog]
            for run in self._admission.running:
                run.control.cancel()
        for job in jobs:
            job.future.cancel()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _begin(self, job: Job) -> None:
        self._jobs.add(job)
        job.caught_up = not self._must_be_fresh(job)
        if job.caught_up or (self._freshness.input_is_quiet and len(self._jobs) == 1):
            self._admission.add(job, self._clock())
            self._dispatch()
        else:
            self._freshness.hold(job)

    def _must_be_fresh(self, job: Job) -> bool:
        return job.request.fresh and self.source.grows

    def _release(self, job: Job) -> None:
        with self._lock:
            job.caught_up = True
            self._admission.add(job, self._clock())
            self._dispatch()

    def _dispatch(self) -> None:
        if not self._closed.is_set():
            for run in self._admission.admit(self._clock()):
                self._pool.submit(self._work, run)

    def _work(self, run: Run) -> None:
        job = run.job
        outcome = self._outcome(run) if job.caught_up else self._outcome_of_bet(run)
        if outcome is not None:
            job.finish(outcome)
        with self._lock:
            self._admission.running.remove(run)
            self._bets.pop(run, None)
            if outcome is not None:
                self._jobs.discard(job)
            elif job.caught_up:
                self._admission.add(job, self._clock())
            else:
                self._freshness.hold_after_bet(job)
            self._dispatch()

    def _outcome_of_bet(self, run: Run) -> Answer | RequestError | None:
        """None also if the source may have been behind."""
        try:
            if not (bet := Bet(self.source)).can_be_won:
                return None
            with self._lock:
                self._bets[run] = bet
            outcome = self._outcome(run)
            return outcome if outcome is not None and bet.is_won(_PATIENCE_S) else None
        except Exception as error:  # the pool would swallow it, and the run would keep its place for ever
            return self._refusal(run, error)

    def _outcome(self, run: Run) -> Answer | RequestError | None:
        """None if the job must wait and run again."""
        job = run.job
        try:
            lag = 0 if self._must_be_fresh(job) else self.source.lag(None)
            asking = Asking(job.request, job.asked_at_us, self.source, self.limits, self._recent)
            need = asking.need
            with self._lock:
                if not self._admission.grow(run, need):
                    return None
            run.control.memory_bytes = run.share_bytes
            answer = asking.answer(run.control)
        except Exception as error:
            refusal = self._refusal(run, error)
            traceback.clear_frames(error.__traceback__)  # they hold the search's memory, often in a cycle
            return refusal
        if lag is None:
            answer.facts["notes"].append("The worker cannot see where the input ends, so it may be behind.")
        answer.facts.update(lag=lag, elapsed_ms=round((self._clock() - job.started_s) * 1000))
        return answer

    def _refusal(self, run: Run, error: Exception) -> RequestError | None:
        """A new error, which has no traceback."""
        match error:
            case miner.Cancelled() if run.evicted or run.job.future.done() or self._closed.is_set():
                return None
            case miner.TooLarge() if self._admission.outgrown(run):
                return None
            case miner.TooLarge():
                asks_for_exact = getattr(run.job.request, "accuracy", "") == "exact"
                memory = format_size(self.limits.memory_bytes)
                code: Code = "history_unavailable" if asks_for_exact else "too_many_patterns"
                return RequestError(code, f"{error} The worker's --query-memory is {memory}.")
            case RequestError():
                return RequestError(error.code, error.message)
            case miner.InvalidInput():
                return RequestError("invalid_request", str(error))
            case miner.TooCoarse():
                return RequestError("too_coarse", str(error))
            case miner.TooManyPatterns():
                return RequestError("too_many_patterns", str(error))
        log.error("Request %r failed.", run.job.request.id, exc_info=error)
        return RequestError("internal", f"The worker failed with {type(error).__name__}. Its log has more.")

    def _keep_time(self) -> None:
        self._closed.wait(_TICK_S)
        now_s = self._clock()
        self._recent.expire(now_s)
        with self._lock:
            self._jobs = {job for job in self._jobs if not job.future.done()}
            running = {run.job for run in self._admission.running}
            late = [job for job in self._jobs if now_s >= job.started_s + job.timeout_s]
        for job in late:
            job.finish(self._timed_out(job, job in running))
        with self._lock:
            for run in self._admission.running:
                if run.job.future.done():
                    run.control.cancel()
                elif run in self._bets:
                    self._look_at_bet(run, now_s)
                elif now_s - run.started_s > _GIVE_WAY_AFTER_S:
                    run.give_way()
            self._draw_on_backlog(now_s)
            self._dispatch()

    def _look_at_bet(self, run: Run, now_s: float) -> None:
        """A long run learns here whether it may go on."""
        if is_won := self._bets[run].is_won(0):
            run.job.caught_up = True
            del self._bets[run]
        elif is_won is not None or now_s - run.started_s > _PATIENCE_S:
            run.evict()

    def _draw_on_backlog(self, now_s: float) -> None:
        begun = sum(job.came_abandoned for job in self._jobs) if self._backlog else 0
        for _ in range(min(_MOST_ABANDONED - begun, len(self._backlog))):
            job = self._backlog.popleft()
            job.started_s = now_s
            self._begin(job)

    def _timed_out(self, job: Job, running: bool) -> RequestError:
        if not job.caught_up:
            behind = "cannot find the input's end"
            if job.ends is not None:
                behind = f"is {self.source.lag(job.ends):,} records behind the input"
            return RequestError(
                "not_caught_up", f"The worker {behind}. Raise timeout, or set fresh to false."
            )
        late = f"There was no answer within the timeout of {job.request.timeout}"
        if running:
            advice = "Raise it or min_support, or set max_length, a lower limit or a shorter interval."
            return RequestError("timeout", f"{late}. {advice}")
        advice = "Try again, add workers, or raise their --max-queries and --query-memory."
        return RequestError("timeout", f"{late}: the worker was busy with other requests. {advice}")

    def _start_loop(self, name: str, step: Callable[[], None]) -> None:
        threading.Thread(target=self._loop, args=(step,), name=f"pbv-{name}", daemon=True).start()

    def _loop(self, step: Callable[[], None]) -> None:
        try:
            while not self._closed.is_set():
                step()
        except Exception as error:
            self.failure = error
            self.close()
            raise

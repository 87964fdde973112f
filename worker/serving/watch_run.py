"""One watch, while this worker runs it.

Ticks are the multiples of `every` on the UTC clock, so all workers agree on them. Only the latest is ever
asked, and only once the one before has been reported. A question counts `last` back from its tick.
"""

from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import msgspec

from miner.times import to_datetime
from schemas.limits import MAX_RECORD_BYTES
from schemas.request import Watch
from worker.engine import replies, requests
from worker.engine.answer import Answer
from worker.engine.engine import Engine, refused
from worker.errors import RequestError
from worker.serving.watch_changes import Changes, Pattern, relaxed
from worker.serving.watch_guard import Guard
from worker.serving.watch_store import Reported, WatchStore


@dataclass
class _Tick:
    time_us: int
    answer: Future[Answer]
    relaxed_answer: Future[Answer] | None = None


class WatchRun:
    def __init__(self, watch: Watch, reported: Reported, engine: Engine, store: WatchStore) -> None:
        self.watch, self.reported = watch, reported
        self._engine, self._store = engine, store
        self._guard = Guard(watch.name, store)
        self._every_us = requests.every_us(watch)
        self._changes = Changes(map(bytes, reported.patterns))
        self._last_tick_us = reported.tick_us
        self._tick: _Tick | None = None

    @property
    def is_asking(self) -> bool:
        return self._tick is not None

    def must_run_alone(self, now_us: int) -> bool:
        return self._guard.is_last_attempt(now_us) and (self.is_asking or self._due_us(now_us) is not None)

    def ask_if_due(self, now_us: int) -> None:
        if self.is_asking or (due_us := self._due_us(now_us)) is None:
            return
        if refusal := self._guard.refusal(now_us):
            answer = refused(refusal)
        else:
            self._guard.before_tick(now_us)
            answer = self._engine.submit(self.watch.request, due_us, standing=True)
        self._tick, self._last_tick_us = _Tick(due_us, answer), due_us

    def report_if_answered(self) -> bool:
        """Whether a tick was completed."""
        is_answered = all(future.done() and not future.cancelled() for future in self._futures())
        if (tick := self._tick) is None or not is_answered or self._asks_again(tick):
            return False
        self._tick = None
        self._report(tick)
        self._guard.after_tick()
        return True

    def cancel(self) -> None:
        for future in self._futures():
            future.cancel()
        self._guard.after_tick()

    def _due_us(self, now_us: int) -> int | None:
        latest_us = now_us - now_us % self._every_us
        return latest_us if latest_us > self._last_tick_us else None

    def _futures(self) -> list[Future[Answer]]:
        return [one for one in (self._tick.answer, self._tick.relaxed_answer) if one] if self._tick else []

    def _asks_again(self, tick: _Tick) -> bool:
        """With lower thresholds, if a reported pattern is missing."""
        if (
            tick.relaxed_answer
            or tick.answer.exception()
            or not self._changes.misses_any(tick.answer.result())
        ):
            return False
        if request := relaxed(self.watch.request):
            tick.relaxed_answer = self._engine.submit(request, tick.time_us, standing=True)
        return request is not None

    def _report(self, tick: _Tick) -> None:
        """Changes are measured from what Kafka acknowledged, so the next tick makes up for a failed write."""
        about: dict[str, Any] = {"watch": self.watch.name, "tick": to_datetime(tick.time_us)}
        error = tick.answer.exception()
        if not isinstance(error, RequestError):
            try:
                self._report_answer(tick, about)
                return
            except RequestError as too_large:
                error = RequestError(too_large.code, too_large.message)
        if error.code != self.reported.error:
            update = replies.of_error(self.watch.request.id, error, **about)
            self._write([update], Reported(tick.time_us, self.reported.patterns, error.code))

    def _report_answer(self, tick: _Tick, about: dict[str, Any]) -> None:
        second = tick.relaxed_answer
        self._changes.advance(
            tick.answer.result(), second.result() if second and not second.exception() else None
        )
        before, now = list(map(bytes, self.reported.patterns)), self._changes.reported
        added, removed = _without(now, before), _without(before, now)
        if not (added or removed or self.reported.error):
            return
        if sum(map(len, now)) + len(now) > MAX_RECORD_BYTES // 4:
            raise RequestError("too_many_patterns", "The watch's patterns are too long. Set a lower limit.")
        answer = self._changes.only_reported(tick.answer.result())
        update = Answer(answer.facts | about | {"added": added, "removed": removed}, answer.table)
        self._write(replies.to_parts(update), Reported(tick.time_us, list(map(msgspec.Raw, now))))

    def _write(self, update: list[bytes], reported: Reported) -> None:
        self._store.report(self.watch.name, update, reported)
        self.reported = reported


def _without(patterns: list[Pattern], others: list[Pattern]) -> list[msgspec.Raw]:
    left_out = set(others)
    return [msgspec.Raw(pattern) for pattern in patterns if pattern not in left_out]

"""Keeps a watch whose question kills workers from killing them all in turn.

Whoever takes a watch over counts an attempt before its first tick, and clears the count when that tick is
over. As with a request, whatever ran beside the culprit is counted too, so the last attempt runs alone. If
the worker dies then, the watch is suspended. Its window moves on, so after a while it gets another attempt.
"""

import logging

from miner.durations import SECOND
from miner.times import to_iso
from worker.errors import RequestError
from worker.serving.inbox import MAX_ATTEMPTS
from worker.serving.watch_store import Attempts, WatchStore

log = logging.getLogger("pbv.watches")

SUSPENSION_US = 3600 * SECOND


class Guard:
    """For one watch, from when this worker takes it over."""

    def __init__(self, name: str, store: WatchStore) -> None:
        self._name, self._store = name, store
        self._deaths = store.attempts.get(name, Attempts())
        self._counted = self._proven = False
        if self._deaths.count >= MAX_ATTEMPTS:
            log.error("The watch %r is suspended: %d workers died while it ran.", name, self._deaths.count)

    def refusal(self, now_us: int) -> RequestError | None:
        """Why the question must not be asked now."""
        if not self._is_suspended(now_us):
            return None
        return RequestError(
            "internal",
            f"A worker died on each of {self._deaths.count} attempts at this watch, so it is suspended until "
            f"{to_iso(self._deaths.last_us + SUSPENSION_US)}. Add it again, and ask for less.",
        )

    def is_last_attempt(self, now_us: int) -> bool:
        return self._deaths.count + 1 >= MAX_ATTEMPTS and not self._is_suspended(now_us)

    def before_tick(self, now_us: int) -> None:
        if not self._proven:
            self._counted = True
            self._store.count_attempts(self._name, Attempts(self._deaths.count + 1, now_us))

    def after_tick(self) -> None:
        """Also for one that was cancelled: the worker has lived through it."""
        if self._counted:
            self._store.count_attempts(self._name, None)
            self._counted, self._proven, self._deaths = False, True, Attempts()

    def _is_suspended(self, now_us: int) -> bool:
        return self._deaths.count >= MAX_ATTEMPTS and now_us < self._deaths.last_us + SUSPENSION_US

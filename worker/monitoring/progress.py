"""Tells a restore or a takeover that is long from one that is stuck."""

from collections.abc import Iterator
from contextlib import contextmanager

from worker.clock import Clock

STUCK_S = 45


class Progress:
    """Of one task at a time."""

    def __init__(self, clock: Clock) -> None:
        self.task: str | None = None
        self._clock = clock
        self._made_at = clock()

    @contextmanager
    def of(self, task: str) -> Iterator[None]:
        self.made()
        self.task = task
        try:
            yield
        finally:
            self.task = None

    def made(self) -> None:
        self._made_at = self._clock()

    def problem(self) -> str | None:
        task, idle_s = self.task, self._clock() - self._made_at
        return f"stuck for {idle_s:.0f} s in {task}" if task and idle_s > STUCK_S else None

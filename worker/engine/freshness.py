"""Holds fresh requests until the source has all that was produced before them. One thread serves them all."""

import threading
from collections import deque
from collections.abc import Callable

from worker.engine.job import Job
from worker.engine.source import Source

_LOOK_AGAIN_S = 0.02
_RETRY_S = 0.1


class Freshness:
    """Ends only grow, so jobs become ready in the order in which they came."""

    def __init__(self, source: Source, release: Callable[[Job], None]) -> None:
        self._source, self._release = source, release
        self._arrived: deque[Job] = deque()
        self._behind: deque[Job] = deque()
        self._woken = threading.Event()

    def hold(self, job: Job) -> None:
        self._arrived.append(job)
        self._woken.set()

    def step(self) -> None:
        if not self._arrived and not self._behind:
            self._woken.wait(_RETRY_S)
        self._woken.clear()
        if self._arrived:
            self._note_ends()
        while self._behind:
            job = self._behind[0]
            if not job.future.done() and not self._source.wait_for(job.ends or {}, _LOOK_AGAIN_S):
                return
            self._release(self._behind.popleft())

    def _note_ends(self) -> None:
        """One look serves all the jobs that came before it began."""
        jobs = [self._arrived.popleft() for _ in range(len(self._arrived))]
        if (ends := self._source.ends()) is None:
            self._arrived.extendleft(job for job in reversed(jobs) if not job.future.done())
            self._woken.wait(_RETRY_S)
            return
        for job in jobs:
            job.ends = ends
        self._behind += jobs

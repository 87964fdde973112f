"""Holds fresh requests until the source has all that was produced before them. One thread serves them all.

Asking where the input ends takes about as long as a small question does. So while the input is quiet, a job
can instead bet that the source has everything, and run while it asks. Its outcome counts only if that was so.
"""

import threading
from collections import deque
from collections.abc import Callable

from worker.engine.job import Job
from worker.engine.source import Ends, Source

_LOOK_AGAIN_S = 0.02
_RETRY_S = 0.1


class Bet:
    """It must be made before the job takes its snapshot."""

    def __init__(self, source: Source) -> None:
        self._reached, self._wait_for_ends = source.reached(), source.ask_for_ends()

    @property
    def can_be_won(self) -> bool:
        return self._wait_for_ends is not None

    def is_won(self, patience_s: float) -> bool | None:
        """None while the ends are not known."""
        ends = self._wait_for_ends(patience_s) if self._wait_for_ends else None
        return None if ends is None else _covers(self._reached, ends)


class Freshness:
    """Ends only grow, so jobs become ready in the order in which they came."""

    def __init__(self, source: Source, release: Callable[[Job], None]) -> None:
        self._source, self._release = source, release
        self._quiet_looks = 0  # in a row, before which the source had everything
        self._arrived: deque[Job] = deque()
        self._behind: deque[Job] = deque()
        self._woken = threading.Event()

    @property
    def input_is_quiet(self) -> bool:
        """One look is too few: that for a job which lost its bet comes when the source has caught up."""
        return self._quiet_looks >= 2

    def hold_after_bet(self, job: Job) -> None:
        self._quiet_looks = 0
        self.hold(job)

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
        reached, ends = self._source.reached(), self._source.ends()
        self._quiet_looks = self._quiet_looks + 1 if ends is not None and _covers(reached, ends) else 0
        if ends is None:
            self._arrived.extendleft(job for job in reversed(jobs) if not job.future.done())
            self._woken.wait(_RETRY_S)
            return
        for job in jobs:
            job.ends = ends
        self._behind += jobs


def _covers(reached: Ends, ends: Ends) -> bool:
    return all(reached.get(partition, 0) >= end for partition, end in ends.items())

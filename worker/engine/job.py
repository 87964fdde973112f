"""One request on its way through the engine."""

import os
import sys
import threading
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum

from miner import Control
from schemas.limits import MAX_PATTERNS
from schemas.request import AnyQuery
from worker.engine.answer import Answer
from worker.engine.source import Ends
from worker.errors import RequestError

_YIELDING_NICENESS = 10


class Urgency(IntEnum):
    LIVE = 0
    STANDING = 1  # a watch's
    ABANDONED = 2  # older than its timeout, so that whoever asked has probably gone


@dataclass(eq=False)
class Job:
    """Times that end in `_s` are on the engine's clock."""

    request: AnyQuery
    asked_at_us: int
    started_s: float
    timeout_s: float
    abandoned_at_s: float
    standing: bool = False
    future: Future[Answer] = field(default_factory=Future)
    caught_up: bool = True
    ends: Ends | None = None
    least_bytes: int = 0  # these two are not known until it has looked at its window
    wanted_bytes: int = 0
    lane_turns: int = 0  # how often it took too long for the lane

    @property
    def came_abandoned(self) -> bool:
        return self.abandoned_at_s < self.started_s and not self.standing

    def urgency(self, now_s: float) -> Urgency:
        if self.standing:
            return Urgency.STANDING
        return Urgency.ABANDONED if now_s > self.abandoned_at_s else Urgency.LIVE

    def finish(self, outcome: Answer | RequestError) -> None:
        """The first outcome counts, be it an answer, a timeout or a cancellation."""
        with suppress(InvalidStateError):
            if isinstance(outcome, Answer):
                self.future.set_result(outcome)
            else:
                self.future.set_exception(outcome)


@dataclass(eq=False)
class Run:
    """One attempt at a job, which holds a thread and a share of the memory until it returns."""

    job: Job
    started_s: float
    share_bytes: int
    in_lane: bool
    evicted: bool = False

    def __post_init__(self) -> None:
        threads: list[tuple[threading.Thread, int]] = []
        self._search_threads = threads
        self.control = Control(
            MAX_PATTERNS, lambda: threads.append((threading.current_thread(), threading.get_native_id()))
        )

    def evict(self) -> None:
        """Stops it, so that the job waits and then starts again."""
        self.evicted = True
        self.control.cancel()

    def give_way(self) -> None:
        """Lowers the priority of the search's threads, so that ingest and quick requests come first."""
        while self._search_threads and sys.platform == "linux":  # elsewhere, priority is per process
            thread, system_id = self._search_threads.pop()
            with suppress(OSError):
                if thread.is_alive():
                    os.setpriority(os.PRIO_PROCESS, system_id, _YIELDING_NICENESS)

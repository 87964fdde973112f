"""Decides which waiting job runs next, and with how much memory. It has no thread, lock or clock.

There are `max_queries` places, which share seven eighths of the memory, and a lane of a few more places
with the rest. Every job starts with a small share, and asks to `grow` once it has seen its window.

- Places go by urgency, then by age. Nothing passes a job that waits for memory, so it cannot starve.
- The lane takes live jobs that get no place, newest first. One that needs more than a small share leaves at
  once, and one that is slow leaves as soon as another wants in. So a small request never waits for long.
- Abandoned and standing jobs get a quarter of the places each, and abandoned ones give theirs up to others.
"""

from worker.engine.job import Job, Run, Urgency
from worker.engine.limits import Limits

LANE_PLACES = 4
QUICK_S = 0.2

_LANE_PART = 8


class Admission:
    def __init__(self, limits: Limits) -> None:
        self.waiting: list[Job] = []
        self.running: list[Run] = []
        self._places = limits.max_queries
        self.large_bytes = limits.memory_bytes - limits.memory_bytes // _LANE_PART
        self.small_bytes = limits.memory_bytes // _LANE_PART // LANE_PLACES

    def admit(self, now_s: float) -> list[Run]:
        """The runs to start now."""
        self.waiting = [job for job in self.waiting if not job.future.done()]
        before = len(self.running)
        if self.waiting:
            self._fill_places(now_s)
        if self.waiting:
            self._fill_lane(now_s)
        return self.running[before:]

    def grow(self, run: Run, wanted_bytes: int) -> bool:
        """Gives a run the share that it wants, if that is free and no other job waits for memory."""
        wanted = run.job.wanted_bytes = max(run.job.wanted_bytes, min(wanted_bytes, self.large_bytes))
        if wanted <= run.share_bytes:
            return True
        if run.in_lane or wanted - run.share_bytes > self._free_bytes():
            return False
        if any(job.wanted_bytes and job.started_s < run.job.started_s for job in self.waiting):
            return False
        run.share_bytes = wanted
        return True

    def _fill_places(self, now_s: float) -> None:
        for job in sorted(self.waiting, key=lambda job: (job.urgency(now_s), job.started_s)):
            urgency, placed = job.urgency(now_s), self._placed()
            alike = sum(run.job.urgency(now_s) == urgency for run in placed)
            if urgency != Urgency.LIVE and alike >= max(self._places // 4, 1):
                continue
            share_bytes = max(job.wanted_bytes, self.small_bytes)
            if len(placed) >= self._places or share_bytes > self._free_bytes():
                for run in placed:
                    if urgency == Urgency.LIVE and run.job.abandoned_at_s < run.job.started_s:
                        run.evict()
                return
            self._start(Run(job, now_s, share_bytes, in_lane=False))

    def _fill_lane(self, now_s: float) -> None:
        lane = [run for run in self.running if run.in_lane]
        hopeful = [
            job
            for job in self.waiting
            if job.urgency(now_s) == Urgency.LIVE
            and job.wanted_bytes <= self.small_bytes
            and not job.outstayed
        ]
        hopeful.sort(key=lambda job: (job.asked_at_us, job.started_s), reverse=True)
        free = LANE_PLACES - len(lane)
        for job in hopeful[:free]:
            self._start(Run(job, now_s, self.small_bytes, in_lane=True))
        for run in lane[: len(hopeful[free:])]:
            if now_s - run.started_s > QUICK_S:
                run.job.outstayed = True
                run.evict()

    def _start(self, run: Run) -> None:
        self.waiting.remove(run.job)
        self.running.append(run)

    def _placed(self) -> list[Run]:
        return [run for run in self.running if not run.in_lane]

    def _free_bytes(self) -> int:
        return self.large_bytes - sum(run.share_bytes for run in self._placed())

"""Decides which waiting job runs next, and with how much memory. It has no thread, lock or clock.

There are `max_queries` places, which share seven eighths of the memory, and a lane of a few more places
with the rest. Every job starts with a small share, and asks to `grow` once it has seen its window.

- Places go by urgency, then by age. Nothing passes a job that waits for memory, so it cannot starve.
- The lane takes live jobs that get no place, newest first. One that needs more than a small share leaves at
  once, and one that is slow leaves when another wants a turn. So a small request never waits for long.
- Abandoned and standing jobs get a quarter of the places each, and abandoned ones give theirs up to others.
"""

from worker.engine.job import Job, Run, Urgency
from worker.engine.limits import Limits
from worker.engine.queues import Queue

LANE_PLACES = 4
QUICK_S = 0.2

_LANE_PART = 8
_TURNS_S = (QUICK_S, 5 * QUICK_S)


class Admission:
    def __init__(self, limits: Limits) -> None:
        self.running: list[Run] = []
        self.large_bytes = limits.memory_bytes - limits.memory_bytes // _LANE_PART
        self.small_bytes = limits.memory_bytes // _LANE_PART // LANE_PLACES
        self._places = limits.max_queries
        self._for_places = {urgency: Queue() for urgency in Urgency}
        self._for_lane = Queue()

    def add(self, job: Job, now_s: float) -> None:
        urgency = job.urgency(now_s)
        self._for_places[urgency].add(job, job.started_s)
        if (
            urgency == Urgency.LIVE
            and job.wanted_bytes <= self.small_bytes
            and job.lane_turns < len(_TURNS_S)
        ):
            self._for_lane.add(job, job.lane_turns, -job.asked_at_us)

    def admit(self, now_s: float) -> list[Run]:
        """The runs to start now."""
        before = len(self.running)
        while (job := self._for_places[Urgency.LIVE].first()) and job.urgency(now_s) != Urgency.LIVE:
            self._remove(job)
            self.add(job, now_s)
        self._fill_places(now_s)
        self._fill_lane(now_s)
        return self.running[before:]

    def grow(self, run: Run, wanted_bytes: int) -> bool:
        """Gives a run the share that it wants, if that is free and no older job waits for memory."""
        wanted = run.job.wanted_bytes = max(run.job.wanted_bytes, min(wanted_bytes, self.large_bytes))
        if wanted <= run.share_bytes:
            return True
        first = self._for_places[Urgency.LIVE].first()
        if first and first.started_s < run.job.started_s:
            return False
        if run.in_lane or wanted - run.share_bytes > self._free_bytes():
            return False
        run.share_bytes = wanted
        return True

    def _fill_places(self, now_s: float) -> None:
        for urgency, queue in self._for_places.items():
            while job := queue.first():
                placed = self._placed()
                alike = sum(run.job.urgency(now_s) == urgency for run in placed)
                if urgency != Urgency.LIVE and alike >= max(self._places // 4, 1):
                    break
                share_bytes = max(job.wanted_bytes, self.small_bytes)
                if len(placed) >= self._places or share_bytes > self._free_bytes():
                    for run in placed:
                        if urgency != Urgency.ABANDONED and run.job.came_abandoned:
                            run.evict()
                    return
                self._start(Run(job, now_s, share_bytes, in_lane=False))

    def _fill_lane(self, now_s: float) -> None:
        while job := self._for_lane.first():
            lane = [run for run in self.running if run.in_lane]
            if len(lane) < LANE_PLACES:
                self._start(Run(job, now_s, self.small_bytes, in_lane=True))
                continue
            for run in lane:
                if not run.evicted and _must_make_way(run, job, now_s):
                    run.job.lane_turns += 1
                    run.evict()
            return

    def _start(self, run: Run) -> None:
        self._remove(run.job)
        self.running.append(run)

    def _remove(self, job: Job) -> None:
        for queue in (*self._for_places.values(), self._for_lane):
            queue.discard(job)

    def _placed(self) -> list[Run]:
        return [run for run in self.running if not run.in_lane]

    def _free_bytes(self) -> int:
        return self.large_bytes - sum(run.share_bytes for run in self._placed())


def _must_make_way(run: Run, job: Job, now_s: float) -> bool:
    """A second turn is longer, in case a busy machine made the first too short."""
    return job.lane_turns <= run.job.lane_turns and now_s - run.started_s > _TURNS_S[job.lane_turns]

"""Decides which waiting job runs next, and with how much memory. It has no thread, lock or clock.

There are `max_queries` places, which share seven eighths of the memory, and a lane of a few more places
with the rest. Every job starts with a small share, and asks to `grow` once it has seen its window. It gets
what it wants if that is free, but leaves a quarter to others unless it cannot do without.

- Places go by urgency, then by age. Nothing passes a job that waits for memory, so it cannot starve.
- The lane takes live jobs that get no place, newest first. One that needs more than a small share leaves at
  once, and one that is slow leaves when another wants a turn. So a small request never waits for long.
- Abandoned and standing jobs get a quarter of the places each, and abandoned ones give theirs up to others.
"""

from worker.engine.job import Job, Run, Urgency
from worker.engine.limits import Limits, Need
from worker.engine.queues import Queue

LANE_PLACES = 4
QUICK_S = 0.2

_LANE_PART = 8
_STEP = 8  # a job can start with this many times less than it wants, and a share that is outgrown grows by it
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
        if urgency == Urgency.LIVE and job.least_bytes <= self.small_bytes and job.lane_turns < len(_TURNS_S):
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

    def grow(self, run: Run, need: Need) -> bool:
        """Gives a run as much of what it wants as is free. False if that is too little, and it must wait."""
        job, large = run.job, self.large_bytes
        if not job.wanted_bytes and need.is_firm:
            job.least_bytes = job.wanted_bytes = min(need.wanted_bytes, large)
        elif not job.wanted_bytes:
            job.least_bytes = min(need.wanted_bytes // _STEP, large // 4)
            job.wanted_bytes = min(need.wanted_bytes, large - large // 4)
        first = self._for_places[Urgency.LIVE].first()
        if not run.in_lane and not (first and first.started_s < job.started_s):
            run.share_bytes = max(
                run.share_bytes, min(job.wanted_bytes, run.share_bytes + self._free_bytes())
            )
        return run.share_bytes >= job.least_bytes

    def outgrown(self, run: Run) -> bool:
        """Notes that a run's share was too small. False if there is no larger one."""
        run.job.least_bytes = min(run.share_bytes * _STEP, self.large_bytes)
        run.job.wanted_bytes = self.large_bytes
        return run.share_bytes < self.large_bytes

    def _fill_places(self, now_s: float) -> None:
        for urgency, queue in self._for_places.items():
            while job := queue.first():
                placed = self._placed()
                alike = sum(run.job.urgency(now_s) == urgency for run in placed)
                if urgency != Urgency.LIVE and alike >= max(self._places // 4, 1):
                    break
                least_bytes, free_bytes = max(job.least_bytes, self.small_bytes), self._free_bytes()
                if len(placed) >= self._places or least_bytes > free_bytes:
                    for run in placed:
                        if urgency != Urgency.ABANDONED and run.job.came_abandoned:
                            run.evict()
                    return
                share_bytes = max(least_bytes, min(job.wanted_bytes, free_bytes))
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

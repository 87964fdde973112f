"""A priority queue that jobs can leave from the middle."""

import heapq
from itertools import count

from worker.engine.job import Job

_SLACK = 64


class Queue:
    """Lowest key first, and then as they came. A job that is done has left."""

    def __init__(self) -> None:
        self._heap: list[tuple[tuple[float, ...], int, Job]] = []
        self._tickets: dict[Job, int] = {}  # an entry with another ticket is left over
        self._counter = count()

    def add(self, job: Job, *key: float) -> None:
        self._tickets[job] = ticket = next(self._counter)
        heapq.heappush(self._heap, (key, ticket, job))

    def discard(self, job: Job) -> None:
        self._tickets.pop(job, None)
        if len(self._heap) > 2 * len(self._tickets) + _SLACK:
            self._heap = sorted(entry for entry in self._heap if self._tickets.get(entry[2]) == entry[1])

    def first(self) -> Job | None:
        while self._heap:
            _, ticket, job = self._heap[0]
            if self._tickets.get(job) == ticket:
                if not job.future.done():
                    return job
                del self._tickets[job]
            heapq.heappop(self._heap)
        return None

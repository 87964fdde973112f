"""The pattern at the current node of the search, and reporting it."""

from typing import NamedTuple

import numpy as np

from miner.arrays import Int32s
from miner.jit import at, step
from miner.search.goal import FREQUENT, Goal
from miner.search.sink import Sink, admits, halted, reserve


class Path(NamedTuple):
    """Two stacks of item ids: those that the search chose, and the perfect ones that came with them."""

    chosen: Int32s
    perfect: Int32s
    picks: Int32s

    @classmethod
    def for_items(cls, items: int) -> "Path":
        return cls(*(np.empty(items + 1, np.int32) for _ in cls._fields))


@step
def shortest(goal: Goal, chosen: int, perfect: int) -> int:
    """The length of the shortest pattern at or below a node."""
    return chosen if goal.kind == FREQUENT else chosen + perfect


@step
def worth_visiting(sink: Sink, goal: Goal, count: int, length: int) -> bool:
    return length <= goal.max_length and admits(sink, count, length)


@step
def report(sink: Sink, goal: Goal, path: Path, count: int, chosen: int, perfect: int) -> None:
    """Reports the chosen items with all the perfect ones, or for kind frequent, with each subset of them."""
    fewest = max(shortest(goal, chosen, perfect), goal.min_length) - chosen
    for size in range(fewest, min(perfect, goal.max_length - chosen) + 1):
        for place in range(size):
            path.picks[place] = place
        while admits(sink, count, chosen + size) and not halted(sink):
            start = reserve(sink, count, chosen + size)
            if start < 0:
                return
            for place in range(chosen):
                sink.tokens[at(start + place)] = path.chosen[place]
            for place in range(size):
                sink.tokens[at(start + chosen + place)] = path.perfect[at(path.picks[place])]
            if size == perfect or not _next_subset(path.picks, size, perfect):
                break
        else:
            return


@step
def _next_subset(picks: Int32s, size: int, total: int) -> bool:
    place = size - 1
    while place >= 0 and picks[place] == total - size + place:
        place -= 1
    if place < 0:
        return False
    picks[place] += 1
    for later in range(place + 1, size):
        picks[later] = picks[later - 1] + 1
    return True

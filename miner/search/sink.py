"""Where a search thread puts its patterns, and how `limit` raises the threshold as it goes.

Patterns rank by count, then by shortness, and the two are packed into one merit. The threads share a bar:
a merit that more than `limit` known patterns reach. Nothing below the bar can be in the answer, and since
extending a pattern never raises its merit, nothing that extends it can either.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from miner.arrays import Int32s, Int64s
from miner.errors import TooManyPatterns
from miner.intrinsics import fetch_and_increment
from miner.jit import at, step
from miner.search.control import Control
from miner.search.goal import NO_LIMIT, Goal

_LENGTH_BITS = 20
_LENGTH_MASK = (1 << _LENGTH_BITS) - 1
_HIGHEST_COUNT = 1 << 42
_TOKENS_A_PATTERN = 32
# What a pattern and each of its items come to once they are sorted and in a reply. Threads pay by the page.
_PATTERN_BYTES, _TOKEN_BYTES, _PAGE_BYTES = 160, 20, 1 << 14
_BRIEF_PATTERNS = 4096
_BRIEF_STEPS = 20_000

# `Sink.shared`. The bar is read all the time, so it keeps off the cache line that is written.
_NEXT_TASK, _PAGES, _BAR, _HALT, _MOST_PAGES = 0, 1, 16, 17, 18
_TOO_MANY, _OUT_OF_ROOM, _OUT_OF_MEMORY = 1, 2, 3
# `Sink.state`
_SIZE, _NEXT_PRUNING, _STEPS_LEFT, _PAID = range(4)


class Sink(NamedTuple):
    """Pattern i has count `counts[i]` and the tokens `tokens[bounds[i]:bounds[i + 1]]`."""

    counts: Int64s
    bounds: Int64s
    tokens: Int32s
    state: Int64s
    shared: Int64s
    cancelled: Int64s
    limit: int


class Found(NamedTuple):
    counts: Int64s
    bounds: Int64s
    tokens: Int32s


def collect(
    search: Callable[[Sink, int], object], goal: Goal, threads: int, control: Control, small: bool = False
) -> list[Found]:
    """Runs `search(sink, room)` on each thread, and again with more room if one calls `out_of_room`.

    `room` multiplies the size of the search's scratch arrays. Like the sinks, those are `np.empty`
    and generous: only the pages that get written take memory. Setting that up takes longer than most
    searches of `small` data, so those first get a brief try on the calling thread.
    """
    room = 1
    while True:
        shared = np.zeros(_MOST_PAGES + 1, np.int64)
        shared[_MOST_PAGES] = _result_bytes(control) // _PAGE_BYTES + threads
        shared[_BAR] = min(goal.min_count, _HIGHEST_COUNT) << _LENGTH_BITS
        sinks = [_new_sink(shared, goal.limit, control, small) for _ in range(1 if small else threads)]
        control.run(lambda thread: search(sinks[thread], room), len(sinks), small)  # noqa: B023
        if shared[_HALT] == _OUT_OF_ROOM:
            room *= 4
        elif small and (shared[_HALT] or sinks[0].state[_STEPS_LEFT] < 0):
            small = False
        else:
            break
    control.check()
    if shared[_HALT]:
        past_memory = shared[_HALT] == _OUT_OF_MEMORY and _result_bytes(control) == control.memory_bytes
        raise _too_large(control) if past_memory else too_many_patterns(control)
    sizes = [int(sink.state[_SIZE]) for sink in sinks]
    found = [
        Found(sink.counts[:size], sink.bounds[: size + 1], sink.tokens[: sink.bounds[size]])
        for sink, size in zip(sinks, sizes, strict=True)
    ]
    require_room(found, control)
    return found


def _result_bytes(control: Control) -> int:
    """So that many threads cannot each fill a sink, this holds without a limit on memory too."""
    return min(
        control.memory_bytes, 2 * control.max_patterns * (_PATTERN_BYTES + _TOKENS_A_PATTERN * _TOKEN_BYTES)
    )


def require_room(found: list[Found], control: Control) -> None:
    """For the patterns of several searches together."""
    patterns, tokens = sum(len(part.counts) for part in found), sum(len(part.tokens) for part in found)
    if patterns > control.max_patterns:
        raise too_many_patterns(control)
    if patterns * _PATTERN_BYTES + tokens * _TOKEN_BYTES > control.memory_bytes:
        raise _too_large(control)


def _too_large(control: Control) -> TooManyPatterns:
    return control.too_large("The patterns found", "Raise min_support, set max_length or a lower limit")


def too_many_patterns(control: Control) -> TooManyPatterns:
    return TooManyPatterns(
        f"The search passed the limit of {control.max_patterns:,} patterns, or "
        f"{control.max_patterns * _TOKENS_A_PATTERN:,} items in them. Raise min_support or set "
        "max_length. For itemsets and sequences, a lower limit or kind closed helps too."
    )


def _new_sink(shared: Int64s, limit: int, control: Control, brief: bool) -> Sink:
    affordable = control.memory_bytes // _PATTERN_BYTES + _BRIEF_PATTERNS
    capacity = min(control.max_patterns, _BRIEF_PATTERNS if brief else affordable)
    bounds = np.empty(capacity + 1, np.int64)
    bounds[0] = 0
    state = np.zeros(16, np.int64)
    state[_NEXT_PRUNING], state[_STEPS_LEFT] = limit + 1, _BRIEF_STEPS if brief else NO_LIMIT
    tokens = np.empty(capacity * _TOKENS_A_PATTERN, np.int32)
    return Sink(np.empty(capacity, np.int64), bounds, tokens, state, shared, control.flag, limit)


@step
def next_task(sink: Sink) -> int:
    """0, 1, 2…, each to one thread."""
    return fetch_and_increment(sink.shared, _NEXT_TASK)  # type: ignore[no-any-return]


@step
def halted(sink: Sink) -> bool:
    sink.state[_STEPS_LEFT] -= 1
    return (sink.shared[_HALT] | sink.cancelled[0]) != 0 or sink.state[_STEPS_LEFT] < 0  # type: ignore[no-any-return]


@step
def out_of_room(sink: Sink) -> None:
    sink.shared[_HALT] = _OUT_OF_ROOM


@step
def threshold(sink: Sink) -> int:
    """The lowest count that can still be in the answer."""
    return sink.shared[_BAR] >> _LENGTH_BITS  # type: ignore[no-any-return]


@step
def admits(sink: Sink, count: int, length: int) -> bool:
    return _merit(count, length) >= sink.shared[_BAR]  # type: ignore[no-any-return]


@step
def reserve(sink: Sink, count: int, length: int) -> int:
    """Adds a pattern, and returns where in `sink.tokens` to write it, or -1 if the search must halt."""
    if sink.state[_SIZE] >= sink.state[_NEXT_PRUNING]:
        _raise_bar(sink)
    size = sink.state[_SIZE]
    start = sink.bounds[at(size)]
    if size == len(sink.counts) or start + length > len(sink.tokens):
        sink.shared[_HALT] = _TOO_MANY
        return -1
    while size * _PATTERN_BYTES + start * _TOKEN_BYTES > sink.state[_PAID]:
        sink.state[_PAID] += _PAGE_BYTES
        if fetch_and_increment(sink.shared, _PAGES) >= sink.shared[_MOST_PAGES]:
            sink.shared[_HALT] = _OUT_OF_MEMORY
            return -1
    sink.counts[at(size)] = count
    sink.bounds[at(size + 1)] = start + length
    sink.state[_SIZE] = size + 1
    return start  # type: ignore[no-any-return]


@step
def _merit(count: int, length: int) -> int:
    return count << _LENGTH_BITS | (_LENGTH_MASK - length)


@step
def _merit_of(sink: Sink, pattern: int) -> int:
    return _merit(sink.counts[at(pattern)], sink.bounds[at(pattern + 1)] - sink.bounds[at(pattern)])


@step
def _raise_bar(sink: Sink) -> None:
    """Bisects for the highest merit that more than `limit` of this thread's patterns reach."""
    size = sink.state[_SIZE]
    bar = ceiling = sink.shared[_BAR]
    for pattern in range(size):
        ceiling = max(ceiling, _merit_of(sink, pattern))
    while bar < ceiling:
        middle = ceiling - (ceiling - bar) // 2
        reaching = 0
        for pattern in range(size):
            reaching += _merit_of(sink, pattern) >= middle
        bar, ceiling = (middle, ceiling) if reaching > sink.limit else (bar, middle - 1)
    # Threads race here, but whichever bar stays is one that some thread has proved.
    sink.shared[_BAR] = max(bar, sink.shared[_BAR])
    kept = filled = start = 0
    for pattern in range(size):
        count, stop = sink.counts[pattern], sink.bounds[pattern + 1]
        if _merit(count, stop - start) >= bar:
            for token in range(start, stop):
                sink.tokens[filled] = sink.tokens[token]
                filled += 1
            sink.counts[kept] = count
            kept += 1
            sink.bounds[kept] = filled
        start = stop
    sink.state[_SIZE] = kept
    sink.state[_NEXT_PRUNING] = max(kept, sink.limit) * 3 // 2 + 16

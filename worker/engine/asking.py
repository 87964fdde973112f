"""Puts one request to the miner, whose functions are named after the types and take the fields by name."""

import time
from collections.abc import Callable
from typing import Any

import msgspec

import miner
from miner import Control, Window
from miner.durations import SECOND, parse_duration
from miner.host import Block, Interval, baseline_window, memory_wanted
from miner.times import parse_time
from schemas import request as messages
from worker import clock
from worker.engine import status
from worker.engine.answer import Answer
from worker.engine.limits import Limits, Need
from worker.engine.recent import RecentWindow
from worker.engine.source import Source

# Record timestamps are whole milliseconds, so `last` must reach to the end of the request's.
_MILLISECOND = 1000
_NOT_FOR_THE_MINER = {"type", "id", "fresh", "timeout", "interval", "baseline", "accuracy"}
_ABOUT_TIME = {"from", "to", "last", "step", "max_gap", "session_gap", "within"}
_FACTS = (
    "transactions",
    "baseline_transactions",
    "sequences",
    "min_count",
    "exact",
    "lost_offsets",
    "truncated",
)


class Asking:
    """Making one takes a snapshot and finds the windows in it, which is quick. `answer` does the work."""

    def __init__(
        self,
        request: messages.AnyQuery,
        asked_at_us: int,
        source: Source,
        limits: Limits,
        recent: RecentWindow | None = None,
    ) -> None:
        self._request, self._source, self._limits = request, source, limits
        if not source.has_times and _is_about_time(request):
            raise miner.InvalidInput(
                "The file has no times. Name its --time-column, or ask by transaction number."
            )
        self._snapshot = source.snapshot()
        self._cutoff_us = None
        if limits.retention_us is not None:
            self._cutoff_us = (clock.now_us() - limits.retention_us) // SECOND * SECOND
        self._windows = (
            self._find_windows(request, asked_at_us) if isinstance(request, messages.Question) else []
        )
        if recent and isinstance(request, messages.Recommend):
            self._windows = [recent.same_as(self._windows[0])]
        self._rereads = getattr(request, "accuracy", "") == "exact" and not all(
            w.exact for w in self._windows
        )

    @property
    def need(self) -> Need:
        """With less than it wants, a question takes more passes. But sequences would be sampled."""
        are_sequences, threads = isinstance(self._request, messages.Sequences), self._limits.threads or 1
        wanted = sum(memory_wanted(window, threads, are_sequences) for window in self._windows)
        if isinstance(self._request, messages.Compare) and len(self._windows) == 1:
            wanted *= 2
        if self._rereads:
            wanted <<= max(window.deepest_level for window in self._windows)
        return Need(wanted, is_firm=are_sequences or self._rereads)

    def answer(self, control: Control) -> Answer:
        request, started_s = self._request, time.monotonic()
        offsets = {partition: held[-1].stop if held else 0 for partition, held in self._snapshot.items()}
        facts = {"id": request.id, "type": request.type, "offsets": offsets}
        if isinstance(request, messages.Status):
            more, rows = status.of_snapshot(self._snapshot, self._source.catalog, clock.now_us())
            return Answer.of_rows(facts | more, rows)
        results = self._ask(
            request, self._exact_windows(control) if self._rereads else self._windows, control
        )
        if request.accuracy == "exact" and not results.exact:
            raise control.too_large("Counting every sequence", "Ask about a shorter interval")
        facts |= {name: getattr(results, name) for name in _FACTS}
        more = {"rejected": self._windows[0].rejected, "notes": list(results.notes)}
        return Answer(facts | more, results, time.monotonic() - started_s)

    def _find_windows(self, request: messages.Question, asked_at_us: int) -> list[Window]:
        """The interval's, and the baseline's unless that lies within it."""
        blocks = [block for held in self._snapshot.values() for block in held]
        (window,) = self._windows_in(blocks, [_interval("interval", request.interval, asked_at_us)])
        if not isinstance(request, messages.Compare):
            return [window]
        if isinstance(request.baseline, messages.Interval):
            return [window, window.during(_interval("baseline", request.baseline, asked_at_us))]
        baseline = baseline_window(window, request.baseline, bool(request.where or request.baseline_where))
        return [window] if baseline is window else [window, baseline]

    def _ask(
        self, request: messages.AnyQuestion, windows: list[Window], control: Control
    ) -> "miner.Results[Any]":
        given = msgspec.to_builtins(request)
        options = {name: value for name, value in given.items() if name not in _NOT_FOR_THE_MINER}
        if isinstance(request, messages.Search | messages.Recommend):
            options["limit"] = request.limit
        if request.accuracy == "rough":
            options["accuracy"] = "rough"
        question: Callable[..., miner.Results[Any]] = getattr(miner, request.type)
        return question(*windows, control=control, threads=self._limits.threads, **options)

    def _exact_windows(self, control: Control) -> list[Window]:
        """What is read again comes out of the request's share of the memory, and may take most of it."""
        room_bytes = min(self._limits.replay_memory_bytes, control.memory_bytes * 3 // 4)
        blocks = self._source.exact_blocks(self._windows, control, room_bytes)
        stored = set(map(id, self._windows[0].snapshot))
        control.memory_bytes -= sum(block.nbytes for block in blocks if id(block) not in stored)
        return self._windows_in(blocks, [window.interval for window in self._windows])

    def _windows_in(self, blocks: list[Block], intervals: list[Interval]) -> list[Window]:
        catalog, fields = self._source.catalog, self._source.fields
        return [
            Window(blocks, one, catalog=catalog, fields=fields, cutoff_us=self._cutoff_us)
            for one in intervals
        ]


def _is_about_time(request: messages.AnyQuery) -> bool:
    given = msgspec.to_builtins(request)
    return bool(_ABOUT_TIME & {*given, *given.get("interval", ()), *given.get("baseline", ())})


def _interval(name: str, given: messages.Interval | None, now_us: int) -> Interval:
    given = given or messages.Interval()
    forms = {
        "from/to": (given.since, given.until),
        "from_transaction/to_transaction": (given.from_transaction, given.to_transaction),
        "last": (given.last, None),
        "last_transactions": (given.last_transactions, None),
    }
    if len(used := [form for form, ends in forms.items() if ends != (None, None)]) > 1:
        raise miner.InvalidInput(f"{name} has both {used[0]} and {used[1]}. Give only one form.")
    if given.last is not None:
        return Interval(
            since_us=now_us - parse_duration(given.last, f"{name}.last"), until_us=now_us + _MILLISECOND
        )
    if given.last_transactions is not None:
        return Interval(-given.last_transactions) if given.last_transactions else Interval(0, 0)
    try:
        since, until = (None if end is None else parse_time(end) for end in forms["from/to"])
    except miner.InvalidInput as error:
        raise miner.InvalidInput(f"{name}.from or {name}.to: {error}") from None
    for start, stop in ((since, until), (given.from_transaction, given.to_transaction)):
        if start is not None and stop is not None and start > stop:
            raise miner.InvalidInput(f"{name} ends before it starts. Swap its {used[0]}.")
    return Interval(given.from_transaction, given.to_transaction, since, until)

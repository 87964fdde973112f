"""Puts one request to the miner, whose functions are named after the types and take the fields by name."""

import time
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import msgspec
import pyarrow as pa

import miner
from miner.durations import parse_duration
from miner.search.control import Control
from miner.store.block import Block
from miner.store.intervals import Interval
from miner.store.window import Window
from miner.times import parse_time
from schemas import request as messages
from worker import clock
from worker.engine import status
from worker.engine.answer import Answer
from worker.engine.limits import Limits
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

    def __init__(self, request: messages.AnyQuery, asked_at_us: int, source: Source, limits: Limits) -> None:
        self._request, self._source, self._limits = request, source, limits
        if not source.has_times and _is_about_time(request):
            raise miner.InvalidInput(
                "The file has no times. Name its --time-column, or ask by transaction number."
            )
        self._snapshot = source.snapshot()
        self._blocks = [block for held in self._snapshot.values() for block in held]
        self._intervals: list[Interval] = []
        if isinstance(request, messages.Question):
            self._intervals.append(_interval("interval", request.interval, asked_at_us))
        if isinstance(request, messages.Compare) and isinstance(request.baseline, messages.Interval):
            self._intervals.append(_interval("baseline", request.baseline, asked_at_us))
        self._windows = self._windows_in(self._blocks)

    @property
    def wanted_bytes(self) -> int:
        return 0

    def answer(self, control: Control) -> Answer:
        request, started_s = self._request, time.monotonic()
        offsets = {partition: held[-1].stop if held else 0 for partition, held in self._snapshot.items()}
        facts: dict[str, Any] = {"id": request.id, "type": request.type, "offsets": offsets, "notes": []}
        if isinstance(request, messages.Status):
            more, rows = status.of_snapshot(self._snapshot, clock.now_us())
            return Answer.of_rows(facts | more, rows)
        results = self._ask(request, control)
        facts |= {name: getattr(results, name) for name in _FACTS}
        return Answer.of(facts, _table(results), time.monotonic() - started_s)

    def _ask(self, request: messages.AnyQuestion, control: Control) -> "miner.Results[Any]":
        windows = self._windows
        if request.accuracy == "exact" and not all(window.exact for window in windows):
            windows = self._windows_in(self._exact_blocks(control))
        given = msgspec.to_builtins(request)
        options = {name: value for name, value in given.items() if name not in _NOT_FOR_THE_MINER}
        if isinstance(request, messages.Search | messages.Recommend):
            options |= {"limit": request.limit, "threads": self._limits.threads}
        if request.accuracy == "rough" and not isinstance(request, messages.Support):
            options["accuracy"] = "rough"
        if given.get("baseline") == "previous":
            options["baseline"] = "previous"
        question: Callable[..., miner.Results[Any]] = getattr(miner, request.type)
        return question(*windows, control=control, **options)

    def _exact_blocks(self, control: Control) -> list[Block]:
        return self._source.exact_blocks(
            self._blocks, self._intervals, control, self._limits.replay_memory_bytes
        )

    def _windows_in(self, blocks: list[Block]) -> list[Window]:
        return [self._source.window(blocks, interval) for interval in self._intervals]


def _table(results: "miner.Results[Any]") -> pa.Table:
    columns = results.columns()
    if "series" in columns:
        names = {"since": "from", "until": "to"}
        columns["series"] = [
            series and [{names.get(k, k): v for k, v in asdict(point).items()} for point in series]
            for series in columns["series"]
        ]
    return pa.table(columns)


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

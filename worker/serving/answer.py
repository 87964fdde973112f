"""Turns a request and a snapshot into a reply. Kafka, `--file` and the demo all come through here."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import msgspec

import miner
from miner.durations import parse_duration
from miner.search.control import Control
from miner.store.block import Block
from miner.store.intervals import Interval
from miner.store.window import Window
from miner.times import parse_time
from schemas import request as messages
from schemas.limits import MAX_PATTERNS
from schemas.request import AnyRequest
from worker import clock
from worker.checkpoints.state import Snapshot, all_blocks
from worker.errors import RequestError
from worker.serving import replies
from worker.serving.status import describe

# Record timestamps are whole milliseconds, so `last` must reach to the end of the request's.
_MILLISECOND = 1000
_NOT_FOR_THE_MINER = {"id", "fresh", "timeout", "interval", "baseline", "accuracy"}


@dataclass
class Context:
    """The circumstances of one request. `exact_window` replaces compressed blocks with the original input."""

    id: str | int | None = None
    asked_at_us: int = field(default_factory=clock.now_us)
    started: float = field(default_factory=time.monotonic)
    control: Control = field(default_factory=lambda: Control(MAX_PATTERNS))
    threads: int | None = None
    lag: int = 0
    exact_window: Callable[[list[Block], Interval], Window] = Window


def answer(request: AnyRequest, snapshot: Snapshot, context: Context) -> list[bytes]:
    """The parts of the reply. Raises `RequestError` for an error reply."""
    blocks = all_blocks(snapshot)
    kind = str(request.__struct_config__.tag)
    try:
        if isinstance(request, messages.Status):
            now_us = clock.now_us()
            rows = [describe(partition, held, now_us) for partition, held in snapshot.items()]
            facts, chunks = replies.of_status(rows)
        else:
            facts, chunks = replies.of_results(kind, _ask(request, blocks, context), context.control)
    except miner.InvalidInput as error:
        raise RequestError("invalid_request", str(error)) from None
    except miner.TooCoarse as error:
        raise RequestError("too_coarse", str(error)) from None
    except miner.TooManyPatterns as error:
        raise RequestError("too_many_patterns", str(error)) from None
    except miner.Cancelled:
        raise timed_out(request) from None
    return replies.parts(
        chunks,
        id=context.id,
        type=kind,
        offsets={partition: held[-1].stop if held else 0 for partition, held in snapshot.items()},
        lag=context.lag,
        elapsed_ms=round((time.monotonic() - context.started) * 1000),
        **facts,
    )


def timed_out(request: AnyRequest) -> RequestError:
    return RequestError(
        "timeout",
        f"There was no answer within the timeout of {request.timeout}. "
        "Raise it or min_support, or set max_length, a lower limit or a shorter interval.",
    )


def _ask(request: messages.Question, blocks: list[Block], context: Context) -> "miner.Results[Any]":
    """The miner's functions are named after the request types, and their arguments after the fields."""
    make_window = context.exact_window if request.accuracy == "exact" else Window
    intervals = {"interval": request.interval}
    if isinstance(request, messages.Compare):
        intervals["baseline"] = request.baseline
    windows = [
        make_window(blocks, _interval(name, given, context.asked_at_us)) for name, given in intervals.items()
    ]
    options = {
        name: value
        for name, value in msgspec.structs.asdict(request).items()
        if name not in _NOT_FOR_THE_MINER
    }
    if isinstance(request, messages.Search):
        options |= {
            "accuracy": "rough" if request.accuracy == "rough" else "estimate",
            "threads": context.threads,
        }
    question: Callable[..., miner.Results[Any]] = getattr(miner, str(request.__struct_config__.tag))
    return question(*windows, control=context.control, **options)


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

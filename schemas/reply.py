"""What the reply topic carries. A result has bounds (…_low, …_high) only if the reply is not exact."""

import gc
from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

import msgspec
from msgspec import Struct, field

from schemas.request import Duration, Id

Code = Literal[
    "invalid_request",
    "too_coarse",
    "too_many_patterns",
    "timeout",
    "not_caught_up",
    "history_unavailable",
    "internal",
]

_DECODER = msgspec.json.Decoder(dict[str, Any])


class Result(Struct, omit_defaults=True, gc=False):
    pass


class Itemset(Result):
    items: list[str]
    count: int
    support: float
    count_low: int | None = None
    count_high: int | None = None


class SequentialPattern(Result):
    elements: list[list[str]]
    count: int
    support: float
    count_low: int | None = None
    count_high: int | None = None


class Rule(Result):
    """conviction is null where it is infinite."""

    antecedent: list[str]
    consequent: list[str]
    count: int
    support: float
    confidence: float
    lift: float
    leverage: float
    conviction: float | None
    p_value: float | None = None
    count_low: int | None = None
    count_high: int | None = None
    confidence_low: float | None = None
    confidence_high: float | None = None
    lift_low: float | None = None
    lift_high: float | None = None


class Recommendation(Result):
    """because holds the basket's items that the rule uses."""

    item: str
    because: list[str]
    count: int
    confidence: float
    lift: float
    count_low: int | None = None
    count_high: int | None = None
    confidence_low: float | None = None
    confidence_high: float | None = None
    lift_low: float | None = None
    lift_high: float | None = None


class Step(Result):
    """conversion is from the step before, and median_seconds from the first."""

    items: list[str]
    count: int
    support: float
    conversion: float | None
    median_seconds: float | None
    count_low: int | None = None
    count_high: int | None = None


class Point(Result):
    since: datetime = field(name="from")
    until: datetime = field(name="to")
    transactions: int
    count: int
    support: float
    exact: bool
    count_low: int | None = None
    count_high: int | None = None


class Support(Result):
    items: list[str]
    count: int
    support: float
    series: list[Point] | None = None
    count_low: int | None = None
    count_high: int | None = None


class Change(Result):
    """growth is support over baseline_support, and null where that is zero."""

    items: list[str]
    count: int
    support: float
    baseline_count: int
    baseline_support: float
    growth: float | None
    z: float
    p_value: float | None = None
    count_low: int | None = None
    count_high: int | None = None
    baseline_count_low: int | None = None
    baseline_count_high: int | None = None


class Level(Result):
    """At level k, a column stands for about 2^k transactions."""

    level: int
    columns: int
    transactions: int
    since: datetime = field(name="from")
    until: datetime = field(name="to")


class Partition(Result):
    """Answers are exact after exact_after, and everywhere if that is null."""

    partition: int
    next_offset: int
    transactions: int
    lost_offsets: int
    rejected: int
    since: datetime | None = field(name="from")
    until: datetime | None = field(name="to")
    exact_after: datetime | None
    levels: list[Level]
    bytes: int
    compressions: int


class ValueCount(Result):
    value: str
    count: int


class Field(Result):
    """values is the number of distinct ones, and from is when the field was first stored.

    The catalog's fields have no from and no bytes, and count its items.
    """

    name: str
    values: int
    bytes: int
    since: datetime | None = field(name="from")
    commonest: list[ValueCount]


class Pattern(Result):
    """The fields of a result that say which pattern it is."""

    items: list[str] | None = None
    elements: list[list[str]] | None = None
    antecedent: list[str] | None = None
    consequent: list[str] | None = None
    item: str | None = None


class StoredWatch(Result):
    name: str
    every: Duration
    request: dict[str, Any]


R = TypeVar("R")


class Reply(Struct, Generic[R], kw_only=True, omit_defaults=True):
    """One part of an answer. All parts repeat the other fields and share out the results, in order.

    A watch's update also has watch, tick, added and removed.
    """

    id: Id | None
    status: Literal["ok"]
    type: str
    transactions: int
    baseline_transactions: int | None = None
    sequences: int | None = None
    min_count: int | None = None
    exact: bool
    lost_offsets: int = 0
    rejected: int = 0
    truncated: bool
    notes: list[str] = field(default_factory=list)
    fields: list[Field] | None = None
    has_baskets: bool | None = None
    has_sequences: bool | None = None
    watch: str | None = None
    tick: datetime | None = None
    added: list[Pattern] | None = None
    removed: list[Pattern] | None = None
    offsets: dict[int, int]
    lag: int | None
    elapsed_ms: int
    reply_id: str
    part: int
    parts: int
    results: list[R]


class WatchesReply(Struct):
    """The watch that was stored or removed, or all of them."""

    id: Id | None
    status: Literal["ok"]
    type: str
    reply_id: str
    part: int
    parts: int
    results: list[StoredWatch]


class Error(Struct):
    code: Code
    message: str


class ErrorReply(Struct, omit_defaults=True):
    id: Id | None
    status: Literal["error"]
    error: Error
    watch: str | None = None
    tick: datetime | None = None


RESULTS: dict[str, type[Result]] = {
    "itemsets": Itemset,
    "sequences": SequentialPattern,
    "rules": Rule,
    "support": Support,
    "compare": Change,
    "recommend": Recommendation,
    "funnel": Step,
    "status": Partition,
}


def join_parts(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """The decoded parts of one reply, in order, as a reply of one part."""
    return parts[0] | {"parts": 1, "results": [result for part in parts for result in part["results"]]}


class Assembly:
    """Puts replies together from their parts. Those of a request that was answered twice may be mixed."""

    def __init__(self) -> None:
        self._by_reply: dict[str, dict[int, dict[str, Any]]] = {}

    def add(self, value: bytes) -> dict[str, Any] | None:
        """The reply that this part completes, if any. An error reply is always whole."""
        part = decode(value)
        if part.get("parts", 1) == 1:
            return part
        parts = self._by_reply.setdefault(part["reply_id"], {})
        parts[part["part"]] = part
        if len(parts) < part["parts"]:
            return None
        del self._by_reply[part["reply_id"]]
        return join_parts([parts[number] for number in sorted(parts)])


def decode(part: bytes) -> dict[str, Any]:
    """JSON has no cycles, and looking for them among many results would take longer than decoding does."""
    if not gc.isenabled():  # by the program, or by another thread in here
        return _DECODER.decode(part)
    gc.disable()
    try:
        return _DECODER.decode(part)
    finally:
        gc.enable()

"""What a search looks for, checked and in the form that kernels take."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import ROUND_CEILING, Context, Decimal
from fractions import Fraction
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, TypedDict, cast

from miner.choices import one_of
from miner.durations import Duration
from miner.errors import InvalidInput, TooCoarse
from miner.search.control import Control, thread_count
from miner.store.baskets import Item, item_list, number_items
from miner.store.names import Names

Kind = Literal["closed", "frequent", "maximal"]
Accuracy = Literal["estimate", "rough"]

CLOSED, FREQUENT, MAXIMAL = range(3)
LONGEST = (1 << 20) - 2
NO_LIMIT = 1 << 60
USUAL_LIMIT = 1000  # where neither a threshold nor a limit is given

# A pattern must be seen in this many of the heaviest columns, or it is as likely noise as not.
_LEAST_COLUMNS = 5
_NO_NAMES = Names.of([])


class SelectionOptions(TypedDict, total=False):
    """The keyword arguments that say what is counted, which every question takes."""

    where: Mapping[str, Any] | None
    over: Iterable[str] | None
    per: Literal["transaction", "sequence"] | None
    session_gap: Duration | None


class CountingOptions(SelectionOptions, total=False):
    """Those of every question, whether or not it searches."""

    accuracy: Accuracy
    threads: int | None
    control: Control | None


class Options(CountingOptions, total=False):
    """The keyword arguments that every search takes. `Query` has their defaults."""

    min_support: float | None
    min_count: int | None
    limit: int | None
    min_length: int | None
    max_length: int | None
    include: Iterable[Item]
    exclude: Iterable[Item]


class Goal(NamedTuple):
    kind: int
    min_count: int
    min_length: int
    max_length: int
    limit: int


@dataclass(frozen=True)
class Query:
    min_support: Fraction | None
    min_count: int | None
    limit: int | None
    min_length: int
    max_length: int
    include: Names
    exclude: Names
    rough: bool
    threads: int
    control: Control
    selection: SelectionOptions

    @classmethod
    def of(cls, options: Options) -> "Query":
        _require_keys(options, Options.__optional_keys__)
        has_threshold = options.get("min_support") is not None or options.get("min_count") is not None
        control = options.get("control") or Control()
        query = cls(
            min_support=_min_support(options.get("min_support")),
            min_count=_whole("min_count", options.get("min_count"), "For a fraction, use min_support."),
            limit=_whole("limit", options.get("limit", None if has_threshold else USUAL_LIMIT)),
            min_length=min(_whole("min_length", options.get("min_length")) or 1, LONGEST),
            max_length=min(_whole("max_length", options.get("max_length")) or LONGEST, LONGEST),
            include=item_names(options.get("include", ()), "include"),
            exclude=item_names(options.get("exclude", ()), "exclude"),
            rough=one_of("accuracy", options.get("accuracy", "estimate"), Accuracy) == 1,
            threads=control.threads(thread_count(options.get("threads"))),
            control=control,
            selection=options,
        )
        query._check_together()
        return query

    @classmethod
    def of_counting(cls, options: CountingOptions, **more: Any) -> "Query":
        """For a question that searches for nothing, and so has no threshold or filters."""
        _require_keys(options, CountingOptions.__optional_keys__)
        return cls.of(cast(Options, {**options, **more}))

    def bounded(self) -> "Query":
        """For a question that would otherwise report everything."""
        if not self.has_threshold and self.limit is None:
            raise InvalidInput("Give min_support, min_count or a limit: otherwise everything is a pattern.")
        return self

    @property
    def has_threshold(self) -> bool:
        return self.min_support is not None or self.min_count is not None

    def goal(self, kind: Kind, total: int, heaviest_weight: int) -> Goal:
        """`total` is the base of supports: the window's transactions, or its sequences."""
        floor = 1 if self.rough or heaviest_weight == 1 else _LEAST_COLUMNS * heaviest_weight
        count = self.min_count or floor
        if self.min_support is not None:
            count = max(1, math.ceil(self.min_support * total))
        if count < floor:
            raise TooCoarse(_too_coarse(count, floor, total, heaviest_weight))
        limit = min(self.limit or NO_LIMIT, NO_LIMIT)
        return Goal(one_of("kind", kind, Kind), count, self.min_length, self.max_length, limit)

    def _check_together(self) -> None:
        if self.min_support is not None and self.min_count is not None:
            raise InvalidInput("min_support and min_count are two ways to set one threshold. Give only one.")
        if self.min_length > self.max_length:
            raise InvalidInput(f"min_length {self.min_length} is above max_length {self.max_length}.")
        if self.include.size > self.max_length:
            raise InvalidInput(f"include has {self.include.size} items, but max_length is {self.max_length}.")
        if self.include.size and len(both := (ids := self.include.find(self.exclude))[ids >= 0]):
            raise InvalidInput(f"include and exclude both name {self.include.decode(both)[0]!r:.80}.")


def item_names(items: Iterable[Item], field: str) -> Names:
    listed = item_list(items, field)
    return number_items(listed, f"An item of {field}")[0] if listed else _NO_NAMES


def as_written(field: str, value: float) -> Fraction:
    """The decimal that was typed, not the nearest float: 0.07 of 100 is 7."""
    if isinstance(value, bool) or not isinstance(value, Real | Decimal) or not math.isfinite(value):
        raise InvalidInput(f"{field} must be a number, got {value!r:.80}.")
    return Fraction(str(value))


def _require_keys(options: CountingOptions, known: frozenset[str]) -> None:
    if unknown := options.keys() - known:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")


def _min_support(value: float | None) -> Fraction | None:
    if value is None:
        return None
    if not 0 < (fraction := as_written("min_support", value)) <= 1:
        raise InvalidInput(
            f"min_support must be in (0, 1], got {float(value):g}. For a count, use min_count."
        )
    return fraction


def _whole(field: str, value: int | None, advice: str = "") -> int | None:
    if value is None:
        return None
    if isinstance(value, bool) or not isinstance(value, Integral) or not 1 <= value <= NO_LIMIT:
        raise InvalidInput(
            f"{field} must be a whole number of at least 1, got {value!r:.80}. {advice}".strip()
        )
    return int(value)


def _too_coarse(count: int, floor: int, total: int, weight: int) -> str:
    cause = f"This interval is compressed up to {weight}-fold, so a count of {count} would report noise."
    if floor > total:
        return f"{cause} Too little of it is left for any threshold: ask about a longer or a later interval."
    support = Context(prec=3, rounding=ROUND_CEILING).divide(floor, total)
    return (
        f"{cause} The lowest that works is min_support {support:f} (min_count {floor}). "
        "Raise the threshold, ask about a later interval, or change accuracy."
    )

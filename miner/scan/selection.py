"""What a question counts: `where`, `over`, `per` and `session_gap`, checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from miner.choices import one_of
from miner.durations import parse_duration
from miner.errors import InvalidInput
from miner.search.goal import SelectionOptions
from miner.store.baskets import item_list
from miner.store.fields import ITEMS
from miner.store.window import Window

MAX_CONDITIONS = 30

_FIELDS_SHOWN = 40


class Condition(NamedTuple):
    """Holds if the field has any of the values, or if `negated`, none of them."""

    field: str
    values: tuple[str, ...]
    negated: bool


@dataclass(frozen=True)
class Selection:
    where: tuple[Condition, ...]
    over: tuple[str, ...]
    by_sequence: bool
    gap_us: int | None

    @classmethod
    def of(cls, window: Window, options: SelectionOptions, elements: bool) -> "Selection":
        where, over, gap = options.get("where") or {}, options.get("over"), options.get("session_gap")
        if not isinstance(where, Mapping) or len(where) > MAX_CONDITIONS:
            raise InvalidInput(
                f'where must map up to {MAX_CONDITIONS} fields to values, such as {{"store": "367"}}, '
                f"got {where!r:.80}."
            )
        per = options.get("per") or "transaction"
        by_sequence = one_of("per", per, Literal["transaction", "sequence"]) == 1 or elements
        if gap is not None and not by_sequence:
            raise InvalidInput(
                "session_gap divides sequences. To mine each session as a basket, set per to sequence."
            )
        known = known_fields(window)
        if over is None:
            over = [ITEMS] if ITEMS in known or not known else known
        elif not (over := [over] if isinstance(over, str) else item_list(over, "over")):
            raise InvalidInput("over is empty. Name a field, or leave it out.")
        for option, fields in (("where", where), ("over", over)):
            for field in fields:
                _require_known(option, field, known)
        return cls(
            where=tuple(_condition(field, wanted) for field, wanted in where.items()),
            over=tuple(dict.fromkeys(over)),
            by_sequence=by_sequence,
            gap_us=None if gap is None else parse_duration(gap, "session_gap"),
        )

    @property
    def fields(self) -> list[str]:
        return list(dict.fromkeys([*self.over, *(condition.field for condition in self.where)]))


def known_fields(window: Window) -> list[str]:
    stored = {field.name for block in window.snapshot for field in block.columns.fields}
    return sorted({*stored, *window.fields, *(window.catalog.fields if window.catalog else ())})


def _require_known(option: str, field: object, known: list[str]) -> None:
    if field != ITEMS and field not in known:
        listed = ", ".join(f"{name!r:.80}" for name in known[:_FIELDS_SHOWN])
        raise InvalidInput(
            f"{option} names the unknown field {field!r:.80}. "
            + (f"The fields are {listed}." if known else "No field is stored yet.")
            + " To store another, add it with --field."
        )


def _condition(field: str, wanted: Any) -> Condition:
    negated = isinstance(wanted, Mapping) and list(wanted) == ["not"]
    given = wanted["not"] if negated else wanted
    values = list(given) if isinstance(given, list | tuple | set | frozenset | np.ndarray) else [given]
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    if not all(isinstance(value, str | int | float) for value in values):
        raise InvalidInput(
            f'where must give {field!r:.80} a value, a list of values, or {{"not": one of those}}, '
            f"got {wanted!r:.80}."
        )
    texts = {value if isinstance(value, str) else msgspec.json.encode(value).decode() for value in values}
    return Condition(field, tuple(sorted(texts)), negated)

"""Which patterns a watch reports, tick by tick. It is easier to stay than to enter, so that nothing flaps.

- A pattern enters as soon as an answer has it. A watch repeats its test for ever, so a pruned result must be
  far more significant than it must be for one question.
- It stays while the answer has it, or the answer to the same question with lower thresholds does.
- It leaves after missing from both for a few ticks in a row. Each time it comes back, it gets more.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from schemas.limits import MAX_WATCH_RESULTS
from schemas.request import AnyQuestion, Search
from worker.engine.answer import Answer

Pattern = bytes  # the fields of a result that say which pattern it is, as JSON

ENTERING_P_VALUE = 1e-5
RELAXED = 0.8
LEAST_PATIENCE, MOST_PATIENCE = 3, 48  # in ticks

_NAMING = ("items", "elements", "antecedent", "consequent", "item")
_MOST_REMEMBERED = 2 * MAX_WATCH_RESULTS


@dataclass
class _Standing:
    patience: int = LEAST_PATIENCE
    missed: int = 0

    @property
    def is_reported(self) -> bool:
        return self.missed < self.patience


class Changes:
    def __init__(self, reported: Iterable[Pattern] = ()) -> None:
        self._known = {pattern: _Standing() for pattern in reported}

    @property
    def reported(self) -> list[Pattern]:
        return [pattern for pattern, standing in self._known.items() if standing.is_reported]

    def misses_any(self, answer: Answer) -> bool:
        return not _found_in(answer).keys() >= set(self.reported)

    def advance(self, answer: Answer, relaxed_answer: Answer | None = None) -> None:
        found = _found_in(answer)
        staying = found.keys() | (_found_in(relaxed_answer) if relaxed_answer else ())
        for pattern, standing in self._known.items():
            if not (pattern in staying if standing.is_reported else found.get(pattern)):
                standing.missed += 1
            elif standing.missed:
                standing.patience, standing.missed = min(standing.patience * 4, MOST_PATIENCE), 0
        for pattern, may_enter in found.items():
            if may_enter:
                self._known.setdefault(pattern, _Standing())
        self._forget()

    def only_reported(self, answer: Answer) -> Answer:
        reported = set(self.reported)
        kept = [pattern in reported for pattern in _patterns(answer)]
        return answer if all(kept) else Answer(answer.facts, answer.table.filter(kept))

    def _forget(self) -> None:
        remembered = sorted(self._known, key=lambda pattern: self._known[pattern].missed)[:_MOST_REMEMBERED]
        kept = set(remembered)
        self._known = {
            pattern: standing
            for pattern, standing in self._known.items()
            if pattern in kept and standing.missed < standing.patience + MOST_PATIENCE
        }


def relaxed(request: AnyQuestion) -> AnyQuestion | None:
    """The same question with lower thresholds and a higher limit, if it has any."""
    if not isinstance(request, Search):
        return None
    changes: dict[str, object] = {"limit": 2 * (request.limit or MAX_WATCH_RESULTS)}
    if request.min_count:
        changes["min_count"] = max(int(request.min_count * RELAXED), 1)
    for name, neutral in (("min_support", 0), ("min_confidence", 0), ("min_lift", 1), ("min_growth", 1)):
        if (threshold := getattr(request, name, None)) is not None:
            changes[name] = min(neutral + (threshold - neutral) * RELAXED, threshold)
    return msgspec.structs.replace(request, **changes)


def _patterns(answer: Answer) -> list[Pattern]:
    naming = answer.table.select([name for name in _NAMING if name in answer.table.column_names])
    return list(map(msgspec.json.encode, naming.to_pylist()))


def _found_in(answer: Answer) -> dict[Pattern, bool]:
    """Each pattern, and whether it may enter. A set that was only counted is there if it occurs."""
    table = answer.table
    p_values = table["p_value"].to_pylist() if "p_value" in table.column_names else [0] * table.num_rows
    return {
        pattern: p_value <= ENTERING_P_VALUE
        for pattern, count, p_value in zip(
            _patterns(answer), table["count"].to_pylist(), p_values, strict=True
        )
        if count or answer.facts["type"] == "compare"
    }

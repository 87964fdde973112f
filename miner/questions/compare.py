"""What sets an interval, or the transactions that meet a condition, apart from a baseline?"""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple, Unpack

import numpy as np

from miner.arrays import Bools, Floats, Int64s, sizes_of
from miner.errors import InvalidInput
from miner.questions.baselines import Baseline, baseline_scan
from miner.questions.changes import Changes, Side
from miner.questions.columns import Items, Numbers, shares
from miner.questions.data import Data, window_of
from miner.questions.estimates import LIKELY
from miner.questions.findings import MOST_CANDIDATES, Findings
from miner.questions.itemsets import best, mine, reported_threshold
from miner.questions.notes import held_back, nothing_reaches, why_no_data, why_no_patterns
from miner.questions.results import Result, Results, facts_of
from miner.questions.significance import LEVEL, corrected, pruned_goal
from miner.scan.scan import Scan
from miner.search.goal import FREQUENT, NO_LIMIT, Goal, Options, Query, as_written
from miner.search.ordering import Patterns, order, united
from miner.search.subsets import distinct, with_all_subsets
from miner.store.fields import ITEMS
from miner.store.names import Names

_ROUNDING = 1e-12
_PRUNED_LENGTH = 3
_MOST_SETS, _MOST_SETS_IF_ASKED = 1 << 16, 1 << 19  # from each side, beside the single items


class Change(Result):
    items: tuple[str, ...]
    count: int
    support: float
    baseline_count: int
    baseline_support: float
    growth: float | None
    z: float
    count_low: int
    count_high: int
    baseline_count_low: int
    baseline_count_high: int
    p_value: float | None


class _Answer(NamedTuple):
    changes: Changes  # in order, and maybe past the limit
    p_values: Floats | None
    min_count: int
    is_cut: bool
    notes: list[str]


def compare(
    window: Data,
    baseline: Baseline = None,
    *,
    baseline_where: Mapping[str, Any] | None = None,
    min_growth: float | None = None,
    prune: bool | None = None,
    **options: Unpack[Options],
) -> Results[Change]:
    """The sets whose support differs from the baseline's, largest |z| first. `growth` is their ratio.

    The baseline is another window, or "previous". By default it is the rest of the interval if there is a
    condition, and otherwise the rest of history. It never has the transactions that it is compared with.

    `prune`, which is on without a threshold, keeps a few significant and distinct findings. Otherwise the
    results are the sets that are closed and frequent on either side.
    """
    query = Query.of(options)
    prune = not query.has_threshold if prune is None else bool(prune)
    if (least := as_written("min_growth", min_growth or 0)) < 0:
        raise InvalidInput(f"min_growth must not be negative, got {min_growth:g}.")
    now = Scan.of(window_of(window, query), query if prune else query.bounded())
    then = baseline_scan(now, query, baseline, baseline_where)
    comparison = _Comparison((now, then), query, least)
    changes, p_values, min_count, is_cut, notes = comparison.pruned() if prune else comparison.closed()
    size, limit = changes.patterns.size, comparison.goals[0].limit
    notes = why_no_data(now) or _why_no_baseline(now, then) or notes
    facts = facts_of(now, notes + then.notes)
    facts.update(
        exact=now.exact and then.exact, lost_offsets=now.window.lost_offsets + then.window.lost_offsets
    )
    return Results(
        **facts,
        baseline_transactions=then.transactions,
        min_count=min_count,
        truncated=is_cut or size > limit,
        _row=Change,
        _columns={
            "items": Items.of(changes.patterns),
            "support": shares(changes.now.counts, now.total),
            "baseline_support": shares(changes.then.counts, then.total),
            "growth": Numbers(changes.growth, nullable=True),
            "z": Numbers(changes.z),
            **changes.now.estimates.columns(selected=True),
            **changes.then.estimates.columns(selected=True, prefix="baseline_"),
            **({} if p_values is None else {"p_value": Numbers(p_values)}),
        },
        _order=np.arange(min(size, limit)),
    )


def _why_no_baseline(now: Scan, then: Scan) -> list[str]:
    if then.total:
        return []
    if not then.window.transactions or (then.selection.where and then.selection.where != now.selection.where):
        return why_no_data(then, "baseline")
    return [
        "The baseline is empty, since it never has the transactions that it is compared with. "
        "Narrow those with an interval or with where, or give another baseline."
    ]


class _Comparison:
    def __init__(self, scans: tuple[Scan, Scan], query: Query, least_growth: Fraction) -> None:
        self._scans, self._query, self._least_growth = scans, query, least_growth
        self.goals = [query.goal("closed", scan.total, scan.heaviest_weight) for scan in scans]
        self._holds_back = not query.rough and any(scan.heaviest_weight > 1 for scan in scans)

    def closed(self) -> _Answer:
        query = self._query
        goals = [goal._replace(limit=NO_LIMIT) if query.has_threshold else goal for goal in self.goals]
        mined = [
            best(mine(scan, query, goal), query, goal) for scan, goal in zip(self._scans, goals, strict=True)
        ]
        changes = self._counted(distinct(united([patterns for patterns, _, _ in mined], query.control)))
        changes = self._sorted(changes, np.flatnonzero(self._grow(changes)), False)[0]
        sure = self._are_sure(changes)
        unsure = np.count_nonzero(~sure & (sure.cumsum() < self.goals[0].limit))
        notes = (
            held_back(int(unsure), "change")
            if len(sure)
            else self._why_none(nothing_reaches(goals[0], "set"))
        )
        min_count = reported_threshold(query, goals[0], mined[0][0].counts, mined[0][2])
        return _Answer(
            changes.take(np.flatnonzero(sure)), None, min_count, any(cut for *_, cut in mined), notes
        )

    def pruned(self) -> _Answer:
        query = self._query
        goals = [pruned_goal(query, goal._replace(kind=FREQUENT), _PRUNED_LENGTH) for goal in self.goals]
        mined, notes = self._candidates(goals)
        patterns, parents = with_all_subsets(mined, query)
        changes = self._counted(patterns)
        lengths = sizes_of(patterns.bounds)
        items = int(np.count_nonzero(lengths == 1)) if not query.include.size else len(patterns.names)

        def p_values(chosen: Any, weights: tuple[Floats, Floats]) -> Floats:
            return corrected(
                changes.log_p_values(parents, weights, chosen), lengths[chosen], items, tests_a_set=2
            )

        at_their_word = (np.ones(patterns.size),) * 2
        chosen = np.flatnonzero((changes.exceed_all_subsets(parents) & self._grow(changes))[: mined.size])
        chosen = chosen[p_values(chosen, at_their_word) <= LEVEL]
        significant, chosen = self._sorted(changes, chosen, True)
        found = p_values(chosen, changes.weights)
        sure = self._are_sure(significant) & ((found <= LEVEL) | query.rough)
        places, spelled, unsure = self._findings(significant, sure)
        notes = held_back(unsure, "change") + notes
        if not len(sure):
            notes = self._why_none(
                "No difference stands out from chance. prune false shows the largest ones."
            )
        findings = significant.take(places)._replace(patterns=spelled)
        return _Answer(findings, found[places], goals[0].min_count, int(sure.sum()) > MOST_CANDIDATES, notes)

    def _findings(self, changes: Changes, sure: Bools) -> tuple[Int64s, Patterns, int]:
        """The places and items of the findings, and how many more there are if estimates are believed."""
        limit = self.goals[0].limit
        places = np.union1d(*(np.flatnonzero(some)[:MOST_CANDIDATES] for some in (sure, ~sure)))
        candidates = changes.take(places)
        findings = Findings(self._scans, candidates, self._query.max_length)
        at_their_word = (np.ones(len(places)),) * 2
        weights = at_their_word if self._query.rough else candidates.weights
        shown = findings.add(np.flatnonzero(sure[places]), weights, limit + 1)
        ranked_above = np.arange(shown[limit - 1] if len(shown) > limit else len(places))
        unsure = len(findings.add(ranked_above, at_their_word, limit)) if self._holds_back else 0
        return places[shown], findings.patterns(shown), unsure

    def _candidates(self, goals: list[Goal]) -> tuple[Patterns, list[str]]:
        """The frequent items of both sides, and their most frequent sets."""
        query, parts, notes = self._query, [], []
        most = _MOST_SETS_IF_ASKED if query.has_threshold else _MOST_SETS
        for scan, goal in zip(self._scans, goals, strict=True):
            left_out = query.exclude.extended(self._conditions_in(scan)).distinct()[0]
            query = replace(
                self._query, exclude=left_out.take(np.flatnonzero(query.include.find(left_out) < 0))
            )
            if not all(side.total for side in self._scans):
                break
            sets, _, is_cut = best(mine(scan, query, goal := goal._replace(limit=most)), query, goal)
            parts.append(sets)
            if is_cut and goal.min_length == 1:
                parts.append(mine(scan, query, goal._replace(max_length=1, limit=NO_LIMIT)))
            if is_cut and query.has_threshold:
                notes = [f"Only each side's {most:,} most frequent sets were compared. Raise the threshold."]
        return distinct(united(parts, query.control)), notes

    def _conditions_in(self, scan: Scan) -> Names:
        """The items that only repeat a condition: its values, or among several fields, all its field's."""
        over, parts = scan.selection.over, []
        for field, values, _ in (condition for side in self._scans for condition in side.selection.where):
            if field in over and (len(over) == 1 or field == ITEMS):
                parts.append(Names.of(values))
            elif field in over:
                parts.append(scan.names.take(scan.names.start_with(f"{field}=".encode())))
        return Names.joined(parts)

    def _counted(self, patterns: Patterns) -> Changes:
        now, then = (Side.of(scan, patterns) for scan in self._scans)
        return Changes(patterns._replace(counts=now.counts), now, then)

    def _sorted(self, changes: Changes, chosen: Any, rises_first: bool) -> tuple[Changes, Any]:
        """The chosen changes by |z|, and otherwise in the order of itemsets. Also returns their places."""
        chosen = chosen[order(changes.patterns.take(chosen), self._query.control, self._query.threads)]
        # A rise in one value of two is as large as the other's fall, up to rounding, and says more.
        z = changes.z[chosen]
        chosen = chosen[np.argsort(-abs(z) * np.where(z > 0, 1 + _ROUNDING * rises_first, 1), kind="stable")]
        return changes.take(chosen), chosen

    def _grow(self, changes: Changes) -> Bools:
        return (
            changes.grow(self._least_growth)
            if self._least_growth
            else np.ones(changes.patterns.size, np.bool_)
        )

    def _are_sure(self, changes: Changes) -> Bools:
        if not self._holds_back:
            return np.ones(changes.patterns.size, np.bool_)
        sure = changes.surely_grow(self._least_growth)
        if self._query.has_threshold:
            now, then = (side.estimates.low(True, LIKELY) for side in changes[1:])
            sure &= (now >= self.goals[0].min_count) | (then >= self.goals[1].min_count)
        return sure

    def _why_none(self, otherwise: str) -> list[str]:
        reasons = [
            why_no_patterns(scan, self._query, goal)
            for scan, goal in zip(self._scans, self.goals, strict=True)
        ]
        return reasons[0] if all(reasons) else [otherwise]

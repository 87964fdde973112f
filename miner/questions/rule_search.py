"""Finds the best rules without listing all that are frequent.

It mines the most frequent itemsets, and eight times as many in each further round. A rule that it has not
seen is no more frequent than the last set, and at best always right. Once that would not be good enough,
it stops. The rounds don't depend on the limit, so the answer for one limit begins that for any higher one.
"""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from miner.arrays import Int64s
from miner.errors import TooLarge, TooManyPatterns
from miner.questions.itemsets import best, mine
from miner.questions.rule_lists import MEASURES, Demands, Listed, Rules, highest_first, list_rules
from miner.scan.scan import Scan
from miner.search.control import MAX_PATTERNS
from miner.search.goal import NO_LIMIT, Goal, Query
from miner.search.ordering import Patterns, gather, order, united

_ROUNDS = (1 << 13, 1 << 16, 1 << 19)
_ROUND_IF_ASKED = 1 << 21  # one more, to reach a threshold that was given
_FEW_CONSEQUENTS, _MANY_CONSEQUENTS = 8, 200
_AMPLE_BYTES = 384 << 20  # with less, it is better to be given more memory than to make do


class Best(NamedTuple):
    listed: Listed
    min_count: int  # above the goal's if the rounds ran out, so that rarer rules may be missing


def best_rules(scan: Scan, query: Query, goal: Goal, demands: Demands) -> Best:
    search = _Search(scan, query, goal, demands)
    if demands.consequents and 0 < demands.consequents.size <= _FEW_CONSEQUENTS:
        return search.by_consequent()
    if demands.prune or (goal.limit < NO_LIMIT and demands.measure != "lift"):
        return search.in_rounds(None, -np.inf)
    try:
        return search.at_once(None)
    except TooManyPatterns as error:
        if goal.limit == NO_LIMIT or (
            _lacks_memory(error, query) and len(search.consequents) > _MANY_CONSEQUENTS
        ):
            raise
    # Only a rare consequent can have a high lift, and it has few sets.
    return search.by_consequent()


def _lacks_memory(error: TooManyPatterns, query: Query) -> bool:
    return isinstance(error, TooLarge) and query.control.memory_bytes < _AMPLE_BYTES


class _Search:
    def __init__(self, scan: Scan, query: Query, goal: Goal, demands: Demands) -> None:
        self._scan, self._query, self._goal, self._demands = scan, query, goal, demands
        allowed = scan.item_counts >= goal.min_count
        if demands.consequents:
            allowed &= demands.consequents.find(scan.names) >= 0
        if query.exclude.size:
            allowed &= query.exclude.find(scan.names) < 0
        self.consequents = np.flatnonzero(allowed)

    def at_once(self, consequent: int | None) -> Best:
        return Best(self._list(self._mine(consequent, NO_LIMIT)[0], consequent), self._goal.min_count)

    def in_rounds(self, consequent: int | None, bar: float) -> Best:
        """`bar` is a measure that enough rules with other consequents reach."""
        ids = self.consequents if consequent is None else np.array([consequent])
        for patterns, is_cut in self._rounds(consequent):
            listed, reached = self._list(patterns, consequent), int(patterns.counts[-1]) if is_cut else 0
            if (
                not is_cut
                or bar > (promise := self._promise(ids, reached))
                or self._bar(listed.rules) >= promise
            ):
                return Best(listed, self._goal.min_count)
        return Best(listed, reached + 1)

    def by_consequent(self) -> Best:
        """Searches only the transactions that have one, rarest first."""
        counts, min_count = self._scan.item_counts, self._goal.min_count
        so_far = self._list(gather([], self._scan.names, self._query.control), None)
        for item in self.consequents[np.argsort(counts[self.consequents], kind="stable")].tolist():
            if (bar := self._bar(so_far.rules)) <= self._promise(np.array([item]), counts[item]):
                is_all = self._goal.limit == NO_LIMIT and not self._demands.prune
                found = self.at_once(item) if is_all else self.in_rounds(item, bar)
                so_far, min_count = self._merged(so_far, found.listed), max(min_count, found.min_count)
        return Best(so_far, min_count)

    def _rounds(self, consequent: int | None) -> Iterator[tuple[Patterns, bool]]:
        is_asked = self._query.has_threshold or not self._demands.prune
        for size in (*_ROUNDS, _ROUND_IF_ASKED) if is_asked else _ROUNDS:
            try:
                yield self._mine(consequent, size)
            except TooManyPatterns as error:
                if size == _ROUNDS[0] or _lacks_memory(error, self._query):
                    raise
                return

    def _mine(self, consequent: int | None, size: int) -> tuple[Patterns, bool]:
        """The most frequent sets, in order, and whether there are more."""
        query, goal = self._query, self._goal
        if consequent is not None:
            include = query.include.extended(self._scan.names.take(np.array([consequent]))).distinct()[0]
            query = replace(query, include=include)
        if size < NO_LIMIT:  # these are only a way to the answer, which is what `max_patterns` limits
            query = replace(query, control=copy(query.control))
            query.control.max_patterns = max(query.control.max_patterns, MAX_PATTERNS)
        goal = goal._replace(min_length=max(goal.min_length - 1, 1), limit=size)
        patterns, ranking, is_cut = best(mine(self._scan, query, goal), query, goal)
        return patterns if is_cut else patterns.take(ranking), is_cut

    def _list(self, patterns: Patterns, consequent: int | None) -> Listed:
        only = None if consequent is None else self._scan.names.take(np.array([consequent]))
        return list_rules(self._scan, self._query, self._goal, self._demands, patterns, only)

    def _promise(self, consequents: Int64s, count: int) -> float:
        """The best that a rule can be, with one of these consequents and at most this count."""
        right = self._scan.item_counts[consequents]
        both = np.minimum(right, count)
        measures = MEASURES[self._demands.measure](both.astype(float), both, right, float(self._scan.total))
        return float(measures.max(initial=-np.inf))

    def _bar(self, rules: Rules) -> float:
        """The measure of the rule past the limit, which shows that the limit cuts."""
        if rules.size <= self._goal.limit:
            return -np.inf
        return float(rules.measure(self._demands.measure, self._scan.total, slice(-1, None))[0])

    def _merged(self, one: Listed, other: Listed) -> Listed:
        parts = [listed.patterns.take(listed.rules.itemsets) for listed in (one, other)]
        rules, control = Rules.joined([one.rules, other.rules]), self._query.control
        by_place = np.argsort(rules.places, kind="stable")
        patterns = united(parts, control).take(by_place)
        rules = rules.take(by_place)._replace(itemsets=np.arange(rules.size))
        rules = rules.take(order(patterns, control, self._query.threads))
        rules = rules.take(
            highest_first(rules.measure(self._demands.measure, self._scan.total), self._goal.limit + 1)
        )
        return Listed(patterns, rules, np.concatenate((one.held_back, other.held_back)))

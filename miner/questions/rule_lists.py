"""The rules of some frequent itemsets: those that meet the demands, and with pruning, are worth reading."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from miner.arrays import Bools, Floats, Int32s, Int64s, row_numbers, sizes_of
from miner.questions.estimates import LIKELY, VERY_LIKELY, Doubt, Estimates, RuleEstimates, repeated
from miner.questions.ratios import ROUNDING, at_least
from miner.questions.significance import LEVEL, corrected, log_p_values
from miner.scan.counting import count_itemsets
from miner.scan.scan import Scan
from miner.search.goal import Goal, Query
from miner.search.ordering import Patterns
from miner.search.sink import too_many_patterns
from miner.search.subsets import MISSING, extended, missing_parents, parents_of, with_all_subsets
from miner.store.names import Names

_BATCH = 1 << 15  # itemsets

# From the counts of a rule, its antecedent, its consequent and the window. Each is one division of exact
# products, so equal ratios give equal floats.
MEASURES: dict[str, Callable[[Floats, Int64s, Int64s, float], Floats]] = {
    "count": lambda both, left, right, total: both,
    "confidence": lambda both, left, right, total: both / left,
    "lift": lambda both, left, right, total: both * total / (left * right.astype(float)),
    "leverage": lambda both, left, right, total: (both * total - left * right.astype(float)) / total**2,
    "conviction": lambda both, left, right, total: np.divide(
        (total - right) * left, total * (left - both), out=np.full(len(both), np.inf), where=both != left
    ),
}


class Demands(NamedTuple):
    confidence: Fraction
    lift: Fraction
    consequents: Names | None
    prune: bool
    measure: str  # what the best rules have most of


class Rules(NamedTuple):
    """Rule i is the set `itemsets[i]` of some patterns, whose item in place `places[i]` is the consequent."""

    itemsets: Int64s
    places: Int64s
    counts: Int64s
    antecedent_counts: Int64s
    consequent_counts: Int64s
    variances: Floats
    antecedent_variances: Floats
    p_values: Floats

    @classmethod
    def joined(cls, parts: Sequence["Rules"]) -> "Rules":
        return parts[0] if len(parts) == 1 else cls(*(_joined(fields) for fields in zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.itemsets)

    def take(self, chosen: Any) -> "Rules":
        itemsets = self.itemsets[chosen]
        rest: list[Any] = [
            _zeros(len(itemsets)) if _is_unused(field) else field[chosen] for field in self[1:]
        ]
        return Rules(itemsets, *rest)

    def measure(self, name: str, total: int, chosen: Any = slice(None)) -> Floats:
        sides = self.antecedent_counts[chosen], self.consequent_counts[chosen]
        return MEASURES[name](self.counts[chosen].astype(float), *sides, float(total))

    def estimates(self, total: int, doubt: Doubt) -> RuleEstimates:
        both = Estimates.unbalanced(self.counts, self.variances, doubt)
        antecedents = Estimates.unbalanced(self.antecedent_counts, self.antecedent_variances, doubt)
        return RuleEstimates(both, antecedents, self.consequent_counts, total)


class Listed(NamedTuple):
    """The best rules first, up to one past the limit. `held_back` has the unsure ones' measures."""

    patterns: Patterns
    rules: Rules
    held_back: Floats


def list_rules(
    scan: Scan, query: Query, goal: Goal, demands: Demands, patterns: Patterns, only: Names | None
) -> Listed:
    """The patterns are sorted, and equally good rules keep that order. `only` narrows the consequents."""
    family = _Family(scan, query, goal, demands, patterns, only)
    parts, held_back, size = [], [], 0
    for rules in family.batches():
        query.control.check()
        if scan.heaviest_weight > 1 and not query.rough:
            is_sure = family.are_sure(rules)
            held_back.append(rules.measure(demands.measure, scan.total, ~is_sure))
            rules = rules.take(is_sure)
        if rules.size > goal.limit:
            rules = rules.take(
                np.sort(highest_first(rules.measure(demands.measure, scan.total), goal.limit + 1))
            )
        parts.append(rules)
        if min(size := size + rules.size, goal.limit) > query.control.max_patterns:
            raise too_many_patterns(query.control)
    rules = Rules.joined(parts)
    best = highest_first(rules.measure(demands.measure, scan.total), goal.limit + 1)
    return Listed(family.patterns, rules.take(best), np.concatenate([np.empty(0), *held_back]))


def highest_first(values: Floats, limit: int) -> Int64s:
    """The places of the `limit` highest values. Equal ones stay in order.

    numpy sorts integers fastest. So a place takes the last bits of its value, and a second sort, which finds
    nearly all in order, mends what that lost.
    """
    falling, mask = 0.0 - values, (1 << len(values).bit_length()) - 1
    bits = falling.view(np.int64)
    keys = (bits ^ (bits >> 63)) & ~mask | bits & (-1 << 63) | np.arange(len(values))
    keys.sort()
    places = keys & mask
    return places[np.argsort(falling[places], kind="stable")[:limit]]


class _Family:
    """The mined itemsets, followed by the subsets that their rules must be measured against."""

    def __init__(
        self, scan: Scan, query: Query, goal: Goal, demands: Demands, mined: Patterns, only: Names | None
    ) -> None:
        self._scan, self._query, self._goal, self._demands, self._mined = (
            scan,
            query,
            goal,
            demands,
            mined.size,
        )
        names = Names.of(mined.names)
        self._item_counts = scan.item_counts[scan.names.find(names)]
        self._allowed, self._wanted = (
            np.ones(names.size, np.bool_) if some is None else some.find(names) >= 0
            for some in (demands.consequents, only or demands.consequents)
        )
        self._doubt = Doubt.of(scan)
        self.patterns, self._parents = self._with_subsets(mined)
        counts = self.patterns.counts
        self._variances = _zeros(len(counts))
        if scan.heaviest_weight > 1:
            tally = count_itemsets(scan, self.patterns)
            counts[:], self._variances = tally.counts[:, 0], tally.variances[:, 0]
        elif len(counts) > mined.size:
            added = self.patterns.take(np.arange(mined.size, len(counts)))
            counts[mined.size :] = count_itemsets(scan, added).counts[:, 0]
        self._productive = self._find_productive() if demands.prune else None

    def batches(self) -> Iterator[Rules]:
        """The rules that meet the demands, if estimates are taken at their word."""
        patterns, demands, total = self.patterns, self._demands, self._scan.total
        # No rule with a consequent can pass below this confidence, and none at all with one not wanted.
        least = np.maximum(float(demands.lift) * self._item_counts / max(total, 1), float(demands.confidence))
        least = np.where(self._wanted, least * (1 - ROUNDING), 2)
        for first in range(0, max(self._mined, 1), _BATCH):
            bounds = patterns.bounds[first : min(first + _BATCH, self._mined) + 1]
            span, lengths = slice(bounds[0], bounds[-1]), sizes_of(bounds)
            counts = np.where(
                lengths >= max(self._query.min_length, 2), patterns.counts[first:][: len(lengths)], -1
            )
            passes = (
                np.repeat(counts, lengths)
                >= patterns.counts.take(self._parents[span], mode="wrap") * least[patterns.tokens[span]]
            )
            if self._productive is not None:
                passes &= self._productive[span]
            entries = np.flatnonzero(passes)
            rules = self._rules(row_numbers(bounds)[entries] + first, entries + bounds[0])
            passes = at_least((rules.counts, 1), (rules.antecedent_counts, 1), demands.confidence)
            if demands.lift:
                passes &= at_least(
                    (rules.counts, total), (rules.antecedent_counts, rules.consequent_counts), demands.lift
                )
            rules = rules if passes.all() else rules.take(passes)
            yield self._significant(rules) if demands.prune else rules

    def are_sure(self, rules: Rules) -> Bools:
        estimates, demands = rules.estimates(self._scan.total, self._doubt), self._demands
        sure = (estimates.confidence(-VERY_LIKELY) >= float(demands.confidence)) & (rules.p_values <= LEVEL)
        if demands.lift:
            sure &= estimates.lift(-VERY_LIKELY) >= float(demands.lift)
        if self._query.has_threshold:
            sure &= estimates.both.low(True, LIKELY) >= self._goal.min_count
        return sure

    def _with_subsets(self, mined: Patterns) -> tuple[Patterns, Int32s]:
        """`include` keeps the search from the subsets that lack an included item."""
        if self._demands.prune:
            return with_all_subsets(mined, self._query)
        parents = parents_of(mined, self._query)
        entries = np.flatnonzero(parents == MISSING)
        itemsets = np.searchsorted(mined.bounds, entries, "right")
        is_rule = mined.bounds[itemsets] - mined.bounds[itemsets - 1] >= self._query.min_length
        if not len(entries := entries[is_rule & self._wanted[mined.tokens[entries]]]):
            return mined, parents
        patterns = extended(mined, missing_parents(mined, entries))
        return patterns, parents_of(patterns, self._query)

    def _rules(self, itemsets: Int64s, entries: Int64s) -> Rules:
        patterns, parents, unused = self.patterns, self._parents[entries], _zeros(len(entries))
        variances = (
            (unused, unused)
            if _is_unused(self._variances)
            else (self._variances[itemsets], self._variances[parents])
        )
        counts = (
            patterns.counts[itemsets],
            patterns.counts[parents],
            self._item_counts[patterns.tokens[entries]],
        )
        return Rules(itemsets, entries - patterns.bounds[itemsets], *counts, *variances, unused)

    def _find_productive(self) -> Bools:
        """By entry: whether its rule is more confident than all with a part of its antecedent, or with none.

        Of a pair's two rules, only the more confident one counts, if both consequents are allowed.
        """
        patterns, parents, lengths = self.patterns, self._parents, sizes_of(self.patterns.bounds)
        # The empty set is last, where `EMPTY` points.
        best = np.repeat(patterns.counts, lengths) / np.append(patterns.counts, self._scan.total)[parents]
        productive = np.zeros(len(best), np.bool_)
        for length in range(2, lengths.max(initial=0) + 1):
            starts = patterns.bounds[:-1][lengths == length]
            parent_starts = [patterns.bounds[parents[starts + dropped]] for dropped in range(length)]
            for place in range(length):
                others = (other for other in range(length) if other != place)
                simpler = np.maximum.reduce(
                    [best[parent_starts[other] + place - (other < place)] for other in others]
                )
                productive[starts + place] = best[starts + place] > simpler
                best[starts + place] = np.maximum(best[starts + place], simpler)
        starts = patterns.bounds[:-1][lengths == 2]
        starts = starts[self._allowed[patterns.tokens[starts]] & self._allowed[patterns.tokens[starts + 1]]]
        first, second = (self._item_counts[patterns.tokens[starts + place]] for place in (0, 1))
        productive[starts + (first > second)] = False
        return productive

    def _significant(self, rules: Rules) -> Rules:
        rules = rules._replace(p_values=self._p_values(rules, np.ones(rules.size)))
        rules = rules.take(rules.p_values <= LEVEL)
        if self._scan.heaviest_weight == 1:
            return rules
        both, antecedents, *_ = rules.estimates(self._scan.total, self._doubt)
        return rules._replace(
            p_values=self._p_values(rules, np.maximum(both.column_weights, antecedents.column_weights))
        )

    def _p_values(self, rules: Rules, weights: Floats) -> Floats:
        """The highest of the tests against all other transactions, and against each parent set's rule."""
        patterns, parents = self.patterns, self._parents

        def test(chosen: Any, simpler_hits: Int64s, simpler_total: Int64s | int) -> Floats:
            hits, total = rules.counts[chosen], rules.antecedent_counts[chosen]
            cells = hits, total - hits, simpler_hits - hits, simpler_total - total - (simpler_hits - hits)
            return log_p_values(*(cell / weights[chosen] for cell in cells))

        log_p = test(slice(None), rules.consequent_counts, self._scan.total)
        starts = patterns.bounds[rules.itemsets]
        lengths = patterns.bounds[rules.itemsets + 1] - starts
        for dropped in range(lengths.max(initial=0)):
            chosen = np.flatnonzero(
                (lengths > max(dropped, 2)) & (rules.places != dropped) & (log_p < np.log(LEVEL))
            )
            simpler, places = parents[starts[chosen] + dropped], rules.places[chosen]
            antecedents = parents[patterns.bounds[simpler] + places - (dropped < places)]
            log_p[chosen] = np.maximum(
                log_p[chosen], test(chosen, patterns.counts[simpler], patterns.counts[antecedents])
            )
        items = int(np.count_nonzero(self._scan.item_counts >= self._goal.min_count))
        consequents = self._demands.consequents
        return corrected(
            log_p, lengths - 1, items - 1, min(consequents.size, items) if consequents else items
        )


def _zeros(size: int) -> Floats:
    """Stands in for a field that does not apply, and takes no memory."""
    return repeated(0.0, (size,))


def _is_unused(field: Any) -> bool:
    return not field.flags.writeable


def _joined(fields: Sequence[Any]) -> Any:
    return _zeros(sum(map(len, fields))) if all(map(_is_unused, fields)) else np.concatenate(fields)

"""What does one item's presence say about another's? Association rules with one consequent."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Literal, NamedTuple, Unpack

import numpy as np

from miner.arrays import Bools, Floats, Int64s, bounds_of
from miner.choices import one_of
from miner.errors import InvalidInput
from miner.questions.estimates import itemset_bounds
from miner.questions.itemsets import best, mine, reported_threshold
from miner.questions.results import Computed, Derived, Field, Results, facts_of, finite_or_none, item_tuples
from miner.scan.counting import count_itemsets
from miner.scan.scan import Scan
from miner.search.antecedents import NOT_MINED, Rules, list_rules
from miner.search.goal import NO_LIMIT, Goal, Options, Query, as_written, item_names
from miner.search.ordering import Patterns
from miner.store.baskets import Item
from miner.store.names import Names
from miner.store.window import Window

SortBy = Literal["lift", "confidence", "count", "support", "leverage", "conviction"]

_ROUNDING = 1e-9

# From the counts of a rule, its antecedent, its consequent and the window. Each is one division of exact
# products, so equal ratios give equal floats.
_MEASURES: dict[str, Callable[[Floats, Int64s, Int64s, float], Floats]] = {
    "count": lambda both, left, right, total: both,
    "support": lambda both, left, right, total: both / total,
    "antecedent support": lambda both, left, right, total: left / total,
    "consequent support": lambda both, left, right, total: right / total,
    "confidence": lambda both, left, right, total: both / left,
    "lift": lambda both, left, right, total: both * total / (left * right.astype(float)),
    "leverage": lambda both, left, right, total: (both * total - left * right.astype(float)) / total**2,
    "conviction": lambda both, left, right, total: np.where(
        both == left, np.inf, (total - right) * left / (total * (left - both))
    ),
}


@dataclass(slots=True)
class AssociationRule:
    antecedent: tuple[str, ...]
    consequent: tuple[str, ...]
    count: int
    support: float
    confidence: float
    lift: float
    leverage: float
    conviction: float | None
    count_low: int
    count_high: int


class _Demands(NamedTuple):
    confidence: Fraction
    lift: Fraction
    consequents: Names | None


def rules(
    window: Window,
    *,
    min_confidence: float = 0.5,
    min_lift: float | None = None,
    consequent: Iterable[Item] | None = None,
    sort_by: SortBy = "lift",
    **options: Unpack[Options],
) -> Results[AssociationRule]:
    """The rules whose two sides together are frequent. Lengths and `include` apply to that union.

    Without a threshold, it is the highest count that at least `limit` rules reach.
    """
    one_of("sort_by", sort_by, SortBy)
    query = Query.of(options)
    demands = _demands(min_confidence, min_lift, consequent, query)
    scan = Scan.of(window, query, demands.consequents)
    goal = query.goal("frequent", scan.total, scan.heaviest_weight)
    patterns, item_counts, found, more = _find(scan, query, goal, demands)
    counts = patterns.counts[found.itemsets]

    def measure(name: str, chosen: Int64s | slice) -> Floats:
        consequents = item_counts[patterns.tokens[found.entries[chosen]]]
        sides = found.antecedent_counts[chosen], consequents
        with np.errstate(divide="ignore", invalid="ignore"):
            return _MEASURES[name](counts[chosen].astype(float), *sides, float(scan.total))

    truncated = more or len(counts) > goal.limit
    bounds = itemset_bounds(scan, patterns)
    names = [(name,) for name in patterns.names]
    fields: dict[str, Field] = {name: Derived(partial(measure, name)) for name in _MEASURES}
    fields |= {name: Derived(partial(_of_itemsets, values, found)) for name, values in bounds.items()}
    fields |= {
        "antecedent": Computed(lambda chosen: _spell_antecedents(patterns, found, chosen)),
        "consequent": Computed(
            lambda chosen: [names[i] for i in patterns.tokens[found.entries[chosen]].tolist()]
        ),
        "count": counts,
        "conviction": finite_or_none(fields["conviction"]),
    }
    return Results(
        **facts_of(scan),
        min_count=reported_threshold(query, goal, counts, truncated),
        truncated=truncated,
        _row=AssociationRule,
        _fields=fields,
        _order=_highest_first(measure(sort_by, slice(None)), goal.limit),
    )


def _of_itemsets(values: Int64s, found: Rules, chosen: Int64s) -> Int64s:
    return values[found.itemsets[chosen]]


def _demands(
    confidence: float, lift: float | None, consequent: Iterable[Item] | None, query: Query
) -> _Demands:
    demands = _Demands(
        as_written("min_confidence", confidence),
        as_written("min_lift", lift or 0),
        None if consequent is None else item_names(consequent, "consequent"),
    )
    if not 0 <= demands.confidence <= 1:
        raise InvalidInput(f"min_confidence must be in [0, 1], got {confidence:g}.")
    if demands.lift < 0:
        raise InvalidInput(f"min_lift must not be negative, got {lift:g}.")
    if query.max_length < 2:
        raise InvalidInput("max_length is 1, but a rule has at least two items.")
    if demands.consequents and (query.exclude.find(demands.consequents) >= 0).all():
        raise InvalidInput("consequent allows no item that exclude leaves in.")
    return demands


def _find(scan: Scan, query: Query, goal: Goal, demands: _Demands) -> tuple[Patterns, Int64s, Rules, bool]:
    """The sorted itemsets, their items' counts, their rules in the same order, and whether more were cut."""
    wanted = NO_LIMIT if query.has_threshold else 2 * goal.limit
    while True:
        wider = goal._replace(min_length=max(goal.min_length - 1, 1), limit=wanted)
        patterns, ranking, cut = best(mine(scan, query, wider), query, wider)
        patterns = patterns.take(ranking)
        item_counts = scan.item_counts[scan.names.find(Names.of(patterns.names))]
        found = _derive(scan, query, patterns, item_counts, demands)
        counts = patterns.counts[found.itemsets]
        if query.has_threshold or len(counts) <= goal.limit:
            if not cut:
                return patterns, item_counts, found, False
        # The cut may have split the itemsets of the lowest count, so the threshold must lie above that.
        elif not cut or counts[goal.limit - 1] > patterns.counts[-1]:
            return patterns, item_counts, found.take(counts >= counts[goal.limit - 1]), True
        wanted *= 8


def _derive(scan: Scan, query: Query, patterns: Patterns, item_counts: Int64s, demands: _Demands) -> Rules:
    # No rule with a consequent can pass below this confidence, and none at all with one not allowed.
    least = np.maximum(float(demands.lift) * item_counts / max(scan.total, 1), float(demands.confidence))
    if demands.consequents:
        least[demands.consequents.find(Names.of(patterns.names)) < 0] = np.inf
    found = list_rules(patterns, max(query.min_length, 2), least * (1 - _ROUNDING), query)
    # `include` keeps the search from the antecedents that lack an included item.
    if len(missing := np.flatnonzero(found.antecedent_counts == NOT_MINED)):
        tally = count_itemsets(scan, _antecedents(patterns, found, missing))
        found.antecedent_counts[missing] = tally.counts[:, 0]
    counts, antecedents = patterns.counts[found.itemsets], found.antecedent_counts
    passes = _at_least((counts, 1), (antecedents, 1), demands.confidence)
    if demands.lift:
        consequents = item_counts[patterns.tokens[found.entries]]
        passes &= _at_least((counts, scan.total), (antecedents, consequents), demands.lift)
    return found.take(passes)


def _at_least(
    above: tuple[Int64s, Int64s | int], below: tuple[Int64s, Int64s | int], bound: Fraction
) -> Bools:
    """Whether a ratio of two products reaches the bound. Whole numbers decide what floats can't."""
    ratios = np.multiply(*above, dtype=float) / np.multiply(*below, dtype=float)
    passes: Bools = ratios >= float(bound)
    close = np.flatnonzero(abs(ratios - float(bound)) <= _ROUNDING * ratios)
    a, b, c, d = (np.broadcast_to(factor, ratios.shape)[close].astype(object) for factor in (*above, *below))
    passes[close] = a * b * bound.denominator >= c * d * bound.numerator
    return passes


def _highest_first(values: Floats, limit: int) -> Int64s:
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


def _antecedents(patterns: Patterns, found: Rules, chosen: Int64s) -> Patterns:
    itemsets = found.itemsets[chosen]
    whole = patterns.take(itemsets)
    tokens = np.delete(whole.tokens, whole.bounds[:-1] + found.entries[chosen] - patterns.bounds[itemsets])
    return whole._replace(bounds=bounds_of(np.diff(whole.bounds) - 1), tokens=tokens)


def _spell_antecedents(patterns: Patterns, found: Rules, chosen: Int64s) -> list[tuple[str, ...]]:
    return item_tuples(_antecedents(patterns, found, chosen)).values_of(np.arange(len(chosen)))

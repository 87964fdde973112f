"""What does one item's presence say about another's? Association rules with one consequent."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple, Unpack

import numpy as np

from miner.arrays import Bools, Floats, Int32s, Int64s, bounds_of
from miner.choices import one_of
from miner.errors import InvalidInput
from miner.jit import at, kernel, mix, step
from miner.questions.estimates import itemset_bounds
from miner.questions.itemsets import best, mine, reported_threshold
from miner.questions.results import Computed, Results, facts_of, finite_or_none, item_tuples, shares
from miner.search.counting import count_itemsets
from miner.search.goal import NO_LIMIT, Goal, Options, Query, as_written, item_names
from miner.search.ordering import Patterns
from miner.search.sink import too_many_patterns
from miner.store.baskets import Item
from miner.store.names import Names
from miner.store.window import Window

SortBy = Literal["lift", "confidence", "count", "support", "leverage", "conviction"]

_NOT_MINED = 0
_ROUNDING = 1e-9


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


class _Rules(NamedTuple):
    """By rule: its itemset, the entry of `tokens` that is its consequent, and its antecedent's count."""

    itemsets: Int64s
    entries: Int64s
    antecedent_counts: Int64s

    def take(self, chosen: Bools | slice) -> "_Rules":
        return _Rules(*(field[chosen] for field in self))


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
    goal = query.goal("frequent", window.transactions, window.heaviest_weight)
    patterns, item_counts, found, more = _find(window, query, goal, demands)
    counts, total = patterns.counts[found.itemsets], float(window.transactions)
    antecedents, consequents = found.antecedent_counts, item_counts[patterns.tokens[found.entries]]
    # Each measure is one division of exact products, so equal ratios give equal floats.
    by_chance = antecedents * consequents.astype(float)
    with np.errstate(divide="ignore", invalid="ignore"):
        conviction = (total - consequents) * antecedents / (total * (antecedents - counts))
    measures = {
        "count": counts,
        "confidence": counts / antecedents,
        "lift": counts * total / by_chance,
        "leverage": (counts * total - by_chance) / total**2,
        "conviction": np.where(counts == antecedents, np.inf, conviction),
    }
    truncated = more or len(counts) > goal.limit
    bounds = itemset_bounds(window, patterns, query.control, query.threads)
    names = [(name,) for name in patterns.names]
    return Results(
        **facts_of(window),
        min_count=reported_threshold(query, goal, counts, truncated),
        truncated=truncated,
        _row=AssociationRule,
        _fields=measures
        | {
            "antecedent": Computed(lambda chosen: _spell_antecedents(patterns, found, chosen)),
            "consequent": Computed(
                lambda chosen: [names[i] for i in patterns.tokens[found.entries[chosen]].tolist()]
            ),
            "support": shares(counts, window.transactions),
            "conviction": finite_or_none(measures["conviction"]),
            "antecedent support": antecedents / total,
            "consequent support": consequents / total,
            **{name: values[found.itemsets] for name, values in bounds.items()},
        },
        _order=_highest_first(measures.get(sort_by, counts), goal.limit),
    )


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


def _find(
    window: Window, query: Query, goal: Goal, demands: _Demands
) -> tuple[Patterns, Int64s, _Rules, bool]:
    """The sorted itemsets, their items' counts, their rules in the same order, and whether more were cut."""
    wanted = NO_LIMIT if query.has_threshold else 2 * goal.limit
    all_counts = window.columns.item_counts(window.columns.weights)
    while True:
        wider = goal._replace(min_length=max(goal.min_length - 1, 1), limit=wanted)
        patterns, ranking, cut = best(mine(window, query, wider), query, wider)
        patterns = patterns.take(ranking)
        item_counts = all_counts[window.columns.names.find(Names.of(patterns.names))]
        found = _derive(window, query, patterns, item_counts, demands)
        counts = patterns.counts[found.itemsets]
        if query.has_threshold or len(counts) <= goal.limit:
            if not cut:
                return patterns, item_counts, found, False
        # The cut may have split the itemsets of the lowest count, so the threshold must lie above that.
        elif not cut or counts[goal.limit - 1] > patterns.counts[-1]:
            return patterns, item_counts, found.take(counts >= counts[goal.limit - 1]), True
        wanted *= 8


def _derive(
    window: Window, query: Query, patterns: Patterns, item_counts: Int64s, demands: _Demands
) -> _Rules:
    # No rule with a consequent can pass below this confidence, and none at all with one not allowed.
    least = np.maximum(
        float(demands.lift) * item_counts / max(window.transactions, 1), float(demands.confidence)
    )
    if demands.consequents:
        least[demands.consequents.find(Names.of(patterns.names)) < 0] = np.inf
    room = min(len(patterns.tokens), query.control.max_patterns) + 1
    found = _Rules(*(np.empty(room, np.int64) for _ in _Rules._fields))
    table = _Table(
        np.full((2 << patterns.size.bit_length(), 2), -1), patterns.counts, patterns.bounds, patterns.tokens
    )
    size = _list_rules(table, max(query.min_length, 2), least * (1 - _ROUNDING), found, query.control.flag)
    query.control.check()
    if size == room:
        raise too_many_patterns(query.control)
    found = found.take(slice(size))
    # `include` keeps the search from the antecedents that lack an included item.
    if len(missing := np.flatnonzero(found.antecedent_counts == _NOT_MINED)):
        tally = count_itemsets(
            window.columns, _antecedents(patterns, found, missing), query.control, query.threads
        )
        found.antecedent_counts[missing] = tally.counts[:, 0]
    counts, antecedents = patterns.counts[found.itemsets], found.antecedent_counts
    passes = _at_least((counts, 1), (antecedents, 1), demands.confidence)
    if demands.lift:
        consequents = item_counts[patterns.tokens[found.entries]]
        passes &= _at_least((counts, window.transactions), (antecedents, consequents), demands.lift)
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


def _highest_first(values: Int64s | Floats, limit: int) -> Int64s:
    """The places of the `limit` highest values. Equal ones stay in order."""
    places = np.argsort(-values)
    ranks = np.cumsum(values[places] != np.roll(values[places], 1))
    bits = len(values).bit_length()
    return np.sort(ranks << bits | places)[:limit] & ((1 << bits) - 1)  # type: ignore[no-any-return]


def _antecedents(patterns: Patterns, found: _Rules, chosen: Int64s) -> Patterns:
    itemsets = found.itemsets[chosen]
    whole = patterns.take(itemsets)
    tokens = np.delete(whole.tokens, whole.bounds[:-1] + found.entries[chosen] - patterns.bounds[itemsets])
    return whole._replace(bounds=bounds_of(np.diff(whole.bounds) - 1), tokens=tokens)


def _spell_antecedents(patterns: Patterns, found: _Rules, chosen: Int64s) -> list[tuple[str, ...]]:
    return item_tuples(_antecedents(patterns, found, chosen)).values_of(np.arange(len(chosen)))


class _Table(NamedTuple):
    """Itemsets by hash. That is the sum of their items' hashes, so leaving one out is a subtraction."""

    slots: Int64s  # rows of (hash, itemset)
    counts: Int64s
    bounds: Int64s
    tokens: Int32s


@kernel
def _list_rules(table: _Table, min_length: int, least_confidence: Floats, found: _Rules, stop: Int64s) -> int:
    """Returns how many rules it wrote. An antecedent comes before its supersets, so one pass will do."""
    size = 0
    for itemset, count in enumerate(table.counts):
        start, end = table.bounds[itemset], table.bounds[itemset + 1]
        whole = 0
        for entry in range(start, end):
            whole += mix(table.tokens[at(entry)] + 1)
        slot = whole & (len(table.slots) - 1)
        while table.slots[at(slot), 1] >= 0:
            slot = (slot + 1) & (len(table.slots) - 1)
        table.slots[at(slot), 0], table.slots[at(slot), 1] = whole, itemset
        for entry in range(start, end if end - start >= min_length else start):
            token = table.tokens[at(entry)]
            if least_confidence[at(token)] > 1:
                continue
            antecedent = _count_without(table, whole - mix(token + 1), start, end, entry)
            found.itemsets[size], found.entries[size], found.antecedent_counts[size] = (
                itemset,
                entry,
                antecedent,
            )
            size += count >= antecedent * least_confidence[at(token)]
            if size == len(found.itemsets) or stop[0]:
                return size  # type: ignore[no-any-return]
    return size


@step
def _count_without(table: _Table, its_hash: int, start: int, end: int, left_out: int) -> int:
    slot = its_hash & (len(table.slots) - 1)
    while table.slots[at(slot), 1] >= 0:
        other = at(table.slots[at(slot), 1])
        if table.slots[at(slot), 0] == its_hash:
            first = table.bounds[other]
            same = table.bounds[other + at(1)] - first == end - start - 1
            for place in range(end - start - 1 if same else 0):
                entry = start + place
                same &= table.tokens[at(first + place)] == table.tokens[at(entry + (entry >= left_out))]
            if same:
                return table.counts[other]  # type: ignore[no-any-return]
        slot = (slot + 1) & (len(table.slots) - 1)
    return _NOT_MINED

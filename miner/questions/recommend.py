"""What goes with this basket?

An item's rank is that of its best rule whose antecedent is one or two of the basket's items. A rule is judged
by Wilson's lower bound on its confidence, so that 2 out of 2 does not beat 60 out of 100. A wholesale
order has nearly everything and so shows little: in that judgement, a large transaction counts for less.
"""

from collections.abc import Iterable
from itertools import chain, combinations
from typing import NamedTuple, Unpack

import numpy as np

from miner.arrays import Floats, Int32s, Int64s, bounds_of
from miner.jit import at, kernel, step
from miner.questions.columns import Items
from miner.questions.data import Data, window_of
from miner.questions.estimates import Doubt, Estimates, RuleEstimates
from miner.questions.notes import absent, why_no_data
from miner.questions.results import Result, Results, facts_of
from miner.scan.scan import Scan
from miner.search.goal import NO_LIMIT, CountingOptions, Query, item_names
from miner.search.ordering import gather
from miner.search.sink import Found
from miner.store.baskets import Item
from miner.store.columns import Columns, end_to_end

MOST_PAIRED = 32  # only so many of a basket's items, the rarest, form pairs

_Z_OF_ITEM, _Z_OF_PAIR = 2.0, 3.0  # the best of many rules is lucky, and pairs are many more
_LARGE = 10  # a transaction with more items counts as this many, divided by its number
_BITS = 62
_NONE = -1

# The fields of an item's best rule. A rule with one item has `_NONE` for its second.
_COUNT, _VARIANCE, _ANTECEDENT_COUNT, _ANTECEDENT_VARIANCE, _FIRST, _SECOND = range(6)


class Recommendation(Result):
    item: str
    because: tuple[str, ...]
    count: int
    confidence: float
    lift: float
    count_low: int
    count_high: int
    confidence_low: float
    confidence_high: float
    lift_low: float
    lift_high: float


class _Sums(NamedTuple):
    """Over some transactions: their weights, the variances of those, and the evidence that they give."""

    weight: float
    variance: float
    evidence: float


class _Tally(NamedTuple):
    """By item. Between antecedents, the sums are zero."""

    sums: Floats  # the fields of `_Sums`
    touched: Int32s
    scores: Floats
    rules: Floats  # filled in once the item has a score


def recommend(
    window: Data,
    basket: Iterable[Item],
    *,
    limit: int | None = 10,
    exclude: Iterable[Item] = (),
    **options: Unpack[CountingOptions],
) -> Results[Recommendation]:
    """The items that are not in the basket, best first, each with the rule that ranks it.

    For an empty basket, they are the most frequent items.
    """
    query = Query.of_counting(options, limit=limit, exclude=exclude)
    named = item_names(basket, "basket")
    scan = Scan.of(window_of(window, query), query, named)
    ids = scan.names.find(named.extended(query.exclude))
    held = ids[: named.size][np.append(scan.item_counts, 0)[ids[: named.size]] > 0]
    scores, rules = _best_rules(scan, held) if named.size else _bestsellers(scan)
    scores[ids[ids >= 0]] = 0
    ranked, truncated = _top(scan, scores, query.limit or NO_LIMIT)
    rules, doubt = rules[ranked], Doubt.of(scan)
    both, antecedents = (
        Estimates.unbalanced(rules[:, count].astype(np.int64), rules[:, variance], doubt)
        for count, variance in ((_COUNT, _VARIANCE), (_ANTECEDENT_COUNT, _ANTECEDENT_VARIANCE))
    )
    reasons = rules[:, _FIRST:].astype(np.int32)
    because = Found(both.counts, bounds_of((reasons != _NONE).sum(axis=1)), reasons[reasons != _NONE])
    items = Found(both.counts, np.arange(len(ranked) + 1), ranked.astype(np.int32))
    notes = why_no_data(scan) or (list(absent(scan, named)) if len(held) < named.size else [])
    if not (notes or len(ranked)):
        notes = ["No other item has been in a transaction with any of the basket's."]
    return Results(
        **facts_of(scan, notes),
        truncated=truncated,
        _row=Recommendation,
        _columns={
            "item": Items.of(gather([items], scan.names, query.control), "item"),
            "because": Items.of(gather([because], scan.names, query.control)),
            **RuleEstimates(both, antecedents, scan.item_counts[ranked], scan.total).columns(),
        },
        _order=np.arange(len(ranked)),
    )


def _top(scan: Scan, scores: Floats, limit: int) -> tuple[Int64s, bool]:
    """The best items, with equal ones in order of their names, and whether there are more."""
    ids = np.flatnonzero(scores > 0)
    if truncated := len(ids) > limit:
        ids = ids[scores[ids] >= np.partition(scores[ids], -limit)[-limit]]
    ranked = sorted(zip((-scores[ids]).tolist(), scan.names.decode(ids), ids.tolist(), strict=True))
    return np.array([item for _, _, item in ranked[:limit]], np.int64), truncated


def _bestsellers(scan: Scan) -> tuple[Floats, Floats]:
    rules = np.full((scan.names.size, _SECOND + 1), float(_NONE))
    rules[:, _COUNT], rules[:, _VARIANCE] = scan.item_counts, scan.item_counts * Doubt.of(scan).spread
    rules[:, _ANTECEDENT_COUNT], rules[:, _ANTECEDENT_VARIANCE] = scan.total, scan.total_variance
    return scan.item_counts.astype(float), rules


def _best_rules(scan: Scan, held: Int32s) -> tuple[Floats, Floats]:
    """By item: its score, or 0, and its best rule. Of equal rules, the first that is tried stays."""
    size = scan.names.size
    by_rarity = sorted(
        zip(scan.item_counts[held].tolist(), scan.names.decode(held), held.tolist(), strict=True)
    )
    ids = np.array([item for _, _, item in by_rarity], np.int64)
    columns = scan.kept or _holding_any(scan, ids)
    tally = _Tally(
        np.zeros((size, len(_Sums._fields))),
        np.empty(size + 1, np.int32),
        np.zeros(size),
        np.empty((size, _SECOND + 1)),
    )
    for first in range(0, len(ids), _BITS):
        scan.control.check()
        some, bits = ids[first : first + _BITS], np.zeros(size, np.int64)
        bits[some] = 1 << np.arange(len(some))
        masks = columns.item_sums(bits)
        rows = np.flatnonzero(masks)
        paired = some[: MOST_PAIRED * (first == 0)].tolist()
        antecedents = np.array([*((item, _NONE) for item in some.tolist()), *combinations(paired, 2)])
        _try_antecedents(
            columns.bounds,
            columns.items,
            (rows, masks[rows], columns.weights[rows]),
            antecedents,
            bits,
            tally,
        )
    return tally.scores, tally.rules


def _holding_any(scan: Scan, ids: Int64s) -> Columns:
    wanted, entries = np.zeros(scan.names.size, np.int64), [0]
    wanted[ids] = 1

    def add(parts: list[Columns], chunk: Columns) -> None:
        parts.append(chunk.select(np.flatnonzero(chunk.item_sums(wanted))))
        entries[0] += len(parts[-1].items) + 12 * parts[-1].size
        scan.control.require(12 * entries[0], "The transactions that have an item of this basket")

    found = scan.fold(list[Columns], add)
    return end_to_end(list(chain.from_iterable(found)), scan.names)


@kernel
def _try_antecedents(
    bounds: Int64s,
    items: Int32s,
    holders: tuple[Int64s, Int64s, Int64s],
    antecedents: Int64s,
    bits: Int64s,
    tally: _Tally,
) -> None:
    """A holder is a transaction, the bits of the basket's items that it has, and its weight."""
    rows, masks, weights = holders
    for place in range(len(antecedents)):
        first, second = antecedents[place, 0], antecedents[place, 1]
        needed, z = (bits[first], _Z_OF_ITEM) if second == _NONE else (bits[first] | bits[second], _Z_OF_PAIR)
        touched, total = 0, _Sums(0.0, 0.0, 0.0)
        for holder in range(len(rows)):
            if masks[holder] & needed == needed:
                its_items, weight = (
                    items[bounds[at(rows[holder])] : bounds[at(rows[holder] + 1)]],
                    weights[holder] + 0.0,
                )
                more = _Sums(weight, weight * (weight - 1), weight * min(_LARGE / len(its_items), 1.0))
                total = _Sums(
                    total.weight + more.weight, total.variance + more.variance, total.evidence + more.evidence
                )
                touched = _add(tally, its_items, more, touched)
        for item in tally.touched[:touched]:
            row = tally.sums[at(item)]
            hits, row[0], row[1], row[2] = _Sums(row[0], row[1], row[2]), 0, 0, 0
            score = _score(hits, total, z, tally.scores[at(item)])
            if score > tally.scores[at(item)]:
                tally.scores[at(item)], rule = score, tally.rules[at(item)]
                rule[_COUNT], rule[_VARIANCE], rule[_FIRST], rule[_SECOND] = (
                    hits.weight,
                    hits.variance,
                    first,
                    second,
                )
                rule[_ANTECEDENT_COUNT], rule[_ANTECEDENT_VARIANCE] = total.weight, total.variance


@step
def _add(tally: _Tally, items: Int32s, more: _Sums, touched: int) -> int:
    """Returns how many items have been touched now."""
    for item in items:
        row, tally.touched[at(touched)] = tally.sums[at(item)], item
        touched += row[0] == 0
        row[0], row[1], row[2] = row[0] + more.weight, row[1] + more.variance, row[2] + more.evidence
    return touched


@step
def _score(hits: _Sums, total: _Sums, z: float, to_beat: float) -> float:
    if hits.evidence <= to_beat * total.evidence:  # the bound is lower still
        return 0.0
    share = min(hits.evidence / total.evidence, 1.0)
    trials = total.evidence / (1 + max(total.variance / total.weight, hits.variance / hits.weight))
    margin = z * np.sqrt(share * (1 - share) * trials + z * z / 4)
    return (share * trials) * share / (share * trials + z * z / 2 + margin)  # type: ignore[no-any-return]

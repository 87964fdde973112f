"""What does one item's presence say about another's? Association rules with one consequent."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Literal, Unpack

import numpy as np

from miner.arrays import Int64s
from miner.choices import one_of
from miner.errors import InvalidInput
from miner.questions.columns import Column, Items, Numbers, shares
from miner.questions.data import Data, window_of
from miner.questions.estimates import Doubt
from miner.questions.notes import held_back, why_no_patterns
from miner.questions.results import Result, Results, facts_of
from miner.questions.rule_lists import Demands, Listed
from miner.questions.rule_search import Best, best_rules
from miner.questions.significance import pruned_goal
from miner.scan.scan import Scan
from miner.search.goal import Goal, Options, Query, as_written, item_names
from miner.search.ordering import Patterns
from miner.search.subsets import without
from miner.store.baskets import Item

SortBy = Literal["lift", "confidence", "count", "support", "leverage", "conviction"]

_CONFIDENCE = 0.5
_PRUNED_LENGTH = 4
_FEW = 10


class AssociationRule(Result):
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
    confidence_low: float
    confidence_high: float
    lift_low: float
    lift_high: float
    p_value: float | None


def rules(
    window: Data,
    *,
    min_confidence: float | None = None,
    min_lift: float | None = None,
    consequent: Iterable[Item] | None = None,
    sort_by: SortBy | None = None,
    prune: bool | None = None,
    **options: Unpack[Options],
) -> Results[AssociationRule]:
    """The rules whose two sides together are frequent. Lengths and `include` apply to that union.

    `prune` keeps those that are significant, and significantly better than each simpler rule. Without a
    threshold it is on, and the order is by leverage. With one, it is by lift. `min_confidence` is 0.5.
    """
    query = Query.of(options)
    prune = not query.has_threshold if prune is None else bool(prune)
    sort_by = sort_by or ("leverage" if prune and not query.has_threshold else "lift")
    one_of("sort_by", sort_by, SortBy)
    demands = Demands(
        as_written("min_confidence", _CONFIDENCE if min_confidence is None else min_confidence),
        as_written("min_lift", min_lift or 0),
        None if consequent is None else item_names(consequent, "consequent"),
        prune,
        "count" if sort_by == "support" else sort_by,
    )
    _check(demands, query if prune else query.bounded())
    scan = Scan.of(window_of(window, query), query, demands.consequents)
    goal = query.goal("frequent", scan.total, scan.heaviest_weight)
    if prune:
        goal, is_cut = pruned_goal(query, goal, _PRUNED_LENGTH), False
    else:
        goal, is_cut = _with_threshold(scan, query, goal, demands)
    found, notes = best_rules(scan, query, goal, demands), list[str]()
    if min_confidence is None and prune:
        demands, found, notes = _with_usual_confidence(scan, query, goal, demands, found)
    shown = found.listed.rules.size
    return Results(
        **facts_of(scan, _notes(scan, query, goal, demands, found) + notes),
        min_count=found.min_count,
        truncated=is_cut or shown > goal.limit,
        _row=AssociationRule,
        _columns=_columns(found.listed, scan.total, Doubt.of(scan), prune),
        _order=np.arange(min(shown, goal.limit)),
    )


def _check(demands: Demands, query: Query) -> None:
    if not 0 <= demands.confidence <= 1:
        raise InvalidInput(f"min_confidence must be in [0, 1], got {float(demands.confidence):g}.")
    if demands.lift < 0:
        raise InvalidInput(f"min_lift must not be negative, got {float(demands.lift):g}.")
    if query.max_length < 2:
        raise InvalidInput("max_length is 1, but a rule has at least two items.")
    if demands.consequents and (query.exclude.find(demands.consequents) >= 0).all():
        raise InvalidInput("consequent allows no item that exclude leaves in.")


def _with_threshold(scan: Scan, query: Query, goal: Goal, demands: Demands) -> tuple[Goal, bool]:
    """Without one, it is the highest count that `limit` rules reach. Also returns whether that cuts any."""
    if query.has_threshold:
        return goal, False
    found = best_rules(scan, query, goal, demands._replace(measure="count"))
    counts = found.listed.rules.counts
    is_cut = len(counts) > goal.limit
    return goal._replace(min_count=int(counts[goal.limit - 1]) if is_cut else found.min_count), is_cut


def _with_usual_confidence(
    scan: Scan, query: Query, goal: Goal, demands: Demands, found: Best
) -> tuple[Demands, Best, list[str]]:
    """A confidence that nobody asked for must not hide rules without a word."""
    if not _is_empty(found):
        note = f"Few rules are sure to have a confidence of {_CONFIDENCE}. Lower min_confidence for more."
        return demands, found, [note] if found.listed.rules.size < min(goal.limit, _FEW) else []
    if query.has_threshold:
        return demands, found, []
    demands = demands._replace(confidence=Fraction(0))
    found = best_rules(scan, query, goal, demands)
    note = f"No significant rule has a confidence of {_CONFIDENCE}, so these are the best with any."
    return demands, found, [note] if found.listed.rules.size else []


def _is_empty(found: Best) -> bool:
    return not (found.listed.rules.size or len(found.listed.held_back))


def _notes(scan: Scan, query: Query, goal: Goal, demands: Demands, found: Best) -> list[str]:
    rules, unsure = found.listed.rules, found.listed.held_back
    if rules.size > goal.limit:
        unsure = unsure[unsure >= rules.measure(demands.measure, scan.total)[goal.limit - 1]]
    notes = held_back(len(unsure), "rule")
    if found.min_count > goal.min_count:
        notes.append(
            f"Rules with a count below {found.min_count:,} were too many to search. "
            "To reach them, name a consequent or lower max_length."
        )
    if not _is_empty(found):
        return notes
    if reasons := why_no_patterns(scan, query, goal, [demands.consequents] if demands.consequents else []):
        return reasons
    asked = [f"a count of {goal.min_count:,}"]
    ratios = {"confidence": demands.confidence, "lift": demands.lift}
    asked += [f"a {name} of {float(least):g}" for name, least in ratios.items() if least]
    if not scan.selection.by_sequence and any(block.columns.has_sequences for block in scan.window.blocks):
        notes.append(
            "For what goes together across a customer's or visitor's transactions, set per to sequence."
        )
    if demands.prune:
        return [
            f"No rule with {' and '.join(asked)} stands out from chance. prune false shows all rules.",
            *notes,
        ]
    return [f"No rule has {' and '.join(asked)}. Ask for less.", *notes]


def _columns(listed: Listed, total: int, doubt: Doubt, pruned: bool) -> dict[str, Column]:
    patterns, rules, _ = listed

    def consequents(rows: Int64s) -> Patterns:
        tokens = patterns.tokens[patterns.bounds[rules.itemsets[rows]] + rules.places[rows]]
        return Patterns(rows, np.arange(len(rows) + 1), tokens, patterns.names)

    return {
        "antecedent": Items(
            lambda rows: without(patterns, rules.itemsets[rows], rules.places[rows]), patterns.names
        ),
        "consequent": Items(consequents, patterns.names),
        "antecedent support": shares(rules.antecedent_counts, total),
        "consequent support": shares(rules.consequent_counts, total),
        "support": shares(rules.counts, total),
        "leverage": Numbers(lambda rows: rules.measure("leverage", total, rows)),
        "conviction": Numbers(lambda rows: rules.measure("conviction", total, rows), nullable=True),
        **rules.estimates(total, doubt).columns(),
        **({"p_value": Numbers(rules.p_values)} if pruned else {}),
    }

"""Slow, obvious twins of pruning, recommending and funnels. Baskets are sets, and all have weight 1."""

import math
from fractions import Fraction
from itertools import combinations

from tests import naive, naive_sequences


def count(baskets, items):
    return sum(basket.issuperset(items) for basket in baskets)


def fisher(hits, size, all_hits, total):
    """That `size` of `total` would have at least so many of the hits. Without an excess, 1."""
    if hits * total <= all_hits * size:
        return 1
    ways = sum(math.comb(all_hits, k) * math.comb(total - all_hits, size - k) for k in range(hits, size + 1))
    return ways / math.comb(total, size)


def subsets(items):
    return [some for size in range(len(items)) for some in combinations(items, size)]


def pruned_rules(baskets, min_count, min_confidence, consequent=None, **filters):
    """{(antecedent, consequent): measures}, with the itemsets in the documented order."""
    filters["max_length"] = filters.get("max_length") or 4
    rules = naive.rules([(one, 1) for one in baskets], min_count, min_confidence, 0, consequent, **filters)
    items = sum(count(baskets, [item]) >= min_count for item in set().union(*baskets))
    found = {}
    for (left, right), measures in rules.items():
        hits, size = measures["count"], count(baskets, left)
        simpler = {some: (count(baskets, some + right), count(baskets, some)) for some in subsets(left)}
        p = max(
            fisher(hits, size, *both) for some, both in simpler.items() if len(some) in (0, len(left) - 1)
        )
        p *= 2 ** len(left) * math.comb(items - 1, len(left)) * min(len(consequent or ()) or items, items)
        is_mirror = len(left) == 1 and (consequent is None or left[0] in consequent)
        is_mirror &= (size, left) > (count(baskets, right), right)
        if (
            p <= 0.01
            and not is_mirror
            and all(Fraction(hits, size) > Fraction(*both) for both in simpler.values())
        ):
            found[left, right] = measures | {"p_value": p}
    return found


def significant_changes(now, then, min_count=3):
    """{items: p-value} of the sets of up to three items that differ by more than their subsets explain."""
    items = sorted(
        item for item in set().union(*now, *then) if max(count(now, [item]), count(then, [item])) >= min_count
    )
    found = {}
    for candidate in (some for size in (1, 2, 3) for some in combinations(items, size)):
        more, fewer = sorted((now, then), key=lambda side: -Fraction(count(side, candidate), len(side)))
        counts = {
            some: (count(more, some), count(more + fewer, some)) for some in [candidate, *subsets(candidate)]
        }
        hits, size = counts.pop(candidate)
        if max(hits, size - hits) < min_count:
            continue
        p = max(
            fisher(hits, size, *both) for some, both in counts.items() if len(some) in (0, len(candidate) - 1)
        )
        p *= 2 ** len(candidate) * math.comb(len(items), len(candidate)) * 2
        if p <= 0.01 and all(Fraction(hits, size) > Fraction(*both) for both in counts.values()):
            found[candidate] = p
    return found


def recommendation_scores(baskets, basket):
    """{item: {antecedent: score}}"""
    found = {}
    for because in (some for size in (1, 2) for some in combinations(sorted(basket), size)):
        holders = [(one, min(1, 10 / len(one))) for one in baskets if one.issuperset(because)]
        trials, z = sum(weight for _, weight in holders), 1 + len(because)
        for item in set().union(*(one for one, _ in holders)) - set(basket):
            share = min(naive.count(holders, [item]) / trials, 1)
            margin = z * math.sqrt(share * (1 - share) / trials + z * z / (4 * trials * trials))
            found.setdefault(item, {})[because] = (share + z * z / (2 * trials) - margin) / (
                1 + z * z / trials
            )
    return found


def funnel_times(sequence, steps, within, adjacent, collapse_repeats):
    """For each step that the sequence reaches: the time to its first arrival, from the latest start."""
    elements, times = naive_sequences.elements_of(sequence, (), collapse_repeats), []
    for reached in range(1, len(steps) + 1):
        attempts = [
            (places[-1], max(elements[places[-1]][0] - elements[places[0]][1], 0))
            for places in combinations(range(len(elements)), reached)
            if all(elements[place][2] >= set(step) for place, step in zip(places, steps, strict=False))
            and (not adjacent or places[-1] - places[0] == reached - 1)
        ]
        if in_time := [attempt for attempt in attempts if within is None or attempt[1] <= within]:
            times.append(min(in_time)[1])
    return times

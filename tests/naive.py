"""Slow, obvious twins of the miners. A database is a list of (set of items, weight)."""

from fractions import Fraction
from itertools import combinations

import numpy as np

from miner.store import block as stored


def columns_in(window):
    """The stored columns of the window's interval, in order of partition and offset."""
    columns = stored.columns_in(window.blocks)
    partitions = [block.partition for block in window.blocks for _ in range(block.columns.size)]
    places = zip(columns.times.tolist(), partitions, columns.offsets.tolist(), strict=True)
    return columns.take(np.flatnonzero([window.low <= place < window.high for place in places]))


def weighted(window):
    """The window's columns, as a database."""
    columns = columns_in(window)
    names = columns.names.decode(columns.items)
    spans = zip(columns.bounds[:-1], columns.bounds[1:], columns.weights.tolist(), strict=True)
    return [(set(names[start:stop]), weight) for start, stop, weight in spans if weight]


def count(database, items):
    return sum(weight for basket, weight in database if basket.issuperset(items))


def itemsets(database, min_count, kind="closed", min_length=1, max_length=99, include=(), exclude=()):
    """(items, count) in the documented order."""
    subsets = {
        items
        for basket, _ in database
        for size in range(1, len(basket) + 1)
        for items in combinations(sorted(basket - set(exclude)), size)
    }
    frequent = {items: n for items in subsets if (n := count(database, items)) >= min_count}
    alphabet = {item for items in frequent for item in items}

    def is_of_kind(items):
        wider = [frequent.get(tuple(sorted((*items, item)))) for item in alphabet - set(items)]
        return {"frequent": True, "closed": frequent[items] not in wider, "maximal": not any(wider)}[kind]

    found = [
        (items, n)
        for items, n in frequent.items()
        if min_length <= len(items) <= max_length and set(include) <= set(items) and is_of_kind(items)
    ]
    return sorted(found, key=lambda pair: (-pair[1], len(pair[0]), pair[0]))


def closed_by_intersection(baskets, min_count):
    """Closed sets as the intersections of baskets, which stays quick where baskets are few but long."""
    closed = set()
    for basket in map(frozenset, baskets):
        closed |= {basket} | {basket & other for other in closed}
    database = [(set(basket), 1) for basket in baskets]
    return {
        tuple(sorted(items)): n for items in closed if items and (n := count(database, items)) >= min_count
    }


def rules(database, min_count, min_confidence, min_lift=0, consequent=None, **filters):
    """{(antecedent, consequent): measures}, with the itemsets in the documented order."""
    total = sum(weight for _, weight in database)
    found = {}
    for items, both in itemsets(database, min_count, "frequent", **filters):
        for item in items if len(items) > 1 else ():
            rest = tuple(other for other in items if other != item)
            confidence = Fraction(both, count(database, rest))
            chance = Fraction(count(database, [item]), total)
            wanted = consequent is None or item in consequent
            if (
                wanted
                and confidence >= Fraction(str(min_confidence))
                and confidence / chance >= Fraction(str(min_lift))
            ):
                found[rest, (item,)] = {
                    "count": both,
                    "support": Fraction(both, total),
                    "confidence": confidence,
                    "lift": confidence / chance,
                    "leverage": Fraction(both, total) - Fraction(count(database, rest), total) * chance,
                    "conviction": None if confidence == 1 else (1 - chance) / (1 - confidence),
                }
    return found


def paper_vectors(baskets, width, rule):
    """VIFCI §4.3 to the letter: the columns as a database, and the compression count."""
    merge = {"even": lambda a, b: b, "odd": lambda a, b: a, "and": set.intersection, "or": set.union}[rule]
    columns, compressions = [], 0
    for basket in baskets:
        if len(columns) == width:
            pairs = zip(columns[::2], columns[1::2], strict=True)
            columns = [(merge(a, b), weight_a + weight_b) for (a, weight_a), (b, weight_b) in pairs]
            compressions += 1
        columns.append((set(basket), 1))
    return columns, compressions

"""Makes a few distinct findings out of many sets that differ significantly.

One cause moves many sets: its node, its message, its date, and whatever it crowds out. So the sets are taken
in order, and each must still differ once the findings before it are allowed for. A transaction belongs to the
rarest finding that it has, if any, and the test is Cochran, Mantel and Haenszel's over those groups.
"""

from collections import defaultdict
from functools import reduce
from statistics import NormalDist

import numpy as np

from miner.arrays import Floats, Int32s, Int64s, bounds_of, row_numbers, sizes_of
from miner.questions.changes import Changes
from miner.questions.significance import LEVEL
from miner.scan.scan import Scan
from miner.search.ordering import Patterns
from miner.store.columns import Columns
from miner.store.names import Names

MOST_CANDIDATES = 5000

_MOST_ENTRIES = 4_000_000
_BYTES_AN_ENTRY = 256  # of the question's memory, most of which the two scans have
_HALF = 32


class Findings:
    """Items that always come together, as an event's id and its message do, are one finding."""

    def __init__(self, scans: tuple[Scan, Scan], changes: Changes, longest: int) -> None:
        self._patterns = patterns = changes.patterns
        self._rises, self._longest, self._control = changes.rises, longest, scans[0].control
        self._sides = [_Side(scan, patterns) for scan in scans]
        self._sets = np.split(patterns.tokens, patterns.bounds[1:-1]) if patterns.size else []
        self._counts = list(zip(changes.now.counts.tolist(), changes.then.counts.tolist(), strict=True))
        self._items_by_counts = defaultdict(list)
        for place in np.flatnonzero(sizes_of(patterns.bounds) == 1).tolist():
            self._items_by_counts[self._counts[place]].append(place)
        self._spelled: dict[int, Int32s] = {}  # the findings so far, by their places among the changes
        self._merged: set[int] = set()

    def add(self, places: Int64s, weights: tuple[Floats, Floats], limit: int) -> Int64s:
        """Up to `limit` of these changes: each that still differs, given all the findings before it."""
        critical = NormalDist().inv_cdf(1 - LEVEL / max(len(places), 1))
        added: list[int] = []
        for place in places.tolist():
            if len(added) == limit:
                break
            if place in self._spelled or place in self._merged:
                continue
            self._control.check()
            holders = [side.holders(self._sets[place]) for side in self._sides]
            if not self._spelled or self._excess_of(place, holders, weights) >= critical:
                self._keep(place, holders)
                added.append(place)
        return np.array(added, np.int64)

    def patterns(self, places: Int64s) -> Patterns:
        """Those of some findings, with the items that were merged into them."""
        spelled = [self._spelled[place] for place in places.tolist()]
        bounds = bounds_of(np.array(list(map(len, spelled)), np.int64))
        tokens = np.concatenate([self._patterns.tokens[:0], *spelled])
        return Patterns(self._patterns.counts[places], bounds, tokens, self._patterns.names)

    def _excess_of(self, place: int, holders: list[Int64s], weights: tuple[Floats, Floats]) -> float:
        tables = [
            side.table(rows, len(self._spelled) + 1) / weight[place]
            for side, rows, weight in zip(self._sides, holders, weights, strict=True)
        ]
        return _excess(*(tables if self._rises[place] else tables[::-1]))

    def _keep(self, place: int, holders: list[Int64s]) -> None:
        tokens, sides = self._sets[place], list(zip(self._sides, holders, strict=True))
        for side, rows in sides:
            side.claim(rows, len(self._spelled) + 1, sum(self._counts[place]))
        if len(tokens) == 1:
            twins = [
                other
                for other in self._items_by_counts[self._counts[place]]
                if all(np.array_equal(side.holders(self._sets[other]), rows) for side, rows in sides)
            ]
            self._merged.update(twins)
            tokens = np.sort(np.concatenate([self._sets[other] for other in twins[: self._longest]]))
        self._spelled[place] = tokens


def _excess(more: Floats, fewer: Floats) -> float:
    """By how many standard errors one side has more of a set than its groups lead one to expect."""
    hits, totals = more + fewer
    shares = more[1] / np.maximum(totals, 1e-9)
    variance = float((hits * (totals - hits) * shares * (1 - shares) / np.maximum(totals - 1, 1)).sum())
    excess = float((more[0] - hits * shares).sum()) - 0.5
    return excess / variance**0.5 if variance > 1e-9 else 0.0


class _Side:
    """For each item of some patterns, the transactions that hold it. Of very many, every nth is taken."""

    def __init__(self, scan: Scan, patterns: Patterns) -> None:
        used = np.unique(patterns.tokens)
        ids = scan.names.find(Names.of(patterns.names))[used]
        tokens = np.full(scan.names.size + 1, -1)
        tokens[ids] = used
        entries = scan.total + int(scan.item_counts[ids[ids >= 0]].sum())
        room = min(_MOST_ENTRIES, scan.control.memory_bytes // _BYTES_AN_ENTRY)
        self._stride = entries * scan.columns // max(scan.total, 1) // room + 1

        def add(parts: list[tuple[Int64s, Int64s]], chunk: Columns) -> None:
            if self._stride > 1:
                chunk = chunk.select(np.arange(0, chunk.size, self._stride))
            its_tokens = tokens[chunk.items]
            wanted = np.flatnonzero(its_tokens >= 0)
            parts.append((its_tokens[wanted] << _HALF | row_numbers(chunk.bounds)[wanted], chunk.weights))

        parts = [part for found in scan.fold(list, add) for part in found] or [
            (ids[:0].astype(np.int64),) * 2
        ]
        firsts = bounds_of(np.array([len(weights) for _, weights in parts]))
        postings = np.concatenate([part[0] + first for part, first in zip(parts, firsts[:-1], strict=True)])
        postings.sort()
        self._bounds = np.searchsorted(postings, np.arange(len(patterns.names) + 1) << _HALF)
        self._rows = postings & ((1 << _HALF) - 1)
        self._weights = np.concatenate([weights for _, weights in parts]).astype(float)
        self._marks = np.zeros(len(self._weights), np.bool_)
        # Group 0 has the transactions that no finding has.
        self._groups = np.zeros(len(self._weights), np.int32)
        self._totals, self._finding_sizes = np.zeros((2, patterns.size + 1))
        self._totals[0], self._finding_sizes[0] = self._weights.sum(), np.inf

    def holders(self, tokens: Int32s) -> Int64s:
        lists = (self._rows[self._bounds[token] : self._bounds[token + 1]] for token in tokens)
        return reduce(self._shared, sorted(lists, key=len))

    def table(self, rows: Int64s, groups: int) -> Floats:
        """By group: the weight of these transactions, and of all."""
        return np.array([np.bincount(self._groups[rows], self._weights[rows], groups), self._totals[:groups]])

    def claim(self, rows: Int64s, group: int, size: int) -> None:
        """Moves the transactions to a new group, unless a rarer finding has them."""
        rows = rows[self._finding_sizes[self._groups[rows]] > size]
        moved = self.table(rows, group)[0]
        self._totals[:group] -= moved
        self._groups[rows], self._totals[group], self._finding_sizes[group] = group, moved.sum(), size

    def _shared(self, few: Int64s, many: Int64s) -> Int64s:
        self._marks[few] = True
        both = many[self._marks[many]]
        self._marks[few] = False
        return both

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


def distinct_findings(
    scans: tuple[Scan, Scan], changes: Changes, weights: tuple[Floats, Floats], limit: int, longest: int
) -> tuple[Int64s, Patterns]:
    """The places of up to `limit` findings among the sorted changes, and their items.

    Items that always come together, as an event's id and its message do, are one finding.
    """
    patterns, rises = changes.patterns, changes.rises
    sides = [_Side(scan, patterns, limit) for scan in scans]
    critical = NormalDist().inv_cdf(1 - LEVEL / max(patterns.size, 1))
    sets = np.split(patterns.tokens, patterns.bounds[1:-1]) if patterns.size else []
    twins, counts = (
        defaultdict(list),
        list(zip(changes.now.counts.tolist(), changes.then.counts.tolist(), strict=True)),
    )
    for place in np.flatnonzero(sizes_of(patterns.bounds) == 1).tolist():
        twins[counts[place]].append(place)
    kept: list[int] = []
    spelled, merged = [], set()
    for place, tokens in enumerate(sets):
        if len(kept) == limit:
            break
        if place in merged:
            continue
        scans[0].control.check()
        holders = [side.holders(tokens) for side in sides]
        if kept:
            tables = [
                side.table(rows, len(kept) + 1) / weight[place]
                for side, rows, weight in zip(sides, holders, weights, strict=True)
            ]
            if _excess(*(tables if rises[place] else tables[::-1])) < critical:
                continue
        kept.append(place)
        for side, rows in zip(sides, holders, strict=True):
            side.claim(rows, len(kept), sum(counts[place]))
        same = [
            other
            for other in twins[counts[place]]
            if len(tokens) == 1
            and all(
                np.array_equal(side.holders(sets[other]), rows)
                for side, rows in zip(sides, holders, strict=True)
            )
        ]
        merged.update(same)
        spelled.append(np.sort(np.concatenate([sets[other] for other in same[:longest]] or [tokens])))
    chosen = np.array(kept, np.int64)
    bounds = bounds_of(np.array(list(map(len, spelled)), np.int64))
    return chosen, Patterns(
        patterns.counts[chosen], bounds, np.concatenate([patterns.tokens[:0], *spelled]), patterns.names
    )


def _excess(more: Floats, fewer: Floats) -> float:
    """By how many standard errors one side has more of a set than its groups lead one to expect."""
    hits, totals = more + fewer
    shares = more[1] / np.maximum(totals, 1e-9)
    variance = float((hits * (totals - hits) * shares * (1 - shares) / np.maximum(totals - 1, 1)).sum())
    excess = float((more[0] - hits * shares).sum()) - 0.5
    return excess / variance**0.5 if variance > 1e-9 else 0.0


class _Side:
    """For each item of some patterns, the transactions that hold it. Of very many, every nth is taken."""

    def __init__(self, scan: Scan, patterns: Patterns, findings: int) -> None:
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
        self._totals, self._finding_sizes = np.zeros((2, min(findings, patterns.size) + 1))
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

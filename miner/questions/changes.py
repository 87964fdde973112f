"""Itemsets that are counted on two sides, and how sure their differences are."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from miner.arrays import Bools, Floats, Int32s, Int64s, sizes_of
from miner.questions.estimates import VERY_LIKELY, Estimates
from miner.questions.ratios import at_least
from miner.questions.significance import LEVEL, log_p_values
from miner.scan.scan import Scan
from miner.search.ordering import Patterns


class Side(NamedTuple):
    estimates: Estimates
    total: int
    weight: float  # the total is as good as an exact one that is this many times smaller

    @classmethod
    def of(cls, scan: Scan, patterns: Patterns) -> "Side":
        weight = 1 + scan.clustering * scan.total_variance / max(scan.total, 1)
        return cls(Estimates.of(scan, patterns, recount=True), scan.total, weight)

    @property
    def counts(self) -> Int64s:
        return self.estimates.counts


class Changes(NamedTuple):
    patterns: Patterns
    now: Side
    then: Side

    def take(self, chosen: Int64s) -> "Changes":
        sides = (side._replace(estimates=side.estimates.take(chosen)) for side in self[1:])
        return Changes(self.patterns.take(chosen), *sides)

    @property
    def rises(self) -> Bools:
        return self.now.counts * float(self.then.total) > self.then.counts * float(self.now.total)

    @property
    def growth(self) -> Floats:
        """Infinite only if the baseline surely has none. If it may have some, as low as its bound allows."""
        before = np.where(self.then.counts, self.then.counts, self.then.estimates.high())
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.now.counts * float(self.then.total) / (before * float(self.now.total))

    @property
    def z(self) -> Floats:
        """The two-proportion z statistic, on each side's effective sample size (Σw)² / Σw²."""
        now, then = self.now, self.then
        total, total_before = np.float64(now.total), np.float64(then.total)
        with np.errstate(divide="ignore", invalid="ignore"):
            pooled = (now.counts + then.counts) / (total + total_before)
            variances = pooled * (1 - pooled) * (now.weight / total + then.weight / total_before)
            z = (now.counts / total - then.counts / total_before) / np.sqrt(variances)
        return np.where(np.isfinite(z), z, 0.0)

    @property
    def weights(self) -> tuple[Floats, Floats]:
        """By side and set, what a count must be divided by to be as good as an exact one.

        Where a set is rarer, that may be because its heavy columns were missed.
        """
        rises, own = self.rises, [side.estimates.column_weights for side in self[1:]]
        return np.maximum(own[0], self.now.weight * ~rises), np.maximum(own[1], self.then.weight * rises)

    def grow(self, least: Fraction) -> Bools:
        now, then = self.now, self.then
        is_new: Bools = (then.counts == 0) & (now.counts > 0)
        return is_new | at_least((now.counts, then.total), (then.counts, now.total), least)

    def surely_grow(self, least: Fraction) -> Bools:
        low, high = self.now.estimates.low(True, VERY_LIKELY), self.then.estimates.high(VERY_LIKELY)
        return low * float(self.then.total) >= float(least) * high * self.now.total

    def log_p_values(self, parents: Int32s, weights: tuple[Floats, Floats], chosen: Int64s) -> Floats:
        """The highest of the tests among all transactions, and among those of each parent set.

        The patterns must include all their subsets.
        """
        bounds, rises = self.patterns.bounds, self.rises
        # The empty set is last, where `EMPTY` points.
        counts = [np.append(side.counts, side.total) for side in self[1:]]

        def test(sets: Int64s, among: Any) -> Floats:
            cells = np.array(
                [
                    cell / weight[sets]
                    for side, weight in zip(counts, weights, strict=True)
                    for cell in (side[sets], side[among] - side[sets])
                ]
            )
            return log_p_values(*np.where(rises[sets], cells, cells[[2, 3, 0, 1]]))

        log_p, lengths = test(chosen, -1), sizes_of(bounds)[chosen]
        for dropped in range(lengths.max(initial=0)):
            places = np.flatnonzero((lengths > max(dropped, 1)) & (log_p < np.log(LEVEL)))
            sets = chosen[places]
            log_p[places] = np.maximum(log_p[places], test(sets, parents[bounds[sets] + dropped]))
        return log_p

    def exceed_all_subsets(self, parents: Int32s) -> Bools:
        """Which sets lean further to one side than any of their subsets does, the empty one included."""
        now, then, bounds = self.now, self.then, self.patterns.bounds
        leanings = np.append(now.counts, now.total) / np.maximum(
            np.append(now.counts + then.counts, now.total + then.total), 1
        )
        highest, lowest, lengths = leanings.copy(), leanings.copy(), sizes_of(bounds)
        exceeds = np.zeros(len(lengths), np.bool_)
        for length in range(1, lengths.max(initial=0) + 1):
            sets = np.flatnonzero(lengths == length)
            subsets = parents[bounds[sets] + np.arange(length)[:, None]]
            above, below = highest[subsets].max(axis=0), lowest[subsets].min(axis=0)
            exceeds[sets] = (leanings[sets] > above) | (leanings[sets] < below)
            highest[sets], lowest[sets] = np.maximum(leanings[sets], above), np.minimum(leanings[sets], below)
        return exceeds

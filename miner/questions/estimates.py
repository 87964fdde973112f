"""95% bounds on counts, and on their ratios.

A column of weight w was kept with probability 1/w, so v = Σw(w-1) over the columns that hold a pattern
estimates the variance of its count. Counts that rest on a few columns are skewed, and with none, v is zero.
So the bounds are Jeffreys': half a typical column is added, and they are the quantiles of the gamma
distribution with that mean and variance.

A pattern that a search *selected* has probably been overestimated, since rarer patterns are so much more
numerous. Where their density falls as count^-s, Tweedie's formula puts the truth s columns lower. So the
lower bound of a selected count leaves out a few of its columns, and that of a selected confidence adds a few
columns that miss. Neither matters to a result that rests on many.
"""

from typing import Any, NamedTuple

import numpy as np

from miner.arrays import Floats, Int64s
from miner.questions.columns import Numbers
from miner.scan.counting import count_itemsets, variance_factors
from miner.scan.scan import Scan
from miner.search.ordering import Patterns

# Standard errors. A result is held back unless it is 90% likely to reach a count that was asked for, and 95%
# likely to reach a ratio. Results share their transactions, so one unlucky sample can spoil many ratios.
BOUNDS, LIKELY, VERY_LIKELY = 1.96, 1.28, 1.645

_LUCKY_COLUMNS = 3


class Doubt(NamedTuple):
    """What is unsure about all the counts of a scan, or of a step of time."""

    spread: Any  # the mean of w-1 over the transactions
    clustering: float
    lost: Any  # so many expired offsets may each have held any pattern

    @classmethod
    def of(cls, scan: Scan) -> "Doubt":
        its_spread = (
            0.0
            if scan.heaviest_weight == 1
            else spread(scan.total, scan.total_variance, scan.heaviest_weight)
        )
        return cls(its_spread, scan.clustering, scan.window.lost_offsets)


class Estimates(NamedTuple):
    """`factors` are by how much balancing narrows, or clustering widens, each variance."""

    counts: Int64s
    variances: Floats
    factors: Floats
    doubt: Doubt

    @classmethod
    def of(cls, scan: Scan, patterns: Patterns, recount: bool = False) -> "Estimates":
        """Of itemsets, whose counts are this scan's unless they need a `recount`."""
        if scan.heaviest_weight == 1 and not recount:
            return cls.unbalanced(patterns.counts, np.zeros(patterns.size), Doubt.of(scan))
        tally = count_itemsets(scan, patterns)
        counts, variances = tally.counts[:, 0], tally.variances[:, 0]
        return cls(counts, variances, variance_factors(scan, patterns, variances), Doubt.of(scan))

    @classmethod
    def of_sequences(cls, scan: Scan, counts: Int64s) -> "Estimates":
        return cls.unbalanced(counts, counts.astype(np.float64) * (scan.heaviest_weight - 1), Doubt.of(scan))

    @classmethod
    def unbalanced(cls, counts: Int64s, variances: Floats, doubt: Doubt) -> "Estimates":
        return cls(counts, variances, repeated(doubt.clustering, counts.shape), doubt)

    def take(self, rows: Any) -> "Estimates":
        return Estimates(self.counts[rows], self.variances[rows], self.factors[rows], self.doubt)

    def low(self, selected: bool = False, z: float = BOUNDS) -> Int64s:
        if not np.any(self.doubt.spread):
            return self.counts
        typical, variances = self.doubt.spread * self.factors, self.variances * self.factors
        kept = np.maximum(1 - selected * _LUCKY_COLUMNS * variances / np.maximum(self.counts, 1.0) ** 2, 0)
        return np.minimum(
            _quantile(kept * self.counts + typical / 2, kept * variances + typical**2 / 2, -z), self.counts
        )

    def high(self, z: float = BOUNDS) -> Int64s:
        if not np.any(self.doubt.spread):
            return self.counts + self.doubt.lost  # type: ignore[no-any-return]
        # A count that is too low has usually missed its heavy columns, and then v is too low as well.
        typical = self.doubt.spread * self.factors
        variances = np.maximum(self.variances * self.factors, self.counts * typical) + typical**2 / 2
        return np.maximum(_quantile(self.counts + typical / 2, variances, z), self.counts) + self.doubt.lost  # type: ignore[no-any-return]

    @property
    def column_weights(self) -> Floats:
        """A count is as good as an exact one that is this many times smaller."""
        return 1 + self.doubt.clustering * self.variances / np.maximum(self.counts, 1)

    def columns(self, selected: bool = False, prefix: str = "") -> dict[str, Numbers]:
        if not (self.doubt.spread or self.doubt.lost):
            return dict.fromkeys(
                [f"{prefix}count{end}" for end in ("", "_low", "_high")], Numbers(self.counts)
            )
        return {
            f"{prefix}count": Numbers(self.counts),
            f"{prefix}count_low": Numbers(lambda rows: self.take(rows).low(selected)),
            f"{prefix}count_high": Numbers(lambda rows: self.take(rows).high()),
        }


class RuleEstimates(NamedTuple):
    both: Estimates
    antecedents: Estimates
    consequent_counts: Int64s
    total: int

    def take(self, rows: Any) -> "RuleEstimates":
        return RuleEstimates(
            self.both.take(rows), self.antecedents.take(rows), self.consequent_counts[rows], self.total
        )

    def confidence(self, z: float = 0) -> Floats:
        """The estimate, or the bound z standard errors from it. The log of the odds is about normal."""
        both, antecedents, (typical, clustering, lost) = self.both, self.antecedents, self.both.doubt
        plain: Floats = both.counts / antecedents.counts
        if not z or not (typical or lost):
            return plain
        hits, misses, typical = (
            both.counts + 0.0,
            antecedents.counts - both.counts + 0.0,
            typical * clustering,
        )
        own = antecedents.column_weights - 1
        unlucky = _LUCKY_COLUMNS * own * (z < 0)
        hit_variances = np.maximum(clustering * both.variances, hits * typical * (z > 0))
        miss_variances = (
            np.maximum(clustering * (antecedents.variances - both.variances), misses * own) + unlucky * own
        )
        hits, misses = hits + typical / 2, np.maximum(misses + unlucky + typical / 2, 1e-9)
        error = np.sqrt(
            (hit_variances + typical**2 / 2) / hits**2 + (miss_variances + typical**2 / 2) / misses**2
        )
        hits, misses = hits * np.exp(z * error) + lost * (z > 0), misses + lost * (z < 0)
        return (np.minimum if z < 0 else np.maximum)(hits / (hits + misses), plain)  # type: ignore[no-any-return]

    def lift(self, z: float = 0) -> Floats:
        plain: Floats = (
            self.both.counts * float(self.total) / (self.antecedents.counts * (self.consequent_counts + 0.0))
        )
        typical, clustering, lost = self.both.doubt
        if not z or not (typical or lost):
            return plain
        of_share = z**2 * typical * clustering * (1 / self.consequent_counts - 1 / max(self.total, 1)).clip(0)
        error = np.sqrt(np.log(self.confidence(z) / self.confidence()) ** 2 + of_share)
        return plain * np.exp(np.sign(z) * error)  # type: ignore[no-any-return]

    def columns(self) -> dict[str, Numbers]:
        def column(measure: Any, z: float) -> Numbers:
            return Numbers(lambda rows: measure(self.take(rows), z))

        columns = self.both.columns(selected=True)
        for name, measure in (("confidence", RuleEstimates.confidence), ("lift", RuleEstimates.lift)):
            columns[name] = plain = column(measure, 0)
            for end, z in (("_low", -BOUNDS), ("_high", BOUNDS)):
                columns[name + end] = (
                    column(measure, z) if self.both.doubt.spread or self.both.doubt.lost else plain
                )
        return columns


def repeated(value: float, shape: tuple[int, ...]) -> Floats:
    """A read-only array that takes no memory, as from `np.broadcast_to` but several times as quickly."""
    return np.ndarray(shape, np.float64, np.float64(value).tobytes(), strides=(0,) * len(shape))


def spread(totals: Any, variances: Any, heaviest_weight: Any) -> Any:
    """Where compression left no column in the interval, one of the heaviest stands in for what it dropped."""
    unseen = np.where(variances == 0, heaviest_weight, 0)
    return (variances + unseen * (unseen - 1.0)) / np.maximum(totals + unseen, 1)


def _quantile(mean: Floats, variance: Floats, z: float) -> Int64s:
    """Of a gamma distribution, by Wilson and Hilferty's cube root."""
    third = np.sqrt(variance) / (3 * np.maximum(mean, 1e-9))
    return np.rint(mean * np.maximum(1 - third**2 + z * third, 0) ** 3).astype(np.int64)  # type: ignore[no-any-return]

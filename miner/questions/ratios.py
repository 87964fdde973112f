"""Compares ratios of counts with a threshold exactly, so that 4 of 5 reaches a confidence of 0.8."""

from fractions import Fraction

import numpy as np

from miner.arrays import Bools, Int64s

ROUNDING = 1e-9  # within this share of a bound, floats are not trusted


def at_least(
    above: tuple[Int64s, Int64s | int], below: tuple[Int64s, Int64s | int], bound: Fraction
) -> Bools:
    """Whether a ratio of two products reaches the bound. Whole numbers decide what floats can't."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.multiply(*above, dtype=float) / np.multiply(*below, dtype=float)
    passes: Bools = ratios >= float(bound)
    close = np.flatnonzero(abs(ratios - float(bound)) <= ROUNDING * float(bound))
    a, b, c, d = (np.broadcast_to(factor, ratios.shape)[close].astype(object) for factor in (*above, *below))
    passes[close] = a * b * bound.denominator >= c * d * bound.numerator
    return passes

"""How the partitions share the budget, as pure functions.

Shares are equal while traffic is even, and the PBVs then depend on nothing but the input. Under skew, each
share is in proportion to what its partition would take uncompressed, so that all fill up together, and stay
at about one level after that. They change only when a partition is short of room that it is due.

A PBV has a least budget. A share may be smaller than that, while its partition takes less than the share.
So idle partitions lend their room to the others, and get it back as they grow.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

# With a sixteenth of each share kept for the tail, this lets 85% of the budget fill before any compression.
_TOLERANCE = 1.07
_DEVIATIONS_BY_CHANCE = 4
_NEARLY_FULL = 0.75


class Demand(NamedTuple):
    """Of one partition. Sizes are in the budget's unit."""

    records: int  # read or not
    size_a_record: float  # uncompressed, in any unit that all have
    size: int  # with what is about to be added


class Sample(NamedTuple):
    """Of one partition's exact records, stored or about to be. Content is a measure that ignores packing."""

    records: int
    content: int
    sealed_content: int
    sealed_size: int


def sizes_a_record(samples: Sequence[Sample], is_full: bool) -> list[float]:
    """By content, which keeps the levels alike once the budget is full.

    Until then, how well a partition packs counts too, but only by half: one with a roomy share packs badly,
    since it has had no cause to merge its blocks.
    """
    whole = Sample(*map(sum, zip(*samples, strict=True)))
    sizes = []
    for sample in samples:
        known = sample if sample.records else whole
        sizes.append(known.content / known.records if known.records else 1.0)
        if sample.sealed_content and not is_full:
            own, usual = (one.sealed_size / one.sealed_content for one in (sample, whole))
            sizes[-1] *= math.sqrt(own / usual)
    return sizes


def scaled(weights: Sequence[int], budget: int, partitions: int) -> list[int]:
    """The shares under these weights, which may date from another budget or from fewer partitions."""
    weights = [*weights, *[0] * partitions][:partitions]
    total = sum(weights)
    return [weight * budget // total if total else budget // partitions for weight in weights]


def is_even(records: Sequence[int]) -> bool:
    mean = sum(records) / len(records)
    return max(records) <= max(mean * _TOLERANCE, mean + _DEVIATIONS_BY_CHANCE * math.sqrt(mean))


def next_shares(shares: list[int], demands: Sequence[Demand], budget: int, least: int) -> list[int]:
    """The same shares, unless they are well off, or traffic has evened out."""
    if is_even([demand.records for demand in demands]):
        return scaled((), budget, len(demands))
    due = _due(demands, budget, least)
    for share, wanted, demand in zip(shares, due, demands, strict=True):
        overdrawn = share < min(demand.size, least)
        if overdrawn or (is_nearly_full(demand.size, share) and wanted > _TOLERANCE * share):
            return due
    return shares


def is_nearly_full(size: int, share: int) -> bool:
    """Until a partition is, it gives no cause to change the shares."""
    return size > _NEARLY_FULL * share


def _due(demands: Sequence[Demand], budget: int, least: int) -> list[int]:
    # Below the least budget, nothing would hold a partition to its share, so that leaves it room to double.
    floors = [min(2 * demand.size, least) for demand in demands]
    needs = [demand.records * demand.size_a_record for demand in demands]
    shares, left, need_left = [0] * len(demands), budget, sum(needs)
    for index in sorted(range(len(demands)), key=lambda index: needs[index] / (floors[index] or 1e-9)):
        shares[index] = max(floors[index], min(int(left * needs[index] / (need_left or 1)), left))
        left, need_left = left - shares[index], need_left - needs[index]
    return shares

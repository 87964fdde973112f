"""How often do these itemsets occur, in all and step by step?"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Unpack

import numpy as np

from miner.arrays import Floats, Int64s, sizes_of
from miner.durations import Duration, parse_duration
from miner.errors import InvalidInput
from miner.questions.estimates import bounds, counted_bounds, spread
from miner.questions.results import Computed, Results, facts_of, item_tuples, shares
from miner.scan.counting import Tally, count_itemsets
from miner.scan.scan import Scan
from miner.search.control import Control, thread_count
from miner.search.goal import SelectionOptions
from miner.search.ordering import Patterns, gather
from miner.search.sink import Found
from miner.store.baskets import Item, columns_of, item_list
from miner.store.columns import Columns
from miner.store.names import Names
from miner.store.window import Window
from miner.times import to_datetime

MAX_STEPS = 5000
MAX_POINTS = 1_000_000

# A longer run of empty steps is left out, so that one stray timestamp doesn't swamp a series.
_LONGEST_GAP = 100


@dataclass(slots=True)
class Point:
    """One step of a series: the times [since, until)."""

    since: datetime
    until: datetime
    transactions: int
    count: int
    support: float
    exact: bool
    count_low: int
    count_high: int


@dataclass(slots=True)
class Support:
    items: tuple[str, ...]
    count: int
    support: float
    count_low: int
    count_high: int
    series: list[Point] | None


def support(
    window: Window,
    itemsets: Iterable[Iterable[Item]],
    *,
    step: Duration | None = None,
    control: Control | None = None,
    threads: int | None = None,
    **selection: Unpack[SelectionOptions],
) -> Results[Support]:
    """Counts the itemsets, in the order given. With `step`, each also has a series over event time.

    Steps begin at the interval's start if that is a time, and otherwise at multiples of `step` in UTC.
    """
    control = control or Control()
    patterns = _patterns(itemsets, control)
    scan = Scan(window, selection, control, thread_count(threads), wanted=Names.of(patterns.names))
    if step is None:
        tally = count_itemsets(scan, patterns)
        series = Computed(lambda chosen: [None] * len(chosen))
    else:
        steps = _Steps(scan, parse_duration(step, "step"), patterns.size)
        tally = count_itemsets(scan, patterns, steps.size, steps.of_times)
        series = Computed(lambda chosen: [steps.series(tally, itemset) for itemset in chosen])
    counts = tally.counts.sum(axis=1)
    return Results(
        **facts_of(scan),
        _row=Support,
        _fields={
            "items": item_tuples(patterns),
            "count": counts,
            "support": shares(counts, scan.total),
            **counted_bounds(scan, patterns, counts, tally.variances.sum(axis=1)),
            "series": series,
        },
        _order=np.arange(patterns.size),
    )


def _patterns(itemsets: Iterable[Iterable[Item]], control: Control) -> Patterns:
    sets = columns_of(
        [item_list(items, "Each entry of itemsets") for items in item_list(itemsets, "itemsets")]
    )
    sets = sets.take(np.arange(sets.size))
    if not sizes_of(sets.bounds).all():
        raise InvalidInput("itemsets holds an empty set. Each needs at least one item.")
    return gather([Found(sets.weights, sets.bounds, sets.items)], sets.names, control)


class _Steps:
    """Divides a window's time into steps, and knows what each step's counts rest on."""

    def __init__(self, scan: Scan, step_us: int, itemsets: int) -> None:
        if not step_us:
            raise InvalidInput("step must be longer than zero.")
        window, self._clustering = scan.window, scan.clustering
        origin, until = window.interval.since_us, window.interval.until_us
        self._origin, self._step_us = origin or 0, step_us
        if origin is not None and until is not None:
            wanted = np.arange(min(-((origin - until) // step_us), MAX_STEPS + 1))
        else:
            found: list[list[Int64s]] = scan.fold(
                list, lambda seen, chunk: seen.append(self._occupied(chunk.times))
            )
            wanted = _with_short_gaps(np.unique(np.concatenate(list(chain(*found))))[: MAX_STEPS + 1])
        if len(wanted) > MAX_STEPS or len(wanted) * itemsets > MAX_POINTS:
            raise InvalidInput(
                f"step is too short: a series can have {MAX_STEPS:,} steps, and all series together "
                f"{MAX_POINTS:,}. Use a longer step, a shorter interval or fewer itemsets."
            )
        self._wanted, self.size = wanted, len(wanted)
        starts = wanted * step_us + (origin or 0)
        stops = starts + step_us if until is None else np.minimum(starts + step_us, until)
        self._edges = [list(map(to_datetime, times.tolist())) for times in (starts, stops)]
        totals, variances = np.sum(scan.fold(lambda: np.zeros((2, self.size)), self._weigh), axis=0)
        self._totals = totals.astype(np.int64)
        heaviest, self._lost = np.zeros((2, len(wanted)), np.int64)
        for block in window.compressed:
            for span in block.spans:
                touched = heaviest[
                    np.searchsorted(stops, span.first, "right") : np.searchsorted(starts, span.last, "right")
                ]
                np.maximum(touched, block.heaviest_weight, out=touched)
        if scan.is_sampled_by_id:
            heaviest[:] = scan.heaviest_weight
        for first, last, size in window.losses:
            self._lost[(stops > first) & (starts <= last)] += size
        self._spreads = spread(self._totals, variances, heaviest)
        self._exact = (heaviest == 0) & (self._lost == 0)

    def of_times(self, times: Int64s) -> Int64s:
        return np.searchsorted(self._wanted, (times - self._origin) // self._step_us)

    def _occupied(self, times: Int64s) -> Int64s:
        return np.unique((times - self._origin) // self._step_us)[: MAX_STEPS + 1]

    def _weigh(self, sums: Floats, chunk: Columns) -> None:
        for its_sums, values in zip(
            sums, (chunk.weights, chunk.weights * (chunk.weights - 1.0)), strict=True
        ):
            its_sums += np.bincount(self.of_times(chunk.times), values, self.size)

    def series(self, tally: Tally, itemset: int) -> list[Point]:
        counts, variances = (field[itemset] for field in tally)
        limits = bounds(
            counts, variances * self._clustering, self._spreads * self._clustering, self._lost
        ).values()
        fields = self._totals, counts, counts / np.maximum(self._totals, 1), self._exact, *limits
        return list(map(Point, *self._edges, *(field.tolist() for field in fields)))


def _with_short_gaps(occupied: Int64s) -> Int64s:
    gaps = np.diff(occupied, append=occupied[-1:] + 1)
    runs = np.where(gaps <= _LONGEST_GAP + 1, gaps, 1)
    return np.repeat(occupied - np.cumsum(runs) + runs, runs) + np.arange(runs.sum())  # type: ignore[no-any-return]

"""How often do these itemsets occur, in all and step by step?"""

from collections.abc import Iterable
from datetime import datetime
from itertools import chain
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from miner.arrays import Floats, Int64s, sizes_of
from miner.durations import Duration
from miner.errors import InvalidInput
from miner.questions.columns import Column, Items, arrow_lists, arrow_numbers, shares
from miner.questions.data import Data, window_of
from miner.questions.estimates import Doubt, Estimates, spread
from miner.questions.notes import absent, why_no_data
from miner.questions.results import Result, Results, facts_of
from miner.questions.steps import MAX_STEPS, Steps, edges_of, steps_of, zone_of
from miner.scan.counting import count_itemsets, variance_factors
from miner.scan.scan import Scan
from miner.search.control import Control
from miner.search.goal import CountingOptions, Query
from miner.search.ordering import Patterns, gather
from miner.search.sink import Found
from miner.store.baskets import Item, columns_of, item_list
from miner.store.columns import Columns
from miner.store.names import Names
from miner.times import EARLIEST, LATEST, to_datetime

if TYPE_CHECKING:
    import pyarrow as pa

MAX_POINTS = 1_000_000


class Point(Result):
    """One step of a series: the times [since, until)."""

    since: datetime
    until: datetime
    transactions: int
    count: int
    support: float
    exact: bool
    count_low: int
    count_high: int


class Support(Result):
    items: tuple[str, ...]
    count: int
    support: float
    count_low: int
    count_high: int
    series: list[Point] | None


def support(
    window: Data,
    itemsets: Iterable[Iterable[Item]],
    *,
    step: Duration | None = None,
    timezone: str | None = None,
    **options: Unpack[CountingOptions],
) -> Results[Support]:
    """Counts the itemsets, in the order given. With `step`, each also has a series over event time.

    Steps begin at the interval's start if that is a time, and otherwise at multiples of `step` in UTC. Months
    ("1mo") follow the calendar, and with a `timezone`, so do whole days and weeks.
    """
    query = Query.of_counting(options)
    window = window_of(window, query)
    patterns = given_sets(item_list(itemsets, "itemsets"), "itemsets", query.control)
    steps = None if step is None else steps_of(step, timezone, window.interval)
    zone_of(timezone)  # a wrong one is refused also without a step
    named = Names.of(patterns.names)
    scan = Scan(window, query.selection, query.control, query.threads, wanted=named)
    columns: dict[str, Column] = {"items": Items.of(patterns)}
    if steps:
        columns["series"] = series = _Series(scan, steps, patterns)
        counts, variances = (field.sum(axis=1) for field in series.tally)
        totals = Estimates(counts, variances, variance_factors(scan, patterns, variances), Doubt.of(scan))
    else:
        totals = Estimates.of(scan, patterns, recount=True)
    return Results(
        **facts_of(scan, why_no_data(scan) or (() if totals.counts.all() else absent(scan, named))),
        _row=Support,
        _columns={**columns, "support": shares(totals.counts, scan.total), **totals.columns()},
        _order=np.arange(patterns.size),
    )


def given_sets(itemsets: Iterable[Iterable[Item]], field: str, control: Control) -> Patterns:
    sets = columns_of([item_list(items, f"Each entry of {field}") for items in itemsets])
    sets = sets.take(np.arange(sets.size))
    if not sizes_of(sets.bounds).all():
        raise InvalidInput(f"{field} holds an empty set. Each needs at least one item.")
    return gather([Found(sets.weights, sets.bounds, sets.items)], sets.names, control)


class _Series:
    """The column of series. It knows what each step's counts rest on."""

    def __init__(self, scan: Scan, steps: Steps, patterns: Patterns) -> None:
        def occupied() -> Int64s:
            found: list[list[Int64s]] = scan.fold(
                list, lambda parts, chunk: parts.append(steps.numbers(chunk.times))
            )
            return np.unique(np.concatenate([np.empty(0, np.int64), *chain.from_iterable(found)]))

        self._starts, self._stops = edges_of(steps, scan.window.interval, occupied)
        size = len(self._starts)
        if size > MAX_STEPS or size * patterns.size > MAX_POINTS:
            raise InvalidInput(
                f"step is too short: a series can have {MAX_STEPS:,} steps, and all series together "
                f"{MAX_POINTS:,}. Use a longer step, a shorter interval or fewer itemsets."
            )
        totals, variances = np.sum(scan.fold(lambda: np.zeros((2, size)), self._weigh), axis=0)
        self._totals = totals.astype(np.int64)
        heaviest, lost = self._compression_and_losses(scan)
        self._doubt = Doubt(spread(self._totals, variances, heaviest), scan.clustering, lost)
        self._exact = (heaviest == 0) & (lost == 0)
        self.tally = count_itemsets(scan, patterns, size, self._steps_at)

    def to_list(self, rows: Int64s) -> list[list[Point]]:
        edges = [list(map(to_datetime, times.tolist())) for times in (self._starts, self._stops)]
        fields = [values.tolist() for values in self._fields(rows).values()]
        return [list(map(Point, *edges, *series)) for series in zip(*fields, strict=True)]

    def to_arrow(self, rows: Int64s) -> "pa.Array":
        import pyarrow as pa

        arrays = {
            name: arrow_numbers(np.tile(times.clip(EARLIEST, LATEST), len(rows))).view(
                pa.timestamp("us", "UTC")
            )
            for name, times in (("from", self._starts), ("to", self._stops))
        }
        arrays |= {name: arrow_numbers(values.ravel()) for name, values in self._fields(rows).items()}
        points = pa.StructArray.from_arrays(list(arrays.values()), list(arrays))
        return arrow_lists(points, len(self._starts) * np.arange(len(rows) + 1))

    def _fields(self, rows: Int64s) -> dict[str, Any]:
        """By itemset and step, those of a point but its times."""
        counts = Estimates.unbalanced(self.tally.counts[rows], self.tally.variances[rows], self._doubt)
        return {
            "transactions": np.broadcast_to(self._totals, counts.counts.shape),
            "count": counts.counts,
            "support": counts.counts / np.maximum(self._totals, 1),
            "exact": np.broadcast_to(self._exact, counts.counts.shape),
            "count_low": counts.low(),
            "count_high": counts.high(),
        }

    def _steps_at(self, times: Int64s) -> Int64s:
        return np.searchsorted(self._starts, times, "right") - 1

    def _weigh(self, sums: Floats, chunk: Columns) -> None:
        steps = self._steps_at(chunk.times)
        sums[0] += np.bincount(steps, chunk.weights, len(self._starts))
        sums[1] += np.bincount(steps, chunk.weights * (chunk.weights - 1.0), len(self._starts))

    def _compression_and_losses(self, scan: Scan) -> tuple[Int64s, Int64s]:
        """For each step, the heaviest weight of the compressed blocks that it meets, and its lost offsets."""
        starts, stops = self._starts, self._stops
        heaviest, lost = np.zeros((2, len(starts)), np.int64)
        for block in scan.window.compressed:
            for span in block.spans:
                touched = heaviest[
                    np.searchsorted(stops, span.first, "right") : np.searchsorted(starts, span.last, "right")
                ]
                np.maximum(touched, block.heaviest_weight, out=touched)
        if scan.is_sampled_by_id:
            heaviest[:] = scan.heaviest_weight
        for first, last, size in scan.window.losses:
            lost[(stops > first) & (starts <= last)] += size
        return heaviest, lost

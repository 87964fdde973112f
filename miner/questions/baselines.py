"""What an interval is compared with."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from miner.errors import InvalidInput
from miner.questions.data import Data, window_of
from miner.scan.scan import Scan
from miner.search.goal import Query
from miner.store.intervals import Interval
from miner.store.window import Window

Baseline = Data | Literal["previous"] | None

_NOTHING = Interval(0, 0)


def baseline_window(window: Window, baseline: Window | str | None, conditioned: bool) -> Window:
    """The window that the baseline is drawn from. `conditioned` says that a side has a `where`."""
    if baseline is None:
        return window if conditioned else window.during(Interval())
    if not isinstance(baseline, str):
        return baseline
    if baseline != "previous":
        raise InvalidInput(f'baseline must be an interval or "previous", got {baseline!r:.80}.')
    return window.during(_previous(window))


def baseline_scan(
    own: Scan, query: Query, baseline: Baseline, baseline_where: Mapping[str, Any] | None
) -> Scan:
    """It leaves out whatever `own` counts."""
    where = query.selection.get("where")
    given = baseline if baseline is None or isinstance(baseline, str) else window_of(baseline, query)
    window = baseline_window(own.window, given, bool(where or baseline_where))
    selection = query.selection.copy()
    selection["where"] = baseline_where or (None if baseline is None else where)
    selection["over"] = own.selection.over
    return Scan.of(
        window, replace(query, selection=selection), without=own if _overlap(own.window, window) else None
    )


def _overlap(one: Window, other: Window) -> bool:
    """Windows of two streams have no block in common, whatever their times."""
    is_one_stream = not set(map(id, one.snapshot)).isdisjoint(map(id, other.snapshot))
    return is_one_stream and max(one.low, other.low) < min(one.high, other.high)


def _previous(window: Window) -> Interval:
    """As long as the window, and just before it. An open end is at the latest record."""
    start, stop, since, until = (
        getattr(window.interval, name) for name in ("start", "stop", "since_us", "until_us")
    )
    if since is not None:
        if until is None:
            until = max((block.spans[-1].last + 1 for block in window.blocks), default=since)
        return Interval(since_us=since - max(until - since, 0), until_us=since)
    if not start:
        return _NOTHING
    if (start < 0) == (stop is None or stop < 0):
        length = max((stop or 0) - start, 0)
    else:
        has_baskets = any(block.columns.has_baskets for block in window.blocks)
        length = Scan(window).total if has_baskets else window.transactions
    return Interval(start - length if start < 0 else max(start - length, 0), start)

"""The steps of a series: equal lengths of time, or days, weeks and months of a calendar."""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, tzinfo
from typing import Protocol
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from miner.arrays import Int64s
from miner.durations import SECOND, Duration, parse_duration
from miner.errors import InvalidInput
from miner.store.intervals import Interval

MAX_STEPS = 5000

_DAY = 86_400 * SECOND
_A_MONDAY = 4  # the days are numbered from Thursday, 1 January 1970
_FIRST_DAY, _LAST_DAY = (np.datetime64(day).astype(np.int64) for day in (date.min, date.max))
_MONTHS = re.compile(r" *([1-9]\d{0,4}) *mo *")

# A longer run of empty steps is left out, so that one stray timestamp doesn't swamp a series.
_LONGEST_GAP = 100


class Steps(Protocol):
    """Steps are numbered in order of time."""

    def numbers(self, times: Int64s) -> Int64s:
        """Of the steps that these times lie in: each once, and not many more than `MAX_STEPS`."""

    def starts(self, numbers: Int64s) -> Int64s: ...


def steps_of(step: Duration, timezone: str | None, interval: Interval) -> Steps:
    zone = zone_of(timezone)
    if isinstance(step, str) and (months := _MONTHS.fullmatch(step)):
        return _Calendar("M", int(months[1]), zone or UTC, interval)
    if not (step_us := parse_duration(step, 'step, unless it is months such as "1mo",')):
        raise InvalidInput(f"step must be longer than zero, got {step!r:.80}.")
    if zone and step_us % _DAY == 0:
        return _Calendar("D", step_us // _DAY, zone, interval)
    return _Even(step_us, interval.since_us or 0)


def zone_of(timezone: str | None) -> tzinfo | None:
    try:
        return None if timezone is None else ZoneInfo(timezone)
    except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
        raise InvalidInput(
            f'timezone must be an IANA name such as "Europe/Berlin", got {timezone!r:.80}.'
        ) from None


def edges_of(steps: Steps, interval: Interval, occupied: Callable[[], Int64s]) -> tuple[Int64s, Int64s]:
    """The starts and stops of the interval's steps, of which more than `MAX_STEPS` are too many."""
    since, until = interval.since_us, interval.until_us
    if since is None or until is None:
        numbers = _with_short_gaps(occupied()[: MAX_STEPS + 1])[: MAX_STEPS + 1]
    elif since < until:
        first, last = (int(steps.numbers(np.array([end]))[0]) for end in (since, until - 1))
        numbers = np.arange(first, min(last, first + MAX_STEPS) + 1)
    else:
        numbers = np.arange(0)
    starts, stops = steps.starts(numbers), steps.starts(numbers + 1)
    if since is not None:
        starts = np.maximum(starts, since)
    if until is not None:
        stops = np.minimum(stops, until)
    return starts, stops


class _Even:
    def __init__(self, step_us: int, origin_us: int) -> None:
        self._step_us, self._origin_us = step_us, origin_us

    def numbers(self, times: Int64s) -> Int64s:
        return np.unique((times - self._origin_us) // self._step_us)[: MAX_STEPS + 1]

    def starts(self, numbers: Int64s) -> Int64s:
        return numbers * self._step_us + self._origin_us


class _Calendar:
    """Steps of some days or months, from local midnight. Weeks begin on Monday, and quarters in January.

    Other steps of several days begin on the interval's first day, if it has one.
    """

    def __init__(self, unit: str, length: int, zone: tzinfo, interval: Interval) -> None:
        self._type, self._length, self._zone = f"datetime64[{unit}]", 1, zone
        self._origin = 0
        if unit == "D" and length % 7 == 0:
            self._origin = _A_MONDAY
        elif unit == "D" and interval.since_us is not None:
            self._origin = int(self.numbers(np.array([interval.since_us]))[0])
        self._length = length

    def numbers(self, times: Int64s) -> Int64s:
        # A local day is at most one from the day in UTC.
        days = (np.unique(times // _DAY)[:, None] + np.arange(-1, 2)).astype("datetime64[D]")
        near = np.unique((days.astype(self._type).astype(np.int64) - self._origin) // self._length)
        near = near[: 3 * MAX_STEPS + 6]
        return near[np.unique(np.searchsorted(self.starts(near), times, "right") - 1)]

    def starts(self, numbers: Int64s) -> Int64s:
        days = (
            (numbers * self._length + self._origin)
            .astype(self._type)
            .astype("datetime64[D]")
            .astype(np.int64)
        )
        dates = days.clip(_FIRST_DAY, _LAST_DAY).astype("datetime64[D]").tolist()
        offsets = [self._zone.utcoffset(datetime.combine(day, time())) for day in dates]
        return days * _DAY - np.array(offsets, "timedelta64[us]").astype(np.int64)


def _with_short_gaps(occupied: Int64s) -> Int64s:
    gaps = np.diff(occupied, append=occupied[-1:] + 1)
    runs = np.where(gaps <= _LONGEST_GAP + 1, gaps, 1)
    return np.repeat(occupied - np.cumsum(runs) + runs, runs) + np.arange(runs.sum())  # type: ignore[no-any-return]

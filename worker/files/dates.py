"""Reads a column of times as exports spell them.

The order of day and month is one decision for the whole column, taken only if the values allow no other.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from miner.arrays import Bools, Int64s
from miner.durations import SECOND
from miner.errors import InvalidInput
from miner.time_columns import parse_times
from miner.times import parse_time
from worker.errors import UsageError
from worker.files.cells import Cells, Texts, first, matches
from worker.files.wording import quoted

NO_TIME = np.iinfo(np.int64).max

_ORDERS = {"day-first": "%d %m {year}", "month-first": "%m %d {year}", "year-first": "{year} %m %d"}
_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_DATE_AND_CLOCK = r"^(?P<date>.*?)(?:(?:,? +|[Tt_])(?P<clock>\d{1,2}:\d\d.*))?$"
_DECORATION = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|(?<=\bsep)t\b")
_CLOCK = re.compile(r"(\d+)(:[\d:.,]+) ?(?:([AP])\.?M\.?)? ?(?:UTC|GMT)? ?(Z|[-+][\d:]+)?")
_NUMBER = r"-?\d+([.,]\d+)?"
_SPREADSHEET_EPOCH = parse_time("1899-12-30")
# The years 1954 to 2119, as a spreadsheet counts days.
_SPREADSHEET_DAYS = (20_000, 80_000)


class _Unreadable(Exception):
    def __init__(self, value: int, problem: str) -> None:
        self.value, self.problem = value, problem


class Times(NamedTuple):
    """Microseconds in UTC, or `NO_TIME` for an empty cell, and how the column was read."""

    values: Int64s
    spelling: str


def read_times(cells: Cells, lines: Int64s, name: str, time_format: str | None) -> Times:
    """`name` is the column's, for errors."""
    filled = cells.filled
    present = cells.take(filled)
    try:
        values, spelling = _read(present.values, time_format)
    except _Unreadable as error:
        row = int(np.argmax(present.codes == error.value))
        raise UsageError(
            f"Line {lines[filled][row]}: {quoted(present[row])} in {name} {error.problem}"
        ) from None
    times = np.full(len(cells), NO_TIME)
    times[filled] = values[present.codes]
    return Times(times, spelling)


def _read(texts: Texts, time_format: str | None) -> Times:
    if time_format and "%" in time_format:
        problem = f"does not fit --time-format {quoted(time_format)}. Correct the value or the flag."
        return Times(
            _all(_each(texts, lambda text: _formatted(text, time_format)), problem), quoted(time_format)
        )
    if time_format in ("epoch", "spreadsheet"):
        return _numbers(texts, time_format)
    if time_format and time_format not in _ORDERS:
        raise UsageError(
            f"--time-format must be {', '.join(_ORDERS)}, epoch, spreadsheet or a pattern such as "
            f"'%d/%m/%Y %H:%M', got {quoted(time_format)}."
        )
    numbers = matches(texts, _NUMBER) & ~matches(texts, r"(19|20)\d\d[01]\d[0-3]\d(\d{6})?")
    if time_format is None and 2 * numbers.sum() > len(numbers):
        return _numbers(texts, None)
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            return Times(texts.cast(pa.timestamp("us", zone)).cast(pa.int64()).to_numpy(), "ISO 8601")
    return _spelled(texts, time_format)


def _numbers(texts: Texts, kind: str | None) -> Times:
    if (word := first(~matches(texts, _NUMBER))) is not None:
        raise _Unreadable(word, "is not a number, as the column's times should be. Correct it.")
    texts = pc.replace_substring(texts, ",", ".")
    numbers = texts.cast(pa.float64()).to_numpy()
    if kind == "spreadsheet":
        seconds = np.round(numbers.clip(0, 10 * _SPREADSHEET_DAYS[1]) * 86_400).astype(np.int64)
        times = np.where((numbers > 0) & (numbers < 10 * _SPREADSHEET_DAYS[1]), seconds * SECOND, NO_TIME)
        problem = "is not a spreadsheet's date. Correct the value or --time-format."
        return Times(_all(times, problem) + _SPREADSHEET_EPOCH, "spreadsheet dates")
    if kind is None and _SPREADSHEET_DAYS[0] < np.median(numbers) < _SPREADSHEET_DAYS[1] > numbers.max():
        raise _Unreadable(
            0,
            "may count days, as a spreadsheet does, or seconds. "
            "Pass --time-format spreadsheet or --time-format epoch.",
        )
    return Times(_all(_epochs(texts), "is out of range for an epoch number. Correct it."), "epoch numbers")


def _epochs(texts: Texts) -> Int64s:
    with suppress(pa.ArrowInvalid, InvalidInput):
        return parse_times(texts.cast(pa.int64()).to_pylist())
    return _each(texts, lambda text: parse_time(float(text)))


def _spelled(texts: Texts, order: str | None) -> Times:
    """Dates and clock times are read apart, since few of either are distinct."""
    dates, clocks = map(Cells.of, pc.extract_regex(texts, _DATE_AND_CLOCK).flatten())
    advice = "Correct it, or pass its pattern, such as --time-format '%d/%m/%Y %H:%M'."
    times_of_day = _all(_each(clocks.values, _clock)[clocks.codes], f"has no valid time of day. {advice}")
    readings = {
        one: _each(dates.values, partial(_midnight, order=one))[dates.codes]
        for one in ([order] if order else _ORDERS)
    }
    best, *others = sorted(readings, key=lambda one: (readings[one] == NO_TIME).sum())
    matters = order or any((readings[one] != readings[best]).any() for one in others)
    reading = f"a {best} date{'' if order else ', as others in the column are'}" if matters else "a date"
    days = _all(readings[best], f"is not {reading}. {advice}")
    rivals = [one for one in others if NO_TIME not in readings[one] and (readings[one] != days).any()]
    if rivals:
        flags = " or ".join(f"--time-format {one}" for one in (best, *rivals))
        raise _Unreadable(
            int(np.argmax(readings[rivals[0]] != days)),
            f"could be {best} or {rivals[0]}, and no date in the column settles it. Pass {flags}.",
        )
    if matters and not order:
        _check_half_converted(
            dates, (readings["day-first"] == NO_TIME) | (readings["month-first"] == NO_TIME)
        )
    return Times(days + times_of_day, f"{best} dates" if matters else "dates")


def _check_half_converted(dates: Cells, proving: Bools) -> None:
    """A spreadsheet that expects the other order swaps the dates that it can, and leaves the rest as text."""
    converted = dates.matching(r"\d{4}-\d\d-(0\d|1[012])")
    if converted.any() and (converted | proving).all():
        raise _Unreadable(
            int(converted.argmax()),
            "may have had its day and month swapped by a spreadsheet, which left "
            f"{quoted(dates[int(proving.argmax())])} as text. Read the original export, or pass "
            "--time-format day-first or --time-format month-first if the dates are right.",
        )


def _midnight(text: str, order: str) -> int:
    parts = re.findall(r"\d+|[a-z]+|[^\s\w.,/-]|[^\W\d]", _DECORATION.sub("", text.lower()))
    if len(parts) == 1 and len(text) in (8, 14):
        return _formatted(text, "%Y%m%d%H%M%S"[: len(text) - 2])
    if not "".join(parts).isdigit():
        patterns: Sequence[str] = _NAMED_MONTHS
    elif len(parts[0]) == 4:
        patterns = ["%Y %m %d"]
    else:
        patterns = [_ORDERS[order].format(year=year) for year in ("%Y", "%y")]
    for pattern in patterns:
        with suppress(ValueError):
            return _formatted(" ".join(parts), pattern)
    raise ValueError(text)


def _clock(text: str) -> int:
    """Microseconds from the day's start in UTC."""
    if not text:
        return 0
    if not (found := _CLOCK.fullmatch(text.upper())):
        raise ValueError(text)
    hour, rest, half, zone = int(found[1]), found[2], found[3], found[4] or ""
    if half and hour <= 12:
        hour = hour % 12 + 12 * (half == "P")
    return parse_time(f"1970-01-01T{hour:02}{rest}{zone}")


def _formatted(text: str, pattern: str) -> int:
    return parse_time(datetime.strptime(text, pattern))


def _each(texts: Texts, read: Callable[[str], int]) -> Int64s:
    """What cannot be read is `NO_TIME`."""
    times = np.full(len(texts), NO_TIME)
    for place, text in enumerate(texts.to_pylist()):
        with suppress(ValueError, re.error):
            times[place] = read(text)
    return times


def _all(times: Int64s, problem: str) -> Int64s:
    if (bad := first(times == NO_TIME)) is not None:
        raise _Unreadable(bad, problem)
    return times

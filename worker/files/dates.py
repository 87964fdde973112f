"""Reads a column of times as exports spell them.

The order of day and month is one decision for the whole column, taken only if the values allow no other.
"""

import re
from datetime import datetime
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from miner.arrays import Bools, Int64s
from miner.durations import SECOND
from miner.host import NO_TIME, Array, each_time, names_of, times_of_numbers, times_of_texts
from miner.times import DATE_AND_CLOCK, DATE_ORDERS, midnight, parse_time, time_of_day
from worker.errors import UsageError
from worker.files.cells import Cells, first, matches
from worker.files.wording import quoted

_NUMBER = r"-?\d+([.,]\d+)?"
_SPREADSHEET_EPOCH = parse_time("1899-12-30")
_SPREADSHEET_DAYS = (20_000, 80_000)  # the years 1954 to 2119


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


def _read(texts: Array, time_format: str | None) -> Times:
    if time_format and "%" in time_format:
        problem = f"does not fit --time-format {quoted(time_format)}. Correct the value or the flag."
        times = each_time(texts.to_pylist(), partial(_formatted, pattern=time_format))
        return Times(_all(times, problem), quoted(time_format))
    if time_format in ("epoch", "spreadsheet"):
        return _numbers(texts, time_format)
    if time_format and time_format not in DATE_ORDERS:
        raise UsageError(
            f"--time-format must be {', '.join(DATE_ORDERS)}, epoch, spreadsheet or a pattern such as "
            f"'%d/%m/%Y %H:%M', got {quoted(time_format)}."
        )
    numbers = matches(texts, _NUMBER) & ~matches(texts, r"(19|20)\d\d[01]\d[0-3]\d(\d{6})?")
    if time_format is None and 2 * numbers.sum() > len(numbers):
        return _numbers(texts, None)
    # Each text is read as on a topic. A few numbers among dates are a spreadsheet's days, not seconds.
    if not numbers.any():
        is_basic = matches(texts, r"\d{8}(T.*)?|\d{4}-?W.*").all()
        if NO_TIME not in (times := times_of_texts(names_of(texts), parse_time if is_basic else None)):
            return Times(times, "ISO 8601")
    return _spelled(texts, time_format)


def _numbers(texts: Array, kind: str | None) -> Times:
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
    if matches(texts, r"\d{1,18}|[1-8]\d{18}").all():
        numbers = texts.cast(pa.int64()).to_numpy()
    problem = "is out of range for an epoch number. Correct it."
    return Times(_all(times_of_numbers(numbers), problem), "epoch numbers")


def _spelled(texts: Array, order: str | None) -> Times:
    """Dates and clock times are read apart, since few of either are distinct."""
    dates, clocks = map(Cells.of, pc.extract_regex(texts, DATE_AND_CLOCK).flatten())
    advice = "Correct it, or pass its pattern, such as --time-format '%d/%m/%Y %H:%M'."
    times_of_day = _all(
        each_time(clocks.values.to_pylist(), time_of_day)[clocks.codes], f"has no valid time of day. {advice}"
    )
    readings = {
        one: each_time(dates.values.to_pylist(), partial(midnight, order=one))[dates.codes]
        for one in ([order] if order else DATE_ORDERS)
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


def _formatted(text: str, pattern: str) -> int:
    try:
        return parse_time(datetime.strptime(text, pattern))
    except re.error:  # the pattern names a part twice
        return NO_TIME


def _all(times: Int64s, problem: str) -> Int64s:
    if (bad := first(times == NO_TIME)) is not None:
        raise _Unreadable(bad, problem)
    return times

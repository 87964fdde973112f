"""Reads a column of times as exports spell them.

The order of day and month is one decision for the whole column, taken only if the values allow no other.
"""

import re
from datetime import datetime
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from miner.arrays import Int64s
from miner.durations import SECOND
from miner.host import NO_TIME, each_time, names_of, times_of_numbers, times_of_texts
from miner.times import DATE_AND_CLOCK, DATE_ORDERS, midnight, parse_time, time_of_day
from worker.errors import UsageError
from worker.files.cells import Cells, encoded, matches
from worker.files.wording import quoted

_NUMBER = r"-?\d+([.,]\d+)?"
_SPREADSHEET_EPOCH = parse_time("1899-12-30")
_SPREADSHEET_DAYS = (20_000, 80_000)  # the years 1954 to 2119


def read_times(cells: Cells, time_format: str | None) -> tuple[Int64s, str]:
    """The time of each of the cells' distinct values, and how they were read."""
    texts = cells.values
    if time_format and "%" in time_format:
        times = each_time(texts.to_pylist(), partial(_formatted, pattern=time_format))
        problem = f"does not fit --time-format {quoted(time_format)}. Correct the value or the flag."
        return _all(cells, times, problem), quoted(time_format)
    if time_format in ("epoch", "spreadsheet"):
        return _numbers(cells, time_format)
    if time_format and time_format not in DATE_ORDERS:
        raise UsageError(
            f"--time-format must be {', '.join(DATE_ORDERS)}, epoch, spreadsheet or a pattern such as "
            f"'%d/%m/%Y %H:%M', got {quoted(time_format)}."
        )
    numbers = matches(texts, _NUMBER) & ~matches(texts, r"(19|20)\d\d[01]\d[0-3]\d(\d{6})?")
    if time_format is None and 2 * numbers.sum() > len(numbers):
        return _numbers(cells, None)
    # Each text is read as on a topic. A few numbers among dates are a spreadsheet's days, not seconds.
    if not numbers.any():
        is_basic = matches(texts, r"\d{8}(T.*)?|\d{4}-?W.*").all()
        if NO_TIME not in (times := times_of_texts(names_of(texts), parse_time if is_basic else None)):
            return times, "ISO 8601"
    return _spelled(cells, time_format)


def _numbers(cells: Cells, kind: str | None) -> tuple[Int64s, str]:
    cells.refuse(~cells.matching(_NUMBER), "is not a number, as the column's times should be. Correct it.")
    texts, (low, high) = pc.replace_substring(cells.values, ",", "."), _SPREADSHEET_DAYS
    numbers = texts.cast(pa.float64()).to_numpy()
    if kind == "spreadsheet":
        problem = "is not a spreadsheet's date. Correct the value or --time-format."
        cells.refuse(cells.where((numbers <= 0) | (numbers >= 10 * high)), problem)
        return np.round(numbers * 86_400).astype(np.int64) * SECOND + _SPREADSHEET_EPOCH, "spreadsheet dates"
    if kind is None and np.median(numbers) > low:
        cells.refuse(
            np.full(len(cells), numbers.max() < high),
            "may count days, as a spreadsheet does, or seconds. "
            "Pass --time-format spreadsheet or --time-format epoch.",
        )
    if matches(texts, r"\d{1,18}|[1-8]\d{18}").all():
        numbers = texts.cast(pa.int64()).to_numpy()
    problem = "is out of range for an epoch number. Correct it."
    return _all(cells, times_of_numbers(numbers), problem), "epoch numbers"


def _spelled(cells: Cells, order: str | None) -> tuple[Int64s, str]:
    """Dates and clock times are read apart, since few of either are distinct."""
    parts = pc.extract_regex(cells.values, DATE_AND_CLOCK).flatten()
    (date_codes, dates), (clock_codes, clocks) = map(encoded, parts)
    advice = "Correct it, or pass its pattern, such as --time-format '%d/%m/%Y %H:%M'."
    times_of_day = each_time(clocks.to_pylist(), time_of_day)[clock_codes]
    _all(cells, times_of_day, f"has no valid time of day. {advice}")
    readings = {
        one: each_time(dates.to_pylist(), partial(midnight, order=one))[date_codes]
        for one in ([order] if order else DATE_ORDERS)
    }
    best, *others = sorted(readings, key=lambda one: (readings[one] == NO_TIME).sum())
    differing = [one for one in others if (readings[one] != readings[best]).any()]
    reading = f"a {best} date{'' if order else ', as others in the column are'}"
    days = _all(cells, readings[best], f"is not {reading if order or differing else 'a date'}. {advice}")
    if rivals := [one for one in differing if NO_TIME not in readings[one]]:
        flags = " or ".join(f"--time-format {one}" for one in (best, *rivals))
        problem = f"could be {best} or {rivals[0]}, and no date in the column settles it. Pass {flags}."
        cells.refuse(cells.where(readings[rivals[0]] != days), problem)
    if differing:
        # A spreadsheet that expects the other order swaps the dates that it can, and leaves the rest as text.
        converted = matches(dates, r"\d{4}-\d\d-(0\d|1[012])")[date_codes]
        proving = (readings["day-first"] == NO_TIME) | (readings["month-first"] == NO_TIME)
        cells.refuse(
            cells.where(converted & (converted | proving).all()),
            "may have had its day and month swapped by a spreadsheet, which left "
            f"{quoted(dates[date_codes[proving.argmax()]].as_py())} as text. Read the original export, or "
            "pass --time-format day-first or --time-format month-first if the dates are right.",
        )
    return days + times_of_day, f"{best} dates" if order or differing else "dates"


def _formatted(text: str, pattern: str) -> int:
    try:
        return parse_time(datetime.strptime(text, pattern))
    except re.error:  # the pattern names a part twice
        return NO_TIME


def _all(cells: Cells, times: Int64s, problem: str) -> Int64s:
    cells.refuse(cells.where(times == NO_TIME), problem)
    return times

"""Times as people write them. Inside, they are whole microseconds since 1970 in UTC.

Topics, files, tables and requests all read a time this way. `miner.store.time_columns` does it in bulk.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from miner.errors import InvalidInput

Time = str | int | float | date | np.datetime64

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
EARLIEST = (datetime.min.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND
LATEST = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND
# Numbers such as 20270102093000. As epoch milliseconds, they would lie in the years 2572 to 2635.
COMPACT_FROM, COMPACT_TO = 19 * 10**12, 21 * 10**12

# The orders that a date such as 01/02/24 may be in.
DATE_ORDERS = {"day-first": "%d %m {year}", "month-first": "%m %d {year}", "year-first": "{year} %m %d"}
DATE_AND_CLOCK = r"^(?P<date>.*?)(?:(?:,? +|[-Tt_])(?P<clock>\d{1,2}:\d\d.*|\d\d\.\d\d\.\d\d(?:\D.*)?))?$"

_EPOCH_TEXT = re.compile(r"-?\d{1,19}(\.\d+)?")
_DOTTED_CLOCK = re.compile(r".{11}\d\d\.\d\d\.")
_NAMED_MONTHS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
_DECORATION = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|(?<=\bsep)t\b")
_CLOCK = re.compile(r"(\d+)(:[\d:.,]+) ?(?:([AP])\.?M\.?)? ?(?:UTC|GMT)? ?(Z|[-+][\d:]+)?")
_LONGEST_TEXT = 80


def parse_time(value: Any) -> int:
    """Reads a date or a datetime, an epoch number in s, ms, µs or ns, or text that has only one reading."""
    with suppress(ValueError, TypeError, OverflowError):
        if EARLIEST <= (time_us := _microseconds(value)) <= LATEST:
            return time_us
    raise InvalidInput(
        f"{value!r:.80} is not a time. Use ISO 8601, such as 2027-01-02T09:30:00Z, or an epoch number."
    )


def midnight(text: str, order: str | None = None) -> int:
    """When a date begins. Without an order, its month needs a name or its year must be first."""
    parts = re.findall(r"\d+|[a-z]+|[^\s\w.,/-]|[^\W\d]", _DECORATION.sub("", text.lower()))
    if len(parts) == 1 and len(text) in (8, 14):
        return _microseconds(datetime.strptime(text, "%Y%m%d%H%M%S"[: len(text) - 2]))
    patterns: tuple[str, ...] = ()
    if not "".join(parts).isdigit():
        patterns = _NAMED_MONTHS
    elif len(parts[0]) == 4:
        patterns = ("%Y %m %d",)
    elif order:
        patterns = tuple(DATE_ORDERS[order].format(year=year) for year in ("%Y", "%y"))
    for pattern in patterns:
        with suppress(ValueError):
            return _microseconds(datetime.strptime(" ".join(parts), pattern))
    raise ValueError(text)


def time_of_day(text: str) -> int:
    """Microseconds from the day's start in UTC."""
    if not text:
        return 0
    if not (
        found := _CLOCK.fullmatch(text.upper() if ":" in text[:3] else text.upper().replace(".", ":", 2))
    ):
        raise ValueError(text)
    hour, rest, half, zone = int(found[1]), found[2], found[3], found[4] or ""
    if half and hour <= 12:
        hour = hour % 12 + 12 * (half == "P")
    return _microseconds(datetime.fromisoformat(f"1970-01-01T{hour:02}{rest}{zone}"))


def scale_epoch(number: Any, size: Any) -> Any:
    """The size tells the unit: 10^11 seconds is the year 5138, and 10^11 milliseconds is 1973."""
    factor = 1 + 999 * (size < 10**14) + 999_000 * (size < 10**11)
    nanoseconds = size >= 10**17
    return number * factor + nanoseconds * (number // 1000 - number)


def to_datetime(time_us: int) -> datetime:
    return _EPOCH + min(max(time_us, EARLIEST), LATEST) * _MICROSECOND


def to_iso(time_us: int) -> str:
    return to_datetime(time_us).isoformat().replace("+00:00", "Z")


def _microseconds(value: Any) -> int:
    if isinstance(value, str):
        return _of_text(value)
    if isinstance(value, datetime):
        return ((value if value.tzinfo else value.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND
    if isinstance(value, date):
        return _microseconds(datetime(value.year, value.month, value.day))
    if isinstance(value, np.datetime64):
        return int(value.astype("datetime64[us]").astype(np.int64))
    if isinstance(value, bool) or not isinstance(value, int | float | np.number):
        raise TypeError
    number = value.item() if isinstance(value, np.number) else value
    if COMPACT_FROM <= number < COMPACT_TO and number == int(number):
        with suppress(ValueError):
            return midnight(str(int(number)))
    return round(Decimal(scale_epoch(number, abs(number))))


def _of_text(text: str) -> int:
    epoch = _EPOCH_TEXT.fullmatch(text)
    # Eight digits are an ISO 8601 date, if they can be. 15.42.50 must not pass for an hour and a fraction.
    if len(text) == 8 or not (epoch or _DOTTED_CLOCK.match(text)):
        with suppress(ValueError):
            return _microseconds(datetime.fromisoformat(text.strip().upper()))
    if epoch:
        return _microseconds(float(text) if epoch[1] else int(text))
    if len(text) > _LONGEST_TEXT or not (parts := re.match(DATE_AND_CLOCK, text.strip())):
        raise ValueError(text)
    return midnight(parts["date"]) + time_of_day(parts["clock"] or "")

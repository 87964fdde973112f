"""Times as people write them. Inside, they are whole microseconds since 1970 in UTC."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np

from miner.arrays import Int64s
from miner.durations import SECOND
from miner.errors import InvalidInput

Time = str | int | float | date | np.datetime64

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_EARLIEST = (datetime.min.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND
_LATEST = (datetime.max.replace(tzinfo=UTC) - _EPOCH) // _MICROSECOND
_EXACT_AS_FLOAT = 1 << 46  # even once it is scaled

# Eight digits are an ISO 8601 date.
_EPOCH_TEXT = re.compile(r"(?!\d{8}$)-?\d{1,19}(\.\d+)?")


def parse_time(value: Any) -> int:
    """Reads ISO 8601 text, an epoch number in s, ms, µs or ns, a date or a datetime."""
    try:
        time_us = _microseconds(value)
        if _EARLIEST <= time_us <= _LATEST:
            return time_us
    except (ValueError, TypeError, OverflowError):
        pass
    raise InvalidInput(
        f"{value!r:.80} is not a time. Use ISO 8601, such as 2027-01-02T09:30:00Z, or an epoch number."
    )


def parse_times(values: Sequence[Any]) -> Int64s:
    """`parse_time` for many values. Each distinct text is read once, and the usual forms all at once."""
    kinds = set(map(type, values))
    if kinds and kinds <= {int, float}:
        with suppress(OverflowError):
            numbers = np.array(values, np.float64 if float in kinds else np.int64)
            if numbers.min() >= 0 and numbers.max() < (1 << 63 if len(kinds) == 1 else _EXACT_AS_FLOAT):
                return _scale_epoch(numbers, numbers).round().astype(np.int64)  # type: ignore[no-any-return]
    if kinds != {str}:
        return np.fromiter(map(parse_time, values), np.int64, len(values))
    texts = list(dict.fromkeys(values))
    try:
        times = _iso_times(texts)
    except (ValueError, TypeError, IndexError):
        times = list(map(parse_time, texts))
    if len(texts) == len(values):
        return np.array(times, np.int64)
    parsed = dict(zip(texts, times, strict=True))
    return np.fromiter(map(parsed.__getitem__, values), np.int64, len(values))


def _iso_times(texts: list[str]) -> list[int]:
    """Raises unless all begin as in 2027-, and all or none have an offset."""
    moments = list(map(datetime.fromisoformat, texts))
    epoch = _EPOCH if moments[0].tzinfo else _EPOCH.replace(tzinfo=None)
    ages = [moment - epoch for moment in moments]
    times = [(age.days * 86_400 + age.seconds) * SECOND + age.microseconds for age in ages]
    if {text[4] for text in texts} != {"-"} or min(times) < _EARLIEST or max(times) > _LATEST:
        raise ValueError
    return times


def _microseconds(value: Any) -> int:
    if isinstance(value, str):
        if epoch := _EPOCH_TEXT.fullmatch(value):
            return _microseconds(float(value) if epoch[1] else int(value))
        value = datetime.fromisoformat(value.strip().upper())
    if isinstance(value, datetime):
        return ((value if value.tzinfo else value.replace(tzinfo=UTC)) - _EPOCH) // _MICROSECOND
    if isinstance(value, date):
        return _microseconds(datetime(value.year, value.month, value.day))
    if isinstance(value, np.datetime64):
        return int(value.astype("datetime64[us]").astype(np.int64))
    if isinstance(value, bool) or not isinstance(value, int | float | np.number):
        raise TypeError
    number = value.item() if isinstance(value, np.number) else value
    return round(Decimal(_scale_epoch(number, abs(number))))


def _scale_epoch(number: Any, size: Any) -> Any:
    """The size tells the unit: 10^11 seconds is the year 5138, and 10^11 milliseconds is 1973."""
    factor = 1 + 999 * (size < 10**14) + 999_000 * (size < 10**11)
    nanoseconds = size >= 10**17
    return number * factor + nanoseconds * (number // 1000 - number)


def to_datetime(time_us: int) -> datetime:
    return _EPOCH + min(max(time_us, _EARLIEST), _LATEST) * _MICROSECOND

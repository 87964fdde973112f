"""`parse_time` for many values at once. A kernel reads the usual spellings, and leaves it the rare ones."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from miner.arrays import Bytes, Int64s
from miner.durations import SECOND
from miner.jit import at, kernel, step
from miner.store.names import Names
from miner.times import COMPACT_FROM, COMPACT_TO, EARLIEST, LATEST, parse_time, scale_epoch

NO_TIME = np.iinfo(np.int64).max

_EXACT_AS_FLOAT = 1 << 46  # even once it is scaled
_ZERO, _NINE, _DASH, _POINT, _SLASH, _COLON, _COMMA, _PLUS, _SPACE, _T, _Z = b"09-./:,+ TZ"
_BAD = -(10**15)  # stands for digits that are not there, and keeps any sum of them negative
_DAYS_BEFORE_1970 = 719_468  # from 1 March of the year 0


def parse_times(values: Sequence[Any]) -> Int64s:
    kinds, times = set(map(type, values)), np.full(len(values), NO_TIME)
    if kinds == {str}:
        times = times_of_texts(Names.of(values))
    elif kinds and kinds <= {int, float}:
        with suppress(OverflowError):
            numbers = np.array(values, np.float64 if float in kinds else np.int64)
            if len(kinds) == 1 or np.abs(numbers).max() < _EXACT_AS_FLOAT:
                times = times_of_numbers(numbers)
    for place in np.flatnonzero(times == NO_TIME).tolist():
        times[place] = parse_time(values[place])
    return times


def times_of_numbers(numbers: NDArray[Any]) -> Int64s:
    """What is not a time is `NO_TIME`."""
    usual = (numbers >= 0) & (numbers < 2.0**63) & ((numbers < COMPACT_FROM) | (numbers >= COMPACT_TO))
    plain = np.where(usual, numbers, 0)
    times: Int64s = scale_epoch(plain, plain).round().astype(np.int64)
    rare, places = np.unique(numbers[~usual], return_inverse=True)
    times[~usual] = each_time(rare.tolist(), parse_time)[places]
    return times


def times_of_texts(texts: Names, read_rare: Callable[[str], int] | None = parse_time) -> Int64s:
    """What is not a time is `NO_TIME`. Each distinct text in a rare spelling is read once."""
    times = np.empty(texts.size, np.int64)
    _read_usual(texts, times)
    if read_rare and len(unread := np.flatnonzero(times == NO_TIME)):
        rare, places = texts.take(unread).distinct()
        spans = zip(rare.starts.tolist(), rare.stops.tolist(), strict=True)
        spelled = [str(rare.text.data[start:stop], "utf-8", "replace") for start, stop in spans]
        times[unread] = each_time(spelled, read_rare)[places]
    return times


def each_time(values: Sequence[Any], read: Callable[[Any], int]) -> Int64s:
    """Where `read` raises `ValueError`, the time is `NO_TIME`."""
    times = np.full(len(values), NO_TIME)
    for place, value in enumerate(values):
        with suppress(ValueError):
            times[place] = read(value)
    return times


@kernel
def _read_usual(texts: Names, times: Int64s) -> None:
    """Reads epoch numbers, and times that begin with the year. The rest get `NO_TIME`."""
    for place in range(len(times)):
        text = texts.text[texts.starts[place] : texts.stops[place]]
        time = _calendar_time(text) if _byte(text, 4) in (_DASH, _SLASH) else _epoch_time(text)
        times[place] = time if EARLIEST <= time <= LATEST else NO_TIME


@step
def _byte(text: Bytes, position: int) -> int:
    return np.int64(text[at(position)]) if position < len(text) else -1  # type: ignore[return-value]


@step
def _pair(text: Bytes, position: int) -> int:
    """The number that two digits spell."""
    tens, ones = _byte(text, position) - _ZERO, _byte(text, position + 1) - _ZERO
    return 10 * tens + ones if 0 <= tens <= 9 and 0 <= ones <= 9 else _BAD


@step
def _digits(text: Bytes, start: int, most: int) -> tuple[int, int]:
    """The number that a run of up to `most` digits spells, and how many there are."""
    number = count = 0
    while count < most and _ZERO <= _byte(text, start + count) <= _NINE:
        number, count = 10 * number + (_byte(text, start + count) - _ZERO), count + 1
    return number, count


@step
def _epoch_time(text: Bytes) -> int:
    """Eight digits may be a date, so they are left to `parse_time`."""
    number, count = _digits(text, 0, 19)
    if count == 0 or number < 0 or len(text) == 8:  # nineteen digits can overflow
        return NO_TIME
    factor = SECOND if number < 10**11 else 1000 if number < 10**14 else 1
    if COMPACT_FROM <= number < COMPACT_TO:
        days = _days(number // 10**10, number // 10**8 % 100, number // 10**6 % 100)
        seconds = _seconds(number // 10**4 % 100, number // 100 % 100, number % 100)
        return (
            (86_400 * days + seconds) * SECOND if count == len(text) and min(days, seconds) >= 0 else NO_TIME
        )
    if count == len(text):
        return number * factor if number < 10**17 else number // 1000
    fraction, places = _digits(text, count + 1, 15)
    if _byte(text, count) != _POINT or places == 0 or count + 1 + places != len(text) or number >= 10**10:
        return NO_TIME
    return round((number + fraction / 10**places) * SECOND)  # type: ignore[no-any-return]


@step
def _calendar_time(text: Bytes) -> int:
    """2027-01-02, then perhaps T09:30, :00, .25 and an offset."""
    days = _days(100 * _pair(text, 0) + _pair(text, 2), _pair(text, 5), _pair(text, 8))
    if days == _BAD or _byte(text, 7) != _byte(text, 4):
        return NO_TIME
    if len(text) == 10:
        return days * 86_400 * SECOND
    mark = _byte(text, 13)
    has_seconds = _byte(text, 16) == mark
    seconds = _seconds(_pair(text, 11), _pair(text, 14), _pair(text, 17) if has_seconds else 0)
    position, fraction = 16 + 3 * has_seconds, 0
    if has_seconds and _byte(text, position) in (_POINT, _COMMA):
        fraction, places = _digits(text, position + 1, 9)
        fraction = fraction * 10 ** (9 - places) // 1000
        position += places + (places > 0)
    offset = _offset_seconds(text, position)
    is_clock = _byte(text, 10) in (_T, _SPACE, _DASH) and (mark == _COLON or (mark == _POINT and has_seconds))
    if not is_clock or seconds == _BAD or offset == _BAD:
        return NO_TIME
    return (86_400 * days + seconds - offset) * SECOND + fraction


@step
def _offset_seconds(text: Bytes, start: int) -> int:
    """Nothing, Z, +01:00 or +0100, up to the text's end."""
    sign, left = _byte(text, start), len(text) - start
    if left == 0 or (left == 1 and sign == _Z):
        return 0
    seconds = _seconds(_pair(text, start + 1), _pair(text, len(text) - 2), 0)
    if sign not in (_PLUS, _DASH) or left != 5 + (_byte(text, start + 3) == _COLON) or seconds == _BAD:
        return _BAD
    return seconds if sign == _PLUS else -seconds


@step
def _seconds(hour: int, minute: int, second: int) -> int:
    return (
        3600 * hour + 60 * minute + second
        if 0 <= hour < 24 and 0 <= minute < 60 and 0 <= second < 60
        else _BAD
    )


@step
def _days(year: int, month: int, day: int) -> int:
    """Days since 1970. Years are counted from March, so that a leap day ends one."""
    is_leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    length = 28 + is_leap if month == 2 else 30 + (month + month // 8) % 2
    if year < 1 or not 1 <= month <= 12 or not 1 <= day <= length:
        return _BAD
    year -= month < 3
    day_of_year = (153 * ((month + 9) % 12) + 2) // 5 + day - 1
    return 365 * year + year // 4 - year // 100 + year // 400 + day_of_year - _DAYS_BEFORE_1970

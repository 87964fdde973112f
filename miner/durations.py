"""Durations as people write them. Inside, they are whole microseconds. Clients need no numpy for this."""

import math
import re
from datetime import timedelta
from decimal import Decimal

from miner.errors import InvalidInput

Duration = str | int | float | timedelta

SECOND = 1_000_000
# Only the main thread handles a signal, and one that the kernel gives to another thread does not wake it.
SIGNALS_EVERY_S = 0.2
_LONGEST = 253_402_300_800 * SECOND - 1  # from 1970 to the end of 9999
_UNITS = {"w": 604_800 * SECOND, "d": 86_400 * SECOND, "h": 3600 * SECOND, "m": 60 * SECOND}
_UNITS |= {"s": SECOND, "ms": 1000, "us": 1}
_NUMBER = r"\d{1,18}(?:\.\d{1,18})?"
_TERM = re.compile(rf"({_NUMBER}) *(ms|us|[wdhms]) *")


def parse_duration(value: Duration, field: str) -> int:
    """Reads "15m", "1h30m", a number of seconds or a timedelta. `field` is for the error."""
    duration_us = -1
    if isinstance(value, timedelta):
        duration_us = value // timedelta(microseconds=1)
    elif isinstance(value, str):
        text = value.strip() + "s" * bool(re.fullmatch(_NUMBER, value.strip()))
        if text and not _TERM.sub("", text):
            duration_us = int(sum(Decimal(number) * _UNITS[unit] for number, unit in _TERM.findall(text)))
    elif not isinstance(value, bool) and 0 <= value < math.inf:
        duration_us = round(min(value, _LONGEST) * SECOND)
    if not 0 <= duration_us <= _LONGEST:
        raise InvalidInput(
            f'{field} must be a duration such as "90s", "15m" or "1h30m" '
            f"(units: w, d, h, m, s, ms, us), got {value!r:.80}."
        )
    return duration_us

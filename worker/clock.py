"""The present time."""

import time
from collections.abc import Callable

Clock = Callable[[], float]  # seconds that never step back, as `time.monotonic` gives


def now_us() -> int:
    """In the miner's unit."""
    return time.time_ns() // 1000

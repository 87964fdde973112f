"""The present time, in the miner's unit."""

import time


def now_us() -> int:
    return time.time_ns() // 1000

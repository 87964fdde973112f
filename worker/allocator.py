"""Hands freed memory back to the system.

Blocks live for long, between short-lived arrays of similar size. glibc keeps the holes that those leave,
which would double the resident size, unless it is told to let go of them.
"""

import ctypes
import platform

_LIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def release_free_memory() -> None:
    if _LIBC:
        _LIBC.malloc_trim(0)

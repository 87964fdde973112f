"""Hands freed memory back to the system. Only glibc needs to be told.

It keeps the holes that short-lived arrays leave between long-lived blocks, which would double the resident
size. And it keeps a spare end on each thread's heap, whose limit drifts from too little, so that a small
request faults in all its pages afresh, up to 64 MiB.
"""

import ctypes
import platform
import threading

_LIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
_SETTINGS = {_M_TRIM_THRESHOLD: 8 << 20, _M_TOP_PAD: 1 << 20, _M_MMAP_THRESHOLD: 32 << 20}
_EVERY_S = 1.0


class Trimmer:
    def __init__(self, stopping: threading.Event) -> None:
        self._stopping = stopping
        if _LIBC:
            for setting, value in _SETTINGS.items():
                _LIBC.mallopt(setting, value)

    def step(self) -> None:
        if not self._stopping.wait(_EVERY_S) and _LIBC:
            _LIBC.malloc_trim(0)

    def close(self) -> None:
        """There is nothing to release."""

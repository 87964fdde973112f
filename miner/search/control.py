"""The handle by which another thread stops a search, and the threads that a search runs on."""

import os
from collections.abc import Callable
from threading import Thread
from typing import TypeVar

import numpy as np

from miner.durations import SIGNALS_EVERY_S
from miner.errors import Cancelled, InvalidInput, TooLarge

T = TypeVar("T")

MAX_PATTERNS = 10_000_000
BYTES_A_THREAD = 16 << 20  # its large arrays each take a huge page, however little of them is used
_ANY_MEMORY = 1 << 60


class Control:
    """Limits one question. `on_thread` is called at the start of each thread that works on it."""

    def __init__(
        self,
        max_patterns: int = MAX_PATTERNS,
        on_thread: Callable[[], object] | None = None,
        memory_bytes: int | None = None,
    ) -> None:
        self.max_patterns = max_patterns
        self.memory_bytes = memory_bytes or _ANY_MEMORY
        self.flag = np.zeros(1, np.int64)  # kernels poll this
        self._on_thread = on_thread or (lambda: None)

    def cancel(self) -> None:
        self.flag[0] = 1

    def check(self) -> None:
        if self.flag[0]:
            raise Cancelled("The search was cancelled.")

    def require(self, memory_bytes: int, what: str) -> None:
        if memory_bytes > self.memory_bytes:
            raise self.too_large(what, "Ask about a shorter interval")

    def too_large(self, what: str, remedy: str) -> TooLarge:
        return TooLarge(
            f"{what} would take more than the {self.memory_bytes / (1 << 20):,.1f} MiB that this question "
            f"may use. {remedy}, or raise the worker's --query-memory."
        )

    def threads(self, wanted: int) -> int:
        """As many of them as the memory allows."""
        return max(min(wanted, self.memory_bytes // 2 // BYTES_A_THREAD), 1)

    def run(self, work: Callable[[int], T], threads: int, brief: bool = False) -> list[T]:
        """Calls `work(0)` … `work(threads - 1)` at once. The caller only waits, so Ctrl-C gets through.

        `brief` promises work so short that threads would cost more than it does.
        """
        if brief:
            return list(map(work, range(threads)))
        results: dict[int, T] = {}
        failures: list[BaseException] = []

        def run_one(number: int) -> None:
            try:
                self._on_thread()
                results[number] = work(number)
            except BaseException as error:
                failures.append(error)  # before the others fail for being cancelled
                self.cancel()

        self._start_and_join([Thread(None, run_one, f"pbv-search_{n}", [n]) for n in range(threads)])
        if failures:
            del failures[1:]
            raise failures.pop()  # in the list, it would form a cycle with the frames that hold the memory
        self.check()
        return [results.pop(number) for number in range(threads)]

    def _start_and_join(self, threads: list[Thread]) -> None:
        """An executor would add a tenth to a search of a few thousand transactions."""
        try:
            for thread in threads:
                thread.start()
            for thread in threads:
                while thread.is_alive():
                    thread.join(SIGNALS_EVERY_S)
        except BaseException:
            self.cancel()
            for thread in filter(Thread.is_alive, threads):
                thread.join()
            raise


def thread_count(threads: int | None) -> int:
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if threads < 1:
        raise InvalidInput(f"threads must be at least 1, got {threads}.")
    return threads

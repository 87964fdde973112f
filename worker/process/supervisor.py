"""Runs loops on threads, and notices when one dies or stalls."""

import threading
import time
from collections.abc import Callable
from typing import Protocol

from miner.errors import Cancelled

_STALLED_S = 300
_CLOSING_S = 10


class Loop(Protocol):
    def step(self) -> None:
        """Does a little work, or waits a moment for some."""

    def close(self) -> None: ...


class Supervisor:
    def __init__(self) -> None:
        self.stopping = threading.Event()
        self.failure: BaseException | None = None
        self._stepped_at: dict[str, float] = {}

    def keep_going(self) -> bool:
        return not self.stopping.is_set()

    def start(
        self, name: str, loop: Loop, afterwards: Callable[[], object] = lambda: None
    ) -> Callable[[], None]:
        """Returns the function that ends the loop and waits a while for it to close.

        `afterwards` releases what the loop uses. It runs once that has closed or failed, however late.
        """
        done = threading.Event()
        thread = threading.Thread(
            target=self._run, args=(name, loop, done, afterwards), name=f"pbv-{name}", daemon=True
        )
        thread.start()

        def end() -> None:
            self.stopping.set()
            done.set()
            thread.join(_CLOSING_S)

        return end

    def problem(self) -> str | None:
        if self.failure:
            return f"a thread died of {type(self.failure).__name__}"
        stalled = [name for name, at in list(self._stepped_at.items()) if time.monotonic() - at > _STALLED_S]
        return f"stalled: {', '.join(stalled)}" if stalled else None

    def _run(self, name: str, loop: Loop, done: threading.Event, afterwards: Callable[[], object]) -> None:
        """A loop that fails is not closed. Its state is unknown, so it must not write a last checkpoint."""
        try:
            self._step_and_close(name, loop, done)
        except BaseException as error:
            self.failure = self.failure or error
            self.stopping.set()
        afterwards()

    def _step_and_close(self, name: str, loop: Loop, done: threading.Event) -> None:
        try:
            while not done.is_set():
                self._stepped_at[name] = time.monotonic()
                loop.step()
        except Cancelled:
            done.wait()
        loop.close()

"""Compiles every kernel, or loads it from the cache, so that no request or batch has to.

numba compiles on one thread. So once there is something to compile, a second process goes through the same
exercises from the other end, and each finds the other's kernels in the cache.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numba.core import event

import miner
from miner.host import Names, basket_hashes, field_values, transactions
from worker.engine import replies, requests
from worker.engine.engine import Engine
from worker.engine.limits import usable_cores
from worker.engine.source import Source
from worker.records.decoder import Decoder
from worker.records.fields import Fields

_SET_REQUESTS = (
    {"type": "itemsets", "limit": 5},
    {"type": "rules", "limit": 5, "include": ["a"]},
    {"type": "recommend", "basket": ["a"]},
    {"type": "support", "itemsets": [["a"]], "step": "1h"},
    {"type": "compare", "limit": 5, "baseline": {"last_transactions": 3}},
)
_SEQUENCE_REQUESTS = (
    {"type": "sequences", "kind": "closed", "max_gap": "2s", "limit": 5},
    {"type": "sequences", "kind": "maximal", "min_count": 2},
    {"type": "sequences", "include": ["a"], "collapse_repeats": True, "limit": 5},
    {"type": "sequences", "exclude": ["b", "c", "d"], "limit": 5},
    {"type": "funnel", "steps": ["a"]},
)
_NAMES = Names.of("ab").extended(field_values("tag", Names.of("a")))


class Compilations(event.Listener):  # type: ignore[misc]
    """While entered, says once that numba is compiling, and knows when it is."""

    def __init__(self, say: Callable[[str], object]) -> None:
        self.under_way = 0
        self.seen = False
        self._say = say
        self._running_s, self._read_at = 0.0, time.monotonic()

    def clock(self) -> float:
        """Seconds that stand still while numba compiles."""
        now, before = time.monotonic(), self._read_at
        self._read_at = now
        self._running_s += 0 if self.under_way else now - before
        return self._running_s

    def on_start(self, _event: object) -> None:
        self.under_way += 1
        if not self.seen:
            self.seen = True
            self._say("Compiling kernels. This takes about half a minute, and happens only once.")

    def on_end(self, _event: object) -> None:
        self.under_way -= 1

    def __enter__(self) -> Self:
        event.register("numba:compile", self)
        return self

    def __exit__(self, *_: object) -> None:
        event.unregister("numba:compile", self)


def warm_up(say: Callable[[str], object]) -> None:
    with ExitStack() as stack:

        def start_compiling(message: str) -> None:
            say(message)
            if usable_cores() > 1:
                quiet, packages = subprocess.DEVNULL, Path(__file__).parents[1]
                command = [sys.executable, "-m", "worker.warm_up", "backwards"]
                other = subprocess.Popen(command, cwd=packages, stdin=quiet, stdout=quiet, stderr=quiet)
                stack.enter_context(other)
                stack.callback(other.kill)

        with Compilations(start_compiling):
            for exercise in _EXERCISES:
                exercise()


def _ask(asked: tuple[dict[str, Any], ...]) -> None:
    pbv = miner.PBV(max_columns=8)
    pbv.extend([["a", "bcd"[i % 3]] for i in range(8)], timestamps=range(8), sequences=[0, 1] * 4)
    with Engine(Source({0: pbv.blocks}), clock=lambda: 0) as engine:
        for fields in asked:
            replies.to_parts(engine.ask(requests.convert(dict(fields))))


def _decode() -> None:
    Decoder(Fields()).decode([b'{"items":["a","b"],"sequence":1,"timestamp":1}'])


def _fill() -> miner.PBV:
    """Every way to compress, fields and baskets, and reading a block back."""
    lines = transactions(np.full(600, 2), np.arange(1200, dtype=np.int32) % 3, _NAMES)
    for rule in ("random", "balanced"):
        pbv = miner.PBV(max_columns=512, rule=rule)
        pbv.extend_columns(lines)
    pbv.extend_columns(
        lines._replace(baskets=basket_hashes(_NAMES.serials()[0] + np.arange(lines.size) // 2))
    )
    return miner.PBV.from_bytes(pbv.to_bytes())


def _search_in_passes() -> None:
    window, control = _fill().window(), miner.Control(memory_bytes=30_000)
    miner.itemsets(
        window, min_count=1, accuracy="rough", where={"tag": "a"}, over=["items", "tag"], control=control
    )


# The two searches take longest, so they are at the two ends.
_EXERCISES = (
    partial(_ask, _SET_REQUESTS),
    _search_in_passes,
    _fill,
    _decode,
    partial(_ask, _SEQUENCE_REQUESTS),
)

if __name__ == "__main__":
    if sys.argv[1:] == ["backwards"]:
        for one in reversed(_EXERCISES):
            one()
    else:
        warm_up(print)

"""Compiles every kernel, or loads it from the cache, so that no request or batch has to."""

import time
from collections.abc import Callable
from typing import Self

import numpy as np
from numba.core import event

import miner
from miner.host import Names, basket_hashes, field_values, transactions
from worker.engine import replies, requests
from worker.engine.engine import Engine
from worker.engine.source import Source
from worker.records.decoder import Decoder
from worker.records.fields import Fields

_REQUESTS = (
    {"type": "itemsets", "limit": 5},
    {"type": "sequences", "kind": "closed", "max_gap": "2s", "limit": 5},
    {"type": "sequences", "kind": "maximal", "min_count": 2},
    {"type": "rules", "limit": 5, "include": ["a"]},
    {"type": "sequences", "include": ["a"], "collapse_repeats": True, "limit": 5},
    {"type": "sequences", "exclude": ["b", "c", "d"], "limit": 5},
    {"type": "funnel", "steps": ["a"]},
    {"type": "recommend", "basket": ["a"]},
    {"type": "support", "itemsets": [["a"]], "step": "1h"},
    {"type": "compare", "limit": 5, "baseline": {"last_transactions": 3}},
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
            self._say("Compiling kernels. This takes up to a minute, and happens only once.")

    def on_end(self, _event: object) -> None:
        self.under_way -= 1

    def __enter__(self) -> Self:
        event.register("numba:compile", self)
        return self

    def __exit__(self, *_: object) -> None:
        event.unregister("numba:compile", self)


def warm_up(say: Callable[[str], object]) -> None:
    with Compilations(say):
        _run_everything()


def _run_everything() -> None:
    pbv = miner.PBV(max_columns=8)
    record = b'{"items":["a","%c"],"sequence":%d,"timestamp":%d}'
    values = [record % (ord("b") + i % 3, i % 2, i) for i in range(8)]
    pbv.extend_columns(Decoder(Fields()).decode(values).columns)
    with Engine(Source({0: pbv.blocks}), clock=lambda: 0) as engine:
        for fields in _REQUESTS:
            replies.to_parts(engine.ask(requests.convert(dict(fields))))
    _run_the_rest_of_the_store()


def _run_the_rest_of_the_store() -> None:
    """Every way to compress, fields and baskets, reading a block back, and a search in passes."""
    lines = transactions(np.full(600, 2), np.arange(1200, dtype=np.int32) % 3, _NAMES)
    for rule in ("random", "balanced"):
        pbv = miner.PBV(max_columns=512, rule=rule)
        pbv.extend_columns(lines)
    pbv.extend_columns(
        lines._replace(baskets=basket_hashes(_NAMES.serials()[0] + np.arange(lines.size) // 2))
    )
    window, control = miner.PBV.from_bytes(pbv.to_bytes()).window(), miner.Control(memory_bytes=30_000)
    miner.itemsets(
        window, min_count=1, accuracy="rough", where={"tag": "a"}, over=["items", "tag"], control=control
    )


if __name__ == "__main__":
    warm_up(print)

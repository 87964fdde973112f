"""The metrics that are observed where they happen. worker/process/gauges.py has the others."""

from typing import Any, get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)

from schemas.request import QUERIES
from worker.records.decoder import Reason

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self.request_duration = self._seconds(
            "request_duration", "From pick-up to the acknowledged reply.", "type", "status"
        )
        self.mining_duration = self._seconds(
            "mining_duration", "From a snapshot to the encoded reply.", "type"
        )
        self.compression_duration = self._seconds("compression_duration", "Compressing one block.")
        self.checkpoint_duration = self._seconds(
            "checkpoint_duration", "From sending a block to its acknowledgement."
        )
        self.ingest_delay = self._seconds(
            "ingest_delay", "From a batch's first record's timestamp to being queryable."
        )
        self.dead_letters = Counter(
            "pbv_dead_letters", "Records rejected.", ["reason"], registry=self.registry
        )
        by_watch: dict[str, Any] = {"labelnames": ["watch"], "registry": self.registry}
        self.watch_results = Gauge("pbv_watch_results", "The patterns that a watch reports.", **by_watch)
        self.watch_failing = Gauge("pbv_watch_failing", "1 while a watch's question fails.", **by_watch)
        self.watch_ticks = Counter("pbv_watch_ticks", "Times that a watch was run.", **by_watch)
        # A series that starts at zero lets `increase` see its first event.
        for reason in get_args(Reason):
            self.dead_letters.labels(reason)
        for kind in QUERIES:
            self.mining_duration.labels(kind)
            self.request_duration.labels(kind, "ok")
        ProcessCollector(registry=self.registry)

    def _seconds(self, name: str, text: str, *labels: str) -> Histogram:
        return Histogram(f"pbv_{name}_seconds", text, labels, registry=self.registry, buckets=_SECONDS)

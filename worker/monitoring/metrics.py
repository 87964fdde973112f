"""Every metric. The timed ones are observed where they happen; a scrape reads the others off the state."""

from collections import Counter as Tally
from collections.abc import Iterator
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, disable_created_metrics
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from miner.durations import SECOND
from schemas.request import TYPES
from worker import clock
from worker.checkpoints.state import State, all_blocks
from worker.engine.status import exact_after, time_range
from worker.records.decoder import Reason

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
    def __init__(self, state: State, memory_limit_bytes: int) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._state, self._memory_limit_bytes = state, memory_limit_bytes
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
        # A series that starts at zero lets `increase` see its first event.
        for reason in get_args(Reason):
            self.dead_letters.labels(reason)
        for kind in TYPES:
            self.mining_duration.labels(kind)
            self.request_duration.labels(kind, "ok")
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def collect(self) -> Iterator[Metric]:
        yield from self._of_owned_partitions()
        now_us = clock.now_us()
        blocks = all_blocks(self._state.snapshot())
        levels: Tally[int] = Tally({0: 0})
        for block in blocks:
            levels[block.level] += block.columns.size
        columns = GaugeMetricFamily(
            "pbv_columns", "Stored columns. One stands for about 2^level transactions.", labels=["level"]
        )
        for level, count in sorted(levels.items()):
            columns.add_metric([str(level)], count)
        yield columns
        exact_from = next(
            t for t in (exact_after(blocks, now_us), time_range(blocks)[0], now_us) if t is not None
        )
        for name, text, value in (
            ("memory_bytes", "The size of the PBV, all partitions.", sum(block.nbytes for block in blocks)),
            ("memory_limit_bytes", "The PBV's budget, or 0 if that is in columns.", self._memory_limit_bytes),
            (
                "exact_history_seconds",
                "How far back from now answers are exact.",
                max(now_us - exact_from, 0) / SECOND,
            ),
            (
                "last_checkpoint_timestamp_seconds",
                "When a checkpoint was last stored, or found to be complete.",
                self._state.checkpointed_at,
            ),
        ):
            yield GaugeMetricFamily(f"pbv_{name}", text, value)

    def _of_owned_partitions(self) -> Iterator[Metric]:
        """Only the owner exports these, so a sum over workers counts a partition once."""
        labels = ["partition"]
        families: tuple[CounterMetricFamily | GaugeMetricFamily, ...] = (
            CounterMetricFamily("pbv_compressions", "The paper's cp. It survives restarts.", labels=labels),
            CounterMetricFamily(
                "pbv_transactions", "Transactions read. It survives restarts.", labels=labels
            ),
            CounterMetricFamily(
                "pbv_lost_offsets", "Offsets that expired unread. It survives restarts.", labels=labels
            ),
            GaugeMetricFamily("pbv_lag_records", "Offsets not yet read.", labels=labels),
        )
        with self._state.changed:
            owned = sorted(self._state.owned.items())
        for partition, pbv in owned:
            lost = sum(block.lost_offsets for block in pbv.blocks)
            lag = max(self._state.ends.get(partition, 0) - pbv.next_offset, 0)
            for family, value in zip(families, (pbv.compressions, len(pbv), lost, lag), strict=True):
                family.add_metric([str(partition)], value)
        yield from families

    def _seconds(self, name: str, text: str, *labels: str) -> Histogram:
        return Histogram(f"pbv_{name}_seconds", text, labels, registry=self.registry, buckets=_SECONDS)

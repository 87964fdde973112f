"""The metrics that a scrape reads off the worker's state."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from miner.durations import SECOND
from miner.host import Block, compression_count, memory_of
from worker import clock
from worker.checkpoints.state import Snapshot, State, all_blocks
from worker.engine.status import exact_after, time_range
from worker.ingest.membership import Membership
from worker.ingest.topic_monitor import TopicMonitor


@dataclass(eq=False)
class Gauges:
    state: State
    monitor: TopicMonitor
    memory_limit_bytes: int
    membership: Membership | None = None

    def collect(self) -> Iterator[Metric]:
        snapshot = self.state.snapshot()
        yield from self._of_own_partitions(snapshot)
        now_us, blocks = clock.now_us(), all_blocks(snapshot)
        levels = Counter({0: 0})
        for block in blocks:
            levels[block.level] += block.columns.size
        text = "Stored columns. One stands for about 2^level transactions."
        yield _by("level", levels, GaugeMetricFamily, "columns", text)
        text = "How many fewer replicas than the input one of the worker's topics has."
        yield _by("topic", self.monitor.missing_replicas, GaugeMetricFamily, "missing_replicas", text)
        exact_from = next(
            t for t in (exact_after(blocks, now_us), time_range(blocks)[0], now_us) if t is not None
        )
        for name, text, value in (
            ("kafka_reachable", "1 while Kafka tells where the input ends.", self.state.ends_current),
            ("memory_bytes", "The size of the PBV, all partitions.", memory_of(blocks)),
            ("memory_limit_bytes", "The PBV's budget, or 0 if that is in columns.", self.memory_limit_bytes),
            (
                "exact_history_seconds",
                "How far back from now answers are exact.",
                max(now_us - exact_from, 0) / SECOND,
            ),
            (
                "last_checkpoint_timestamp_seconds",
                "When a checkpoint was last stored, or found to be complete.",
                self.state.checkpointed_at,
            ),
        ):
            yield GaugeMetricFamily(f"pbv_{name}", text, value)

    def _of_own_partitions(self, snapshot: Snapshot) -> Iterator[Metric]:
        """Only the owner exports these, so a sum over workers counts a partition once."""
        with self.state.changed:
            owned = {partition: snapshot.get(partition, ()) for partition in self.state.owned}
        for name, text, measure in _COUNTERS:
            values = {partition: measure(blocks) for partition, blocks in owned.items()}
            yield _by("partition", values, CounterMetricFamily, name, f"{text} It survives restarts.")
        # A partition that is still being taken over lags too.
        assigned = owned.keys() | (self.membership.assigned if self.membership else set())
        lags = {partition: self._lag(partition) for partition in assigned}
        text = "Offsets not yet read, or NaN while Kafka is unreachable."
        yield _by("partition", lags, GaugeMetricFamily, "lag_records", text)
        waiting = {partition: self.monitor.uncommitted.get(partition, 0) for partition in assigned}
        text = "Offsets that cannot be read until an open transaction ends."
        yield _by("partition", waiting, GaugeMetricFamily, "uncommitted_records", text)

    def _lag(self, partition: int) -> float:
        if not self.state.ends_current:
            return math.nan
        return self.state.lag({partition: self.state.ends.get(partition, 0)})


_COUNTERS: tuple[tuple[str, str, Callable[[tuple[Block, ...]], int]], ...] = (
    ("compressions", "Compressions so far.", compression_count),
    ("transactions", "Transactions read.", lambda blocks: sum(block.transactions for block in blocks)),
    ("lost_offsets", "Offsets that could not be read.", lambda blocks: sum(b.lost_offsets for b in blocks)),
)


def _by(
    label: str,
    values: Mapping[Any, float],
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    text: str,
) -> Metric:
    family = kind(f"pbv_{name}", text, labels=[label])
    for key, value in sorted(values.items()):
        family.add_metric([str(key)], value)
    return family

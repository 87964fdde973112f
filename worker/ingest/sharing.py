"""Applies the policy in shares.py: measures the traffic, and tells all workers of new shares."""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from contextlib import suppress
from typing import NamedTuple

from confluent_kafka import KafkaException

from miner import PBV
from miner.host import MIN_BYTES, MIN_COLUMNS, NO_COLUMNS, Block, Budget
from worker.checkpoints.notes import Note, Shares
from worker.checkpoints.state import Snapshot, State, all_blocks
from worker.errors import UsageError
from worker.ingest.batches import Gain
from worker.ingest.shares import Demand, Sample, is_even, is_nearly_full, next_shares, scaled, sizes_a_record
from worker.kafka.cluster import Cluster
from worker.settings import Settings

log = logging.getLogger("pbv.ingest")

# A producer that fills one partition after another looks like skew for a moment.
_CONFIRMATIONS, _CONFIRM_EVERY_S = 15, 0.1
# A review walks all blocks. It is urgent only while it can keep a partition exact.
_REVIEWS_A_SHARE, _REVIEWS_ONCE_COMPRESSED = 32, 8
_TIMEOUT_S = 2.0
_ENTRIES_A_COLUMN = 3  # its time, offset and ids take about as much as this many items


def check_budget(settings: Settings, partitions: int) -> None:
    budget, least = _budget_and_least(settings)
    if budget < least * partitions:
        flag = "--max-columns" if settings.max_columns else "--memory"
        enough = least * partitions if settings.max_columns else f"{least * partitions >> 10}KiB"
        raise UsageError(
            f"{flag} is too small for {partitions} partitions. The least that would do is {enough}."
        )


def budget_of(settings: Settings, shares: Shares, partitions: int, partition: int) -> int:
    """For the partition's PBV."""
    check_budget(settings, partitions)
    budget, least = _budget_and_least(settings)
    return max(scaled(shares.weights, budget, max(partitions, partition + 1))[partition], least)


def empty_pbv(settings: Settings, state: State, partition: int, background: Executor | None = None) -> PBV:
    budget = budget_of(settings, state.shares, len(state.ends), partition)
    return PBV(
        *_limits(settings, budget),
        settings.schedule,
        settings.rule,
        partition=partition,
        sharers=state.names.sharers(len(state.ends)),
        background=background,
    )


def _limits(settings: Settings, budget: int) -> tuple[int | None, int | None]:
    """In bytes, or in columns."""
    return (None, budget) if settings.max_columns else (budget, None)


def _budget_and_least(settings: Settings) -> tuple[int, int]:
    return (settings.max_columns, MIN_COLUMNS) if settings.max_columns else (settings.memory_bytes, MIN_BYTES)


class _Coming(NamedTuple):
    """What a partition is about to gain, and the most that this adds to its size."""

    gain: Gain
    size: int


class _Terms(NamedTuple):
    """All that the PBVs' budgets follow from."""

    shares: Shares
    partitions: int
    sharers: int

    @classmethod
    def of(cls, state: State) -> "_Terms":
        return cls(state.shares, len(state.ends), state.names.sharers(len(state.ends)))


class Sharing:
    """The ingest thread calls it before anything could be compressed."""

    def __init__(
        self, settings: Settings, cluster: Cluster, state: State, announce: Callable[[Note], object]
    ) -> None:
        self._settings, self._cluster, self._state, self._announce = settings, cluster, state, announce
        self._budget, self._least = _budget_and_least(settings)
        self._starts = cluster.starts(settings.topics.input)
        self._unreviewed: Counter[int] = Counter()
        self._note_terms()

    def make_room(self, gains: Mapping[int, Gain]) -> None:
        if len(self._state.ends) == 1:
            return
        sizes = {number: self._measure.most_size(gain.columns) for number, gain in gains.items()}
        self._unreviewed.update(sizes)
        shares = dict(enumerate(self._shares()))
        if any(self._is_due(number, shares.get(number, 0), size) for number, size in sizes.items()):
            self.review({number: _Coming(gain, sizes[number]) for number, gain in gains.items()})

    def review(self, coming: Mapping[int, _Coming]) -> None:
        self._unreviewed.clear()
        if self._proposal(coming):
            with suppress(KafkaException):  # the next batch tries again
                self._confirm(coming)
        self._apply()

    def follow(self) -> None:
        """Takes up another worker's shares, new partitions, and a new price of names."""
        if len(self._state.ends) != self._applied.partitions:
            log.info("%s now has %d partitions.", self._settings.topics.input, len(self._state.ends))
            self.review({})
        elif _Terms.of(self._state) != self._applied:
            self._apply()

    def _is_due(self, partition: int, share: int, coming: int) -> bool:
        if self._unreviewed[partition] * _REVIEWS_A_SHARE <= share:
            return False
        if (pbv := self._state.owned[partition]).compressions:
            return self._unreviewed[partition] * _REVIEWS_ONCE_COMPRESSED > share
        return is_nearly_full(sum(map(self._measure.size, pbv.blocks)) + coming, share)

    def _confirm(self, coming: Mapping[int, _Coming]) -> None:
        topic, state = self._settings.topics.input, self._state
        self._starts = self._cluster.starts(topic, _TIMEOUT_S)
        for left in reversed(range(_CONFIRMATIONS)):
            state.see_ends(self._cluster.ends(topic, _TIMEOUT_S) or state.ends)
            if (proposal := self._proposal(coming)) is None:
                return
            if state.shares.weights or not left:
                log.debug("The partitions' shares are now %s.", proposal.weights or "equal")
                state.note(proposal)
                self._announce(proposal)
                return
            time.sleep(_CONFIRM_EVERY_S)

    def _proposal(self, coming: Mapping[int, _Coming]) -> Shares | None:
        shares = self._shares()
        demands = self._demands(self._state.snapshot(), coming, len(shares))
        if (wanted := next_shares(shares, demands, self._budget, self._least)) == shares:
            return None
        # By the clock, so that shares from a worker that has missed some still hold everywhere.
        number = max(self._state.shares.number + 1, time.time_ns() // 10**6)
        return Shares(number, () if is_even([demand.records for demand in demands]) else tuple(wanted))

    def _demands(self, snapshot: Snapshot, coming: Mapping[int, _Coming], partitions: int) -> list[Demand]:
        held = [snapshot.get(partition, ()) for partition in range(partitions)]
        gains = [coming.get(partition, _Coming(Gain(NO_COLUMNS, 0), 0)) for partition in range(partitions)]
        samples = [self._sample(blocks, gain) for blocks, (gain, _) in zip(held, gains, strict=True)]
        sizes = sizes_a_record(samples, is_full=any(block.level for block in all_blocks(snapshot)))
        demands = []
        for partition, (blocks, (gain, added)) in enumerate(zip(held, gains, strict=True)):
            start, reached = self._starts.get(partition, 0), blocks[-1].stop if blocks else 0
            end = max(self._state.ends.get(partition, 0), gain.stop, reached)
            # By offsets where the input still has them, so that how far ingest has got makes no difference.
            records = max(end - start, sum(b.transactions for b in blocks) + end - max(reached, start))
            demands.append(Demand(records, sizes[partition], sum(map(self._measure.size, blocks)) + added))
        return demands

    def _sample(self, blocks: Iterable[Block], gain: Gain) -> Sample:
        exact = [block for block in blocks if block.transactions and not block.level]
        sealed = [block for block in exact if block.sealed]
        coming = self._content(gain.columns.size, len(gain.columns.items))
        return Sample(
            records=sum(block.transactions for block in exact) + gain.columns.size,
            content=sum(self._content(block.columns.size, block.columns.entries) for block in exact) + coming,
            sealed_content=sum(self._content(block.columns.size, block.columns.entries) for block in sealed),
            sealed_size=sum(map(self._measure.size, sealed)),
        )

    def _content(self, columns: int, entries: int) -> int:
        return columns if self._measure.in_columns else _ENTRIES_A_COLUMN * columns + entries

    def _shares(self) -> list[int]:
        return scaled(self._state.shares.weights, self._budget, len(self._state.ends))

    def _apply(self) -> None:
        self._note_terms()
        shares, partitions, sharers = self._applied
        for partition, pbv in self._state.owned.items():
            pbv.resize(budget_of(self._settings, shares, partitions, partition), sharers)

    def _note_terms(self) -> None:
        self._applied, limits = _Terms.of(self._state), _limits(self._settings, self._budget)
        self._measure = Budget.of(*limits, self._settings.rule, self._applied.sharers)

"""All that changes the PBVs of the partitions that this worker owns. Only the ingest thread calls it.

Blocks are sealed and compressed on a thread of their own. A record counts as read, for a fresh request and
for the tail's checkpoint, only once that has done what the record called for. So timing changes no answer.
"""

import sys
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass

from miner import PBV
from miner.durations import SECOND
from worker.checkpoints.notes import FieldFlags
from worker.checkpoints.state import State
from worker.checkpoints.writer import Writer
from worker.clock import now_us
from worker.errors import START_AFRESH, Incompatible
from worker.ingest.batches import Gain
from worker.ingest.sharing import Sharing
from worker.settings import Settings

_EXPIRIES_A_RETENTION = 100
_EXPIRY_STEPS_US = SECOND, 3600 * SECOND


def check_fields(settings: Settings, stored: FieldFlags | None) -> None:
    if stored and settings.fields.conflicts_with(stored.text) and not settings.allow_changed_fields:
        raise Incompatible(
            f"The history was read with {stored.text:.1000}, but this worker has {settings.fields.text()}. "
            "Correct the options, or start once with --allow-changed-fields if the records have changed and "
            f"mean the same. {START_AFRESH}"
        )


def expiry_time_us(now_us: int, retention_us: int) -> int:
    """It moves in steps, since each expiry writes a block again."""
    least, most = _EXPIRY_STEPS_US
    step_us = min(max(retention_us // _EXPIRIES_A_RETENTION, least), most)
    return (now_us - retention_us) // step_us * step_us


@dataclass
class Owner:
    settings: Settings
    state: State
    writer: Writer
    sharing: Sharing
    background: Executor  # of one thread

    def __post_init__(self) -> None:
        self._fields_noted = False
        self._expired_before_us: dict[int, int] = {}

    def adopt(self, pbvs: list[PBV]) -> None:
        with self.state.changed:
            self.state.owned.update((pbv.partition, pbv) for pbv in pbvs)
        self.sharing.review({})
        for pbv in pbvs:
            self._expired_before_us.pop(pbv.partition, None)
            self._reach(pbv)

    def append(self, gains: Mapping[int, Gain]) -> None:
        self.sharing.make_room(gains)
        for partition, gain in gains.items():
            self.state.owned[partition].append(*gain)
            self._reach(self.state.owned[partition])

    def tick(self) -> None:
        self._note_fields()
        self.sharing.follow()
        owned = self.state.owned
        if all(self.state.ledger(number).end >= pbv.next_offset for number, pbv in owned.items()):
            self.state.checkpointed_at = time.time()
        for pbv in owned.values():
            pbv.settle(leaving=sys.maxsize)  # only to raise what the background has raised
            self.writer.tick(pbv)
            self._expire(pbv)

    def release(self, partitions: Iterable[int], checkpoint: bool) -> None:
        if checkpoint:
            self._note_fields()
        for partition in list(partitions):
            (pbv := self.state.owned[partition]).settle()
            if checkpoint:
                self.writer.tick(pbv)
            self.state.disown(partition)

    def _reach(self, pbv: PBV) -> None:
        if pbv.settled:
            self.state.reach(pbv, pbv.next_offset)
        else:
            self.background.submit(self.state.reach, pbv, pbv.next_offset)

    def _note_fields(self) -> None:
        """Once. Flags bind only when there is history, so that a first start's mistake is easily mended."""
        stored = self.state.field_flags
        if not self._fields_noted and (stored or any(map(len, self.state.owned.values()))):
            check_fields(self.settings, stored)
            if (ours := FieldFlags(self.settings.fields.text())) != stored:
                self.state.note(ours)
                self.writer.write_note(ours)
            self._fields_noted = True

    def _expire(self, pbv: PBV) -> None:
        if retention_us := self.settings.limits.retention_us:
            before_us = expiry_time_us(now_us(), retention_us)
            if self._expired_before_us.get(pbv.partition) != before_us:
                self._expired_before_us[pbv.partition] = before_us
                pbv.expire(before_us)

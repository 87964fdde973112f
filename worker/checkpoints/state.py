"""What the worker's threads share: the PBVs that it owns, and the ledgers of all partitions."""

import threading
import time

from miner import PBV
from miner.host import Block, NamePool, Range, merge_ranges
from worker.checkpoints.format import Origin
from worker.checkpoints.ledger import Ledger
from worker.checkpoints.notes import FieldFlags, Note, Shares, Truncation, with_truncations
from worker.clock import Clock

Snapshot = dict[int, tuple[Block, ...]]

_CURRENT_S = 5.0


def all_blocks(snapshot: Snapshot) -> list[Block]:
    return [block for held in snapshot.values() for block in held]


class State:
    """`changed` guards all but `ends`, and is notified whenever a partition advances.

    A partition's blocks come from whichever reaches furthest: our own PBV, the ledger, or blocks that are
    ahead of the ledger. So its position never steps back, whoever owns it.
    """

    def __init__(self, origin: Origin, ends: dict[int, int], clock: Clock = time.monotonic) -> None:
        self.origin = origin
        self.changed = threading.Condition()
        self.owned: dict[int, PBV] = {}
        self.truncated: dict[int, tuple[Range, ...]] = {}
        self.field_flags: FieldFlags | None = None
        self.shares = Shares()
        self.names = NamePool()
        self.followed_to_the_end = True  # of the checkpoint topic
        self.checkpointed_at = 0.0
        self.checkpoints_lost = False  # the topic was deleted or cut short
        self._clock = clock
        self._ledgers: dict[int, Ledger] = {}
        self._ahead: Snapshot = {}
        self._trusted: Snapshot = {}
        self._reached: dict[int, int] = {}
        self.see_ends(ends)

    def see_ends(self, ends: dict[int, int]) -> None:
        """Notes the last stable offsets of the input's partitions."""
        self.ends, self._ends_seen_at = ends, self._clock()

    @property
    def ends_current(self) -> bool:
        """False while Kafka does not tell where the input ends. The lag is then unknown."""
        return self._clock() - self._ends_seen_at <= _CURRENT_S

    def ledger(self, partition: int) -> Ledger:
        with self.changed:
            if partition not in self._ledgers:
                self._ledgers[partition] = Ledger(partition, self.origin)
            return self._ledgers[partition]

    def reach(self, pbv: PBV, offset: int) -> None:
        """An owned PBV has done all that the records before this offset called for."""
        with self.changed:
            if self.owned.get(pbv.partition) is pbv:
                self._reached[pbv.partition] = max(self._reached.get(pbv.partition, 0), offset)
                self.changed.notify_all()

    def disown(self, partition: int) -> None:
        with self.changed:
            self.run_ahead(partition, self.owned.pop(partition).blocks)
            self._reached.pop(partition, None)

    def run_ahead(self, partition: int, blocks: tuple[Block, ...]) -> None:
        """Answers from these blocks until the ledger gets as far."""
        with self.changed:
            if blocks and blocks[-1].stop > self._followed_end(partition):
                self._ahead[partition] = blocks
                self.changed.notify_all()

    def forget_overtaken(self) -> None:
        with self.changed:
            self._ahead = {
                partition: blocks
                for partition, blocks in self._ahead.items()
                if blocks[-1].stop > _stop(self._checkpointed(partition))
            }

    def note(self, note: Note) -> None:
        with self.changed:
            if isinstance(note, FieldFlags):
                self.field_flags = note
            elif isinstance(note, Shares):
                self.shares = max(self.shares, note)
            else:
                known = self.truncated.get(note.partition, ())
                self.truncated[note.partition] = merge_ranges([*known, (note.start, note.stop)])

    def notes(self) -> list[Note]:
        with self.changed:
            cuts = [
                Truncation(number, *extent) for number, ranges in self.truncated.items() for extent in ranges
            ]
            return [*cuts, self.shares, *filter(None, [self.field_flags])]

    def snapshot(self) -> Snapshot:
        with self.changed:
            snapshot = {partition: self._blocks(partition) for partition in self._partitions()}
            for partition in snapshot.keys() & self.truncated.keys():
                ranges = self.truncated[partition]
                snapshot[partition] = tuple(with_truncations(block, ranges) for block in snapshot[partition])
            return snapshot

    def history(self) -> list[Block]:
        """Every block that was made from the input. Unlike a snapshot, it leaves a ledger's gaps open."""
        with self.changed:
            return [
                block
                for partition in self._partitions()
                for block in self._leading(partition) or self.ledger(partition).tiles()
                if isinstance(block, Block)
            ]

    def lag(self, ends: dict[int, int]) -> int:
        """How many offsets the snapshot is short of these."""
        with self.changed:
            return sum(max(end - self.position(partition), 0) for partition, end in ends.items())

    def position(self, partition: int) -> int:
        with self.changed:
            reached = max(self._reached.get(partition, 0), _stop(self._ahead.get(partition, ())))
            if reached >= self.ledger(partition).end:
                return reached
            return max(reached, self._followed_end(partition))

    def wait_for(self, ends: dict[int, int], timeout_s: float) -> bool:
        with self.changed:
            return self.changed.wait_for(lambda: not self.lag(ends), timeout_s)

    def _partitions(self) -> list[int]:
        return sorted(self.ends.keys() | self._ledgers.keys())

    def _blocks(self, partition: int) -> tuple[Block, ...]:
        return self._leading(partition) or self._checkpointed(partition)

    def _leading(self, partition: int) -> tuple[Block, ...]:
        """Nothing if the ledger leads. It can pass our own PBV, as after this process was frozen."""
        own = pbv.blocks if (pbv := self.owned.get(partition)) is not None else ()
        ours = max(own, self._ahead.get(partition, ()), key=_stop)
        if ours is own and _stop(own) >= self.ledger(partition).end:
            self._trusted.pop(partition, None)
            return own
        return ours if _stop(ours) > _stop(self._checkpointed(partition)) else ()

    def _checkpointed(self, partition: int) -> tuple[Block, ...]:
        """The ledger's blocks, as they last were without a gap that may yet close.

        The log cleaner can remove a block ahead of a slow follower, which comes to its successor only later.
        """
        blocks = self.ledger(partition).blocks()
        if self.followed_to_the_end or not any(block.losses for block in blocks):
            self._trusted[partition] = blocks
        return self._trusted.get(partition, ())

    def _followed_end(self, partition: int) -> int:
        return max(_stop(self._checkpointed(partition)), _stop(self._ahead.get(partition, ())))


def _stop(blocks: tuple[Block, ...]) -> int:
    return blocks[-1].stop if blocks else 0

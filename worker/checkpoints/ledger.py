"""What the checkpoint topic says about one partition.

All blocks have a fixed rank, and a block is dropped only once every offset in it is held by blocks of higher
rank that were read from the topic. So the top block at each offset is never tombstoned, however many owners
write at once, and nothing needs a lock, a manifest or fencing.

- A sealed block outranks every piece of tail. Among sealed blocks, whose ranges nest or are disjoint, the
  wider wins, then that of the later generation, then the deeper.
- A piece goes when a wider piece contains it, or sealed blocks cover it. Overlaps are cut by offset.
"""

import logging
from collections.abc import Iterator
from weakref import WeakValueDictionary

from miner.host import Block, Damaged, Range, cut, merge_ranges
from worker.checkpoints.format import BlockId, Origin, decode

log = logging.getLogger("pbv.checkpoints")


class Ledger:
    """Not thread-safe."""

    def __init__(self, partition: int, origin: Origin) -> None:
        self.partition = partition
        self.end = 0
        # Blocks that this process wrote and still holds, so that reading them back makes no second copy.
        self.written: WeakValueDictionary[BlockId, Block] = WeakValueDictionary()
        self.incomplete: dict[BlockId, dict[int, bytes]] = {}
        self._origin = origin
        self._live: dict[BlockId, Block] = {}
        self._garbage: set[BlockId] = set()
        self._blocks: tuple[Block, ...] | None = ()

    def read(self, block_id: BlockId, part: int, value: bytes | None) -> None:
        """Takes in a record. A tombstone only spares us sending one: what is live, we work out ourselves."""
        if value is None:
            if part == block_id.parts:
                self._garbage.discard(block_id)
            return
        if block_id in self._live:
            return
        parts = self.incomplete.setdefault(block_id, {})
        parts[part] = value
        if len(parts) < block_id.parts:
            return
        try:
            values = [parts[number] for number in sorted(parts)]
            self._live[block_id] = self.written.get(block_id) or decode(block_id, values, self._origin)
        except Damaged as error:
            log.error("The checkpoint block %s is damaged: %s.", block_id.keys()[0].decode(), error)
            parts.clear()
            return
        del self.incomplete[block_id]
        self.end = max(self.end, block_id.stop)
        self._drop_superseded(block_id)
        self._blocks = None

    def take_garbage(self) -> set[BlockId]:
        """The blocks that can be tombstoned."""
        garbage, self._garbage = self._garbage, set()
        return garbage

    def blocks(self) -> tuple[Block, ...]:
        """Consecutive blocks from offset 0, with the gaps between them marked as lost."""
        if self._blocks is None:
            tiles = self.tiles()
            self._blocks = tuple(Block.lost(self.partition, t) if isinstance(t, tuple) else t for t in tiles)
        return self._blocks

    def tiles(self) -> Iterator[Block | Range]:
        """The sealed blocks, then the pieces of tail, with a range wherever none holds the offsets."""
        reached = 0
        for block in sorted(self._live.values(), key=lambda block: (not block.sealed, block.start)):
            if block.stop <= reached or (block.sealed and block.start < reached):
                continue
            if block.start > reached:
                yield reached, block.start
            yield block if block.start >= reached else cut([block], (reached, block.stop))
            reached = block.stop

    def _drop_superseded(self, new: BlockId) -> None:
        rivals = [other for other in self._live if other.start < new.stop and new.start < other.stop]
        beaten = {one for one in rivals if self._supersedes(new, one)}
        if any(self._supersedes(other, new) for other in rivals):
            beaten.add(new)
        sealed = merge_ranges((other.start, other.stop) for other in self._live if other.sealed)
        beaten.update(piece for piece in rivals if not piece.sealed and _within(piece, sealed))
        # What cannot be read can go once its offsets are held anyway.
        for unread in list(self.incomplete):
            if self._supersedes(new, unread) or (not unread.sealed and _within(unread, sealed)):
                beaten.add(unread)
        for block_id in beaten:
            self._live.pop(block_id, None)
            self.incomplete.pop(block_id, None)
        self._garbage |= beaten

    def _supersedes(self, one: BlockId, other: BlockId) -> bool:
        if not (one.start <= other.start and other.stop <= one.stop):
            return False
        mine, theirs = ((b.sealed, b.stop - b.start, b.generation, b.level) for b in (one, other))
        if mine != theirs or other not in self._live:
            return mine > theirs
        return self._tie_breaker(one) > self._tie_breaker(other)

    def _tie_breaker(self, block_id: BlockId) -> tuple[int, ...]:
        block = self._live[block_id]
        return block.transactions, -block.lost_offsets, block.compressions, block_id.checksum, block_id.parts


def _within(block_id: BlockId, ranges: tuple[Range, ...]) -> bool:
    return any(start <= block_id.start and block_id.stop <= stop for start, stop in ranges)

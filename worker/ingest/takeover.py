"""Becomes the owner of a partition: from the checkpoint, with the input only for what that lacks."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, replace

from confluent_kafka import KafkaException

from miner import PBV
from miner.errors import Cancelled
from miner.host import (
    NO_COLUMNS,
    Block,
    Range,
    aligned_stop,
    compress,
    compression_count,
    cut,
)
from worker.checkpoints.follower import Follower
from worker.checkpoints.notes import Truncation
from worker.checkpoints.state import State
from worker.checkpoints.writer import Writer
from worker.errors import START_AFRESH, Incompatible
from worker.ingest.replay import Expired, Replayer
from worker.ingest.sharing import empty_pbv
from worker.kafka.cluster import Cluster
from worker.monitoring.metrics import Metrics
from worker.monitoring.progress import Progress
from worker.settings import Settings

log = logging.getLogger("pbv.ingest")

_RETRY_S = 0.1
_CONFIRM_TRUNCATION_S = 5.0


@dataclass
class Takeover:
    """Runs off the ingest thread, so that the other partitions go on meanwhile."""

    settings: Settings
    cluster: Cluster
    state: State
    follower: Follower
    writer: Writer
    metrics: Metrics
    progress: Progress
    background: Executor
    keep_going: Callable[[], bool]

    def restore(self, partitions: set[int]) -> list[PBV]:
        """Keeps trying while the broker is away."""
        with self.progress.of(f"taking over partitions {sorted(partitions)}"):
            while self.keep_going():
                try:
                    # Only what the checkpoint still lacks after these were read can be called lost.
                    starts = self.cluster.starts(self.settings.topics.input)
                    if partitions <= starts.keys() & self.state.ends.keys() and self._catch_up():
                        return [self._restore(n, starts[n]) for n in sorted(partitions)]
                except (KafkaException, Expired) as error:
                    log.warning(
                        "Taking over partitions %s will be tried again: %s", sorted(partitions), error
                    )
                time.sleep(_RETRY_S)
        raise Cancelled

    def note_truncation(self, partition: int, extent: Range) -> None:
        """Refuses to go on unless the topic is known to be the one that was read."""
        topic, (start, stop) = self.settings.topics.input, extent
        if self._is_accounted_for(partition, extent):
            return
        if self.cluster.describe(topic).id != (self.state.origin.topic_id or None):
            raise Incompatible(
                f"The checkpoint reaches offset {stop} of partition {partition}, but {topic} ends at "
                f"{start}: it was truncated or created again. {START_AFRESH}"
            )
        log.error(
            "Offsets %d to %d of partition %d were truncated after they were read. They count as lost.",
            *(start, stop - 1, partition),
        )
        self.writer.write_note(note := Truncation(partition, start, stop))
        self.state.note(note)

    def _catch_up(self) -> bool:
        if not self.writer.flush(1):
            return False
        return self.follower.catch_up(self.cluster.ends(self.settings.topics.checkpoints), self.keep_going)

    def _restore(self, partition: int, log_start: int) -> PBV:
        self.progress.made()
        with self.state.changed:
            ledger = self.state.ledger(partition)
            tiles, unreadable = list(ledger.tiles()), list(ledger.incomplete)
        blocks: list[Block] = []
        compressions = compression_count([tile for tile in tiles if isinstance(tile, Block)])
        for place, tile in enumerate(tiles):
            if isinstance(tile, Block):
                blocks.append(tile)
                continue
            # A damaged block's key still gives its range and level. A missing one takes the next's level.
            known = {(b.start, b.stop): b.level for b in unreadable if b.sealed}
            following = tiles[place + 1]
            assert isinstance(following, Block)
            blocks += self._rebuild(tile, following, known, log_start, compressions)
        self._check_end(partition, max(log_start, blocks[-1].stop if blocks else 0))
        pbv = empty_pbv(self.settings, self.state, partition, self.background)
        pbv.on_sealed, pbv.around_compression = self.writer.write, self.metrics.compression_duration.time
        self.writer.begin(partition, blocks[-1].stop if blocks else 0)
        pbv.restore(blocks)
        if log_start > pbv.next_offset and (blocks or unreadable):
            log.error(
                "Offsets %d to %d of partition %d expired before they were read. They are lost.",
                *(pbv.next_offset, log_start - 1, partition),
            )
            pbv.lose(log_start)
        elif not blocks and log_start:
            pbv.append(NO_COLUMNS, log_start)
        return pbv

    def _check_end(self, partition: int, reached: int) -> None:
        """A leader that has just been replaced gives an old end, so only a shortfall that lasts counts."""
        deadline, least = time.monotonic() + _CONFIRM_TRUNCATION_S, reached
        while not self._is_accounted_for(partition, (self.state.ends.get(partition, 0), reached)):
            if time.monotonic() > deadline:
                self.note_truncation(partition, (least, reached))
                return
            if not self.keep_going():
                raise Cancelled
            time.sleep(_RETRY_S if least < reached else 0)
            if ends := self.cluster.ends(self.settings.topics.input):
                self.state.see_ends(ends)
                least = min(least, ends.get(partition, 0))

    def _is_accounted_for(self, partition: int, missing: Range) -> bool:
        (start, stop), known = missing, self.state.truncated.get(partition, ())
        return start >= stop or any(first <= start and stop <= end for first, end in known)

    def _rebuild(
        self, gap: Range, following: Block, known: dict[Range, int], log_start: int, compressions: int
    ) -> list[Block]:
        partition = following.partition
        blocks: list[Block] = []
        start, gap_stop = gap
        with closing(Replayer(self.settings, self.keep_going)) as replayer:
            while start < gap_stop:
                stops = [stop for first, stop in known if first == start and stop <= gap_stop]
                sealed = following.sealed or bool(stops)
                stop = max(stops, default=aligned_stop(start, gap_stop) if sealed else gap_stop)
                level = known.get((start, stop), following.level) if sealed else 0
                pieces = _pieces(replayer, partition, (start, stop), log_start)
                block = self._assemble(pieces, (start, stop), level)
                if sealed and not level and (not blocks or blocks[-1].sealed):
                    block = block.seal(compressions)
                blocks.append(replace(block, compressions=compressions))
                self.progress.made()
                self.writer.write(blocks[-1])
                start = stop
        lost = sum(block.lost_offsets for block in blocks)
        log.log(
            logging.ERROR if lost else logging.WARNING,
            "The checkpoint lacked offsets %d to %d of partition %d. They were read again; %d are lost.",
            *(gap[0], gap_stop - 1, partition, lost),
        )
        return blocks

    def _assemble(self, pieces: Iterator[Block], extent: Range, level: int) -> Block:
        """Compresses as it reads, so that memory holds one batch beside the result."""
        if not level:
            return cut(list(pieces), extent)
        done: list[Block] = []
        for piece in pieces:
            done = [compress([*done, piece], level, self.settings.rule, compressions=0)]
            self.progress.made()
        return done[0]


def _pieces(replayer: Replayer, partition: int, extent: Range, log_start: int) -> Iterator[Block]:
    start, stop = extent
    if (readable := min(max(log_start, start), stop)) > start:
        yield Block.lost(partition, (start, readable))
    for gain in replayer.read(partition, (readable, stop)):
        rejected = [(offset, offset + 1) for offset in gain.rejected]
        yield Block.piece(partition, (readable, gain.stop), gain.columns, (), rejected)
        readable = gain.stop

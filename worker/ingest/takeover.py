"""Becomes the owner of a partition: from the checkpoint, with the input only for what that lacks."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace

from confluent_kafka import KafkaException

from miner.errors import Cancelled
from miner.store.block import Block, Range, aligned_stop, cut
from miner.store.budget import MIN_BYTES, MIN_COLUMNS
from miner.store.compression import compress
from miner.store.joining import join
from miner.store.pbv import PBV
from worker.checkpoints.follower import Follower
from worker.checkpoints.state import State
from worker.checkpoints.writer import Writer
from worker.errors import START_AFRESH, Incompatible, UsageError
from worker.ingest.replay import Expired, Replayer
from worker.kafka.cluster import Cluster
from worker.monitoring.metrics import Metrics
from worker.settings import Settings

log = logging.getLogger("pbv.ingest")


def empty_pbv(settings: Settings, partitions: int, partition: int = 0) -> PBV:
    """A PBV with an equal share of the budget."""
    if settings.max_columns is None:
        flag, total, least = "--memory", settings.memory_bytes, f"{MIN_BYTES * partitions >> 10}KiB"
        budget, too_small = (total // partitions, None), total < MIN_BYTES * partitions
    else:
        flag, total, least = "--max-columns", settings.max_columns, str(MIN_COLUMNS * partitions)
        budget, too_small = (None, total // partitions), total < MIN_COLUMNS * partitions  # type: ignore[assignment]
    if too_small:
        raise UsageError(
            f"{flag} is too small for {partitions} partitions. The least that would do is {least}."
        )
    return PBV(*budget, settings.schedule, settings.rule, partition=partition)


class Takeover:
    """Runs off the ingest thread, so that the other partitions go on meanwhile."""

    def __init__(
        self,
        settings: Settings,
        cluster: Cluster,
        state: State,
        checkpoints: tuple[Follower, Writer],
        metrics: Metrics,
        keep_going: Callable[[], bool],
    ) -> None:
        self._settings, self._cluster, self._state = settings, cluster, state
        self._follower, self._writer = checkpoints
        self._metrics, self._keep_going = metrics, keep_going

    def restore(self, partitions: set[int], shares: int) -> list[PBV]:
        """Keeps trying while the broker is away."""
        while self._keep_going():
            try:
                # Only what the checkpoint still lacks after these were read can be called lost.
                topic = self._settings.topics.input
                starts = self._cluster.starts(topic)
                if (
                    partitions <= starts.keys()
                    and self._writer.flush(1)
                    and self._follower.catch_up(self._keep_going)
                ):
                    return [self._restore(number, shares, starts[number]) for number in sorted(partitions)]
            except (KafkaException, Expired) as error:
                log.warning("Taking over partitions %s will be tried again: %s", sorted(partitions), error)
        raise Cancelled

    def _restore(self, partition: int, shares: int, log_start: int) -> PBV:
        with self._state.changed:
            ledger = self._state.ledger(partition)
            tiles, unreadable = list(ledger.tiles()), list(ledger.incomplete)
        blocks: list[Block] = []
        for place, tile in enumerate(tiles):
            if isinstance(tile, Block):
                blocks.append(tile)
                continue
            # A damaged block's key still gives its range and level. A missing one takes the next's level.
            known = {(b.start, b.stop): b.level for b in unreadable if b.sealed}
            following = tiles[place + 1]
            assert isinstance(following, Block)
            blocks += self._rebuild(tile, following, known, log_start)
        self._check_not_truncated(partition, blocks)
        pbv = empty_pbv(self._settings, shares, partition)
        pbv.on_sealed, pbv.around_compression = self._writer.write, self._metrics.compression_duration.time
        self._writer.begin(partition, blocks[-1].stop if blocks else 0)
        pbv.restore(blocks)
        if log_start > pbv.next_offset and (blocks or unreadable):
            log.error(
                "Offsets %d to %d of partition %d expired before they were read. They are lost.",
                *(pbv.next_offset, log_start - 1, partition),
            )
            pbv.lose(log_start)
        elif not blocks and log_start:
            pbv.append(join([]), log_start)
        return pbv

    def _check_not_truncated(self, partition: int, blocks: list[Block]) -> None:
        topic = self._settings.topics.input
        if blocks and blocks[-1].stop > self._state.ends.get(partition, 0):
            self._state.ends = self._cluster.ends(topic)
            if blocks[-1].stop > (end := self._state.ends.get(partition, 0)):
                raise Incompatible(
                    f"The checkpoint reaches offset {blocks[-1].stop} of partition {partition}, but "
                    f"{topic} ends at {end}: it was truncated or created again. {START_AFRESH}"
                )

    def _rebuild(self, gap: Range, following: Block, known: dict[Range, int], log_start: int) -> list[Block]:
        partition = following.partition
        blocks: list[Block] = []
        start, gap_stop = gap
        with closing(Replayer(self._settings, self._keep_going)) as replayer:
            while start < gap_stop:
                stops = [stop for first, stop in known if first == start and stop <= gap_stop]
                sealed = following.sealed or bool(stops)
                stop = max(stops, default=aligned_stop(start, gap_stop) if sealed else gap_stop)
                level = known.get((start, stop), following.level) if sealed else 0
                pieces = _pieces(replayer, partition, (start, stop), log_start)
                block = self._assemble(pieces, (start, stop), level)
                blocks.append(replace(block, sealed=sealed and (not blocks or blocks[-1].sealed)))
                self._writer.write(blocks[-1])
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
            done = [compress([*done, piece], level, self._settings.rule, compressions=0)]
        return done[0]


def _pieces(replayer: Replayer, partition: int, extent: Range, log_start: int) -> Iterator[Block]:
    start, stop = extent
    if (readable := min(max(log_start, start), stop)) > start:
        yield Block.lost(partition, (start, readable))
    for gain in replayer.read(partition, (readable, stop)):
        yield Block.piece(partition, (readable, gain.stop), gain.columns)
        readable = gain.stop

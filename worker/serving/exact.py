"""`accuracy: exact`: swaps the compressed blocks of windows for the input that they were made from."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from miner import Control, TooLarge, Window
from miner.arrays import Bools, Int64s
from miner.host import Block
from miner.times import to_iso
from worker import clock
from worker.engine.status import exact_after
from worker.errors import RequestError
from worker.ingest.replay import Expired, Replayer
from worker.kafka.cluster import Cluster
from worker.settings import Settings
from worker.text import format_size


class Rereading:
    """Serves one request, whose windows are of one snapshot and share the room."""

    def __init__(
        self, settings: Settings, cluster: Cluster, windows: list[Window], control: Control, room_bytes: int
    ) -> None:
        self._settings, self._cluster, self._control = settings, cluster, control
        self._windows = windows
        self._room_bytes = self._bytes_left = room_bytes

    def exact_blocks(self) -> list[Block]:
        blocks, starts = self._windows[0].snapshot, self._cluster.starts(self._settings.topics.input)
        gone = [b for b in blocks if b.level and _lost_its_start(b, starts[b.partition])]
        with closing(Replayer(self._settings, lambda: not self._control.flag[0])) as replayer:
            # Numbers are only estimated inside compressed blocks, so a window can move into another.
            while inexact := self._inexact_in(blocks):
                wanted = {id(block): block for window in inexact for block in window.compressed}
                if any(window.lost_offsets for window in inexact) or wanted.keys() & set(map(id, gone)):
                    raise _unavailable(blocks, gone)
                pieces: list[Block] = []
                for block in wanted.values():
                    try:
                        pieces += self._reread(replayer, block, starts[block.partition])
                    except Expired:
                        raise _unavailable(blocks, [*gone, block]) from None
                blocks = [block for block in blocks if id(block) not in wanted] + pieces
        return blocks

    def _inexact_in(self, blocks: list[Block]) -> list[Window]:
        windows = (Window(blocks, window.interval, cutoff_us=window.cutoff_us) for window in self._windows)
        return [window for window in windows if not window.exact]

    def _reread(self, replayer: Replayer, block: Block, log_start: int) -> Iterator[Block]:
        start, seen = block.start, 0
        for gain in replayer.read(block.partition, (max(start, log_start), block.stop)):
            columns = gain.columns
            seen += columns.size
            wanted = self._may_be_asked_about(columns.times)
            if block.expiry:
                wanted &= columns.times >= block.expiry.before_us
            piece = Block.piece(
                block.partition, (start, gain.stop), columns.take(np.flatnonzero(wanted)), block.losses
            )
            self._spend(piece.nbytes)
            yield replace(piece, expiry=block.expiry)
            start = gain.stop
        # The true count shows whether the topic's retention or compaction took any of them.
        if seen != block.transactions + (block.expiry.records if block.expiry else 0):
            raise Expired

    def _may_be_asked_about(self, times: Int64s) -> Bools:
        """An interval by number needs them all, since leaving any out would change the numbers."""
        wanted = np.zeros(len(times), np.bool_)
        for interval in (window.interval for window in self._windows):
            inside = np.ones(len(times), np.bool_)
            if interval.since_us is not None:
                inside &= times >= interval.since_us
            if interval.until_us is not None:
                inside &= times < interval.until_us
            wanted |= inside
        return wanted

    def _spend(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left >= 0:
            return
        problem = f"Reading this interval again takes more than {format_size(self._room_bytes)}."
        if self._room_bytes < self._settings.limits.replay_memory_bytes:
            raise TooLarge(f"{problem} Ask about a shorter interval.")
        raise RequestError(
            "history_unavailable",
            f"{problem} Ask about a shorter interval, or raise the worker's --replay-memory.",
        )


def _lost_its_start(block: Block, log_start: int) -> bool:
    return block.start < log_start and bool((block.offsets_and_times().offsets < log_start).any())


def _unavailable(blocks: list[Block], gone: list[Block]) -> RequestError:
    last_gone = exact_after(blocks, clock.now_us(), gone) or 0
    earliest = to_iso(last_gone + 1)
    return RequestError(
        "history_unavailable",
        f"The input topic no longer holds all of this interval. Answers can be exact from {earliest} on. "
        "Start there, or use accuracy estimate.",
    )

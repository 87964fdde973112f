"""`accuracy: exact`: swaps the compressed blocks of an interval for the input that they were made from."""

from collections.abc import Iterator
from contextlib import closing

import numpy as np

from miner.search.control import Control
from miner.store.block import Block
from miner.store.intervals import Interval
from miner.store.window import Window
from miner.times import to_datetime
from worker import clock
from worker.errors import RequestError
from worker.ingest.replay import Expired, Replayer
from worker.kafka.cluster import Cluster
from worker.serving.status import exact_after
from worker.settings import Settings
from worker.text import format_size


class ExactWindows:
    """Serves one request, whose windows share the limit on memory."""

    def __init__(self, settings: Settings, cluster: Cluster, control: Control) -> None:
        self._settings, self._cluster, self._control = settings, cluster, control
        self._bytes_left = settings.replay_memory_bytes

    def __call__(self, blocks: list[Block], interval: Interval) -> Window:
        window = Window(blocks, interval)
        if window.exact:
            return window
        starts = self._cluster.starts(self._settings.topics.input)
        gone = [b for b in blocks if b.level and (b.columns.unpack_offsets()[:1] < starts[b.partition]).any()]
        with closing(Replayer(self._settings, lambda: not self._control.flag[0])) as replayer:
            # Numbers are only estimated inside compressed blocks, so the window can move into another.
            while not window.exact:
                wanted = set(map(id, window.compressed))
                if window.lost_offsets or wanted & set(map(id, gone)):
                    raise _unavailable(blocks, gone)
                pieces: list[Block] = []
                for block in window.compressed:
                    try:
                        pieces += self._reread(replayer, block, starts[block.partition], interval)
                    except Expired:
                        raise _unavailable(blocks, [*gone, block]) from None
                blocks = [block for block in blocks if id(block) not in wanted] + pieces
                window = Window(blocks, interval)
        return window

    def _reread(
        self, replayer: Replayer, block: Block, log_start: int, interval: Interval
    ) -> Iterator[Block]:
        start, seen = block.start, 0
        for columns, stop in replayer.read(block.partition, (max(start, log_start), block.stop)):
            seen += columns.size
            wanted = np.ones(columns.size, np.bool_)
            if interval.since_us is not None:
                wanted &= columns.times >= interval.since_us
            if interval.until_us is not None:
                wanted &= columns.times < interval.until_us
            piece = Block.piece(
                block.partition, (start, stop), columns.take(np.flatnonzero(wanted)), block.losses
            )
            self._spend(piece.nbytes)
            yield piece
            start = stop
        # The true count shows whether retention or compaction took any of them.
        if seen != block.transactions:
            raise Expired

    def _spend(self, size: int) -> None:
        self._bytes_left -= size
        if self._bytes_left < 0:
            raise RequestError(
                "history_unavailable",
                f"Reading this interval again takes more than "
                f"{format_size(self._settings.replay_memory_bytes)}. "
                "Ask about a shorter interval, or raise the worker's --replay-memory.",
            )


def _unavailable(blocks: list[Block], gone: list[Block]) -> RequestError:
    last_gone = exact_after(blocks, clock.now_us(), gone) or 0
    earliest = to_datetime(last_gone + 1).isoformat().replace("+00:00", "Z")
    return RequestError(
        "history_unavailable",
        f"The input topic no longer holds all of this interval. Answers can be exact from {earliest} on. "
        "Start there, or use accuracy estimate.",
    )

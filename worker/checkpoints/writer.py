"""Writes an owned partition's blocks to the checkpoint topic.

The steps, in the order that a crash can interrupt them:

1. Dead letters are acknowledged before their batch enters the PBV.
2. Each sealed or compressed block is sent as it is made. The producer keeps that order, so the topic always
   holds a state that the PBV once had, and the next owner makes the same blocks from there.
3. Every tick, unless blocks are being made, what the tail has gained is sent as a piece, or merged with
   earlier pieces.
4. Blocks that the ledger has seen superseded are tombstoned. It has them from the topic, which proves
   that their successors are stored.
5. The group's offset is committed. It serves lag tools only.
"""

import time
from dataclasses import dataclass, field, replace

from confluent_kafka import KafkaError, Message, Producer

from miner import PBV
from miner.host import Block, cut, merge_point
from schemas.limits import MAX_RECORD_BYTES
from worker.checkpoints.format import encode
from worker.checkpoints.notes import Note, encode_note
from worker.checkpoints.state import State
from worker.errors import Unavailable
from worker.kafka.connection import Connection, produce
from worker.monitoring.metrics import Metrics

TICK_S = 0.25

_PIECE_GROWTH = 16


def checkpoint_producer(connection: Connection) -> Producer:
    """Nothing may be dropped or overtaken, however long the broker is away."""
    defaults = {"compression.type": "lz4", "linger.ms": 2, "queue.buffering.max.kbytes": 16 << 10}
    return connection.producer(defaults, {"message.timeout.ms": 0, "enable.gapless.guarantee": True})


@dataclass
class _Tail:
    """The pieces in the topic, as the start and number of columns of each, and where the last ends."""

    stop: int
    pieces: list[tuple[int, int]] = field(default_factory=list)


class Writer:
    def __init__(
        self, producer: Producer, topic: str, partitions: int, state: State, metrics: Metrics
    ) -> None:
        self.part_bytes = MAX_RECORD_BYTES
        self._producer, self._topic, self._partitions = producer, topic, partitions
        self._state, self._metrics = state, metrics
        self._tails: dict[int, _Tail] = {}

    def begin(self, partition: int, offset: int) -> None:
        """Starts on a partition that the topic holds up to this offset."""
        self._tails[partition] = _Tail(offset)

    def write(self, block: Block) -> None:
        block_id, values = encode(block, self._state.origin, self.part_bytes)
        with self._state.changed:
            self._state.ledger(block.partition).written[block_id] = block
        for key, value in zip(block_id.keys(), values, strict=True):
            self._send(block.partition, key, value)

    def write_note(self, note: Note) -> None:
        self._send(0, *encode_note(note))

    def tick(self, pbv: PBV) -> None:
        if pbv.settled:
            self._write_tail(pbv)
        with self._state.changed:
            ledger = self._state.ledger(pbv.partition)
            garbage = ledger.take_garbage()
        for block_id in garbage:
            for key in block_id.keys():  # noqa: SIM118
                self._send(pbv.partition, key, None)

    def poll(self) -> None:
        """Serves acknowledgements, and raises if Kafka refused a record."""
        self._producer.poll(0)

    def flush(self, timeout_s: float) -> bool:
        """Whether everything sent so far is stored."""
        return self._producer.flush(timeout_s) == 0

    def _write_tail(self, pbv: PBV) -> None:
        tail, open_blocks = self._tails[pbv.partition], [block for block in pbv.blocks if not block.sealed]
        if not open_blocks or pbv.next_offset <= tail.stop:
            return
        sealed_stop = open_blocks[0].start
        piece = cut(open_blocks, (max(tail.stop, sealed_stop), pbv.next_offset))
        pieces = [*(old for old in tail.pieces if old[0] >= sealed_stop), (piece.start, piece.columns.size)]
        first = merge_point([columns + 1 for _, columns in pieces], _PIECE_GROWTH)
        if first + 1 < len(pieces):
            piece = cut(open_blocks, (pieces[first][0], pbv.next_offset))
        # With the count here too, it outlives damage to the block that was compressed last.
        self.write(replace(piece, compressions=pbv.compressions))
        self._tails[pbv.partition] = _Tail(piece.stop, [*pieces[:first], (piece.start, piece.columns.size)])

    def _send(self, partition: int, key: bytes, value: bytes | None) -> None:
        # One checkpoint partition takes all of a partition's blocks, which keeps them in order.
        where = partition % self._partitions
        produce(
            self._producer, self._topic, key=key, value=value, partition=where, on_delivery=self._on_delivery
        )

    def _on_delivery(self, error: KafkaError | None, message: Message) -> None:
        if error:
            raise Unavailable(f"Kafka refused a checkpoint for {self._topic}: {error.str()}.")
        if len(message):
            self._metrics.checkpoint_duration.observe(message.latency() or 0)
            self._state.checkpointed_at = time.time()

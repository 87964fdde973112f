"""The real writer and ledger, with rival owners, crashes, a log cleaner and slow readers around them."""

import random

import numpy as np
import pytest

import miner
from miner.store.block import Block
from tests.miner.test_pbv import stream
from worker.checkpoints.format import Origin, encode, parse_key
from worker.checkpoints.state import State
from worker.checkpoints.writer import Writer
from worker.monitoring.metrics import Metrics

COLUMNS = stream(0, 500, gaps=False)


class Reader:
    def __init__(self, log):
        self.log, self.position = log, 0
        self.state = State(Origin("topic-id", "random"), {0: 0})
        self.ledger = self.state.ledger(0)

    def read(self, most=10**9):
        for record in filter(None, self.log[self.position : self.position + most]):
            self.ledger.read(*parse_key(record[0]), record[1])
        self.position = min(self.position + most, len(self.log))
        return self


class Owner(Reader):
    """It is its own producer, whose records reach the log late, in order, or never."""

    def __init__(self, log, draw):
        super().__init__(log)
        self.unsent = []
        self.writer = Writer(self, "checkpoints", 1, self.state, Metrics())
        self.writer.part_bytes = draw.choice([200, 10**6])
        self.writer.begin(0, self.read().ledger.end)
        self.pbv = miner.PBV(max_columns=draw.choice([128, 256, 1024]))
        self.pbv.on_sealed = self.writer.write
        self.pbv.restore(self.ledger.blocks())

    def produce(self, _topic, key, value, **_):
        self.unsent.append((key, value))

    def ingest(self, count):
        if (stop := min(self.pbv.next_offset + count, COLUMNS.size)) > self.pbv.next_offset:
            self.pbv.append(COLUMNS.take(np.arange(self.pbv.next_offset, stop)), stop)

    def deliver(self, count):
        self.log += self.unsent[:count]
        del self.unsent[:count]


def compact(log, until):
    newest = {record[0]: offset for offset, record in enumerate(log[:until]) if record}
    for offset, record in enumerate(log[:until]):
        if record and (newest[record[0]] != offset or record[1] is None):
            log[offset] = None


def assert_whole(ledger, reached):
    tiles = list(ledger.tiles())
    assert all(isinstance(tile, Block) for tile in tiles)
    assert (
        sum(tile.transactions for tile in tiles) == miner.Window(tiles).transactions == ledger.end >= reached
    )


@pytest.mark.parametrize("seed", range(25))
def test_nothing_that_was_once_checkpointed_is_ever_lost(seed):
    draw, log, reached = random.Random(seed), [], 0
    owners, slow, witness = [Owner(log, draw) for _ in range(3)], Reader(log), Reader(log)
    for step in range(300):
        owner = owners[number := draw.randrange(3)]
        owner.ingest(draw.randrange(12))
        owner.writer.tick(owner.pbv)
        owner.deliver(draw.randrange(16))
        owner.read(draw.randrange(40))
        slow.read(draw.randrange(6))
        reached = witness.read().ledger.end
        if draw.random() < 0.05:
            owners[number] = Owner(log, draw)
        if draw.random() < 0.2:
            compact(log, draw.randint(0, len(log)))
        if step % 30 == 0:
            assert_whole(Reader(log).read().ledger, reached)
    assert reached > 100
    assert_whole(slow.read().ledger, reached)


def test_what_is_superseded_gets_tombstoned():
    log = []
    owner = Owner(log, random.Random(1))
    for _ in range(130):
        owner.ingest(4)
        owner.writer.tick(owner.pbv)
        owner.deliver(10**9)
        owner.read()
    compact(log, len(log))
    assert {parse_key(key)[0][1:3] for key, _ in filter(None, log)} <= {
        (block.start, block.stop) for block in owner.pbv.blocks if block.sealed
    } | {(start, stop) for start in range(480, 500) for stop in range(start, 501)}


def test_a_gap_that_the_cleaner_left_ahead_of_a_slow_follower_shows_in_no_answer():
    reader = Reader([])

    def read(start, stop):
        piece = Block.piece(0, (start, stop), COLUMNS.take(np.arange(start, stop)))
        block_id, (value,) = encode(piece, reader.state.origin)
        reader.ledger.read(block_id, 1, value)
        return reader.state.position(0), sum(block.lost_offsets for block in reader.state.snapshot()[0])

    reader.state.followed_to_the_end = False
    assert [read(0, 10), read(20, 30), read(0, 25), read(40, 50)] == [(10, 0), (10, 0), (30, 0), (30, 0)]
    reader.state.followed_to_the_end = True
    assert read(50, 60) == (60, 10)

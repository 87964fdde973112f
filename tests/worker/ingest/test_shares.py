"""The policy alone, and then with real PBVs behind it."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from types import SimpleNamespace

import numpy as np
import pytest

import miner
from miner.host import memory_of, stored
from miner.store.baskets import columns_of
from tests.miner.strategies import long_names, shop
from worker.checkpoints.format import Origin
from worker.checkpoints.state import State, all_blocks
from worker.ingest import sharing
from worker.ingest.batches import Gain
from worker.ingest.shares import Demand, next_shares, scaled
from worker.settings import Settings

LEAST = 16 << 10


@pytest.mark.parametrize("seed", range(5))
def test_new_shares_fit_the_budget_cover_the_small_partitions_and_then_stay(seed):
    draw = random.Random(seed)
    for _ in range(200):
        count = draw.randint(1, 40)
        budget = count * LEAST * draw.choice([1, 2, 100])
        sizes = [draw.choice([0, 200, LEAST // 3, LEAST, budget]) for _ in range(count)]
        demands = [Demand(draw.choice([0, 10, 10**4, 10**7]), draw.uniform(2, 50), size) for size in sizes]
        shares = next_shares(scaled((), budget, count), demands, budget, LEAST)
        assert budget - count <= sum(shares) <= budget
        assert all(share >= min(size, LEAST) for share, size in zip(shares, sizes, strict=True))
        assert next_shares(shares, demands, budget, LEAST) == shares


def test_keys_that_are_spread_by_chance_keep_equal_shares():
    draw, equal = np.random.default_rng(0), scaled((), 32 * LEAST, 32)
    for total in np.geomspace(100, 10**8, 200).astype(int):
        demands = [
            Demand(records, draw.uniform(2, 50), LEAST) for records in draw.multinomial(total, [1 / 32] * 32)
        ]
        assert next_shares(equal, demands, 32 * LEAST, LEAST) == equal


class Stream:
    """One owner of all partitions. It is its own cluster, whose ends the test sets."""

    COLUMNS = columns_of(shop(20_000, size=12), None, None)

    def __init__(self, partitions, budget):
        self.settings, self.written = Settings(memory_bytes=budget), dict.fromkeys(range(partitions), 0)
        self.state, self.announced = State(Origin("", "balanced"), dict(self.written)), []
        cluster = SimpleNamespace(starts=lambda *_: {}, ends=lambda *_: dict(self.written))
        self.sharing = sharing.Sharing(self.settings, cluster, self.state, self.announced.append)
        self.state.owned.update((n, sharing.empty_pbv(self.settings, self.state, n)) for n in self.written)

    def read(self, counts):
        gains = {}
        for partition, count in counts.items():
            offsets = self.state.owned[partition].next_offset + np.arange(count)
            columns = self.COLUMNS.take(offsets % self.COLUMNS.size)._replace(offsets=offsets)
            gains[partition] = Gain(columns, int(offsets[-1]) + 1)
            self.written[partition] = max(self.written[partition], gains[partition].stop)
        return self.append(gains)

    def read_baskets(self, baskets_of, time=0):
        """Some for each partition. It then does what the follower and the next tick would."""
        gains = {}
        for partition, start in self.written.items():
            if not (baskets := baskets_of(partition)):
                continue
            columns = columns_of(baskets, [time] * len(baskets))
            self.written[partition] = stop = start + len(baskets)
            gains[partition] = Gain(columns._replace(offsets=np.arange(start, stop)), stop)
        self.state.names.tidy(self.append(gains), len(self.written), self.settings.memory_bytes)
        self.sharing.follow()
        return all_blocks(self.state.snapshot())

    def append(self, gains):
        self.sharing.make_room(gains)
        for partition, gain in gains.items():
            self.state.owned[partition].append(*gain)
        return all_blocks(self.state.snapshot())


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(sharing, "_CONFIRM_EVERY_S", 0)


@pytest.mark.parametrize(
    ("partitions", "counts"),
    [
        (32, {7: 1000}),
        (3, {0: 700, 1: 200, 2: 100}),
        (8, {0: 950, 1: 49, 2: 1}),
    ],
)
def test_skewed_history_is_exact_until_the_budget_is_nearly_used_and_then_stays_within_it(partitions, counts):
    stream, used, rounds = Stream(partitions, budget := 96 << 10), 0, 0
    while (blocks := stream.read(counts)) and not any(block.level for block in blocks):
        used, rounds = max(used, sum(block.nbytes for block in blocks)), rounds + 1
    assert used >= 0.85 * budget
    for _ in range(rounds // 3):
        assert (
            sum(block.nbytes for block in stream.read({n: 4 * count for n, count in counts.items()}))
            <= budget
        )
    busy = [stream.state.owned[partition] for partition, count in counts.items() if count >= 100]
    for age in (0.1, 0.5, 0.9):
        levels = [next(b.level for b in pbv.blocks if b.stop > age * pbv.next_offset) for pbv in busy]
        assert max(levels) - min(levels) <= 1
    assert len(stream.announced) < 40


def test_catching_up_one_partition_after_another_keeps_equal_shares():
    stream = Stream(3, 3 * LEAST)
    stream.written.update(dict.fromkeys(range(3), 5000))
    for partition in (0, 0, 1, 1, 2, 2):
        blocks = stream.read({partition: 2500})
    assert (stream.announced, any(block.level for block in blocks)) == ([], True)


def test_a_burst_that_reaches_the_other_partitions_a_moment_later_keeps_equal_shares(monkeypatch):
    stream = Stream(3, 3 * LEAST)
    monkeypatch.setattr(sharing.time, "sleep", lambda _: stream.written.update(dict.fromkeys(range(3), 8000)))
    stream.read({0: 8000})
    assert stream.announced == []


def test_shares_are_equal_again_once_traffic_has_evened_out():
    stream = Stream(2, 4 * LEAST)
    stream.read({0: 8000})
    assert stream.state.shares.weights
    for _ in range(4):
        stream.read({1: 2000})
    stream.read({0: 1000, 1: 1000})
    assert [pbv.share for pbv in stream.state.owned.values()] == [2 * LEAST] * 2


def test_shares_follow_traffic_that_turns_skewed_after_compression_began():
    stream = Stream(2, 4 * LEAST)
    while not all(pbv.compressions for pbv in stream.state.owned.values()):
        stream.read({0: 2000, 1: 2000})
    for _ in range(10):
        stream.read({0: 2000})
    assert stream.state.owned[0].share > 1.5 * stream.state.owned[1].share


def test_partitions_hold_their_long_names_once_and_their_blocks_still_stand_alone():
    names, draw, counts = long_names(300), random.Random(0), Counter()
    stream, written = Stream(24, budget := 144 << 10), {}
    for pbv in stream.state.owned.values():
        pbv.on_sealed = lambda block: written.update({id(block): (block, stored.to_bytes(block))})

    def baskets(known):
        drawn = [draw.sample(names[:known], 8) for _ in range(12)]
        counts.update(chain.from_iterable(drawn))
        return drawn

    for known in range(30, 330, 30):
        blocks = stream.read_baskets(lambda _: baskets(known))  # noqa: B023
        found = miner.itemsets(miner.Window(blocks), kind="frequent", max_length=1, min_count=1)
        assert (found.exact, {one.items[0]: one.count for one in found}) == (True, counts)
    assert memory_of(blocks) <= budget < sum(block.nbytes for block in blocks) / 1.25
    assert all(stored.to_bytes(block) == written[id(block)][1] for block in blocks if block.sealed)


@pytest.mark.parametrize(("count", "still_shared"), [(350, True), (3000, False)])
def test_names_that_the_other_partitions_do_not_pay_for_cost_more_and_the_budget_holds(count, still_shared):
    stream, draw, names = Stream(32, budget := 64 << 10), random.Random(0), long_names(count)
    for _ in range(40):
        blocks = stream.read_baskets(lambda n: [draw.sample(names, 10) for _ in range(200 * (n == 0))])
        assert memory_of(blocks) <= budget
    assert any(block.level for block in blocks)
    assert stream.state.names.sharers(32) < 32
    assert (memory_of(blocks) != sum(block.nbytes for block in blocks)) == still_shared


def test_retention_removes_names_from_the_lexicon_too():
    stream, old, new = Stream(8, 256 << 10), long_names(300), long_names(300, seed=1)
    for time, names in enumerate((old, new)):
        stream.read_baskets(lambda _: [[name] for name in names], time)  # noqa: B023

    def lent():
        blocks = stream.read_baskets(lambda _: [["x"]], 1)
        (lexicon,) = {b.columns.dictionary.lexicon for b in blocks if b.sealed and b.columns.name_count > 9}
        return set(lexicon.names.decode(np.arange(lexicon.names.size)))

    assert lent() >= set(old)
    for pbv in stream.state.owned.values():
        pbv.expire(10**6)
    assert lent() <= set(new)


def test_names_are_shared_again_after_retention_has_removed_them_all():
    stream, draw = Stream(8, 64 << 10), random.Random(0)
    for time in range(2):
        names = long_names(150, seed=time)
        for _ in range(10):
            blocks = stream.read_baskets(lambda _: [draw.sample(names, 3) for _ in range(10)], time)  # noqa: B023
        assert memory_of(blocks) < sum(block.nbytes for block in blocks)
        for pbv in stream.state.owned.values():
            pbv.expire((time + 1) * 10**6)
        stream.read_baskets(lambda _: [["x"]], time + 1)


def test_a_partition_of_larger_baskets_has_room_for_them_from_its_first_batch_until_that_is_sealed():
    stream, baskets = Stream(2, 48 << 10), [shop(6000, size=2), shop(3000, products=500, size=24)]
    stream.written.update(enumerate(map(len, baskets)))
    stream.state.see_ends(dict(stream.written))
    with ThreadPoolExecutor(1) as background:
        background.submit((go_on := threading.Event()).wait, 30)
        stream.state.owned[1] = sharing.empty_pbv(stream.settings, stream.state, 1, background)
        for partition, its_own in enumerate(baskets):
            stream.append({partition: Gain(columns_of(its_own), len(its_own))})
        stream.sharing.review({})
        go_on.set()
    assert not any(block.level for block in all_blocks(stream.state.snapshot()))

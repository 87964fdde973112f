import random
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import miner
from miner.store.baskets import columns_of
from miner.store.compression import compress
from miner.store.intervals import Interval
from tests import naive
from tests.miner.strategies import baskets, shop

RULES = ["random", "even", "odd", "and", "or"]
budgets = st.sampled_from([{"max_columns": 2}, {"max_columns": 7}, {"max_columns": 64}, {"max_bytes": 16384}])
settings_of_a_pbv = st.builds(
    lambda budget, schedule, rule: {**budget, "schedule": schedule, "rule": rule},
    budgets,
    st.sampled_from(["tilted", "uniform", "paper"]),
    st.sampled_from(["balanced", "balanced", *RULES]),
)


def stream(seed, count, gaps=True):
    """Columns with times out of order, some sequence ids, and offsets that start late and have gaps."""
    draw = random.Random(seed)
    times = [i + draw.randrange(5) for i in range(count)]
    columns = columns_of(shop(count, seed, 300, 12), times, [draw.choice([None, *range(30)]) for _ in times])
    steps = [draw.choice([1, 1, 1, 2, 9]) if gaps else 1 for _ in times]
    return columns._replace(offsets=np.cumsum(steps) + (draw.choice([0, 10**9]) if gaps else -1))


def feed(pbv, columns, cuts=()):
    first = int(np.searchsorted(columns.offsets, pbv.next_offset))
    for start, stop in pairwise(sorted({first, columns.size, *(cut for cut in cuts if cut > first)})):
        pbv.append(columns.take(np.arange(start, stop)), int(columns.offsets[stop - 1]) + 1)
    return pbv


def content(pbv):
    columns = naive.columns_in(pbv.window())
    return (
        [b for b in pbv.blocks if b.sealed],
        [field.tolist() for field in columns[:5]],
        naive.weighted(pbv.window()),
    )


def test_the_papers_example_compresses_as_in_section_4_3():
    pbv = miner.PBV(max_columns=4, schedule="paper", rule="even")
    pbv.extend(list(word) for word in ["abc", "bcd", "ad", "bd"])
    assert (pbv.compressions, pbv.bits("d")) == (0, [0, 1, 1, 1])
    pbv.extend([list("abcd")])
    assert pbv.compressions == 1
    assert [pbv.bits(item) for item in "abcd"] == [[0, 0, 1], [1, 1, 1], [1, 0, 1], [1, 1, 1]]
    assert [p.count for p in miner.support(pbv.window(), [["a"], ["b"], ["c"], ["b", "c"], ["d"]])] == [
        1,
        5,
        3,
        3,
        5,
    ]


@pytest.mark.parametrize("rule", RULES[1:])
@pytest.mark.parametrize("width", [2, 4, 8, 128])
def test_schedule_paper_is_the_papers_algorithm(width, rule):
    baskets = shop(width * 9 + 3, products=5)
    pbv = miner.PBV(max_columns=width, schedule="paper", rule=rule)
    for start in range(0, len(baskets), width // 2 + 1):
        pbv.extend(baskets[start : start + width // 2 + 1])
        assert (naive.weighted(pbv.window()), pbv.compressions) == naive.paper_vectors(
            baskets[: len(pbv)], width, rule
        )


@settings(max_examples=25)
@given(settings_of_a_pbv, st.integers(0, 99), st.lists(st.integers(0, 250), max_size=30))
def test_blocks_are_the_same_however_the_input_is_batched(options, seed, cuts):
    columns = stream(seed, 250)
    whole, batched = feed(miner.PBV(**options), columns), feed(miner.PBV(**options), columns, cuts)
    assert content(whole) == content(batched)
    assert whole.window().transactions == len(whole) == 250
    assert batched.nbytes <= options.get("max_bytes", np.inf)
    assert np.count_nonzero(naive.columns_in(batched.window()).weights) <= options.get("max_columns", np.inf)


@settings(max_examples=25)
@given(settings_of_a_pbv, st.integers(0, 99), st.floats(0, 1))
def test_a_pbv_restored_from_any_prefix_of_its_journal_goes_on_the_same(options, seed, share):
    columns, journal = stream(seed, 250), []
    original = miner.PBV(**options)
    original.on_sealed = journal.append
    feed(original, columns)
    live = []
    for block in journal[: int(share * len(journal))]:
        live = [old for old in live if not block.start <= old.start < block.stop] + [block]
    restored = miner.PBV(**options)
    restored.restore(sorted(live, key=lambda block: block.start))
    assert content(feed(restored, columns)) == content(original)


@pytest.mark.parametrize("rule", RULES)
def test_a_block_depends_only_on_its_range_and_level(rule):
    columns = stream(1, 3000)
    pbv = feed(miner.PBV(max_columns=256, rule=rule), columns)
    assert len({block.level for block in pbv.blocks}) > 3
    for block in (block for block in pbv.blocks if block.level):
        inside = np.flatnonzero((columns.offsets >= block.start) & (columns.offsets < block.stop))
        raw = block.piece(0, (block.start, block.stop), columns.take(inside))
        assert compress([raw], block.level, rule, block.compressions) == block


def test_tilted_keeps_the_newest_exact_and_shares_room_between_levels():
    pbv = miner.PBV(max_columns=4096)
    pbv.extend([["a"]] * 100_000)
    levels = [block.level for block in pbv.blocks]
    assert levels == sorted(levels, reverse=True)
    assert pbv.window(-300).exact
    assert pbv.window().heaviest_weight <= 128


def test_names_that_never_repeat_stay_within_the_budget():
    pbv = miner.PBV(max_bytes=100_000)
    for batch in range(40):
        pbv.extend([[f"a-rather-long-name-{batch}-{i}-{j}" for j in range(5)] for i in range(500)])
        assert pbv.nbytes <= 100_000
    assert len(pbv) == 20_000


def test_names_that_repeat_are_charged_once_so_the_tail_fills_its_room():
    pbv = miner.PBV(max_bytes=1 << 20)
    baskets = [[f"a-rather-long-name-{item}" for item in basket] for basket in shop(20_000)]
    sizes = []
    for start in range(0, len(baskets), 100):
        pbv.extend(baskets[start : start + 100])
        sizes.append(sum(block.nbytes for block in pbv.blocks if not block.sealed))
    assert 1 << 15 < max(sizes) <= 1 << 16


@pytest.mark.parametrize("batch", [7, 500])
def test_rejected_records_between_the_others_count_against_the_budget(batch):
    def fed(batch):
        pbv = miner.PBV(max_bytes=1 << 15)
        for start in range(0, 3500, batch):
            offsets = 2 * np.arange(start, start + batch)
            pbv.append(
                columns_of([["a"]] * batch)._replace(offsets=offsets), 2 * (start + batch), offsets + 1
            )
            assert sum(block.nbytes for block in pbv.blocks if not block.sealed) <= 1 << 11
        return content(pbv)

    assert fed(batch) == fed(3500)


def test_rule_random_keeps_both_of_two_alternating_producers():
    pbv = miner.PBV(max_columns=1024, rule="random")
    pbv.extend([["left"], ["right"]] * 8000)
    assert all(7000 < p.count < 9000 for p in miner.support(pbv.window(), [["left"], ["right"]]))


@given(
    st.lists(st.lists(st.integers(0, 9), max_size=12), min_size=1, max_size=3),
    st.integers(-30, 30),
    st.integers(-30, 30),
)
def test_transactions_are_numbered_by_time_partition_and_offset(times_by_partition, start, stop):
    blocks, everything = [], []
    for partition, times in enumerate(times_by_partition):
        pbv = miner.PBV(partition=partition)
        for offset, time in enumerate(times):
            pbv.extend([[f"{time}/{partition}/{offset:02}"]], [time])
            everything.append(f"{time}/{partition}/{offset:02}")
        blocks += pbv.blocks
    window = miner.Window(blocks, Interval(start, stop))
    assert sorted(name for (name,), _ in naive.weighted(window)) == sorted(everything)[start:stop]
    assert window.exact


@given(st.integers(0, 9), st.integers(0, 600), st.integers(0, 600), st.booleans())
def test_a_window_that_says_exact_is(seed, start, size, by_time):
    columns = stream(seed, 600, gaps=False)
    columns.times[seed * 7] = 10**17
    whole, bounded = feed(miner.PBV(), columns), feed(miner.PBV(max_columns=256), columns)
    ends = (
        {"since": 600 - start, "until": 600 - start + size}
        if by_time
        else {"start": 600 - start, "stop": 600 - start + size}
    )
    if bounded.window(**ends).exact:
        assert naive.weighted(bounded.window(**ends)) == naive.weighted(whole.window(**ends))
    else:
        assert start > 30 or not by_time


def test_a_stretch_whose_columns_were_all_dropped_is_not_exact():
    pbv = miner.PBV(max_columns=4, schedule="paper", rule="even")
    pbv.extend([["a"]] * 5, timestamps=range(5))
    window = pbv.window(since=0, until=1)
    (found,) = miner.support(window, [["a"]])
    assert (window.exact, found.count) == (False, 0)
    assert found.count_high >= 1


def test_a_far_future_time_does_not_make_later_intervals_inexact():
    pbv = miner.PBV(max_columns=512)
    pbv.extend([["a"]] * 5000, timestamps=[*range(10), "2999-01-01", *range(11, 5000)])
    window = pbv.window(since=4950, until=6000)
    assert (window.exact, window.transactions) == (True, 50)


def test_lost_offsets_spoil_only_the_intervals_around_them():
    pbv = miner.PBV()
    pbv.extend([["a"]] * 10, timestamps=range(10))
    pbv.lose(25)
    pbv.extend([["a"]] * 10, timestamps=range(100, 110))
    assert [
        pbv.window(**ends).lost_offsets for ends in ({}, {"since": 101}, {"until": 8}, {"since": 50})
    ] == [15, 0, 0, 15]
    (found,) = miner.itemsets(pbv.window(), min_count=1)
    assert (pbv.window().exact, found.count, found.count_high) == (False, 20, 35)


@given(baskets, st.sampled_from([[1.5], [True], [None], "milk", 7, ["\ud800"]]))
def test_an_invalid_basket_adds_nothing(good, bad):
    pbv = miner.PBV()
    with pytest.raises(miner.InvalidInput):
        pbv.extend([*good, bad])
    assert len(pbv) == 0

"""Dense blocks, rule balanced, the schedules, retention, and the PBV as bytes."""

import pickle
import random
from concurrent.futures import ThreadPoolExecutor
from statistics import mean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import miner
from miner.scan.counting import variance_factors
from miner.scan.scan import Scan
from miner.search.ordering import Patterns
from miner.store.baskets import columns_of
from miner.store.block import cut
from miner.store.dense import DenseColumns
from miner.store.dictionary import sorted_order
from miner.store.integers import Coded
from miner.store.names import Names
from miner.store.stored import from_bytes, to_bytes
from tests import naive
from tests.miner.strategies import shop, window_of
from tests.miner.test_pbv import content, feed, stream
from tests.miner.test_scan import order_lines
from tests.naive_scan import columns_of_records


@given(
    st.lists(st.integers(0, 2**63 - 1) | st.integers(0, 40) | st.sampled_from([1 << n for n in range(63)]))
)
def test_integers_survive_coding(values):
    assert Coded.of(np.array(values, np.int64)).decode().tolist() == values


@given(
    st.lists(
        st.tuples(
            st.sets(st.text(max_size=20), max_size=5), st.integers(0, 10**9), st.sampled_from([None, 1, 2])
        )
    )
)
def test_columns_survive_dense_packing(rows):
    baskets, times, ids = ([row[place] for row in rows] for place in range(3))
    columns = columns_of(list(map(list, baskets)), times, ids)
    back = DenseColumns.of(columns).unpack()
    assert [field.tolist() for field in back[:5]] == [field.tolist() for field in columns[:5]]
    names = back.names.decode(back.items)
    assert [
        set(names[start:stop]) for start, stop in zip(back.bounds, back.bounds[1:], strict=False)
    ] == baskets


def test_a_block_that_would_unpack_to_far_more_than_its_size_is_padded_and_opens():
    pbv = miner.PBV(max_columns=1 << 20)
    pbv.extend([range(3000)] * 3000)
    block = from_bytes(to_bytes(pbv.blocks[0]))
    assert block.columns.padding
    assert block.columns.entries == 9_000_000


def test_order_lines_fuse_and_cost_little_more_than_whole_orders():
    lines = order_lines(4000)
    pbv = miner.PBV(max_columns=1 << 16)
    pbv.extend_columns(columns_of_records(lines))
    block = pbv.blocks[0]
    assert (
        block.columns.size == len({line["basket"] for line in lines[: block.stop]}) < block.transactions / 3
    )


def estimates(columns, sets, partitions, **budget):
    for partition in range(partitions):
        yield list(miner.support(feed(miner.PBV(partition=partition, **budget), columns).window(), sets))


@pytest.mark.parametrize("gaps", [[1], [1, 1, 2], [1, 3, 40]], ids=["plain", "transactional", "compacted"])
def test_rule_balanced_is_unbiased_whatever_the_gaps_and_with_alternating_producers(gaps):
    draw = random.Random(0)
    baskets = [
        [*basket, "left" if n % 2 else "right", f"third-{n % 3}"] for n, basket in enumerate(shop(700))
    ]
    columns = columns_of(baskets)._replace(offsets=np.cumsum(draw.choices(gaps, k=len(baskets))))
    sets = [["left"], ["right", "third-0"], ["p0", "p1", "left"], ["p30"]]
    runs = np.array([[one.count for one in run] for run in estimates(columns, sets, 40, max_columns=128)])
    truth = [naive.count([(set(basket), 1) for basket in baskets], items) for items in sets]
    assert (abs(runs.mean(axis=0) - truth) <= 3.5 * runs.std(axis=0) / 40**0.5 + 1).all()


def test_rule_balanced_errs_less_than_the_coin_and_its_narrower_bounds_hold():
    baskets = shop(30_000, products=100, size=10)
    window = window_of(baskets)
    truth = {
        n: list(miner.itemsets(window, kind="frequent", min_length=n, max_length=n, limit=100))
        for n in (1, 2, 3)
    }
    for length, true in truth.items():
        errors, widths, held = {}, {}, {}
        for rule in ("balanced", "random"):
            runs = estimates(columns_of(baskets), [t.items for t in true], 3, max_columns=8192, rule=rule)
            both = [(e, t) for run in runs for e, t in zip(run, true, strict=True)]
            errors[rule] = mean((e.count - t.count) ** 2 / t.count for e, t in both)
            widths[rule] = mean(e.count_high - e.count_low for e, _ in both)
            held[rule] = mean(e.count_low <= t.count <= e.count_high for e, t in both)
        assert held["balanced"] >= 0.93
        if length < 3:
            assert (
                errors["balanced"] < errors["random"] / 2,
                widths["balanced"] < 0.7 * widths["random"],
            ) == (True, True)


@pytest.mark.parametrize("schedule", ["tilted", "uniform"])
def test_pairs_are_balanced_in_a_small_budget_where_each_occurs_only_a_few_times(schedule):
    baskets = shop(40_000, products=400, size=5)
    true = list(miner.itemsets(baskets, kind="frequent", min_length=2, max_length=2, limit=100))
    columns, sets, errors = columns_of(baskets), [t.items for t in true], {}
    for rule in ("balanced", "random"):
        runs = estimates(columns, sets, 3, max_columns=2500, rule=rule, schedule=schedule)
        both = [(e, t) for run in runs for e, t in zip(run, true, strict=True)]
        errors[rule] = mean((e.count - t.count) ** 2 / t.count for e, t in both)
        assert mean(e.count_low <= t.count <= e.count_high for e, t in both) >= 0.93
    assert errors["balanced"] < 0.7 * errors["random"]


def test_bounds_are_narrowed_only_for_what_was_balanced():
    def narrowed(window, pair=("p0", "p1"), **options):
        scan = Scan(window, options)
        patterns = Patterns(np.zeros(1, int), np.array([0, 2]), np.arange(2, dtype=np.int32), list(pair))
        return variance_factors(scan, patterns, np.array([1e4]))[0] < 1

    pbv = miner.PBV(max_columns=1024)
    pbv.extend(shop(8000, products=10), timestamps=range(8000))
    assert narrowed(pbv.window())
    assert not narrowed(pbv.window(since=1))
    assert not narrowed(pbv.window(), where={"items": "p2"})
    pbv.expire(10**6)
    assert not narrowed(pbv.window())
    draw = random.Random(0)
    wide = window_of([[*range(30), *draw.sample("abcd", 2)] for _ in range(4000)], max_columns=512)
    assert not narrowed(wide, "ab")


def test_a_block_that_retention_has_cut_outranks_the_one_that_it_replaces():
    pbv = feed(miner.PBV(max_columns=1024), stream(0, 600, gaps=False))
    before = pbv.blocks[0]
    pbv.expire(10 * 10**6)
    assert (pbv.blocks[0].stop, pbv.blocks[0].generation) == (before.stop, before.generation + 1)


def test_a_cut_piece_keeps_only_its_own_names():
    pbv = miner.PBV()
    pbv.extend([["a"], ["b"], ["c"]])
    names = cut(pbv.blocks, (1, 2)).columns.names()
    assert names.decode(np.arange(names.size)) == ["b"]


def test_schedule_uniform_keeps_old_history_as_well_as_new():
    baskets, weights = shop(64_000), {}
    for schedule in ("uniform", "tilted"):
        pbv = miner.PBV(max_columns=8000, schedule=schedule)
        pbv.extend(baskets)
        weights[schedule] = pbv.window(0, 20_000).heaviest_weight
    assert weights["uniform"] <= 16 < weights["tilted"]


def test_blocks_share_their_names_before_any_is_compressed():
    baskets = [
        [f"{item}: {hash((len(item), n)):x}" for n, item in enumerate(b)] for b in shop(8000, products=300)
    ]
    columns = columns_of(baskets)
    assert window_of(baskets, max_bytes=2 * DenseColumns.of(columns).nbytes).exact


def test_the_background_makes_the_same_blocks():
    columns = stream(0, 3000)
    with ThreadPoolExecutor(3) as background:
        pbv = feed(miner.PBV(max_bytes=16384, background=background), columns, range(0, 3000, 100))
        assert pbv.window().transactions == 3000
        pbv.settle()
    assert (pbv.settled, content(pbv)) == (True, content(feed(miner.PBV(max_bytes=16384), columns)))


def test_a_smaller_share_compresses_at_once():
    pbv = feed(miner.PBV(max_bytes=1 << 18), stream(0, 5000))
    pbv.resize(16384)
    assert (pbv.nbytes <= 16384, pbv.compressions > 0, pbv.share) == (True, True, 16384)


@settings(max_examples=30)
@given(st.sampled_from([None, 64, 1024]), st.integers(0, 700), st.integers(0, 700))
def test_retention_removes_just_the_old_records_and_says_so(max_columns, first, second):
    pbv = feed(miner.PBV(max_columns=max_columns), stream(0, 600, gaps=False))
    before = max(first, second)
    left = naive.weighted(pbv.window(since=before))
    for time in sorted((first, second)):
        pbv.expire(time * 10**6)
    if max_columns != 64:
        assert naive.weighted(pbv.window()) == left
    assert naive.columns_in(pbv.window()).times.min(initial=10**12) >= before * 10**6
    assert (len(pbv), pbv.next_offset, len(miner.PBV.from_bytes(pbv.to_bytes()))) == (600, 600, 600)
    notes = miner.support(pbv.window(until=before), [["p0"]]).notes
    assert any("Retention" in note for note in notes) == (before > 3)
    assert sum(block.is_spent for block in pbv.blocks) <= 10


def test_rejected_records_count_in_the_intervals_around_them():
    for budget in (None, 256):
        pbv, offsets = miner.PBV(max_columns=budget), np.delete(np.arange(100), [10, 11, 90])
        pbv.append(columns_of([["a"]] * 97, offsets.tolist())._replace(offsets=offsets), 100, [10, 11, 90])
        ends = {}, {"until": 50}, {"since": 50}, {"since": 20, "until": 80}
        assert [pbv.window(**one).rejected for one in ends] == [3, 2, 1, 0]


def test_a_pickled_pbv_goes_on_as_the_original():
    columns = stream(0, 2000)
    original = feed(miner.PBV(max_bytes=16384, schedule="uniform"), columns.take(np.arange(1500)))
    copy = pickle.loads(pickle.dumps(original))
    assert content(feed(copy, columns)) == content(feed(original, columns))
    with pytest.raises(miner.InvalidInput, match="not all of them"):
        miner.PBV.from_bytes(original.to_bytes()[:-1])


@given(st.lists(st.text("ab\0é", max_size=12), unique=True))
def test_names_sort_by_their_bytes(texts):
    assert [texts[place] for place in sorted_order(Names.of(texts))] == sorted(texts, key=str.encode)

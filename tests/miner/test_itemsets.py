import random
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import miner
from tests import naive
from tests.miner.strategies import filters, shop, window_of, windows

KINDS = ["closed", "frequent", "maximal"]
PAPER_STREAM = [list(word) for word in ["abc", "bcd", "ad", "bd", "abcd", "abc"]]


def pairs(found):
    return [(p.items, p.count) for p in found]


@settings(max_examples=600)
@given(windows, st.sampled_from(KINDS), st.integers(1, 6), filters(), st.none() | st.integers(1, 12))
def test_itemsets_equal_brute_force_on_weighted_columns(window, kind, min_count, filters, limit):
    found = miner.itemsets(window, kind=kind, min_count=min_count, limit=limit, accuracy="rough", **filters)
    expected = naive.itemsets(naive.weighted(window), min_count, kind, **filters)
    assert pairs(found) == expected[:limit]
    assert found.truncated == (len(expected) > len(found))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_many_items_and_threads_equal_brute_force(kind, seed):
    window = window_of(shop(1500, seed, products=150 * (seed + 1), size=5))
    expected = naive.itemsets(naive.weighted(window), 2, kind)
    assert pairs(miner.itemsets(window, kind=kind, min_count=2, threads=3)) == expected
    assert pairs(miner.itemsets(window, kind=kind, min_count=2, limit=150, threads=3)) == expected[:150]


@pytest.mark.parametrize("products", [63, 64, 65, 130, 257, 600])
@pytest.mark.parametrize("min_count", [1, 3])
def test_long_baskets_equal_their_intersections(products, min_count):
    draw = random.Random(products)
    baskets = [[f"p{i}" for i in range(products) if draw.random() < 0.6] for _ in range(11)]
    expected = naive.closed_by_intersection(baskets, min_count)
    found = miner.itemsets(window_of(baskets), min_count=min_count)
    assert (len(found), dict(pairs(found))) == (len(expected), expected)
    maximal = {
        a: n for a, n in expected.items() if not any(set(a) < set(b) for b in expected if expected[b] < n)
    }
    assert dict(pairs(miner.itemsets(window_of(baskets), min_count=min_count, kind="maximal"))) == maximal


@pytest.mark.parametrize("threads", [1, 3])
def test_many_results_come_in_the_documented_order(threads):
    window = window_of([range(16), range(3, 12), range(9)])
    found = pairs(miner.itemsets(window, kind="frequent", min_count=1, threads=threads))
    assert len(set(found)) == 2**16 - 1
    assert found == sorted(found, key=lambda pair: (-pair[1], len(pair[0]), pair[0]))


def test_the_papers_example_gives_its_closed_sets():
    found = miner.itemsets(window_of(PAPER_STREAM), min_count=2)
    expected = {"a": 4, "b": 5, "d": 4, "ad": 2, "bc": 4, "bd": 3, "abc": 3, "bcd": 2}
    assert {"".join(p.items): p.count for p in found} == expected


def test_a_superset_with_an_earlier_item_makes_a_set_not_closed():
    assert pairs(miner.itemsets(window_of([["a", "b"]] * 2), min_count=1)) == [(("a", "b"), 2)]


@pytest.mark.parametrize("kind", ["closed", "frequent"])
@pytest.mark.parametrize("options", [{}, {"min_length": 3}, {"include": ["i3"]}, {"exclude": ["i0"]}])
def test_the_top_of_a_large_window_is_the_start_of_all_its_sets(kind, options):
    draw = random.Random(0)
    window = window_of([[f"i{i}" for i in range(40) if draw.random() < 1.5 / (i + 2)] for _ in range(3000)])
    everything = pairs(miner.itemsets(window, kind=kind, min_count=2, **options))
    for limit in (1, 7, 100, 1500):
        for threshold in ({}, {"min_count": 2}):
            found = miner.itemsets(window, kind=kind, limit=limit, **options, **threshold)
            assert (pairs(found), found.truncated) == (everything[:limit], True)


def test_a_window_past_what_a_search_can_address_is_refused(monkeypatch):
    monkeypatch.setattr("miner.itemset_search.lists._MOST_PLACES", 100)
    with pytest.raises(miner.InvalidInput, match="too many to search"):
        miner.itemsets(window_of([["a", "b"]] * 20), min_count=1)


def test_a_limit_alone_is_quick_among_2_to_the_70_ties():
    basket = [f"i{i:02}" for i in range(70)]
    found = miner.itemsets(window_of([basket, basket]), kind="frequent", limit=72)
    assert [p.items for p in found[69:]] == [("i69",), ("i00", "i01"), ("i00", "i02")]
    assert (found.truncated, found.min_count) == (True, 2)


def test_an_explosion_is_refused_with_advice():
    window = window_of([range(70)] * 2)
    with pytest.raises(miner.TooManyPatterns, match="max_length"):
        miner.itemsets(window, kind="frequent", min_count=2, control=miner.Control(max_patterns=1000))


def test_another_thread_can_cancel_a_search():
    window = window_of([[j for j in range(60) if j != i] for i in range(60)])
    control = miner.Control()
    threading.Timer(0.05, control.cancel).start()
    with pytest.raises(miner.Cancelled):
        miner.itemsets(window, min_count=30, kind="maximal", min_length=31, control=control)


def test_a_threshold_in_the_noise_is_refused_and_the_named_one_works():
    window = window_of(shop(4000), max_columns=512)
    floor = 5 * window.heaviest_weight
    with pytest.raises(miner.TooCoarse, match=f"min_count {floor}") as refusal:
        miner.itemsets(window, min_count=floor - 1)
    support = float(str(refusal.value).split("min_support ")[1].split()[0])
    assert len(miner.itemsets(window, min_support=support)) > 0
    assert min(p.count for p in miner.itemsets(window, limit=10_000)) >= floor


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"min_support": 5}, r"min_support must be in \(0, 1\], got 5. For a count, use min_count"),
        ({"min_support": float("nan")}, "min_support"),
        ({"min_count": 0.5}, "min_count"),
        ({"min_support": 0.1, "min_count": 2}, "min_support and min_count"),
        ({"limit": None}, "min_support, min_count or a limit"),
        ({"limit": 1, "min_length": 3, "max_length": 2}, "min_length 3 is above max_length 2"),
        ({"limit": 1, "include": ["a"], "exclude": ["a"]}, "include and exclude both name 'a'"),
        ({"limit": 1, "include": "milk"}, "include must be a list"),
        ({"limit": 1, "kind": "open"}, "kind must be one of"),
    ],
)
def test_bad_options_are_named(options, named):
    with pytest.raises(miner.InvalidInput, match=named):
        miner.itemsets(window_of([["a"]]), **options)


def test_itemsets_convert_to_mlxtends_layout():
    frame = miner.itemsets(window_of([["a", "b"], ["a"]]), min_count=1).to_pandas()
    assert list(frame.columns[:2]) == ["support", "itemsets"]
    assert frame.iloc[1].tolist()[:3] == [0.5, frozenset("ab"), 1]


@pytest.mark.parametrize(("min_support", "min_count"), [(0.07, 7), (0.071, 8), (0.001, 1)])
def test_a_support_between_two_counts_asks_for_the_higher(min_support, min_count):
    assert miner.itemsets([["a"]] * 100, min_support=min_support).min_count == min_count

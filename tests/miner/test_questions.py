"""Rules, support and compare."""

import math
import random
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import miner
from tests import naive
from tests.miner.strategies import filters, items, shop, window_of, windows


@settings(max_examples=400)
@given(
    windows,
    st.integers(1, 4),
    st.fixed_dictionaries(
        {
            "min_confidence": st.sampled_from([0, 0.1, 0.5, 0.6, 0.75, 1]),
            "min_lift": st.sampled_from([0, 1, 1.2]),
        }
    ),
    st.sampled_from([None, None, ["a", "z"], ["b", "c", "z"]]),
    filters(shortest=2),
    st.sampled_from(["lift", "confidence", "count", "support", "leverage", "conviction"]),
)
def test_rules_equal_brute_force(window, min_count, demands, consequent, filters, sort_by):
    options = {"consequent": consequent, **demands, **filters}
    found = miner.rules(window, min_count=min_count, sort_by=sort_by, accuracy="rough", **options)
    expected = naive.rules(naive.weighted(window), min_count, **options)
    ranked = sorted(
        expected, key=lambda rule: -(math.inf if expected[rule][sort_by] is None else expected[rule][sort_by])
    )
    assert [(rule.antecedent, rule.consequent) for rule in found] == ranked
    for rule in found:
        for measure, value in expected[rule.antecedent, rule.consequent].items():
            assert getattr(rule, measure) == (None if value is None else pytest.approx(float(value)))


@given(windows, st.integers(1, 20))
def test_rules_without_a_threshold_take_the_count_that_gives_the_limit(window, limit):
    found = miner.rules(window, limit=limit, prune=False, accuracy="rough")
    counts = [rule["count"] for rule in naive.rules(naive.weighted(window), 1, 0.5).values()]
    threshold = counts[limit - 1] if len(counts) > limit else 1
    assert (found.min_count, found.truncated) == (threshold, len(counts) > limit)
    assert list(found) == list(miner.rules(window, min_count=threshold, limit=limit, accuracy="rough"))


def test_rules_convert_to_mlxtends_layout():
    frame = miner.rules(
        window_of([["a", "b"], ["a"], ["c"], ["c"]]), min_count=1, min_confidence=1
    ).to_pandas()
    assert frame.iloc[0, :9].to_dict() == {
        "antecedents": frozenset("b"),
        "consequents": frozenset("a"),
        "antecedent support": 0.25,
        "consequent support": 0.5,
        "support": 0.25,
        "confidence": 1,
        "lift": 2,
        "leverage": 0.125,
        "conviction": math.inf,
    }


@given(windows, st.lists(st.lists(items | st.just("z"), min_size=1, max_size=4), max_size=8))
def test_support_equals_brute_force(window, itemsets):
    expected = [(tuple(sorted(set(one))), naive.count(naive.weighted(window), one)) for one in itemsets]
    assert [(p.items, p.count) for p in miner.support(window, itemsets)] == expected


def test_support_counts_across_bands_of_words():
    baskets = shop(70_000, products=12)
    found = miner.support(window_of(baskets), [["p0", "p3"], ["p11"]])
    assert [p.count for p in found] == [
        sum({"p0", "p3"} <= set(b) for b in baskets),
        sum("p11" in b for b in baskets),
    ]


def test_a_series_has_its_empty_steps_and_leaves_out_the_gap_to_a_stray_time():
    pbv = miner.PBV()
    pbv.extend([["a"], ["b"], ["a"], ["a"]], timestamps=[3600, 3700, 3 * 3600, "2999-01-01"])
    (found,) = miner.support(pbv.window(), [["a"]], step="1h")
    assert [(p.transactions, p.count, p.support) for p in found.series] == [
        (2, 1, 0.5),
        (0, 0, 0),
        (1, 1, 1),
        (1, 1, 1),
    ]
    assert found.series[0].since == datetime(1970, 1, 1, 1, tzinfo=UTC)


def test_a_series_marks_the_estimated_steps():
    pbv = miner.PBV(max_columns=1024)
    pbv.extend([["a"]] * 4000, timestamps=range(4000))
    (found,) = miner.support(pbv.window(since=0, until=4000), [["a"]], step="100s")
    assert len(found.series) == 40
    assert (found.series[0].exact, found.series[-1].exact) == (False, True)
    assert all(p.count_low <= 100 <= p.count_high for p in found.series)
    assert all(p.count_low == p.count_high for p in found.series if p.exact)


def test_a_step_that_gives_too_many_points_is_refused():
    with pytest.raises(miner.InvalidInput, match="step is too short"):
        miner.support(miner.PBV().window(since=0, until="2027-01-01"), [["a"]], step="1ms")


@given(windows, windows, st.integers(1, 4), filters())
def test_compare_recounts_the_closed_sets_of_both_sides(window, baseline, min_count, filters):
    found = miner.compare(window, baseline, min_count=min_count, accuracy="rough", **filters)
    now, before = naive.weighted(window), naive.weighted(baseline)
    sets = {items for side in (now, before) for items, _ in naive.itemsets(side, min_count, **filters)}
    assert sorted((c.items, c.count, c.baseline_count) for c in found) == sorted(
        (items, naive.count(now, items), naive.count(before, items)) for items in sets
    )
    assert [abs(c.z) for c in found] == sorted((abs(c.z) for c in found), reverse=True)
    for change in found:
        totals = [sum(w for _, w in side) for side in (now, before)]
        pooled = (change.count + change.baseline_count) / sum(totals)
        if all(totals) and pooled < 1:
            dilution = sum(
                sum(w * w for _, w in side) / n**2 for side, n in zip((now, before), totals, strict=True)
            )
            difference = change.support - change.baseline_support
            assert change.z == pytest.approx(difference / math.sqrt(pooled * (1 - pooled) * dilution))
            share = (change.baseline_count or change.baseline_count_high) / totals[1]
            assert change.growth == (pytest.approx(change.support / share) if share else None)


@pytest.mark.parametrize("columns", [16384, 4096, 1024])
def test_a_coins_bounds_hold_about_95_percent_of_true_counts(columns):
    held = []
    for seed in range(4):
        baskets = shop(32768, seed, products=200)
        truth = miner.itemsets(window_of(baskets), min_count=100)
        estimates = miner.support(
            window_of(baskets, max_columns=columns, rule="random"), [p.items for p in truth]
        )
        held += [e.count_low <= p.count <= e.count_high for p, e in zip(truth, estimates, strict=True)]
    # With 1,024 columns most true counts are below any upper bound, so only the lower one can miss.
    assert 0.93 <= sum(held) / len(held) <= (0.98 if columns > 1024 else 0.99)


@pytest.mark.parametrize("sort_by", ["lift", "leverage", "conviction"])
def test_many_rules_are_the_same_on_any_threads_and_in_order(sort_by):
    draw = random.Random(0)
    window = window_of([[item for item in range(15) if draw.random() < 0.8] for _ in range(300)])
    alone, shared = (miner.rules(window, min_count=40, sort_by=sort_by, threads=n).columns() for n in (1, 3))
    assert alone == shared
    values = [float("inf") if value is None else value for value in alone[sort_by]]
    assert len(values) > 50_000
    assert values == sorted(values, reverse=True)

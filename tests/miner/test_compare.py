import random

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import miner
from tests import naive, naive_questions
from tests.miner.strategies import baskets, related, shop

stores = st.sampled_from([None, "x", ["x", "y"], {"not": "x"}])
spans = st.lists(st.integers(0, 12), min_size=2, max_size=2).map(sorted)


def meets(store, condition):
    if isinstance(condition, dict):
        return store != condition["not"]
    return condition is None or store in condition


@settings(max_examples=200)
@given(
    baskets.filter(len),
    spans,
    stores,
    stores,
    st.sampled_from([None, "previous"]) | spans,
    st.sampled_from([None, 0.5, 2]),
)
def test_each_kind_of_baseline_equals_brute_force(baskets, span, where, baseline_where, baseline, min_growth):
    rows = [(set(basket), n % 12, "xyz"[n % 5 % 3]) for n, basket in enumerate(baskets)]
    table = {
        "items": pa.array(baskets, pa.list_(pa.string())),
        "at": [row[1] for row in rows],
        "store": [row[2] for row in rows],
    }
    pbv = miner.PBV.from_table(pa.table(table), item="items", time="at", fields=["store"])
    found = miner.compare(
        pbv.window(since=span[0], until=span[1]),
        pbv.window(since=baseline[0], until=baseline[1]) if isinstance(baseline, list) else baseline,
        where=where and {"store": where},
        baseline_where=baseline_where and {"store": baseline_where},
        over=["items"],
        min_count=1,
        min_growth=min_growth,
    )
    times = {None: span if where or baseline_where else (0, 12), "previous": (2 * span[0] - span[1], span[0])}
    since, until = baseline if isinstance(baseline, list) else times[baseline]
    is_own = [span[0] <= time < span[1] and meets(store, where) for _, time, store in rows]
    now = [(row[0], 1) for row, own in zip(rows, is_own, strict=True) if own]
    then = [
        (basket, 1)
        for (basket, time, store), own in zip(rows, is_own, strict=True)
        if not own and since <= time < until and meets(store, baseline_where or (baseline and where))
    ]
    sets = {items for side in (now, then) for items, _ in naive.itemsets(side, 1)}
    expected = [(items, naive.count(now, items), naive.count(then, items)) for items in sets]
    if min_growth:
        expected = [
            one for one in expected if one[1] and one[1] * len(then) >= min_growth * one[2] * len(now)
        ]
    assert (found.transactions, found.baseline_transactions) == (len(now), len(then))
    assert sorted((c.items, c.count, c.baseline_count) for c in found) == sorted(expected)


@pytest.mark.parametrize(
    ("ends", "before"),
    [((6, 9), "345"), ((-2, None), "67"), ((7, None), "456"), ((2, 7), "01"), ((-4, -1), "345")],
)
def test_previous_by_number_is_as_many_transactions_just_before(ends, before):
    pbv = miner.PBV()
    pbv.extend([[n] for n in range(10)])
    found = miner.compare(pbv.window(*ends), "previous", min_count=1)
    assert "".join(sorted(c.items[0] for c in found if c.baseline_count)) == before


def test_previous_of_an_open_interval_is_as_long_as_that_is_with_its_latest_record():
    pbv = miner.PBV()
    pbv.extend([[n] for n in range(10)], [n / 10**6 for n in range(10)])
    assert miner.compare(pbv.window(since=6 / 10**6), "previous", min_count=1).baseline_transactions == 4


@settings(max_examples=30)
@given(st.integers(0, 999))
def test_pruned_changes_are_those_of_brute_force_less_the_repeats(seed):
    now, then = related(seed, 150, "abcde"), related(seed + 1, 200, "abcde")
    expected = naive_questions.significant_changes(now, then)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("miner.questions.findings._excess", lambda *_: 99)
        with_repeats = miner.compare(now, then, max_length=3)
    assert {c.items: c.p_value for c in with_repeats} == pytest.approx(expected, rel=1e-6, abs=0)
    found = list(miner.compare(now, then))
    assert found == [c for c in with_repeats if c in found] and found[:1] == with_repeats[:1]
    assert list(miner.compare(now, then, limit=2)) == found[:2]


def logs(**budget):
    """Three causes of errors, each with an id, a message and a node or day that it favours."""
    draw, lines = random.Random(0), []
    for event in draw.choices(range(20), [6, 4, 2] + [10] * 17, k=4000):
        favoured = event < 3 and draw.random() < 0.8
        node, day = (event, event) if favoured else (draw.randrange(30), draw.randrange(10))
        label = f"alert {event % 2}" if event < 3 else "-"
        lines.append({"label": label, "event": f"e{event}", "text": f"t{event}", "node": node, "day": day})
    return miner.PBV.from_table(pa.Table.from_pylist(lines), fields=list(lines[0]), **budget)


@pytest.mark.parametrize("memory_bytes", [None, 1 << 20])
def test_errors_against_the_rest_give_each_cause_once_and_never_the_condition(memory_bytes):
    found = miner.compare(
        logs(), where={"label": {"not": "-"}}, control=miner.Control(memory_bytes=memory_bytes)
    )
    assert [(c.items, c.growth) for c in found] == [((f"event=e{n}", f"text=t{n}"), None) for n in range(3)]
    assert found.transactions + found.baseline_transactions == 4000


def test_a_pair_that_spikes_is_one_finding_and_a_steady_stream_has_none():
    now, then = shop(3000, 1), shop(3000, 2)
    steady = miner.compare(now, then)
    assert not steady and "stands out from chance" in steady.notes[0]
    assert [c.items for c in miner.compare(now + [["p3", "p5"]] * 400, then, min_growth=1)] == [("p3", "p5")]


def test_an_estimated_baseline_calls_nothing_new_and_holds_back_what_it_may_have_missed():
    draw, pbv = random.Random(0), miner.PBV(max_columns=2048)
    rare = [0 if n >= 39_400 and n % 40 == 0 else draw.randrange(100) for n in range(40_000)]
    pbv.extend([[f"rare{one}", "spike" if n >= 39_900 else "calm"] for n, one in enumerate(rare)])
    now = pbv.window(-600)
    found, rough = (miner.compare(now, min_growth=2, accuracy=one) for one in ("estimate", "rough"))
    assert [c.items for c in found] == [("spike",)] and len(rough) > 1
    assert "held back" in found.notes[0]
    assert all(c.growth is not None and c.baseline_count_high > 0 for c in rough)


def test_an_empty_baseline_says_why():
    pbv = logs()
    assert "never has the transactions" in miner.compare(pbv).notes[0]
    assert "The baseline has no transactions" in miner.compare(pbv.window(0, 9), "previous").notes[0]
    found = miner.compare(pbv, where={"event": "e1"}, baseline_where={"event": "E2"})
    assert found.notes[1] == "No transaction has event 'E2'. Did you mean 'e2'?"


def test_a_finding_that_is_held_back_counts_once_however_many_variants_it_has():
    pbv, burst, calm = miner.PBV(max_columns=2048), [f"burst{n}" for n in range(6)], ["a", "b"]
    pbv.extend([calm] * 40_000 + [["a", "spike"]] * 200 + [burst] * 20 + [calm] * 300)
    now = pbv.window(-520)
    found, rough = (miner.compare(now, min_growth=20, accuracy=one) for one in ("estimate", "rough"))
    assert ([c.items for c in found], len(rough)) == ([("spike",)], 2)
    assert found.notes[0].startswith("1 change was held back")

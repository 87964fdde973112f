"""Grouping, `where`, `over` and the limit on memory."""

import random
from collections import Counter
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import miner
from miner.scan.scan import Scan
from miner.store.catalog import Catalog
from miner.store.contents import field_contents
from miner.store.intervals import Interval
from miner.store.names import Names
from tests import naive, naive_scan
from tests.miner.strategies import shop, window_of

CATALOG = {"a": {"kind": "x", "tag": "1"}, "b": {"kind": "x"}, "c": {"kind": "y"}}
VALUES = {
    "items": ["a", "b", "c", "tag=1"],
    "store": ["1", "2,3"],
    "tag": ["1", "=", "a"],
    "kind": ["x", "y"],
}


def some(field, most):
    return st.lists(st.sampled_from(VALUES[field]), max_size=most)


records = st.fixed_dictionaries(
    {
        "items": some("items", 3),
        "store": some("store", 1),
        "tag": some("tag", 2),
        "time": st.integers(1, 12),
        "basket": st.sampled_from([None, 1, 2, 3, 4, 5, 6]),
        "sequence": st.sampled_from([None, "u", "v", "w"]),
    }
)
topics = st.lists(st.lists(records, min_size=1, max_size=14), min_size=1, max_size=3)
wheres = st.fixed_dictionaries(
    {},
    optional={f: some(f, 2) | st.fixed_dictionaries({"not": some(f, 1)}) for f in ("items", "tag", "kind")},
)
overs = st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=3, unique=True)
gaps = st.sampled_from([None, 0, 2])


def stored(topic, interval=None, catalog=CATALOG, **budget):
    blocks = []
    for partition, its_records in enumerate(topic):
        pbv = miner.PBV(partition=partition, **budget)
        pbv.extend_columns(naive_scan.columns_of_records(its_records))
        blocks += pbv.blocks
    fields = {name: Names.of(row.get(name, "") for row in catalog.values()) for name in ("kind", "tag")}
    return miner.Window(
        blocks, interval, catalog=Catalog(Names.of(catalog), fields), fields=["store", "items"]
    )


def between(topic, since, until):
    return [record for partition in topic for record in partition if since <= record["time"] < until]


def pairs(results):
    return [(one.items, one.count) for one in results]


def order_lines(orders, seed=0, customers=None):
    """Interleaved, a record an item. A customer's orders are days apart or minutes apart."""
    draw, lines = random.Random(seed), []
    for number, basket in enumerate(shop(orders, products=30)):
        ids = {"basket": f"{seed}/{number}", "sequence": f"{seed}/{number % (customers or orders)}"}
        lines += [
            {"items": [item], "time": 10 + number, "store": [str(number % 3)], **ids} for item in basket
        ]
    return sorted(lines, key=lambda line: line["time"] + 3 * draw.random())


@settings(max_examples=250)
@given(
    topics,
    wheres,
    overs,
    st.sampled_from(["transaction", "sequence"]),
    gaps,
    st.integers(0, 5),
    st.booleans(),
)
def test_itemsets_of_grouped_records_equal_brute_force(topic, where, over, per, gap, since, sealed):
    options = {"where": where, "over": over, "per": per, "session_gap": gap if per == "sequence" else None}
    inside = between(topic, since, 11)
    if per == "sequence" and not any(record["sequence"] for record in inside):
        return
    window = stored(
        topic, Interval(since_us=since * 10**6, until_us=11 * 10**6), max_columns=64 if sealed else None
    )
    database = naive_scan.database(inside, CATALOG, **options)
    found = miner.itemsets(window, min_count=1, **options)
    assert pairs(found) == naive.itemsets(database, 1)
    assert (found.sequences if per == "sequence" else found.transactions) == len(database)


@settings(max_examples=150)
@given(topics, wheres, overs, gaps)
def test_the_elements_of_sessions_equal_brute_force(topic, where, over, gap):
    everything, options = between(topic, 0, 99), {"where": where, "over": over, "session_gap": gap}
    if not any(record["sequence"] for record in everything):
        return
    columns, found = Scan(stored(topic), options, elements=True).kept, {}
    names = columns.names.decode(columns.items)
    for column, number in enumerate(columns.sequences.tolist()):
        items = names[columns.bounds[column] : columns.bounds[column + 1]]
        found.setdefault(number, []).append((int(columns.times[column]) // 10**6, sorted(items)))
    expected = naive_scan.sequences(everything, CATALOG, **options)
    assert sorted(found.values()) == sorted(
        [(time, sorted(items)) for time, items in one] for one in expected
    )


@given(topics, wheres, wheres, st.integers(0, 12))
def test_a_scan_without_another_counts_none_of_its_transactions(topic, where, own, since):
    topic = [[record | {"basket": None} for record in partition] for partition in topic]
    window = stored(topic)
    other = Scan(window.during(Interval(since_us=since * 10**6)), {"where": own})
    rest = [r for r in between(topic, 0, 99) if r["time"] < since or not naive_scan.passes([r], own, CATALOG)]
    assert Scan(window, {"where": where}, without=other).total == len(
        naive_scan.database(rest, CATALOG, where)
    )


def test_a_window_that_is_asked_again_with_another_condition_is_read_again():
    pbv = miner.PBV()
    pbv.extend([["a", "b"], ["a"], ["c"]])
    window = pbv.window()
    asked = (None, {"items": "a"}, {"items": "c"}, None)
    assert [miner.itemsets(window, min_count=1, where=one).transactions for one in asked] == [3, 2, 1, 3]


def test_numbers_count_baskets_not_their_records():
    lines = sorted(order_lines(900), key=lambda line: line["time"])
    baskets, window = naive_scan.baskets(lines), stored([lines[::2], lines[1::2]], max_bytes=1 << 17)
    assert window.exact
    for ends in ((-100, None), (5, 300), (None, 1), (400, 10**6)):
        expected = [(naive_scan.shown(basket, ["items"], {}), 1) for basket in baskets[slice(*ends)]]
        found = miner.itemsets(window.during(Interval(*ends)), min_count=5)
        assert (found.transactions, pairs(found)) == (
            len(expected),
            pairs(miner.itemsets(window_of([b for b, _ in expected]), min_count=5)),
        )


def test_an_unknown_field_is_refused_with_the_known_ones():
    with pytest.raises(miner.InvalidInput, match=r"unknown field 'shop'.*'items', 'kind', 'store', 'tag'"):
        miner.itemsets(stored([order_lines(5)]), limit=1, where={"shop": 1})


def test_numbers_and_booleans_in_a_condition_are_their_json_text():
    window = stored(
        [[{"items": ["a"], "time": 1, "tag": [tag]} for tag in ("367", "true", "2.5", "x")]], catalog={}
    )
    assert miner.itemsets(window, limit=1, where={"tag": [367, True, 2.5]}).transactions == 3


def test_notes_tell_of_single_items_late_fields_the_catalog_and_huge_ids():
    lines = [{"items": [f"i{n}"], "time": n} | ({"store": ["1"]} if n >= 60 else {}) for n in range(10_001)]

    def notes(records, **options):
        return " ".join(miner.itemsets(stored([records]), limit=1, **options).notes)

    assert "--basket-field" in notes(lines)
    assert "'store' exists from 1970-01-01T00:01:00Z" in notes(lines, where={"store": "1"})
    assert "10,001 items are not in the catalog" in notes(lines, over=["kind"])
    assert "1 id has more than the limit of 10,000" in notes([line | {"basket": 1} for line in lines])
    assert "--basket-field" not in notes(order_lines(50))


def test_the_contents_of_fields_show_one_of_unique_ids():
    lines = [line | {"tag": [f"trace-{n:x}"]} for n, line in enumerate(order_lines(2000))]
    items, store, tag = field_contents(stored([lines], max_bytes=1 << 20).blocks)
    assert (items.values, store.values, tag.values) == (30, 3, pytest.approx(len(lines), rel=0.1))
    assert items.commonest[0][0] == "p0"
    assert tag.nbytes > 3 * store.nbytes


@pytest.mark.parametrize(
    "options", [{}, {"where": {"store": "1"}}, {"per": "sequence", "session_gap": 150}], ids=str
)
def test_compression_keeps_whole_baskets_with_unbiased_counts_and_bounds_that_hold(options):
    held, estimated, true = [], 0, 0
    for seed in range(8):
        lines = order_lines(1500, seed, customers=500)
        truth = miner.itemsets(stored([lines]), limit=60, **options)
        window = stored([lines], max_columns=1024, schedule="uniform")
        found = miner.support(window, [one.items for one in truth], **options)
        assert not found.exact
        held += [e.count_low <= t.count <= e.count_high for e, t in zip(found, truth, strict=True)]
        estimated, true = estimated + sum(e.count for e in found), true + sum(t.count for t in truth)
    assert sum(held) / len(held) >= 0.92
    assert estimated == pytest.approx(true, rel=0.1)


def test_too_few_surviving_ids_are_too_coarse():
    window = stored([order_lines(3000, customers=20)], max_columns=256)
    for question in (miner.sequences, miner.itemsets):
        with pytest.raises(miner.TooCoarse, match="ids are left"):
            question(window, limit=5, per="sequence")


def wide(seed, count):
    """Over 64 frequent items, most of them partners of the commonest, and some nearly always together."""
    draw = random.Random(seed)
    baskets = [{0, *draw.sample(range(1, 90), 3)} - {draw.randrange(-9, 1)} for _ in range(count)]
    return [
        [f"{item:02}" for item in (*basket, *(item + 100 for item in basket if item % 9 == 1))]
        for basket in baskets
    ]


def by_enumeration(database, min_count, kind):
    counts = Counter()
    for basket, weight in database:
        for size in range(1, len(basket) + 1):
            counts.update(dict.fromkeys(combinations(sorted(basket), size), weight))
    counts = {items: count for items, count in counts.items() if count >= min_count}
    beaten = {
        items[:place] + items[place + 1 :]
        for items, count in counts.items()
        for place in range(len(items))
        if kind == "maximal" or (kind == "closed" and counts.get(items[:place] + items[place + 1 :]) == count)
    }
    return sorted(
        ((i, c) for i, c in counts.items() if i not in beaten), key=lambda p: (-p[1], len(p[0]), p[0])
    )


@pytest.mark.parametrize("memory_bytes", [None, 500_000])
@pytest.mark.parametrize("kind", ["closed", "frequent", "maximal"])
@pytest.mark.parametrize("seed", range(3))
def test_weighted_columns_of_over_64_frequent_items_equal_brute_force(seed, kind, memory_bytes):
    window = window_of(wide(seed, 20_000), max_columns=4096)
    database, control = naive.weighted(window), miner.Control(memory_bytes=memory_bytes)
    expected = by_enumeration(database, 90, kind)
    assert len({weight for _, weight in database}) > 2
    assert len({item for items, _ in expected for item in items}) > 64
    assert (
        pairs(miner.itemsets(window, kind=kind, min_count=90, accuracy="rough", control=control)) == expected
    )


@settings(max_examples=25)
@given(
    st.integers(0, 9),
    st.sampled_from(["closed", "frequent", "maximal"]),
    st.sampled_from([{}, {"include": ["p1"]}, {"exclude": ["p0"], "min_length": 2}, {"max_length": 2}]),
    st.sampled_from([{"min_support": 0.02}, {"min_support": 0.02, "limit": 30}]),
    st.sampled_from([{}, {"max_columns": 2048}]),
)
def test_a_tight_limit_on_memory_changes_no_answer(seed, kind, filters, threshold, budget):
    pbv = miner.PBV(**budget or {"max_bytes": 1 << 18})
    pbv.extend([*basket, "always"] for basket in shop(5000, seed, products=40, size=12))
    options = {"kind": kind, "accuracy": "rough", **filters, **threshold}
    tight = miner.Control(memory_bytes=300_000)
    assert list(miner.itemsets(pbv.window(), control=tight, **options)) == list(
        miner.itemsets(pbv.window(), **options)
    )
    assert Scan(pbv.window(), control=tight).kept is None


def test_a_first_item_too_large_for_the_memory_is_divided_again():
    draw = random.Random(0)
    window = window_of(
        [[n for n in range(24) if draw.random() < 0.5] for _ in range(12_000)], max_bytes=1 << 18
    )
    for kind in ("closed", "maximal", "frequent"):
        tight = miner.itemsets(
            window, kind=kind, min_support=0.2, control=miner.Control(memory_bytes=100_000)
        )
        assert list(tight) == list(miner.itemsets(window, kind=kind, min_support=0.2))


@pytest.mark.parametrize(
    "options", [{}, {"where": {"store": "1"}, "over": ["items", "store"]}, {"per": "sequence"}], ids=str
)
def test_grouping_in_several_passes_changes_no_answer(options):
    lines = order_lines(3000, customers=400)
    window, tight = stored([lines[::2], lines[1::2]], max_bytes=1 << 18), miner.Control(memory_bytes=400_000)
    assert Scan(window, options, tight).kept is None
    for question, more in (
        (miner.itemsets, {"limit": 50}),
        (miner.support, {"itemsets": [["p1", "p2"]], "step": 500}),
    ):
        assert list(question(window, control=tight, **options, **more)) == list(
            question(window, **options, **more)
        )


def test_names_too_many_for_the_memory_leave_the_common_ones_exact():
    window = window_of([[*basket, f"once-{n}"] for n, basket in enumerate(shop(20_000))], max_bytes=1 << 19)
    tight = {"control": miner.Control(memory_bytes=2_000_000)}
    assert list(miner.itemsets(window, limit=100, **tight)) == list(miner.itemsets(window, limit=100))
    assert [one.count for one in miner.support(window, [["once-7"]], **tight)] == [1]
    with pytest.raises(miner.TooLarge, match="Set min_count"):
        miner.itemsets(window, min_count=1, max_length=1, **tight)


def test_patterns_that_outgrow_the_memory_are_refused():
    with pytest.raises(miner.TooLarge, match="max_length"):
        miner.itemsets(
            window_of([range(20)]), kind="frequent", min_count=1, control=miner.Control(memory_bytes=1 << 20)
        )


def test_sequences_too_large_for_the_memory_are_sampled_and_say_so():
    window = stored([order_lines(4000, customers=1000)])
    (truth,) = miner.sequences(window, limit=1, min_length=2)
    found = miner.sequences(window, limit=9, min_length=2, control=miner.Control(memory_bytes=2_000_000))
    (estimate,) = (one for one in found if one.elements == truth.elements)
    assert (found.exact, "--query-memory" in found.notes[0]) == (False, True)
    assert estimate.count_low <= truth.count <= estimate.count_high

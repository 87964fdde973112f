import random
import threading
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import miner
from miner.sequence_search.shape import Elements, Shape
from miner.sequence_search.table import FIRST, ITEM, LAST, SEQUENCE, Table
from tests import naive_sequences as naive
from tests.miner.strategies import filters

KINDS = ["closed", "frequent", "maximal"]
PAPER = ["b cd d e", "c b d acd", "a a c", "acd d e"]


def timed(*sequences):
    """Element k happens at second k. In a string, words are elements and letters are items."""
    split = (sequence.split() if isinstance(sequence, str) else sequence for sequence in sequences)
    return [list(enumerate(map(set, elements))) for elements in split]


def window_of(database, **budget):
    events = [(sorted(items), time, n) for n, sequence in enumerate(database) for time, items in sequence]
    pbv = miner.PBV(**budget)
    if events:
        pbv.extend(*zip(*events, strict=True))
    return pbv.window()


def pairs(found):
    return [(p.elements, p.count) for p in found]


def words(found):
    return {" ".join(map("".join, p.elements)): p.count for p in found}


def random_database(draw, sequences, elements, alphabet, widest):
    """Noisy copies of one sequence, so that long patterns are frequent. Times repeat and jump."""

    def element():
        return set(draw.choices(alphabet, k=draw.choice([0, 1, 1, 1, widest, widest])))

    model, noise, database = [element() for _ in range(elements)], draw.choice([0.2, 0.5, 1]), []
    for _ in range(sequences):
        sets = [element() if draw.random() < noise else items for items in model if draw.random() < 0.9]
        times = np.cumsum(draw.choices([0, 1, 1, 2], k=len(sets))).tolist()
        database.append(list(zip(times, sets, strict=True)))
    return database


databases = st.builds(
    random_database,
    st.integers(0, 10**6).map(random.Random),
    sequences=st.integers(1, 7),
    elements=st.integers(2, 5),
    alphabet=st.sampled_from(["ab", "abc", "abcde"]),
    widest=st.integers(1, 3),
)
kinds, gaps = st.sampled_from(KINDS), st.sampled_from([None, None, 0, 1, 2, 3])
limits = st.none() | st.integers(1, 12)


def test_the_papers_example_gives_its_first_position_table_and_bit_table():
    columns = naive.columns_in(window_of(timed(*PAPER)))
    names = columns.names.decode(np.arange(5))
    in_order = Elements(np.array([0, 4, 8, 11, 14]), np.arange(14), np.arange(14))
    table = Table.of(columns, in_order, np.argsort(names), Shape())
    firsts, bits = np.zeros((5, 4), int), {}
    for fields, bitmap in zip(table.entries.tolist(), table.bitmaps, strict=True):
        item, sequence = fields[ITEM], fields[SEQUENCE]
        origin, stop = table.origins[sequence : sequence + 2]
        firsts[item, sequence] = fields[FIRST] - origin
        if fields[FIRST] < fields[LAST]:
            row = (table.words[bitmap] >> position & 1 for position in range(origin + 1, stop))
            bits[f"{sequence + 1}:{'abcde'[item]}"] = "".join(map(str, row))
    assert ["".join(map(str, row)) for row in firsts] == ["0411", "1200", "2131", "2301", "4003"]
    assert bits == {"1:d": "0110", "2:c": "1001", "2:d": "0011", "3:a": "110", "4:d": "110"}
    assert len(table.words) == len(bits)


def test_the_papers_example_gives_its_22_patterns():
    found = miner.sequences(window_of(timed(*PAPER)), min_count=2)
    twice = "b,e,ac,ad,b c,b d,c e,d e,acd,b cd,b d d,c d e,cd d,cd e,d d e,cd d e"
    expected = (
        {"c": 4} | dict.fromkeys(["a", "d", "c d", "cd", "d d"], 3) | dict.fromkeys(twice.split(","), 2)
    )
    assert (len(found), words(found)) == (22, expected)
    assert found[0] == miner.SequentialPattern((("c",),), 4, 1.0, 4, 4)
    assert (found.sequences, found.transactions, found.exact) == (4, 14, True)


def test_an_item_extension_looks_past_the_first_position():
    assert words(miner.sequences(window_of(timed("c cd", "cd")), min_count=2)) == {"c": 2, "d": 2, "cd": 2}


def test_a_closed_sequence_has_no_supersequence_of_its_count():
    found = miner.sequences(window_of(timed("a b c", "a b c", "a c")), min_count=2, kind="closed")
    assert words(found) == {"a c": 3, "a b c": 2}


def test_support_counts_sequences_and_not_occurrences():
    assert words(miner.sequences(window_of(timed("a a a", "a a")), min_count=2)) == {"a": 2, "a a": 2}


def test_max_gap_tries_a_later_occurrence():
    window = window_of([[(0, "a"), (9, "a"), (10, "b")]])
    assert words(miner.sequences(window, min_count=1, max_gap="1s", min_length=2)) == {"a b": 1}


@pytest.mark.parametrize("kind", ["closed", "maximal"])
def test_under_a_gap_a_supersequence_two_items_longer_disqualifies(kind):
    window = window_of(timed("a d", "a d", "a b c d", "a b c d"))
    found = words(miner.sequences(window, min_count=2, max_gap=1, kind=kind))
    assert found == {"a b c d": 2} | ({"a": 4, "d": 4} if kind == "closed" else {})


@settings(max_examples=1000)
@given(databases, kinds, st.integers(1, 3), gaps, st.just({}) | filters(), limits)
def test_sequences_equal_brute_force(database, kind, min_count, max_gap, filters, limit):
    options = {"kind": kind, "min_count": min_count, "max_gap": max_gap, **filters}
    found = miner.sequences(window_of(database), limit=limit, **options)
    expected = naive.sequences(database, **options)
    assert pairs(found) == expected[:limit]
    assert found.truncated == (len(expected) > len(found))


anchors = st.just([]) | st.lists(st.sampled_from("abc"), max_size=2, unique=True)
shapes = st.fixed_dictionaries(
    {
        "adjacent": st.booleans(),
        "collapse_repeats": st.booleans(),
        "starts_with": anchors,
        "ends_with": anchors,
        "exclude": st.sampled_from([[], ["d"], ["d", "e"]]),
        "include": st.sampled_from([[], [], ["b"]]),
        "min_length": st.sampled_from([1, 1, 3]),
        "max_length": st.sampled_from([99, 99, 3]),
    }
)


@settings(max_examples=600)
@given(databases, kinds, st.integers(1, 3), gaps, shapes, limits)
def test_paths_equal_brute_force(database, kind, min_count, max_gap, shape, limit):
    options = {"kind": kind, "min_count": min_count, "max_gap": max_gap, **shape}
    found = miner.sequences(window_of(database), limit=limit, **options)
    assert pairs(found) == naive.sequences(database, **options)[:limit]


def test_a_rare_step_between_two_others_keeps_them_from_being_adjacent():
    window = window_of(timed([["home"], ["ad"], ["buy"]], [["home"], ["buy"]], [["home"], ["faq"], ["buy"]]))
    path = {"starts_with": ["home"], "ends_with": ["buy"], "max_length": 2}
    assert words(miner.sequences(window, min_count=1, **path)) == {"home buy": 3}
    assert words(miner.sequences(window, min_count=1, adjacent=True, **path)) == {"home buy": 1}
    assert not miner.sequences(window, min_count=2, adjacent=True, **path)
    assert words(miner.sequences(window, min_count=2, adjacent=True, exclude=["ad"], **path)) == {
        "home buy": 2
    }


@settings(max_examples=100)
@given(databases, kinds, gaps, st.integers(0, 99).map(random.Random))
def test_a_sequence_is_ordered_by_time_then_partition_then_offset(database, kind, max_gap, draw):
    events = [(draw.randrange(3), n, *event) for n, sequence in enumerate(database) for event in sequence]
    draw.shuffle(events)
    pbvs = [miner.PBV(partition=partition) for partition in range(3)]
    for partition, n, time, items in events:
        pbvs[partition].extend([items, ["z"]], [time, time], [n, None])
    events.sort(key=lambda event: (event[2], event[0]))
    ordered = [[event[2:] for event in events if event[1] == n] for n in range(len(database))]
    window = miner.Window(block for pbv in pbvs for block in pbv.blocks)
    options = {"kind": kind, "min_count": 2, "max_gap": max_gap}
    assert pairs(miner.sequences(window, **options)) == naive.sequences(ordered, **options)


@settings(max_examples=60)
@given(st.integers(0, 99), st.sampled_from([32, 64, 128]), kinds, gaps, st.integers(5, 30), limits)
def test_compressed_history_counts_whole_sequences(seed, max_columns, kind, max_gap, min_count, limit):
    database = random_database(random.Random(seed), 60, 4, "abc", 2)
    window = window_of(database, max_columns=max_columns)
    kept, weight = naive.stored(window)
    assert weight > 1 and all(sequence in database for sequence in kept)
    options = {"kind": kind, "min_count": min_count, "max_gap": max_gap}
    found = miner.sequences(window, limit=limit, accuracy="rough", **options)
    assert pairs(found) == naive.sequences(kept, weight=weight, **options)[:limit]
    assert (found.sequences, found.exact) == (len(kept) * weight, False)
    assert all(p.count_low <= p.count < p.count_high for p in found)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("max_gap", "widest"), [(None, 1), (None, 3), (2, 1), (2, 3)])
def test_several_threads_equal_brute_force(kind, max_gap, widest):
    database = random_database(random.Random(widest), 250, 6, "abcdefgh", widest)
    window, options = window_of(database), {"kind": kind, "min_count": 25, "max_gap": max_gap}
    expected = naive.sequences(database, **options)
    assert pairs(miner.sequences(window, threads=3, **options)) == expected
    assert pairs(miner.sequences(window, threads=3, limit=15, **options)) == expected[:15]
    if kind != "maximal":
        assert pairs(miner.sequences(window, limit=15, kind=kind, max_gap=max_gap)) == expected[:15]


@settings(max_examples=100)
@given(databases, kinds, st.sampled_from([None, 60, 150]), st.integers(0, 99).map(random.Random))
def test_sequences_of_hundreds_of_elements_equal_brute_force(database, kind, max_gap, draw):
    """Each sequence is padded with its own item, which one more sequence makes frequent so that it stays."""
    padded = []
    for n, sequence in enumerate(database):
        events = [(50 * time, items) for time, items in sequence]
        events += [(draw.randrange(500), {f"x{n}"}) for _ in range(200)]
        padded += [sorted(events, key=lambda event: event[0]), [(0, {f"x{n}"})]]
    options = {"kind": kind, "min_count": 2, "max_gap": max_gap}
    assert pairs(miner.sequences(window_of(padded), **options)) == naive.sequences(padded, **options)


@pytest.mark.parametrize(("max_gap", "widest"), [(None, 1), (None, 2), (1, 1), (40, 2)])
def test_bitmaps_of_several_words_equal_brute_force(max_gap, widest):
    draw, alphabet = random.Random(1), "abcd"
    database = timed(
        *(
            [draw.choices(alphabet, k=widest) if draw.random() < 0.022 else "z" for _ in range(300)]
            for _ in range(4)
        )
    )
    options = {"max_gap": max_gap, "max_length": 4}
    found = miner.sequences(window_of(database), min_count=2, **options)
    without_filler = [[event for event in sequence if event[1] != {"z"}] for sequence in database]
    expected = naive.sequences(without_filler, 2, **options)
    assert [pair for pair in pairs(found) if ("z",) not in pair[0]] == expected


@pytest.mark.parametrize("limit", [None, 300])
def test_strings_over_several_words_of_items_equal_brute_force(limit):
    draw, alphabet = random.Random(2), [f"i{i}" for i in range(200)]
    odds = [1 / (i + 2) for i in range(200)]
    strings = [draw.choices(alphabet, odds, k=draw.choice([3, 8, 90])) for _ in range(300)]
    counts = Counter(((a,), (b,)) for one in strings for a, b in set(combinations(one, 2)))
    counts.update(((a,),) for one in strings for a in set(one))
    expected = sorted(counts.items(), key=lambda pair: (-pair[1], len(pair[0]), pair[0]))
    window = window_of(timed(*([[item] for item in one] for one in strings)))
    found = miner.sequences(window, min_count=3, max_length=2, limit=limit, threads=2)
    assert pairs(found) == [pair for pair in expected if pair[1] >= 3][:limit]
    # `max_gap` takes the search to the table, and this one rules nothing out.
    by_table = miner.sequences(window, min_count=60, limit=limit, max_gap="1d")
    assert pairs(miner.sequences(window, min_count=60, limit=limit)) == pairs(by_table)


REPETITIVE = {
    "70 elements": [[f"i{i:02}"] for i in range(70)],
    "70 items": [[f"i{i:02}" for i in range(70)]],
    "70 random sets": [sorted(random.Random(i).sample("abcdefgh", 3)) for i in range(70)],
    "70 random items": [[random.Random(i).choice("abc")] for i in range(70)],
    "1500 elements": [[f"i{i}"] for i in range(1500)],
    "one item 3000 times": [["a"]] * 3000,
}


@pytest.mark.parametrize("kind", ["closed", "maximal"])
@pytest.mark.parametrize(
    ("shape", "max_gap"),
    [(shape, gap) for shape in REPETITIVE for gap in (None, 1, 3) if gap != 3 or "random" not in shape],
)
def test_equal_sequences_give_one_pattern(kind, max_gap, shape):
    elements = REPETITIVE[shape]
    found = miner.sequences(window_of(timed(elements, elements)), kind=kind, min_count=2, max_gap=max_gap)
    assert pairs(found) == [(tuple(map(tuple, elements)), 2)]


@pytest.mark.parametrize("shape", REPETITIVE)
def test_equal_sequences_give_one_closed_path(shape):
    elements = REPETITIVE[shape]
    found = miner.sequences(window_of(timed(elements, elements)), kind="closed", min_count=2, adjacent=True)
    assert pairs(found) == [(tuple(map(tuple, elements)), 2)]


@pytest.mark.parametrize("shape", ["70 elements", "70 items"])
def test_limits_and_filters_cut_through_2_to_the_70_ties(shape):
    window = window_of(timed(REPETITIVE[shape]) * 2)
    found = miner.sequences(window, limit=72)
    assert [sum(p.elements, ()) for p in found[69:]] == [("i69",), ("i00", "i01"), ("i00", "i02")]
    assert (found.truncated, found.min_count) == (True, 2)
    assert len(miner.sequences(window, min_count=2, min_length=69)) == 71
    assert len(miner.sequences(window, min_count=2, include=[f"i{i:02}" for i in range(67)])) == 8


def test_an_explosion_is_refused_with_advice():
    window = window_of(timed(REPETITIVE["70 elements"]) * 2)
    with pytest.raises(miner.TooManyPatterns, match="max_length"):
        miner.sequences(window, min_count=2, control=miner.Control(max_patterns=10_000))


def test_a_search_too_deep_for_its_memory_is_refused(monkeypatch):
    monkeypatch.setattr("miner.sequence_search.search._MOST_ROOM", 1)
    with pytest.raises(miner.TooManyPatterns, match="too long"):
        miner.sequences(window_of(timed(REPETITIVE["1500 elements"]) * 2), kind="closed", min_count=2)


def test_another_thread_can_cancel_a_search():
    draw = random.Random(0)
    window = window_of(timed(*(draw.choices("abcd", k=200) for _ in range(30))))
    started = threading.Event()
    control = miner.Control(on_thread=started.set)
    threading.Thread(target=lambda: started.wait(60) and control.cancel()).start()
    with pytest.raises(miner.Cancelled):
        miner.sequences(window, kind="maximal", min_count=2, control=control)


def test_a_sequence_of_empty_baskets_counts_in_the_base():
    found = miner.sequences(window_of(timed("a", [[]], [[], []], "b")), min_support=0.25, exclude=["b"])
    assert (found.sequences, [(p.elements, p.support) for p in found]) == (4, [((("a",),), 0.25)])


def test_an_empty_interval_has_no_patterns():
    found = miner.sequences(miner.PBV().window(), min_support=0.5, include=["a"], max_gap="1m")
    assert (list(found), found.sequences) == ([], 0)


def test_an_interval_without_ids_says_so():
    pbv = miner.PBV()
    pbv.extend([["a"], ["b"]], sequences=["x", None])
    with pytest.raises(miner.InvalidInput, match="has a sequence id"):
        miner.sequences(pbv.window(1), min_count=1)


def test_too_few_sequences_left_is_too_coarse():
    with pytest.raises(miner.TooCoarse, match="compressed"):
        miner.sequences(window_of(timed("a b") * 200, max_columns=32), min_count=2)


@pytest.mark.parametrize("options", [{"max_gap": "soon"}, {"max_gap": -1}, {"kind": "long"}])
def test_a_bad_option_is_named(options):
    with pytest.raises(miner.InvalidInput, match=next(iter(options))):
        miner.sequences(window_of(timed("a")), min_count=1, **options)

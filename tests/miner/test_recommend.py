import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import miner
from tests.miner.strategies import baskets, items, shop, window_of
from tests.naive_questions import count, recommendation_scores


@settings(max_examples=200)
@given(
    baskets,
    st.booleans(),
    st.sets(items | st.just("z"), min_size=1, max_size=4),
    st.sampled_from([1, 3, None]),
)
def test_recommendations_equal_brute_force(baskets, with_huge, basket, limit):
    baskets = [set(one) for one in baskets + [["a", "c", *map(str, range(38))]] * with_huge]
    found, scores = miner.recommend(baskets, basket, limit=limit), recommendation_scores(baskets, basket)
    best = sorted((max(rules.values()) for rules in scores.values()), reverse=True)
    assert [scores[one.item][one.because] for one in found] == pytest.approx(best[:limit])
    assert found.truncated == (len(best) > len(found)) and len({one.item for one in found}) == len(found)
    for one in found:
        assert one.count == count(baskets, [*one.because, one.item])
        assert one.confidence == pytest.approx(one.count / count(baskets, one.because))
        assert one.lift == pytest.approx(one.confidence * len(baskets) / count(baskets, [one.item]))


def test_much_evidence_beats_little_and_a_pair_beats_its_items():
    known = (
        [["rare", "fluke"]] * 2
        + [["pasta", "beef", "wine"]] * 40
        + [["pasta", "sauce"]] * 60
        + [["beef"]] * 60
    )
    found = miner.recommend(known, ["rare", "pasta", "beef"])
    assert [(one.item, one.because) for one in found] == [
        ("wine", ("beef", "pasta")),
        ("sauce", ("pasta",)),
        ("fluke", ("rare",)),
    ]
    assert [one.item for one in miner.recommend(known, ["pasta"], exclude=["sauce"])] == ["beef", "wine"]
    assert [(one.item, one.because) for one in miner.recommend(known, [], limit=1)] == [("beef", ())]


def test_every_item_of_a_large_basket_counts():
    found = miner.recommend([[n, f"with {n}"] for n in range(150)], range(150), limit=None)
    assert sorted((one.because, one.item) for one in found) == sorted(
        ((str(n),), f"with {n}") for n in range(150)
    )


def test_a_window_that_is_read_in_passes_gives_the_same_and_estimates_have_bounds():
    known = shop(30_000)
    found = miner.recommend(known, ["p40", "p50"])
    assert list(miner.recommend(known, ["p40", "p50"], control=miner.Control(memory_bytes=4 << 20))) == list(
        found
    )
    first = miner.recommend(window_of(known, max_columns=8192), ["p40"])[0]
    true = miner.recommend(known, ["p40"])[0]
    assert first.item == true.item and first.confidence_low < true.confidence < first.confidence_high

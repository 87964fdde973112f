import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import miner
from tests import naive, naive_questions
from tests.miner.strategies import filters, related, shop, window_of

SORTS = st.sampled_from(["leverage", "lift", "confidence", "count", "conviction"])
CONSEQUENTS = st.sampled_from([None, None, ["a"], ["b", "c", "z"]])
TOOLS = [["nail", "glue", "saw"]] * 3 + [["nail", "glue"]] * 2 + [["saw"]] * 2 + [["tape"]] * 3


def sides(found):
    return [(rule.antecedent, rule.consequent) for rule in found]


def ranked(rules, sort_by):
    return sorted(rules, key=lambda rule: -(1e99 if rules[rule][sort_by] is None else rules[rule][sort_by]))


@settings(max_examples=50)
@given(st.integers(0, 999), SORTS, CONSEQUENTS, st.sampled_from([0, 0.5, 0.8]), st.just({}) | filters(2))
def test_pruned_rules_equal_brute_force(seed, sort_by, consequent, min_confidence, filters):
    baskets, options = (
        related(seed, 200),
        {"consequent": consequent, "min_confidence": min_confidence, **filters},
    )
    if consequent and set(consequent) <= set(filters.get("exclude", ())):
        return
    found, expected = (
        miner.rules(baskets, sort_by=sort_by, **options),
        naive_questions.pruned_rules(baskets, 3, **options),
    )
    assert sides(found) == ranked(expected, sort_by)
    assert [rule.p_value for rule in found] == pytest.approx(
        [expected[rule]["p_value"] for rule in sides(found)], rel=1e-6, abs=0
    )


@settings(max_examples=50)
@given(st.integers(0, 999), SORTS, CONSEQUENTS, st.booleans(), st.integers(1, 6))
def test_a_limit_that_ends_the_search_early_gives_the_first_rules(seed, sort_by, consequent, prune, limit):
    baskets = related(seed, 100)
    options = {"min_count": 3, "min_confidence": 0.5, "consequent": consequent}
    expected = (
        naive_questions.pruned_rules(baskets, **options)
        if prune
        else naive.rules([(b, 1) for b in baskets], **options)
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("miner.questions.rule_search._ROUNDS", (4, 10, 20))
        # With so few patterns allowed, even the best by lift are found a consequent at a time.
        found = miner.rules(
            baskets, sort_by=sort_by, prune=prune, limit=limit, control=miner.Control(8), **options
        )
    assert (sides(found), found.truncated) == (ranked(expected, sort_by)[:limit], len(expected) > limit)


def test_pruning_drops_a_rule_that_a_simpler_one_makes_redundant():
    options = {"consequent": ["glue"], "min_count": 3, "min_confidence": 1}
    assert [rule.antecedent for rule in miner.rules(TOOLS, **options)] == [("nail",), ("nail", "saw")]
    assert [rule.antecedent for rule in miner.rules(TOOLS * 20, prune=True, **options)] == [("nail",)]


def test_independent_items_give_no_rule_and_a_planted_one_comes_first_once():
    draw = random.Random(0)
    baskets = [[item for item in range(60) if draw.random() < 1 / (item + 1.5)] for _ in range(5000)]
    nothing = miner.rules(baskets)
    assert not nothing and "stands out from chance" in nothing.notes[0]
    for basket in baskets[:150]:
        basket += ["x", "y"] if draw.random() < 0.8 else ["y"]
    assert sides(miner.rules(baskets)) == [(("x",), ("y",))]


def test_weak_rules_are_shown_with_a_note_if_there_are_no_others():
    baskets = [["a", "b"]] * 100 + [["a"], ["b"]] * 300 + [[]] * 9000
    found = miner.rules(baskets)
    assert [rule.confidence for rule in found] == [0.25] and "the best with any" in found.notes[0]
    assert not miner.rules(baskets, min_confidence=0.5)


@pytest.mark.parametrize("options", [{}, {"sort_by": "confidence"}, {"consequent": [3]}, {"include": [3]}])
def test_a_few_rules_of_2_to_the_24_are_no_error(options):
    found = miner.rules(
        [range(24)] * 2 + [[]], min_count=1, limit=5, control=miner.Control(10_000), **options
    )
    assert [len(rule.antecedent) for rule in found] == [1] * 5 and found.truncated


def test_a_search_that_runs_out_of_rounds_says_how_far_it_got(monkeypatch):
    monkeypatch.setattr("miner.questions.rule_search._ROUNDS", (20,))
    found = miner.rules(related(1), min_confidence=0)
    assert found.min_count > 3 and f"below {found.min_count}" in found.notes[0]


def test_too_little_memory_is_an_error_and_not_a_shorter_answer():
    draw = random.Random(0)
    baskets = [draw.sample(range(40), 20) for _ in range(200)]
    with pytest.raises(miner.TooLarge):
        miner.rules(baskets, control=miner.Control(memory_bytes=8 << 20), threads=1)


def test_estimated_rules_truly_meet_the_request_and_the_rest_are_held_back():
    draw, baskets = random.Random(0), shop(40_000)
    strengths = {f"c{n}": 0.8 if n < 10 else 0.4 for n in range(150)}
    for basket in baskets:
        cause = f"c{draw.randrange(10) if draw.random() < 0.3 else draw.randrange(10, 150)}"
        basket += [cause, "effect of " + cause] if draw.random() < strengths[cause] else [cause]
    effects = ["effect of " + cause for cause in strengths]
    small, whole = window_of(baskets, max_columns=4096, schedule="uniform"), window_of(baskets)
    options = {"consequent": effects, "max_length": 2, "min_count": 80}
    found, rough = miner.rules(small, **options), miner.rules(small, accuracy="rough", **options)
    true = {rule.antecedent: rule for rule in miner.rules(whole, min_confidence=0, **options)}
    assert {rule.antecedent for rule in found} >= {(f"c{n}",) for n in range(10)}
    assert sum(strengths[rule.antecedent[0]] < 0.5 for rule in found) <= 1 < len(rough) - 20
    assert f"{len(rough) - len(found)} rules were held back" in found.notes[0]
    for name in ("count", "confidence", "lift"):
        held = [
            getattr(rule, f"{name}_low")
            <= getattr(true[rule.antecedent], name)
            <= getattr(rule, f"{name}_high")
            for rule in rough
            if rule.antecedent in true
        ]
        assert sum(held) >= 0.9 * len(held), name

"""Small inputs that trip other miners, from JSON records to the encoded reply."""

import json

import pytest

import miner
from tests.asking import reply_from
from worker import RequestError
from worker.records.decoder import Decoder
from worker.records.fields import Fields

SEVENTY = [f"i{i:02}" for i in range(70)]
NUTS = 'nuts, "salted"'


def ask(transactions, **request):
    """Transactions given as text are baskets of letters, with `-` for an empty one."""
    if isinstance(transactions, str):
        transactions = [list(word.strip("-")) for word in transactions.split()]
    pbv = miner.PBV()
    pbv.extend_columns(Decoder(Fields()).decode([json.dumps(one).encode() for one in transactions]).columns)
    return reply_from({0: pbv.blocks}, request)["results"]


def itemsets(transactions, **request):
    return " ".join(f"{''.join(r['items'])}:{r['count']}" for r in ask(transactions, **request))


def rules(transactions, **request):
    found = ask(transactions, type="rules", **request)
    return {
        "".join([*r["antecedent"], ">", *r["consequent"]]): (r["count"], r["confidence"], r["lift"])
        for r in found
    }


def sequences(*timed_sequences, **request):
    transactions = [
        {"items": list(items), "sequence": f"s{number}", "timestamp": time}
        for number, elements in enumerate(timed_sequences)
        for time, items in (elements.items() if isinstance(elements, dict) else enumerate(elements.split()))
    ]
    return {
        " ".join(map("".join, r["elements"])): r["count"]
        for r in ask(transactions, type="sequences", **request)
    }


def test_seven_hundredths_of_100_is_7():
    assert itemsets("ab " * 7 + "c " * 93, min_support=0.07) == "c:93 ab:7"


def test_the_threshold_may_equal_the_highest_count():
    assert itemsets("a a b", min_count=2) == "a:2"


def test_nothing_frequent_is_an_empty_result():
    assert ask("a a b", min_count=3) == []


def test_a_repeated_item_counts_once():
    assert ask("aab c", min_count=2) == []


def test_an_item_in_every_basket_is_closed():
    assert itemsets("xa xb x", min_count=1) == "x:3 ax:1 bx:1"


def test_equal_baskets_give_one_closed_set():
    assert itemsets("ab ab", min_count=1) == "ab:2"


def test_empty_baskets_count_in_the_total():
    assert ask("a - - -", min_support=0.5) == []


def test_an_integer_is_its_digits_and_zero_is_an_item():
    found = ask([[1, "a", 0], ["1", 0], ["01"]], min_count=1)
    assert [(r["items"], r["count"]) for r in found] == [(["0", "1"], 2), (["01"], 1), (["0", "1", "a"], 1)]


def test_commas_quotes_and_other_scripts_survive():
    found = ask([[NUTS, "牛奶"], [NUTS, "牛奶", "=1+1"]], min_count=1)
    assert [(r["items"], r["count"]) for r in found] == [([NUTS, "牛奶"], 2), (["=1+1", NUTS, "牛奶"], 1)]


def test_ties_at_the_limit_follow_the_documented_order():
    assert itemsets("c b a", limit=1) == "a:1"


def test_max_length_filters_closed_sets():
    assert itemsets("abc abc a d", min_count=2, max_length=2) == "a:3"


def test_max_length_leaves_the_short_frequent_sets():
    assert itemsets("abc abc a d", min_count=2, max_length=2, kind="frequent") == "a:3 b:2 c:2 ab:2 ac:2 bc:2"


def test_exclude_applies_before_closure():
    assert itemsets("abc abc a", min_count=2, exclude=["c"]) == "a:3 ab:2"


def test_maximal_sets_have_no_frequent_superset():
    assert itemsets("abc bcd ad bd abcd abc", min_count=2, kind="maximal") == "abc:3 ad:2 bcd:2"


def test_two_equal_long_baskets_are_one_closed_set_but_too_many_frequent_ones():
    assert [(r["items"], r["count"]) for r in ask([SEVENTY] * 2, min_count=2)] == [(SEVENTY, 2)]
    for request in ({"kind": "frequent", "limit": None}, {"type": "rules", "limit": None}):
        with pytest.raises(RequestError, match="too_many_patterns"):
            ask([SEVENTY] * 2, min_count=1, **request)


def test_a_rule_needs_the_support_of_a_subset_that_is_not_closed():
    assert rules("ab ab a", min_count=2) == {"b>a": (2, 1, 1), "a>b": (2, 2 / 3, 1)}


def test_confidence_exactly_at_the_threshold_passes():
    found = rules("ab ab ab a" + " c" * 6, min_count=1, min_confidence=0.75)
    assert found == {"b>a": (3, 1, 2.5), "a>b": (3, 0.75, 2.5)}


def test_a_consequent_can_be_fixed():
    assert rules("ab ab ac", min_count=1, min_confidence=0.1, consequent=["b"]) == {"a>b": (2, 2 / 3, 1)}


def test_an_item_extension_looks_past_the_first_position():
    assert sequences("c cd", "cd", min_count=2) == {"c": 2, "d": 2, "cd": 2}


def test_closed_sequences_have_no_supersequence_of_their_count():
    assert sequences("a b c", "a b c", "a c", min_count=2, kind="closed") == {"a c": 3, "a b c": 2}


def test_support_counts_sequences_not_occurrences():
    assert sequences("a a a", "a a", min_count=2) == {"a": 2, "a a": 2}


def test_max_gap_tries_the_later_occurrence():
    assert sequences({0: "a", 9: "a", 10: "b"}, min_count=1, max_gap="1s", min_length=2) == {"a b": 1}


def test_compare_recounts_a_set_that_is_closed_on_one_side_only():
    halves = {"interval": {"from_transaction": 3}, "baseline": {"to_transaction": 3}}
    found = ask("a a ab ab ab ab", type="compare", min_count=1, **halves)
    assert [("".join(r["items"]), r["count"], r["baseline_count"]) for r in found] == [
        ("ab", 3, 1),
        ("a", 3, 3),
    ]

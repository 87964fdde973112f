import random

import pyarrow as pa
import pytest

from worker.engine import requests
from worker.engine.answer import Answer
from worker.serving.watch_changes import LEAST_PATIENCE, Changes, relaxed

A = b'{"items":["a"]}'


def answer(present, type="itemsets", **columns):
    rows = {"items": [["a"]], "count": [5], **{name: [value] for name, value in columns.items()}}
    return Answer({"type": type}, pa.table(rows).slice(0, int(present)))


def history(answers):
    changes, seen = Changes(), ""
    for one in answers:
        changes.advance(*one if isinstance(one, tuple) else [one])
        seen += "a" if changes.reported == [A] else "-"
    return seen


def test_a_pattern_enters_at_once_and_leaves_after_a_few_ticks():
    assert history(map(answer, [0, 1, 1, 0, 0, 0, 0])) == "-aa" + "a" * (LEAST_PATIENCE - 1) + "--"


def test_a_pattern_just_under_its_threshold_stays_but_does_not_enter():
    just_under = answer(False), answer(True)
    assert history([just_under, answer(True), *[just_under] * 100]) == "-" + "a" * 101


@pytest.mark.parametrize("seed", range(10))
def test_a_pattern_that_comes_and_goes_by_chance_leaves_once_at_most(seed):
    coin = random.Random(seed)
    assert history(answer(coin.random() < 0.5) for _ in range(300)).count("a-") <= 1


def test_a_barely_significant_result_stays_but_does_not_enter():
    answers = [answer(True, "compare", p_value=p) for p in (0.01, 1e-9, *[0.04] * 5)]
    assert history(answers) == "-aaaaaa"
    assert Changes().only_reported(answers[0]).table.num_rows == 0


def test_a_set_that_is_counted_is_reported_while_it_occurs():
    assert history(answer(True, "support", count=count) for count in (0, 2, 0, 0, 0)) == "-aaa-"


def test_every_threshold_is_relaxed():
    fields = {"type": "rules", "min_count": 10, "min_confidence": 0.5, "min_lift": 2, "limit": 7}
    lower = {"min_count": 8, "min_confidence": 0.4, "min_lift": 1.8, "limit": 14}
    assert relaxed(requests.convert(fields)) == requests.convert(fields | lower)

"""What questions take, what they give, and what they say when they find nothing."""

from datetime import UTC, datetime, timedelta
from itertools import groupby
from zoneinfo import ZoneInfo

import msgspec
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import miner
from miner.store.baskets import columns_of
from tests.miner.strategies import related


def visits(**budget):
    pbv = miner.PBV(**budget)
    baskets = [sorted(one | {"牛奶"}) for one in related(3, 600)]
    pbv.extend(baskets, timestamps=range(0, 600_000, 1000), sequences=[n // 3 for n in range(600)])
    return pbv


QUESTIONS = {
    "itemsets": lambda pbv: miner.itemsets(pbv, limit=30),
    "sequences": lambda pbv: miner.sequences(pbv, limit=90),
    "rules": lambda pbv: miner.rules(pbv, min_count=50),
    "pruned rules": lambda pbv: miner.rules(pbv, accuracy="rough"),
    "support": lambda pbv: miner.support(pbv, [["a", "b"], ["z"]], step="2d"),
    "compare": lambda pbv: miner.compare(pbv.window(-20), min_count=1, accuracy="rough"),
    "recommend": lambda pbv: miner.recommend(pbv, ["a"]),
    "funnel": lambda pbv: miner.funnel(pbv, ["a", ["b", "c"], "z", "a"]),
}


@pytest.mark.parametrize("max_columns", [None, 512])
@pytest.mark.parametrize("question", QUESTIONS)
def test_arrow_pandas_and_objects_agree(question, max_columns):
    found = QUESTIONS[question](visits(max_columns=max_columns))
    table, frame = found.to_arrow(), found.to_pandas()
    table.validate(full=True)
    rows = msgspec.json.encode(list(found)).replace(b'"since"', b'"from"').replace(b'"until"', b'"to"')
    expected = [{name: row[name] for name in table.column_names} for row in msgspec.json.decode(rows)]
    assert expected and msgspec.json.decode(msgspec.json.encode(table.to_pylist())) == expected
    assert frame["count_high"].tolist() == found.columns()["count_high"]
    assert ("p_value" in table.column_names) == (question == "pruned rules")


@pytest.mark.parametrize("size", [15, 16, 31, 32, 255, 256, 65_536])
def test_baskets_and_names_of_every_size_are_read_whole(size):
    names = ["", "\0", "é" * (size // 2) + "x" * (size % 2), *map(str, range(size - 3))]
    columns = columns_of([names, [], names[::-1]])
    assert columns.bounds.tolist() == [0, size, size, 2 * size]
    assert columns.names.decode(columns.items) == names + names[::-1]


def test_an_empty_answer_has_the_same_columns():
    schema, nothing = miner.rules(visits()).to_arrow().schema, {"where": {"items": "z"}}
    assert miner.rules([]).to_arrow().schema == schema
    assert miner.rules(visits(max_columns=512), **nothing).to_arrow().schema == schema


def test_text_past_arrows_offsets_comes_in_several_chunks(monkeypatch):
    found = miner.itemsets(visits(), limit=30)
    whole = found.to_arrow()
    monkeypatch.setattr("miner.questions.columns._MOST_OFFSET", 40)
    assert found.to_arrow()["items"].num_chunks > 1 and found.to_arrow() == whole


@pytest.mark.parametrize(
    "data",
    [
        [[0, 2], [2]],
        (basket for basket in [{"0", "2"}, {"2"}]),
        pd.Series([["0", "2"], ["2"]]),
        np.array([[1, 0, 1], [0, 0, 1]]),
        pd.DataFrame({"0": [True, False], "1": [False, False], "2": [True, True]}),
    ],
)
def test_baskets_or_a_one_hot_table_serve_as_a_window(data):
    assert [(one.items, one.count) for one in miner.itemsets(data)] == [(("2",), 2), (("0", "2"), 1)]


@pytest.mark.parametrize(
    "data", ["abc", 5, None, [[1, 0, 1], [0, 0, 1]], pd.DataFrame({"sku": ["a"], "order": [7]})]
)
def test_other_data_is_refused_with_what_was_expected(data):
    with pytest.raises(miner.InvalidInput, match="one-hot"):
        miner.itemsets(data)


@pytest.mark.parametrize(
    ("ask", "note"),
    [
        (lambda pbv: miner.itemsets([]), "Nothing is stored yet"),
        (
            lambda pbv: miner.rules(pbv.window(since="2020-01-01")),
            "600 are stored, from 1970-01-01T00:00:00Z to 1970-01-07T22:23:20Z",
        ),
        (lambda pbv: miner.itemsets(pbv, include=["A "]), "No transaction has 'A '. Did you mean 'a'?"),
        (lambda pbv: miner.rules(pbv, consequent=["B"]), "Did you mean 'b'?"),
        (lambda pbv: miner.sequences(pbv, ends_with=["B"]), "Did you mean 'b'?"),
        (lambda pbv: miner.support(pbv, [["B"]]), "Did you mean 'b'?"),
        (lambda pbv: miner.funnel(pbv, ["a", "B"]), "Did you mean 'b'?"),
        (lambda pbv: miner.recommend(pbv, ["B"]), "Did you mean 'b'?"),
        (lambda pbv: miner.itemsets(pbv, where={"items": "B"}), "Did you mean 'b'?"),
        (lambda pbv: miner.itemsets(pbv, min_count=601), "No item has a count above 600"),
        (lambda pbv: miner.itemsets([list("abc")] * 2, max_length=2), "kind frequent"),
        (lambda pbv: miner.sequences(pbv, min_count=200, min_length=9), "has a count of 200"),
        (lambda pbv: miner.rules(pbv, min_count=5, min_lift=99), "a lift of 99"),
        (lambda pbv: miner.rules(pbv, min_count=5, min_lift=99), "set per to sequence"),
    ],
)
def test_an_empty_answer_says_why(ask, note):
    assert note in " ".join(ask(visits()).notes)


def test_days_follow_the_calendar_of_a_time_zone():
    pbv = miner.PBV()
    times = ["03-27T23:30", "03-28T22:30", "03-28T23:30", "03-29T21:30", "03-29T22:30"]
    pbv.extend([["beer"]] * 5, timestamps=[f"2026-{time}Z" for time in times])
    series = miner.support(pbv, [["beer"]], step="1d", timezone="Europe/Berlin")[0].series
    days = [(p.since.astimezone(ZoneInfo("Europe/Berlin")).isoformat()[8:16], p.count) for p in series]
    assert days == [("28T00:00", 2), ("29T00:00", 2), ("30T00:00", 1)]
    assert series[1].until - series[1].since == timedelta(hours=23)


PERIODS = {
    "1d": lambda day: day.toordinal(),
    "1w": lambda day: day.isocalendar()[:2],
    "1mo": lambda day: (day.year, day.month),
    "3mo": lambda day: (day.year, (day.month - 1) // 3),
}
# Among them, a midnight that is skipped, a day that is skipped, and a shift of half an hour.
ZONES = ["UTC", "America/Sao_Paulo", "Pacific/Apia", "Australia/Lord_Howe", "America/Havana"]


@settings(max_examples=100)
@given(
    st.lists(st.integers(0, 24 * 200), min_size=1),
    st.sampled_from(sorted(PERIODS)),
    st.sampled_from(ZONES),
    st.booleans(),
)
def test_calendar_steps_equal_brute_force(hours, step, zone, is_bounded):
    times = [datetime(2011, 9, 1, tzinfo=UTC) + timedelta(hours=hour) for hour in sorted(hours)]
    pbv = miner.PBV()
    pbv.extend([["a"]] * len(times), timestamps=times)
    window = pbv.window(since=times[0], until=times[-1] + timedelta(hours=1)) if is_bounded else pbv.window()
    series = miner.support(window, [["a"]], step=step, timezone=zone)[0].series

    def period(time):
        return PERIODS[step](time.astimezone(ZoneInfo(zone)))

    expected = [(key, len(list(some))) for key, some in groupby(times, period)]
    assert [(period(point.since), point.count) for point in series if point.count] == expected
    assert all(period(point.since) == period(point.until - timedelta(seconds=1)) for point in series)


def test_a_stray_time_does_not_swamp_a_calendar():
    pbv = miner.PBV()
    pbv.extend([["a"]] * 3, timestamps=["0001-01-01", "2026-02-01", "9999-12-31T23:00"])
    for step in ("1mo", "1d"):
        found = miner.support(pbv, [["a"]], step=step, timezone="Asia/Tokyo")
        assert [point.count for point in found[0].series] == [1, 1, 1] and found.to_arrow().num_rows == 1


@pytest.mark.parametrize(
    "options", [{"timezone": "Mars/Base"}, {"timezone": "../x"}, {"timezone": "Europe"}, {"step": "0mo"}]
)
def test_a_bad_step_or_time_zone_is_named(options):
    with pytest.raises(miner.InvalidInput, match=next(iter(options))):
        miner.support([["a"]], [["a"]], **{"step": "1d"} | options)

import random
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from miner import InvalidInput
from miner.durations import parse_duration
from miner.store.names import Names
from miner.store.time_columns import NO_TIME, each_time, parse_times, times_of_texts
from miner.times import parse_time

MIDNIGHT = 1_798_848_000  # 2027-01-02


@pytest.mark.parametrize(
    "value",
    [
        *(MIDNIGHT * 1000**power for power in range(4)),
        float(MIDNIGHT),
        str(MIDNIGHT),
        "2027-01-02",
        "20270102",
        20270102000000,
        "20270102000000",
        "2027.01.02",
        "2027/1/2 0:00",
        "2027-01-02-00.00.00.000000",
        "Sat, 2 Jan 2027 12:00 AM",
        pd.Timestamp("2027-01-02 01:00", tz="Europe/Berlin"),
        "2027-01-02T00:00:00Z",
        "2027-01-02t00:00:00.000000000z",
        "2027-01-02 01:00+01:00",
        date(2027, 1, 2),
        datetime(2027, 1, 2),
        datetime(2027, 1, 2, tzinfo=UTC),
        np.datetime64("2027-01-02", "ns"),
    ],
)
def test_every_spelling_gives_the_same_time(value):
    assert parse_time(value) == MIDNIGHT * 10**6
    assert parse_times([value, value]).tolist() == [MIDNIGHT * 10**6] * 2


OFFSETS = st.none() | st.integers(-1439, 1439).map(lambda minutes: timezone(timedelta(minutes=minutes)))
NUMBERS = st.integers(0, 10**13) | st.integers(-(10**10), 10**19) | st.floats(0, 1e10) | st.floats()
TEXTS = st.datetimes(timezones=OFFSETS).map(datetime.isoformat) | st.sampled_from(
    ["20270102111", "1798848000"]
)


@given(st.lists(NUMBERS, max_size=3) | st.lists(TEXTS, max_size=3))
@example(["0001-01-01T00:00:00+01:00"])
def test_a_time_is_the_same_whatever_it_is_read_with(values):
    try:
        expected = list(map(parse_time, values))
    except InvalidInput:
        with pytest.raises(InvalidInput):
            parse_times(values)
    else:
        assert parse_times(values).tolist() == expected


def test_the_kernel_reads_a_text_as_parse_time_does():
    rng = random.Random(0)
    seeds = ["2024-02-29T23:59:59.123456789+01:30", "1900-02-28 09:05Z", "2005-06-03-15.42.50.675872"]
    seeds += ["2027/12/31 10:00:00,5-0800", "20270102093000", "1798848000.1234567", "1798848000123456789"]
    texts = []
    for _ in range(20_000):
        text = rng.choice(seeds)
        for _ in range(rng.randrange(3)):
            place = rng.randrange(len(text))
            text = text[:place] + rng.choice([*"0123456789" * 2, *"-:. TZ+", ""]) + text[place + 1 :]
        texts.append(text[: rng.choice([10, 16, 19, 99, 99, 99])])
    found = times_of_texts(Names.of(texts), None)
    read = np.flatnonzero(found != NO_TIME).tolist()
    assert len(read) > 10_000
    assert [texts[place] for place in read if each_time([texts[place]], parse_time) != found[place]] == []


@pytest.mark.parametrize(
    "value",
    ["31/01/2027", "02/01/2027", "", True, None, float("nan"), 10**30, np.datetime64("NaT"), pd.NaT, []],
)
def test_what_is_not_a_time_is_refused(value):
    with pytest.raises(InvalidInput, match="is not a time"):
        parse_times([value])


@pytest.mark.parametrize("value", ["90m", "1h30m", "1.5h", "1h 30m", "5400", 5400, timedelta(minutes=90)])
def test_every_spelling_gives_the_same_duration(value):
    assert parse_duration(value, "last") == 5400 * 10**6


@pytest.mark.parametrize("value", ["", "1 month", "1M", "-1h", -1, "h", "9" * 18 + "w"])
def test_a_bad_duration_names_its_field(value):
    with pytest.raises(InvalidInput, match="last must be a duration"):
        parse_duration(value, "last")

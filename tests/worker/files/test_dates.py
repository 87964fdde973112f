from typing import Any

import pytest

from tests.worker.files.helpers import read, refusal


def table(*times: str) -> str:
    return "order;date;item\n" + "".join(f"{number};{time};tea\n" for number, time in enumerate(times))


def times_of(*times: str, **flags: Any) -> list[str] | None:
    return read(table(*times), time_column="date", **flags).times


@pytest.mark.parametrize(
    "spelled",
    [
        ("2024-01-31T15:04:00", "2024-02-01T00:00:00"),
        ("2024-01-31 15:04", "2024-02-01"),
        ("2024-01-31T15:04:00Z", "2024-02-01T01:00:00+01:00"),
        ("2024-01-31 15:04:00 UTC", "2024-01-31 19:00:00 -0500"),
        ("2024/01/31 15:04", "2024/2/1"),
        ("31/01/2024 15:04", "01/02/2024 0:00"),
        ("31.01.2024, 15:04:00", "1.2.2024"),
        ("1/31/2024 3:04 PM", "2/1/2024 12:00 am"),
        ("1/31/24 15:04", "2/1/24"),
        ("31 Jan 2024 15:04", "01-FEB-24"),
        ("January 31st, 2024 3:04 p.m.", "Thu, 1 February 2024"),
        ("2024-01-31-15.04.00.000000", "2024.02.01"),
        ("20240131T150400Z", "20240201"),
        ("20240131150400", "20240201"),
        ("1706713440", "1706745600000"),
        ("1706713440.0", "1706745600.0"),
    ],
)
def test_common_spellings_give_the_same_times(spelled: tuple[str, str]) -> None:
    assert times_of(*spelled) == ["2024-01-31T15:04:00", "2024-02-01T00:00:00"]


def test_fractions_of_a_second_are_kept() -> None:
    assert times_of("2024-01-31T15:04:00.25") == ["2024-01-31T15:04:00.250000"]


@pytest.mark.parametrize("time", ["01/02/2024", "1.2.2024", "21-07-15", "45323"])
def test_a_column_with_two_readings_needs_the_flag(time: str) -> None:
    message = refusal(table(time), time_column="date")
    assert message.startswith(f"Line 2: '{time}'")
    assert "--time-format" in message


@pytest.mark.parametrize(
    ("time", "time_format"),
    [
        ("01/02/2024", "day-first"),
        ("02/01/2024", "month-first"),
        ("24-02-01", "year-first"),
        ("45323", "spreadsheet"),
        ("1706745600", "epoch"),
        ("01022024", "%d%m%Y"),
    ],
)
def test_the_flag_settles_it(time: str, time_format: str) -> None:
    assert times_of(time, time_format=time_format) == ["2024-02-01T00:00:00"]


def test_the_fraction_of_a_spreadsheets_day_is_its_time() -> None:
    assert times_of("45323.5", "45323,75", time_format="spreadsheet") == [
        "2024-02-01T12:00:00",
        "2024-02-01T18:00:00",
    ]


def test_a_date_that_reads_the_same_both_ways_needs_no_flag() -> None:
    assert times_of("02/02/2024") == ["2024-02-02T00:00:00"]


def test_one_late_value_decides_the_order_of_all() -> None:
    found = read(table(*["01/02/2024"] * 1500, "13/02/2024"))
    assert found.times and found.times[0] == "2024-02-01T00:00:00"
    assert "day-first" in found.notes


@pytest.mark.parametrize("bad", ["01/31/2024", "30/02/2024", "soon", "31/01/2024 25:00", "45323", ""])
def test_a_value_that_does_not_fit_the_others_is_reported_with_its_line(bad: str) -> None:
    assert refusal(table("31/01/2024", "30/01/2024", bad), time_column="date").startswith("Line 4")


def test_a_column_that_a_spreadsheet_half_converted_is_refused() -> None:
    assert "swapped" in refusal(table("21/07/2015", "2015-05-01"), time_column="date")


def test_unclear_times_that_nobody_asked_for_are_left_out_with_a_note() -> None:
    found = read(table("01/02/2024"))
    assert found.times is None
    assert "Read no times" in found.notes
    assert "--time-format day-first" in found.notes


def test_a_sequence_is_never_ordered_by_unclear_times() -> None:
    assert "--time-format" in refusal(table("01/02/2024"), sequence_column="order")


def test_an_empty_name_turns_times_off() -> None:
    assert read(table("2024-01-31"), time_column="").times is None


def test_a_date_and_a_time_of_day_in_two_columns_are_joined() -> None:
    assert read("Date,Time,Transaction,Item\n2016-10-30,9:58:11,1,tea\n").times == ["2016-10-30T09:58:11"]


@pytest.mark.parametrize("time_format", ["dd/mm/yyyy", "%Y", "%Q", "%d%d", "spreadsheet"])
def test_a_wrong_format_names_the_flag(time_format: str) -> None:
    assert "--time-format" in refusal(table("20240131"), time_format=time_format)

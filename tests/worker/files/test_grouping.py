import pytest

from schemas.limits import MAX_BASKET_ITEMS, MAX_ITEM_BYTES
from tests.worker.files.helpers import read, refusal

VISITS = """Member_number,Date,itemDescription
18,21-07-2015,tea
25,05-01-2015,milk
18,03-02-2015,jam
18,21-07-2015,milk
"""
INVOICES = """InvoiceNo,StockCode,Description,InvoiceDate,CustomerID
007,85A,HEART,2010-12-01 08:26:00,17850.0
7,71,LANTERN,2010-12-01 08:28:00,17850
007,71,LANTERN ,2010-12-01 08:25:00,
C9,22,,2010-12-01 09:00:00,
10,85A,HEART,2010-12-01 09:30:00,NULL
"""


def test_unclear_columns_are_listed_with_the_flags_to_pass() -> None:
    message = refusal(VISITS)
    assert "'Member_number', 'Date', 'itemDescription'" in message
    assert "--basket-column Member_number --basket-column Date" in message
    assert "--item-column StockCode or --item-column Description" in refusal(INVOICES)


@pytest.mark.parametrize("baskets", [("Member_number", "Date"), ("member number", "DATE"), ("1", "2"), ()])
def test_a_basket_may_be_a_customer_on_a_day(baskets: tuple[str, ...]) -> None:
    found = read(VISITS, basket_columns=baskets, sequence_column="Member_number")
    assert found.baskets == [["milk", "tea"], ["milk"], ["jam"]]
    assert found.times == ["2015-07-21T00:00:00", "2015-01-05T00:00:00", "2015-02-03T00:00:00"]
    assert found.keys == ["18", "25", "18"]


def test_two_spellings_of_a_day_are_one_basket() -> None:
    found = read(VISITS + "18,21/7/2015,eggs\n", basket_columns=("Member_number", "Date"))
    assert found.baskets[0] == ["eggs", "milk", "tea"]


def test_ids_stay_text_and_baskets_without_a_customer_or_an_item_count() -> None:
    found = read(INVOICES, item_column="Description", sequence_column="CustomerID")
    assert found.baskets == [["HEART", "LANTERN"], ["LANTERN"], [], ["HEART"]]
    assert found.keys == ["17850", "17850", None, None]
    assert found.times and found.times[0] == "2010-12-01T08:25:00"
    assert "1 basket without items" in found.notes


def test_a_point_zero_is_dropped_only_among_whole_numbers() -> None:
    assert read("order,item\n1,5.0\n1.0,5\n1,6.0\n").baskets == [["5", "6"]]
    assert read("order,item\n1,5.0\n1,5.1\n1,5\n").baskets == [["5", "5.0", "5.1"]]


def test_a_point_that_may_mark_thousands_stays() -> None:
    assert read("order,item\n1,tea\n1.000,jam\n").baskets == [["tea"], ["jam"]]


def test_columns_go_by_number_in_a_file_without_a_header() -> None:
    flags = {"basket_columns": ("1",), "item_column": "2"}
    expected = [["jam", "tea"], ["tea"]]
    assert read("1,tea\n1,jam\n2,tea\n", **flags).baskets == expected
    assert read("Bon,Ware\n1,tea\n1,jam\n2,tea\n", **flags).baskets == expected


def test_a_header_in_any_language_is_found_by_the_flags() -> None:
    text = "Umsätze Januar\n\nBon;Ware\n1;Tee\n1;Käse\n"
    assert read(text, basket_columns=("bon",), item_column="WARE").baskets == [["Käse", "Tee"]]


def test_an_unknown_column_lists_the_known_ones() -> None:
    message = refusal(VISITS, basket_columns=("Date",), item_column="product")
    assert "--item-column 'product'" in message
    assert "'itemDescription'" in message


@pytest.mark.parametrize("filler", [2, 1500])
@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (",tea,ann", "no value in 'order'"),
        ("2,tea, green,ann", "beyond the header's 3 columns"),
        ("2", "ends after column 1"),
        ('2,tea,"ann', "not valid CSV"),
        ("1,tea,bob", "same basket"),
        ("5.36E+12,tea,ann", "rounded"),
        ("2,#REF!,ann", "spreadsheet's error"),
        (f"2,{'x' * (MAX_ITEM_BYTES + 1)},ann", "longer than"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_row_is_reported_with_its_line(row: str, expected: str, filler: int) -> None:
    text = "Report\norder,item,customer\n\n" + "1,milk,ann\n" * filler + f"{row}\n3,jam,eve\n"
    message = refusal(text, sequence_column="customer")
    assert message.startswith(f"Line {filler + 4}")
    assert expected in message
    assert len(message) < 300


def test_line_numbers_count_the_breaks_inside_cells() -> None:
    assert refusal('order,item\n1,"two\nlines"\n,tea\n').startswith("Line 4")


def test_a_header_may_span_lines() -> None:
    assert read('"order\nid",item\n1,tea\n1,jam\n').baskets == [["jam", "tea"]]


def test_a_basket_must_fit_a_record() -> None:
    crowded = "".join(f"1,i{number}\n" for number in range(MAX_BASKET_ITEMS + 1))
    heavy = "".join(f"1,{number:x>1000}\n" for number in range(1000))
    assert "10,001 items" in refusal("order,item\n" + crowded)
    assert "limit for a record" in refusal("order,item\n" + heavy)


def test_an_item_column_that_is_empty_throughout_is_refused() -> None:
    assert "No row has an item" in refusal("order,item\n1,\n2,\n")


def test_basket_numbers_that_recur_on_another_day_are_pointed_out() -> None:
    assert "add --basket-column 'date'" in read("order,date,item\n1,2024-01-01,a\n1,2024-01-02,b\n").notes


def test_a_sequence_needs_to_know_which_of_two_times_orders_it() -> None:
    text = "order,user,order date,invoice date,item\n1,ann,2024-01-01,2024-01-05,tea\n"
    assert "--time-column" in refusal(text, sequence_column="user")


def test_records_do_not_depend_on_how_they_are_batched() -> None:
    rows = "".join(f"{row // 2},{1_700_000_000 + row},u{row // 6},i{row % 7}\n" for row in range(40_000))
    found = read("order,timestamp,sequence,item\n" + rows)
    assert (len(found.baskets), found.baskets[-1], found.keys[-1]) == (20_000, ["i0", "i1"], "u6666")

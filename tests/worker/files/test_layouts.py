import csv
import gzip
import io
from collections.abc import Callable

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.worker.files.helpers import BASKETS, read, refusal
from worker.errors import UsageError

TABLES = {
    "ragged": "milk,bread\nmilk\neggs,café,milk\nbread,eggs\n",
    "padded": "milk,bread,\nmilk,,\neggs,café,milk\nbread,eggs,\n",
    "padded by R": "milk,bread,NA\nmilk,NA,NA\neggs,café,milk\nbread,eggs,NA\n",
    "numbered": "item1,item2,item3\nmilk,bread,\nmilk,,\neggs,café,milk\nbread,eggs,\n",
    "numbered with id": "Order,Item 1,Item 2,Item 3\n1,milk,bread\n2,milk\n3,eggs,café,milk\n4,bread,eggs\n",
    "pandas": ",0,1,2\n0,milk,bread,\n1,milk,,\n2,eggs,café,milk\n3,bread,eggs,\n",
    "one heading": "Items\nmilk,bread\nmilk\neggs,café,milk\nbread,eggs\n",
    "long": "order_id,item\n1,milk\n2,milk\n3,eggs\n1,bread\n4,bread\n3,café\n3,milk\n4,eggs\n1,milk\n",
    "long with marks": (
        "qty,gift,product,order\n1,no,milk,1\n1,no,bread,1\n1,no,milk,2\n1,no,eggs,3\n1,yes,café,3\n"
        "1,no,milk,3\n1,no,bread,4\n1,no,eggs,4\n"
    ),
    "onehot": "milk,bread,eggs,café\n1,1,0,0\n1,0,0,0\n1,0,1,1\n0,1,1,0\n",
    "onehot with id": "id,milk,bread,eggs,café\n7,yes,yes,no,no\n8,yes,no,no,no\n9,Y,N,Y,Y\n10,N,Y,Y,N\n",
    "onehot by pandas": (
        ",milk,bread,eggs,café\n0,True,True,False,False\n1,True,False,False,False\n"
        "2,True,False,True,True\n3,False,True,True,False\n"
    ),
    "onehot with crosses": "milk,bread,eggs,café\nx,x,,\nx,,,\nx,,x,x\n,x,x,\n",
}


def quote_all(text: str) -> str:
    out = io.StringIO()
    csv.writer(out, quoting=csv.QUOTE_ALL).writerows(csv.reader(text.splitlines()))
    return out.getvalue()


SAVED: dict[str, Callable[[str], str | bytes]] = {
    "clean": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";"),
    "tabs": lambda text: text.replace(",", "\t"),
    "separator line": lambda text: "sep=;\n" + text.replace(",", ";"),
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "empty rows": lambda text: "\n" + text.replace("\n", "\n\n  \n,,\n"),
    "spaces": lambda text: text.replace(",", " ,\xa0"),
    "quotes": quote_all,
    "quotes after spaces": lambda text: quote_all(text).replace(",", ", "),
    "last column empty": lambda text: text.replace("\n", ",\n"),
    "decomposed accents": lambda text: text.replace("é", "e\u0301"),
    "gzip": lambda text: gzip.compress(text.encode()),
}
HEADED = ["numbered", "numbered with id", "long", "onehot", "onehot with id"]


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("layout", TABLES)
def test_the_same_baskets_come_from_every_layout_however_it_is_saved(layout: str, saved: str) -> None:
    assert read(SAVED[saved](TABLES[layout])).baskets == BASKETS


@pytest.mark.parametrize("title", ["Sales report\n\n", "Exported,2024-01-31\nShop,North\n", "Orders,,,\n"])
@pytest.mark.parametrize("layout", HEADED)
def test_a_title_above_the_header_is_skipped(layout: str, title: str) -> None:
    assert read(title + TABLES[layout]).baskets == BASKETS


@pytest.mark.parametrize("layout", HEADED)
def test_a_repeated_header_and_a_row_of_totals_are_left_out_with_a_note(layout: str) -> None:
    found = read(TABLES[layout] + TABLES[layout].partition("\n")[0] + "\nTotal,3\n")
    assert found.baskets == BASKETS
    assert "Left out 2 rows" in found.notes


def test_a_last_basket_of_one_item_is_no_row_of_totals() -> None:
    assert read(TABLES["ragged"] + "Total\n").baskets == [*BASKETS, ["Total"]]


@pytest.mark.parametrize("layout", ["numbered with id", "long", "onehot"])
def test_a_row_of_units_is_named(layout: str) -> None:
    header, _, rows = TABLES[layout].partition("\n")
    assert "header" in refusal(f"{header}\n{','.join('-' * (header.count(',') + 1))}\n{rows}")


@pytest.mark.parametrize(
    "text",
    [
        "Bestellung;Artikel\n1;Milch\n1;Brot\n2;Milch\n",
        "Bestellung;Artikel;Kunde\nA;Milch;Uwe\nA;Brot\nB;Milch\n",
        "1,milk\n1,bread\n2,milk\n",
        "ann,milk\nann,bread\nbob,milk\n",
        "1,2\n1,3\n2,3\n3,1\n",
        "1 2\n1 3\n2 3\n3 1\n",
        "T1,milk,bread\nT2,milk\nT3,eggs,bread,tea\n",
        "1,2,3\n2,3\n3,1,2,4\n4,1\n",
        "milk,bread,eggs\n2,0,3\n0,5,7\n4,4,0\n",
        "1,0,1\n0,1,1\n1,1,0\n",
        "milk,bread,eggs\nmilk,,eggs\n,,eggs\nmilk,,eggs\n",
        "Sales report\nmilk,bread\nmilk\nbread,eggs,milk\n",
        "first,second,third\nmilk,bread\nmilk\nbread,eggs,milk\n",
        "milk,bread,eggs\n",
        "0,1,2\n5,1,\n2,,\n1,5,2\n",
        '"milk,bread"\n"milk"\n',
        'order,items\n1,"milk,bread"\n2,"milk,eggs"\n3,tea\n',
        "id,items\n1,milk,bread\n2,milk\n",
    ],
)
def test_a_file_with_another_likely_reading_is_not_taken_for_baskets(text: str) -> None:
    assert "--input-format" in refusal(text)


@pytest.mark.parametrize(
    "text",
    [
        "a,b\nb,c\na,c\n",
        "a,b,c\na,b\na,c\nb\n",
        "item1,item2\nitem2,item3,item1\nitem1\n",
        "ticket,popcorn\npopcorn\ncola,ticket,popcorn\n",
        "3,1,2\n1,2\n2\n1,3,4,5\n",
        "007,7\n7\n07,007,7\n",
        "NA,null\nnull\nNone,NA,tea\n",
    ],
)
def test_plain_baskets_need_no_flag_whatever_the_items_are_called(text: str) -> None:
    assert read(text).baskets == [sorted(line.split(",")) for line in text.split()]


def test_the_flag_settles_a_doubt_and_a_note_remains() -> None:
    found = read("tea,jam\nmilk,bread\nmilk\n", layout="baskets")
    assert found.baskets == [["jam", "tea"], ["bread", "milk"], ["milk"]]
    assert "line 1" in found.notes


def test_an_id_before_the_items_can_be_left_out() -> None:
    expected = [["bread", "milk"], ["milk"]]
    assert read("T1,milk,bread\nT2,milk\n", layout="baskets", basket_columns=("1",)).baskets == expected
    assert read("id,items\n1,milk,bread\n2,milk\n", layout="baskets").baskets == expected


def test_two_possible_delimiters_need_the_flag() -> None:
    text = "milk, whole;bread\nbread\nbread;milk, whole;tea\n"
    assert "--delimiter" in refusal(text)
    assert read(text, delimiter=";").baskets[0] == ["bread", "milk, whole"]


def test_a_header_shows_the_delimiter() -> None:
    assert read("order;item;price\n1;milk, whole;1,20\n1;tea;2,50\n").baskets == [["milk, whole", "tea"]]
    assert read("order,item,kind\n1,milk,a|b\n1,tea,a|c\n").baskets == [["milk", "tea"]]


def test_quoted_cells_keep_commas_quotes_and_line_breaks() -> None:
    text = 'order,item\n1,"a, b"\n1,"7"" nail"\n1,"two\nlines"\n1,back\\slash\n'
    assert read(text).baskets == [['7" nail', "a, b", "back\\slash", "two\nlines"]]


def test_items_that_look_alike_stay_apart_and_are_pointed_out() -> None:
    found = read("order,item\n1,milk\n1,Milk\n")
    assert found.baskets == [["Milk", "milk"]]
    assert "'milk' and 'Milk'" in found.notes


def test_a_one_hot_row_of_zeros_is_an_empty_basket() -> None:
    assert read("milk,tea\n1,0\n0,0\n1,1\n").baskets == [["milk"], [], ["milk", "tea"]]


def test_a_one_hot_table_may_hold_quantities_and_other_columns_once_the_format_is_stated() -> None:
    text = "Bon,milk,tea,shop\n501,2,0,north\n502,0,1,north\n503,1,3,south\n"
    assert "--input-format onehot" in refusal(text)
    found = read(text, layout="onehot")
    assert found.baskets == [["milk"], ["tea"], ["milk", "tea"]]
    assert "'Bon', 'shop'" in found.notes


@pytest.mark.parametrize(
    ("rows", "expected"),
    [("1,maybe,0", "Line 6: 'tea' holds 'maybe'"), ("1,0", "Line 6 ends"), ("1,0,0,1", "Line 6 has '1'")],
)
def test_a_bad_one_hot_row_is_reported_with_its_line(rows: str, expected: str) -> None:
    assert expected in refusal("milk,tea,jam\n" + "1,0,1\n" * 4 + rows)


def test_a_one_hot_item_is_named_once() -> None:
    assert "column 3 has a repeated name" in refusal("milk,tea,milk\n1,0,1\n0,1,1\n")


CELLS = ["", " ", "0", "1", "2.0", "x", "milk", "NA", "order", "item", "date", "time", "item1", "item2", "id"]
CELLS += ["sequence", "Total", '"', '"a\nb"', "\x1b[1m", "é", "01/02/2024", "2024-01-31", "9:30", "-1", "a;b"]
COLUMNS = st.sampled_from([None, None, None, "", "1", "2", "3", "order", "item", "date"])


@settings(max_examples=400)
@given(
    rows=st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=6),
    layout=st.sampled_from([None, None, None, "baskets", "long", "onehot", "fimi", "spmf", "jsonl"]),
    columns=st.just((None,) * 4) | st.tuples(COLUMNS, COLUMNS, COLUMNS, COLUMNS),
)
def test_any_table_is_read_or_refused_in_one_line(
    rows: list[list[str]], layout: str | None, columns: tuple[str | None, ...]
) -> None:
    basket, item, time, sequence = columns
    flags = {"item_column": item, "time_column": time, "sequence_column": sequence}
    try:
        read("\n".join(map(",".join, rows)), layout=layout, basket_columns=(basket,) * bool(basket), **flags)
    except UsageError as error:
        assert str(error).isprintable()

"""Files with a record per order line, click or log line."""

import json

import numpy as np
import pytest

from tests.worker.files.helpers import read, refusal
from tests.worker.files.test_formats import parquet
from worker.cli.offline import answer_from_file
from worker.cli.options import FieldOptions
from worker.engine.replies import to_dict
from worker.errors import UsageError
from worker.files.catalog import read_catalog
from worker.files.options import FileOptions
from worker.records.fields import Fields

LINES = [(1, "pen"), (2, "pen"), (1, "ink"), (3, "pad"), (2, "ink"), (2, "pad")]
ORDERS = [["ink", "pen"], ["ink", "pad", "pen"], ["pad"]]
LOG = """Time,Node,Level,Millis
2005-06-03-15.42.50.675872,n1,INFO,12
2005-06-03-15.44.59.000000,n1,FATAL,700
2005-06-03-15.44.59.500000,NULL,NA,NA
2005-06-03-15.45.00.000000,n1,INFO,
"""


def fields(**flags):
    return FieldOptions(**flags).fields()


@pytest.mark.parametrize("form", ["jsonl", "csv", "parquet"])
@pytest.mark.parametrize(
    "flags",
    [
        {"fields": Fields("ware", baskets=("bon",))},
        {"basket_columns": ("bon",), "item_column": "ware"},
    ],
)
def test_paths_and_columns_are_twins_in_every_format(form, flags):
    content = {
        "jsonl": "\n".join(json.dumps({"bon": order, "ware": sku}) for order, sku in LINES),
        "csv": "bon,ware\n" + "".join(f"{order},{sku}\n" for order, sku in LINES),
        "parquet": parquet(bon=[order for order, _ in LINES], ware=[sku for _, sku in LINES]),
    }
    assert read(content[form], f"sample.{form}", **flags).baskets == ORDERS


def test_json_has_dotted_keys_and_null_items():
    found = read('{"a.tags": ["x", null], "e.time": 2.25}', "s.jsonl", fields=Fields("a.tags", "e.time"))
    assert (found.baskets, found.times) == ([["x"]], ["1970-01-01T00:00:02.250000"])
    text = '{"lines": [{"cat": "dairy"}]}\n{"lines": [{"cat": null}]}'
    assert read(text, "s.jsonl", fields=Fields("lines.cat")).baskets == [["dairy"], []]


def test_a_path_that_no_record_has_is_refused():
    assert "'tiem' (--timestamp-field)" in refusal('{"items": [], "time": 1}', "s.jsonl", time_column="tiem")


def test_the_sequence_is_not_taken_for_the_basket_too():
    text = "session_id,time,item\ns1,2026-01-01 10:00,a\ns1,2026-01-01 10:01,b\ns2,2026-01-01 11:00,a\n"
    assert read(text).baskets == [["a", "b"], ["a"]]
    assert read(text, sequence_column="session_id").baskets == [["a"], ["b"], ["a"]]
    assert read(text, sequence_column="session_id", time_column="").baskets == [["a"], ["b"], ["a"]]


def test_rows_of_one_time_are_one_element_unless_their_order_is_kept():
    text = "user_id,timestamp,event\nu1,2026-05-04 10:00,pay\nu1,2026-05-04 10:00,cart\nu2,2026-05-04,pay\n"
    joined = read(text, sequence_column="user_id")
    assert joined.baskets == [["cart", "pay"], ["pay"]]
    assert "Joined 2 rows" in joined.notes and "--basket-column ''" in joined.notes
    assert read(text, sequence_column="user_id", basket_columns=("",)).baskets == [["pay"], ["cart"], ["pay"]]


def test_log_lines_have_fields_and_bins_and_no_items():
    found = read(LOG, item_column="", fields=fields(field=["level=Level", "ms=4"], bins=["ms=100,500"]))
    assert found.baskets == [
        ["level=INFO", "ms=<100"],
        ["level=FATAL", "ms=>=500"],
        ["level=NA"],
        ["level=INFO"],
    ]
    assert found.times[0] == "2005-06-03T15:42:50.675872"


@pytest.mark.parametrize(
    ("baskets", "expected"),
    [(("Node",), [["FATAL", "INFO"], ["NA"], ["INFO"]]), ((), [["FATAL", "INFO", "NA"], ["INFO"]])],
)
def test_a_window_of_the_clock_divides_baskets(baskets, expected):
    assert (
        read(LOG, item_column="Level", basket_columns=baskets, fields=fields(basket_window="5m")).baskets
        == expected
    )


def test_a_field_is_no_item_in_any_layout():
    for text in ("shop,milk,tea\nnorth,1,0\nsouth,0,1\n", "shop,item1,item2\nnorth,milk\nsouth,,tea\n"):
        assert read(text, fields=fields(field=["shop"])).baskets == [
            ["milk", "shop=north"],
            ["shop=south", "tea"],
        ]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ({"field": ["Level"], "bins": ["Level=1"]}, "Line 2 has 'INFO' in 'Level'"),
        ({"field": ["Level", "host"]}, "--field 'host' is not a column"),
        ({}, "Add a --field"),
    ],
)
def test_a_field_that_does_not_fit_is_refused(flags, expected):
    assert expected in refusal(LOG, item_column="", fields=fields(**flags))


def catalog(tmp_path, text, **flags):
    (path := tmp_path / "products.csv").write_text(text)
    items, columns = read_catalog(fields(catalog=path, **flags))
    return {name: one.decode(np.arange(items.size)) for name, one in ({"": items} | dict(columns)).items()}


def test_a_catalog_gives_each_item_its_values(tmp_path):
    text = "Products\n\nsku;kind;price\n007;pen, blue;2,5\n7.0;;NA\n\n8;ink;10\n"
    expected = {"": ["007", "7", "8"], "kind": ["pen, blue", "", "ink"], "price": ["<10", "", ">=10"]}
    assert catalog(tmp_path, text, bins=["price=10"]) == expected


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("sku,kind\na,x\nb,y\na,x\n", {}, "Line 4 repeats the item 'a'"),
        ("sku,price\na,1\nb,low\n", {"bins": ["price=5"]}, "Line 3 has 'low'"),
        ("sku,price\na,1\n", {"bins": ["cost=5"]}, "bins for 'cost'"),
        ("sku,kind\na,x\nb,y\nc,y,z\n", {}, "Line 4 has 'z' beyond"),
        ("sku,kind\na,x\n", {"field": ["kind"]}, "named 'kind'"),
        ("sku,items\na,x\n", {}, "cannot name a field"),
        ("1,pen\n2,ink\n", {}, "Add a header"),
        ("sku;price\na;1,200\n", {"bins": ["price=5"]}, "Line 2 has '1,200'"),
        ("sku\na\n", {}, "at least one more column"),
    ],
)
def test_a_bad_catalog_is_refused(tmp_path, text, flags, expected):
    with pytest.raises(UsageError, match=f"--catalog 'products.csv': .*{expected}"):
        catalog(tmp_path, text, **flags)


def answer(tmp_path, text, request, name="sample.csv", **flags):
    (path := tmp_path / name).write_text(text)
    results = to_dict(answer_from_file(path, FileOptions(**flags), request))["results"]
    return {str(one.get("items") or one["elements"]): one["count"] for one in results}


def test_lines_are_mined_as_orders_by_their_catalog_too(tmp_path):
    text = "\n".join(json.dumps({"order": order, "sku": sku}) for order, sku in LINES)
    (path := tmp_path / "kinds.csv").write_text("sku,kind\npen,writing\nink,writing\npad,paper\n")
    flags = {"name": "s.jsonl", "fields": fields(items_field="sku", basket_field=["order"], catalog=path)}
    assert answer(tmp_path, text, {"min_count": 2}, **flags) == {"['pad']": 2, "['ink', 'pen']": 2}
    found = answer(tmp_path, text, {"min_count": 1, "over": ["kind"], "min_length": 2}, **flags)
    assert found == {"['paper', 'writing']": 1}


def test_a_tables_baskets_are_numbered_and_are_whole_over_several_times(tmp_path):
    text = "order,item\n" + "".join(f"{order},{sku}\n" for order, sku in LINES)
    assert answer(tmp_path, text, {"interval": {"to_transaction": 1}}) == {"['ink', 'pen']": 1}
    assert answer(tmp_path, "order,item,time\n1,a,1800000000\n1,b,1800000009\n", {}) == {"['a', 'b']": 1}


def test_an_interval_selects_the_rows_of_a_basket_by_their_own_times(tmp_path):
    text = "order,item,time\n1,a,1800000000\n1,b,1800000009\n"
    assert answer(tmp_path, text, {"interval": {"to": 1_800_000_005}}) == {"['a']": 1}


def test_the_order_of_rows_of_one_time_can_be_mined(tmp_path):
    rows = ["u1,0,cart", "u1,0,pay", "u2,0,cart", "u2,2,pay", "u3,5,pay", "u3,5,cart"]
    request = {"type": "sequences", "min_count": 1, "min_length": 2}
    text = "\n".join(["user_id,timestamp,event", *rows])
    found = answer(tmp_path, text, request, sequence_column="user_id", basket_columns=("",))
    assert found == {"[['cart'], ['pay']]": 2, "[['pay'], ['cart']]": 1}

from datetime import UTC, date, datetime

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import miner
from miner import InvalidInput
from miner.store.baskets import columns_of
from miner.store.tables import columns_of_one_hot, columns_of_table
from tests.columns import named

NOON = datetime(2027, 1, 2, 12, tzinfo=UTC)
NOON_US = int(NOON.timestamp()) * 10**6
LINES = {
    "order": [1, 2, 1, 3],
    "sku": ["pen", "pen", "ink", None],
    "at": [NOON] * 4,
    "customer": [17, None, 17, 12345678901234567],
    "store": ["north", "south", "north", ""],
    "price": [1.5, 100.0, None, 500.0],
}
FRAMES = {
    "pyarrow": pa.table,
    "chunks": lambda lines: pa.concat_tables([pa.table(lines)[:1], pa.table(lines)[1:]]),
    "pandas": lambda lines: pd.DataFrame(
        lines | {"customer": pd.array(lines["customer"]), "junk": [1, "a", {}, 2]}
    ),
    "categories": lambda lines: (
        pa.table(lines).to_pandas(types_mapper=pd.ArrowDtype).astype({"sku": "category"})
    ),
    "polars": lambda lines: pl.DataFrame(lines).cast({"store": pl.Categorical}),
    "duckdb": lambda lines: duckdb.from_arrow(pa.table(lines)),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_every_kind_of_table_gives_the_same_columns(kind):
    fields, bins = {"shop": "store", "price": "price"}, {"price": [100, 500]}
    columns = columns_of_table(FRAMES[kind](LINES), "order", "sku", "at", "customer", fields, bins)
    assert named(columns) == [
        ["pen", "price=<100", "shop=north"],
        ["pen", "price=100..500", "shop=south"],
        ["ink", "shop=north"],
        ["price=>=500"],
    ]
    assert columns.times.tolist() == [NOON_US] * 4
    assert columns.sequences.tolist() == columns_of([[]] * 4, None, LINES["customer"]).sequences.tolist()
    assert np.unique(columns.baskets, return_counts=True)[1].max() == 2
    assert columns.baskets[0] == columns.baskets[2] != 0


def test_a_cell_may_hold_a_list_and_numbers_become_their_text():
    table = pa.table(
        {"items": [[1, None, 2], None, [], [2]], "id": [1e15, float("nan"), 0.5, None], "ok": [True] * 4}
    )
    assert named(columns_of_table(table, item="items", fields=["id", "ok"])) == [
        ["1", "2", "id=1000000000000000", "ok=true"],
        ["ok=true"],
        ["id=0.5", "ok=true"],
        ["2", "ok=true"],
    ]
    assert columns_of_table(table[:0], "id", "items").size == 0


@pytest.mark.parametrize(
    "time", [NOON, "2027-01-02 13:00+01:00", NOON_US // 1000, NOON_US / 1e6, 20270102120000]
)
def test_times_are_read_as_on_a_topic(time):
    assert columns_of_table(pa.table({"i": [1], "t": [time]}), item="i", time="t").times.tolist() == [NOON_US]


def test_a_basket_may_be_a_customer_on_a_day_or_in_a_window():
    days = [date(2027, 1, 2), date(2027, 1, 3), date(2027, 1, 2)]
    frame = pd.DataFrame({"who": ["a"] * 3, "day": days, "i": [1, 2, 3]}).set_index("who")
    for options in ({"basket": ["who", "day"]}, {"basket": "who", "time": "day", "basket_window": "1d"}):
        first, second, third = columns_of_table(frame, item="i", **options).baskets
        assert first == third != second


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"item": "product"}, "It has 'order', 'sku'"),
        ({"basket": "order"}, "Pass item"),
        ({"item": "sku", "basket": "customer"}, "Row 1 .* no value in 'customer'"),
        ({"item": "sku", "time": "store"}, "Row 0 .* 'north' in 'store'"),
        ({"item": "sku", "time": "price"}, "Row 2 "),
        ({"fields": ["store"], "bins": {"store": [1]}}, "Row 0 .* must be a number"),
        ({"fields": ["store"], "bins": {"price": [1]}}, "not among the fields"),
        ({"item": "sku", "basket_window": "5m"}, "needs time"),
    ],
)
def test_what_does_not_fit_is_refused_by_name(options, expected):
    with pytest.raises(InvalidInput, match=expected):
        columns_of_table(pa.table(LINES), **options)


def test_a_one_hot_table_or_matrix_gives_its_columns_as_items():
    matrix = np.array([[1, 0, 1], [0, 0, 0], [0, 1, 1]])
    frame = pd.DataFrame(matrix, columns=["milk", "tea", 7], index=[5, 6, 9])
    for one in (frame, frame.astype(bool), frame.astype(pd.SparseDtype(bool)), frame.replace(0, np.nan)):
        assert named(columns_of_one_hot(one)) == [["7", "milk"], [], ["7", "tea"]]
    assert named(columns_of_one_hot(matrix)) == [["0", "2"], [], ["1", "2"]]
    with pytest.raises(InvalidInput, match=r"'order' does not in row 1.*from_table"):
        columns_of_one_hot(pa.table(LINES))


def test_a_pbv_of_order_lines_answers_by_order_by_store_and_by_the_catalog():
    products = pl.DataFrame({"sku": ["pen", "ink"], "kind": ["tool", None], "cost": [3, 12]})
    options = {"fields": ["store"], "catalog": products, "bins": {"cost": [10]}}
    pbv = miner.PBV.from_table(pa.table(LINES), basket="order", item="sku", time="at", **options)

    def found(**query):
        window = pbv.window(since=pd.Timestamp(NOON))
        return {one.items: one.count for one in miner.itemsets(window, min_count=1, **query)}

    assert found() == {("pen",): 2, ("ink", "pen"): 1}
    assert found(where={"store": "south"}) == {("pen",): 1}
    assert found(over=["kind", "cost"]) == {
        ("cost=<10", "kind=tool"): 2,
        ("cost=<10", "cost=>=10", "kind=tool"): 1,
    }

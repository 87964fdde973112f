"""What the engine adds to the miner's answers."""

import gc
import time
from contextlib import suppress
from datetime import datetime

import pyarrow
import pytest

import miner
from miner.host import Catalog
from miner.store.names import Names
from tests.miner.strategies import shop
from worker import RequestError
from worker.engine import replies, requests, status
from worker.engine.asking import Asking
from worker.engine.engine import Engine
from worker.engine.limits import Limits
from worker.engine.source import Source
from worker.output.printing import print_reply

DAY = 86_400
CATALOG = Catalog(Names.of(["milk", "ale", "rum"]), {"shelf": Names.of(["dairy", "drinks", "drinks"])})


def ask(pbv, fields, catalog=None, **limits):
    with Engine(Source({0: pbv.blocks}, catalog=catalog), Limits(**limits), lambda: 0) as engine:
        return replies.to_dict(engine.ask(requests.convert(fields)))


def orders():
    lines = {"order": [1, 1, 2, 3], "sku": ["milk", "ale", "milk", "rum"], "store": ["n", "n", "n", "s"]}
    return miner.PBV.from_table(pyarrow.table(lines), basket="order", item="sku", fields=["store"])


def test_status_lists_the_stored_fields_and_the_catalogs(capfd):
    reply = ask(orders(), {"type": "status"}, CATALOG)
    fields = {field["name"]: (field["values"], field["commonest"][0]["value"]) for field in reply["fields"]}
    assert fields == {"items": (3, "milk"), "store": (2, "n"), "shelf": (2, "drinks")}
    assert (reply["has_sequences"], reply["fields"][0]["bytes"] > 0) == (False, True)
    print_reply(reply, "table")
    assert "catalog  drinks (2), dairy (1)" in capfd.readouterr().out


def test_status_does_not_wait_for_a_survey_of_everything(monkeypatch):
    monkeypatch.setattr(status, "_SURVEY_S", 0)
    assert "Ask again" in ask(orders(), {"type": "status"})["notes"][0]


def test_the_catalog_and_conditions_reach_the_miner():
    reply = ask(orders(), {"over": ["shelf"], "where": {"store": {"not": "s"}}}, CATALOG)
    assert [(row["items"], row["count"]) for row in reply["results"]] == [
        (["dairy"], 2),
        (["dairy", "drinks"], 1),
    ]
    with pytest.raises(RequestError, match=r"invalid_request.*'shelf', 'store'"):
        ask(orders(), {"where": {"shop": 1}}, CATALOG)


@pytest.mark.parametrize(
    ("interval", "transactions", "noted"),
    [(None, 3, True), ({"last": "2d"}, 2, False), ({"last_transactions": 8}, 3, True), ({"to": 0}, 0, True)],
)
def test_what_is_past_retention_is_left_out_even_while_it_is_stored(interval, transactions, noted):
    pbv = miner.PBV()
    pbv.extend([["a", "b"]] * 10, [time.time() - (days + 0.5) * DAY for days in reversed(range(10))])
    fields = {"type": "support", "itemsets": [["a"]], "step": "1d", "interval": interval}
    reply = ask(pbv, fields, retention_us=3 * DAY * 10**6)
    assert (reply["transactions"], "Retention" in str(reply.get("notes"))) == (transactions, noted)
    if interval is None:
        assert datetime.fromisoformat(reply["results"][0]["series"][0]["from"]).timestamp() % DAY == 0


def test_last_reaches_to_the_end_of_the_requests_millisecond():
    pbv, asked_at_s = miner.PBV(), 1_800_000_000
    pbv.extend([["a"]] * 3, [asked_at_s, asked_at_s + 0.0005, asked_at_s + 0.002])
    request = requests.convert({"interval": {"last": "1m"}})
    asking = Asking(request, asked_at_s * 10**6, Source({0: pbv.blocks}), Limits())
    assert asking.answer(miner.Control()).facts["transactions"] == 2


def test_a_tight_query_memory_changes_no_answer_and_exact_refuses_a_sample():
    pbv = miner.PBV(1 << 20)
    pbv.extend(shop(20_000, size=12), range(20_000), [number % 5000 for number in range(20_000)])
    for fields in ({"min_count": 40}, {"type": "rules", "min_count": 40}):
        assert ask(pbv, fields, memory_bytes=16 << 20)["results"] == ask(pbv, fields)["results"]
    sequences = {"type": "sequences", "limit": 5}
    assert "--query-memory" in str(ask(pbv, sequences, memory_bytes=16 << 20)["notes"])
    with pytest.raises(RequestError, match=r"history_unavailable.*--query-memory is 16 MiB"):
        ask(pbv, sequences | {"accuracy": "exact"}, memory_bytes=16 << 20)


@pytest.mark.parametrize("max_columns", [None, 2000])
@pytest.mark.parametrize(
    "fields",
    [
        {"min_count": 2},
        {"per": "sequence", "where": {"items": "p1"}, "limit": 50},
        {"type": "rules", "limit": 50},
        {"type": "sequences", "limit": 50},
        {"type": "support", "itemsets": [["p0"]], "step": "1h"},
        {"type": "compare", "limit": 50, "interval": {"from": 2000}, "baseline": {"to": 2000}},
        {"type": "compare", "where": {"items": "p1"}},
        {"type": "recommend", "basket": ["p0"]},
        {"type": "funnel", "steps": ["p0", "p1"]},
        {"type": "status"},
    ],
    ids=lambda fields: fields.get("type", "itemsets"),
)
def test_a_request_leaves_no_cycle_behind_to_hold_its_memory(fields, max_columns):
    """The worker seldom collects cycles, so whatever one holds stays resident."""
    pbv = miner.PBV(max_columns=max_columns)
    pbv.extend(shop(4000), range(4000), [number % 500 for number in range(4000)])

    def answer():
        with suppress(miner.TooCoarse):
            Asking(requests.convert(fields), 0, Source({0: pbv.blocks}), Limits()).answer(miner.Control())

    answer()
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        answer()
        gc.collect()
        held = [type(one) for one in gc.get_referents(*gc.garbage)]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert {kind for kind in held if kind.__module__.startswith(("miner", "numpy", "pyarrow"))} == set()

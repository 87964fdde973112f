"""`accuracy: exact` on order lines, against counting them directly."""

import time
from collections import Counter
from itertools import combinations

import pytest

from tests.miner.strategies import shop
from tests.waiting import wait_until
from worker import RequestError

ORDERS = shop(3000, size=6)
FLAGS = ("--items-field", "sku", "--basket-field", "order", "--field", "store", "--max-columns", "1024")


def test_lines_are_read_again_with_their_baskets_and_fields(deployment):
    deployment.start(*FLAGS)
    lines = [
        {"order": number, "sku": sku, "store": number % 2, "timestamp": number}
        for number, order in enumerate(ORDERS)
        for sku in order
    ]
    deployment.send([*lines[:900], b"junk", *lines[900:]])
    pairs = {"kind": "frequent", "min_length": 2, "max_length": 2, "min_count": 5, "limit": None}
    assert not deployment.client.query(accuracy="rough")["exact"]
    reply = deployment.client.query(**pairs, where={"store": 1}, interval={"to": 2000}, accuracy="exact")
    counts = Counter(pair for order in ORDERS[1:2000:2] for pair in combinations(sorted(set(order)), 2))
    expected = {pair: count for pair, count in counts.items() if count >= 5}
    assert {tuple(row["items"]): row["count"] for row in reply["results"]} == expected != {}
    assert (reply["exact"], reply["rejected"], deployment.client.query("status")["rejected"]) == (True, 1, 1)


def test_every_kind_of_baseline_is_read_again_too(deployment):
    deployment.start("--max-columns", "1024")
    deployment.send({"items": order, "timestamp": number} for number, order in enumerate(ORDERS))
    asked = {"interval": {"from": 2000}, "accuracy": "exact", "min_count": 50}
    without_p0 = sum("p0" not in order for order in ORDERS[2000:])
    for fields, size in (
        ({}, 2000),
        ({"baseline": "previous"}, 999),
        ({"where": {"items": "p0"}}, without_p0),
    ):
        reply = deployment.client.query("compare", **asked, **fields)
        assert (reply["exact"], reply["baseline_transactions"]) == (True, size)


def test_what_retention_removed_is_not_brought_back(real):
    worker, now = real.start("--max-columns", "1024"), time.time()
    real.send(
        [{"items": ["new"], "timestamp": now}, *[{"items": ["old"], "timestamp": now - 200_000}] * 3] * 1500
    )
    real.wait_for_checkpoint()
    worker.stop()
    real.start("--max-columns", "1024", "--retention", "1d")
    wait_until(lambda: real.client.query("status")["transactions"] < 3000, "the removal")
    real.send([["new"]] * 3000)  # so that rewritten blocks are compressed again
    reply = real.client.query(accuracy="exact")
    assert (reply["results"], reply["exact"]) == ([{"items": ["new"], "count": 4500, "support": 1}], True)
    assert "Retention has removed" in reply["notes"][0]


def test_what_is_read_again_has_a_limit(deployment):
    deployment.start("--max-columns", "1024", "--replay-memory", "10KiB")
    deployment.send(ORDERS)
    with pytest.raises(RequestError, match=r"history_unavailable.*10 KiB.*--replay-memory"):
        deployment.client.query(accuracy="exact")


def test_an_expired_record_that_compression_had_dropped_is_still_missed(deploy, real_broker):
    deployment = deploy(real_broker, partitions=1)
    deployment.start("--max-columns", "64")
    deployment.send(ORDERS)
    assert deployment.client.query(accuracy="exact", limit=1)["transactions"] == len(ORDERS)
    deployment.expire_input({0: 1})
    with pytest.raises(RequestError, match=r"history_unavailable.*no longer holds"):
        deployment.client.query(accuracy="exact", limit=1)

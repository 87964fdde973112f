"""`accuracy: exact` reads the input again."""

import pytest

from tests.worker.kafka.expected import SMALL, transactions, undisturbed
from worker import RequestError


def test_exact_replay_equals_an_uncompressed_run_until_the_input_expires(real):
    real.start(*SMALL)
    real.send(transactions(9000))
    whole = undisturbed(real, memory_bytes=1 << 30)
    assert not real.client.query()["exact"]
    for expected, fields in zip(whole, [{"limit": 300}, {"type": "sequences", "limit": 30}], strict=False):
        reply = real.client.query(**fields, accuracy="exact")
        assert (reply["exact"], reply["results"]) == (True, expected["results"])
    by_number = real.client.query(
        interval={"from_transaction": 1001, "to_transaction": 2222}, accuracy="exact"
    )
    by_time = real.client.query(interval={"from": 1001, "to": 2222}, accuracy="exact")
    assert (by_number["transactions"], by_number["results"]) == (1221, by_time["results"])
    real.expire_input(dict.fromkeys(range(3), 1500))
    with pytest.raises(RequestError, match="history_unavailable") as refusal:
        real.client.query(accuracy="exact")
    earliest = refusal.value.message.split("exact from ")[1].split()[0]
    assert not real.client.query(interval={"from": earliest})["exact"]
    assert real.client.query(interval={"from": earliest}, accuracy="exact")["exact"]


def test_exact_replay_keeps_to_its_memory_limit(real):
    real.start(*SMALL, "--replay-memory", "20kB")
    real.send(transactions(9000))
    with pytest.raises(RequestError, match="--replay-memory"):
        real.client.query(accuracy="exact")
    assert real.client.query(accuracy="exact", interval={"to": 100})["transactions"] == 100

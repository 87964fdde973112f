"""A worker that reads Confluent's wire format."""

import pytest

from tests.waiting import wait_until
from tests.worker.registry import framed, orders, stand_in


@pytest.fixture
def registry():
    with stand_in() as server:
        server.down = 503, {"error_code": 50301, "message": "down"}
        yield server


def test_every_format_is_read_once_the_registry_is_back_and_only_bad_records_are_rejected(
    deployment, registry
):
    url = f"http://user:hunter2@127.0.0.1:{registry.server_port}"
    worker = deployment.start(
        "--schema-registry", url, "--items-field", "lines.sku", "--timestamp-field", "placed_at"
    )
    deployment.send([*orders(), framed(1 << 31, b"junk"), framed(1, b"\xff")], partition=0)
    wait_until(lambda: "Ingest waits" in worker.log, "the outage to be logged")
    assert (
        deployment.client.query(fresh=False)["transactions"],
        worker.metric("pbv_dead_letters_total"),
    ) == (0, 0)
    registry.down = None
    reply = deployment.client.query(interval={"from": 5, "to": 6})
    assert reply["results"] == [{"items": ["a", "b"], "count": 4, "support": 1}]
    assert (worker.metric("pbv_dead_letters_total"), "hunter2" in worker.log) == (2, False)

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime

import miner
from tests.broker.deployment import ROOT
from tests.deploy.files import load
from tests.waiting import wait_until
from worker.demo.producer import HISTORY_BASKETS
from worker.demo.shop import Shop
from worker.records.decoder import Decoder
from worker.records.fields import Fields
from worker.text import parse_size


@contextmanager
def producing(deployment, topic):
    env = os.environ | {"PBV_BOOTSTRAP_SERVERS": deployment.broker.address, "PBV_TOPIC": topic}
    command = [sys.executable, "-m", "worker.demo.producer"]
    with subprocess.Popen(command, env=env, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def produce_past(deployment, count):
    """The topic's transactions, once the producer has taken it past this count and has stopped."""
    topic = deployment.topics.input
    with producing(deployment, topic) as process:
        wait_until(lambda: sum(deployment.cluster.ends(topic).values()) > count, "live baskets")
        process.terminate()
        assert process.wait(60) == 0, process.stderr.read()
    return [json.loads(record.value()) for record in deployment.read(topic)]


def test_an_empty_topic_gets_history_and_then_live_baskets(real):
    sent = produce_past(real, HISTORY_BASKETS)
    assert sum(bool(basket.get("timestamp")) for basket in sent) == HISTORY_BASKETS < len(sent)


def test_the_history_outgrows_the_budget_of_the_compose_stack():
    budget = load("compose.yaml")["services"]["worker-1"]["environment"]["PBV_MEMORY"]
    baskets = list(Shop().history(datetime.now(UTC), HISTORY_BASKETS))
    pbv = miner.PBV(max_bytes=parse_size(budget, "PBV_MEMORY"))
    pbv.extend_columns(Decoder(Fields()).decode([json.dumps(basket).encode() for basket in baskets]).columns)
    assert pbv.compressions > 0


def test_a_topic_with_records_gets_live_baskets_only(real):
    real.send([{"items": ["milk"]}])
    assert not any(basket.get("timestamp") for basket in produce_past(real, 1))


def test_a_missing_topic_ends_the_producer_with_one_line(real):
    with producing(real, "missing") as process:
        assert process.wait(60) == 3
        assert process.stderr.read().startswith("producer: There is no topic missing")

"""A broker that goes away, and one that comes back with less than it had."""

import json
import math
import os

from tests.broker.choice import Broker
from tests.broker.local import LocalKafka
from tests.waiting import wait_until
from tests.worker.kafka.expected import SMALL, assert_undisturbed, transactions


def test_an_outage_shows_and_loses_nothing_but_what_the_broker_truncated(maven, deploy, tmp_path):
    """One restart serves three deployments, since it takes long."""
    with LocalKafka(tmp_path) as kafka:
        whole, cut, cut_while_down = (deploy(Broker.local(kafka.address), partitions=n) for n in (3, 1, 1))
        worker = whole.spawn(*SMALL, "-X", "session.timeout.ms=240000")
        _, stopped = (one.spawn(*SMALL) for one in (cut, cut_while_down))
        whole.send(transactions(4500))
        segments = {}
        for deployment in (cut, cut_while_down):
            deployment.send(transactions(30))
            (segment,) = (kafka.nodes[0].logs / f"{deployment.topics.input}-0").glob("*.log")
            segments[segment] = segment.stat().st_size
            deployment.send(transactions(20, seed=1))
            deployment.wait_for_checkpoint()
        stopped.stop()
        worker.ready()

        kafka.stop(kill=True)
        for segment, size in segments.items():
            os.truncate(segment, size)
        whole.producer.produce(whole.topics.requests, b'{"type": "status", "timeout": "90s"}')
        wait_until(lambda: not worker.is_ready(), "the probe to fail")
        assert "Kafka does not tell" in worker.get("/readyz")[1]
        assert math.isnan(worker.metric("pbv_lag_records"))
        assert (worker.metric("pbv_kafka_reachable"), worker.get("/healthz")[0]) == (0, 200)
        kafka.start()

        whole.send(transactions(4500, seed=1))
        assert json.loads(whole.replies(1)[0].value())["status"] == "ok"
        assert_undisturbed(whole)
        assert worker.log.count("WARNING") < 30
        cut_while_down.start(*SMALL)
        for deployment in (cut, cut_while_down):
            wait_until(lambda d=deployment: "truncated" in d.workers[-1].log, "the truncation to be seen")
            deployment.producer = deployment.connection.producer({})
            deployment.send(transactions(60, seed=2))
            deployment.workers[-1].stop()
            deployment.start(*SMALL)
            reply = deployment.client.query()
            assert (reply["exact"], reply["lost_offsets"], reply["transactions"]) == (False, 20, 90)

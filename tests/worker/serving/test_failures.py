"""Requests and replies on real Kafka, while things go wrong."""

import json
import signal
import time
from contextlib import suppress

import pytest

from tests.miner.strategies import shop
from tests.waiting import wait_until
from tests.worker.serving.altered import SAME_MEMBER, altered
from worker import RequestError, Unavailable
from worker.serving.inbox import Inbox

DENSE = [[j for j in range(60) if j != i] for i in range(60)]
ENDLESS = {"kind": "maximal", "min_count": 30, "min_length": 31}


def ask(deployment, id, fields, **record):
    deployment.producer.produce(deployment.topics.requests, json.dumps({"id": id, **fields}), **record)


def outcomes(deployment, count):
    replies = (json.loads(record.value()) for record in deployment.replies(count))
    return [(reply["id"], reply.get("error", {"code": "ok"})["code"]) for reply in replies]


def test_only_the_request_that_kills_workers_is_blamed(real):
    real.send(DENSE)
    real.create(real.topics.requests, 2)
    ask(real, "fatal", {"type": "status"}, partition=0)
    ask(real, "behind it", {"type": "status", "timeout": "5s"}, partition=0)
    ask(real, "beside it", ENDLESS | {"timeout": "1.5s"}, partition=1)
    real.producer.flush()
    for _ in range(3):
        assert real.spawn(*SAME_MEMBER, **altered("poison")).exit_code() == -signal.SIGKILL
    real.start(*SAME_MEMBER, **altered("poison"))
    found = wait_until(lambda: len(so_far := dict(outcomes(real, 1))) == 3 and so_far, "all replies")
    assert found == {"fatal": "internal", "behind it": "ok", "beside it": "timeout"}


def test_a_death_between_a_reply_and_its_commit_gives_a_second_reply_and_then_no_more(real):
    real.send([["a"]])
    worker = real.start(*SAME_MEMBER, **altered("death-after-a-reply"))
    real.put(real.topics.requests, b'{"id": "twice"}', partition=0)
    assert worker.exit_code() == -signal.SIGKILL
    worker = real.start(*SAME_MEMBER)
    first, second = (json.loads(record.value()) for record in real.replies(2))
    assert (first["results"], first["reply_id"] == second["reply_id"]) == (second["results"], False)
    worker.stop()
    real.start(*SAME_MEMBER)
    real.put(real.topics.requests, b'{"id": "last"}', partition=0)
    assert outcomes(real, 3) == [("twice", "ok"), ("twice", "ok"), ("last", "ok")]


def test_a_fenced_request_consumer_ends_its_loop(real):
    real.create(real.topics.requests, 1)

    def joined_inbox():
        inbox = Inbox(
            real.connection.consumer("group" + real.topics.name, {"group.instance.id": "same"}), real.topics
        )
        wait_until(lambda: inbox.poll(0.05, room=True) or inbox.joined, "the group")
        return inbox

    first, second = joined_inbox(), joined_inbox()
    with pytest.raises(Unavailable, match="fenced"):
        wait_until(lambda: first.poll(0.05, room=True), "the error", 20)
    first.close()
    second.close()


def test_a_reply_topic_that_takes_no_records_holds_up_nobody_and_its_replies_go_to_the_usual_one(real):
    real.start("--max-queries", "1", **altered("impatient"))
    real.create(own := f"{real.topics.replies}.billing", 1)
    routed = {"headers": [("kafka_replyTopic", own)]}
    real.put(real.topics.requests, b'{"type": "status"}', **routed)
    real.replies(1, own)
    real.admin.delete_topics([own])[own].result()
    wait_until(lambda: not real.cluster.partitions(own), "the deletion")
    for number in range(20):
        ask(real, number, {"type": "status"}, partition=0, **routed)
    ask(real, "usual", {"type": "status"}, partition=0)
    real.producer.flush()
    found = outcomes(real, 21)
    assert found[0] == ("usual", "ok")
    assert sorted(found[1:]) == [(number, "ok") for number in range(20)]


def test_after_an_outage_a_live_request_goes_before_the_abandoned_ones(real):
    real.send(DENSE)
    real.create(real.topics.requests, 8)
    for number in range(400):
        ask(real, number, ENDLESS | {"timeout": "600s"}, timestamp=int(time.time() - 700) * 1000)
    real.producer.flush()
    real.start("--threads", "1")
    assert real.client.query(limit=1, timeout="10s")["results"]
    assert len(outcomes(real, 1)) == 1


def test_after_a_thousand_mixed_requests_the_worker_is_about_as_small_as_before(real):
    worker = real.start("--max-columns", "10000")
    real.send(shop(13_000, size=12))
    mix = [
        {"min_count": 2},
        {"limit": 20, "interval": {"last_transactions": 500}},
        {"min_support": 7},
        {"type": "status"},
        {"timeout": "1us", "fresh": False},
    ]
    for fields in mix:
        with suppress(RequestError):
            real.client.query(**fields)
    before = worker.metric("process_resident_memory_bytes")
    for number in range(1000):
        ask(real, number, mix[number % len(mix)])
    real.producer.flush()
    assert {code for _, code in outcomes(real, 1005)} >= {"ok", "too_coarse", "invalid_request"}
    wait_until(lambda: worker.metric("process_resident_memory_bytes") < before + (48 << 20), "the memory", 15)

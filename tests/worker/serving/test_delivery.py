"""Nothing counts as done before Kafka has it."""

import time

import pytest
from confluent_kafka import KafkaError, KafkaException

from tests.waiting import wait_until
from worker.checkpoints.format import Origin
from worker.checkpoints.state import State
from worker.ingest.membership import Membership, group_consumer
from worker.serving.inbox import Inbox, request_consumer
from worker.serving.outbox import Sender
from worker.serving.watch_store import Reported, WatchStore

TOO_LARGE = bytes(2_000_000)


@pytest.mark.parametrize(
    ("last", "code"), [(b"last", None), (TOO_LARGE, KafkaError.MSG_SIZE_TOO_LARGE)], ids=["fits", "refused"]
)
def test_a_reply_is_done_once_after_its_last_part_also_through_a_full_queue(deployment, last, code):
    topic, parts, outcomes = deployment.topics.input, [b"1", b"2", b"3", last], []
    sender = Sender(deployment.connection.producer({"linger.ms": 0, "queue.buffering.max.messages": 1}))
    sender.send(parts, {"topic": topic, "partition": 0}, outcomes.append)
    wait_until(lambda: sender.poll(0.01) or outcomes, "the acknowledgement", 10)
    assert (sender.waiting_bytes, [error and error.code() for error in outcomes]) == (0, [code])
    sender.flush(10)
    assert [record.value() for record in deployment.read(topic)] == parts[: 3 if code else 4]


def test_the_next_worker_goes_on_from_the_first_request_that_was_not_answered(real):
    def read(count):
        inbox, found = Inbox(request_consumer(real.connection, real.topics), real.topics), []
        wait_until(lambda: found.extend(inbox.poll(0.05, room=True)) or len(found) >= count, "the requests")
        return inbox, [delivery.message for delivery in found]

    real.create(real.topics.requests, 1)
    for number in range(5):
        real.put(real.topics.requests, b"%d" % number)
    inbox, messages = read(5)
    for number in (0, 2, 4):
        inbox.answered(messages[number])
    inbox.close()
    inbox, messages = read(1)
    inbox.close()
    assert messages[0].value() == b"1"


class Watched:
    """A consumer that notes which rebalance callbacks come during `close`, where they can abort or hang."""

    def __init__(self, consumer):
        self.consumer, self.closing, self.late = consumer, False, []

    def __getattr__(self, name):
        return getattr(self.consumer, name)

    def subscribe(self, topics, *callbacks):
        def watched(callback):
            return lambda *arguments: (self.late.extend([callback] * self.closing), callback(*arguments))

        self.consumer.subscribe(topics, *map(watched, callbacks))

    def close(self):
        self.closing = True
        self.consumer.close()


def test_both_groups_are_left_before_their_consumers_close(real):
    real.create(real.topics.requests, 2)
    consumers = [Watched(make(real.connection, real.topics)) for make in (request_consumer, group_consumer)]
    inbox = Inbox(consumers[0], real.topics)
    membership = Membership(consumers[1], time.monotonic, real.topics, State(Origin("", "balanced"), {}))
    wait_until(lambda: inbox.poll(0.05, room=True) or inbox.assigned, "the requests' partitions")
    wait_until(lambda: membership.step() or membership.assigned, "the input's partitions")
    inbox.close()
    membership.close()
    assert [(one.closing, one.late) for one in consumers] == [(True, [])] * 2


def test_an_update_that_kafka_did_not_take_is_not_stored_as_reported(deployment):
    store = WatchStore(deployment.cluster, deployment.topics)
    with pytest.raises(KafkaException):
        store.report("w", [TOO_LARGE], Reported(tick_us=1))
    store.catch_up()
    store.close()
    assert store.reported == {}

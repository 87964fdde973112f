"""Nothing counts as done before Kafka has it."""

import time

import pytest
from confluent_kafka import ConsumerGroupState, KafkaError, KafkaException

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
    """A consumer that notes whether it is given partitions during `close`, which can then abort or hang."""

    def __init__(self, consumer):
        self.consumer, self.closing, self.assigned_while_closing = consumer, False, []

    def __getattr__(self, name):
        return getattr(self.consumer, name)

    def subscribe(self, topics, on_assign, *others):
        def watched(*arguments):
            self.assigned_while_closing.append(self.closing)
            on_assign(*arguments)

        self.consumer.subscribe(topics, watched, *others)

    def close(self):
        self.closing = True
        self.consumer.close()


@pytest.mark.parametrize("polled", [False, True])
@pytest.mark.parametrize("role", ["requests", "ingest"])
def test_closing_serves_a_waiting_rebalance_first_and_leaves_the_group_at_once(real, role, polled):
    real.create(real.topics.requests, 2)
    group = real.topics.group(role)
    if role == "requests":
        member = Inbox(consumer := Watched(request_consumer(real.connection, real.topics)), real.topics)
    else:
        consumer = Watched(group_consumer(real.connection, real.topics))
        member = Membership(consumer, time.monotonic, real.topics, State(Origin("", "balanced"), {}))

    def is_stable():
        described = real.admin.describe_consumer_groups([group])[group]
        return not described.exception() and described.result().state == ConsumerGroupState.STABLE

    for _ in range(10):  # the consumer hears of its partitions a moment after the broker has dealt them
        wait_until(is_stable, "the assignment")
    if polled:
        consumer.poll(0)
    member.close()
    assert (consumer.assigned_while_closing, real.cluster.has_members(group)) == ([False], False)


def test_an_update_that_kafka_did_not_take_is_not_stored_as_reported(deployment):
    store = WatchStore(deployment.cluster, deployment.topics)
    with pytest.raises(KafkaException):
        store.report("w", [TOO_LARGE], Reported(tick_us=1))
    store.catch_up()
    store.close()
    assert store.reported == {}

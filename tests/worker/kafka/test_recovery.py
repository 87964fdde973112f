"""After each fault, on three brokers and while input keeps coming, answers are an undisturbed worker's."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import NewPartitions

from tests.waiting import wait_until
from tests.worker.kafka.expected import (
    EAGER_CLEANING,
    SMALL,
    answers,
    assert_undisturbed,
    sabotaged,
    shared_out,
    transactions,
    undisturbed,
)
from worker.checkpoints.format import parse_key


def test_a_kill_at_each_step_of_a_checkpoint_loses_nothing(busy, deploy):
    steps = ["dead-letter", "part", "sealed", "compressed", "tail", "tombstone"]
    busy.send([*transactions(4500), b"bad", *transactions(4500, seed=1)])

    def crash_and_recover(step):
        deployment = deploy(busy.broker, topic=busy.topics.input)
        assert deployment.spawn(*SMALL, **sabotaged(step)).exit_code() == -signal.SIGKILL, step
        deployment.start(*SMALL)
        return deployment

    with ThreadPoolExecutor(len(steps)) as pool:
        recovered = list(pool.map(crash_and_recover, steps))
        with busy.trickle.paused():
            busy.trickle.stop()
        expected = undisturbed(busy)
        assert all(partition["compressions"] > 2 for partition in expected[-1]["results"])
        assert list(pool.map(answers, recovered)) == [expected] * len(steps)
        assert all(pool.map(lambda one: one.read(one.topics.dead_letters), recovered))


def test_a_restore_needs_no_input_and_survives_a_kill_of_its_own(busy):
    worker = busy.start(*SMALL)
    busy.send(transactions(7500))
    busy.expire_checkpointed_input()
    worker.kill()
    assert busy.spawn(*SMALL, **sabotaged("restore")).exit_code() == -signal.SIGKILL
    worker = busy.start(*SMALL)
    with busy.trickle.paused():
        compressions = sum(partition["compressions"] for partition in assert_undisturbed(busy)[-1]["results"])
        assert worker.metric("pbv_compressions_total") == compressions > 0


@pytest.mark.parametrize("partitions", [1, 3])
def test_a_new_worker_gets_ready_and_takes_over_although_no_fetch_is_empty(deploy, three_brokers, partitions):
    deployment = deploy(three_brokers, partitions=partitions)
    deployment.trickle.start()
    first = deployment.start(*SMALL)
    deployment.expire_checkpointed_input()
    # A fetch would wait longer than the test does, so no end event can come between the checkpoints.
    second = deployment.start(*SMALL, "-X", "fetch.wait.max.ms=2000")
    first.kill()
    wait_until(lambda: shared_out([second], partitions), "the takeover")
    assert_undisturbed(deployment)


def test_a_kill_in_a_request_only_delays_its_reply(busy):
    worker = busy.start(*SMALL, **sabotaged("request"))
    busy.put(busy.topics.requests, b'{"id": "fatal", "type": "status"}')
    assert worker.exit_code() == -signal.SIGKILL
    busy.start(*SMALL)
    assert json.loads(busy.replies(1)[0].value())["status"] == "ok"


def test_four_workers_started_at_once_settle_and_each_answers_for_all(deploy, three_brokers):
    deployment = deploy(three_brokers, partitions=4)
    deployment.trickle.start()
    deployment.send(transactions(8000))
    workers = [deployment.spawn(*SMALL) for _ in range(4)]
    wait_until(lambda: all(w.is_ready() for w in workers) and shared_out(workers, 4), "the group to settle")
    deployment.send(transactions(1200, seed=1))
    with deployment.trickle.paused():
        expected = undisturbed(deployment)

        def every_worker_has_answered():
            assert answers(deployment) == expected
            return all(worker.metric("pbv_request_duration_seconds_count") for worker in workers)

        wait_until(every_worker_has_answered, "every worker to answer")
    workers[0].stop()
    workers[1].kill()
    deployment.send(transactions(1200, seed=2))
    wait_until(lambda: shared_out(workers[2:], 4), "the takeover")
    assert_undisturbed(deployment)


def test_a_rolling_update_rebuilds_nothing_and_each_worker_is_ready_with_every_partition(busy):
    old = busy.start(*SMALL)
    busy.send(transactions(7500))
    for _ in range(2):
        busy.expire_checkpointed_input()
        new = busy.start(*SMALL)
        assert sum(sample.value for sample in new.samples("pbv_columns") if sample.labels["level"] != "0")
        old.stop()
        old = new
    assert_undisturbed(busy)
    assert not any("read again" in worker.log for worker in busy.workers)


def test_a_restore_longer_than_the_poll_interval_does_not_cost_the_membership(busy):
    worker = busy.start(*SMALL, "-X", "max.poll.interval.ms=3000", **sabotaged("slow-takeover"))
    assert_undisturbed(busy)
    assert worker.log.count("Reading from these offsets") == 1


def test_a_frozen_owner_that_wakes_up_does_no_harm(busy):
    sleeper = busy.start(*SMALL)
    busy.send(transactions(3000))
    busy.wait_for_checkpoint()
    sleeper.signal(signal.SIGSTOP)
    busy.send(transactions(1200, seed=1))
    successor = busy.start(*SMALL)
    wait_until(lambda: shared_out([successor]), "the takeover")
    busy.send(transactions(1200, seed=2))
    busy.expire_checkpointed_input()  # so the sleeper wakes to find offsets gone that only its successor read
    sleeper.signal(signal.SIGCONT)
    wait_until(lambda: shared_out([sleeper, successor]), "the sleeper to rejoin")
    assert_undisturbed(busy)
    sleeper.stop()
    successor.stop()
    busy.start(*SMALL)
    assert_undisturbed(busy)


@pytest.mark.parametrize("created_again", [True, False])
def test_a_deleted_checkpoint_topic_is_written_again(busy, created_again):
    workers, topic = [busy.spawn(*SMALL) for _ in range(2)], busy.topics.checkpoints
    wait_until(lambda: all(w.is_ready() for w in workers) and shared_out(workers), "the group to settle")
    busy.send(transactions(7500))
    busy.expire_checkpointed_input()
    busy.delete(topic)
    if created_again:
        wait_until(lambda: not busy.cluster.partitions(topic), "the deletion")
        busy.create(topic, 2, {"cleanup.policy": "compact"})
    wait_until(lambda: all(worker.log.count("Ready.") > 1 for worker in workers), "both to start anew")
    for worker in workers:
        worker.stop()
    busy.start(*SMALL)
    assert_undisturbed(busy)


def test_added_partitions_are_read_and_share_the_budget(busy):
    worker = busy.start(*SMALL)
    with busy.trickle.paused():
        busy.admin.create_partitions([NewPartitions(busy.topics.input, 5)])[busy.topics.input].result()
        busy.partitions = wait_until(lambda: busy.create(busy.topics.input, 5) == 5 and 5, "partitions")
        busy.producer = busy.connection.producer({})
    wait_until(lambda: shared_out([worker], 5), "the new partitions")
    busy.send(transactions(7500))
    assert_undisturbed(busy)
    assert worker.metric("pbv_memory_bytes") <= worker.metric("pbv_memory_limit_bytes")


def test_a_restore_ends_and_is_whole_while_the_cleaner_compacts(busy):
    topic, seeds = busy.topics.checkpoints, count()
    busy.create(topic, 2, EAGER_CLEANING)
    first = busy.start(*SMALL)

    def feed():
        busy.send(transactions(600, seed=next(seeds)))

    wait_until(
        lambda: feed() or len(busy.read(topic)) < sum(busy.cluster.ends(topic).values()) / 2,
        "the log cleaner",
    )
    joiner = busy.spawn(*SMALL)
    wait_until(lambda: feed() or joiner.is_ready(), "the restore")
    first.stop()
    assert_undisturbed(busy)
    assert "read again" not in joiner.log


def transactional(deployment):
    producer = Producer(
        {"bootstrap.servers": deployment.broker.address, "transactional.id": deployment.topics.name}
    )
    producer.init_transactions()
    return producer


def test_aborted_records_are_not_counted_and_those_behind_an_open_transaction_show(real):
    worker, producer = real.start(*SMALL), transactional(real)
    endings = [producer.commit_transaction, producer.abort_transaction] * 3 + [producer.flush]
    for seed, finish in enumerate(endings):
        producer.begin_transaction()
        for number, one in enumerate(transactions(4500, seed)):
            producer.produce(real.topics.input, json.dumps(one), partition=number % 3)
        producer.flush()
        finish()
    assert assert_undisturbed(real)[0]["transactions"] == 13_500
    wait_until(lambda: worker.metric("pbv_uncommitted_records") == 4500, "the metric")
    producer.abort_transaction()
    wait_until(lambda: not worker.metric("pbv_uncommitted_records"), "the metric to clear")


def test_a_steady_stream_of_aborted_records_holds_no_fresh_request_up(deploy, real_broker):
    deployment = deploy(real_broker, partitions=1)
    deployment.start("-X", "fetch.wait.max.ms=2000")
    producer = transactional(deployment)

    def abort_one():
        producer.begin_transaction()
        producer.produce(deployment.topics.input, b'["a"]')
        producer.flush()
        producer.abort_transaction()

    wait_until(lambda: abort_one() or deployment.cluster.ends(deployment.topics.input)[0], "a marker")
    with ThreadPoolExecutor(1) as pool:
        asked = pool.submit(deployment.client.query, "status")
        wait_until(lambda: abort_one() or asked.done(), "the reply")
    assert asked.result()["transactions"] == 0


def test_a_compacted_input_with_holes_is_counted_once(deploy, real_broker):
    deployment = deploy(real_broker, partitions=1, topic_settings=EAGER_CLEANING)
    topic, fillers = deployment.topics.input, count()
    keys = [str(number * number % 39_989 // 2).encode() for number in range(30_000)]
    for key, one in zip(keys, transactions(len(keys)), strict=True):
        deployment.producer.produce(topic, json.dumps(one), key=key)
    keys = set(keys)

    def compacted():
        deployment.put(topic, b"[]", key=f"filler-{next(fillers)}")
        return sum(record.key() in keys for record in deployment.read(topic)) == len(keys)

    wait_until(compacted, "the log cleaner")
    deployment.start(*SMALL)
    assert assert_undisturbed(deployment)[0]["transactions"] == len(keys) + next(fillers)


def test_a_worker_answers_freshly_for_anothers_partitions_without_a_checkpoint(real):
    workers = [real.spawn(**sabotaged("no-ticks")) for _ in range(2)]
    wait_until(lambda: all(w.is_ready() for w in workers) and shared_out(workers), "the group to settle")
    sent = count(3, 3)

    def both_have_answered():
        real.send([["a"]] * 3)
        assert real.client.query("status")["transactions"] == next(sent)
        return all(worker.metric("pbv_request_duration_seconds_count") for worker in workers)

    wait_until(both_have_answered, "both workers to answer")
    assert not any(parse_key(record.key()) for record in real.read(real.topics.checkpoints))


def test_checkpoints_stay_in_proportion_to_the_input(real):
    worker = real.start()
    for seed in range(12):
        real.send(transactions(1500, seed))
        real.client.query("status")
    real.wait_for_checkpoint()
    assert sum(map(len, real.read(real.topics.checkpoints))) < sum(map(len, real.read(real.topics.input)))

    def written_after_some_ticks():
        """An idle worker notes at each tick that its checkpoint is complete."""
        later = worker.metric("pbv_last_checkpoint_timestamp_seconds") + 0.6
        wait_until(lambda: worker.metric("pbv_last_checkpoint_timestamp_seconds") > later, "three ticks")
        return real.cluster.ends(real.topics.checkpoints)

    assert written_after_some_ticks() == written_after_some_ticks()

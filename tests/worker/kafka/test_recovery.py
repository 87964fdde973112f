"""After each fault on real Kafka, the answers are an undisturbed worker's."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import NewPartitions

from tests.broker.choice import Broker
from tests.broker.local import LocalKafka
from tests.waiting import wait_until
from tests.worker.kafka.expected import SMALL, answers, transactions, undisturbed
from worker import RequestError

QUICK = SMALL
EAGER_CLEANING = {"segment.ms": "100", "min.cleanable.dirty.ratio": "0.001", "delete.retention.ms": "100"}


def sabotaged(step):
    return {"program": ["tests.worker.kafka.saboteur", step]}


def shared_out(workers, partitions):
    owned = [worker.partitions() for worker in workers]
    return sorted(n for one in owned for n in one) == list(range(partitions)) and all(owned)


def test_a_kill_at_each_step_of_a_checkpoint_loses_nothing(deploy, real_broker):
    steps = ["dead-letter", "part", "sealed", "compressed", "tail", "tombstone"]
    first = deploy(real_broker)
    first.send([*transactions(9000), b"bad", *transactions(9000, seed=1)])
    expected = undisturbed(first)
    assert all(partition["compressions"] > 5 for partition in expected[-1]["results"])

    def crash_and_recover(step):
        deployment = deploy(real_broker, topic=first.topics.input)
        exit_code = deployment.spawn(*QUICK, **sabotaged(step)).exit_code()
        deployment.start(*QUICK)
        return (
            exit_code,
            answers(deployment) == expected,
            bool(deployment.read(deployment.topics.dead_letters)),
        )

    with ThreadPoolExecutor(3) as pool:
        outcomes = dict(zip(steps, pool.map(crash_and_recover, steps), strict=True))
    assert outcomes == dict.fromkeys(steps, (-signal.SIGKILL, True, True))


def test_a_restore_needs_no_input_and_survives_a_kill_of_its_own(real):
    worker = real.start(*QUICK)
    real.send(transactions(15_000))
    expected = undisturbed(real)
    real.wait_for_checkpoint()
    worker.kill()
    real.expire_input()
    assert real.spawn(*QUICK, **sabotaged("restore")).exit_code() == -signal.SIGKILL
    worker = real.start(*QUICK)
    assert answers(real) == expected
    assert worker.metric("pbv_compressions_total") == sum(p["compressions"] for p in expected[-1]["results"])
    assert "Restored 15,000 transactions" in worker.log


def test_a_kill_in_a_request_only_delays_its_reply(real):
    real.send(transactions(100))
    worker = real.start(*QUICK, **sabotaged("request"))
    real.put(real.topics.requests, b'{"id": "fatal", "type": "status"}')
    assert worker.exit_code() == -signal.SIGKILL
    real.start(*QUICK)
    assert json.loads(real.replies(1)[0].value())["transactions"] == 100


def test_a_request_that_kills_workers_is_given_up_and_those_behind_it_are_answered(real):
    real.start(*QUICK).stop()
    for name in ("fatal", "innocent"):
        real.put(real.topics.requests, json.dumps({"id": name, "type": "status"}), partition=0)
    static = ("-X", "group.instance.id=same")  # a successor takes over at once
    for _ in range(3):
        assert real.spawn(*QUICK, *static, **sabotaged("request")).exit_code() == -signal.SIGKILL
    real.start(*QUICK, *static, **sabotaged("request"))

    def outcomes():
        found = {
            r["id"]: r["status"] for r in (json.loads(m.value()) for m in real.read(real.topics.replies))
        }
        return len(found) == 2 and found

    assert wait_until(outcomes, "both replies") == {"fatal": "error", "innocent": "ok"}


def test_four_workers_started_at_once_settle_and_each_answers_for_all(deploy, real_broker):
    deployment = deploy(real_broker, partitions=4)
    deployment.send(transactions(12_000))
    workers = [deployment.spawn(*QUICK) for _ in range(4)]
    wait_until(
        lambda: all(w.is_ready() for w in workers) and shared_out(workers, 4), "the group to settle", 180
    )
    deployment.send(transactions(3000, seed=1))
    expected = undisturbed(deployment)

    def every_worker_has_answered():
        assert answers(deployment) == expected
        return all(worker.metric("pbv_request_duration_seconds_count") for worker in workers)

    wait_until(every_worker_has_answered, "every worker to answer")
    workers[0].stop()
    workers[1].kill()
    deployment.send(transactions(3000, seed=2))
    assert answers(deployment) == undisturbed(deployment)


def test_a_joining_worker_rebuilds_nothing_and_is_ready_only_with_every_partition(real):
    first = real.start(*QUICK)
    real.send(transactions(15_000))
    expected = undisturbed(real)
    real.wait_for_checkpoint()
    real.expire_input()
    second = real.start(*QUICK)
    assert second.metric("pbv_columns") == first.metric("pbv_columns") > 0
    first.stop()
    assert answers(real) == expected


def test_a_restore_longer_than_the_poll_interval_does_not_cost_the_membership(real):
    real.send(transactions(100))
    worker = real.start(*QUICK, "-X", "max.poll.interval.ms=6000", **sabotaged("slow-takeover"))
    assert answers(real) == undisturbed(real)
    assert ("WARNING" in worker.log, worker.log.count("Reading from these offsets")) == (False, 1)


def test_a_frozen_owner_that_wakes_up_does_no_harm(real):
    sleeper = real.start(*QUICK)
    real.send(transactions(6000))
    real.wait_for_checkpoint()
    sleeper.signal(signal.SIGSTOP)
    real.send(transactions(6000, seed=1))
    successor = real.start(*QUICK)
    wait_until(lambda: successor.partitions() == {0, 1, 2}, "the takeover")
    real.send(transactions(6000, seed=2))
    expected = undisturbed(real)
    real.wait_for_checkpoint()
    real.expire_input()  # so the sleeper wakes to find offsets gone that only its successor has read
    sleeper.signal(signal.SIGCONT)
    wait_until(lambda: shared_out([sleeper, successor], 3), "the sleeper to rejoin")
    assert answers(real) == expected
    sleeper.stop()
    successor.stop()
    real.start(*QUICK)
    assert answers(real) == expected


def test_a_broker_restart_loses_nothing_and_a_waiting_request_is_answered(maven, deploy, tmp_path):
    with LocalKafka(tmp_path) as kafka:
        deployment = deploy(Broker(kafka.address))
        worker = deployment.start(*QUICK)
        deployment.send(transactions(9000))
        kafka.stop()
        deployment.producer.produce(deployment.topics.requests, b'{"type": "status", "timeout": "90s"}')
        kafka.start()
        deployment.send(transactions(9000, seed=1))
        assert json.loads(deployment.replies(1)[0].value())["status"] == "ok"
        expected = undisturbed(deployment)
        assert answers(deployment) == expected
        worker.stop()
        deployment.start(*QUICK)
        assert answers(deployment) == expected


def test_added_partitions_are_read_and_share_the_budget(real):
    worker = real.start(*SMALL)
    real.send(transactions(300))
    real.admin.create_partitions([NewPartitions(real.topics.input, 5)])[real.topics.input].result()
    real.partitions = wait_until(
        lambda: real.cluster.ensure(real.topics.input, 5, {}, {}) == 5 and 5, "partitions"
    )
    real.producer = real.connection.producer({})
    real.send(transactions(300, seed=1))
    assert answers(real) == undisturbed(real)
    real.send(transactions(15_000, seed=2))
    assert answers(real) == undisturbed(real)
    assert worker.metric("pbv_memory_bytes") <= worker.metric("pbv_memory_limit_bytes")


def test_a_restore_ends_and_is_whole_while_the_cleaner_compacts(real):
    real.cluster.ensure(real.topics.checkpoints, 2, {"cleanup.policy": "compact", **EAGER_CLEANING}, {})
    real.start(*QUICK)
    seeds = count()

    def feed():
        real.send(transactions(1500, seed=next(seeds)))

    def cleaner_has_run():
        feed()
        return (
            len(real.read(real.topics.checkpoints))
            < sum(real.cluster.ends(real.topics.checkpoints).values()) / 2
        )

    wait_until(cleaner_has_run, "the log cleaner", timeout_s=120)
    joiner = real.spawn(*QUICK)
    wait_until(lambda: feed() or joiner.is_ready(), "the restore", timeout_s=120)
    real.workers[0].stop()
    assert answers(real) == undisturbed(real)
    assert "read again" not in joiner.log


def test_aborted_records_are_not_counted_and_an_open_transaction_holds_nothing_up(real):
    real.start(*SMALL)
    producer = Producer({"bootstrap.servers": real.broker.address, "transactional.id": real.topics.name})
    producer.init_transactions()
    for seed, finish in enumerate(
        [producer.commit_transaction, producer.abort_transaction] * 3 + [producer.flush]
    ):
        producer.begin_transaction()
        for number, one in enumerate(transactions(4500, seed)):
            producer.produce(real.topics.input, json.dumps(one), partition=number % 3)
        producer.flush()
        finish()
    found = answers(real)
    assert (found[0]["transactions"], found) == (13_500, undisturbed(real))
    producer.abort_transaction()


def test_a_compacted_input_with_holes_is_counted_once(deploy, real_broker):
    deployment = deploy(
        real_broker, partitions=1, topic_settings={"cleanup.policy": "compact", **EAGER_CLEANING}
    )
    for number, one in enumerate(transactions(30_000)):
        deployment.producer.produce(
            deployment.topics.input, json.dumps(one), key=str(number * number % 39_989 // 2)
        )
    deployment.producer.flush()
    keys = {record.key() for record in deployment.read(deployment.topics.input)}
    fillers = count()

    def compacted():
        deployment.put(deployment.topics.input, b"[]", key=f"filler-{next(fillers)}")
        return sum(record.key() in keys for record in deployment.read(deployment.topics.input)) == len(keys)

    wait_until(compacted, "the log cleaner", timeout_s=120)
    deployment.start(*SMALL)
    found = answers(deployment)
    assert (found[0]["transactions"], found) == (len(keys) + next(fillers), undisturbed(deployment))


def test_exact_replay_equals_an_uncompressed_run_until_the_input_expires(real):
    real.start(*SMALL)
    real.send(transactions(18_000))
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
    real.send(transactions(18_000))
    with pytest.raises(RequestError, match="--replay-memory"):
        real.client.query(accuracy="exact")
    assert real.client.query(accuracy="exact", interval={"to": 100})["transactions"] == 100


def test_checkpoints_stay_in_proportion_to_the_input(real):
    real.start()
    for seed in range(12):
        real.send(transactions(1500, seed))
        real.client.query("status")
    real.wait_for_checkpoint()
    written = real.cluster.ends(real.topics.checkpoints)
    assert sum(map(len, real.read(real.topics.checkpoints))) < sum(map(len, real.read(real.topics.input)))
    real.wait_for_checkpoint()
    assert real.cluster.ends(real.topics.checkpoints) == written

"""What the worker cannot put right, it tells."""

import pytest

from tests.broker.forking import run_forked
from tests.broker.local import free_port
from tests.waiting import wait_until
from tests.worker.kafka.expected import SMALL, answers, refusal, sabotaged, transactions, undisturbed
from worker.checkpoints.format import parse_key


def checkpointed(deployment, count=7500):
    worker = deployment.start(*SMALL)
    deployment.send(transactions(count))
    deployment.wait_for_checkpoint()
    worker.stop()
    return deployment


def damage(deployment, how, is_victim=lambda block: block.start == 0):
    """Leaves the checkpoint topic as the log cleaner would, but for some blocks of partition 0."""
    topic = deployment.topics.checkpoints
    live = {m.key(): m for m in deployment.read(topic)}
    live = [(m, parse_key(key)[0]) for key, m in live.items() if m.value() is not None and parse_key(key)]
    victims = [block for _, block in live if block.partition == 0 and is_victim(block)]
    ends = deployment.cluster.ends(topic)
    deployment.delete(topic)
    wait_until(lambda: not deployment.cluster.partitions(topic), "the deletion")
    deployment.create(topic, len(ends), {"cleanup.policy": "compact"})
    producer = deployment.connection.producer({})
    for record, block in live:
        if (value := how(record.value()) if block in victims else record.value()) is not None:
            producer.produce(topic, value, record.key(), partition=record.partition())
    producer.flush()
    return max(victims)


@pytest.mark.parametrize("command", [["run"], ["query", "status"]], ids=" ".join)
def test_an_unreachable_broker_gives_one_line(command):
    address = f"127.0.0.1:{free_port()}"
    done = run_forked("worker", *command, "-b", address)
    assert (done.returncode, done.stderr.count("\n")) == (3, 1)
    assert f"Cannot reach Kafka at {address}" in done.stderr


def test_a_missing_input_topic_gives_one_line(deployment):
    deployment.flags[deployment.flags.index("--topic") + 1] = "absent"
    worker = deployment.spawn()
    assert "There is no topic absent" in refusal(worker, 3)
    assert worker.log.count("\n") == 1


def test_too_small_a_budget_is_refused_with_the_least_that_works(deployment):
    least = refusal(deployment.spawn("--memory", "1KiB"), 2).split()[-1].rstrip(".")
    assert deployment.start("--memory", least).is_ready()


def test_a_changed_budget_just_works(real):
    checkpointed(real)
    for memory in (24 << 10, 1 << 20):
        worker = real.start("--memory", str(memory))
        real.send(transactions(300, seed=memory))
        assert real.client.query()["transactions"] == sum(real.cluster.ends(real.topics.input).values())
        assert worker.metric("pbv_memory_bytes") <= memory
        worker.stop()


def test_the_wrong_cleanup_policy_stops_the_start(real):
    real.cluster.ensure(real.topics.checkpoints, 1, {"cleanup.policy": "compact,delete"}, {})
    assert "Set it to compact" in refusal(real.spawn(), 4)


def test_another_rule_or_a_newer_format_stops_the_start(real):
    checkpointed(real, 30)
    assert "Pass that as --rule" in refusal(real.spawn("--rule", "even"), 4)
    real.put(real.topics.checkpoints, b"?", key=b"pbv3/anything")
    assert "Upgrade pbv-worker" in refusal(real.spawn(), 4)


def test_a_recreated_input_stops_the_worker_and_the_next_start(real):
    worker = checkpointed(real, 30).start()
    real.admin.delete_topics([real.topics.input])[real.topics.input].result()
    wait_until(lambda: not real.cluster.partitions(real.topics.input), "the deletion")
    real.cluster.ensure(real.topics.input, 3, {}, {})
    assert "created again" in refusal(worker, 4)
    assert "created again" in refusal(real.spawn(), 4)


def test_input_that_expired_unread_is_counted_logged_and_spoils_only_its_interval(real):
    checkpointed(real, 30)
    real.send(transactions(60, seed=1))
    real.expire_input()
    real.send(transactions(90, seed=2))
    worker = real.start(*SMALL)
    reply = real.client.query()
    assert (reply["transactions"], reply["lost_offsets"], reply["exact"]) == (120, 60, False)
    assert real.client.query(interval={"last_transactions": 50})["exact"]
    assert worker.metric("pbv_lost_offsets_total") == 60
    assert "expired before they were read" in worker.log


def test_what_expired_before_the_first_start_is_not_a_loss(real):
    real.send(transactions(3000))
    real.expire_input()
    real.send(transactions(30, seed=1))
    real.start()
    assert (real.client.query()["transactions"], real.client.query()["exact"]) == (30, True)


def test_a_corrupt_block_is_rebuilt_from_the_input(real):
    damage(checkpointed(real), lambda value: value[:-1] + bytes([value[-1] ^ 1]))
    worker = real.start(*SMALL)
    assert answers(real) == undisturbed(real)
    assert "is damaged" in worker.log


def test_a_missing_block_is_rebuilt_from_the_input(real):
    damage(checkpointed(real), lambda value: None)
    real.start(*SMALL)
    reply = real.client.query()
    assert (reply["transactions"], "lost_offsets" in reply) == (7500, False)


def test_a_corrupt_block_whose_input_is_gone_is_reported_as_lost(real):
    block = damage(checkpointed(real), lambda value: value[:100])
    real.expire_input()
    real.start(*SMALL)
    reply = real.client.query()
    assert (reply["lost_offsets"], reply["transactions"]) == (block.stop, 7500 - block.stop)


def test_a_thread_that_dies_ends_the_process(deployment):
    worker = deployment.spawn(**sabotaged("thread"))
    assert (worker.exit_code(), "ZeroDivisionError" in worker.log) == (1, True)


def test_a_rebuilt_block_does_not_step_the_compression_count_back(real):
    before = undisturbed(checkpointed(real))[-1]["results"][0]["compressions"]
    damage(real, lambda value: value[:100], is_victim=lambda block: block.sealed and block.level)
    worker = real.start(*SMALL)
    assert real.client.query("status")["transactions"] == 7500
    assert worker.metric("pbv_compressions_total", partition="0") >= before > 0


def test_a_fenced_worker_exits(real):
    static = ("-X", "group.instance.id=same")
    first = real.start(*static)
    real.start(*static)
    assert "fenced" in refusal(first, 3)


def test_a_stuck_takeover_fails_both_probes_and_shows_its_lag(real):
    real.send(transactions(30))
    worker = real.spawn(**sabotaged("endless-takeover"))
    wait_until(lambda: "in taking over partitions" in str(worker.get("/healthz")), "the probe to fail")
    assert worker.get("/healthz")[0] == 503
    assert worker.get("/readyz") == (503, "taking over partitions [0, 1, 2]\n")
    assert worker.metric("pbv_lag_records") == 30


def test_sigterm_ends_a_worker_that_is_compiling(deployment):
    worker = deployment.spawn(**sabotaged("endless-compilation"))
    wait_until(lambda: "Compiling" in worker.log, "the compiler")
    worker.stop()


def test_a_zero_topic_id_is_not_taken_for_another_topic(real):
    real.send(transactions(30))
    for options in (sabotaged("no-topic-ids"), {}, sabotaged("no-topic-ids")):
        worker = real.start(*SMALL, **options)
        real.send(transactions(30))
        assert answers(real) == undisturbed(real)
        worker.stop()


def test_own_topics_get_the_inputs_replication_and_thinner_ones_are_reported(deploy, three_brokers):
    deployment = deploy(three_brokers)
    topics = deployment.topics
    deployment.cluster.ensure(topics.dead_letters, 1, {}, {})
    worker = deployment.start()
    at_the_start = set(topics.all) - {topics.watches, topics.updates}
    replicas = {topic: deployment.cluster.describe(topic).replicas for topic in at_the_start}
    assert replicas == dict.fromkeys(at_the_start, 3) | {topics.dead_letters: 1}
    assert f"what they hold: {topics.dead_letters}. Add replicas" in worker.log
    assert worker.metric("pbv_missing_replicas") == 2


def test_a_stop_signal_that_reaches_another_thread_stops_the_worker(deployment):
    worker = deployment.spawn(**sabotaged("signal-to-another-thread"))
    assert (worker.process.wait(20), "Stopped." in worker.log) == (0, True)

"""What the checkpoint keeps beside the blocks, and what it lets go of."""

import random
import time
from collections import Counter
from itertools import combinations

from tests.miner.strategies import long_names
from tests.waiting import wait_until
from tests.worker.kafka.expected import (
    EAGER_CLEANING,
    SMALL,
    assert_undisturbed,
    refusal,
    shared_out,
    transactions,
)
from worker.checkpoints.follower import Follower, checkpoint_consumer
from worker.checkpoints.format import Origin
from worker.checkpoints.state import State, all_blocks
from worker.monitoring.progress import Progress
from worker.records.fields import Fields


def counts(reply):
    return {tuple(sorted(result["items"])): result["count"] for result in reply["results"]}


def test_changed_paths_are_refused_until_they_are_allowed_once(real):
    real.send([{"items": ["a"], "skus": ["b"], "store": 1}] * 3)
    worker = real.start()
    assert real.client.query()["transactions"] == 3
    worker.stop()
    changed = ("--items-field", "skus")
    line = refusal(real.spawn(*changed), 4)
    assert all(
        part in line for part in ("--items-field items", "--items-field skus", "--allow-changed-fields")
    )
    real.start(*changed, "--allow-changed-fields").stop()
    real.start(*changed, "--field", "store").stop()
    assert "--field store=store" in refusal(real.spawn(*changed, "--field", "store=shop"), 4)
    assert "--items-field skus" in refusal(real.spawn(), 4)


def test_replies_count_the_rejected_records_also_after_a_restart(real):
    worker = real.start(*SMALL)
    real.send([*transactions(6000), b"bad", {"other": 1}, *transactions(6000, seed=1)])
    assert real.client.query()["rejected"] == 2
    real.expire_checkpointed_input()
    worker.stop()
    real.start(*SMALL)
    assert real.client.query("status")["rejected"] == 2


def test_many_partitions_share_long_names_and_a_kill_changes_no_answer(deploy, real_broker):
    deployment, budget = deploy(real_broker, partitions=8), 64 << 10
    names, draw = long_names(150), random.Random(0)

    def send(count):
        deployment.send(
            {"items": draw.sample(names, 10), "timestamp": 1, "sequence": 1} for _ in range(count)
        )

    first, second = (deployment.start("--memory", str(budget)) for _ in range(2))
    send(1200)
    assert assert_undisturbed(deployment, memory_bytes=budget)[0]["exact"]
    wait_until(
        lambda: all(0 < w.metric("pbv_memory_bytes") <= budget for w in (first, second)), "shared names"
    )
    send(1600)
    first.kill()
    send(1600)
    assert not assert_undisturbed(deployment, memory_bytes=budget)[0]["exact"]
    wait_until(lambda: second.metric("pbv_memory_bytes") <= budget, "shared names")


def test_one_busy_partition_of_32_gets_the_budget_and_keeps_it_over_a_takeover(deploy, real_broker):
    deployment, flags = deploy(real_broker, partitions=32), ("--memory", "1MiB")
    first = deployment.start(*flags)
    deployment.send(transactions(24_000), partition=7)
    assert deployment.client.query()["exact"]
    assert 4 << 15 < first.metric("pbv_memory_bytes") <= 1 << 20
    deployment.expire_checkpointed_input()
    first.stop()
    deployment.start(*flags)
    deployment.send(transactions(320, seed=1))
    reply = deployment.client.query()
    assert (reply["exact"], reply["transactions"]) == (True, 24_320)


def stored_blocks(deployment):
    """As a new worker would restore them."""
    topics, state = deployment.topics, State(Origin("", "balanced"), {})
    ends = deployment.cluster.ends(topics.checkpoints)
    consumer = checkpoint_consumer(deployment.connection, topics, len(ends))
    follower = Follower(consumer, Progress(time.monotonic), topics.checkpoints, state)
    wait_until(lambda: follower.step() or follower.has_caught_up(ends), "the restore")
    follower.close()
    return all_blocks(state.snapshot())


def test_retention_removes_old_history_from_memory_and_from_the_topic(real):
    real.create(real.topics.checkpoints, 1, EAGER_CLEANING)
    worker, now = real.start(*SMALL), time.time()
    real.send({"items": [f"old-{n % 500}", f"{n}"], "timestamp": now - 9 * 86_400 + n} for n in range(6000))
    real.send([{"items": ["new"], "timestamp": now - 86_400}] * 30)
    real.wait_for_checkpoint()
    size, topic_size = worker.metric("pbv_memory_bytes"), sum(map(len, real.read(real.topics.checkpoints)))
    worker.stop()
    worker = real.start(*SMALL, "--retention", "7d")
    wait_until(lambda: worker.metric("pbv_memory_bytes") < size / 10, "the memory to shrink")
    reply = real.client.query()
    assert (counts(reply), reply["exact"]) == ({("new",): 30}, True)
    assert "retention" in " ".join(real.client.query(interval={"to": now - 8 * 86_400})["notes"]).lower()

    def cleaned():
        real.send([["new"]] * 3)  # the cleaner leaves the newest segment alone
        return sum(map(len, real.read(real.topics.checkpoints))) < topic_size / 5

    wait_until(cleaned, "the log cleaner")
    times = [span.first for block in stored_blocks(real) for span in block.spans]
    assert min(times) > (now - 7 * 86_400) * 10**6


def test_baskets_from_records_survive_interleaving_lateness_restarts_and_takeovers(deploy, three_brokers):
    deployment, flags, draw = deploy(three_brokers), ("--basket-field", "order"), random.Random(0)
    lines = [
        {"order": order, "items": [item], "timestamp": order + draw.randrange(3), "sequence": order % 70}
        for order, one in enumerate(transactions(1500))
        for item in one["items"]
    ]
    # An order's lines lie among those of dozens of others, in all partitions, and one in twenty is very late.
    lines.sort(key=lambda line: line["order"] + draw.uniform(0, 50 if draw.random() < 0.95 else 1500))
    fifths = (lines[n * len(lines) // 5 : (n + 1) * len(lines) // 5] for n in range(5))
    orders = {}

    def send_and_check():
        deployment.send(sent := next(fifths))
        for line in sent:
            orders.setdefault(line["order"], set()).update(line["items"])
        truth = Counter(pair for items in orders.values() for pair in combinations(sorted(items), 2))
        reply = deployment.client.query(kind="frequent", min_count=3, min_length=2, max_length=2, limit=None)
        assert (reply["transactions"], reply["exact"]) == (len(orders), True)
        assert counts(reply) == {pair: count for pair, count in truth.items() if count >= 3}

    first = deployment.start(*flags)
    send_and_check()
    deployment.expire_checkpointed_input()
    first.stop()
    second = deployment.start(*flags)
    send_and_check()
    third = deployment.start(*flags)
    wait_until(lambda: shared_out([second, third]), "the rebalance")
    send_and_check()
    deployment.expire_checkpointed_input()
    second.kill()
    send_and_check()
    third.kill()
    deployment.start(*flags)
    send_and_check()


def test_compressed_baskets_from_records_survive_a_takeover_under_steady_input(deploy, three_brokers):
    deployment, flags = deploy(three_brokers), (*SMALL, "--basket-field", "sequence")
    deployment.trickle.start()
    first = deployment.start(*flags)
    deployment.send(one for one in transactions(7500) if one["sequence"])
    deployment.start(*flags)
    deployment.expire_checkpointed_input()
    first.kill()
    deployment.send(one for one in transactions(9000, seed=1) if one["sequence"])
    found = assert_undisturbed(deployment, fields=Fields(baskets=("sequence",)))
    assert not found[0]["exact"]

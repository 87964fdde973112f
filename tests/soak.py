"""Random faults on three local brokers, under steady input and requests.

It fails if an answer differs from an undisturbed worker's, if a request goes unanswered, or if a fresh
answer misses a record that was sent before it. What is checkpointed is deleted from the input, so that
nothing can be put right by reading it again.
"""

import argparse
import json
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import count

from confluent_kafka import KafkaException

from tests.broker.choice import Broker
from tests.broker.deployment import Deployment
from tests.broker.local import SESSION_TIMEOUT_MS, LocalKafka
from tests.waiting import wait_until
from tests.worker.kafka.expected import EAGER_CLEANING, SMALL, Undisturbed, answers, shared_out, transactions
from worker import Unavailable

WORKERS = 3
FAULTS_A_ROUND = 10
PATIENCE_S = 180
PAST_SEEDS = 1700  # later ones date their records in the future, where `status` tells the clock's time
# Faults are dealt from a shuffled deck, so any 50 hold every kind.
DECK = Counter(
    kill_worker=16,
    stop_worker=11,
    pause_worker=6,
    freeze_worker=6,
    kill_all_workers=2,
    roll_workers=3,
    restart_broker=2,
    kill_broker=2,
    roll_brokers=1,
    delete_checkpoints=1,
)


class Faults:
    """The sleeps here are a fault's timing, not waits for a result."""

    def __init__(self, kafka, deployment, draw):
        self.kafka, self.deployment, self.draw = kafka, deployment, draw
        self.workers = [deployment.spawn(*SMALL) for _ in range(WORKERS)]

    def kill_worker(self):
        self._replace(self.draw.randrange(WORKERS), signal.SIGKILL)

    def stop_worker(self):
        self._replace(self.draw.randrange(WORKERS), signal.SIGTERM)

    def kill_all_workers(self):
        for number in range(WORKERS):
            self._replace(number, signal.SIGKILL)

    def pause_worker(self, seconds=0.7):
        worker = self.draw.choice(self.workers)
        worker.signal(signal.SIGSTOP)
        time.sleep(seconds)
        worker.signal(signal.SIGCONT)

    def freeze_worker(self):
        self.pause_worker(SESSION_TIMEOUT_MS / 1000 + 1.5)

    def roll_workers(self):
        for number in range(WORKERS):
            old, self.workers[number] = self.workers[number], self.deployment.spawn(*SMALL)
            wait_until(lambda n=number: self._is_ready(n), "the new worker", PATIENCE_S)
            old.signal(signal.SIGTERM)
            _check_exit(old, 0)

    def restart_broker(self, node=None, kill=False):
        """Other faults go on while it starts."""
        self.wait_for_brokers()
        node = node or self.draw.choice(self.kafka.nodes)
        node.stop(kill)
        node.launch()

    def kill_broker(self):
        self.restart_broker(kill=True)

    def roll_brokers(self):
        for node in self.kafka.nodes:
            self.restart_broker(node)

    def delete_checkpoints(self):
        """Until it is written again, the workers hold the only copy, so no other fault may come."""
        self.settle()
        lives = [worker.log.count("Ready.") for worker in self.workers]
        self.deployment.delete(self.deployment.topics.checkpoints)
        for worker, life in zip(self.workers, lives, strict=True):
            wait_until(lambda w=worker, n=life: w.log.count("Ready.") > n, "a rescue", PATIENCE_S)
        self.deployment.configure(self.deployment.topics.checkpoints, EAGER_CLEANING)

    def settle(self):
        self.wait_for_brokers()
        wait_until(
            lambda: all([self._is_ready(n) for n in range(WORKERS)]) and shared_out(self.workers),  # noqa: C419
            "the workers to settle",
            PATIENCE_S,
        )

    def wait_for_brokers(self):
        def in_sync():
            with suppress(KafkaException):
                found = self.deployment.admin.list_topics(timeout=2)
                partitions = [one for topic in found.topics.values() for one in topic.partitions.values()]
                return all(len(one.isrs) == len(self.kafka.nodes) for one in partitions)
            return False

        for node in self.kafka.nodes:
            node.wait()
        wait_until(in_sync, "every replica to be in sync", PATIENCE_S)

    def _replace(self, number, how):
        worker = self.workers[number]
        worker.signal(how)
        # SIGTERM may come before the worker has set its handler.
        _check_exit(worker, -how, *[0] * (how == signal.SIGTERM))
        self.workers[number] = self.deployment.spawn(*SMALL)

    def _is_ready(self, number):
        if self.workers[number].process.poll() is not None:
            _check_exit(self.workers[number])
            self.workers[number] = self.deployment.spawn(*SMALL)
        worker = self.workers[number]
        return worker.get("/readyz") == (200, "ok\n") and "Ready." in worker.log


def _check_exit(worker, *expected):
    """A worker that starts while a broker is away may exit, for its supervisor to start it again."""
    code, log = worker.exit_code(), worker.log
    assert code in expected or (code == Unavailable.exit_code and "Ready." not in log), (code, log)
    assert "Traceback" not in log, log


class Load:
    """Beside the trickle: a few hundred records a second, a bad one, and a request after each batch."""

    def __init__(self, deployment):
        self.deployment, self.turn = deployment, threading.Lock()
        self.sent_before = []  # for each request, the transactions in batches before it
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self):
        for seed in count():
            time.sleep(0.3)
            with self.turn:
                if self.deployment.producer is None:  # the soak has failed
                    return
                self.deployment.send([*transactions(150, seed % PAST_SEEDS), b"bad", b"bad", b"bad"])
                request = json.dumps({"id": seed, "limit": 1, "timeout": "5m"})
                self.deployment.put(self.deployment.topics.requests, request)
                self.sent_before.append(150 * (seed + 1))

    def outcomes(self):
        """None until every request has its reply."""
        records = self.deployment.read(self.deployment.topics.replies)
        replies = [
            reply for record in records if isinstance((reply := json.loads(record.value()))["id"], int)
        ]
        for reply in replies:
            assert reply["status"] == "ok", reply
            assert reply["transactions"] >= self.sent_before[reply["id"]], reply
            assert "lost_offsets" not in reply, reply
        return len(replies) if len({reply["id"] for reply in replies}) == len(self.sent_before) else None


def check(deployment, faults, load, undisturbed):
    """Returns the number of replies so far."""
    faults.settle()
    with load.turn, deployment.trickle.paused():
        replies = wait_until(load.outcomes, "every request to be answered", PATIENCE_S)
        expected = undisturbed.after(deployment.read(deployment.topics.input), deployment.ends())
        before = [worker.metric("pbv_request_duration_seconds_count") for worker in faults.workers]

        def every_worker_has_answered():
            assert answers(deployment) == expected
            after = (worker.metric("pbv_request_duration_seconds_count") for worker in faults.workers)
            return all(now > then for now, then in zip(after, before, strict=True))

        wait_until(every_worker_has_answered, "every worker to answer", PATIENCE_S)
        deployment.expire_input(deployment.wait_for_checkpoint())
    return replies


def soak(kafka, deployment, total, draw):
    deployment.create(deployment.topics.checkpoints, 2, EAGER_CLEANING)
    faults, undisturbed, done, started = (
        Faults(kafka, deployment, draw),
        Undisturbed(),
        Counter(),
        time.time(),
    )
    faults.settle()
    deployment.trickle.start()
    load = Load(deployment)
    deck = (kind for _ in count() for kind in draw.sample(list(DECK.elements()), DECK.total()))
    while done.total() < total:
        time.sleep(draw.uniform(0, 2.5))
        getattr(faults, kind := next(deck))()
        done[kind] += 1
        if done.total() % FAULTS_A_ROUND == 0 or done.total() == total:
            replies = check(deployment, faults, load, undisturbed)
            print(
                f"{time.time() - started:4.0f} s: no difference after {done.total()} faults, "
                f"{sum(deployment.ends().values()):,} records, {len(load.sent_before):,} requests "
                f"and {replies:,} replies.",
                flush=True,
            )
    load.turn.acquire()
    print(dict(done))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", help="Keeps the logs of the workers and brokers here.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or scratch
        with (
            LocalKafka(folder, nodes=3) as kafka,
            Deployment(Broker.local(kafka.address), folder) as deployment,
        ):
            soak(kafka, deployment, arguments.faults, random.Random(arguments.seed))


if __name__ == "__main__":
    main()

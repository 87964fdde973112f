"""Random faults under load on a local Kafka. Fails if any answer differs from an undisturbed run's."""

import argparse
import json
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from itertools import count

from tests.broker.choice import Broker
from tests.broker.deployment import Deployment
from tests.broker.local import LocalKafka
from tests.waiting import wait_until
from tests.worker.kafka.expected import EAGER_CLEANING, SMALL, answers, transactions, undisturbed
from worker import Unavailable

WORKERS = 3
FAULTS_A_ROUND = 10
PAST_THE_SESSION_TIMEOUT_S = 8


class Soak:
    def __init__(self, kafka, deployment, seed):
        self.kafka, self.deployment, self.draw = kafka, deployment, random.Random(seed)
        self.batches, self.asked = count(), 0
        deployment.cluster.ensure(
            deployment.topics.checkpoints, 2, {"cleanup.policy": "compact", **EAGER_CLEANING}, {}
        )
        self.workers = [deployment.start(*SMALL) for _ in range(WORKERS)]

    def load(self, done):
        while not done.wait(0.2):
            self.deployment.send([*transactions(400, next(self.batches)), b"bad"])
            self.deployment.put(
                self.deployment.topics.requests, json.dumps({"id": self.asked, "timeout": "2m"})
            )
            self.asked += 1

    def fault(self):
        """The waits here are the fault's timing, not waits for a result."""
        time.sleep(self.draw.uniform(0, 3))
        self.revive()
        kind = self.draw.choices(
            ["kill", "stop", "kill all", "pause", "freeze", "broker"], [8, 5, 1, 3, 3, 1]
        )[0]
        victims = range(WORKERS) if kind == "kill all" else [self.draw.randrange(WORKERS)]
        if kind == "broker":
            self.kafka.restart()
        for number in victims if kind != "broker" else ():
            worker = self.workers[number]
            if kind in ("pause", "freeze"):
                worker.signal(signal.SIGSTOP)
                time.sleep(PAST_THE_SESSION_TIMEOUT_S if kind == "freeze" else 1)
                worker.signal(signal.SIGCONT)
                continue
            worker.signal(signal.SIGTERM if kind == "stop" else signal.SIGKILL)
            worker.exit_code()
            self.workers[number] = self.deployment.spawn(*SMALL)
        return kind

    def revive(self):
        """A worker that starts while the broker is away exits, for its supervisor to start it again."""
        for number, worker in enumerate(self.workers):
            if worker.process.poll() is not None:
                assert (worker.exit_code(), "Ready." in worker.log) == (Unavailable.exit_code, False), (
                    worker.log
                )
                self.workers[number] = self.deployment.spawn(*SMALL)

    def check(self):
        """Returns how the requests so far were answered."""
        wait_until(
            lambda: self.revive() or all(w.get("/readyz") == (200, "ok\n") for w in self.workers), "all"
        )
        assert answers(self.deployment) == undisturbed(self.deployment)

        def outcomes():
            replies = (
                json.loads(record.value()) for record in self.deployment.read(self.deployment.topics.replies)
            )
            found = {
                r["id"]: r.get("error", {}).get("code", "ok") for r in replies if isinstance(r["id"], int)
            }
            return len(found) == self.asked and Counter(found.values())

        return wait_until(outcomes, "every request to be answered", 120)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    arguments, faults = parser.parse_args(), Counter()
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalKafka(folder) as kafka,
        Deployment(Broker(kafka.address), folder) as deployment,
    ):
        soak = Soak(kafka, deployment, arguments.seed)
        while faults.total() < arguments.faults:
            loader = threading.Thread(target=soak.load, args=[done := threading.Event()], daemon=True)
            loader.start()
            faults.update(soak.fault() for _ in range(min(FAULTS_A_ROUND, arguments.faults - faults.total())))
            done.set()
            loader.join()
            replies = soak.check()
            records = sum(deployment.cluster.ends(deployment.topics.input).values())
            print(
                f"No difference after {dict(faults)}, {records:,} records, replies {dict(replies)}.",
                flush=True,
            )


if __name__ == "__main__":
    main()

"""A watcher that the test steps, with a real store and engine."""

import json
from types import SimpleNamespace

import pytest

import miner
from tests.waiting import wait_until
from worker import clock
from worker.engine.engine import Engine
from worker.engine.source import Source
from worker.monitoring.metrics import Metrics
from worker.serving.watch_guard import SUSPENSION_US
from worker.serving.watcher import Watcher

ENDLESS = {"kind": "maximal", "min_count": 30, "min_length": 31, "timeout": "600s"}


class Rig:
    def __init__(self, deployment, engine):
        self.deployment, self.topics, self.now_us = deployment, deployment.topics, clock.now_us()
        deployment.create(self.topics.requests, 1)
        deployment.create(self.topics.watches, 1, {"cleanup.policy": "compact"})
        self.inbox = SimpleNamespace(rebalances=1, assigned={0}, wants_quiet=False, is_quiet=False)
        self.watcher = Watcher(
            deployment.cluster, self.topics, self.inbox, engine, Metrics(), lambda: self.now_us
        )

    def store(self, request, deaths):
        watch = {"type": "watch", "name": "w", "every": "1s", "request": request}
        for key, value in {"w/attempts": {"count": deaths, "last_us": self.now_us}, "w": watch}.items():
            self.deployment.put(self.topics.watches, json.dumps(value), key=key)

    def counts(self):
        records = (one for one in self.deployment.read(self.topics.watches) if one.key() == b"w/attempts")
        return [json.loads(one.value() or '{"count": 0}')["count"] for one in records]

    def step_until(self, condition):
        wait_until(lambda: self.watcher.step() or condition(), "the watcher")

    def statuses(self):
        return [json.loads(one.value())["status"] for one in self.deployment.read(self.topics.updates)]


@pytest.fixture
def rig(real):
    pbv = miner.PBV()
    pbv.extend([[j for j in range(60) if j != i] for i in range(60)])
    with Engine(Source({0: pbv.blocks})) as engine:
        yield Rig(real, engine)


def test_a_suspended_watch_gets_another_attempt_later_which_waits_until_no_request_runs(rig):
    rig.store({"limit": 1}, deaths=3)
    rig.step_until(lambda: rig.statuses() == ["error"])
    assert not rig.inbox.held_back
    rig.now_us += SUSPENSION_US
    rig.watcher.step()
    assert (rig.inbox.held_back, rig.counts()) == (True, [3])
    rig.inbox.is_quiet = True
    rig.step_until(lambda: not rig.inbox.held_back)
    assert (rig.statuses(), rig.counts()) == (["error", "ok"], [3, 4, 0])
    rig.watcher.close()


def test_a_stop_in_the_first_tick_is_no_death(rig):
    rig.store(ENDLESS, deaths=1)
    rig.step_until(lambda: rig.counts() == [1, 2])
    rig.watcher.close()
    assert rig.counts() == [1, 2, 0]

"""Watches on real workers, whose ticks may come quicker than is otherwise allowed."""

import json
import shlex
import signal
import threading
import time
from contextlib import contextmanager
from datetime import datetime
from itertools import count

import jsonschema
import pytest

from schemas.documents import documents
from schemas.limits import MAX_WATCHES
from tests.broker.deployment import Deployment
from tests.miner.strategies import shop
from tests.waiting import wait_until
from tests.worker.serving.altered import SAME_MEMBER, altered
from worker import RequestError


def updates(deployment, records=0):
    records = deployment.replies(records, deployment.topics.updates)
    found = [json.loads(record.value()) for record in records]
    assert [record.key().decode() for record in records] == [update["watch"] for update in found]
    return found


def pass_ticks(workers, more):
    def ticks():
        return sum(worker.metric("pbv_watch_ticks_total") for worker in workers)

    goal = ticks() + more
    wait_until(lambda: ticks() >= goal, f"{more} ticks", 120)


def changes(found):
    return [
        [[" ".join(one["items"]) for one in update[name]] for name in ("added", "removed")]
        for update in found
    ]


@pytest.fixture
def quick_ticks(monkeypatch):
    monkeypatch.setattr("worker.engine.requests.LEAST_WATCH_EVERY_S", 0.01)
    return altered("quick-ticks")


@pytest.fixture(scope="module")
def served(broker, tmp_path_factory):
    with Deployment(broker, tmp_path_factory.mktemp("served")) as deployment:
        deployment.start()
        deployment.send([["a", "b, c"]])
        yield deployment


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"every": "10ms"}, "every must be at least 1s"),
        ({"every": "soon"}, "every must be a duration"),
        ({"name": "a/b"}, "name"),
        ({"name": "a\n"}, "name"),
        ({"request": {"min_support": 5}}, "min_support must be in"),
        ({"request": {"minsup": 5}}, "no field 'minsup'"),
        ({"request": {"type": "status"}}, "cannot be watched"),
        ({"request": {"min_count": 1, "limit": None}}, "limit of at most 1,000"),
        ({"request": {"exclude": ["x" * 900] * 10}}, "larger than the limit"),
    ],
)
def test_an_invalid_watch_is_refused_when_it_is_added(served, fields, named):
    with pytest.raises(RequestError, match=named):
        served.client.query("watch", **{"name": "w", "every": "1m", "request": {}} | fields)
    assert served.client.query("watches")["results"] == []


def test_the_cli_adds_lists_and_removes(served):
    arguments = ["milk", "--every", "1h", "itemsets", "--min-support", "0.5", "--include", '"b, c"']
    assert served.cli("watch", "add", *arguments).returncode == 0
    assert shlex.split(served.cli("watch", "list").stdout) == arguments
    update = next(served.client.updates(from_beginning=True))
    assert (update["watch"], update["added"]) == ("milk", [{"items": ["a", "b, c"]}])
    for message in (update, served.client.query("watches")):
        jsonschema.validate(message, json.loads(documents()["reply.schema.json"]))
    assert served.cli("watch", "remove", "milk").returncode == 0
    again = served.cli("watch", "remove", "milk")
    assert (again.returncode, "no watch named 'milk'" in again.stderr) == (2, True)
    wait_until(lambda: not served.workers[0].samples("pbv_watch_results"), "the gauge to go")


def test_the_number_of_watches_has_a_limit(deployment):
    deployment.start()
    for number in range(MAX_WATCHES - 1):
        stored = {"type": "watch", "name": f"w{number}", "every": "1w", "request": {}}
        wait_until(lambda: deployment.cluster.partitions(deployment.topics.watches), "the topic")
        deployment.put(deployment.topics.watches, json.dumps(stored), key=stored["name"])
    deployment.put(deployment.topics.watches, b"junk", key="junk")
    for name in ("last", "last"):
        deployment.client.query("watch", name=name, every="1w", request={})
    with pytest.raises(RequestError, match="100 watches"):
        deployment.client.query("watch", name="more", every="1w", request={})


def test_only_real_changes_are_reported_and_a_restart_repeats_neither_them_nor_missed_ticks(
    real, quick_ticks
):
    worker = real.start(*SAME_MEMBER, **quick_ticks)
    real.send([["a"], []] * 50)
    real.client.query("watch", name="w", every="100ms", request={"min_support": 0.5})
    updates(real, 1)
    real.send([[]] * 10)  # 45%
    pass_ticks([worker], 6)
    worker.kill()
    real.send([["b"]] * 400)
    restarted_at = time.time()
    worker = real.start(*SAME_MEMBER, **quick_ticks)
    found = updates(real, 3)
    assert changes(found) == [[["a"], []], [["b"], []], [[], ["a"]]]
    assert datetime.fromisoformat(found[1]["tick"]).timestamp() > restarted_at - 0.1
    wait_until(lambda: worker.metric("pbv_watch_results", watch="w") == 1, "the gauge")


def test_a_watch_that_fails_later_says_so_once_and_again_when_it_recovers(real, quick_ticks):
    worker = real.start("--max-columns", "256", **quick_ticks)
    real.client.query("watch", name="w", every="50ms", request={"min_count": 2, "interval": {"last": "1h"}})
    real.send([{"items": [], "timestamp": time.time() - 60}] * 3000)
    wait_until(lambda: worker.metric("pbv_watch_failing", watch="w"), "the metric")
    pass_ticks([worker], 5)
    assert [update["error"]["code"] for update in updates(real)] == ["too_coarse"]
    real.client.query("watch", name="w", every="50ms", request={"min_count": 2, "accuracy": "rough"})
    assert updates(real, 2)[1]["status"] == "ok"
    wait_until(lambda: not worker.metric("pbv_watch_failing"), "the metric")


def test_only_the_watch_that_kills_workers_is_suspended_and_adding_it_again_ends_that(real):
    real.send([[j for j in range(60) if j != i] for i in range(60)])
    real.create(real.topics.watches, 1, {"cleanup.policy": "compact"})
    slow = {"kind": "maximal", "min_count": 30, "min_length": 31, "timeout": "1s"}
    for name, request in {"fatal": {"id": "fatal", "limit": 1}, "slow": slow}.items():
        stored = {"type": "watch", "name": name, "every": "1s", "request": request}
        real.put(real.topics.watches, json.dumps(stored), key=name)
    for _ in range(3):
        assert real.spawn(*SAME_MEMBER, **altered("poison")).exit_code() == -signal.SIGKILL
    real.start(*SAME_MEMBER, **altered("poison"))
    errors = {update["watch"]: update["error"] for update in updates(real, 2)}
    assert {name: error["code"] for name, error in errors.items()} == {"fatal": "internal", "slow": "timeout"}
    assert "suspended until" in errors["fatal"]["message"]
    real.client.query("watch", name="fatal", every="1s", request={"limit": 1})
    assert updates(real, 3)[2]["status"] == "ok"


@contextmanager
def steady_stream(deployment):
    done = threading.Event()

    def send():
        for seed in count():
            deployment.send(shop(40, seed))
            if done.wait(0.02):
                return

    (sender := threading.Thread(target=send)).start()
    yield
    done.set()
    sender.join()


def test_a_steady_stream_raises_no_alarm_and_a_spike_does_at_once_also_after_a_kill(real, quick_ticks):
    def spike(*items):
        real.send([[*basket, *items] for basket in shop(1500, seed=-1)])
        return time.time()

    def update_with(item):
        return next((one for one in updates(real) if any(item in new["items"] for new in one["added"])), None)

    workers = [real.spawn(**quick_ticks) for _ in range(2)]
    wait_until(lambda: all(worker.is_ready() and worker.partitions() for worker in workers), "both workers")
    with steady_stream(real):
        recent = {"type": "compare", "interval": {"last_transactions": 300}, "baseline": "previous"}
        real.client.query("watch", name="alert", every="20ms", request=recent)
        pass_ticks(workers, 200)
        assert updates(real) == []
        rising = {"type": "compare", "interval": {"from": time.time()}, "min_growth": 3}
        real.client.query("watch", name="alert", every="1s", request=rising)
        planted_at = spike("disk", "full")
        update = wait_until(lambda: update_with("disk"), "the first spike")
        assert datetime.fromisoformat(update["tick"]).timestamp() <= planted_at + 2
        (runner,) = (worker for worker in workers if worker.samples("pbv_watch_results"))
        (other,) = set(workers) - {runner}
        runner.kill()
        spike("link", "down")
        update = wait_until(lambda: update_with("link"), "the second spike")
        assert other.metric("pbv_watch_ticks_total") <= 2
        assert not any("disk" in new["items"] for new in update["added"])

"""The worker on real Kafka: ingest and round trips."""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count, cycle, islice, product
from pathlib import Path
from statistics import median, quantiles

import numpy as np
from confluent_kafka import TopicPartition

from tests.benchmarks import peers
from tests.benchmarks.measuring import ms, table, times
from tests.broker.choice import running_broker
from tests.broker.deployment import ROOT, Deployment
from tests.waiting import wait_until
from tests.worker.kafka.expected import shared_out
from worker.kafka.connection import produce

RECORDS = 4_000_000
TURNS, TRIPS = 10, 500
BUDGET = ("--memory", "16MiB")  # a third of what the records need, so that compression runs
ROOMY = ("--memory", "256MiB")
SMALL_REQUEST = {"limit": 10, "interval": {"last_transactions": 100}}
# Sixty baskets that each lack another item: 2^60 closed sets, and nothing to report.
ENDLESS = {
    "kind": "maximal",
    "min_count": 30,
    "min_length": 31,
    "timeout": "100s",
    "fresh": False,
    "interval": {"to": 1},
}
QUIX_PYTHON = ROOT / ".venv-bench/bin/python"


def baskets(number=200_000):
    """Ten string items each, from 10,000 products of skewed popularity."""
    chances = 1 / np.arange(10, 10_010)
    drawn = np.random.default_rng(0).choice(10_000, (number, 10), p=chances / chances.sum())
    return [[f"sku-{item}" for item in basket] for basket in drawn.tolist()]


@contextmanager
def kafka():
    """Yields the function that makes a deployment."""
    with tempfile.TemporaryDirectory() as folder, running_broker(Path(folder)) as broker:
        assert broker.real, "The benchmarks need real Kafka."
        yield lambda **options: Deployment(broker, folder, lifelike=True, **options)


def fill(deployment, records, total=RECORDS):
    values = [json.dumps(record, separators=(",", ":")).encode() for record in records]
    producer = deployment.connection.producer({"linger.ms": 50}, {"delivery.report.only.error": True})
    for number, value in enumerate(islice(cycle(values), total)):
        # Quix keeps its state by key, so a partition's records share one.
        where = number // 1000 % deployment.partitions
        produce(producer, deployment.topics.input, value=value, key=b"%d" % where, partition=where)
    producer.flush()


def ingest(_folder):
    row = table("Ingest", "Reader", "Records a second", "Ratio")
    data = baskets()
    with (
        kafka() as deploy,
        deploy() as plain,
        deploy() as timed,
        deploy() as mapped,
        deploy(partitions=100) as wide,
    ):
        fill(plain, ({"items": basket} for basket in data))
        rounds = [
            (_peer(plain, "loads", RECORDS), _rate(deploy, plain, *ROOMY), _rate(deploy, plain))
            for _ in range(3)
        ]
        loads, ours, compressing = map(median, zip(*rounds, strict=True))
        row("A loop that only calls `json.loads`", round(loads), "")
        row("The worker, while the budget has room", round(ours), f"{times(ours / loads)} that loop")
        row(
            "The worker, compressing in 16 MiB", round(compressing), f"{times(compressing / loads)} that loop"
        )
        quix = _peer(plain, "quix", 300_000, QUIX_PYTHON)
        row("Quix Streams, a count for each item", round(quix), f"the worker is {times(ours / quix)}")
        fill(timed, ({"items": basket, **_event(number)} for number, basket in enumerate(data)))
        slower, rate = _peer(timed, "loads", RECORDS), _rate(deploy, timed, *ROOMY)
        row(
            "The worker, with an ISO time and a sequence id in each",
            round(rate),
            f"{times(rate / slower)} that loop on them",
        )
        plain.send({"items": [j for j in range(60) if j != i], "timestamp": 0} for i in range(60))
        fill(plain, ({"items": basket} for basket in data))
        fill(mapped, ({"order": {"lines": [{"sku": item, "qty": 1} for item in basket]}} for basket in data))
        fill(wide, ({"items": basket} for basket in data))
        for name, rate in (
            ("while a long query runs", lambda: _rate(deploy, plain, long_query_after=RECORDS + 60)),
            (
                "from `order.lines.sku`",
                lambda: _rate(deploy, mapped, "--items-field", "order.lines.sku", *ROOMY),
            ),
            ("from 100 partitions, in 256 MiB", lambda: _rate(deploy, wide, *ROOMY)),
        ):
            row(f"The worker, {name}", round(found := rate()), f"{found / ours:.0%} of its own rate")


def _event(number):
    time = datetime(2027, 1, 2, tzinfo=UTC) + timedelta(milliseconds=7 * number)
    return {
        "timestamp": time.isoformat(timespec="milliseconds"),
        "sequence": f"customer-{number * 7919 % 50_000}",
    }


def latency(_folder):
    row = table("Round trip of a small request", "Service", "Median ms", "99th percentile ms", "Ratio")
    with kafka() as deploy, deploy() as deployment:
        for topic in ("echo.requests", "echo.replies"):
            deployment.cluster.ensure(topic, 1, {}, {})
        worker = deployment.start(*BUDGET)
        fill(deployment, ({"items": basket} for basket in baskets(10_000)), 10_000)
        name, at_once = deployment.topics.name, SMALL_REQUEST | {"fresh": False}
        services = ("echo", SMALL_REQUEST), (name, SMALL_REQUEST), (name, at_once)
        echo, fresh, idle = samples = [], [], []
        arguments = "echo", deployment.broker.address, "echo", str(TURNS * TRIPS)
        with subprocess.Popen([sys.executable, peers.__file__, *arguments]):
            # The broker speeds up as Java compiles it, so the services take turns, and half is dropped.
            for turn, (service, seconds) in product(range(TURNS), zip(services, samples, strict=True)):
                with closing(_round_trips(deployment, *service)) as trips:
                    taken = list(islice(trips, TRIPS))
                seconds += taken[TRIPS // 10 :] * (turn >= TURNS // 2)
        worker.stop()
        fill(deployment, ({"items": basket} for basket in baskets()), 2 * RECORDS)
        worker, busy = deployment.start(*BUDGET), []
        trips = _round_trips(deployment, name, at_once)
        next(trips)
        while worker.metric("pbv_transactions_total") < 1.9 * RECORDS:
            busy += islice(trips, 10)
    for label, seconds, ratio in (
        ("A bare echo", echo, ""),
        ("The worker", fresh, f"median {times(median(fresh) / median(echo))} the echo's"),
        ("With `fresh: false`", idle, f"median {times(median(idle) / median(echo))} the echo's"),
        (
            "The same during full-rate ingest",
            busy,
            f"99th percentile {times(_p99(busy) / _p99(idle))} its idle one",
        ),
    ):
        row(label, ms(median(seconds)), ms(_p99(seconds)), ratio)


def second_worker(_folder):
    """A client sends a record to each partition and asks at once."""
    row = table("Send, then ask", "Workers", "Median ms", "99th percentile ms", "Checkpoint records a second")
    with kafka() as deploy, deploy() as deployment:

        def written():
            return sum(deployment.cluster.ends(deployment.topics.checkpoints).values())

        def trip():
            deployment.send([["a", "b"]] * deployment.partitions)
            started = time.perf_counter()
            deployment.client.query(**SMALL_REQUEST)
            return time.perf_counter() - started

        for workers in (1, 2):
            deployment.start()
            wait_until(lambda: shared_out(deployment.workers), "the rebalance")
            before, started = written(), time.perf_counter()
            seconds = [trip() for _ in range(2 * TRIPS)][TRIPS:]
            rate = (written() - before) / (time.perf_counter() - started)
            row(str(workers), ms(median(seconds)), ms(_p99(seconds)), round(rate))


def _p99(seconds):
    return quantiles(seconds, n=100, method="inclusive")[-1]


def _peer(deployment, name, records, python=sys.executable):
    arguments = name, deployment.broker.address, deployment.topics.input, str(records)
    return float(
        subprocess.check_output([python, "-P", peers.__file__, *arguments], text=True).splitlines()[-1]
    )


def _rate(deploy, source, *flags, long_query_after=0):
    """A new worker's rate between the first and the last scrape at which it is part of the way through."""
    total, marks = sum(source.cluster.ends(source.topics.input).values()), []
    with deploy(topic=source.topics.input) as deployment:
        budget = () if "--memory" in flags else ("--memory", "128MiB") if long_query_after else BUDGET
        worker = deployment.start(*budget, *flags)
        if long_query_after:
            wait_until(
                lambda: (
                    deployment.client.query(fresh=False, limit=1, interval={"to": 1})["transactions"] == 60
                ),
                "the hard baskets",
            )
            deployment.put(deployment.topics.requests, json.dumps(ENDLESS | {"accuracy": "rough"}))
        while (seen := worker.metric("pbv_transactions_total")) < total:
            marks += [(time.perf_counter(), seen)] * bool(seen)
            time.sleep(0.25)
        assert not worker.metric("pbv_request_duration_seconds_count", status="timeout")
    return (marks[-1][1] - marks[0][1]) / (marks[-1][0] - marks[0][0])


def _round_trips(deployment, name, request):
    """Yields the seconds of one request after another, through the same bare client for every service."""
    producer = deployment.connection.producer({"linger.ms": 0})
    consumer = deployment.connection.consumer("bench", {})
    consumer.assign([TopicPartition(f"{name}.replies", 0, deployment.cluster.ends(f"{name}.replies")[0])])
    with closing(consumer):
        for number in count():
            value = json.dumps(request | {"id": number})
            started = time.perf_counter()
            producer.produce(f"{name}.requests", value, partition=0)
            reply = consumer.poll(60)
            yield time.perf_counter() - started
            assert b'"error"' not in reply.value()
            producer.poll(0)

"""An input topic with its workers, as real processes, and the means to poke at them."""

import json
import os
import signal
import subprocess
import sys
import uuid
from http.client import HTTPConnection
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, TopicPartition
from confluent_kafka.admin import AdminClient
from prometheus_client.parser import text_string_to_metric_families

from tests.broker.local import free_port
from tests.waiting import wait_until
from worker import Client
from worker.kafka.cluster import Cluster
from worker.kafka.connection import Connection, is_end, poll_batch, produce
from worker.kafka.topics import Topics

ROOT = Path(__file__).parents[2]
PBV = [sys.executable, "-m", "worker"]


class WorkerProcess:
    def __init__(self, command, log_path, env=None):
        self.port, self._log_path = free_port(), log_path
        with log_path.open("w") as log:
            self.process = subprocess.Popen(
                [*command, "--metrics-address", f"127.0.0.1:{self.port}"],
                stdout=log,
                stderr=log,
                cwd=ROOT,
                env=os.environ | (env or {}),
            )

    @property
    def log(self):
        return self._log_path.read_text()

    def get(self, path):
        """The status and the body, or None if nothing listens."""
        try:
            http = HTTPConnection("127.0.0.1", self.port, timeout=10)
            http.request("GET", path)
            response = http.getresponse()
            return response.status, response.read().decode()
        except OSError:
            return None

    def is_ready(self):
        assert self.process.poll() is None, self.log
        return self.get("/readyz") == (200, "ok\n")

    def ready(self):
        wait_until(self.is_ready, "the worker to be ready", timeout_s=180)
        return self

    def samples(self, name):
        families = text_string_to_metric_families(self.get("/metrics")[1])
        return [sample for family in families for sample in family.samples if sample.name == name]

    def metric(self, name, **labels):
        return sum(sample.value for sample in self.samples(name) if labels.items() <= sample.labels.items())

    def partitions(self):
        return {int(sample.labels["partition"]) for sample in self.samples("pbv_transactions_total")}

    def signal(self, number):
        self.process.send_signal(number)

    def exit_code(self):
        return self.process.wait(120)

    def stop(self):
        self.signal(signal.SIGTERM)
        assert self.exit_code() == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()


class Deployment:
    def __init__(self, broker, folder, partitions=3, topic_settings=None, topic=None):
        """Deployments that are given the same `topic` share their input and nothing else."""
        name = f"t{uuid.uuid4().hex[:8]}"
        self.broker, self.folder, self.workers = broker, Path(folder), []
        self.topics = Topics(topic or f"{name}.input", name)
        self.connection = Connection(broker.address, broker.properties)
        self.cluster = Cluster(self.connection)
        self.admin = AdminClient({"bootstrap.servers": broker.address, "log_level": 2, **broker.properties})
        self.partitions = self.cluster.ensure(self.topics.input, partitions, topic_settings or {}, {})
        self.client = Client(broker.address, self.topics.input, name, kafka=broker.properties)
        self.producer = self.connection.producer({"linger.ms": 1})
        self.flags = ["-b", broker.address, "--topic", self.topics.input, "--name", name]
        self.flags += [flag for key, value in broker.properties.items() for flag in ("-X", f"{key}={value}")]

    def spawn(self, *flags, program=PBV, env=None):
        log_path = self.folder / f"{self.topics.name}-{len(self.workers)}.log"
        self.workers.append(WorkerProcess([*program, "run", *self.flags, *flags], log_path, env))
        return self.workers[-1]

    def start(self, *flags, **options):
        return self.spawn(*flags, **options).ready()

    def cli(self, *arguments, **options):
        return subprocess.run(
            [*PBV, *arguments, *self.flags], capture_output=True, text=True, cwd=ROOT, **options
        )

    def send(self, transactions, partition=None):
        """Deals the transactions out to the partitions in turn. Bytes go as they are."""
        for number, one in enumerate(transactions):
            value = one if one is None or isinstance(one, bytes) else json.dumps(one)
            where = number % self.partitions if partition is None else partition
            produce(self.producer, self.topics.input, value=value, partition=where)
        self.producer.flush()

    def put(self, topic, value, **record):
        self.producer.produce(topic, value, **record)
        self.producer.flush()

    def read(self, topic):
        """Every record in a topic."""
        consumer = self.connection.consumer("reader", {"enable.partition.eof": True, "fetch.wait.max.ms": 10})
        waiting = set(range(self.cluster.partitions(topic)))
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in waiting])
        records = []

        def reached_the_end():
            while messages := poll_batch(consumer, 1000, 0.05):
                waiting.difference_update(message.partition() for message in messages if is_end(message))
                records.extend(message for message in messages if message.error() is None)
            return not waiting

        wait_until(reached_the_end, f"the end of {topic}")
        consumer.close()
        return records

    def replies(self, count, topic=None):
        """Waits for this many records on the reply topic."""
        topic = topic or self.topics.replies
        wait_until(lambda: sum(self.cluster.ends(topic).values()) >= count, f"{count} replies")
        return self.read(topic)

    def wait_for_checkpoint(self):
        """Until the committed offsets, which follow the checkpoint, are at the input's end."""
        consumer = self.connection.consumer(self.topics.group("ingest"), {})
        ends = self.cluster.ends(self.topics.input)
        asked = [TopicPartition(self.topics.input, number) for number in ends]
        wait_until(
            lambda: all(p.offset >= ends[p.partition] for p in consumer.committed(asked, 10)), "a checkpoint"
        )
        consumer.close()

    def expire_input(self, before=None):
        """Deletes the input's records before these offsets, or all of them."""
        offsets = before or self.cluster.ends(self.topics.input)
        doomed = [TopicPartition(self.topics.input, number, offset) for number, offset in offsets.items()]
        for future in self.admin.delete_records(doomed).values():
            future.result()

    def close(self):
        for worker in self.workers:
            worker.kill()
        self.client.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

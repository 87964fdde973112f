"""An input topic with its workers, as real processes, and the means to poke at them."""

import json
import signal
import sys
import uuid
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path

from confluent_kafka import KafkaException, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, ResourceType
from prometheus_client.parser import text_string_to_metric_families

from tests.broker.forking import Forked, run_forked, started
from tests.broker.local import free_port
from tests.broker.trickle import Trickle
from tests.waiting import wait_until
from worker import Client
from worker.kafka.cluster import Cluster
from worker.kafka.connection import Connection, is_end, poll_batch, produce
from worker.kafka.topics import Topics

ROOT = Path(__file__).parents[2]
PBV = [sys.executable, "-m", "worker"]


def _until_done(ask, what):
    """Asks again if Kafka refuses, as it does while a leader moves."""
    wait_until(lambda: not any(future.exception() for future in ask().values()), what)


class WorkerProcess:
    def __init__(self, command, log_path, launch, env=None):
        self.port, self._log_path = free_port(), log_path
        command = [*command, "--metrics-address", f"127.0.0.1:{self.port}"]
        self.process = launch(command, stdout=log_path, stderr=log_path, env=env)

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
        lines = self.get("/metrics")[1].splitlines(keepends=True)
        families = text_string_to_metric_families("".join(line for line in lines if line.startswith(name)))
        return [sample for family in families for sample in family.samples if sample.name == name]

    def metric(self, name, **labels):
        return sum(sample.value for sample in self.samples(name) if labels.items() <= sample.labels.items())

    def partitions(self):
        return {int(sample.labels["partition"]) for sample in self.samples("pbv_transactions_total")}

    def signal(self, number):
        self.process.send_signal(number)

    def exit_code(self):
        return self.process.wait(60)

    def stop(self):
        self.signal(signal.SIGTERM)
        assert self.exit_code() == 0, self.log

    def kill(self):
        self.process.kill()
        self.process.wait()


class Deployment:
    def __init__(self, broker, folder, partitions=3, topic_settings=None, topic=None, lifelike=False):
        """Deployments that are given the same `topic` share their input and nothing else.

        Workers of a `lifelike` one, which is for measuring, start and wait for their groups as a user's do.
        """
        self._lifelike = lifelike
        name = f"t{uuid.uuid4().hex[:8]}"
        self.broker, self.folder, self.workers = broker, Path(folder), []
        self.topics = Topics(topic or f"{name}.input", name)
        self.connection = Connection(broker.address, broker.properties)
        self.cluster = Cluster(self.connection)
        self.admin = AdminClient({"bootstrap.servers": broker.address, "log_level": 2, **broker.properties})
        self.partitions = self.create(self.topics.input, partitions, topic_settings)
        self.client = Client(broker.address, self.topics.input, name, kafka=broker.properties)
        self.producer = self.connection.producer({"linger.ms": 1})
        self.trickle, self._input_seen = Trickle(self), {}
        self.flags = ["-b", broker.address, "--topic", self.topics.input, "--name", name]
        self.flags += [flag for key, value in broker.properties.items() for flag in ("-X", f"{key}={value}")]

    def create(self, topic, partitions, settings=None):
        return self.cluster.ensure(topic, partitions, settings or {}, {}, self.broker.replicas)

    def configure(self, topic, settings):
        entries = [
            ConfigEntry(*entry, incremental_operation=AlterConfigOpType.SET) for entry in settings.items()
        ]
        resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=entries)
        _until_done(lambda: self.admin.incremental_alter_configs([resource]), f"{topic} to be configured")

    def ends(self):
        return self.cluster.ends(self.topics.input)

    def delete(self, topic):
        self.admin.delete_topics([topic])[topic].result()

    def spawn(self, *flags, program=("worker",), **options):
        """`program` is a module with its first arguments."""
        log_path = self.folder / f"{self.topics.name}-{len(self.workers)}.log"
        options.setdefault("launch", started if self._lifelike else Forked)
        command = [*program, "run", *self.flags, *self._quick_groups(), *flags]
        self.workers.append(WorkerProcess(command, log_path, **options))
        return self.workers[-1]

    def start(self, *flags, **options):
        return self.spawn(*flags, **options).ready()

    def cli(self, *arguments, **options):
        return run_forked("worker", *arguments, *self.flags, **options)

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
        """Every record that a topic holds now, and perhaps some later ones."""
        consumer = self.connection.consumer(
            "reader", {"enable.partition.eof": True, "fetch.wait.max.ms": 10, "auto.offset.reset": "earliest"}
        )
        starts, ends = self.cluster.starts(topic), self.cluster.ends(topic)
        waiting = set(ends)
        consumer.assign([TopicPartition(topic, number, starts[number]) for number in waiting])
        records = []

        def reached_the_end():
            while waiting and (messages := poll_batch(consumer, 1000, 0.05)):
                records.extend(message for message in messages if message.error() is None)
                usable = (m for m in messages if m.error() is None or is_end(m))
                waiting.difference_update(m.partition() for m in usable if m.offset() >= ends[m.partition()])
            return not waiting

        wait_until(reached_the_end, f"the end of {topic}")
        consumer.close()
        return records

    def all_input(self):
        """The input's records, with those that were seen here before they expired."""
        self._input_seen |= {(m.partition(), m.offset()): m for m in self.read(self.topics.input)}
        return [self._input_seen[place] for place in sorted(self._input_seen)]

    def replies(self, count, topic=None, timeout_s=60):
        """Waits for this many records on the reply topic."""
        topic = topic or self.topics.replies
        wait_until(lambda: sum(self.cluster.ends(topic).values()) >= count, f"{count} replies", timeout_s)
        return self.read(topic)

    def wait_for_checkpoint(self):
        """Until the committed offsets, which follow the checkpoint, reach the input's present end."""
        consumer = self.connection.consumer(self.topics.group("ingest"), {})
        ends = self.cluster.ends(self.topics.input)
        asked = [TopicPartition(self.topics.input, number) for number in ends]

        def committed():
            with suppress(KafkaException):  # the group's coordinator may be moving
                return all(place.offset >= ends[place.partition] for place in consumer.committed(asked, 10))

        wait_until(committed, "a checkpoint")
        consumer.close()
        return ends

    def expire_checkpointed_input(self):
        """So that only the checkpoint can tell what it held."""
        ends = self.wait_for_checkpoint()
        self.all_input()
        self.expire_input(ends)

    def expire_input(self, before=None):
        """Deletes the input's records before these offsets, or all of them."""
        offsets = before or self.cluster.ends(self.topics.input)
        doomed = [TopicPartition(self.topics.input, number, offset) for number, offset in offsets.items()]
        _until_done(lambda: self.admin.delete_records(doomed), "the input to be deleted")

    def _quick_groups(self):
        """These only save waiting for a group to notice that a worker has come or gone."""
        timeout = f"session.timeout.ms={self.broker.session_timeout_ms}"
        return (
            ["-X", timeout, "-X", "heartbeat.interval.ms=200"]
            if self.broker.real and not self._lifelike
            else []
        )

    def close(self):
        self.trickle.stop()
        for worker in self.workers:
            worker.kill()
        self.client.close()
        self.cluster = self.admin = self.producer = None  # each has threads, which live until it is freed

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

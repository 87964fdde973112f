"""Apache Kafka as a local process, from its own jars."""

import os
import socket
import subprocess
import zlib
from pathlib import Path

from tests.waiting import wait_until

POM = Path(__file__).with_name("pom.xml")
CLUSTER_ID = "cGJ2LXdvcmtlci10ZXN0cw"
JAVA = ["java", "-Xmx768m", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
# Quick and strict: no waiting for more members, an eager log cleaner, and no topics by accident.
SETTINGS = {
    "group.initial.rebalance.delay.ms": 0,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "log.cleaner.backoff.ms": 500,
    "log.cleaner.dedupe.buffer.size": 16 << 20,
    "auto.create.topics.enable": "false",
}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def class_path():
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    jars = cache / "pbv-worker" / f"kafka-{zlib.crc32(POM.read_bytes()):08x}"
    if not (jars / "complete").exists():
        goal = ["dependency:copy-dependencies", f"-DoutputDirectory={jars}"]
        subprocess.run(["mvn", "--quiet", "--batch-mode", "--file", POM, *goal], check=True)
        (jars / "complete").touch()
    return str(jars / "*")


class LocalKafka:
    def __init__(self, folder, protocol="PLAINTEXT", settings=None, format_args=()):
        self._port, controller = free_port(), free_port()
        self.address = f"127.0.0.1:{self._port}"
        self._folder, self._java = Path(folder), [*JAVA, "-cp", class_path()]
        properties = SETTINGS | {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
            "listeners": f"CLIENTS://{self.address},CONTROLLER://127.0.0.1:{controller}",
            "listener.security.protocol.map": f"CLIENTS:{protocol},CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "CLIENTS",
            "controller.listener.names": "CONTROLLER",
            "log.dirs": self._folder / "logs",
            **(settings or {}),
        }
        self._config = self._folder / "server.properties"
        self._config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        tool = ["kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", self._config, *format_args]
        subprocess.run([*self._java, *tool], check=True, stdout=subprocess.DEVNULL)

    def start(self):
        with (self._folder / "broker.log").open("a") as log:
            self._process = subprocess.Popen(
                [*self._java, "kafka.Kafka", self._config], stdout=log, stderr=log
            )
        wait_until(self._listens, "Kafka to listen", timeout_s=90)

    def stop(self, kill=False):
        self._process.kill() if kill else self._process.terminate()
        self._process.wait(60)

    def restart(self):
        self.stop()
        self.start()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(kill=True)

    def _listens(self):
        assert self._process.poll() is None, (self._folder / "broker.log").read_text()[-3000:]
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

"""Apache Kafka as local processes, from its own jars."""

import os
import random
import shutil
import socket
import subprocess
import zlib
from pathlib import Path

from tests.waiting import wait_until

POM = Path(__file__).with_name("pom.xml")
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "pbv-worker")
CLUSTER_ID = "cGJ2LXdvcmtlci10ZXN0cw"
JAVA = ["java", "-Xmx768m", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
# A test's broker lives for minutes, so the optimising compiler and the verifier cost more than they give.
QUICK_JAVA = [*JAVA, "-Xmn96m", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]
QUICK_JAVA += ["-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"]
SESSION_TIMEOUT_MS = 3000
# Quick and strict: no waiting for more members, an eager log cleaner, and no topics by accident.
SETTINGS = {
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": SESSION_TIMEOUT_MS,
    "broker.heartbeat.interval.ms": 300,
    "broker.session.timeout.ms": 4000,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.min.isr": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "log.cleaner.backoff.ms": 200,
    "log.cleaner.dedupe.buffer.size": 4 << 20,
    "log.index.size.max.bytes": 256 << 10,
    "num.network.threads": 1,
    "num.io.threads": 4,
    "auto.create.topics.enable": "false",
}
_REPLICATED = ("offsets.topic", "transaction.state.log", "share.coordinator.state.topic")
_BELOW_EPHEMERAL_PORTS = range(20_000, 32_000)


def free_port():
    """One that no outgoing connection can take before its server listens, or while that restarts."""
    while True:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", random.SystemRandom().choice(_BELOW_EPHEMERAL_PORTS)))
            except OSError:
                continue
            return probe.getsockname()[1]


def class_path():
    jars = CACHE / f"kafka-{zlib.crc32(POM.read_bytes()):08x}"
    if not (jars / "complete").exists():
        goal = ["dependency:copy-dependencies", f"-DoutputDirectory={jars}"]
        subprocess.run(["mvn", "--quiet", "--batch-mode", "--file", POM, *goal], check=True)
        (jars / "complete").touch()
    return str(jars / "*")


class Node:
    """One broker, which is also a controller."""

    def __init__(self, folder, port, properties, java):
        self._java = java
        self.folder, self.port, self.logs = folder, port, folder / "logs"
        self.config = folder / "server.properties"
        folder.mkdir(parents=True, exist_ok=True)
        lines = (f"{key}={value}\n" for key, value in (properties | {"log.dirs": self.logs}).items())
        self.config.write_text("".join(lines))

    def launch(self):
        with (self.folder / "broker.log").open("a") as log:
            command = [*self._java, "-cp", class_path(), "kafka.Kafka", self.config]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def wait(self):
        wait_until(self._listens, "Kafka to listen", timeout_s=180)

    def start(self):
        self.launch()
        self.wait()

    def stop(self, kill=False):
        self.process.kill() if kill else self.process.terminate()
        self.process.wait(60)

    def _listens(self):
        assert self.process.poll() is None, (self.folder / "broker.log").read_text()[-3000:]
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class LocalKafka:
    """As on a stock cluster, a topic gets one replica unless it asks for more."""

    def __init__(self, folder, protocol="PLAINTEXT", settings=None, format_args=(), nodes=1, java=QUICK_JAVA):
        ports = {number: (free_port(), free_port()) for number in range(1, nodes + 1)}
        self.address = ",".join(f"127.0.0.1:{port}" for port, _ in ports.values())
        common = SETTINGS | {
            "process.roles": "broker,controller",
            "controller.quorum.voters": ",".join(f"{n}@127.0.0.1:{port}" for n, (_, port) in ports.items()),
            "listener.security.protocol.map": f"CLIENTS:{protocol},CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "CLIENTS",
            "controller.listener.names": "CONTROLLER",
            **{f"{topic}.replication.factor": nodes for topic in _REPLICATED},
            **(settings or {}),
        }
        self.nodes = []
        for number, (port, controller) in ports.items():
            listeners = f"CLIENTS://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}"
            own = {"node.id": number, "listeners": listeners}
            self.nodes.append(Node(Path(folder) / f"broker-{number}", port, common | own, java))
        self._format(format_args)

    def start(self):
        for node in self.nodes:
            node.launch()
        for node in self.nodes:
            node.wait()

    def stop(self, kill=False):
        for node in self.nodes:
            node.stop(kill)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(kill=True)

    def _format(self, arguments):
        """The others copy the first node's folder, which saves starting Java for each."""
        first, *others = self.nodes
        tool = ["kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", first.config, *arguments]
        subprocess.run([*QUICK_JAVA, "-cp", class_path(), *tool], check=True, stdout=subprocess.DEVNULL)
        for number, node in enumerate(others, 2):
            shutil.copytree(first.logs, node.logs)
            (node.logs / "meta.properties").write_text(
                f"version=1\ncluster.id={CLUSTER_ID}\nnode.id={number}\n"
            )


if __name__ == "__main__":
    class_path()

"""Local clusters that all of pytest's processes share. The first that needs one starts it."""

import fcntl
import os
import shutil
import signal
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.broker.local import LocalKafka

_VARIABLE = "PBV_TEST_CLUSTERS"
# None of these brokers is ever stopped, so one that seems to be is only short of CPU.
_PATIENT = {"broker.session.timeout.ms": 60_000, "controller.quorum.fetch.timeout.ms": 20_000}
_PATIENT["broker.heartbeat.interval.ms"] = 1000


def begin():
    """In the main process, before it starts the others."""
    os.environ[_VARIABLE] = tempfile.mkdtemp(prefix="pbv-kafka-")


def address_of(nodes):
    folder = Path(os.environ[_VARIABLE], f"cluster-of-{nodes}")
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "address").exists():
            kafka = LocalKafka(folder, settings=_PATIENT, nodes=nodes)
            for node in kafka.nodes:
                node.launch()
                (node.folder / "pid").write_text(str(node.process.pid))
            for node in kafka.nodes:
                node.wait()
            (folder / "address").write_text(kafka.address)
        return (folder / "address").read_text()


def end():
    folder = Path(os.environ.pop(_VARIABLE))
    for pid in folder.glob("*/*/pid"):
        with suppress(ProcessLookupError):
            os.kill(int(pid.read_text()), signal.SIGKILL)
    shutil.rmtree(folder, ignore_errors=True)

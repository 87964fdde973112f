"""Runs the real worker, but kills or delays it at a chosen step: saboteur.py STEP ARGUMENTS…"""

import os
import signal
import sys
import time
from itertools import count

from confluent_kafka import Uuid
from confluent_kafka.admin import AdminClient

from worker.checkpoints.ledger import Ledger
from worker.checkpoints.writer import Writer
from worker.cli import main
from worker.engine.asking import Asking
from worker.ingest.dead_letters import DeadLetters
from worker.ingest.takeover import Takeover
from worker.ingest.topic_monitor import TopicMonitor
from worker.monitoring import progress
from worker.process import service
from worker.serving.server import Server


def die(owner):
    if isinstance(owner, Writer):
        owner.flush(10)  # so that what was sent is exactly what is stored
    os.kill(os.getpid(), signal.SIGKILL)


def die_after(kind, method, when=lambda *_: True, skipping=0):
    original, calls = getattr(kind, method), count()

    def sabotaged(owner, *arguments):
        result = original(owner, *arguments)
        if when(*arguments) and next(calls) >= skipping:
            die(owner)
        return result

    setattr(kind, method, sabotaged)


def in_small_parts():
    original = Writer.__init__

    def init(writer, *arguments):
        original(writer, *arguments)
        writer.part_bytes = 300

    Writer.__init__ = init


def slow_takeover():
    original = Takeover.restore
    Takeover.restore = lambda *arguments: time.sleep(4) or original(*arguments)


def fatal_request():
    original = Asking.answer
    Asking.answer = lambda asking, control: (
        die(None) if asking._request.id == "fatal" else original(asking, control)
    )


def endless_takeover():
    progress.STUCK_S = 0.5
    Takeover._catch_up = lambda _: False


def endless_compilation():
    service.warm_up = lambda say: say("Compiling kernels.") or time.sleep(600)


def without_topic_ids():
    """As a broker from before topic ids describes a topic."""
    original = AdminClient.describe_topics

    def describe(*arguments, **options):
        asked = original(*arguments, **options)
        for future in asked.values():
            if not future.exception():
                future.result().topic_id = Uuid(0, 0)
        return asked

    AdminClient.describe_topics = describe


def signal_to_another_thread():
    """The kernel may give a process's signal to any of its threads."""
    original, steps = TopicMonitor.step, count()
    TopicMonitor.step = lambda monitor: (
        signal.raise_signal(signal.SIGTERM) if next(steps) == 3 else original(monitor)
    )


STEPS = {
    "signal-to-another-thread": signal_to_another_thread,
    "endless-takeover": endless_takeover,
    "endless-compilation": endless_compilation,
    "no-topic-ids": without_topic_ids,
    "no-ticks": lambda: setattr(Writer, "tick", lambda *_: None),
    "slow-takeover": slow_takeover,
    "dead-letter": lambda: die_after(DeadLetters, "send"),
    "part": lambda: (
        in_small_parts(),
        die_after(Writer, "_send", lambda _, key, value: b"/1-" in key and not key.endswith(b"1-1"), 9),
    ),
    "sealed": lambda: die_after(Writer, "write", lambda block: block.sealed and not block.level, 150),
    "compressed": lambda: die_after(Writer, "write", lambda block: block.level, 7),
    "tail": lambda: die_after(Writer, "write", lambda block: not block.sealed),
    "tombstone": lambda: die_after(Writer, "_send", lambda _, key, value: value is None, 5),
    "restore": lambda: die_after(Ledger, "read", skipping=20),
    "request": fatal_request,
    "reply": lambda: die_after(Server, "_on_sent"),
    "thread": lambda: setattr(TopicMonitor, "step", lambda _: 1 / 0),
}

if __name__ == "__main__":
    STEPS[sys.argv.pop(1)]()
    main()

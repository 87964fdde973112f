"""Runs the real worker with one thing altered: altered.py ALTERATION ARGUMENTS…"""

import os
import signal
import sys
import time

from worker.cli import main
from worker.engine import requests
from worker.engine.asking import Asking
from worker.serving import outbox
from worker.serving.server import Server


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def poison():
    """The request `fatal` kills the worker, once the others are under way."""
    original = Asking.answer

    def answer(asking, control):
        if asking._request.id == "fatal":
            time.sleep(0.3)
            die()
        return original(asking, control)

    Asking.answer = answer


ALTERATIONS = {
    "poison": poison,
    "death-after-a-reply": lambda: setattr(Server, "_on_sent", die),
    "impatient": lambda: vars(outbox).update(OWN_TOPIC_PATIENCE_S=3, _REMEMBER_S=600),
    "quick-ticks": lambda: setattr(requests, "LEAST_WATCH_EVERY_S", 0.01),
}
SAME_MEMBER = ("-X", "group.instance.id=same")  # a successor takes over at once


def altered(name):
    return {"program": [__name__, name]}


if __name__ == "__main__":
    ALTERATIONS[sys.argv.pop(1)]()
    main()

"""Puts requests to an engine in this process."""

from worker.engine import replies, requests
from worker.engine.engine import Engine
from worker.engine.source import Source


def reply_from(snapshot, fields):
    with Engine(Source(snapshot), clock=lambda: 0) as engine:
        return replies.to_dict(engine.ask(requests.convert(fields)))

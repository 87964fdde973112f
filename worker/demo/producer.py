"""Feeds the simulated shop to a topic until stopped: `python -m worker.demo.producer`.

It reads PBV_BOOTSTRAP_SERVERS and PBV_TOPIC. A topic that has never held a record first gets four weeks
of history.
"""

import os
import signal
import sys
import threading
from datetime import UTC, datetime
from itertools import takewhile

from worker.client import Client
from worker.demo.shop import DAYS, Shop
from worker.errors import WorkerError
from worker.kafka.cluster import Cluster
from worker.kafka.connection import Connection
from worker.kafka.topics import Topics

HISTORY_BASKETS = 100_000
BASKETS_A_SECOND = 100


def feed(servers: str | None, topic: str, stopping: threading.Event) -> None:
    shop = Shop()
    with Client(servers, topic) as client:
        if not any(Cluster(Connection(servers)).ends(topic).values()):
            history = shop.history(datetime.now(UTC), HISTORY_BASKETS)
            sent = client.send(takewhile(lambda _: not stopping.is_set(), history))
            print(f"Sent {DAYS} days of history, {sent:,} baskets, to {topic}.", flush=True)
        print(f"Sending {BASKETS_A_SECOND} baskets a second to {topic}.", flush=True)
        while not stopping.wait(1):
            client.send(shop.visit() for _ in range(BASKETS_A_SECOND))


def main() -> None:
    stopping = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stopping.set())
    try:
        feed(os.environ.get("PBV_BOOTSTRAP_SERVERS"), os.environ.get("PBV_TOPIC") or Topics.input, stopping)
    except WorkerError as error:
        print(f"producer: {error}", file=sys.stderr)
        sys.exit(error.exit_code)


if __name__ == "__main__":
    main()

"""Input that keeps coming, as it does on a real cluster."""

import json
import threading
from contextlib import contextmanager
from itertools import count

_EVERY_S = 0.05


class Trickle:
    """A record for each partition every 50 ms, so that no fetch of the input or the checkpoints is empty."""

    def __init__(self, deployment):
        self._deployment, self._turn, self._stopped = deployment, threading.RLock(), threading.Event()
        self._producer = None  # its own, or the deployment's could never be flushed

    def start(self):
        threading.Thread(target=self._run, daemon=True).start()

    def stop(self):
        with self._turn:
            self._stopped.set()
            if self._producer is not None:
                self._producer.purge()
                self._producer = None

    @contextmanager
    def paused(self):
        """For as long as it takes to compare answers with the input, or to add partitions."""
        with self._turn:
            if self._producer is not None:
                self._producer.flush()
                self._producer = None
            yield

    def _run(self):
        deployment = self._deployment
        for number in count():
            self._stopped.wait(_EVERY_S)
            items = ["p0", f"p{number % 11 + 1}"]
            value = json.dumps({"items": items, "timestamp": 10**9 + number, "sequence": number})
            with self._turn:
                if self._stopped.is_set():
                    return
                if self._producer is None:
                    self._producer = deployment.connection.producer({})
                for partition in range(deployment.partitions):
                    self._producer.produce(deployment.topics.input, value, partition=partition)
                self._producer.poll(0)

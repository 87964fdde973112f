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
        self._thread = threading.Thread(target=self._run, daemon=True)

    def start(self):
        self._thread.start()

    def stop(self):
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join()

    @contextmanager
    def paused(self):
        """For as long as it takes to compare answers with the input."""
        with self._turn:
            self._deployment.producer.flush()
            yield

    def _run(self):
        deployment = self._deployment
        for number in count():
            if self._stopped.wait(_EVERY_S):
                return
            items = ["p0", f"p{number % 11 + 1}"]
            value = json.dumps({"items": items, "timestamp": 10**9 + number, "sequence": number})
            with self._turn:
                for partition in range(deployment.partitions):
                    deployment.producer.produce(deployment.topics.input, value, partition=partition)
                deployment.producer.poll(0)

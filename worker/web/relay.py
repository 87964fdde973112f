"""Passes requests to the workers over Kafka, and outlives their absence."""

import logging
import threading
from concurrent.futures import Future
from typing import Self

from schemas.request import AnyRequest
from worker.engine.requests import timeout_s
from worker.errors import Unavailable
from worker.kafka.cluster import Cluster
from worker.kafka.exchange import Exchange, Reply
from worker.kafka.topics import Topics

log = logging.getLogger("pbv.serve")

_RETRY_AFTER_S = 1.0


class Relay:
    """Any thread may call `submit`, which does not block. A thread of its own reads the replies."""

    def __init__(self, cluster: Cluster, topics: Topics) -> None:
        self._cluster, self._topics = cluster, topics
        self._lock, self._closed = threading.Lock(), threading.Event()
        self._exchange: Exchange | None = None
        self._problem = ""
        self._open()
        self._thread = threading.Thread(target=self._run, name="pbv-relay", daemon=True)
        self._thread.start()

    def submit(self, request: AnyRequest) -> Future[Reply]:
        with self._lock:
            if self._exchange is None:
                raise Unavailable(self._problem)
            return self._exchange.send(request, timeout_s(request.timeout))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                if self._exchange:
                    self._exchange.step()
                elif not self._closed.wait(_RETRY_AFTER_S):
                    self._open()
            except Unavailable as error:
                self._drop(str(error))
            except Exception as error:
                log.exception("Reading the replies failed.")
                self._drop(f"Reading the replies failed with {type(error).__name__}. The log has more.")
        self._drop("The server is stopping.")

    def _open(self) -> None:
        try:
            self._exchange = Exchange(self._cluster, self._topics)
        except Unavailable as error:
            self._problem = str(error)

    def _drop(self, problem: str) -> None:
        with self._lock:
            exchange, self._exchange, self._problem = self._exchange, None, problem
        if exchange:
            exchange.close(problem)

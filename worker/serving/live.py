"""The running worker's history, as the engine sees it."""

import logging
from collections.abc import Callable

from confluent_kafka import KafkaException

from miner import Control, Window
from miner.host import Block
from worker.checkpoints.state import State
from worker.engine.source import Ends, Snapshot, Source
from worker.errors import RequestError, Unavailable
from worker.kafka.cluster import Cluster
from worker.serving.exact import Rereading
from worker.settings import Settings

log = logging.getLogger("pbv.requests")

_TIMEOUT_S = 2


class LiveSource(Source):
    grows = True

    def __init__(self, settings: Settings, cluster: Cluster, state: State) -> None:
        super().__init__({}, catalog=settings.catalog, fields=settings.fields.known)
        self._settings, self._cluster, self._state = settings, cluster, state

    def snapshot(self) -> Snapshot:
        return self._state.snapshot()

    def ends(self) -> Ends | None:
        try:
            return self._cluster.ends(self._settings.topics.input, _TIMEOUT_S) or None
        except (KafkaException, Unavailable) as error:
            log.debug("Cannot get the input's end offsets: %s", error)
            return None

    def ask_for_ends(self) -> Callable[[float], Ends | None] | None:
        return self._cluster.ask_for_ends(self._settings.topics.input, _TIMEOUT_S)

    def reached(self) -> Ends:
        return {partition: self._state.position(partition) for partition in self._state.ends}

    def wait_for(self, ends: Ends, timeout_s: float) -> bool:
        return self._state.wait_for(ends, timeout_s)

    def lag(self, ends: Ends | None) -> int | None:
        if ends is None:
            return self._state.lag(self._state.ends) if self._state.ends_current else None
        return self._state.lag(ends)

    def exact_blocks(self, windows: list[Window], control: Control, room_bytes: int) -> list[Block]:
        try:
            return Rereading(self._settings, self._cluster, windows, control, room_bytes).exact_blocks()
        except KafkaException as error:
            raise RequestError("internal", f"Kafka failed: {error.args[0].str()}. Try again.") from None

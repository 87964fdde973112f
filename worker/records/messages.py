"""Decodes Kafka's messages: their values and keys, through the registry if there is one, and their times."""

from collections.abc import Callable, Sequence

import numpy as np
from confluent_kafka import Message

from miner.arrays import Int64s
from worker.records.decoder import Decoded, Decoder, Raw, Rejection
from worker.records.fields import Fields
from worker.records.survey import Survey

_LATEST_MS = 1 << 48


class MessageDecoder:
    def __init__(
        self, fields: Fields, registry: dict[str, str], topic: str, keep_waiting: Callable[[], bool]
    ) -> None:
        """`registry` has its client's properties, if any. `keep_waiting` is asked while it is down."""
        self._decoder = Decoder(fields)
        self._registry = None
        if registry:
            from worker.records.registry import Registry

            self._registry = Registry(registry, topic, keep_waiting, fields.timestamp)

    def decode(self, messages: Sequence[Message]) -> Decoded:
        values, unreadable = self.values(messages)
        decoded = self._decoder.decode(values, self._keys_if_needed(messages), lambda: _times(messages))
        return decoded._replace(rejected=[unreadable.get(one.index, one) for one in decoded.rejected])

    def survey(self, messages: Sequence[Message]) -> Survey:
        return self._decoder.survey(self.values(messages)[0], self._keys_if_needed(messages))

    def values(self, messages: Sequence[Message]) -> tuple[Raw, dict[int, Rejection]]:
        """As JSON, and why some cannot be."""
        return self._registry.values(messages) if self._registry else (list(map(Message.value, messages)), {})

    def keys(self, messages: Sequence[Message]) -> Raw:
        return self._registry.keys(messages) if self._registry else list(map(Message.key, messages))

    def _keys_if_needed(self, messages: Sequence[Message]) -> Raw | None:
        return self.keys(messages) if self._decoder.needs_keys else None


def _times(messages: Sequence[Message]) -> Int64s:
    stamps_ms = np.fromiter([message.timestamp()[1] for message in messages], np.int64)
    return np.asarray(stamps_ms.clip(0, _LATEST_MS) * 1000)

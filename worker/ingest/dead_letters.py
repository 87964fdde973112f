"""Sends rejected records on with the cause, in the headers that Kafka Connect uses, and logs that it did."""

import logging
import math
import time
from collections import Counter

from confluent_kafka import KafkaError, Message, Producer

from schemas.limits import MAX_RECORD_BYTES
from worker.errors import Unavailable
from worker.ingest.batches import Batch
from worker.kafka.connection import headers_of, produce
from worker.monitoring.metrics import Metrics
from worker.records.decoder import Rejection

log = logging.getLogger("pbv.ingest")

_LOG_EVERY_S = 10
_MESSAGE_CHARACTERS = 4000
_HEADER_OVERHEAD = 10


class DeadLetters:
    def __init__(self, producer: Producer, topic: str, metrics: Metrics) -> None:
        self._producer, self._topic, self._metrics = producer, topic, metrics
        self._logged_at = -math.inf
        self._unlogged = 0

    def send(self, batch: Batch) -> None:
        for message, rejection in batch.rejected:
            produce(self._producer, self._topic, **_letter(message, rejection), on_delivery=self._on_delivery)
        for reason, count in Counter(rejection.reason for _, rejection in batch.rejected).items():
            self._metrics.dead_letters.labels(reason).inc(count)
        self._unlogged += len(batch.rejected)
        if time.monotonic() - self._logged_at >= _LOG_EVERY_S:
            message, rejection = batch.rejected[0]
            lead = "Every record is being rejected. " if len(batch.rejected) == len(batch.records) else ""
            log.warning(
                "%s%d sent to %s, such as partition %s offset %s: %s",
                *(
                    lead,
                    self._unlogged,
                    self._topic,
                    message.partition(),
                    message.offset(),
                    rejection.message,
                ),
            )
            self._logged_at, self._unlogged = time.monotonic(), 0

    def _on_delivery(self, error: KafkaError | None, _message: Message) -> None:
        if error:
            raise Unavailable(f"Kafka refused a dead letter for {self._topic}: {error.str()}.")


def _letter(message: Message, rejection: Rejection) -> dict[str, object]:
    """The record as it was, unless that would not fit. Then its value is cut, and a header says so."""
    key, value = message.key(), message.value()
    headers = headers_of(message)
    size = len(key or b"") + sum(len(name) + len(text or b"") + _HEADER_OVERHEAD for name, text in headers)
    cause = {
        "__connect.errors.topic": message.topic(),
        "__connect.errors.partition": message.partition(),
        "__connect.errors.offset": message.offset(),
        "__connect.errors.exception.message": rejection.message[:_MESSAGE_CHARACTERS],
        "pbv.reason": rejection.reason,
    }
    if size + len(value or b"") > MAX_RECORD_BYTES:
        key, value, headers = key and key[:1024], value and value[:MAX_RECORD_BYTES], []
        cause["pbv.truncated"] = "true"
    return {
        "key": key,
        "value": value,
        "headers": [*headers, *((name, str(text)) for name, text in cause.items())],
    }

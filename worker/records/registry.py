"""Avro, Protobuf and JSON Schema records in Confluent's wire format, rewritten as JSON for the one decoder.

A failure is either the record's or the registry's. The first makes a dead letter. The second says nothing
about the record, so ingest waits. Mistaking one for the other either stops ingest for good or loses data.
"""

import io
import logging
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec
from confluent_kafka import Message

from miner.errors import Cancelled
from worker.errors import UsageError, WorkerError
from worker.kafka.connection import headers_of
from worker.records.decoder import Raw, Rejection

try:
    from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
    from confluent_kafka.schema_registry.error import SchemaRegistryError

    from worker.records.formats import Reader, avro_reader, json_reader, protobuf_reader
except ImportError:
    raise UsageError("--schema-registry needs the extra `registry`: pip install '.[registry]'.") from None

log = logging.getLogger("pbv.ingest")

T = TypeVar("T")
Part = Literal["key", "value"]

_FRAME_BYTES = {0: 5, 1: 17}  # by the first byte: an id follows, or a GUID
_HIGHEST_ID = 2**31 - 1
_NOT_FOUND = range(40400, 40500)  # the registry's own codes: no such subject, version or schema
_REFUSED = (400, 404, 422)
_NUMBERS = {
    "timeout",
    "max.retries",
    "retries.wait.ms",
    "retries.max.wait.ms",
    "cache.capacity",
    "cache.latest.ttl.sec",
}
_RETRY_S = 0.5
_LOG_EVERY_ATTEMPTS = 20
_REMEMBER_FAILURE_S = 60
_MOST_REMEMBERED = 10_000
_DEEPEST_REFERENCE = 50


class _Outage(Exception):
    """The registry failed."""


class _Forbidden(_Outage):
    """Access may be granted by subject, so another way of asking can still succeed."""


class _Failure(NamedTuple):
    problem: str
    until: float


class Registry:
    def __init__(
        self,
        properties: dict[str, str],
        topic: str,
        keep_waiting: Callable[[], bool],
        time_path: str = "",
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._topic, self._keep_waiting, self._time_path, self._clock = topic, keep_waiting, time_path, clock
        self._readers: dict[tuple[Part, bytes], Reader] = {}
        self._failures: dict[tuple[Part, bytes], _Failure] = {}
        try:
            self._client = SchemaRegistryClient({"max.retries": 0, "timeout": 5} | _typed(properties))
        except (ValueError, TypeError, OSError) as error:
            problem = str(error).replace(properties.get("url", "\0"), "")
            raise UsageError(f"The schema registry's URL or properties are not usable: {problem}") from None

    def values(self, messages: Sequence[Message]) -> tuple[Raw, dict[int, Rejection]]:
        """A value without a schema id passes as it is. One that cannot be read becomes empty."""
        values, unreadable = list(map(Message.value, messages)), {}
        for index, message in enumerate(messages):
            if framed := _framed(message, "value", values[index]):
                try:
                    values[index] = msgspec.json.encode(self._read("value", framed))
                except (Cancelled, WorkerError):
                    raise
                except Exception as error:  # each format has its own errors for bad bytes
                    problem = f"The value cannot be read with schema {_schema_id(framed)}: {error!s:.300}"
                    values[index], unreadable[index] = b"", Rejection(index, "malformed", problem)
        return values, unreadable

    def keys(self, messages: Sequence[Message]) -> Raw:
        """An encoded key becomes its text or JSON. A plain one that only begins like one stays as it is."""
        keys = list(map(Message.key, messages))
        for index, message in enumerate(messages):
            if framed := _framed(message, "key", keys[index]):
                try:
                    text = msgspec.json.encode(self._read("key", framed))
                    key = msgspec.json.decode(text)
                    keys[index] = None if key is None else key.encode() if isinstance(key, str) else text
                except (Cancelled, WorkerError):
                    raise
                except Exception:
                    continue
        return keys

    def _read(self, part: Part, framed: bytes) -> Any:
        size = _FRAME_BYTES.get(framed[0], 0)
        if not 0 < size <= len(framed):
            raise ValueError("that is not a schema id")
        known = part, framed[:size]
        return (self._readers.get(known) or self._look_up(known))(io.BytesIO(framed[size:]))

    def _look_up(self, known: tuple[Part, bytes]) -> Reader:
        if (failure := self._failures.get(known)) is None or failure.until <= self._clock():
            try:
                self._readers[known] = self._patiently(lambda: self._reader(*known))
                return self._readers[known]
            except (Cancelled, WorkerError):
                raise
            except Exception as error:
                if len(self._failures) >= _MOST_REMEMBERED:
                    del self._failures[next(iter(self._failures))]
                failure = self._failures[known] = _Failure(str(error), self._clock() + _REMEMBER_FAILURE_S)
        raise LookupError(failure.problem)

    def _patiently(self, work: Callable[[], T]) -> T:
        attempts = 0
        while True:
            try:
                return work()
            except _Outage as outage:
                if attempts % _LOG_EVERY_ATTEMPTS == 0:
                    log.warning("The schema registry failed with %s. Ingest waits for it.", outage)
            if not self._keep_waiting():
                raise Cancelled
            attempts += 1
            time.sleep(_RETRY_S)

    def _reader(self, part: Part, frame: bytes) -> Reader:
        schema_id, subject = _schema_id(frame), f"{self._topic}-{part}"
        schema = self._schema(schema_id, subject, None)
        if schema.schema_type == "JSON":
            return json_reader
        form = "serialized" if schema.schema_type == "PROTOBUF" else None
        if form:
            schema = self._schema(schema_id, subject, form)
        context = self._context(schema_id, subject) if schema.references else ""
        references = self._references(schema, context, form, _DEEPEST_REFERENCE)
        if form:
            return protobuf_reader(schema.schema_str or "", references, self._time_path * (part == "value"))
        return avro_reader(schema.schema_str or "", references)

    def _schema(self, schema_id: int | str, subject: str, form: str | None) -> Schema:
        """An id is only unique in a context, which the topic's subject tells, if the schema is under it."""
        if isinstance(schema_id, str):
            return self._ask(lambda: self._client.get_schema_by_guid(schema_id, form))
        if not 0 < schema_id <= _HIGHEST_ID:
            raise LookupError("no schema can have that id")
        with suppress(LookupError, _Forbidden):
            return self._ask(lambda: self._client.get_schema(schema_id, subject, form))
        return self._ask(lambda: self._client.get_schema(schema_id, None, form))

    def _context(self, schema_id: int | str, subject: str) -> str:
        """How the names of the subjects begin that are in the schema's context, such as `:.staging:`."""
        with suppress(LookupError, _Forbidden):
            if isinstance(schema_id, int):
                for version in self._ask(lambda: self._client.get_schema_versions(schema_id, subject))[:1]:
                    return _context_of(version.subject or "")
        return ""

    def _references(self, schema: Schema, context: str, form: str | None, depth: int) -> dict[str, str]:
        """The schemas that it needs, by name, each after those that it needs itself."""
        if not depth:
            raise LookupError("its references go round in a circle")
        found: dict[str, str] = {}
        for reference in schema.references or ():
            subject = str(reference.subject)
            subject = subject if _context_of(subject) else context + subject
            other = self._ask(self._client.get_version, subject, reference.version, True, form).schema
            found |= self._references(other, _context_of(subject), form, depth - 1)
            found[str(reference.name)] = other.schema_str or ""
        return found

    def _ask(self, call: Callable[..., T], *arguments: Any) -> T:
        """Only the kind of failure is passed on, since its text can hold the URL and so a password."""
        # The client would give a schema in the form that it was first asked for.
        self._client.clear_caches()  # type: ignore[no-untyped-call]
        try:
            return call(*arguments)
        except SchemaRegistryError as error:
            if error.error_code in _NOT_FOUND or (
                error.http_status_code in _REFUSED and self._is_a_registry()
            ):
                raise LookupError("the registry has no such schema, or lacks one that it refers to") from None
            kind = _Forbidden if error.http_status_code == HTTPStatus.FORBIDDEN else _Outage
            raise kind(f"HTTP status {error.http_status_code}") from None
        except Exception as error:
            raise _Outage(type(error).__name__) from None

    def _is_a_registry(self) -> bool:
        """A wrong URL refuses every request, which must not turn every record into a dead letter."""
        try:
            self._client.get_schema(_HIGHEST_ID)
        except SchemaRegistryError as error:
            return error.error_code in _NOT_FOUND or self._lists_its_types()
        except Exception:
            return False
        return True

    def _lists_its_types(self) -> bool:
        try:
            return isinstance(self._client.get_schema_types(), list)
        except Exception:
            return False


def _typed(properties: dict[str, str]) -> dict[str, Any]:
    """A properties file holds only text, and the client wants numbers."""
    typed: dict[str, Any] = dict(properties)
    for name in properties.keys() & _NUMBERS:
        try:
            typed[name] = int(properties[name]) if properties[name].isdecimal() else float(properties[name])
        except ValueError:
            raise ValueError(f"{name} must be a number, got {properties[name]!r:.80}") from None
    return typed


def _framed(message: Message, part: Part, data: bytes | None) -> bytes | None:
    """The data after its schema id, wherever that was. Without one, None."""
    if data is None:
        return None
    frames = [text for name, text in headers_of(message) if name == f"__{part}_schema_id" and text]
    return frames[-1] + data if frames else data if data[:1] in (b"\0", b"\1") else None


def _schema_id(framed: bytes) -> int | str:
    if framed[0] == 1 and len(framed) >= _FRAME_BYTES[1]:
        return str(uuid.UUID(bytes=framed[1 : _FRAME_BYTES[1]]))
    return int.from_bytes(framed[1 : _FRAME_BYTES[0]])


def _context_of(subject: str) -> str:
    return subject[: subject.find(":", 1) + 1] if subject.startswith(":.") else ""

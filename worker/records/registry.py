"""Avro, Protobuf and JSON Schema values in Confluent's wire format, rewritten as JSON for the one decoder."""

import base64
import io
import logging
import time
from collections.abc import Callable, Sequence
from typing import Any, cast

import msgspec

from miner.errors import Cancelled
from worker.errors import UsageError
from worker.records.decoder import Rejection

try:
    from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
    from confluent_kafka.schema_registry.avro import AvroDeserializer
    from confluent_kafka.schema_registry.common.serde import SchemaId
    from confluent_kafka.schema_registry.error import SchemaRegistryError
    from confluent_kafka.schema_registry.json_schema import JSONDeserializer
    from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer
    from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
except ImportError:
    raise UsageError("--schema-registry needs the extra `registry`: pip install '.[registry]'.") from None

log = logging.getLogger("pbv.ingest")

Reader = Callable[[bytes], Any]

_BY_ID_ALONE: dict[str, Any] = {"subject.name.strategy": lambda _context, _name: None}
_FRAME_BYTES = 5
_NO_SUCH_SCHEMA = 40403
_RETRY_S = 0.5
_LOG_EVERY_ATTEMPTS = 20


class _Outage(Exception):
    """The registry failed, which says nothing about the record."""


class _Client(SchemaRegistryClient):
    """Tells the registry's failures from a record's, also where a deserializer makes the call."""

    def get_schema(self, *args: Any, **kwargs: Any) -> Any:
        return self._guarded(super().get_schema, *args, **kwargs)

    def get_version(self, *args: Any, **kwargs: Any) -> Any:
        return self._guarded(super().get_version, *args, **kwargs)

    @staticmethod
    def _guarded(call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        # Only the kind of failure is passed on, since its text can hold the URL and so a password.
        try:
            return call(*args, **kwargs)
        except SchemaRegistryError as error:
            if error.error_code == _NO_SUCH_SCHEMA:
                raise LookupError("the registry has no such schema") from None
            raise _Outage(f"HTTP status {error.http_status_code}") from None
        except Exception as error:
            raise _Outage(type(error).__name__) from None


class Registry:
    def __init__(self, properties: dict[str, str], keep_waiting: Callable[[], bool]) -> None:
        self._properties = {"max.retries": 0, "timeout": 5} | properties
        self._keep_waiting = keep_waiting
        self._readers: dict[bytes, Reader] = {}
        try:
            self._client = _Client(self._properties)
        except (ValueError, TypeError, OSError) as error:
            problem = str(error).replace(properties.get("url", "\0"), "")
            raise UsageError(f"The schema registry's URL or properties are not usable: {problem}") from None

    def to_json(self, values: Sequence[bytes | None]) -> tuple[list[bytes | None], dict[int, Rejection]]:
        """Values without the frame pass as they are. While the registry is down, this waits."""
        rewritten, unreadable = list(values), {}
        for index, value in enumerate(values):
            if value and value[0] == 0:
                try:
                    rewritten[index] = msgspec.json.encode(self._read_patiently(value))
                except Cancelled:
                    raise
                except Exception as error:  # each deserializer has its own errors for bad bytes
                    schema = int.from_bytes(value[1:_FRAME_BYTES])
                    message = f"The value cannot be read with schema {schema}: {error!s:.300}"
                    unreadable[index] = Rejection(index, "malformed", message)
        return rewritten, unreadable

    def _read_patiently(self, value: bytes) -> Any:
        attempts = 0
        while True:
            try:
                frame = value[:_FRAME_BYTES]
                if frame not in self._readers:
                    self._readers[frame] = self._reader(int.from_bytes(frame[1:]))
                return self._readers[frame](value)
            except _Outage as outage:
                if attempts % _LOG_EVERY_ATTEMPTS == 0:
                    log.warning("The schema registry failed with %s. Ingest waits for it.", outage)
            if not self._keep_waiting():
                raise Cancelled
            attempts += 1
            time.sleep(_RETRY_S)

    def _reader(self, schema_id: int) -> Reader:
        schema_type = self._client.get_schema(schema_id).schema_type
        if schema_type == "PROTOBUF":
            return _ProtobufReader(_Client(self._properties), schema_id)
        if schema_type == "JSON":
            # Validating would cost most of the time, and could fetch whatever a `$ref` names.
            options = _BY_ID_ALONE | {"validate": False}
            return cast(Reader, JSONDeserializer(None, schema_registry_client=self._client, conf=options))
        return cast(Reader, AvroDeserializer(self._client, conf=_BY_ID_ALONE))


class _ProtobufReader:
    """Confluent's deserializer needs a message class, so one is built from the registry's descriptors."""

    def __init__(self, client: _Client, schema_id: int) -> None:
        """The client must be new: one that has cached the schema's text would not fetch its descriptor."""
        self._client, self._pool = client, descriptor_pool.DescriptorPool()
        self._file = self._add("record.proto", client.get_schema(schema_id, fmt="serialized"))
        self._deserializers: dict[tuple[int, ...], Reader] = {}

    def __call__(self, value: bytes) -> Any:
        frame = SchemaId("PROTOBUF")
        frame.from_bytes(io.BytesIO(value))
        path = tuple(frame.message_indexes or [0])
        if path not in self._deserializers:
            descriptor = list(self._file.message_types_by_name.values())[path[0]]
            for index in path[1:]:
                descriptor = descriptor.nested_types[index]
            self._deserializers[path] = ProtobufDeserializer(
                message_factory.GetMessageClass(descriptor), _BY_ID_ALONE
            )
        message = self._deserializers[path](value)
        return json_format.MessageToDict(
            message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
        )

    def _add(self, name: str, schema: Schema) -> Any:
        for reference in schema.references or ():
            registered = self._client.get_version(reference.subject, reference.version, True, "serialized")
            self._add(str(reference.name), registered.schema)
        file = descriptor_pb2.FileDescriptorProto.FromString(base64.b64decode(schema.schema_str or ""))
        file.name = name
        return self._add_file(file)

    def _add_file(self, file: Any) -> Any:
        for dependency in file.dependency:
            try:
                self._pool.FindFileByName(dependency)
            except KeyError:  # one of the well-known files, which no registry holds
                known = descriptor_pool.Default().FindFileByName(dependency).serialized_pb
                self._add_file(descriptor_pb2.FileDescriptorProto.FromString(known))
        return self._pool.AddSerializedFile(file.SerializeToString())

"""Reads Avro, Protobuf and JSON payloads into what can be written as JSON.

A value that has no such form does not spoil its record, since it may well lie in a field that nobody reads.
"""

import base64
import io
from collections.abc import Callable, MutableSequence
from importlib import import_module
from typing import Any

import fastavro
import msgspec
import numpy as np
from confluent_kafka.schema_registry.common.serde import SchemaId
from fastavro.read import LOGICAL_READERS
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from google.protobuf.descriptor import FieldDescriptor

from worker.records.fields import steps_of

Reader = Callable[[io.BytesIO], Any]

# Importing this registers the files that a schema may import and that no registry holds.
import_module("confluent_kafka.schema_registry.protobuf")


def json_reader(payload: io.BytesIO) -> Any:
    """Validating would cost most of the time, and could fetch whatever a `$ref` names."""
    return msgspec.Raw(payload.read())


def avro_reader(schema: str, references: dict[str, str]) -> Reader:
    named: dict[str, Any] = {}
    for reference in references.values():
        fastavro.parse_schema(msgspec.json.decode(reference), named)
    # Only a record carries named types along, and one with a single field has that field's bytes.
    field = {"name": "value", "type": msgspec.json.decode(schema)}
    wrapper = fastavro.parse_schema({"type": "record", "name": "PbvWrapper", "fields": [field]}, named)

    def read(payload: io.BytesIO) -> Any:
        record: Any = fastavro.schemaless_reader(payload, wrapper)
        if payload.read(1):
            raise ValueError("there are bytes after its end")
        return record["value"]

    return read


def _lenient(read: Callable[..., Any]) -> Callable[..., Any]:
    """Avro's largest timestamp, which often stands for "never", lies past Python's."""

    def lenient(data: Any, *schemas: Any) -> Any:
        try:
            return read(data, *schemas)
        except (ArithmeticError, ValueError):
            return f"invalid: {data}"

    return lenient


LOGICAL_READERS.update({name: _lenient(read) for name, read in LOGICAL_READERS.items()})


def protobuf_reader(schema: str, references: dict[str, str], time_path: str) -> Reader:
    """The schemas are serialized descriptors."""
    pool = descriptor_pool.DescriptorPool()
    for name, serialized in (references | {"pbv-record.proto": schema}).items():
        try:
            described = descriptor_pb2.FileDescriptorProto.FromString(
                base64.b64decode(serialized, validate=True)
            )
        except ValueError:
            raise LookupError("the registry gives it only as text, and ignores format=serialized") from None
        described.name = name
        file = _add_file(pool, described)
    types, time_steps = list(file.message_types_by_name.values()), steps_of(time_path)

    def read(payload: io.BytesIO) -> Any:
        frame = SchemaId("PROTOBUF")
        payload = frame.from_bytes(io.BytesIO(bytes(5) + payload.read()))
        first, *nested = frame.message_indexes or [0]
        descriptor = types[first]
        for index in nested:
            descriptor = descriptor.nested_types[index]
        return _message(message_factory.GetMessageClass(descriptor).FromString(payload.read()), time_steps)

    return read


def _add_file(pool: Any, file: Any) -> Any:
    for dependency in file.dependency:
        try:
            pool.FindFileByName(dependency)
        except KeyError:
            known = descriptor_pool.Default().FindFileByName(dependency).serialized_pb
            _add_file(pool, descriptor_pb2.FileDescriptorProto.FromString(known))
    return pool.AddSerializedFile(file.SerializeToString())


def _message(message: Any, time_steps: list[str]) -> Any:
    """A field that is not set is null. proto3 cannot tell that from 0, which is a value, but is no time."""
    descriptor = message.DESCRIPTOR
    if descriptor.file.package == "google.protobuf":
        try:
            return json_format.MessageToDict(
                message, preserving_proto_field_name=True, descriptor_pool=descriptor.file.pool
            )
        except (json_format.Error, TypeError, ValueError):  # an Any of another type, or a time out of range
            return f"invalid: {descriptor.name}"
    record: dict[str, Any] = {}
    for field in descriptor.fields:
        value, on_time_path = getattr(message, field.name), time_steps[:1] == [field.name]
        rest = time_steps[1:] if on_time_path else []
        if field.message_type and field.message_type.GetOptions().map_entry:
            inner = field.message_type.fields_by_name["value"]
            record[field.name] = {str(key): _value(inner, value[key], rest[1:]) for key in value}
        elif isinstance(value, MutableSequence):
            record[field.name] = [_value(field, one, rest) for one in value]
        elif (
            message.HasField(field.name) if field.has_presence else value or not (on_time_path or value == "")
        ):
            record[field.name] = _value(field, value, rest)
        else:
            record[field.name] = None
    return record


def _value(field: Any, value: Any, time_steps: list[str]) -> Any:
    if field.message_type:
        return _message(value, time_steps)
    if field.enum_type and value in field.enum_type.values_by_number:
        return field.enum_type.values_by_number[value].name
    return float(str(np.float32(value))) if field.type == FieldDescriptor.TYPE_FLOAT else value

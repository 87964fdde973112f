"""Records in Confluent's wire format, against a stand-in for the registry."""

import base64
import io
import json
import uuid
from functools import partial

import fastavro
import pytest
from confluent_kafka import Message
from google.protobuf import (
    any_pb2,
    descriptor_pb2,
    descriptor_pool,
    message_factory,
    text_format,
    timestamp_pb2,
)

from miner import Cancelled
from miner.store.baskets import columns_of
from tests.columns import named
from tests.worker.registry import RESOURCES, framed, orders, stand_in
from worker.errors import UsageError
from worker.records.fields import Fields, parse_stored
from worker.records.messages import MessageDecoder
from worker.records.registry import Registry

SENT_US = 77_000_000
ORDER = Fields("lines.sku", "placed_at")
EVENT_PROTO = """name: "event.proto" syntax: "proto3"
dependency: ["google/protobuf/timestamp.proto", "google/protobuf/any.proto"]
message_type {
  name: "Event"
  field { name: "sku" number: 1 type: TYPE_STRING }
  field { name: "at_ms" number: 2 type: TYPE_INT64 }
  field { name: "at" number: 3 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
  field { name: "at_text" number: 4 type: TYPE_STRING }
  field { name: "extra" number: 5 type: TYPE_MESSAGE type_name: ".google.protobuf.Any" }
  field { name: "gift" number: 6 type: TYPE_BOOL }
  field { name: "order" number: 7 type: TYPE_INT64 }
  field { name: "price" number: 8 type: TYPE_FLOAT }
}"""


@pytest.fixture
def registry():
    with stand_in() as server:
        yield server


def message(value, key=None, headers=None):
    return Message(value=value, key=key, headers=headers, timestamp=(1, SENT_US // 1000))


def properties(registry):
    return {"url": f"http://127.0.0.1:{registry.server_port}"}


def decode(registry, messages, fields=ORDER, **more):
    """An outage raises `Cancelled`."""
    messages = [message(one) if isinstance(one, bytes) else one for one in messages]
    return MessageDecoder(fields, properties(registry) | more, "orders", lambda: False).decode(messages)


def avro(registry, schema_id, schema, value, **more):
    registry.resources[f"/schemas/ids/{schema_id}"] = {"schema": json.dumps(schema), **more}
    fastavro.schemaless_writer(out := io.BytesIO(), schema, value)
    return framed(schema_id, out.getvalue())


def record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": n, "type": t} for n, t in fields.items()]}


def event(registry, **values):
    file = text_format.Parse(EVENT_PROTO, descriptor_pb2.FileDescriptorProto()).SerializeToString()
    registry.resources["/schemas/ids/9"] = {
        "schemaType": "PROTOBUF",
        "schema": base64.b64encode(file).decode(),
    }
    pool = descriptor_pool.DescriptorPool()
    for one in (timestamp_pb2.DESCRIPTOR.serialized_pb, any_pb2.DESCRIPTOR.serialized_pb, file):
        pool.AddSerializedFile(one)
    kind = message_factory.GetMessageClass(pool.FindMessageTypeByName("Event"))
    return framed(9, b"\0" + kind(**values).SerializeToString())


def test_every_format_gives_the_same_transaction(registry):
    decoded = decode(registry, orders())
    assert (named(decoded.columns), decoded.columns.times.tolist()) == ([["a", "b"]] * 4, [5_000_000] * 4)


@pytest.mark.parametrize(
    "junk", [b"\0\x80junk", b"\0", b"\1" * 30, *map(partial(framed, payload=b"x"), (7, 8, 9, 10))]
)
def test_a_value_that_the_registry_does_not_know_is_rejected_and_looked_up_once(registry, junk):
    missing = [{"name": "Line", "subject": "gone", "version": 1}]
    registry.resources["/schemas/ids/8"] = {
        "schema": json.dumps(record("A", line="Line")),
        "references": missing,
    }
    registry.resources["/schemas/ids/9"] = 422, {"error_code": 42201, "message": "?"}
    registry.resources["/schemas/ids/10"] = 404, {"error_code": 404, "message": "?"}
    decoded = decode(registry, [junk] * 50 + orders()[:1])
    assert [one.reason for one in decoded.rejected] == ["malformed"] * 50
    assert (named(decoded.columns), len(registry.asked) <= 5) == ([["a", "b"]], True)


def test_a_schema_that_is_registered_late_is_found_after_a_while(registry):
    now, late = [0], [message(framed(7, b"[]"))]
    reader = Registry(properties(registry), "orders", lambda: False, clock=lambda: now[0])
    assert reader.values(late)[1]
    registry.resources["/schemas/ids/7"], now[0] = RESOURCES["/schemas/ids/2"], 61
    assert reader.values(late) == ([b"[]"], {})


@pytest.mark.parametrize(
    "reply", [(503, {"error_code": 50301}), (403, {"error_code": 40301}), (404, {"error_code": 404})]
)
def test_a_registry_that_refuses_everything_makes_ingest_wait(registry, reply):
    registry.down = reply
    with pytest.raises(Cancelled):
        decode(registry, orders())


@pytest.mark.parametrize("path", ["at_ms", "at", "at_text"])
def test_an_unset_protobuf_time_is_the_records(registry, path):
    events = [event(registry, sku="a"), event(registry, sku="a", at_ms=5, at={"seconds": 5}, at_text="5")]
    assert decode(registry, events, Fields("sku", path)).columns.times.tolist() == [SENT_US, 5_000_000]


def test_other_protobuf_defaults_are_values_and_records_form_baskets(registry):
    fields = Fields("sku", baskets=("order",), stored=parse_stored(["gift", "price"], []))
    events = [
        event(registry, sku="a"),
        event(registry, gift=True, price=0.1),
        event(registry, sku="b", order=1),
    ]
    columns = decode(registry, events, fields).columns
    assert named(columns)[:2] == [["a", "gift=false", "price=0.0"], ["gift=true", "price=0.1"]]
    assert columns.baskets[0] == columns.baskets[1] != columns.baskets[2]


def test_a_value_without_a_json_form_spoils_its_record_only_if_it_is_used(registry):
    schema = record("A", sku="string", at={"type": "long", "logicalType": "timestamp-micros"})
    values = [
        avro(registry, 7, schema, {"sku": "a", "at": 2**63 - 1}),
        event(registry, sku="b", extra={"type_url": "x/Unknown", "value": b"\1"}, at={"seconds": 2**60}),
    ]
    assert named(decode(registry, values, Fields("sku")).columns) == [["a"], ["b"]]
    assert [one.reason for one in decode(registry, values, Fields("sku", "at")).rejected] == [
        "invalid_field"
    ] * 2


def test_a_schema_id_or_guid_may_be_in_a_header(registry):
    guid = uuid.uuid4()
    registry.resources[f"/schemas/guids/{guid}"] = RESOURCES["/schemas/ids/1"]
    first, second, third, _ = orders()
    split = [
        (first[:5], first[5:]),
        (second[:5], second[5:]),
        (third[:7], third[7:]),
        (b"\1" + guid.bytes, first[5:]),
    ]
    messages = [message(value, headers=[("__value_schema_id", frame)]) for frame, value in split]
    assert named(decode(registry, messages).columns) == [["a", "b"]] * 4


def test_an_id_and_its_references_are_looked_up_in_the_context_of_the_topics_subject(registry):
    line, reference = record("Line", sku="string"), {"name": "Line", "subject": "line", "version": 1}
    registry.resources |= {
        "/schemas/ids/1?subject=orders-value": {
            "schema": json.dumps(record("Order", lines="Line")),
            "references": [reference],
        },
        "/schemas/ids/1/versions": [{"subject": ":.shop:orders-value", "version": 1}],
        "/subjects/:.shop:line/versions/1": reference | {"schema": json.dumps(line), "id": 2},
    }
    assert named(decode(registry, [framed(1, b"\x06pen")]).columns) == [["pen"]]


def test_an_id_is_looked_up_alone_if_the_topics_subject_is_forbidden(registry):
    registry.resources["/schemas/ids/1?subject=orders-value"] = 403, {"error_code": 40301, "message": "?"}
    assert named(decode(registry, orders()[:1]).columns) == [["a", "b"]]


def test_an_encoded_key_is_its_text_and_a_plain_one_stays(registry):
    keys = [avro(registry, 7, "string", "ann"), avro(registry, 8, "long", 17), (5).to_bytes(8), b"bob"]
    keys.append(avro(registry, 9, record("Key", id="int"), {"id": 5}))
    messages = [message(b"[]", key) for key in keys] + [
        message(b"[]", b"\6ann", [("__key_schema_id", keys[0][:5])])
    ]
    ids = ["ann", 17, keys[2].decode(), "bob", '{"id":5}', "ann"]
    found = decode(registry, messages, Fields(sequence="@key")).columns.sequences
    assert found.tolist() == columns_of([[]] * 6, None, ids).sequences.tolist()


def test_a_registry_that_gives_protobuf_only_as_text_is_named_as_the_cause(registry):
    registry.text_only = True
    assert "format=serialized" in decode(registry, orders()).rejected[0].message


def test_properties_that_are_numbers_come_from_text(registry):
    assert not decode(
        registry, orders(), **{"timeout": "2.5", "max.retries": "1", "cache.capacity": "10"}
    ).rejected
    with pytest.raises(UsageError, match="timeout must be a number"):
        decode(registry, [], timeout="soon")

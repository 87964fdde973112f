"""Values in Confluent's wire format, against a stand-in for the registry's HTTP interface."""

import base64
import io
import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2

from tests.waiting import wait_until

AVRO = {
    "type": "record",
    "name": "Order",
    "fields": [
        {"name": "placed_at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {
            "name": "lines",
            "type": {
                "type": "array",
                "items": {"type": "record", "name": "Line", "fields": [{"name": "sku", "type": "string"}]},
            },
        },
    ],
}
LINE_PROTO = """name: "line.proto" syntax: "proto3"
message_type { name: "Line" field { name: "sku" number: 1 type: TYPE_STRING } }"""
ORDER_PROTO = """name: "order.proto" syntax: "proto3"
dependency: ["line.proto", "google/protobuf/timestamp.proto"]
message_type { name: "Other" }
message_type {
  name: "Order"
  field { name: "lines" number: 1 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".Line" }
  field { name: "placed_at" number: 2 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
}"""
FILES = [text_format.Parse(text, descriptor_pb2.FileDescriptorProto()) for text in (LINE_PROTO, ORDER_PROTO)]
SERIALIZED = [base64.b64encode(file.SerializeToString()).decode() for file in FILES]
LINE = {"name": "line.proto", "subject": "line", "version": 1}
RESOURCES = {
    "/schemas/ids/1": {"schema": json.dumps(AVRO)},
    "/schemas/ids/2": {"schemaType": "JSON", "schema": '{"type": "object"}'},
    "/schemas/ids/3": {"schemaType": "PROTOBUF", "schema": SERIALIZED[1], "references": [LINE]},
    "/subjects/line/versions/1": {
        "schemaType": "PROTOBUF",
        "schema": SERIALIZED[0],
        "id": 4,
        "subject": "line",
        "version": 1,
    },
}


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        path, _, query = self.path.partition("?")
        status, body = (
            (200, RESOURCES[path]) if path in RESOURCES else (404, {"error_code": 40403, "message": "?"})
        )
        if body.get("schemaType") == "PROTOBUF" and "format=serialized" not in query:
            body = body | {"schema": 'syntax = "proto3";'}
        if self.server.down:
            status, body = 503, {"error_code": 50301, "message": "down"}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        server.down = True
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def framed(schema_id, payload):
    return b"\0" + schema_id.to_bytes(4) + payload


def orders():
    lines = [{"sku": "a"}, {"sku": "b"}]
    fastavro.schemaless_writer(
        avro := io.BytesIO(), AVRO, {"lines": lines, "placed_at": datetime.fromtimestamp(5, UTC)}
    )
    pool = descriptor_pool.DescriptorPool()
    for file in (timestamp_pb2.DESCRIPTOR.serialized_pb, *map(base64.b64decode, SERIALIZED)):
        pool.AddSerializedFile(file)
    order = message_factory.GetMessageClass(pool.FindMessageTypeByName("Order"))(
        lines=lines, placed_at={"seconds": 5}
    )
    plain = json.dumps({"lines": lines, "placed_at": 5}).encode()
    second_message = b"\x02\x02"  # a path of one index, then that index, both in zigzag
    return [
        framed(1, avro.getvalue()),
        framed(2, plain),
        framed(3, second_message + order.SerializeToString()),
        plain,
    ]


def test_every_format_is_read_once_the_registry_is_back_and_only_bad_records_are_rejected(
    deployment, registry
):
    url = f"http://user:hunter2@127.0.0.1:{registry.server_port}"
    worker = deployment.start(
        "--schema-registry", url, "--items-field", "lines.sku", "--timestamp-field", "placed_at"
    )
    deployment.send([*orders(), framed(99, b"unknown schema"), framed(1, b"\xff")], partition=0)
    wait_until(lambda: "Ingest waits" in worker.log, "the outage to be logged")
    assert (
        deployment.client.query(fresh=False)["transactions"],
        worker.metric("pbv_dead_letters_total"),
    ) == (0, 0)
    registry.down = False
    reply = deployment.client.query(interval={"from": 5, "to": 6})
    assert reply["results"] == [{"items": ["a", "b"], "count": 4, "support": 1}]
    assert (worker.metric("pbv_dead_letters_total"), "hunter2" in worker.log) == (2, False)

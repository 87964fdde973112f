"""A stand-in for the registry's HTTP interface, and orders in each format."""

import base64
import io
import json
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import fastavro
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format, timestamp_pb2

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


class _Handler(BaseHTTPRequestHandler):
    """A resource in a context goes by `path?subject=…`. One that is a status and a body is an error."""

    def do_GET(self):
        url, resources = urlsplit(unquote(self.path)), self.server.resources
        query = dict(parse_qsl(url.query))
        self.server.asked.append(url.path)
        found = resources.get(f"{url.path}?subject={query.get('subject')}") or resources.get(url.path)
        status, body = (200, found) if isinstance(found, dict | list) else found or self._unknown(url.path)
        if "PROTOBUF" in str(body) and (query.get("format") != "serialized" or self.server.text_only):
            body = body | {"schema": 'syntax = "proto3";'}
        if self.server.down:
            status, body = self.server.down
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def _unknown(self, path):
        number = path.rpartition("/")[2]
        code = (
            40401
            if path.startswith("/subjects")
            else 404
            if number.isdigit() and int(number) >> 31
            else 40403
        )
        return 404, {"error_code": code, "message": "?"}

    def log_message(self, *_):
        pass


@contextmanager
def stand_in():
    """Set `down` to the status and the body that every request gets."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.resources, server.asked, server.down, server.text_only = dict(RESOURCES), [], None, False
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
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

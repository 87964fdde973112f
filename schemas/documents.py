"""Generates the JSON Schema and AsyncAPI files beside this one: `python -m schemas.documents`."""

from pathlib import Path
from typing import Any

import msgspec

from schemas.headers import CORRELATION_ID, REPLY_PARTITION, REPLY_TOPIC, TRACE_PARENT
from schemas.reply import RESULTS, ErrorReply, Reply, WatchesReply
from schemas.request import AnyRequest, Itemsets
from schemas.transaction import Basket, Transaction

FOLDER = Path(__file__).parent

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
MESSAGES: dict[str, list[Any]] = {
    "transaction": [Transaction, Basket],
    "request": list(AnyRequest.__args__),
    "reply": [*(Reply[result] for result in RESULTS.values()), WatchesReply, ErrorReply],  # type: ignore[valid-type]
}
_ECHOED = {
    CORRELATION_ID: {"description": "Any bytes. The reply carries them back."},
    TRACE_PARENT: {"type": "string", "description": "The reply carries it back."},
}
_ROUTING = {
    REPLY_TOPIC: {
        "type": "string",
        "description": "Honoured if it starts with the reply topic's name.",
    },
    REPLY_PARTITION: {"description": "A 4-byte big-endian integer."},
}


def documents() -> dict[str, str]:
    """The text of each file, by name."""
    files = {"asyncapi.json": _asyncapi()}
    for name in MESSAGES:
        schema, definitions = schema_of(name, MESSAGES[name], "#/$defs/{name}")
        files[f"{name}.schema.json"] = {"$schema": _DIALECT, **schema, "$defs": definitions}
    return {
        name: msgspec.json.format(msgspec.json.encode(body)).decode() + "\n" for name, body in files.items()
    }


def schema_of(message: str, kinds: list[Any], reference: str) -> tuple[dict[str, Any], dict[str, Any]]:
    forms, definitions = msgspec.json.schema_components(kinds, ref_template=reference)
    if Itemsets in kinds:
        definitions["Itemsets"]["required"].remove("type")
    return {"title": f"pbv-worker {message}", "anyOf": forms}, definitions


def _asyncapi() -> dict[str, Any]:
    messages: dict[str, Any] = {}
    schemas: dict[str, Any] = {}
    for name in MESSAGES:
        # Requests and replies each have a type named Support.
        payload, definitions = schema_of(name, MESSAGES[name], f"#/components/schemas/{name}.{{name}}")
        messages[name] = {"contentType": "application/json", "payload": payload}
        schemas |= {f"{name}.{kind}": definition for kind, definition in definitions.items()}
    for name, headers in (("request", _ECHOED | _ROUTING), ("reply", _ECHOED)):
        messages[name]["headers"] = {"type": "object", "properties": headers}
        messages[name]["correlationId"] = {"location": "$message.payload#/id"}
    messages["deadLetter"] = {"summary": "The rejected record, with the cause in __connect.errors.* headers."}
    messages["update"] = {
        "summary": "A reply to a watch's question, with watch, tick, added and removed. Its key is the name.",
        **{name: messages["reply"][name] for name in ("contentType", "payload")},
    }
    addresses = {
        "transaction": "transactions",
        "request": "pbv.requests",
        "reply": "pbv.replies",
        "deadLetter": "pbv.dead-letters",
        "update": "pbv.updates",
    }
    channel = {name: {"$ref": f"#/channels/{name}"} for name in addresses}
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "pbv-worker", "version": "1", "description": "The topics, by their default names."},
        "channels": {
            name: {"address": address, "messages": {name: {"$ref": f"#/components/messages/{name}"}}}
            for name, address in addresses.items()
        },
        "operations": {
            "ingest": {"action": "receive", "channel": channel["transaction"]},
            "answer": {
                "action": "receive",
                "channel": channel["request"],
                "reply": {"channel": channel["reply"]},
            },
            "report": {"action": "send", "channel": channel["update"]},
            "reject": {"action": "send", "channel": channel["deadLetter"]},
        },
        "components": {"messages": messages, "schemas": schemas},
    }


if __name__ == "__main__":
    for file_name, text in documents().items():
        (FOLDER / file_name).write_text(text, encoding="utf-8")

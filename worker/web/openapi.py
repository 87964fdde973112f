"""The OpenAPI document, made from the same message types as the topics' schemas."""

from collections import defaultdict
from functools import cache
from typing import Any

from schemas.documents import MESSAGES, schema_of
from schemas.reply import ErrorReply
from schemas.request import QUERIES
from worker.web.messages import MEDIA_TYPES, STATUSES, About, Periods, ProblemReply, Shown

_BODIES: dict[str, list[Any]] = {
    "request": MESSAGES["request"],
    "reply": [kind for kind in MESSAGES["reply"] if kind is not ErrorReply],
    "error": [ProblemReply],
    "query": list(QUERIES.values()),
    "periods": [Periods],
    "view": [Shown],
    "about": [About],
}
_EXAMPLES = {
    "request": {"type": "itemsets", "min_support": 0.01, "interval": {"last": "1h"}},
    "query": {"type": "rules", "limit": 20},
    "periods": {
        "request": {"type": "funnel", "steps": ["view", "buy"]},
        "edges": ["2027-01-01T00:00:00Z", "2027-01-02T00:00:00Z"],
    },
}
_FOR_THE_PAGE = "It serves the explorer, and may change with any release."


@cache
def document() -> dict[str, Any]:
    schemas: dict[str, Any] = {}
    for name, kinds in _BODIES.items():
        schemas[name], definitions = schema_of(name, kinds, f"#/components/schemas/{name}.{{name}}")
        schemas |= {f"{name}.{kind}": definition for kind, definition in definitions.items()}
    schemas["periods.Funnel"]["required"].remove("type")  # it can be no other
    query = _operation("query", "Answers a request, with the reply's parts joined.", "request", "reply")
    formats = {"type": "string", "enum": list(MEDIA_TYPES), "default": "json"}
    query["parameters"] = [{"name": "format", "in": "query", "schema": formats}]
    query["responses"]["200"]["content"] |= {MEDIA_TYPES["csv"]: {}, MEDIA_TYPES["html"]: {}}
    view = _operation("view", f"Answers with a figure and a table. {_FOR_THE_PAGE}", "query", "view")
    periods = _operation("viewPeriods", f"Shows a path over time. {_FOR_THE_PAGE}", "periods", "view")
    return {
        "openapi": "3.1.0",
        "info": {"title": "pbv-worker", "version": "1"},
        "security": [{"token": []}],
        "paths": {
            "/query": {"post": query},
            "/view": {"post": view},
            "/view/periods": {"post": periods},
            "/about": {"get": _operation("about", f"Names the data. {_FOR_THE_PAGE}", None, "about")},
        },
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(name: str, summary: str, takes: str | None, gives: str) -> dict[str, Any]:
    codes = defaultdict(list)
    for code, status in STATUSES.items():
        codes[str(status)].append(code)
    responses = {"200": {"description": "The answer.", "content": _json(gives)}}
    responses |= {
        status: {"description": ", ".join(codes[status]), "content": _json("error")} for status in codes
    }
    operation: dict[str, Any] = {"operationId": name, "summary": summary, "responses": responses}
    if takes:
        operation["requestBody"] = {"required": True, "content": _json(takes, example=_EXAMPLES[takes])}
    return operation


def _json(schema: str, **more: Any) -> dict[str, Any]:
    return {MEDIA_TYPES["json"]: {"schema": {"$ref": f"#/components/schemas/{schema}"}, **more}}

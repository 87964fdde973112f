import json

import jsonschema
import pytest

from schemas.documents import FOLDER, documents


@pytest.mark.parametrize(("name", "text"), documents().items(), ids=documents())
def test_the_generated_files_are_current(name, text):
    assert (FOLDER / name).read_text(encoding="utf-8") == text, "Run: python -m schemas.documents"


@pytest.mark.parametrize(
    ("name", "message", "valid"),
    [
        ("transaction", {"items": ["milk", 1], "timestamp": "2027-01-02", "other": 1}, True),
        ("transaction", ["milk"], True),
        ("transaction", {"items": [1.5]}, False),
        ("request", {"id": "q1", "min_support": 0.01, "interval": {"last": "1h"}}, True),
        ("request", {"type": "funnel"}, False),
        ("request", {"minsup": 0.01}, False),
    ],
)
def test_the_schemas_tell_good_messages_from_bad(name, message, valid):
    schema = json.loads(documents()[f"{name}.schema.json"])
    assert jsonschema.Draft202012Validator(schema).is_valid(message) == valid

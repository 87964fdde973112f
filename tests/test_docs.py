"""Keeps the manual true. Run as a module, it regenerates the tables of options and of request fields."""

import doctest
import json
import re
import shlex
from pathlib import Path
from typing import Literal, get_args, get_origin, get_type_hints

import jsonschema
import pytest
import typer

from schemas import limits
from schemas.declarations import declarations
from schemas.documents import documents
from schemas.reply import RESULTS, Code
from schemas.request import QUERIES, TYPES, Interval
from worker.cli import app
from worker.cli.run import run
from worker.records.decoder import Reason

ROOT = Path(__file__).parents[1]
PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}
OPTION_TYPES = {
    name: kind for group in get_type_hints(run).values() for name, kind in get_type_hints(group).items()
}
COMMANDS = typer.main.get_command(app).commands


def text(name):
    return PAGES[name].read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)


def choices_of(option):
    kind = OPTION_TYPES[option.name]
    return get_args(kind) if get_origin(kind) is Literal else ()


def with_current_options(page):
    rows = []
    for option in COMMANDS["run"].params:
        default = option.show_default if isinstance(option.show_default, str) else option.default
        choices = "".join(f" `{choice}`" for choice in choices_of(option))
        names = ", ".join(f"`{name}`" for name in option.opts)
        rows.append(f"| {names} | {f'`{default}`' if default else ''} | {option.help}{choices} |\n")
    return re.sub(r"(\| Option .*\n.*\n)(\|.*\n)*", lambda match: match[1] + "".join(rows), page, count=1)


def with_current_fields(page):
    fields = {}
    for type, kind in TYPES.items():
        for field in declarations(kind):
            fields.setdefault(field.name, {})[type] = field
    rows = []
    for name, owners in fields.items():
        groups = {"all": set(TYPES), "all questions": set(QUERIES) - {"status"}}
        types = next((k for k, v in groups.items() if v == set(owners)), ", ".join(f"`{t}`" for t in owners))
        field, *_ = owners.values()
        others = [f"{f.default} for `{type}`" for type, f in owners.items() if f.default != field.default]
        default = "; ".join([f"`{json.dumps(field.default)}`", *others])
        default = "required" if field.required else "" if field.default is None else default
        choices = "".join(f" `{choice}`" for choice in field.choices)
        rows.append(f"| `{name}` | {types} | {default} | {field.description}{choices} |\n")
    return re.sub(
        r"(\| Field \| For .*\n.*\n)(\|.*\n)*", lambda match: match[1] + "".join(rows), page, count=1
    )


def test_the_table_of_request_fields_is_current():
    assert text("messages.md") == with_current_fields(text("messages.md")), "Run: python -m tests.test_docs"


def test_the_table_of_options_is_current():
    assert text("configuration.md") == with_current_options(text("configuration.md")), (
        "Run: python -m tests.test_docs"
    )


def test_the_messages_page_names_every_field_code_reason_and_limit():
    kinds = [*TYPES.values(), *RESULTS.values()]
    names = {
        name
        for kind in kinds
        for name in kind.__struct_encode_fields__
        if not name.startswith("baseline_count_")
    }
    expected = [f"`{name}`" for name in (*names, *get_args(Code), *get_args(Reason))]
    expected += [f'"{name}"' for name in Interval.__struct_encode_fields__]
    expected += [
        f"{value:,}" for name, value in vars(limits).items() if name.isupper() and name != "MAX_REPLY_BYTES"
    ]
    assert [name for name in expected if name not in text("messages.md")] == []


def test_the_example_messages_fit_their_schemas():
    for name, block in zip(
        ("transaction", "request", "reply"), blocks(text("messages.md"), "json"), strict=True
    ):
        for line in block.splitlines():
            jsonschema.validate(json.loads(line), json.loads(documents()[f"{name}.schema.json"]))


def test_the_librarys_examples_give_what_they_show():
    results = doctest.testfile(str(PAGES["library.md"]), module_relative=False, encoding="utf-8")
    assert results.attempted > results.failed == 0


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere_and_commands_have_only_real_flags(name):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text(name)):
        path = PAGES[name].parent / (target or name)
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
    for command, flags in re.findall(r"\bpbv (run|send|query|demo) ([^`|\n\\#]*)", text(name)):
        known = {
            flag for option in COMMANDS[command].params for flag in (*option.opts, *option.secondary_opts)
        }
        assert {word for word in shlex.split(flags) if word.startswith("--")} <= known | {"--help"}


if __name__ == "__main__":
    PAGES["messages.md"].write_text(with_current_fields(text("messages.md")), encoding="utf-8")
    PAGES["configuration.md"].write_text(with_current_options(text("configuration.md")), encoding="utf-8")

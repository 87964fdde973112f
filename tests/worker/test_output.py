"""Every form of an answer."""

import csv
import io
import json
import subprocess
import sys

import pyarrow.parquet
import pytest
import typer

import miner
from schemas import reply as messages
from worker import RequestError
from worker.cli import app
from worker.cli.request_flags import RequestFlags, read_flags, to_flags
from worker.client import Reply
from worker.engine import replies, requests
from worker.engine.answer import Answer
from worker.engine.engine import Engine
from worker.engine.source import Source
from worker.output import sheets
from worker.output.printing import print_answer, print_reply

AWKWARD = ['nuts, "salted"', "=1+1", " @x", "-2", "\t+3", "\x1b[2J\x9b", "line\nbreak", "crème"]
QUESTIONS = [
    {"type": "itemsets", "min_count": 1, "accuracy": "rough"},
    {"type": "itemsets", "min_count": 999},
    {"type": "sequences", "limit": 30, "min_length": 2, "accuracy": "rough"},
    {"type": "rules", "min_count": 1, "accuracy": "rough"},
    {"type": "support", "itemsets": [["=1+1"], ["none"]]},
    {"type": "support", "itemsets": [["=1+1"], ["crème"]], "step": "1m"},
    {"type": "compare", "min_count": 20, "interval": {"from": 100}, "baseline": {"to": 100}},
    {"type": "compare", "where": {"items": "crème"}},
    {"type": "rules"},
    {"type": "recommend", "basket": ["crème"], "accuracy": "rough"},
    {"type": "funnel", "steps": ["=1+1", "crème", "none"], "accuracy": "rough"},
    {"type": "status"},
]


def ask(fields, max_columns=None):
    pbv = miner.PBV(max_columns=max_columns)
    baskets = [[AWKWARD[n % 8], AWKWARD[n % 3]] for n in range(200)]
    pbv.extend(baskets, range(200), [n % 23 for n in range(200)])
    with Engine(Source({0: pbv.blocks}), clock=lambda: 0) as engine:
        return engine.ask(requests.convert(fields))


def rows(answer, **options):
    return list(csv.DictReader(io.StringIO(sheets.to_csv(answer, **options).decode("utf-8-sig"))))


@pytest.mark.parametrize("max_columns", [None, 160])
@pytest.mark.parametrize("fields", QUESTIONS, ids=lambda fields: fields["type"])
def test_an_answer_and_its_reply_print_alike_in_every_format(fields, max_columns, capfdbinary):
    answer = ask(fields, max_columns)
    reply = Reply(replies.to_dict(answer))
    assert len(reply.to_pandas()) == len(reply["results"]) == answer.table.num_rows
    assert (b"count_low" in replies.to_json(answer)) == (
        not reply["exact"] and fields["type"] != "status" and bool(reply["results"])
    )
    for format in ("table", "csv", "spreadsheet") if reply["results"] else ("table",):
        print_answer(answer, format, 3)
        direct = capfdbinary.readouterr().out
        print_reply(reply, format, 3)
        assert capfdbinary.readouterr().out == direct
        assert direct.decode("utf-8-sig").replace("\n", "").isprintable()
    stored = pyarrow.parquet.read_table(io.BytesIO(sheets.to_parquet(answer)))
    assert stored.to_pylist() == reply.to_arrow().to_pylist()


def test_csv_for_programs_reads_back_exactly_across_batches(monkeypatch):
    monkeypatch.setattr(sheets, "_BATCH_ROWS", 7)
    answer = ask(QUESTIONS[2])
    read = [{name: json.loads(cell) for name, cell in row.items()} for row in rows(answer)]
    assert read == replies.to_dict(answer)["results"]


def test_csv_for_people_reads_well_and_holds_no_formula():
    cells = [row["items"] for row in rows(ask(QUESTIONS[0]), for_people=True)]
    assert {"'=1+1", "' @x", "'-2, =1+1", 'crème, “nuts, "salted"”'} <= set(cells)
    assert not [cell for cell in cells if cell.lstrip()[0] in "=+-@"]
    assert all(
        " → " in row["elements"] for row in rows(ask(QUESTIONS[2] | {"max_length": 2}), for_people=True)[:1]
    )


@pytest.mark.parametrize("start", ["=", "+", "-", "@", "\N{FULLWIDTH EQUALS SIGN}", " +"])
def test_every_start_of_a_formula_is_disarmed(start):
    answer = Answer.of_rows(ask(QUESTIONS[0]).facts, [messages.Itemset([f"{start}A1"], 1, 1.0)])
    assert [row["items"] for row in rows(answer, for_people=True)] == [f"'{start}A1"]


@pytest.mark.parametrize("format", ["table", "csv"])
def test_notes_and_the_names_of_fields_cannot_move_the_cursor(format, capfd):
    reply = replies.to_dict(ask({"type": "status"})) | {"notes": ["note\x1b[2J"]}
    reply["fields"][0]["name"] = "name\x1b[2J"
    print_reply(reply, format)
    printed = "".join(capfd.readouterr())
    assert r"note\x1b[2J" in printed and (r"name\x1b[2J" in printed) == (format == "table")


def test_a_table_says_which_records_are_not_in_it(capfd):
    print_reply(replies.to_dict(ask(QUESTIONS[0])) | {"lost_offsets": 5, "rejected": 6, "lag": 7}, "table")
    assert "5 records lost · 6 records rejected · 7 records not yet read" in capfd.readouterr().out


def test_parts_fit_a_record_however_long_the_facts_are():
    results = [messages.Itemset([f"{n:0900}"], 1, 1.0) for n in range(2000)]
    answer = Answer.of_rows(ask(QUESTIONS[0]).facts | {"notes": ["x" * 400_000]}, results)
    parts, assembly = replies.to_parts(answer), messages.Assembly()
    assert max(map(len, parts)) <= 950_000
    joined = [assembly.add(part) for part in reversed(parts)][-1]
    assert [row["items"] for row in joined["results"]] == [row.items for row in results]
    with pytest.raises(RequestError, match="too large for a record"):
        replies.to_parts(Answer.of_rows(answer.facts, [messages.Itemset(["x" * 600_000], 1, 1.0)]))


@pytest.mark.parametrize(
    "fields",
    [
        {"type": "rules", "min_support": 0.005, "limit": None, "prune": False, "consequent": AWKWARD[:5]},
        {"type": "compare", "baseline": "previous", "interval": {"last": "1h"}, "over": ["a", "b"]},
        {
            "type": "compare",
            "baseline": {"to_transaction": 0},
            "where": {"a": ["x=1", "b, c"], "d": {"not": ["e"]}},
        },
        {"type": "funnel", "steps": ["a", ["b", "c"]], "adjacent": True, "fresh": False},
        {"type": "funnel", "steps": ["[1]"]},
        {"type": "support", "itemsets": [["a", "b"], ["c"]], "timezone": "Europe/Berlin"},
    ],
)
def test_a_request_written_as_flags_reads_back(fields):
    given = typer.main.get_command(app).commands["query"].make_context("query", to_flags(fields)).params
    flags = RequestFlags(
        **{name: None if v == () else v for name, v in given.items() if name in RequestFlags.__annotations__}
    )
    assert {"type": given["type"], **read_flags(flags, given["type"])} == fields


def test_a_query_of_a_file_imports_neither_pandas_nor_scipy(tmp_path):
    (path := tmp_path / "shop.csv").write_text("order,item\n1,a\n1,b\n2,a\n")
    command = [sys.executable, "-X", "importtime", "-m", "worker", "query", "--file", path, "--format", "csv"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (done.stdout.count("\n"), "pandas._libs" in done.stderr, "scipy._lib" in done.stderr) == (
        3,
        False,
        False,
    )


def test_the_client_and_the_command_line_start_without_the_heavy_libraries():
    script = "import sys, worker.cli, worker.client; print({'numba', 'numpy', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"

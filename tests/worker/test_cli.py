"""The command line, where it needs no broker."""

import csv
import io
import json
import os
import re
import signal
import socket
import subprocess
import sys
from http.client import HTTPConnection

import pytest
import typer

from tests.broker.deployment import PBV
from tests.broker.forking import Forked
from tests.waiting import wait_until
from worker.cli import app, main
from worker.cli.options import KafkaOptions
from worker.cli.progress import note
from worker.errors import UsageError

AWKWARD = ['nuts, "salted"', "=1+1", "[red]x[/red]\x1b[2J\x9b", "line\nbreak", "crème"]


@pytest.fixture
def pbv(tmp_path, capfd, monkeypatch):
    """Runs a query on a file of these transactions. Returns the exit code, the output and the errors."""

    def run(transactions, *arguments):
        (path := tmp_path / "shop.jsonl").write_text("\n".join(map(json.dumps, transactions)))
        monkeypatch.setattr(sys, "argv", ["pbv", "query", *arguments, "--file", str(path)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capfd.readouterr()

    return run


def test_csv_survives_a_round_trip_and_holds_no_formula(pbv):
    _, out, _ = pbv([[item] for item in AWKWARD], "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(out)))
    assert [json.loads(row["items"]) for row in rows] == [[item] for item in sorted(AWKWARD)]
    assert all(row["items"].startswith("[") and row["items"].isprintable() for row in rows)


def test_a_table_prints_markup_and_escape_codes_as_text(pbv):
    _, out, _ = pbv([AWKWARD], "itemsets")
    assert r"[red]x[/red]\x1b[2J\x9b" in out
    assert [line.isprintable() for line in out.split("\n")] == [True] * 4
    assert out.startswith("exact · 1 result")


def test_output_survives_a_terminal_that_knows_only_ascii(tmp_path):
    (path := tmp_path / "shop.jsonl").write_text(json.dumps(AWKWARD))
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert b"cr\\xe8me" in subprocess.check_output([*PBV, "query", "--file", path], env=ascii_only)


def test_a_series_is_drawn_and_becomes_a_csv_row_for_each_step(pbv):
    shop = [{"items": ["a", "b, c"] if hour > 1 else ["z"], "timestamp": hour * 3600} for hour in range(4)]
    flags = "support", "--itemsets", 'a,"b, c"', "--step", "1h"
    assert "100.00% │      ██████" in pbv(shop, *flags)[1]
    assert [
        row["count"] for row in csv.DictReader(io.StringIO(pbv(shop, *flags, "--format", "csv")[1]))
    ] == list("0011")


def test_a_table_shows_20_rows_and_says_how_to_get_more(pbv):
    shop = [[number] for number in range(30)]
    lines = pbv(shop)[1].splitlines()
    assert (lines[0].startswith("exact · 30 results"), "10 more" in lines[22], "--limit" in lines[22]) == (
        True,
    ) * 3
    assert pbv(shop, "--limit", "25")[1].count("3.33%") == 25
    assert pbv(shop, "--format", "csv")[1].count("\n") == 31


def test_percentages_are_exact(pbv):
    reply = json.loads(
        pbv([["a"]] * 7 + [[]] * 93, "--minsup", "7%", "--limit", "all", "--format", "json")[1]
    )
    assert (reply["min_count"], len(reply["results"])) == (7, 1)


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("--min-support 1% --min-count 2", "--min-support and --min-count"),
        ("--min-support 5", "For a count, use --min-count"),
        ("--min-support lots", "--min-support must be a share"),
        ("--min-length 3 --max-length 2", "--min-length 3 is above --max-length 2"),
        ("--last-transactions 1 --to-transaction 2", "--to-transaction and --last-transactions"),
        ("itemsets --max-gap 1h", "--max-gap does not apply"),
        ("--limit all", "--min-support"),
        ("--last 1h", "The file has no times"),
        ("compare --baseline previous --baseline-last-transactions 1", "two baselines"),
        ("funnel", "needs --steps"),
        ("--limit 1 --limit 2", "--limit is given 2 times"),
        ("--where a=1 --where a=2", "names 'a' twice"),
        ("--where a", "FIELD=VALUE"),
        ("sequences", "sequence id"),
    ],
)
def test_flags_that_cannot_work_are_named_in_one_line(pbv, arguments, named):
    code, out, errors = pbv([["a"]], *arguments.split())
    assert (code, out, named in errors.splitlines()[-1]) == (2, "", True)


def test_a_note_cannot_move_the_cursor(capfd):
    note("a\x1b[2J\nb")
    assert capfd.readouterr().err == "a\\x1b[2J\\nb\n"


def test_a_property_that_is_not_well_formed_is_not_shown_since_it_may_be_a_secret(tmp_path):
    (path := tmp_path / "kafka.properties").write_text("# login\nsasl.password hunter2\n")
    for options in (KafkaOptions(kafka_config=path), KafkaOptions(kafka_property=["a=b", "hunter2"])):
        with pytest.raises(UsageError, match=r"(Line|number) 2 .*KEY=VALUE") as refusal:
            options.properties()
        assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "command", [["query"], ["serve", "--address", "127.0.0.1:0"]], ids=lambda one: one[0]
)
@pytest.mark.parametrize("flag", ["--field", "--item-column"])
def test_a_flag_for_reading_a_file_is_refused_without_one(command, flag):
    with socket.create_server(("127.0.0.1", 0)) as unused, pytest.raises(UsageError, match=r"needs? --file"):
        app([*command, flag, "store", "-b", f"127.0.0.1:{unused.getsockname()[1]}"], standalone_mode=False)


def test_an_item_that_may_be_two_is_not_guessed(pbv):
    assert "could be one item or several" in pbv([["a"]], "--exclude", "nuts, salted")[2]


def test_a_timeout_ends_a_search_of_a_file(pbv):
    shop = [[j for j in range(60) if j != i] for i in range(60)]
    code, _, errors = pbv(
        shop, *["--kind", "maximal", "--min-count", "30", "--min-length", "31", "--timeout", "0.2s"]
    )
    assert (code, "pbv: timeout" in errors) == (1, True)


@pytest.mark.parametrize("command", [[], ["demo"], ["run"], ["send"], ["query"], ["serve"]], ids=" ".join)
def test_every_help_has_an_example_and_needs_no_numba(command):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *PBV[1:], *command, "--help"], capture_output=True, text=True
    )
    assert ("Example" in done.stdout, "numba" in done.stderr) == (True, False)


def test_every_option_of_run_is_an_environment_variable():
    for option in typer.main.get_command(app).commands["run"].params:
        assert option.envvar == "PBV_" + option.opts[0].lstrip("-").replace("-", "_").upper()


def test_the_demo_finds_the_planted_change_and_stays_to_stream_into_the_explorer(tmp_path):
    log = tmp_path / "demo.log"
    demo = Forked(["worker", "demo", "--stay"], log, log)

    def transactions():
        http = HTTPConnection(link[1], timeout=60)
        http.request("POST", "/query", '{"type": "status"}', {"Authorization": f"Bearer {link[2]}"})
        return json.load(http.getresponse())["transactions"]

    try:
        link = wait_until(lambda: re.search(r"http://(\S+)/#token=(\S+)", log.read_text()), "the link", 300)
        at_first = transactions()
        wait_until(lambda: transactions() > at_first, "more orders")
        demo.send_signal(signal.SIGTERM)
        assert demo.wait() == 0
    finally:
        demo.kill()
    out = log.read_text()
    assert out.split("What changed?")[1].splitlines()[4].endswith("ice cream, strawberries")
    assert "white wine" in out.split("apart from the others?")[1].splitlines()[4]
    assert all(text in out for text in ("dairy, produce", "parmesan  (because of pasta)", "median time"))
    assert all(text in out for text in ("~ estimated", "pbv_compressions_total"))

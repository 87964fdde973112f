"""`pbv inspect`."""

import json
import shlex
import sys

import pytest

from tests.worker.registry import orders, stand_in
from worker.cli import main
from worker.inspection.guessing import guess_fields
from worker.inspection.sampling import sample_json

ROWS = range(60)
WARES = ["pen", "ink", "pad", "nib", "cap"]
SHAPES = {
    "--items-field sku --timestamp-field at --sequence-field customer.id "
    "--basket-field order_id --field store": [
        {
            "order_id": 1_700_000_000 + n // 3,
            "sku": WARES[n % 5],
            "at": 1_700_000_000 + n // 3,
            "qty": n % 2,
            "price": n % 4 + 0.5,
            "store": n // 3 % 2,
            "store_name": "ab"[n // 3 % 2],
            "customer": {"name": f"n{n // 6}", "id": n // 6},
        }
        for n in ROWS
    ],
    "--items-field lines.sku --timestamp-field placed": [
        {"id": n, "placed": "2027-01-02", "lines": [{"qty": n, "sku": WARES[n % 5]}]} for n in ROWS
    ],
    "--items-field page --sequence-field @key": [{"page": WARES[n % 5]} for n in ROWS],
    "--items-field item --sequence-field session": [{"item": WARES[n % 5], "session": n // 4} for n in ROWS],
    "--items-field '' --field log.level --field host": [
        {"log.level": "IW"[n % 2], "host": n % 3, "message": f"took {n}"} for n in ROWS
    ],
    "--items-field ware --basket-field bon": [{"bon": n // 3, "ware": WARES[n % 5]} for n in ROWS],
    "": [[WARES[n % 5]] for n in ROWS],
}


@pytest.fixture
def pbv(capfd, monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["pbv", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        out, errors = capfd.readouterr()
        assert ended.value.code == 0, errors
        return out

    return run


def commands(out):
    return {
        words[0]: words
        for line in out.splitlines()
        if line[:5] == "  pbv" and (words := shlex.split(line)[1:])
    }


@pytest.mark.parametrize("expected", SHAPES)
def test_the_flags_fit_the_shape_of_the_records(expected):
    values, keys = [json.dumps(one).encode() for one in SHAPES[expected]], [b"%d" % (n % 7) for n in ROWS]
    flags = guess_fields(sample_json(values, keys)).flags()
    assert shlex.join(word for flag in flags for word in flag) == expected


def test_the_command_for_a_file_runs_as_printed_whatever_its_columns_are_called(pbv, tmp_path):
    rows = "".join(f"{n // 2},{WARES[n % 2]},\x1b[2J{n // 2 % 2}\n" for n in ROWS)
    (path := tmp_path / "it's $(here).csv").write_text("Order No,Product,shop; `id`\n" + rows)
    out = pbv("inspect", str(path))
    assert all(map(str.isprintable, out.splitlines()))
    reply = json.loads(pbv(*commands(out)["query"], "--over", "shop; `id`", "--format", "json"))
    assert [one["count"] for one in reply["results"]] == [15, 15]


def test_a_file_of_plain_baskets_needs_no_flags(pbv, tmp_path):
    (path := tmp_path / "baskets.csv").write_text("a,b\nb,c\na,c\n")
    assert commands(pbv("inspect", str(path)))["query"] == ["query", "itemsets", "--file", str(path)]


def test_the_command_for_a_topic_has_the_registry_without_its_password(pbv, deployment):
    deployment.send(orders())
    with stand_in() as registry:
        address = f"127.0.0.1:{registry.server_port}"
        out = pbv("inspect", *deployment.flags, "--schema-registry", f"http://user:hunter2@{address}")
    assert f"--schema-registry http://{address} --items-field lines.sku" in out
    assert "hunter2" not in out and "Add your" in out


def test_a_topic_is_sampled_without_leaving_a_trace_and_a_worker_reads_it_as_suggested(pbv, real):
    expected, records = next(iter(SHAPES.items()))
    real.send(records)
    real.put(real.topics.input, b"\0junk")
    admin, where = real.connection.admin(), ["-b", real.broker.address, "--topic", real.topics.input]
    out = pbv("inspect", *where, "--name", real.topics.name, "-X", "sasl.password=hunter2")
    assert ("Sampled 61" in out, "--schema-registry" in out, "hunter2" in out) == (True, True, False)
    assert commands(out)["run"][5:] == ["--name", real.topics.name, *shlex.split(expected)]
    traces = [
        *admin.list_topics().topics,
        *(one.group_id for one in admin.list_consumer_groups().result().valid),
    ]
    assert [name for name in traces if real.topics.name in name and name != real.topics.input] == []
    real.start(*shlex.split(expected))
    assert real.client.query(where={"store": "1"})["transactions"] == 10

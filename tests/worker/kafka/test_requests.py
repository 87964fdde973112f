"""One worker, through its topics. These run on the embedded broker too."""

import json
import shutil
import subprocess
import time

import jsonschema
import numpy
import pandas
import pytest
from confluent_kafka.admin import NewPartitions

import miner
from schemas.documents import documents
from tests.broker.deployment import Deployment
from tests.miner.strategies import shop, window_of
from tests.waiting import wait_until
from worker import RequestError

BASKETS = shop(3000)
NOON = 1_700_000_000


@pytest.fixture(scope="module")
def served(broker, tmp_path_factory):
    with Deployment(broker, tmp_path_factory.mktemp("served")) as deployment:
        deployment.start()
        deployment.send(
            {"items": b, "timestamp": NOON + i, "sequence": i % 500} for i, b in enumerate(BASKETS)
        )
        yield deployment


def pairs(reply):
    return [(tuple(result["items"]), result["count"]) for result in reply["results"]]


def ask_raw(deployment, value, key, topic=None, **record):
    """The reply's records, for a request that no client has checked."""
    deployment.put(deployment.topics.requests, value, key=key, **record)
    topic = topic or deployment.topics.replies
    return wait_until(lambda: [m for m in deployment.read(topic) if m.key() == key.encode()], "the reply")


@pytest.mark.parametrize(
    ("interval", "part"),
    [
        (None, slice(None)),
        ({"from": NOON + 100, "to": "2023-11-14T22:20:00Z"}, slice(100, 400)),
        ({"to": (NOON + 7) * 1000}, slice(7)),
        ({"from_transaction": 2500, "to_transaction": 2900}, slice(2500, 2900)),
        ({"last_transactions": 123}, slice(-123, None)),
        ({"last": "1h"}, slice(0)),
    ],
)
def test_every_interval_form_gives_the_librarys_answer(served, interval, part):
    reply = served.client.query(min_support=0.02, interval=interval)
    expected = miner.itemsets(window_of(BASKETS[part]), min_support=0.02)
    assert pairs(reply) == [(p.items, p.count) for p in expected]
    assert (reply["transactions"], reply["exact"], reply["lag"]) == (len(BASKETS[part]), True, 0)


@pytest.mark.parametrize(
    "fields",
    [
        {"type": "itemsets", "kind": "maximal", "min_count": 30},
        {"type": "sequences", "limit": 5, "max_gap": "10m"},
        {"type": "rules", "min_count": 5, "min_confidence": 0.3},
        {"type": "support", "itemsets": [["p0", "p1"]], "step": "10m"},
        {"type": "compare", "interval": {"last_transactions": 500}, "baseline": "previous", "prune": False},
        {"type": "recommend", "basket": ["p0"], "exclude": ["p1"]},
        {"type": "funnel", "steps": ["p0", ["p1", "p2"]], "within": "1h"},
        {"type": "status"},
    ],
    ids=lambda fields: fields["type"],
)
def test_every_type_gives_a_reply_that_fits_the_schema(served, fields):
    reply = served.client.query(**fields)
    jsonschema.validate(
        reply | {"results": reply["results"][:20]}, json.loads(documents()["reply.schema.json"])
    )
    assert (reply["type"], bool(reply["results"])) == (fields["type"], True)


def test_last_counts_back_from_the_requests_timestamp(served):
    request = json.dumps({"interval": {"last": "10s"}, "limit": 1})
    (record,) = ask_raw(served, request, "then", timestamp=(NOON + 50) * 1000)
    assert json.loads(record.value())["transactions"] == 11


@pytest.mark.parametrize(
    ("value", "named"),
    [
        (b"not json", "JSON object"),
        (None, "JSON object"),
        (b"[" * 100_000, "JSON object"),
        (b'{"min_suport": 0.1}', "no field 'min_suport'. Did you mean min_support?"),
        (b'{"min_support": "1%"}', "min_support"),
        (b'{"min_support": 5}', "min_support must be in (0, 1], got 5. For a count, use min_count."),
        (b'{"type": "tea"}', "type must be one of"),
        (b'{"interval": {"last": "1h", "to": 5}}', "both from/to and last"),
        (b'{"interval": {"from": "soon"}}', "interval.from"),
        (b'{"interval": {"form": 5}}', "An interval has no field 'form'"),
        (b'{"timeout": "1d"}', "timeout"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_malformed_request_gets_an_error_that_names_the_field(served, value, named):
    key = f"bad-{hash(value)}"
    (record,) = ask_raw(served, value, key)
    reply = json.loads(record.value())
    assert (reply["id"], reply["status"], reply["error"]["code"]) == (key, "error", "invalid_request")
    assert named in reply["error"]["message"]


def test_springs_headers_route_the_reply_but_only_to_a_reply_topic(served):
    own = f"{served.topics.replies}.billing"
    served.cluster.ensure(own, 4, {}, {})
    echoed = [("kafka_correlationId", bytes(range(16))), ("traceparent", b"00-abc-01")]
    routing = [("kafka_replyTopic", own), ("kafka_replyPartition", (3).to_bytes(4))]
    (record,) = ask_raw(served, b'{"limit": 1}', "spring", topic=own, headers=echoed + routing)
    assert (record.partition(), record.headers()) == (3, echoed)
    for number, topic in enumerate([served.topics.input, served.topics.checkpoints, f"{own}.missing"]):
        assert ask_raw(served, b'{"limit": 1}', f"astray-{number}", headers=[("kafka_replyTopic", topic)])
    assert served.client.query("status")["transactions"] == len(BASKETS)


def test_the_parts_of_a_reply_without_an_id_stay_together_on_a_requesters_topic(deployment):
    deployment.start()
    deployment.send([list(range(16))])
    deployment.cluster.ensure(own := f"{deployment.topics.replies}.billing", 4, {}, {})
    request = b'{"kind": "frequent", "min_count": 1, "limit": null}'
    for _ in range(2):  # the second finds the topic known
        deployment.put(deployment.topics.requests, request, headers=[("kafka_replyTopic", own)])
    parts = json.loads(deployment.replies(1, own)[0].value())["parts"]
    assert parts > 1
    assert {record.partition() for record in deployment.replies(2 * parts, own)} == {0}


@pytest.mark.skipif(not shutil.which("kcat"), reason="needs kcat")
def test_kcat_can_send_ask_and_read(real):
    real.start()
    kcat = ["kcat", "-b", real.broker.address, "-t"]
    subprocess.run([*kcat, real.topics.input, "-P"], input=b'["milk","bread"]\n["milk"]\n', check=True)
    subprocess.run([*kcat, real.topics.requests, "-P"], input=b'{"id":"q1","min_count":2}\n', check=True)
    reply = json.loads(
        subprocess.check_output([*kcat, real.topics.replies, "-C", "-c", "1", "-q"], timeout=60)
    )
    assert (reply["id"], reply["results"]) == ("q1", [{"items": ["milk"], "count": 2, "support": 1}])


def test_the_cli_sends_and_asks(deployment, tmp_path):
    worker = deployment.start()
    (tmp_path / "shop.dat").write_text("1 2\n1 2 3\n4\n")
    assert "Sent 3 transactions" in deployment.cli("send", tmp_path / "shop.dat").stdout
    assert deployment.cli("send", "-", input='["1", "2"]\n').returncode == 0
    asked = deployment.cli("query", "itemsets", "--minsup", "50%", "--last", "1h", "--format", "json")
    assert pairs(json.loads(asked.stdout)) == [(("1", "2"), 3)]
    worker.stop()
    if deployment.broker.real:
        asked = deployment.cli("query", "status")
        assert (asked.returncode, "No worker" in asked.stderr, asked.stderr.count("\n")) == (3, True, 1)


def test_whoever_produces_and_then_asks_sees_their_own_data(deployment):
    deployment.start()
    for count in range(1, 20):
        deployment.client.send([["a"]])
        assert deployment.client.query(interval={"last": "1m"})["transactions"] == count


def test_a_fresh_request_sees_a_partition_that_was_added_a_moment_ago(real):
    real.start()
    for _ in range(2):  # so that the worker takes the input for quiet
        real.client.query("status")
    real.admin.create_partitions([NewPartitions(real.topics.input, 4)])[real.topics.input].result()
    wait_until(lambda: real.create(real.topics.input, 4) == 4, "the partition")
    real.producer = real.connection.producer({})
    real.send([["a"]], partition=3)
    assert real.client.query()["transactions"] == 1


def test_the_client_takes_values_from_pandas_and_gives_a_frame(deployment):
    deployment.start()
    noon = pandas.Timestamp(NOON, unit="s", tz="Europe/Berlin")
    deployment.client.send([{"items": numpy.array([1, 2]), "timestamp": noon, "store": "north"}])
    assert json.loads(deployment.read(deployment.topics.input)[0].value())["store"] == "north"
    interval = {"from": noon, "to": noon + pandas.Timedelta("1s")}
    frame = deployment.client.query(interval=interval, min_count=numpy.int64(1)).to_pandas()
    assert frame.to_dict("records") == [{"items": ["1", "2"], "count": 1, "support": 1.0}]
    assert frame.attrs["exact"]


def test_a_large_reply_comes_in_parts(deployment):
    deployment.start()
    deployment.send([list(range(15))])
    assert len(deployment.client.query(kind="frequent", min_count=1, limit=None)["results"]) == 2**15 - 1
    parts = deployment.read(deployment.topics.replies)
    assert [json.loads(part.value())["part"] for part in parts] == [1, 2, 3]
    assert max(map(len, parts)) < 1_000_000


def test_bad_records_become_dead_letters_and_ingest_goes_on(deployment):
    worker = deployment.start()
    huge = b"x" * 990_000
    deployment.send([["a"], b"{oops", {"basket": ["a"]}, huge, None, ["a"]], partition=0)
    assert pairs(deployment.client.query()) == [(("a",), 2)]
    letters = deployment.read(deployment.topics.dead_letters)
    letters = {
        int(dict(m.headers())["__connect.errors.offset"]): (m.value(), dict(m.headers())) for m in letters
    }
    assert [letters[n][1]["pbv.reason"] for n in (1, 2, 3, 4)] == [
        b"malformed",
        b"missing_items",
        b"malformed",
        b"tombstone",
    ]
    assert (letters[1][0], letters[3][1]["pbv.truncated"]) == (b"{oops", b"true")
    assert worker.metric("pbv_dead_letters_total") == 4


def test_a_wrong_field_name_is_logged_with_the_fields_found_and_the_right_one_works(deploy, broker):
    wrong = deploy(broker)
    wrong.send([{"order": {"lines": [{"sku": "a"}, {"sku": "b"}]}}] * 5, partition=0)
    worker = wrong.start()
    wait_until(lambda: "Every record is being rejected" in worker.log, "the log")
    assert "'order.lines.sku'" in worker.log
    right = deploy(broker, topic=wrong.topics.input)
    right.start(env={"PBV_ITEMS_FIELD": "order.lines.sku"})
    assert pairs(right.client.query()) == [(("a", "b"), 5)]


def test_compressed_history_has_bounds_a_floor_and_metrics(deployment):
    worker = deployment.start("--max-columns", "512", "--log-format", "json")
    deployment.send(BASKETS)
    reply = deployment.client.query(limit=5)
    assert not reply["exact"]
    assert all(r["count_low"] < r["count"] < r["count_high"] for r in reply["results"])
    with pytest.raises(RequestError, match=r"too_coarse.*lowest that works"):
        deployment.client.query(min_count=2)
    assert deployment.client.query(min_count=2, accuracy="rough")["results"]
    compressions = sum(
        partition["compressions"] for partition in deployment.client.query("status")["results"]
    )
    assert worker.metric("pbv_compressions_total") == compressions > 0
    assert worker.metric("pbv_transactions_total") == len(BASKETS)
    assert worker.metric("pbv_request_duration_seconds_count", type="itemsets", status="too_coarse") == 1
    assert worker.get("/healthz") == (200, "ok\n")
    assert all(json.loads(line)["message"] for line in worker.log.splitlines())


def test_explosions_end_in_errors_while_quick_requests_and_ingest_go_on(deployment):
    deployment.start("--max-queries", "2", "--threads", "1")
    deployment.send([[j for j in range(60) if j != i] for i in range(60)])
    endless = {"kind": "maximal", "min_count": 30, "min_length": 31, "timeout": "600s"}
    with pytest.raises(RequestError, match=r"too_many_patterns.*max_length"):
        deployment.client.query(kind="frequent", min_count=2, limit=None)
    with pytest.raises(RequestError, match=r"timeout.*max_length"):
        deployment.client.query(**endless | {"timeout": "0.3s"})
    for _ in range(10):
        deployment.put(deployment.topics.requests, json.dumps(endless), key="slow")
    deployment.send([["a"]])
    assert deployment.client.query("status")["transactions"] == 61
    assert pairs(deployment.client.query(include=["a"])) == [(("a",), 1)]
    assert b"slow" not in [record.key() for record in deployment.replies(4)]


def test_every_request_of_a_flood_is_answered(real):
    real.start()
    for number in range(1500):
        real.producer.produce(real.topics.requests, json.dumps({"id": number, "limit": 1, "fresh": False}))
    replies = [json.loads(record.value()) for record in real.replies(1500)]
    assert sorted((reply["id"], reply["status"]) for reply in replies) == [(n, "ok") for n in range(1500)]


def test_a_far_future_timestamp_distorts_nothing_else(deployment):
    worker = deployment.start("--max-columns", "1024")
    now = time.time()
    deployment.send([{"items": ["z"], "timestamp": "2999-01-01"}])
    deployment.send({"items": ["a"], "timestamp": now - 86_400 + i} for i in range(4000))
    deployment.send([["b"]] * 20)
    reply = deployment.client.query(interval={"last": "1h"})
    assert (pairs(reply), reply["exact"]) == ([(("b",), 20)], True)
    assert 80_000 < worker.metric("pbv_exact_history_seconds") < 86_500

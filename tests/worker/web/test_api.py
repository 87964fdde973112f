"""The HTTP API, on a real socket, with an engine behind it or with futures that the test holds."""

import csv
import html
import io
import json
import re
import shlex
import signal
import subprocess
import sys
import weakref
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from types import SimpleNamespace

import pytest
import schemathesis
from hypothesis import given, settings
from schemathesis.core.parameters import ParameterLocation

from schemas.limits import MAX_REQUEST_BYTES
from schemas.request import Status
from tests.broker.forking import Forked, run_forked
from tests.waiting import wait_until
from tests.worker.web import shop
from worker.cli.offline import file_engine
from worker.cli.request_flags import command_line
from worker.errors import RequestError, Unavailable, UsageError
from worker.files.options import FileOptions
from worker.web.answering import Backend
from worker.web.messages import MAX_AT_ONCE, About
from worker.web.openapi import document
from worker.web.relay import Relay
from worker.web.server import Site

OPERATIONS = [(method.upper(), path) for path, methods in document()["paths"].items() for method in methods]


@contextmanager
def serving(submit, flags=()):
    site = Site(("127.0.0.1", 0))
    with site.serving(Backend(About("shop", stream=False), submit, partial(command_line, list(flags)))):
        yield site


@pytest.fixture(scope="module")
def orders_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("web") / "shop.jsonl"
    path.write_text("\n".join(map(json.dumps, shop.orders(200))))
    return path


@pytest.fixture(scope="module")
def site(orders_file):
    flags = ["--file", str(orders_file)]
    with file_engine(orders_file, FileOptions()) as engine, serving(engine.submit, flags) as site:
        yield site


@pytest.fixture
def held():
    """A site, and the futures of the requests that it has passed on."""
    futures = []
    with serving(lambda _: futures.append(Future()) or futures[-1]) as site:
        yield site, futures


def send(site, body=b"{}", path="/query", method="POST", **headers):
    http = HTTPConnection("127.0.0.1", site.port, timeout=120)
    headers = {"Authorization": f"Bearer {site.token}"} | headers
    http.request(
        method,
        path,
        None if method == "GET" else json.dumps(body) if isinstance(body, dict) else body,
        {name.replace("_", "-"): value for name, value in headers.items() if value},
    )
    return http


def reply_to(http):
    response = http.getresponse()
    return response.status, json.load(response)


def code_of(http):
    status, reply = reply_to(http)
    return status, reply["error"]["code"]


def test_a_request_gets_its_reply_and_a_bad_one_its_error(site):
    status, reply = reply_to(send(site, {"id": 7, "type": "support", "itemsets": [[shop.IMAGE]]}))
    assert (status, reply["id"], reply["parts"], reply["transactions"]) == (200, 7, 1, 200)
    assert reply["results"][0]["count"] == sum(shop.IMAGE in order["items"] for order in shop.orders(200))
    status, reply = reply_to(send(site, {"id": 8, "min_suport": 0.1}))
    assert (status, reply["id"], reply["status"]) == (400, 8, "error")
    assert "min_support" in reply["error"]["message"]
    assert code_of(send(site, path="/query?limit=5")) == (400, "invalid_request")


@pytest.mark.parametrize(("method", "path"), OPERATIONS)
def test_nothing_is_answered_without_the_token(site, method, path):
    for wrong in (None, "Bearer", f"Bearer {site.token}x", f"Basic {site.token}", "Bearer é"):
        http = send(site, path=f"{path}?token={site.token}", method=method, Authorization=wrong)
        assert code_of(http) == (401, "unauthorized")


def test_another_sites_page_is_refused_even_with_the_token(site):
    for headers in ({"Origin": "http://other.test"}, {"Origin": "null"}, {"Sec_Fetch_Site": "same-site"}):
        assert code_of(send(site, **headers)) == (403, "forbidden")
    assert send(site, Origin=site.url.rstrip("/")).getresponse().status == 200
    preflight = send(site, method="OPTIONS", Origin="http://other.test").getresponse()
    assert preflight.getheader("Access-Control-Allow-Origin") is None


def test_the_page_may_load_nothing_from_elsewhere_and_sends_no_referrer(site):
    page = send(site, path="/", method="GET", Authorization=None).getresponse()
    assert page.getheader("Content-Security-Policy").startswith("default-src 'none'; script-src 'self';")
    assert page.getheader("Referrer-Policy") == "no-referrer"
    assert site.token.encode() not in page.read()
    assert (
        send(site, path="/", method="GET", If_None_Match=page.getheader("ETag")).getresponse().status == 304
    )
    assert send(site, path="/page/../app.py", method="GET").getresponse().status == 404


def test_no_cache_may_keep_an_answer(site):
    assert send(site).getresponse().getheader("Cache-Control") == "no-store"


def test_a_large_body_is_refused_before_it_has_come(site):
    assert code_of(send(site, b"", Content_Length=str(MAX_REQUEST_BYTES + 1))) == (413, "too_large")
    http = send(site, b"", Transfer_Encoding="chunked", Content_Length=None)
    http.send(b"%x\r\n%b" % (2 * MAX_REQUEST_BYTES, b" " * (MAX_REQUEST_BYTES + 1)))
    assert code_of(http) == (413, "too_large")


def test_requests_past_the_limit_are_refused_and_one_that_leaves_is_cancelled_and_makes_room(held):
    site, futures = held
    waiting = [send(site) for _ in range(MAX_AT_ONCE)]
    wait_until(lambda: len(futures) == MAX_AT_ONCE, "all to be passed on")
    assert code_of(send(site)) == (429, "busy")
    for http in waiting:
        http.close()
    wait_until(lambda: all(future.cancelled() for future in futures), "all to be cancelled")
    assert send(site, path="/about", method="GET").getresponse().status == 200


def test_each_error_has_a_fitting_status_and_a_fault_shows_no_details(held):
    site, futures = held
    for error, expected in [
        (RequestError("too_coarse", ""), (422, "too_coarse")),
        (RequestError("timeout", ""), (504, "timeout")),
        (Unavailable("No worker."), (503, "unavailable")),
        (KeyError("private"), (500, "internal")),
    ]:
        http = send(site)
        wait_until(lambda: futures, "the request")
        futures.pop().set_exception(error)
        status, reply = reply_to(http)
        assert (status, reply["error"]["code"]) == expected
        assert "private" not in reply["error"]["message"]


def test_no_cell_of_a_csv_is_a_formula(site):
    request = {"type": "support", "itemsets": [[shop.FORMULA], [shop.IMAGE]]}
    text = send(site, request, "/query?format=csv").getresponse().read().decode("utf-8-sig")
    cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row]
    assert any(shop.FORMULA in cell for cell in cells)
    assert not any(cell.startswith("=") for cell in cells)


def test_the_command_of_a_view_gives_the_same_results(site):
    request = {"include": [shop.TEMPLATE], "min_support": 0.02, "interval": {"from": "2026-03-10"}}
    _, shown = reply_to(send(site, request, "/view"))
    printed = run_forked("worker", *shlex.split(shown["command"])[1:], "--format", "json")
    patterns = [[result["items"]] for result in json.loads(printed.stdout)["results"]]
    assert [] != patterns == [line["pattern"] for line in shown["view"]["lines"]]


def test_a_report_from_the_command_line_is_one_page_that_may_load_nothing(orders_file):
    page = run_forked("worker", "query", "rules", "--file", orders_file, "--format", "html").stdout
    assert "content=\"default-src 'none';" in page and "plotly.js v" in page
    assert f"<bdi>{html.escape(shop.IMAGE)}</bdi>" in page and shop.IMAGE not in page


def test_serve_answers_from_a_file_and_shows_no_secret_that_it_was_given(orders_file, tmp_path):
    log, flags = tmp_path / "serve.log", ["--file", str(orders_file), "--field", "store"]
    command = ["worker", "serve", "--address", "127.0.0.1:0", "-X", "sasl.password=s3cret", *flags]
    server = Forked(command, log, log, env={"PBV_TOKEN": "s3cret"})
    try:
        port = wait_until(lambda: re.search(r"http://127.0.0.1:(\d+)/\n", log.read_text()), "the address")[1]
        site = SimpleNamespace(port=int(port), token="s3cret")
        _, shown = reply_to(send(site, {"over": ["store"]}, "/view"))
        assert sorted(line["pattern"][0][0] for line in shown["view"]["lines"]) == sorted(shop.STORES)
        assert set(shlex.split(shown["command"])) == {"pbv", "query", "itemsets", "--over", *flags}
        server.send_signal(signal.SIGTERM)
        assert server.wait() == 0 and "s3cret" not in log.read_text()
    finally:
        server.kill()


def test_over_kafka_requests_overtake_each_other_and_a_cancelled_one_is_forgotten(deployment):
    topics = deployment.topics
    for topic in (topics.requests, topics.replies):
        deployment.create(topic, 1)
    with Relay(deployment.cluster, topics) as relay:
        slow, cancelled, quick = (relay.submit(Status(id=number)) for number in range(3))
        assert cancelled.cancel()
        forgotten, cancelled = weakref.ref(cancelled), None
        wait_until(lambda: sum(deployment.cluster.ends(topics.requests).values()) == 3, "the requests")
        for request in deployment.read(topics.requests):
            reply = json.loads(request.value()) | {"status": "ok"}
            if reply["id"] != 0:
                deployment.put(topics.replies, json.dumps(reply), headers=request.headers())
        assert (quick.result(60)["id"], slow.done()) == (2, False)
        wait_until(lambda: forgotten() is None, "the cancelled one to be dropped")
    assert isinstance(slow.exception(), Unavailable)


def test_a_link_holds_only_a_token_that_was_made_up(site):
    assert site.link == f"http://127.0.0.1:{site.port}/#token={site.token}"
    assert "mine" not in Site(("127.0.0.1", 0), "mine").link
    with pytest.raises(UsageError, match="not empty"):
        Site(("127.0.0.1", 0), "")
    with pytest.raises(UsageError, match="another --address"):
        Site(("127.0.0.1", site.port))


def test_other_commands_load_nothing_for_the_web():
    code = "import sys, worker.cli; print({'plotly', 'starlette', 'uvicorn'} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(("method", "path"), OPERATIONS)
def test_schemathesis_finds_the_server_true_to_its_document(site, method, path):
    # A schema cannot say that an interval must end after it starts, and a timeout may be a microsecond.
    checks = {
        "positive_data_acceptance": {"expected-statuses": ["200", "400", "422", "504"]},
        "not_a_server_error": {"expected-statuses": ["2xx", "4xx", "504"]},
    }
    generation = {"with-security-parameters": False}
    config = schemathesis.Config.from_dict({"checks": checks, "generation": generation})
    operation = schemathesis.openapi.from_url(f"{site.url}openapi.json", config=config)[path][method]
    modes = schemathesis.GenerationMode
    for mode in modes if method == "POST" else [modes.POSITIVE]:

        @given(operation.as_strategy(generation_mode=mode))
        @settings(max_examples=20)
        def check(case):
            lacks_token = case.meta.is_negative_at(ParameterLocation.HEADER)
            case.call_and_validate(headers={} if lacks_token else {"Authorization": f"Bearer {site.token}"})

        check()

"""Every type of request, through every interface, on small and on large generated data."""

import json
import re
import subprocess
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection

import miner
from tests.benchmarks import quest
from tests.benchmarks.measuring import best, ms, table
from tests.benchmarks.streaming import fill, kafka
from tests.broker.deployment import PBV
from worker.cli.request_flags import to_flags

SIZES = (1000, 200_000)
BASKETS_A_CUSTOMER = 10
START_S = 1_800_000_000
TOKEN = "benchmark"
WATCH = {"type": "watch", "name": "pairs", "every": "1w", "request": {"limit": 10}}


def interfaces(_folder):
    """Each ends with all results as Python objects or as JSON. HTTP and the command ask the same worker."""
    ways = "Library", "Kafka", "HTTP", "`pbv query`", "`pbv query --file`"
    row = table("Each request, in ms", "Baskets", "Request", "Results", *ways)
    baskets = [list(map(str, basket)) for basket in quest.baskets(max(SIZES))]
    with kafka() as deploy:
        for size in SIZES:
            records = [
                {"items": basket, "timestamp": START_S + 60 * n, "sequence": n % (size // BASKETS_A_CUSTOMER)}
                for n, basket in enumerate(baskets[:size])
            ]
            with deploy() as deployment:
                for cells in _rows(deployment, records):
                    row(size, *cells)


def _rows(deployment, records):
    pbv, file = miner.PBV(), deployment.folder / "baskets.jsonl"
    pbv.extend(*zip(*(record.values() for record in records), strict=True))
    file.write_text("".join(json.dumps(record) + "\n" for record in records))
    fill(deployment, records, len(records))
    deployment.start()
    with _served(deployment) as post:
        for name, fields in _requests(pbv, records).items():
            results = len(deployment.client.query(**fields)["results"])
            is_query = fields["type"] not in ("watch", "watches")
            library = partial(_in_the_library, pbv, **fields) if is_query and name != "status" else None
            ways = (
                (library, 3),
                (partial(deployment.client.query, **fields), 3),
                (partial(post, fields), 3),
                (partial(_run, fields, deployment.flags), 1),
                (partial(_run, fields, ["--file", str(file)]) if is_query else None, 1),
            )
            yield name, results, *(ms(best(work, rounds)) if work else "" for work, rounds in ways)


def _requests(pbv, records):
    common = [found.items[0] for found in miner.itemsets(pbv, kind="frequent", max_length=1, limit=100)]
    last_quarter = {"from": records[len(records) * 3 // 4]["timestamp"]}
    return {
        "itemsets": {"type": "itemsets"},
        "itemsets, very many": {"type": "itemsets", "kind": "frequent", "limit": len(records)},
        "rules": {"type": "rules"},
        "sequences": {"type": "sequences"},
        "support, by day": {"type": "support", "itemsets": [[item] for item in common], "step": "1d"},
        "compare": {"type": "compare", "interval": last_quarter},
        "recommend": {"type": "recommend", "basket": common[:3]},
        "funnel": {"type": "funnel", "steps": common[:3]},
        "status": {"type": "status"},
        "watch": WATCH,
        "watches": {"type": "watches"},
    }


def _in_the_library(pbv, type, interval=None, **fields):
    return list(getattr(miner, type)(pbv.window(since=interval and interval["from"]), **fields))


def _run(fields, source):
    if fields["type"] == "watches":
        arguments = ["watch", "list"]
    elif fields["type"] == "watch":
        arguments = ["watch", "add", fields["name"], "--every", fields["every"], *to_flags(fields["request"])]
    else:
        arguments = ["query", *to_flags(fields), "--format", "json"]
    subprocess.run([*PBV, *arguments, *source], check=True, capture_output=True)


@contextmanager
def _served(deployment):
    """Yields the function that posts a request to `pbv serve`."""
    command = [*PBV, "serve", "--address", "127.0.0.1:0", "--token", TOKEN, *deployment.flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http://([^/]+)", server.stdout.readline())[1]
            yield partial(_post, address)
        finally:
            server.terminate()


def _post(address, fields):
    with closing(HTTPConnection(address)) as http:
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
        http.request("POST", "/query", json.dumps(fields), headers)
        response = http.getresponse()
        body = response.read()
    assert response.status == 200, body

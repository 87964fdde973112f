"""Every type of request, through every interface, on small and on large generated data."""

import gc
import json
import re
import subprocess
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection

import miner
from tests.benchmarks import quest
from tests.benchmarks.measuring import best, ms, table, timed
from tests.benchmarks.streaming import fill, kafka
from tests.broker.deployment import PBV
from worker.cli.request_flags import to_flags

SIZES = (1000, 200_000)
BASKETS_A_CUSTOMER = 10
START_S = 1_800_000_000
TOKEN = "benchmark"
WATCH = {"type": "watch", "name": "pairs", "every": "1w", "request": {"limit": 10}}

_SLOW_S = 0.3


def interfaces(_folder):
    """Each ends with all results as Python objects or as JSON. HTTP and the command ask the same worker."""
    ways = "Library", "Kafka", "HTTP", "`pbv query`", "`pbv query --file`"
    row = table("Each request, in ms", "Baskets", "Request", "Results", *ways)
    baskets = [list(map(str, basket)) for basket in quest.baskets(max(SIZES))]
    with kafka() as deploy, ExitStack() as stack:
        stack.callback(gc.unfreeze)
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
    gc.freeze()  # or each collection would walk the records
    with _served(deployment) as post:
        for name, fields in _requests(pbv, records).items():
            first_s, reply = timed(partial(deployment.client.query, **fields))
            rounds = 3 if first_s < _SLOW_S else 1
            is_query = fields["type"] not in ("watch", "watches")
            library = partial(_in_the_library, pbv, **fields) if is_query and name != "status" else None
            ways = (
                (library, rounds),
                (partial(deployment.client.query, **fields), rounds),
                (partial(post, fields), rounds),
                (partial(_run, fields, deployment.flags), 1),
                (partial(_run, fields, ["--file", str(file)]) if is_query else None, 1),
            )
            yield name, len(reply["results"]), *(ms(best(*way)) if way[0] else "" for way in ways)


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

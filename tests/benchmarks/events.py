"""A record per order line, click or log line, through real Kafka: the answers, the bytes and the speed."""

import csv
import shlex
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from itertools import combinations

import duckdb

from tests.benchmarks import streaming
from tests.benchmarks.measuring import table, times

RECORDS = 3_000_000
LEAST_PAIR_COUNT = {"all": 20, "store": 5, "category": 200}
LOG_FIELDS = ("Label", "Type", "Component", "Level", "EventId")
SNUG = ("--memory", "12MiB")  # all stays exact, and little of it in the tail, which is not packed densely

JOURNEY = "--basket-column basket_id --item-column product_id --time-column transaction_timestamp"
JOURNEY += " --sequence-column household_id --field store=store_id"


def events(folder):
    """Needs --data, with Complete Journey's transactions.parquet and products.parquet among the rest."""
    if not folder or not (folder / "transactions.parquet").exists():
        return print("\nThe section events needs --data, with Complete Journey in it.")
    row = table("Events against an oracle, on 3 partitions", "Data", "What", "The worker", "The oracle")
    with streaming.kafka() as deploy:
        for check in (_order_lines, _sessions, _log_lines):
            for name, what, ours, expected in check(deploy, folder):
                assert ours == expected or isinstance(ours, str), (name, what)
                row(name, what, *(len(one) if isinstance(one, dict) else one for one in (ours, expected)))
    return None


def started(deployment, path, file_flags, *more, each_row=True):
    """Sends the file, and starts a worker with the flags that `pbv send` gives."""
    sent = deployment.cli("send", str(path), *shlex.split(file_flags), *["--each-row"] * each_row)
    assert sent.returncode == 0, sent.stderr
    deployment.start(*shlex.split(sent.stderr.partition("A worker reads them with:")[2]), *more)
    return lambda *type, **fields: deployment.client.query(*type, **fields, timeout="5m")


def _sets(ask, **fields):
    reply = ask("itemsets", kind="frequent", limit=None, **fields)
    assert reply["exact"] and not reply.get("rejected")
    return {tuple(one["items"]): one["count"] for one in reply["results"]}


def _bytes(ask):
    return sum(partition["bytes"] for partition in ask("status")["results"])


def _order_lines(deploy, folder):
    path, products, sql = folder / "transactions.parquet", folder / "products.parquet", duckdb.connect()
    sql.read_parquet(str(path)).create("lines")
    sql.read_parquet(str(products)).create("products")

    def pairs(item, least, where="true"):
        held = f"select distinct basket_id, {item}::text as item from lines"
        held += " left join products using (product_id)"
        found = sql.sql(
            f"with held as ({held} where {where}) select a.item, b.item, count(*) from held a join held b "
            f"on a.basket_id = b.basket_id and a.item < b.item group by all having count(*) >= {least}"
        )
        return {(one, other): count for one, other, count in found.fetchall()}

    (orders,) = sql.sql("select count(distinct basket_id) from lines").fetchall()[0]
    name, two = "Complete Journey", {"min_length": 2, "max_length": 2}
    everywhere, in_store, by_category = LEAST_PAIR_COUNT.values()
    with deploy() as lines:
        ask = started(lines, path, JOURNEY, "--catalog", str(products), *SNUG)
        yield name, "transactions", ask(limit=1)["transactions"], orders
        yield (
            name,
            f"pairs in {everywhere} baskets",
            _sets(ask, min_count=everywhere, **two),
            pairs("product_id", everywhere),
        )
        ours = _sets(ask, min_count=in_store, where={"store": "367"}, **two)
        yield name, f"pairs in {in_store} of store 367", ours, pairs("product_id", in_store, "store_id = 367")
        ours = _sets(ask, min_count=by_category, over=["product_category"], **two)
        yield name, f"pairs of categories in {by_category}", ours, pairs("product_category", by_category)
        as_lines = _bytes(ask)
    with deploy() as dealt:
        ask = started(dealt, path, f"{JOURNEY} -X partitioner=random", *SNUG)
        ours = _sets(ask, min_count=everywhere, **two)
        yield (
            name,
            "the first pairs again, with lines in random partitions",
            ours,
            pairs("product_id", everywhere),
        )
        as_dealt_lines = _bytes(ask)
    with deploy() as whole:
        as_orders = _bytes(started(whole, path, JOURNEY, *SNUG, each_row=False))
    for how, size in (("keyed by household", as_lines), ("in random partitions", as_dealt_lines)):
        sizes = f"{size / 2**20:.2f} MiB, {size / as_orders:.2f}x", f"{as_orders / 2**20:.2f} MiB"
        yield name, f"bytes of lines {how}, and of whole orders", *sizes


def _sessions(deploy, folder):
    path = folder / "app_events.csv.gz"
    pause = (
        "event_timestamp - lag(event_timestamp) over (partition by user_pseudo_id order by event_timestamp)"
    )
    events = duckdb.read_csv(str(path))
    (expected,) = (
        events.select(f"{pause} as pause").filter("pause is null or pause > 1800e9").count("*").fetchall()[0]
    )
    flags = "--item-column event_name --basket-column '' --time-column event_timestamp"
    flags += " --sequence-column user_pseudo_id"
    with deploy() as deployment:
        reply = started(deployment, path, flags)("sequences", session_gap="30m", limit=1)
        yield "app_events", "sessions at 30 minutes", reply["sequences"], expected


def _log_lines(deploy, folder):
    with (path := folder / "BGL_2k.csv").open(newline="") as file:
        lines = list(csv.DictReader(file))
    flags = "--item-column '' --time-column Time " + " ".join(f"--field {name}" for name in LOG_FIELDS)
    with deploy() as deployment:
        expected = _subsets([{f"{name}={line[name]}" for name in LOG_FIELDS} for line in lines])
        yield (
            "BGL_2k",
            "sets of `field=value`",
            _sets(started(deployment, path, flags), min_count=1),
            expected,
        )
    together = defaultdict(set)
    for line in lines:
        together[line["Node"], int(line["Timestamp"]) // 300].add(line["EventId"])
    flags = "--item-column EventId --basket-column Node --basket-window 5m --time-column Timestamp"
    with deploy() as deployment:
        ours = _sets(started(deployment, path, flags), min_count=1)
        yield "BGL_2k", "sets of event types on a node within 5 minutes", ours, _subsets(together.values())


def _subsets(baskets):
    sized = ((sorted(basket), size) for basket in baskets for size in range(1, len(basket) + 1))
    return dict(Counter(subset for basket, size in sized for subset in combinations(basket, size)))


def event_ingest(_folder):
    row = table("Ingest of events", "Records", "The loop", "The worker", "Ratio", "In a budget of 16 MiB")
    with streaming.kafka() as deploy:
        for name, (flags, records) in shapes().items():
            with deploy() as source:
                streaming.fill(source, records, RECORDS)
                loads = streaming._peer(source, "loads", RECORDS)
                ours, tight = (
                    streaming._rate(deploy, source, *flags.split(" "), *budget)
                    for budget in (streaming.ROOMY, streaming.BUDGET)
                )
            row(name, round(loads), round(ours), times(ours / loads), times(tight / loads))


def shapes():
    """Each kind of record's flags, and a few hundred thousand such records."""
    orders, start = streaming.baskets(30_000), datetime(2027, 1, 2, tzinfo=UTC)

    def time(number):
        return (start + timedelta(milliseconds=7 * number)).isoformat(timespec="milliseconds")

    lines = (
        {"order_id": 10**7 + n, "sku": sku, "quantity": 1, "store": n % 300, "timestamp": time(n)}
        for n, order in enumerate(orders)
        for sku in order
    )
    logs = (
        {"timestamp": time(n), "level": "ERROR" if n % 50 == 0 else "INFO", "host": f"web-{n * 7919 % 200}"}
        | {
            "route": f"/api/{order[n % 10][:6]}",
            "status": (200, 200, 404, 500)[n % 4],
            "region": "eu" + "wne"[n % 3],
        }
        for n, order in enumerate(orders * 10)
    )
    fields = " ".join(f"--field {name}" for name in ("level", "host", "route", "status", "region"))
    return {
        "Order lines with a store and an ISO time": (
            "--basket-field order_id --items-field sku --field store",
            lines,
        ),
        "Log lines with five fields and an ISO time": (f"--items-field= {fields}", logs),
    }

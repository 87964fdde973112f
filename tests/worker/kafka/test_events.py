"""A record per order line, from a file through Kafka."""

import random
import shlex
from collections import Counter
from itertools import combinations

from worker.kafka.connection import headers_of

KINDS = {"pen": "writing", "ink": "writing", "pad": "paper", "card": "paper", "glue": "other"}


def pairs(baskets):
    return dict(Counter(pair for basket in baskets for pair in combinations(sorted(set(basket)), 2)))


def test_lines_in_any_order_and_partition_count_as_orders_also_after_a_restart(real, tmp_path):
    draw = random.Random(0)
    orders = {number: draw.sample(sorted(KINDS), draw.randint(1, 4)) for number in range(300)}
    rows = [f"{number},{sku},{number % 3}" for number, skus in orders.items() for sku in skus]
    draw.shuffle(rows)
    (catalog := tmp_path / "kinds.csv").write_text("\n".join(["sku,kind", *map(",".join, KINDS.items())]))

    def send(some):
        text = "\n".join(["Order No,SKU,Store", *some])
        sent = real.cli("send", "-", "--each-row", "--field", "store=Store", input=text)
        return shlex.split(sent.stderr.partition("A worker reads them with:")[2])

    def found(**fields):
        reply = real.client.query(kind="frequent", min_count=1, min_length=2, max_length=2, **fields)
        return {tuple(one["items"]): one["count"] for one in reply["results"]}

    worker = real.start(*(flags := send(rows[:400])))
    real.send([{"SKU": "pen"}])
    real.expire_checkpointed_input()
    worker.kill()
    send(rows[400:])
    real.start(*flags, "--catalog", str(catalog))
    assert found() == pairs(orders.values())
    assert found(where={"store": "1"}) == pairs(list(orders.values())[1::3])
    assert found(over=["kind"]) == pairs(map(KINDS.get, skus) for skus in orders.values())
    assert {dict(headers_of(one))["pbv.reason"] for one in real.read(real.topics.dead_letters)} == {
        b"missing_basket"
    }

"""Prints a generated file for the manual's walk-throughs: `python -m worker.demo.samples orders`."""

import argparse
import csv
import random
import sys
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from worker.demo.shop import DAYS, Shop, order_lines

Rows = Iterator[tuple[object, ...]]

_START = datetime(2026, 6, 1, tzinfo=UTC)
# From each page, where a visitor goes next and how likely that is. The rest leave.
_SITE = {
    "home": {"search": 0.5, "product": 0.3},
    "search": {"product": 0.7, "search": 0.15},
    "product": {"cart": 0.4, "search": 0.2, "product": 0.15},
    "cart": {"checkout": 0.7, "product": 0.1},
    "checkout": {"paid": 0.85, "card error": 0.03},
    "card error": {"checkout": 0.2, "help": 0.4},
}
_CHECKOUT_ON_A_TABLET = {"paid": 0.3, "card error": 0.6}
_SERVICES = ("cart", "catalog", "payments", "search")
_REGIONS = ("east", "north", "west")


def orders() -> Rows:
    """The demo's shop, with a row for each line of an order."""
    columns = "order", "timestamp", "customer", "store", "product", "category"
    yield columns
    for line in order_lines(Shop().history(_START + timedelta(DAYS), 30_000)):
        yield tuple(line[column] for column in columns)


def clicks() -> Rows:
    """A web shop's page views over a week. Paying often fails on tablets."""
    draw = random.Random(0)
    yield "time", "visitor", "device", "page"
    for visitor in range(4000):
        device = draw.choices(("desktop", "phone", "tablet"), (5, 4, 2))[0]
        for day in draw.sample(range(7), draw.randint(1, 3)):
            at, page = _START + timedelta(day, draw.randrange(72_000)), "home"
            while page:
                yield _text(at), f"v{visitor}", device, page
                at += timedelta(seconds=draw.randint(5, 90))
                broken = (device, page) == ("tablet", "checkout")
                ways = _CHECKOUT_ON_A_TABLET if broken else _SITE.get(page, {})
                page = draw.choices([*ways, ""], [*ways.values(), 1 - sum(ways.values())])[0]


def logs() -> Rows:
    """Six hours of requests. In the fifth, a new version of payments starts to fail in one region."""
    draw = random.Random(0)
    yield "time", "level", "service", "region", "version", "host"
    for second in range(6 * 3600):
        service, region, host = draw.choice(_SERVICES), draw.choice(_REGIONS), f"h{draw.randrange(12)}"
        version = draw.choice(("2.3", "2.4"))
        failing = second >= 4 * 3600 and (service, region, version) == ("payments", "west", "2.4")
        level = "ERROR" if draw.random() < (0.8 if failing else 0.004) else "INFO"
        yield _text(_START + timedelta(seconds=second)), level, service, region, version, host


def _text(time: datetime) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ")


SAMPLES = {sample.__name__: sample for sample in (orders, clicks, logs)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m worker.demo.samples")
    parser.add_argument("sample", choices=SAMPLES)
    csv.writer(sys.stdout, lineterminator="\n").writerows(SAMPLES[parser.parse_args().sample]())

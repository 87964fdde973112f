"""How right compressed answers are: the VIFCI paper's experiment, and how often the bounds hold."""

import random
from statistics import mean

import miner
from tests.benchmarks import datasets
from tests.benchmarks.measuring import table

SUPPORTS = [thousandths / 1000 for thousandths in range(1, 11)]


def vifci_paper(folder):
    name, baskets, _ = next(datasets.basket_sets(folder))
    row = table(
        f"Precision / recall on {name}", "Budget", "Schedule paper, rule even", "Schedule tilted, rule random"
    )
    truth = [_closed(datasets.filled(baskets).window(), support) for support in SUPPORTS]
    for budget in (
        {"max_columns": 32768},
        {"max_columns": 65536},
        {"max_columns": 131072},
        {"max_bytes": 4_096_000},
    ):
        cells = []
        for options in ({"schedule": "paper", "rule": "even"}, {}):
            pbv = datasets.filled(baskets, **budget, **options)
            found = [_closed(pbv.window(), support) for support in SUPPORTS]
            precision = mean(len(ours & true) / len(ours) for ours, true in zip(found, truth, strict=True))
            recall = mean(len(ours & true) / len(true) for ours, true in zip(found, truth, strict=True))
            cells.append(
                "exact"
                if pbv.window().exact
                else f"{100 * precision:.1f} / {100 * recall:.1f}, cp = {pbv.compressions}"
            )
        ((unit, size),) = budget.items()
        row(f"{size:,} {unit.removeprefix('max_')}", *cells)


def bounds(folder):
    """Patterns share their transactions, so one draw of rule `random` says little. Partitions draw apart."""
    row = table(
        "Bounds that hold the true count",
        "Data",
        "Closed sets",
        "2x compressed",
        "8x",
        "32x",
        "32x, above the floor",
    )
    (first, sparse, _), (second, other, _), *_ = datasets.basket_sets(folder)
    streams = (
        (first, sparse, 0.001),
        (second, other, 0.001 if folder else 0.02),
        ("Drifting", _drifting(), 0.001),
    )
    for name, baskets, support in streams:
        truth = miner.itemsets(datasets.filled(baskets).window(), min_support=support).columns()
        cells = []
        for factor in (2, 8, 32):
            draws = (
                datasets.filled(baskets, max_columns=len(baskets) // factor, partition=n) for n in range(8)
            )
            held = [_coverage(pbv.window(), truth) for pbv in draws]
            cells.append(f"{mean(held):.1%} ({min(held):.1%} to {max(held):.1%})")
        windows = (
            datasets.filled(baskets, max_columns=len(baskets) // 32, partition=n).window() for n in range(8)
        )
        held = [_coverage(window, truth, 5 * window.heaviest_weight) for window in windows]
        row(name, len(truth["count"]), *cells, f"{mean(held):.1%}")


def _coverage(window, truth, floor=0):
    estimates = zip(miner.support(window, truth["items"]), truth["count"], strict=True)
    return mean(p.count_low <= count <= p.count_high for p, count in estimates if count >= floor)


def _closed(window, support):
    return set(miner.itemsets(window, min_support=support, accuracy="rough").columns()["items"])


def _drifting():
    """The range on sale moves on, so that an item is current for about a fifth of the stream."""
    draw = random.Random(0)
    return [[number // 200 + int(draw.triangular(0, 100)) for _ in range(8)] for number in range(100_000)]

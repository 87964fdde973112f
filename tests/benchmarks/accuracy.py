"""How right compressed answers are: the VIFCI paper's experiment, and how often the bounds hold."""

import random
from collections import defaultdict
from itertools import product
from statistics import mean

import numpy as np

import miner
from miner.store.baskets import columns_of
from miner.store.compression import compress
from tests.benchmarks import datasets
from tests.benchmarks.measuring import table

SUPPORTS = [thousandths / 1000 for thousandths in range(1, 11)]
# What release 0.1.0 needs to be exact. Budgets are a quarter and a sixteenth of it.
FORMAT_1_BYTES = {
    "T10I4D100K": 2_600_000,
    "retail": 3_700_000,
    "mushroom": 270_000,
    "Complete Journey": 10_200_000,
}


def vifci_paper(folder):
    name, baskets, _ = next(datasets.basket_sets(folder))
    row = table(f"Precision / recall on {name}", "Budget", "Schedule paper, rule even", "The defaults")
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
    """Patterns share their transactions, so one compression says little. Partitions draw apart."""
    row = table("Bounds that hold the true count", "Data", "Sets", "Number", "2x compressed", "8x", "32x")
    (first, sparse, _), (second, other, _), *_ = datasets.basket_sets(folder)
    for name, baskets, support in (
        (first, sparse, 0.001),
        (second, other, 0.001 if folder else 0.02),
        ("Drifting", _drifting(), 0.001),
    ):
        columns = columns_of(baskets)
        truth = miner.itemsets(datasets.of_columns(columns).window(), min_support=support).columns()
        counts, lengths = np.array(truth["count"]), np.array(list(map(len, truth["items"])))
        cells = defaultdict(list)
        for factor in (2, 8, 32):
            held = defaultdict(list)
            for window in _draws(columns, 8, max_columns=len(baskets) // factor):
                holds = _holds(miner.support(window, truth["items"]).columns(), counts)
                held["Closed"].append(holds.mean())
                held["Of 3 or more items"].append(holds[lengths > 2].mean() if lengths.max() > 2 else np.nan)
                held["Above the floor"].append(holds[counts >= 5 * window.heaviest_weight].mean())
            for which, shares in held.items():
                cells[which].append(f"{mean(shares):.1%}")
        for (which, its_cells), number in zip(
            cells.items(), (len(counts), int(sum(lengths > 2)), ""), strict=True
        ):
            if number != 0:
                row(name, which, number, *its_cells)


def balancing(folder):
    row = table(
        "Rule balanced against rule random at the same levels, for the 100 most frequent pairs",
        *("Data", "Compressed", "Squared error", "Width of the bounds", "Bounds that hold"),
    )
    for name, columns in datasets.stored_sets(
        folder, ("T10I4D100K", "retail", "mushroom", "Complete Journey")
    ):
        truth = _most_frequent(columns, 100, longest=2)
        for factor, schedule in product((4, 16, 32), ("tilted", "uniform")):
            balanced = list(_draws(columns, 8, max_columns=columns.size // factor, schedule=schedule))
            coins = [_by_coin(columns, window) for window in balanced]
            errors, widths = {}, {}
            for rule, windows in (("random", coins), ("balanced", balanced)):
                runs = [miner.support(window, truth["items"]).columns() for window in windows]
                errors[rule] = mean(_error(run, truth) for run in runs)
                widths[rule] = mean(mean(run["count_high"]) - mean(run["count_low"]) for run in runs)
            held = mean(_holds(run, truth["count"]).mean() for run in runs)
            shares = (f"{of['balanced'] / of['random']:.0%}" for of in (errors, widths))
            row(name, f"{factor}x, {schedule}", *shares, f"{held:.1%}")


def error(folder):
    """The mean of (estimate - truth)² / truth over the 2,000 most frequent sets of two or three items."""
    row = table("Error in a budget", "Data", "Bytes", "Rule random", "The defaults", "Schedule uniform")
    for name, columns in datasets.stored_sets(folder, FORMAT_1_BYTES):
        truth = _most_frequent(columns, 2000, longest=3)
        for budget in (FORMAT_1_BYTES.get(name, 2_600_000) // share for share in (4, 16)):
            runs = (
                _draws(columns, 3, max_bytes=budget, **how)
                for how in ({"rule": "random"}, {}, {"schedule": "uniform"})
            )
            errors = (
                mean(_error(miner.support(w, truth["items"]).columns(), truth) for w in run) for run in runs
            )
            row(name, budget, *(f"{one:.3g}" for one in errors))


def _draws(columns, count, **options):
    return (datasets.of_columns(columns, partition=n, **options).window() for n in range(count))


def _by_coin(columns, window):
    """The same blocks at the same levels, under rule `random`."""

    def again(block):
        its_columns = columns.take(np.arange(block.start, block.stop))
        piece = block.piece(block.partition, (block.start, block.stop), its_columns)
        return compress([piece], block.level, "random", block.compressions)

    return miner.Window(map(again, window.blocks))


def _most_frequent(columns, count, longest):
    window = datasets.of_columns(columns).window()
    return miner.itemsets(window, kind="frequent", min_length=2, max_length=longest, limit=count).columns()


def _error(found, truth):
    return float(np.mean(np.subtract(found["count"], truth["count"]) ** 2 / truth["count"]))


def _holds(found, counts):
    return np.less_equal(found["count_low"], counts) & np.less_equal(counts, found["count_high"])


def _closed(window, support):
    return set(miner.itemsets(window, min_support=support, accuracy="rough").columns()["items"])


def _drifting():
    """The range on sale moves on, so that an item is current for about a fifth of the stream."""
    draw = random.Random(0)
    return [[number // 200 + int(draw.triangular(0, 100)) for _ in range(8)] for number in range(100_000)]

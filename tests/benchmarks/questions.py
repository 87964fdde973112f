"""Can the answers be acted on? Estimates against the truth, recommendations, and first answers with no flags.

All need --data, with Complete Journey's transactions.parquet and products.parquet among the rest.
"""

import csv
import random
from collections import Counter
from functools import cache, wraps
from statistics import median

import duckdb

import miner
from tests.benchmarks import datasets, events, streaming
from tests.benchmarks.measuring import ms, table, timed

HELD_OUT = 4000
ROOM = 8  # the summary gets an eighth of what exact history takes


def _needs_data(section):
    @wraps(section)
    def checked(folder):
        if folder and (folder / "transactions.parquet").exists():
            return section(folder)
        return print(f"\nThe section {section.__name__} needs --data, with Complete Journey in it.")

    return checked


@cache
def _orders(folder, name):
    """A row for each order, in order of time: items, time and customer."""
    lines, products = folder / "transactions.parquet", folder / "products.parquet"
    journey = (
        f"'{lines}' left join '{products}' using (product_id)",
        "basket_id",
        "transaction_timestamp",
        "household_id",
    )
    item, (source, order, time, customer) = {
        "Complete Journey": ("product_id", journey),
        "Its categories": ("product_category", journey),
        "Online Retail": (
            "Description",
            (f"'{folder}/online_retail.csv.gz'", "InvoiceNo", "InvoiceDate", "CustomerID"),
        ),
    }[name]
    return duckdb.sql(
        f"select list(distinct {item}::text order by {item}::text) items, min({time}) as time, "
        f"min({customer})::bigint customer from {source} where {item} is not null "
        f"group by {order} order by 2, {order}"
    ).to_arrow_table()


def _share(flags):
    flags = list(flags)
    return f"{sum(flags) / len(flags):.0%}" if flags else "-"


def _within(value, result, name):
    return getattr(result, f"{name}_low") - 1e-9 <= value <= getattr(result, f"{name}_high") + 1e-9


def _counts(window, sets):
    return miner.support(window, sets).columns()["count"]


@_needs_data
def estimates(folder):
    header = (
        "Data",
        "Schedule",
        "Asked",
        "Shown",
        "Truly meet it",
        "Bounds hold",
        "Recall",
        "Of the true top 20",
    )
    row = table("Estimates in an eighth of the room", *header)
    for name in ("Complete Journey", "Its categories", "Online Retail"):
        orders = _orders(folder, name)
        whole = miner.PBV.from_table(orders, item="items", time="time")
        room = (
            miner.PBV.from_table(orders, item="items", time="time", max_bytes=2 * whole.nbytes).nbytes // ROOM
        )
        middle = orders["time"][orders.num_rows * 3 // 4].as_py()
        for schedule in ("tilted", "uniform"):
            small = miner.PBV.from_table(orders, item="items", time="time", max_bytes=room, schedule=schedule)
            row(name, schedule, "The top 50 pairs", *_pairs(small.window(), whole.window()))
            row(name, schedule, "`rules`", *_rules(small.window(), whole.window()))
            asked = {
                "min_count": max(
                    miner.itemsets(whole, min_length=2)[-1].count, 5 * small.window().heaviest_weight
                )
            }
            row(
                name,
                schedule,
                "`rules`, threshold and 30%",
                *_rules(small.window(), whole.window(), 0.3, **asked),
            )
            sides = [(one.window(since=middle), one.window(until=middle)) for one in (small, whole)]
            row(name, schedule, "`compare`", *_changes(*sides))
            row(name, schedule, "`compare`, growth 2", *_changes(*sides, min_growth=2))


def _pairs(small, whole):
    shown, true = (
        miner.itemsets(one, kind="frequent", min_length=2, max_length=2, limit=50) for one in (small, whole)
    )
    counts = _counts(whole, [pair.items for pair in shown])
    held = _share(_within(count, pair, "count") for pair, count in zip(shown, counts, strict=True))
    return len(shown), "", held, *_recall(shown, true, lambda pair: [pair.items])


def _rules(small, whole, confidence=None, **asked):
    shown, true = (miner.rules(one, min_confidence=confidence, **asked) for one in (small, whole))
    both = _counts(whole, [rule.antecedent + rule.consequent for rule in shown])
    left, right = (
        _counts(whole, [getattr(rule, side) for rule in shown]) for side in ("antecedent", "consequent")
    )
    meet, held = [], []
    for rule, count, antecedent, consequent in zip(shown, both, left, right, strict=True):
        truth = {"count": count, "confidence": count / antecedent}
        truth["lift"] = truth["confidence"] * whole.transactions / consequent
        meet.append(truth["confidence"] >= (confidence or 0.5) and count >= asked.get("min_count", 0))
        held.append([_within(value, rule, name) for name, value in truth.items()])
    bounds = " / ".join(map(_share, zip(*held, strict=True)))
    return (
        len(shown),
        _share(meet),
        bounds or "-",
        *_recall(shown, true, lambda rule: [frozenset(rule.antecedent + rule.consequent)]),
    )


def _changes(small, whole, **asked):
    shown, true = (miner.compare(*sides, **asked) for sides in (small, whole))
    now, then = (_counts(side, [change.items for change in shown]) for side in whole)
    meet, held = [], []
    for change, count, before in zip(shown, now, then, strict=True):
        ours, theirs = count / whole[0].transactions, before / whole[1].transactions
        is_right = (ours > theirs) == (change.z > 0) and (change.growth is not None or not before)
        meet.append(is_right and ours >= asked.get("min_growth", 0) * theirs)
        held.append((_within(count, change, "count"), _within(before, change, "baseline_count")))
    bounds = " / ".join(map(_share, zip(*held, strict=True)))
    return len(shown), _share(meet), bounds or "-", *_recall(shown, true, lambda change: change.items)


def _recall(shown, true, keys):
    seen = {key for result in shown for key in keys(result)}
    found = [not seen.isdisjoint(keys(result)) for result in true]
    return f"{_share(found)} of {len(found):,}", _share(found[:20])


@_needs_data
def recommendations(folder):
    row = table("A hidden item is in the top 10", "Data", "Held out", "Recommended", "Bestsellers")
    for name in ("Online Retail",):
        baskets = _orders(folder, name)["items"].to_pylist()
        for split in ("At random", "The latest"):
            draw, ordered = random.Random(0), list(baskets)
            if split == "At random":
                draw.shuffle(ordered)
            known, held_out = ordered[: len(ordered) * 4 // 5], ordered[len(ordered) * 4 // 5 :]
            window, sold = datasets.filled(known).window(), Counter(item for one in known for item in one)
            bestsellers, hits = [item for item, _ in sold.most_common()], []
            for basket in [one for one in held_out if len(one) > 1][-HELD_OUT:]:
                hidden, *rest = draw.sample(basket, len(basket))
                popular = [item for item in bestsellers[: len(basket) + 10] if item not in rest][:10]
                hits.append((hidden in miner.recommend(window, rest).columns()["item"], hidden in popular))
            row(name, split, *(f"{sum(column) / len(hits):.1%}" for column in zip(*hits, strict=True)))


@_needs_data
def recommendation_latency(folder):
    row = table(
        "`recommend` over all of Complete Journey, through Kafka", "Sent as", "Median ms", "Slowest ms"
    )
    baskets = random.Random(0).sample(_orders(folder, "Complete Journey")["items"].to_pylist(), 100)
    with streaming.kafka() as deploy:
        for each_row in (False, True):
            with deploy() as deployment:
                ask = events.started(
                    deployment, folder / "transactions.parquet", events.JOURNEY, each_row=each_row
                )
                ask("status")
                seconds = [timed(lambda: ask("recommend", basket=basket))[0] for basket in baskets]  # noqa: B023
                row("Order lines" if each_row else "Orders", ms(median(seconds)), ms(max(seconds)))


@_needs_data
def first_answers(folder):
    questions = {
        "itemsets": miner.itemsets,
        "rules": miner.rules,
        "compare": lambda pbv: miner.compare(pbv.window(-(miner.support(pbv, []).transactions // 4))),
        "sequences": miner.sequences,
    }
    row = table("With no flags: results, and ms. `compare` is of the last quarter", "Data", *questions)
    for name, pbv, has_sequences in _all_data(folder):
        answers = [timed(lambda: ask(pbv)) for ask in list(questions.values())[: 3 + has_sequences]]  # noqa: B023
        row(
            name,
            *(f"{len(found):,} in {ms(seconds)}" for seconds, found in answers),
            *[""] * (not has_sequences),
        )


def _all_data(folder):
    for name, baskets, _ in datasets.basket_sets(folder):
        yield name, datasets.filled(baskets), False
    for name in ("groceries", "Market_Basket_Optimisation"):
        with (folder / f"{name}.csv").open(newline="") as file:
            yield name, datasets.filled([list(filter(None, row)) for row in csv.reader(file)]), False
    for name, sequences, _ in datasets.sequence_sets(folder):
        yield name, datasets.filled_with_sequences(sequences), True
    for name in ("Complete Journey", "Its categories", "Online Retail"):
        yield (
            name,
            miner.PBV.from_table(_orders(folder, name), item="items", time="time", sequence="customer"),
            True,
        )
    clicks = duckdb.read_csv(str(folder / "app_events.csv.gz"))
    yield (
        "app_events",
        miner.PBV.from_table(clicks, item="event_name", time="event_timestamp", sequence="user_pseudo_id"),
        True,
    )
    lines = duckdb.read_csv(str(folder / "BGL_2k.csv"), all_varchar=True)
    yield "BGL_2k", miner.PBV.from_table(lines, fields=lines.columns), False

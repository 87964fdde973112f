"""Itemsets and rules beside PyFIM, mlxtend and DuckDB."""

from functools import partial

import duckdb
import fim
import pyarrow as pa
import pyarrow.parquet as pq

import miner
from tests.benchmarks import datasets
from tests.benchmarks.measuring import mean_ratio, ms, race, table, times

TARGETS = {"closed": "c", "frequent": "s", "maximal": "m"}
WAYS = ("To objects", "To objects, 1 thread", "To Arrow", "Mining only")
TOP_PAIRS = """
with held as (select distinct basket_id, product_id from lines where {})
select a.product_id, b.product_id, count(*) n from held a join held b using (basket_id)
where a.product_id < b.product_id group by all order by n desc limit 1000"""


def closed(folder):
    """From lists of strings, except for mining only. Returns each setting's ratio, for the chart."""
    row = table("Closed itemsets", "Data", "Count", "Patterns", "PyFIM ms", *WAYS)
    ratios = {}
    for name, baskets, settings in datasets.basket_sets(folder):
        for count in settings.closed:
            patterns, peer, ratios[f"{name} at {count:,}"] = _closed(baskets, count)
            row(name, count, patterns, ms(peer), *map(times, ratios[f"{name} at {count:,}"]))
    row("Geometric mean", "", "", "", *map(mean_ratio, zip(*ratios.values(), strict=True)))
    patterns, peer, small = _closed(datasets.baskets(None, "Quest T10I4D2K"), 5, rounds=20)
    row("2,000 generated baskets", 5, patterns, ms(peer), *map(times, small))
    return {setting: by_way[0] for setting, by_way in ratios.items()}


def _closed(baskets, count, rounds=3):
    pbv, peer = datasets.filled(baskets), {"target": "c", "supp": -count, "zmin": 1, "report": "a"}
    mine = partial(miner.itemsets, min_count=count, threads=2)
    ours = (
        lambda: list(mine(baskets)),
        lambda: list(mine(baskets, threads=1)),
        lambda: mine(baskets).to_arrow(),
        lambda: mine(pbv.window()),
    )
    peers = {"fpgrowth": partial(fim.fpgrowth, baskets, **peer), "eclat": partial(fim.eclat, baskets, **peer)}
    seconds, results = race(rounds, **peers, **dict(zip(WAYS, ours, strict=True)))
    _check(results[WAYS[0]], results["fpgrowth"], len(baskets))
    better = min(seconds[name] for name in peers)
    return len(results[WAYS[0]]), better, [better / seconds[way] for way in WAYS]


def frames(folder):
    """A one-hot frame to a frame of rules with one consequent. mlxtend's also has those with several."""
    import pandas
    from mlxtend.frequent_patterns import apriori, association_rules, fpgrowth
    from mlxtend.preprocessing import TransactionEncoder

    row = table("A one-hot frame to rules", "Data", "Support", "Rules", "mlxtend ms", "Ours ms", "Ratio")
    for name, support in (
        (("T10I4D100K.dat", 0.005), ("mushroom.dat", 0.3)) if folder else (("Survey", 0.45),)
    ):
        encoder = TransactionEncoder()
        frame = pandas.DataFrame(
            encoder.fit_transform(datasets.baskets(folder, name)), columns=encoder.columns_
        )

        def theirs(search, frame=frame, support=support):
            return association_rules(search(frame, support, use_colnames=True), min_threshold=0.8)

        seconds, results = race(
            2,
            fpgrowth=partial(theirs, fpgrowth),
            apriori=partial(theirs, partial(apriori, low_memory=frame.shape[1] > 200)),
            ours=lambda: miner.rules(frame, min_support=support, min_confidence=0.8, threads=2).to_pandas(),  # noqa: B023
        )
        ours, expected = (
            {*zip(one.antecedents, one.consequents, strict=True)}
            for one in (results["ours"], results["fpgrowth"])
        )
        # mlxtend's floats can put a confidence of exactly 80% on either side.
        assert len(ours ^ {rule for rule in expected if len(rule[1]) == 1}) <= len(ours) // 500
        peer = min(seconds["fpgrowth"], seconds["apriori"])
        row(
            name.split(".")[0],
            f"{support:.1%}",
            len(ours),
            ms(peer),
            ms(seconds["ours"]),
            times(peer / seconds["ours"]),
        )


def pairs(folder):
    """Needs --data, with Complete Journey's transactions.parquet. Both sides have 2 threads."""
    if not folder or not (folder / "transactions.parquet").exists():
        return print("\nThe section pairs needs --data, with Complete Journey in it.")
    row = table("Order lines to the top 1,000 pairs", "Of", "DuckDB ms", "Ours ms", "Ratio")
    lines, sql = pq.read_table(folder / "transactions.parquet"), duckdb.connect(config={"threads": 2})
    sql.register("lines", lines)
    roles = {
        "basket": "basket_id",
        "item": "product_id",
        "time": "transaction_timestamp",
        "fields": ["store_id"],
    }
    pbv, spring = miner.PBV.from_table(lines, **roles), {"since": "2017-03-01", "until": "2017-06-01"}
    top = partial(miner.itemsets, kind="frequent", min_length=2, max_length=2, limit=1000, threads=2)
    in_spring = "transaction_timestamp >= '{since}' and transaction_timestamp < '{until}'".format(**spring)
    for name, condition, ours in (
        ("The table", "true", lambda: top(miner.PBV.from_table(lines, **roles))),
        ("Then three months", in_spring, lambda: top(pbv.window(**spring))),
        ("Then one store", "store_id = 367", lambda: top(pbv.window(), where={"store_id": 367})),
    ):
        seconds, results = race(
            3,
            theirs=lambda: pa.table(sql.sql(TOP_PAIRS.format(condition))),  # noqa: B023
            ours=lambda: ours().to_arrow(),  # noqa: B023
        )
        assert results["ours"]["count"].to_pylist() == results["theirs"]["n"].to_pylist()
        row(name, ms(seconds["theirs"]), ms(seconds["ours"]), times(seconds["theirs"] / seconds["ours"]))
    return None


def kinds(folder):
    """From lists of strings to a list of objects, on both sides."""
    row = table("Other kinds", "What", "Data", "Count", "Results", "PyFIM ms", "To objects", "To Arrow")
    for kind in ("frequent", "maximal", "rules"):
        for name, baskets, settings in datasets.basket_sets(folder):
            for count in (settings.closed if kind == "maximal" else settings.frequent)[-1:]:
                seconds, found = (
                    _rules(baskets, count) if kind == "rules" else _itemsets(baskets, kind, count)
                )
                peer = min(seconds["fpgrowth"], seconds["eclat"])
                row(
                    kind,
                    name,
                    count,
                    found,
                    ms(peer),
                    times(peer / seconds["objects"]),
                    times(peer / seconds["arrow"]),
                )


def _race(baskets, peer, mine):
    return race(
        2,
        fpgrowth=partial(fim.fpgrowth, baskets, **peer),
        objects=lambda: list(mine(baskets, threads=2)),
        eclat=partial(fim.eclat, baskets, **peer),
        arrow=lambda: mine(baskets, threads=2).to_arrow(),
    )


def _itemsets(baskets, kind, count):
    peer = {"target": TARGETS[kind], "supp": -count, "zmin": 1, "report": "a"}
    seconds, results = _race(baskets, peer, partial(miner.itemsets, kind=kind, min_count=count))
    _check(results["objects"], results["fpgrowth"], len(baskets))
    return seconds, len(results["objects"])


def _check(ours, theirs, baskets):
    """PyFIM leaves out the sets that are in every basket."""
    expected = {(tuple(sorted(items)), n) for items, n in theirs if n < baskets}
    assert {(p.items, p.count) for p in ours if p.count < baskets} == expected


def _rules(baskets, count):
    # Mode `o` takes the support of both sides together, as we do.
    peer = {"target": "r", "supp": -count, "conf": 80, "zmin": 2, "report": "ab", "mode": "o"}
    seconds, results = _race(baskets, peer, partial(miner.rules, min_count=count, min_confidence=0.8))
    ours = {(rule.antecedent, rule.consequent, rule.count) for rule in results["objects"]}
    assert ours == {
        (tuple(sorted(body)), (head,), n) for head, body, n, of in results["fpgrowth"] if 5 * n >= 4 * of
    }
    return seconds, len(ours)

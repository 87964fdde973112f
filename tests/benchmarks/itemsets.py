"""Itemsets and rules beside PyFIM. Ours is timed from a filled PBV, window included, to sorted results."""

from functools import partial

import fim

import miner
from tests.benchmarks import datasets
from tests.benchmarks.measuring import mean_ratio, ms, race, table, times

TARGETS = {"closed": "c", "frequent": "s", "maximal": "m"}


def closed(folder):
    """Returns each setting's ratio, for the chart."""
    row = table("Closed itemsets", "Data", "Count", "Patterns", "PyFIM ms", "Ours ms", "Ratio", "On 1 thread")
    ratios, alone = {}, []
    for name, baskets, settings in datasets.basket_sets(folder):
        pbv = datasets.filled(baskets)
        for count in settings.closed:
            peer, ours, one, patterns = _itemsets(baskets, pbv, "closed", count)
            ratios[f"{name} at {count:,}"] = peer / ours
            alone.append(peer / one)
            row(name, count, patterns, ms(peer), ms(ours), times(peer / ours), times(peer / one))
    row("Geometric mean", "", "", "", "", mean_ratio(ratios.values()), mean_ratio(alone))
    return ratios


def kinds(folder):
    row = table(
        "Frequent sets, maximal sets and rules",
        "What",
        "Data",
        "Count",
        "Results",
        "PyFIM ms",
        "Ours ms",
        "Ratio",
    )
    for kind in ("frequent", "maximal", "rules"):
        for name, baskets, settings in datasets.basket_sets(folder):
            pbv = datasets.filled(baskets)
            for count in settings.closed if kind == "maximal" else settings.frequent:
                peer, ours, *_, found = (
                    _rules(baskets, pbv, count) if kind == "rules" else _itemsets(baskets, pbv, kind, count)
                )
                row(kind, name, count, found, ms(peer), ms(ours), times(peer / ours))


def _itemsets(baskets, pbv, kind, count):
    peer = {"target": TARGETS[kind], "supp": -count, "zmin": 1, "report": "a"}
    seconds, results = race(
        3,
        fpgrowth=partial(fim.fpgrowth, baskets, **peer),
        ours=lambda: miner.itemsets(pbv.window(), kind=kind, min_count=count, threads=2),
        eclat=partial(fim.eclat, baskets, **peer),
        one=lambda: miner.itemsets(pbv.window(), kind=kind, min_count=count, threads=1),
    )
    # PyFIM leaves out the sets that are in every basket.
    ours = {(p.items, p.count) for p in results["ours"] if p.count < len(baskets)}
    assert ours == {(tuple(sorted(items)), n) for items, n in results["fpgrowth"] if n < len(baskets)}
    return min(seconds["fpgrowth"], seconds["eclat"]), seconds["ours"], seconds["one"], len(results["ours"])


def _rules(baskets, pbv, count):
    # Mode `o` takes the support of both sides together, as we do.
    peer = {"target": "r", "supp": -count, "conf": 80, "zmin": 2, "report": "ab", "mode": "o"}
    seconds, results = race(
        2,
        fpgrowth=partial(fim.fpgrowth, baskets, **peer),
        ours=lambda: miner.rules(pbv.window(), min_count=count, min_confidence=0.8, threads=2),
        eclat=partial(fim.eclat, baskets, **peer),
    )
    columns = results["ours"].columns()
    ours = set(zip(columns["antecedent"], columns["consequent"], columns["count"], strict=True))
    assert ours == {
        (tuple(sorted(body)), (head,), n) for head, body, n, of in results["fpgrowth"] if 5 * n >= 4 * of
    }
    return min(seconds["fpgrowth"], seconds["eclat"]), seconds["ours"], len(ours)

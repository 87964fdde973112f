"""The whole job from the command line: a file in, and a CSV of about 500,000 patterns out."""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import miner
from tests.benchmarks import datasets
from tests.benchmarks.measuring import race, table, times
from tests.broker.deployment import PBV

_PATTERNS = 500_000
_SCRIPT = """
import csv, sys, fim
baskets = [line.split() for line in open(sys.argv[1])]
writer = csv.writer(sys.stdout)
writer.writerow(["items", "count", "support"])
found = fim.fpgrowth(baskets, target="c", supp=-int(sys.argv[2]), report="a")
writer.writerows((" ".join(items), count, count / len(baskets)) for items, count in found)
"""


def export(folder):
    row = table("A file to a CSV, start-up included", "Data", "Patterns", "PyFIM s", "pbv s", "Ratio")
    for name in ("chess.dat", "T10I4D100K.dat") if folder else ("Survey",):
        with tempfile.TemporaryDirectory() as scratch:
            row(name, *_race(datasets.baskets(folder, name), Path(scratch)))


def _race(baskets, scratch):
    (path := scratch / "baskets.dat").write_text("".join(" ".join(basket) + "\n" for basket in baskets))
    count = str(miner.itemsets(datasets.filled(baskets).window(), limit=_PATTERNS).min_count)

    def writing(name, command):
        def run():
            with (scratch / name).open("wb") as output:
                subprocess.run(command, stdout=output, stderr=subprocess.DEVNULL, check=True)

        return run

    def read(name, items):
        with (scratch / name).open(newline="") as rows:
            return {frozenset(items(row["items"])): row["count"] for row in csv.DictReader(rows)}

    flags = ["--min-count", count, "--limit", "all", "--format", "csv"]
    seconds, _ = race(
        3,
        theirs=writing("theirs", [sys.executable, "-c", _SCRIPT, path, count]),
        ours=writing("ours", [*PBV, "query", "--file", path, *flags]),
    )
    found = read("ours", json.loads)
    assert found == read("theirs", str.split)
    theirs, ours = seconds["theirs"], seconds["ours"]
    return len(found), f"{theirs:.2f}", f"{ours:.2f}", times(theirs / ours)

"""Sequences beside effspm's HTMiner, and on the SMBR paper's data beside SPMF's SPAM and SPADE."""

import math
import re
import sys
import tempfile
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from shlex import join

import effspm

import miner
from tests.benchmarks import datasets, quest
from tests.benchmarks.measuring import best, mean_ratio, mib, ms, race, run_measured, table, times
from tests.benchmarks.shapes import SHAPES

PATIENCE_S = 30


def sequences(folder):
    """Returns each setting's ratio, for the chart."""
    return _race("Sequences", datasets.sequence_sets(folder))


def sequence_shapes(_folder):
    _race("Sequences of other shapes", ((name, make(), counts) for name, (make, counts) in SHAPES.items()))
    row = table("The top 1,000 sequences", "Data", "ms")
    visits = SHAPES["Long visits"][0]()
    robot = [event for visit in visits for event in visit] * 2
    for name, data in {
        "Long visits": visits,
        "With an id of a million events": [*visits, robot[: 10**6]],
    }.items():
        pbv = datasets.filled_with_sequences(data)
        row(name, ms(best(lambda: miner.sequences(pbv.window(), limit=1000, threads=2))))  # noqa: B023


def _race(title, sets):
    row = table(title, "Data", "Count", "Patterns", "HTMiner ms", "Ours ms", "Ratio", "Search only")
    ratios, searches = {}, []
    with tempfile.TemporaryDirectory() as scratch:
        for name, data, counts in sets:
            pbv, path = datasets.filled_with_sequences(data), _for_effspm(data, Path(scratch) / "data.txt")
            for count in counts:
                peer, ours, search, patterns = _against_effspm(path, pbv, count, len(data))
                ratios[f"{name} at {count:,}"] = peer / ours
                searches.append(peer / search)
                row(name, count, patterns, ms(peer), ms(ours), times(peer / ours), times(peer / search))
    row("Geometric mean", "", "", "", "", mean_ratio(ratios.values()), mean_ratio(searches))
    return ratios


def smbr_paper(_folder):
    header = (
        "Data",
        "Support",
        "Patterns",
        "SPAM ms",
        "SPADE ms",
        "Ours ms",
        "Ratio",
        "Peak MiB: SPAM, SPADE, ours",
    )
    row = table("The SMBR paper's data shapes", *header)
    jar = next(Path(find_spec("spmf").origin).parent.rglob("spmf.jar"))
    with tempfile.TemporaryDirectory() as scratch:
        path, out = Path(scratch) / "data.spmf", Path(scratch) / "out.txt"
        for name, (shape, supports) in quest.SMBR_PAPER.items():
            data = quest.sequences(shape)
            path.write_text(
                "".join("".join(" ".join(map(str, e)) + " -1 " for e in one) + "-2\n" for one in data)
            )
            pbv = datasets.filled_with_sequences(data)
            for support in (supports[0], supports[-1]):
                count = math.ceil(round(support * len(data), 6))
                found = miner.sequences(pbv.window(), min_count=count, threads=2)
                ours = best(lambda: miner.sequences(pbv.window(), min_count=count, threads=2))  # noqa: B023
                peers = [
                    _spmf(jar, one, path, out, (count - 0.5) / len(data), len(found))
                    for one in ("SPAM", "SPADE")
                ]
                ask = ["-m", __name__, path, str(count)]
                peaks = [*(peak for _, peak in peers), run_measured([sys.executable, *ask])[1]]
                seconds = [taken for taken, _ in peers]
                row(
                    name,
                    str(support),
                    len(found),
                    *(ms(s) if s < math.inf else f"over {ms(PATIENCE_S)}" for s in seconds),
                    ms(ours),
                    times(min(*seconds, PATIENCE_S) / ours),
                    ", ".join(map(mib, peaks)),
                )


def _against_effspm(path, pbv, count, total):
    """A window keeps what it has decoded, so asking it again only searches."""
    miner.sequences(decoded := pbv.window(), min_count=total, threads=2)
    seconds, results = race(
        2,
        search=lambda: miner.sequences(decoded, min_count=count, threads=2),
        reading=lambda: effspm.HTMiner(path, minsup=total + 1),
        peer=lambda: effspm.HTMiner(path, minsup=count),
        ours=lambda: miner.sequences(pbv.window(), min_count=count, threads=2),
    )
    # effspm leaves out the patterns of one item, and gives no counts.
    longer = sum(sum(map(len, elements)) > 1 for elements in results["ours"].columns()["elements"])
    assert longer == len(results["peer"]["patterns"])
    return seconds["peer"] - seconds["reading"], seconds["ours"], seconds["search"], len(results["ours"])


def _for_effspm(data, path):
    """Its items are 1…K, and a negative one opens an element."""
    numbers = {item: n for n, item in enumerate(sorted({item for one in data for e in one for item in e}), 1)}
    elements = (("-" + " ".join(str(numbers[item]) for item in sorted(e)) for e in one) for one in data)
    path.write_text("".join(" ".join(one) + "\n" for one in elements))
    return str(path)


def _spmf(jar, algorithm, path, out, support, patterns):
    """The time that SPMF reports, which leaves out starting Java, and its peak memory. It may be cut off."""
    java = join(map(str, ["timeout", PATIENCE_S, "java", "-jar", jar, "run", algorithm, path, out, support]))
    _, peak, output = run_measured(["sh", "-c", f"{java} || test $? = 124"])
    if not (reported := re.search(r"Total time ~ (\d+) ms", output)):
        return math.inf, peak
    assert len(out.read_text().splitlines()) == patterns
    return int(reported[1]) / 1000, peak


if __name__ == "__main__":  # a process that reads and mines as SPMF's does, for its peak memory
    alone = miner.PBV()
    with Path(sys.argv[1]).open() as lines:
        numbered = enumerate(lines)
        while batch := [(e.split(), n) for n, line in islice(numbered, 500) for e in line.split("-1")[:-1]]:
            alone.extend([items for items, _ in batch], sequences=[n for _, n in batch])
    print(len(miner.sequences(alone.window(), min_count=int(sys.argv[2]), threads=2)))

"""What users wait for beside the requests of `interfaces`, and how cost grows with the stream."""

import json
import sys
import tempfile
from pathlib import Path

import miner
from tests import naive
from tests.benchmarks import datasets, quest
from tests.benchmarks.measuring import best, mib, ms, run_measured, table, timed
from tests.benchmarks.streaming import baskets, kafka
from tests.broker.deployment import PBV


def library(_folder):
    row = table("The library", "What", "ms")
    sparse, dense = baskets(), datasets.filled(datasets.baskets(None, "Survey"))
    found = miner.itemsets(dense.window(), limit=500_000)
    shop, sequences = miner.PBV(), datasets.filled_with_sequences(quest.sequences(quest.D8KC10T10S10I8))
    shop.extend(sparse, range(len(sparse)))
    full, columns = miner.PBV(max_bytes=256 << 20), naive.columns_in(shop.window())
    for start in range(0, 12_000_000, len(sparse)):
        full.extend_columns(columns._replace(times=(columns.times + start * 10**6) // 100))
    alone = datasets.filled(sparse[-6000:])
    for name, work in {
        "`PBV.extend`, 200,000 baskets of 10": lambda: datasets.filled(sparse),
        "`PBV.extend`, one basket": lambda: shop.extend(sparse[:1]),
        "Top 20 closed sets, dense data": lambda: miner.itemsets(dense.window(), limit=20),
        "Top 500,000 of them": lambda: miner.itemsets(dense.window(), limit=500_000),
        "Those as Python objects": lambda: list(found),
        "Frequent sequences, D8KC10T10S10I8 at 5%": lambda: miner.sequences(
            sequences.window(), min_support=0.05
        ),
        "Closed": lambda: miner.sequences(sequences.window(), min_support=0.05, kind="closed"),
        "With a gap of 2": lambda: miner.sequences(sequences.window(), min_support=0.05, max_gap=2),
        "The last minute (6,000 baskets) of a full 256 MiB PBV": lambda: miner.itemsets(
            full.window(since=119_940), min_count=20
        ),
        "The same minute, alone in a PBV": lambda: miner.itemsets(alone.window(), min_count=20),
    }.items():
        row(name, ms(best(work, 3)))


def commands(_folder):
    row = table("The command line", "Command", "Seconds", "Peak MiB")
    with kafka() as deploy, deploy() as deployment:
        export, dense = deployment.folder / "export.csv", deployment.folder / "survey.dat"
        lines = (
            f"{n},{item},2027-01-02 09:30:{n % 60:02}\n"
            for n, basket in enumerate(baskets(50_000))
            for item in basket
        )
        export.write_text("order_id,product,date\n" + "".join(lines))
        dense.write_text("".join(" ".join(basket) + "\n" for basket in datasets.baskets(None, "Survey")))
        for name, arguments in {
            "`pbv --help`": ["--help"],
            "`pbv send`, an export of 500,000 rows": ["send", export, *deployment.flags],
            "`pbv query --file`, that export": ["query", "--file", export, "--min-support", "0.1%"],
            "`pbv query --file`, 500,000 patterns as CSV": [
                "query",
                "--file",
                dense,
                "--limit",
                "500000",
                "--format",
                "csv",
            ],
        }.items():
            seconds, peak, _ = min(run_measured([*PBV, *arguments]) for _ in range(3))
            row(name, f"{seconds:.2f}", mib(peak))


def scaling(_folder):
    """VIFCI §5.3: T10I4 at growing lengths, whole stream, at 0.4%."""
    row = table(
        "Growth with the stream", "Transactions", "Fill ms", "Mine ms", "PBV MiB", "Peak MiB above idle"
    )
    with tempfile.TemporaryDirectory() as folder:
        path, data = Path(folder) / "data.jsonl", quest.baskets(5_000_000)
        for size in (100_000, 1_000_000, 5_000_000):
            path.write_text("".join(json.dumps(data[n : n + 10_000]) + "\n" for n in range(0, size, 10_000)))
            row(size, *json.loads(run_measured([sys.executable, "-m", __name__, path])[2]))


def _fill_and_mine(path):
    def memory(field):
        return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) << 10

    miner.itemsets(datasets.filled(quest.baskets(3000)).window(), min_count=20)
    idle, pbv = memory("VmRSS"), miner.PBV()
    with path.open() as batches:
        filling = sum(timed(lambda batch=batch: pbv.extend(batch))[0] for batch in map(json.loads, batches))
    mining = best(lambda: miner.itemsets(pbv.window(), min_support=0.004), 3)
    print(json.dumps([ms(filling), ms(mining), mib(pbv.nbytes), mib(memory("VmHWM") - idle)]))


if __name__ == "__main__":
    _fill_and_mine(Path(sys.argv[1]))

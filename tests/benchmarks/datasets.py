"""The data: public files from --data DIR where given, and otherwise generated."""

import gzip
import random
from functools import cache
from typing import NamedTuple

import duckdb
import pyarrow as pa

import miner
from miner.store.block import columns_in
from tests.benchmarks import quest


class Settings(NamedTuple):
    closed: tuple
    frequent: tuple  # also for rules


PUBLIC_BASKETS = {
    "T10I4D100K.dat": Settings((1000, 100, 20), (1000, 100, 20)),
    "retail.dat": Settings((88, 10), (88, 10)),
    "mushroom.dat": Settings((8,), (800,)),
    "chess.dat": Settings((1500,), (1800,)),
    "connect.dat.gz": Settings((40000, 20000), (56000,)),
}
PUBLIC_SEQUENCES = {
    "SIGN.txt": (146, 50),
    "LEVIATHAN.txt": (292, 58),
    "BMS1_spmf.txt": (36,),
    "C10T8S8I8.txt": (90,),
}


def _survey():
    """Dense rows: 60 questions, whose answers follow one of a few kinds of respondent."""
    draw = random.Random(0)
    kinds = [[draw.choice([0, 0, 0, 1, 2]) for _ in range(60)] for _ in range(6)]
    rows = (
        [a if draw.random() < 0.85 else draw.randrange(3) for a in draw.choice(kinds)] for _ in range(20_000)
    )
    return [[3 * question + answer for question, answer in enumerate(row)] for row in rows]


GENERATED_BASKETS = {
    "Quest T10I4D100K": (quest.baskets, Settings((1000, 100, 20), (100,))),
    "Quest T40I10D50K": (
        lambda: quest.baskets(50_000, size=40, pattern_size=10),
        Settings((1000, 300), (500,)),
    ),
    "Quest T10I4D2K": (lambda: quest.baskets(2000), Settings((5,), (5,))),
    "Survey": (_survey, Settings((5000,), (5000,))),
}
GENERATED_SEQUENCES = {"D3KC6T5S5I5": (30,), "D8KC10T10S10I8": (400,)}


def _lines(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        return [line for line in file if line.strip()]


@cache
def baskets(folder, name):
    if name in GENERATED_BASKETS:
        return [list(map(str, basket)) for basket in GENERATED_BASKETS[name][0]()]
    return [line.split() for line in _lines(folder / name)]


def basket_sets(folder):
    """Yields (name, baskets, settings)."""
    chosen = PUBLIC_BASKETS if folder else {name: entry[1] for name, entry in GENERATED_BASKETS.items()}
    for name, settings in chosen.items():
        yield name.split(".")[0], baskets(folder, name), settings


def sequence_sets(folder):
    """Yields (name, sequences, counts)."""
    for name, counts in (PUBLIC_SEQUENCES if folder else GENERATED_SEQUENCES).items():
        if folder:
            elements = (line.split("-1")[:-1] for line in _lines(folder / name))
            yield (
                name.split(".")[0].split("_")[0],
                [[list(map(int, e.split())) for e in one] for one in elements],
                counts,
            )
        else:
            yield name, quest.sequences(quest.SMBR_PAPER[name][0]), counts


def filled(rows, **budget):
    pbv = miner.PBV(**budget)
    pbv.extend(rows)
    return pbv


def of_columns(columns, **options):
    pbv = miner.PBV(**options)
    pbv.extend_columns(columns)
    return pbv


def whole_baskets(folder, name):
    """A table with a row for each transaction: its `items`, and maybe its `time` and `sequence`."""
    if name == "Complete Journey":
        source = f"'{folder / 'transactions.parquet'}' group by basket_id order by time, basket_id"
        picked = "list(product_id::text) items, min(transaction_timestamp) as time, "
        picked += "min(household_id)::text sequence"
    elif name == "Online Retail":
        source = (
            f"read_csv('{folder / 'online_retail.csv.gz'}', all_varchar = true) where Description is not null"
        )
        source, picked = source + " group by InvoiceNo order by InvoiceNo", "list(distinct Description) items"
    elif name == "app_events":
        source = f"'{folder / 'app_events.csv.gz'}'"
        picked = "[event_name] items, event_timestamp as time, user_pseudo_id sequence"
    else:
        return pa.table({"items": baskets(folder, name if name in GENERATED_BASKETS else f"{name}.dat")})
    return pa.table(duckdb.sql(f"select {picked} from {source}"))


def columns_of_whole(table):
    roles = {name: name for name in ("time", "sequence") if name in table.column_names}
    return columns_in(miner.PBV.from_table(table, item="items", **roles).blocks)


def present(folder, names):
    if not folder:
        return ["Quest T10I4D100K"]
    return [
        name for name in names if name != "Complete Journey" or (folder / "transactions.parquet").exists()
    ]


def stored_sets(folder, names):
    return ((name, columns_of_whole(whole_baskets(folder, name))) for name in present(folder, names))


def filled_with_sequences(sequences):
    pbv = miner.PBV()
    events = ((items, k + 1, n) for n, sequence in enumerate(sequences) for k, items in enumerate(sequence))
    pbv.extend(*zip(*events, strict=True))
    return pbv

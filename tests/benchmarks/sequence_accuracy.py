"""How true are sequence counts on compressed history?

Run `python -m tests.benchmarks.sequence_accuracy FILE`.

The sequences go into a PBV that has a share of the bytes they need, once for each relabelling of their ids.
The estimates of the truly most frequent patterns are then held against their true counts.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np

import miner
from miner.store.baskets import columns_of
from miner.store.columns import sequence_hashes
from miner.store.names import Names
from worker.files.fimi_spmf import read_spmf


class Accuracy(NamedTuple):
    """Over the top patterns of one length, or of all. A bias is the mean of estimate / truth - 1."""

    patterns: int
    bias: float
    standard_error: float  # of the bias, from its spread over the relabellings
    coverage: float  # the share of bounds that hold the true count


class Report(NamedTuple):
    budget: int
    weights: list[int]  # how many sequences a kept one stood for
    unseen: int  # estimates too low to be listed, which count as 0 and as not covered
    overall: Accuracy
    by_length: dict[int, Accuracy]


def measure(source, *, share=0.25, top=200, relabellings=40):
    """`source` is the path of an SPMF file, or sequences as lists of elements, which are lists of items."""
    columns = _columns(source)
    whole = _filled(columns, 0, None)
    truth, budget = list(miner.sequences(whole.window(), limit=top)), int(whole.nbytes * share)
    counts = np.array([pattern.count for pattern in truth])
    lengths = np.array([sum(map(len, pattern.elements)) for pattern in truth])
    # Far below every true count, so that being listed does not select the lucky estimates.
    options = {"min_count": max(1, int(counts.min()) // 4), "max_length": int(lengths.max())}
    runs, weights = [], set()
    for relabelling in range(relabellings):
        window = _filled(columns, relabelling, budget).window()
        found = miner.sequences(window, accuracy="rough", **options)
        listed = {p.elements: (p.count, p.count_low, p.count_high) for p in found}
        runs.append([listed.get(pattern.elements, (0, 0, 0)) for pattern in truth])
        weights.add(2**window.deepest_level)
    estimates, lows, highs = np.moveaxis(runs, -1, 0)
    errors, covered = estimates / counts - 1, (lows <= counts) & (counts <= highs)

    def accuracy(chosen):
        biases = errors[:, chosen].mean(axis=1)
        error = biases.std(ddof=1) / np.sqrt(relabellings)
        return Accuracy(
            int(chosen.sum()), float(biases.mean()), float(error), float(covered[:, chosen].mean())
        )

    by_length = {length: accuracy(lengths == length) for length in sorted(set(lengths.tolist()))}
    return Report(budget, sorted(weights), int((estimates == 0).sum()), accuracy(lengths > 0), by_length)


def _columns(source):
    if isinstance(source, str | Path):
        return read_spmf(Path(source).read_text("utf-8"), [], stated=True).columns
    events = [(items, k + 1, n) for n, sequence in enumerate(source) for k, items in enumerate(sequence)]
    return columns_of(*zip(*events, strict=True))


def _filled(columns, relabelling, budget):
    ids, owners = np.unique(columns.sequences, return_inverse=True)
    hashes = sequence_hashes(Names.of(f"{relabelling}/{n}" for n in range(len(ids))))
    pbv = miner.PBV(max_bytes=budget)
    pbv.extend_columns(columns._replace(sequences=hashes[owners]))
    return pbv


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="sequences in SPMF's format")
    parser.add_argument("--share", type=float, default=0.25, help="of the uncompressed size")
    parser.add_argument("--top", type=int, default=200)
    parser.add_argument("--relabellings", type=int, default=40)
    options = vars(parser.parse_args())
    report = measure(options.pop("file"), **options)
    print(f"budget {report.budget:,} bytes, weights {report.weights}, {report.unseen} estimates unlisted")
    print("length  patterns     bias  standard error  coverage")
    for length, row in (report.by_length | {"all": report.overall}).items():
        print(
            f"{length:>6}{row.patterns:>10}{row.bias:>+9.2%}{row.standard_error:>16.2%}{row.coverage:>10.1%}"
        )


if __name__ == "__main__":
    main()

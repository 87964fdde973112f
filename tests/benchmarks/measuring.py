"""Timing, and printing what was measured as Markdown."""

import gc
import subprocess
import sys
import time
from statistics import geometric_mean

ROUNDS = 5


def timed(work):
    gc.collect()
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def race(rounds=ROUNDS, **runners):
    """Runs each in turn, round after round. Returns each one's best seconds and last result, by name."""
    seconds, results = {}, {}
    for _ in range(rounds):
        for name, work in runners.items():
            results[name] = None
            taken, results[name] = timed(work)
            seconds[name] = min(taken, seconds.get(name, taken))
    return seconds, results


def best(work, rounds=ROUNDS):
    return race(rounds, only=work)[0]["only"]


def run_measured(command):
    """The command's seconds, peak memory in bytes and output. A small parent keeps our own peak out of it."""
    parent = "import os,subprocess,sys; _,s,u=os.wait4(subprocess.Popen(sys.argv[1:]).pid,0)"
    parent += "; print(u.ru_maxrss); sys.exit(s>0)"
    seconds, output = timed(
        lambda: subprocess.check_output(
            [sys.executable, "-Sc", parent, *command], text=True, stderr=subprocess.DEVNULL
        )
    )
    output, _, peak_kib = output.rstrip().rpartition("\n")
    return seconds, int(peak_kib) << 10, output


def ms(seconds):
    return f"{seconds * 1000:,.0f}" if seconds >= 0.01 else f"{seconds * 1000:.2g}"


def times(ratio):
    return f"{ratio:.1f}x" if ratio < 100 else f"{ratio:.0f}x"


def mib(size):
    return f"{size / 2**20:,.0f}"


def mean_ratio(ratios):
    return times(geometric_mean(ratios))


def table(title, *header):
    """Prints the head of a table, and returns the function that prints a row."""

    def row(*cells):
        print(
            "| " + " | ".join(f"{cell:,}" if isinstance(cell, int) else cell for cell in cells) + " |",
            flush=True,
        )

    print(f"\n### {title}\n")
    row(*header)
    print("|" + "---|" * len(header))
    return row

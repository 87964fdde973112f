"""Charts in text: a series of supports, and the resolution of the stored history."""

from collections import Counter
from typing import Any

from worker.text import format_size

_HEIGHT = 6
_EIGHTHS = " ▁▂▃▄▅▆▇█"
_SHADES = "█▓▒░"
_MARGIN = 9


def series_lines(series: list[dict[str, Any]], width: int) -> list[str]:
    """A bar for each step, or for several where the terminal is narrow. `~` marks the estimated ones."""
    room = max(width - _MARGIN - 1, 10)
    together, thickness = -(-len(series) // room), min(max(room // len(series), 1), 3)
    groups = [series[start : start + together] for start in range(0, len(series), together)]
    shares = [
        sum(p["count"] for p in group) / max(sum(p["transactions"] for p in group), 1) for group in groups
    ]
    top = max(shares) or 1
    lines = []
    for row in reversed(range(_HEIGHT)):
        fills = (min(max(round((share / top * _HEIGHT - row) * 8), 0), 8) for share in shares)
        label = f"{top:.2%}" if row == _HEIGHT - 1 else ""
        lines.append(
            f"{label:>{_MARGIN - 1}} │" + "".join(_EIGHTHS[fill] * thickness for fill in fills).rstrip()
        )
    axis = "".join(("─" if all(p["exact"] for p in group) else "~") * thickness for group in groups)
    first, last = _moment(series[0]["from"]), _moment(series[-1]["to"])
    lines.append(f"{'0%':>{_MARGIN - 1}} └{axis}")
    lines.append(f"{'':{_MARGIN}} {first} {last:>{max(len(axis) - len(first) - 1, 0)}}")
    return [*lines, f"{'':{_MARGIN}} ~ estimated   ─ exact"] if "~" in axis else lines


def history_lines(partitions: list[dict[str, Any]], unit: str, width: int) -> list[str]:
    total, size, compressions, lost = (
        sum(partition[name] for partition in partitions)
        for name in ("transactions", "bytes", "compressions", "lost_offsets")
    )
    lines = [f"{total:,} {unit} in {format_size(size)}, after {compressions:,} compressions."]
    if lost:
        lines.append(f"{lost:,} records expired before they were read.")
    if rejected := sum(partition.get("rejected", 0) for partition in partitions):
        lines.append(f"{rejected:,} records were rejected, and are in the dead-letter topic.")
    inexact = [_moment(partition["exact_after"]) for partition in partitions if partition["exact_after"]]
    lines.append(f"Answers are exact after {max(inexact)} UTC." if inexact else "All answers are exact.")
    if total:
        lines += [
            "",
            *_level_lines([level for partition in partitions for level in partition["levels"]], width),
        ]
    lines += ["", f"partition  {'next offset':>15}  {unit:>15}  {'size':>10}  compressions"]
    return lines + [
        f"{p['partition']:>9}  {p['next_offset']:>15,}  {p['transactions']:>15,}  "
        f"{format_size(p['bytes']):>10}  {p['compressions']:>12,}"
        for p in partitions
    ]


def _level_lines(levels: list[dict[str, Any]], width: int) -> list[str]:
    """A timeline of the transactions, oldest on the left, with a row for each level."""
    counts: Counter[int] = Counter()
    for level in levels:
        counts[level["level"]] += level["transactions"]
    room, reached = max(width - 54, 10), 0
    lines = [f"{'kept':>10}  {'from':19}  {'to':19}  oldest{'newest':>{room - 6}}"]
    for number in sorted(counts, reverse=True):
        first = min(_moment(level["from"]) for level in levels if level["level"] == number)
        last = max(_moment(level["to"]) for level in levels if level["level"] == number)
        start = min(reached * room // counts.total(), room - 1)
        reached += counts[number]
        bar = _SHADES[min(number, len(_SHADES) - 1)] * max(reached * room // counts.total() - start, 1)
        lines.append(f"{f'1 in {1 << number}' if number else 'all':>10}  {first}  {last}  {' ' * start}{bar}")
    return lines


def _moment(time: str) -> str:
    return time[:19].replace("T", " ")

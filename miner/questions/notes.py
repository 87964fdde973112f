"""Plain sentences that say why an answer is empty, or has less than was expected."""

from collections.abc import Iterable, Iterator

import numpy as np

from miner.scan.scan import Scan
from miner.search.goal import FREQUENT, LONGEST, Goal, Kind, Query
from miner.store.names import Names
from miner.times import to_iso

_MOST_NAMED = 5


def why_no_data(scan: Scan, what: str = "interval") -> list[str]:
    """Nothing, if there is any."""
    window = scan.window
    if scan.total:
        return []
    spans = [span for block in window.snapshot for span in block.spans]
    if not spans:
        return ["Nothing is stored yet."]
    if not window.transactions:
        first, last = min(span.first for span in spans), max(span.last for span in spans)
        stored = sum(block.transactions for block in window.snapshot)
        times = f", from {to_iso(first)} to {to_iso(last)}" if first or last else ", and they have no times"
        return [f"The {what} has no transactions. {stored:,} are stored{times}."]
    which = "that compression has left " if scan.heaviest_weight > 1 else ""
    notes = [f"Nothing {which}in the {what} meets its condition."] if scan.selection.where else []
    for field, values, negated in scan.selection.where:
        if not negated:
            known = Scan(window, {"over": [field]}, scan.control, scan.threads, wanted=Names.of(values))
            notes += absent(known, Names.of(values), f"{field} ")
    return notes


def absent(scan: Scan, named: Names, label: str = "") -> Iterator[str]:
    """Of the items that a question names, those that nothing holds."""
    if not (named.size and scan.total):
        return
    missing = np.flatnonzero(np.append(scan.item_counts, 0)[scan.names.find(named)] == 0)
    texts = list(dict.fromkeys(named.decode(missing)))
    alike = _alike(scan, texts[:_MOST_NAMED]) if texts else {}
    which = "that compression has left " if scan.heaviest_weight > 1 else ""
    for text in texts[:_MOST_NAMED]:
        hint = f" Did you mean {alike[text]!r:.80}?" if text in alike else ""
        yield f"No transaction {which}has {label}{text!r:.80}.{hint}"
    if len(texts) > _MOST_NAMED:
        yield f"Nor does any have {len(texts) - _MOST_NAMED:,} more of those named."


def why_no_patterns(scan: Scan, query: Query, goal: Goal, named: Iterable[Names] = ()) -> list[str]:
    """The reasons that all searches share. Nothing, if none of them applies."""
    if notes := why_no_data(scan) or list(absent(scan, Names.joined([query.include, *named]))):
        return notes
    if not scan.item_counts.any():
        return ["The transactions have nothing to mine. Name other fields with over."]
    if (highest := min(int(scan.item_counts.max()), scan.total)) < goal.min_count:
        return [f"No item has a count above {highest:,}, and the threshold is {goal.min_count:,}."]
    return []


def nothing_reaches(goal: Goal, what: str) -> str:
    remedy = "Lower the threshold, or loosen" if goal.min_count > 1 else "Loosen"
    return f"No {what} that passes the filters has a count of {goal.min_count:,}. {remedy} the filters."


def may_hide(goal: Goal) -> bool:
    """Every frequent pattern is part of a closed and of a maximal one, which only a length can keep out."""
    return goal.kind != FREQUENT and goal.max_length < LONGEST


def hidden_by(kind: Kind, goal: Goal) -> str:
    return (
        f"There are frequent patterns of up to {goal.max_length} items, but each is part of a longer "
        f"{kind} one. Use kind frequent to see them."
    )


def held_back(count: int, what: str) -> list[str]:
    if not count:
        return []
    return [
        f"{count:,} {what}{' was' if count == 1 else 's were'} held back, since compression has left "
        "too little to be sure. accuracy exact counts again, and accuracy rough holds nothing back."
    ]


def _alike(scan: Scan, texts: list[str]) -> dict[str, str]:
    """For each text, the commonest item that differs only in case, outer spaces or a field's label."""
    present = np.argsort(scan.item_counts, kind="stable")[np.count_nonzero(scan.item_counts == 0) :]
    names = scan.names.decode(present)
    known = {name.partition("=")[2].strip().casefold(): name for name in names if "=" in name}
    known |= {name.strip().casefold(): name for name in names}
    return {text: known[key] for text in texts if (key := text.strip().casefold()) in known}

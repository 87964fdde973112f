"""What a scan has to tell beside the counts."""

from collections import Counter
from collections.abc import Iterator

from miner.scan.chunks import MANY_RECORDS, MAX_GROUP_ITEMS, Chunks
from miner.scan.selection import Selection
from miner.store.fields import ITEMS
from miner.store.window import Window
from miner.times import to_iso

_ENOUGH_TO_JUDGE = 5


def notes_on(window: Window, selection: Selection, chunks: Chunks, facts: Counter[str]) -> Iterator[str]:
    if (before := window.expired_before_us) is not None:
        yield f"Retention has removed the history before {to_iso(before)}."
    yield from _late_fields(window, selection)
    if chunks.lens.uses_catalog and (missing := chunks.lens.uncatalogued):
        yield f"{_counted(missing, 'item is', 'items are')} not in the catalog, and so without its fields."
    kind, flag = ("sequence", "--sequence-field") if selection.by_sequence else ("basket", "--basket-field")
    if facts["huge"]:
        yield (
            f"{_counted(facts['huge'], 'id has', 'ids have')} more than the limit of {MAX_GROUP_ITEMS:,} "
            f"distinct items in one basket, and went uncounted. Check {flag}."
        )
    if facts["crowded"]:
        crowded = _counted(facts["crowded"], f"{kind} has", f"{kind}s have")
        yield f"{crowded} over {MANY_RECORDS:,} records. Check {flag}."
    is_ungrouped = not chunks.grouped and selection.over == (ITEMS,) and not selection.where
    if is_ungrouped and facts["single"] >= max(_ENOUGH_TO_JUDGE, 20 * facts["several"]):
        yield (
            "Nearly every transaction has one item, so little can occur together. If a record is one line "
            "of an order, name the order's id with --basket-field (for a file, --basket-column)."
        )


def _late_fields(window: Window, selection: Selection) -> Iterator[str]:
    in_catalog = window.catalog.fields if window.catalog else ()
    for field in selection.fields:
        if field == ITEMS or field in in_catalog or not window.blocks:
            continue
        times = (
            one.since_us for block in window.snapshot for one in block.columns.fields if one.name == field
        )
        if (since := min(times, default=None)) is None:
            yield f"No record has had a value for {field!r} yet."
        # Compression may have dropped the first values, so there a whole block must come before them.
        elif window.low[0] < since and any(
            (block.spans[-1].last if block.level else block.spans[0].first) < since for block in window.blocks
        ):
            yield f"The field {field!r} exists from {to_iso(since)}. Earlier records have none."


def _counted(count: int, one: str, several: str) -> str:
    return f"{count:,} {one if count == 1 else several}"

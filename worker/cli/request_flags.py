"""A request's fields as flags."""

import csv
import re
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, Literal

import typer

from schemas.request import DEFAULT_LIMIT, DEFAULT_TIMEOUT, TYPES
from worker.cli.options import flag
from worker.errors import UsageError

_ITEMS = "ITEM,ITEM"


@dataclass(frozen=True)
class RequestFlags:
    min_support: Annotated[str | None, flag("--min-support", "Such as 1% or 0.01.", "SHARE", "--minsup")] = (
        None
    )
    min_count: Annotated[int | None, flag("--min-count", "The threshold as a count.", "N")] = None
    limit: Annotated[
        str | None, flag("--limit", f"The most results: {DEFAULT_LIMIT} by default.", "N|all")
    ] = None
    kind: Annotated[Literal["closed", "frequent", "maximal"] | None, flag("--kind", "Which patterns.")] = None
    min_length: Annotated[int | None, flag("--min-length", "The fewest items in a result.", "N")] = None
    max_length: Annotated[int | None, flag("--max-length", "The most items in a result.", "N")] = None
    include: Annotated[list[str] | None, flag("--include", "Only results with all of these.", _ITEMS)] = None
    exclude: Annotated[list[str] | None, flag("--exclude", "Remove these before mining.", _ITEMS)] = None
    max_gap: Annotated[
        str | None, flag("--max-gap", "sequences: the most time between elements.", "DURATION")
    ] = None
    min_confidence: Annotated[str | None, flag("--min-confidence", "rules: 50% by default.", "SHARE")] = None
    min_lift: Annotated[float | None, flag("--min-lift", "rules: the lowest lift.", "X")] = None
    consequent: Annotated[
        list[str] | None, flag("--consequent", "rules: the items allowed there.", _ITEMS)
    ] = None
    sort_by: Annotated[
        str | None, flag("--sort-by", "rules: lift by default, or another measure.", "MEASURE")
    ] = None
    itemsets: Annotated[
        list[str] | None, flag("--itemsets", "support: a set to count. Repeatable.", _ITEMS, "--itemset")
    ] = None
    step: Annotated[str | None, flag("--step", "support: draw a series with this step.", "DURATION")] = None
    interval_from: Annotated[str | None, flag("--from", "The interval's start.", "TIME")] = None
    interval_to: Annotated[str | None, flag("--to", "Its end, which is not in it.", "TIME")] = None
    interval_from_transaction: Annotated[
        int | None, flag("--from-transaction", "Its start, counting from 0.", "N")
    ] = None
    interval_to_transaction: Annotated[
        int | None, flag("--to-transaction", "Its end, which is not in it.", "N")
    ] = None
    interval_last: Annotated[str | None, flag("--last", "Back from now, such as 15m or 7d.", "DURATION")] = (
        None
    )
    interval_last_transactions: Annotated[int | None, flag("--last-transactions", "The newest N.", "N")] = (
        None
    )
    baseline_from: Annotated[str | None, flag("--baseline-from", "compare: as --from.", "TIME")] = None
    baseline_to: Annotated[str | None, flag("--baseline-to", "compare: as --to.", "TIME")] = None
    baseline_from_transaction: Annotated[int | None, flag("--baseline-from-transaction", "compare.", "N")] = (
        None
    )
    baseline_to_transaction: Annotated[int | None, flag("--baseline-to-transaction", "compare.", "N")] = None
    baseline_last: Annotated[str | None, flag("--baseline-last", "compare: as --last.", "DURATION")] = None
    baseline_last_transactions: Annotated[
        int | None, flag("--baseline-last-transactions", "compare.", "N")
    ] = None
    accuracy: Annotated[
        Literal["estimate", "exact", "rough"] | None,
        flag("--accuracy", "exact reads compressed history again; rough allows any threshold."),
    ] = None
    fresh: Annotated[bool, typer.Option(help="Wait until the worker has read what was sent before.")] = True
    timeout: Annotated[str | None, flag("--timeout", f"{DEFAULT_TIMEOUT} by default.", "DURATION")] = None
    id: Annotated[str | None, flag("--id", "The request's id.", "ID")] = None

    def fields(self, kind: str) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for name, value in vars(self).items():
            if value is None:
                continue
            field, _, inner = (
                name.partition("_") if name.startswith(("interval_", "baseline_")) else (name, "", "")
            )
            if field not in TYPES[kind].__struct_fields__:
                raise UsageError(f"{_flag_of(name)} does not apply to `pbv query {kind}`.")
            if inner:
                fields.setdefault(field, {})[inner] = value
            else:
                fields[field] = _READERS[name](value, _flag_of(name)) if name in _READERS else value
        if kind == "compare" and "baseline" not in fields:
            raise UsageError("compare needs a baseline: --baseline-from and --baseline-to, or another form.")
        if kind == "support" and "itemsets" not in fields:
            raise UsageError("support needs what to count, such as --itemsets milk,bread.")
        return fields


def with_flag_names(message: str) -> str:
    """Rewrites a message about a request's fields as one about the flags. Quoted text is left alone."""
    names = {name.removeprefix("interval_") for name in RequestFlags.__annotations__}
    pattern = "|".join(name for name in names if "_" in name)
    return re.sub(rf"('[^']*')|\b({pattern})\b", lambda match: match[1] or _flag_of(match[2]), message)


def _flag_of(name: str) -> str:
    return "--" + name.removeprefix("interval_").replace("_", "-")


def _share(text: str, flag_name: str) -> float:
    try:
        share = Decimal(text.strip().removesuffix("%")) / (100 if text.strip().endswith("%") else 1)
        if share.is_finite():
            return float(share)
    except (InvalidOperation, ArithmeticError):
        pass
    raise UsageError(f"{flag_name} must be a share such as 0.5% or 0.005, got {text!r:.80}.")


def _limit(text: str, flag_name: str) -> int | None:
    if text.lower() == "all":
        return None
    if not re.fullmatch(r"\d{1,18}", text):
        raise UsageError(f"{flag_name} must be a number or all, got {text!r:.80}.")
    return int(text)


def _item_lists(texts: list[str], flag_name: str) -> list[list[str]]:
    """Each text is a row of CSV."""
    for text in texts:
        if ", " in text and '"' not in text:
            raise UsageError(
                f"{flag_name} {text!r:.80} could be one item or several. For several, leave no space after "
                f"the comma. For one, put it in double quotes: {flag_name} '\"nuts, salted\"'."
            )
    return [
        [item for row in csv.reader([text], skipinitialspace=True) for item in row if item] for text in texts
    ]


def _items(texts: list[str], flag_name: str) -> list[str]:
    return [item for items in _item_lists(texts, flag_name) for item in items]


_READERS: dict[str, Any] = {
    "min_support": _share,
    "min_confidence": _share,
    "limit": _limit,
    "itemsets": _item_lists,
}
_READERS |= dict.fromkeys(("include", "exclude", "consequent"), _items)

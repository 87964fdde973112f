"""Guesses what each path of a sample is for, from its name and its values."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice, pairwise

import numpy as np

from miner.host import ITEMS, each_time
from miner.times import DATE_AND_CLOCK, DATE_ORDERS, midnight, parse_time
from worker.files.headers import Role, key
from worker.inspection.sampling import Sample, Sampled
from worker.records.fields import KEY, Field, Fields, is_path, steps_of

_MOST_FIELDS = 8
_MOST_VALUES = 1000
_RECENT = range(parse_time("1980-01-01"), parse_time("2100-01-01"))
_ID = re.compile(r".*(id|no|nr|num|number|key|code|ref)")
_TIME = re.compile(r".*(time|date|stamp).*|.*at|ts|when|day")
_PERSON = re.compile(r".*(customer|member|user|client|visitor|shopper|household|account|device).*")
_SESSION = re.compile(r".*(session|visit|trace)(id|key)?")
_LOG = re.compile(r"(log)?(level|severity)(name|text)?")
_MEASURE = re.compile(r".*(qty|quantity|count|amount|price|value|total|disc|discount|cost|size|bytes|ms).*")
_PRICE = re.compile(r"-?\d+[.,]\d*[1-9]\d*")


def guess_fields(sample: Sample, is_table: bool = False) -> Fields:
    """A table's times may be in any spelling, and its columns have any name."""
    paths = [one for one in sample.paths.values() if one.values and one.path.isprintable()]
    paths = [one for one in paths if is_table or is_path(one.path)]
    times = [one for one in paths if not one.is_list and _holds_times(one, is_table)]
    time = _best(times, lambda one: (one.path == Fields.timestamp, len(one.values), len(one.counts)))
    rest = [one for one in paths if one not in times]
    singles = [one for one in rest if not one.is_list]
    person = _named(singles, Role.SEQUENCE.fits) or _named(singles, _PERSON.fullmatch, _is_id)
    session = _named(singles, _SESSION.fullmatch)
    record_key = next((one for one in singles if one.path == KEY and _repeats(one)), None)
    whole = [
        one for one in singles if len(one.values) == sample.size and _repeats(one) and one is not session
    ]
    baskets: list[Sampled | None] = []
    lists = [one for one in rest if one.is_list and not _is_measure(one)]
    # In turn: a list of items, a line of an order, an event, and rows that come in runs. A log has no items.
    if items := _named(lists, Role.ITEM.fits) or _best(lists, lambda one: len(one.counts)):
        baskets = [_named(whole, Role.BASKET.fits)] if not is_table else []
    elif items := _named(singles, Role.ITEM.fits):
        basket = _named([one for one in singles if one is not session], Role.BASKET.fits, _repeats)
        if basket or not session:  # the clicks of a session are in an order, which a basket would lose
            basket = basket or (None if person and time else record_key or _in_runs(whole, items))
            baskets = [basket] if basket or not (person and time) else [person, time]
    elif not _named(singles, _LOG.fullmatch):
        if items := _named(singles, Role.EVENT.fits):
            person = person or record_key
        elif basket := _named(whole, Role.BASKET.fits) or _in_runs(whole, None):
            others = [one for one in singles if not _is_measure(one) and not _follows(one, basket)]
            others = [one for one in others if one.path != KEY]
            items = _best(others, lambda one: len(one.counts) * _repeats(one))
            baskets = [basket] if items else []
    sequence = person or session
    taken = [one for one in (items, sequence, *baskets) if one]
    return Fields(
        items=items.path if items else "",
        timestamp=time.path if time else "" if Fields.timestamp in sample.paths else Fields.timestamp,
        sequence=sequence.path if sequence else Fields.sequence,
        baskets=tuple(one.path for one in baskets if one),
        stored=_stored([one for one in rest if one not in taken and one.path != KEY], taken, sample.size),
    )


def _stored(candidates: list[Sampled], taken: list[Sampled], size: int) -> tuple[Field, ...]:
    """Those with few values, unless they only spell what another path already tells."""
    chosen: dict[str, Sampled] = {}
    for one in candidates:
        is_few = 1 < len(one.counts) <= min(_MOST_VALUES, max(size // 5, 10)) and _repeats(one)
        is_twin = any(_follows(one, other) and _follows(other, one) for other in (*taken, *chosen.values()))
        if is_few and not is_twin and not _is_measure(one) and len(chosen) < _MOST_FIELDS:
            names = [
                re.sub(r"[=,!]", "_", name) for name in (steps_of(one.path)[-1], one.path, f"{one.path}_")
            ]
            chosen[next((name for name in names if name and name not in (*chosen, ITEMS)), names[-1])] = one
    return tuple(Field(name, one.path) for name, one in chosen.items())


def _best(paths: Iterable[Sampled], merit: Callable[[Sampled], object]) -> Sampled | None:
    """The first of those with the most."""
    return max(paths, key=merit, default=None)  # type: ignore[arg-type]


def _named(
    paths: Iterable[Sampled], fits: Callable[[str], object], merit: Callable[[Sampled], bool] = bool
) -> Sampled | None:
    """By the path's last part, as in `lines.sku`, or its last two, as in `order.id`."""
    fitting = [one for one in paths if any(fits(key("".join(steps_of(one.path)[-n:]))) for n in (1, 2))]
    return _best(fitting, lambda one: (merit(one), len(one.values), len(one.counts) > 1))


def _is_id(one: Sampled) -> bool:
    return bool(_ID.fullmatch(key(one.path)))


def _is_measure(one: Sampled) -> bool:
    is_numeric = all(re.fullmatch(r"-?[\d.,]+", value) for value in one.counts)
    return is_numeric and bool(_MEASURE.fullmatch(key(one.path)) or any(map(_PRICE.fullmatch, one.counts)))


def _repeats(one: Sampled) -> bool:
    return len(one.counts) < one.counts.total()


def _follows(one: Sampled, other: Sampled) -> bool:
    """Whether records that agree in the other path nearly always agree in this one."""
    pairs = {(tuple(values), tuple(one.values.get(record, ()))) for record, values in other.values.items()}
    return len(pairs) <= 1.02 * len({theirs for theirs, _ in pairs})


def _in_runs(paths: list[Sampled], items: Sampled | None) -> Sampled | None:
    """An id whose records mostly follow each other, as an order's lines do."""

    def runs(one: Sampled) -> int:
        return 1 + sum(before != after for before, after in pairwise(one.values.values()))

    fitting = [one for one in paths if one is not items and runs(one) <= 1.5 * len(one.counts) > 1.5]
    return _best([one for one in fitting if not _is_measure(one)], lambda one: len(one.counts))


def _holds_times(one: Sampled, in_any_order: bool) -> bool:
    """A number is a time only under a name that says so, since an id can look like one."""
    texts = list(islice(one.counts, 50))
    is_number = re.fullmatch(r"[\d.]{1,22}", texts[0]) and texts[0].count(".") < 2
    if is_number and not _TIME.fullmatch(key(one.path)):
        return False
    times = each_time(texts, parse_time)
    for order in DATE_ORDERS if in_any_order else ():
        times = np.minimum(times, each_time(texts, partial(_day_of, order=order)))
    return all(time in _RECENT for time in times.tolist())


def _day_of(text: str, order: str) -> int:
    return midnight(found["date"] if (found := re.match(DATE_AND_CLOCK, text)) else "", order)

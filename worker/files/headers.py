"""Finds a table's header, and what the names in it mean."""

import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum

from worker.errors import UsageError
from worker.files.cells import tidy
from worker.files.grid import Row
from worker.files.wording import listed, quoted

# The marks in a one-hot table's cells.
PRESENT = r"(?i:1([.,]0+)?(e\+0+)?|true|yes|[tyx])"
ABSENT = r"(?i:0([.,]0+)?(e\+0+)?|false|no|[fn?])"

_MARK = re.compile(f"{PRESENT}|{ABSENT}|")
# A title and details of the export may stand above the header.
_DEEPEST = 30
_ID = "(id|no|nr|num|number|key|code|ref)?"
_NUMBER = re.compile(r"[-+]?\d[\d.,:/ -]*")


class Role(Enum):
    """The usual names of each kind of column, in the form that `key` gives."""

    BASKET = f"(order|invoice|basket|transaction|trans|txn|tx|receipt|bill|cart|ticket|session){_ID}|tid"
    ITEM = f"((line)?item|product|article|sku|stock)s?({_ID}|name|title|desc|description)|description"
    EVENT = "(event|action|page|screen)(name|type|url|path)?|url"  # the item, if nothing is named like one
    TIME = (
        "(order|invoice|transaction|purchase|event|sales?|created)?(date|time|datetime|timestamp)"
        "|(created|ordered|purchased)at|ts"
    )
    SEQUENCE = f"(sequence|seq){_ID}|sid"
    CUSTOMER = f"(customer|cust|member|user|client|visitor|shopper)({_ID}|name)"
    NUMBERED = r"(item|product|article|sku|col|column|v|x)\d+"
    INDEX = r"|id|index|row|unnamed\d+"

    def fits(self, name: str) -> bool:
        return re.fullmatch(self.value, key(name)) is not None

    def places(self, header: Row) -> list[int]:
        return [place for place, name in enumerate(header.cells) if self.fits(name)]


def key(name: str) -> str:
    """What is left of a name without letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", tidy(name).casefold())


def place_of(name: str, flag: str, header: Row) -> int:
    """The column that a flag names, by its name or else by its number from 1."""
    places = _places_named(name, header.cells)
    if len(places) == 1:
        return places[0]
    if places:
        numbers = " or ".join(str(place + 1) for place in places)
        raise UsageError(f"{flag} {quoted(name)} fits several columns. Pass its number instead: {numbers}.")
    if _is_place(name) and int(name) <= len(header.cells):
        return int(name) - 1
    raise UsageError(f"{flag} {quoted(name)} is not a column of the file. {columns_found(header)}")


def columns_found(header: Row) -> str:
    where = f"Line {header.line} has" if header.line else "The file has"
    return f"{where} the columns {listed(header.cells)}."


def named_header(head: Sequence[Row], names: Sequence[str]) -> Row | None:
    """The row that holds the most of these names, if any does."""
    scores = [sum(bool(_places_named(name, row.cells)) for name in names) for row in head[:_DEEPEST]]
    if all(map(_is_place, names)) or not max(scores):
        return None
    return head[scores.index(max(scores))]


def usual_header(head: Sequence[Row]) -> Row | None:
    """The row with the most names that columns usually have."""
    top = head[: min(_DEEPEST, head.index(widest_row(head)) + 3)]
    scores = [0 if holds_data(row) else _usual_names(row, head) for row in top]
    return top[scores.index(max(scores))] if max(scores) else None


def marks_header(head: Sequence[Row]) -> Row | None:
    """The row of names above rows that are mostly marks such as 0 and 1."""
    marked = [_is_marks(row) for row in head[: 2 * _DEEPEST]]
    for start in range(head.index(widest_row(head)) + 1, len(marked)):
        if marked[start]:
            return head[start - 1] if 3 * sum(marked[start:]) >= 2 * len(marked[start:]) else None
    return None


def widest_row(head: Sequence[Row]) -> Row:
    """The first row that is as wide as most: titles are narrower than their table."""
    width = Counter(len(row.cells) for row in head).most_common(1)[0][0]
    return next(row for row in head if len(row.cells) >= width)


def counts_up(row: Row) -> bool:
    """Whether the row reads 0, 1, 2…, as pandas names columns that have no names."""
    cells = row.cells[1:] if not row.cells[0] else row.cells
    return len(cells) > 1 and cells == [str(place) for place in range(len(cells))]


def holds_data(row: Row) -> bool:
    return any(map(is_number, row.cells))


def is_usual_name(cell: str) -> bool:
    return any(role.fits(cell) for role in Role if role is not Role.EVENT)


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_mark(cell: str) -> bool:
    return _MARK.fullmatch(cell) is not None


def _is_marks(row: Row) -> bool:
    """Up to three cells may be an id, a time and a customer."""
    marks = [cell for cell in row.cells if is_mark(cell)]
    return any(marks) and len(row.cells) - len(marks) <= min(3, len(marks))


def _usual_names(row: Row, head: Sequence[Row]) -> int:
    """A shop may sell a "ticket" or an "item1", but then other rows hold such words too."""
    names = [cell for cell in row.cells if key(cell) and is_usual_name(cell)]
    if not names:
        return 0
    others = {cell for other in head if other.cells != row.cells for cell in other.cells}
    if 2 * sum(map(Role.NUMBERED.fits, others)) > len(others):
        others.update(filter(Role.NUMBERED.fits, names))
    return sum(name not in others for name in names)


def _is_place(name: str) -> bool:
    return re.fullmatch("[1-9][0-9]{0,5}", name) is not None


def _places_named(name: str, cells: Sequence[str]) -> list[int]:
    exact = [place for place, cell in enumerate(cells) if cell == tidy(name)]
    return exact or [place for place, cell in enumerate(cells) if key(cell) == key(name) != ""]

"""Decides how a table holds its baskets, and which column is what.

What the flags leave open is inferred only where there is one reading. Otherwise the error names the flags.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from worker.errors import UsageError
from worker.files import headers
from worker.files.grid import Row
from worker.files.headers import Role, columns_found, place_of
from worker.files.ids import MISSING
from worker.files.options import FileOptions, InputFormat
from worker.files.wording import argument, listed, quoted
from worker.records.fields import is_path

_NOT_ITEMS = (Role.BASKET, Role.INDEX, Role.TIME, Role.SEQUENCE, Role.CUSTOMER)


@dataclass(frozen=True)
class Layout:
    """Columns are places from 0. Rows that agree in the `basket` columns form a basket, or else each is one.

    If `items` is None, every column holds items but those that are `ignored` or have another role.
    """

    format: InputFormat
    header: Row | None
    basket: tuple[int, ...] = ()
    items: tuple[int, ...] | None = None
    ignored: tuple[int, ...] = ()
    time: int | None = None
    clock: int | None = None
    sequence: int | None = None
    fields: tuple[int, ...] = ()

    def item_places(self, width: int) -> Sequence[int]:
        if self.items is not None:
            return self.items
        others = {*self.basket, *self.ignored, *self.fields, self.time, self.clock, self.sequence}
        return [place for place in range(width) if place not in others]

    def path(self, place: int) -> str:
        """A column, as the key of a record."""
        cells = self.header.cells if self.header else []
        usable = place < len(cells) and cells.count(cells[place]) == 1 and is_path(cells[place])
        return cells[place] if usable else f"column{place + 1}"

    def name(self, place: int) -> str:
        """A column, for a message."""
        cells = self.header.cells if self.header else []
        return quoted(cells[place]) if place < len(cells) and cells[place] else f"column {place + 1}"

    def describe(self) -> str:
        if self.format is InputFormat.long:
            words = (
                f"Read a row per item: items from {self.name(self.items[0])}"
                if self.items
                else "Read no items"
            )
        else:
            words = "Read a basket per row" + ", with a column per item" * (self.format is InputFormat.onehot)
        if self.basket:
            words += f", baskets by {' and '.join(map(self.name, self.basket))}"
        if self.sequence is not None:
            words += f", sequences by {self.name(self.sequence)}"
        if unused := [
            place for place in self.ignored if place not in (*self.basket, self.time, self.sequence)
        ]:
            words += f", with no items from {', '.join(map(self.name, unused[:5]))}"
        if self.header is None:
            return f"{words}, and no header."
        return words + (f", under the header on line {self.header.line}." if self.header.line > 1 else ".")


def choose_layout(head: Sequence[Row], options: FileOptions, list_places: Sequence[int] = ()) -> Layout:
    """`list_places` are the columns whose cells are lists."""
    header = _header(head, options)
    names = header or headers.widest_row(head)
    body = [row for row in head if header is None or (row.line > header.line and row.cells != header.cells)]
    layout = Layout(_format(header, body, options), header)
    layout = _with_stated_columns(layout, names, options)
    if len(list_places) == 1 and layout.items is None:
        layout = replace(layout, items=tuple(list_places))
    if layout.items and layout.items[0] in list_places:
        layout = replace(layout, format=InputFormat.baskets)
    if header:
        layout = _with_time_and_sequence(layout, header, body, options)
        _check_second_header(header, body)
    if layout.format is InputFormat.long:
        return _long(layout, names, options)
    if layout.format is InputFormat.onehot:
        return _onehot(layout, head, body)
    return _baskets(layout)


def _header(head: Sequence[Row], options: FileOptions) -> Row | None:
    # Line 0 holds the names of a format that keeps them apart from its rows.
    if head[0].line == 0:
        return head[0]
    if named := headers.named_header(head, options.named_columns):
        return named
    usual = headers.usual_header(head)
    if options.input_format is InputFormat.baskets:
        return _baskets_header(head, usual)
    if options.input_format is InputFormat.onehot:
        return headers.marks_header(head) or usual or headers.widest_row(head)
    if options.input_format is InputFormat.long or options.item_column is not None:
        return usual or _wordy_first_row(head)
    return headers.marks_header(head) or usual or _baskets_header(head, None)


def _baskets_header(head: Sequence[Row], usual: Row | None) -> Row | None:
    if usual and 2 * sum(map(headers.is_usual_name, usual.cells)) > len(usual.cells):
        return usual
    words = sum(not headers.holds_data(row._replace(cells=row.cells[-1:])) for row in head[1:])
    return head[0] if headers.counts_up(head[0]) and (2 * words > len(head) or not head[0].cells[0]) else None


def _wordy_first_row(head: Sequence[Row]) -> Row | None:
    """Above rows of ids, a row without a digit is a header."""
    top, *below = head[head.index(headers.widest_row(head)) :]
    return top if not _has_digit(top) and all(map(_has_digit, below[1:3] or below)) else None


def _format(header: Row | None, body: Sequence[Row], options: FileOptions) -> InputFormat:
    if options.item_column is not None and options.input_format not in (None, InputFormat.long):
        raise UsageError(
            f"--item-column is for a file with a row per item, but --input-format is {options.input_format}. "
            "Leave out one of them."
        )
    if options.input_format or options.item_column is not None:
        return options.input_format or InputFormat.long
    if header is None:
        return InputFormat.long if options.basket_columns else InputFormat.baskets
    names_items = not all(_holds_marks(body, place) for place in Role.ITEM.places(header))
    if body and headers.marks_header([header, *body]) and not names_items:
        return InputFormat.onehot
    if _numbered(header) or (len(header.cells) == 1 and any(len(row.cells) > 1 for row in body)):
        return InputFormat.baskets
    return InputFormat.long


def _with_stated_columns(layout: Layout, names: Row, options: FileOptions) -> Layout:
    def place(name: str | None, flag: str) -> int | None:
        if name and layout.header is None and not name.isdigit():
            raise UsageError(
                f"{flag} {quoted(name)} is not a column of the file. {columns_found(names)} "
                f"If it has no header, pass a column's number, such as {flag} 1."
            )
        return place_of(name, flag, names) if name else None

    item = place(options.item_column, "--item-column")
    baskets = (place(name, "--basket-column") for name in options.basket_columns)
    return replace(
        layout,
        basket=tuple(one for one in baskets if one is not None),
        items=() if options.item_column == "" else None if item is None else (item,),
        fields=tuple(place(one.path, "--field") or 0 for one in options.fields.stored),
        time=place(options.time_column, "--time-column"),
        sequence=place(options.sequence_column, "--sequence-column"),
    )


def _with_time_and_sequence(layout: Layout, header: Row, body: Sequence[Row], options: FileOptions) -> Layout:
    """A till often writes the date and the time of day in a column each."""
    items = layout.items or ()
    named = [one for one in Role.TIME.places(header) if one not in items and not _holds_marks(body, one)]
    clocks = [place for place in named if _holds_clocks(body, place)]
    dates = [place for place in named if place not in clocks]
    if options.time_column is None and len(dates) == 1:
        layout = replace(layout, time=dates[0])
    if (
        layout.time is not None
        and len(clocks) == 1
        and not any(":" in one for one in _cells(body, layout.time))
    ):
        layout = replace(layout, clock=clocks[0])
    if options.sequence_column is None and len(sequences := Role.SEQUENCE.places(header)) == 1:
        layout = replace(layout, sequence=sequences[0])
    needs_time = options.time_format or (dates and layout.sequence is not None)
    if needs_time and options.time_column is None and layout.time is None:
        raise UsageError(f"Pass --time-column to say which column holds the time. {columns_found(header)}")
    return layout


def _long(layout: Layout, names: Row, options: FileOptions) -> Layout:
    if layout.items == ():
        if layout.fields:
            return layout
        raise UsageError(f"--item-column '' leaves nothing to mine. Add a --field. {columns_found(names)}")
    header, has_window = layout.header or Row(0, []), bool(options.fields.basket_window_us)
    items = layout.items or tuple(Role.ITEM.places(header) or Role.EVENT.places(header))
    # Taking the sequence for the basket too would lose its order.
    keys = tuple(place for place in Role.BASKET.places(header) if place != layout.sequence)
    basket: tuple[int, ...] | None = None
    if options.basket_columns or len(keys) == 1:
        basket = layout.basket if options.basket_columns else keys
    elif not keys and (has_window or layout.sequence is not None):
        moment = () if has_window else (layout.time, layout.clock)
        together = () if layout.time is None else (layout.sequence, *moment)
        basket = tuple(place for place in together if place is not None)
    if basket is None or len(items) != 1:
        raise UsageError(_advice_for_long(layout, names, items, keys if basket is None else None))
    if items[0] in basket:
        raise UsageError(
            f"{layout.name(items[0])} cannot be both the basket and the item. Pass another --basket-column "
            f"or --item-column. {columns_found(names)}"
        )
    return replace(layout, items=items, basket=basket)


def _advice_for_long(layout: Layout, names: Row, items: Sequence[int], keys: Sequence[int] | None) -> str:
    """`keys` are the columns that could be the basket, or None if that is clear."""

    def flags(flag: str, places: Sequence[int], between: str) -> str:
        return (
            between.join(f"{flag} {argument(names.cells[place])}" for place in places[:4]) or f"{flag} NAME"
        )

    wanted, advice = [], []
    if keys is not None:
        customers = Role.CUSTOMER.places(names)[:1]
        visit = [*customers, layout.time] if customers and layout.time is not None else []
        wanted.append("the basket")
        advice.append(flags("--basket-column", keys or visit, " or " if keys else " "))
    if len(items) != 1:
        wanted.append("the item")
        advice.append(flags("--item-column", items, " or "))
    return (
        f"Cannot tell which column is {' and which '.join(wanted)}. {columns_found(names)} "
        f"If a row is one item, pass {' and '.join(advice)}. "
        "If a row is a whole basket, pass --input-format baskets or --input-format onehot. "
        "For other rows, such as log lines, pbv inspect suggests flags."
    )


def _onehot(layout: Layout, head: Sequence[Row], body: Sequence[Row]) -> Layout:
    header = layout.header
    assert header
    if all(headers.is_mark(cell) and cell.lower() not in "xyntf" for cell in header.cells if cell):
        raise UsageError(
            f"Line {header.line} holds {listed(header.cells)}, but a one-hot table starts with the names of "
            "its items. Add them, or pass --input-format baskets if these are the items."
        )
    for row in head[: head.index(header)]:
        if len(row.cells) == len(header.cells) and sum(map(bool, row.cells)) >= sum(map(bool, header.cells)):
            raise UsageError(
                f"Lines {row.line} and {header.line} could both be the header: the second holds "
                f"{listed(header.cells)}. Remove or correct one of them."
            )
    # "ticket" may be an item, but nobody sells an "id".
    named = {place for role in _NOT_ITEMS for place in role.places(header)}
    ignored = [
        place
        for place in sorted(named)
        if not _holds_marks(body, place)
        or (_is_id(header.cells[place]) and (place == 0 or header.cells[place]))
    ]
    return replace(layout, ignored=tuple(ignored))


def _baskets(layout: Layout) -> Layout:
    header = layout.header
    if header is None or layout.items is not None:
        return layout
    if numbered := _numbered(header):
        return replace(layout, ignored=tuple(sorted(set(range(len(header.cells))) - set(numbered))))
    named = {place for role in _NOT_ITEMS for place in role.places(header)}
    # "basket" alone heads the items, and so does an empty name after the first.
    ignored = sorted(
        place for place in named if len(header.cells) > 1 and (place == 0 or header.cells[place])
    )
    return replace(layout, ignored=tuple(ignored))


def _check_second_header(header: Row, body: Sequence[Row]) -> None:
    """A row of units would otherwise become a basket."""
    if len(body) < 4 or _has_digit(body[0]):
        return
    for place, cell in enumerate(body[0].cells):
        below = _cells(body[1:], place)
        numeric = len(below) == len(body) - 1 and all(map(headers.is_number, below))
        if numeric and not headers.is_mark(cell) and not re.fullmatch(MISSING, cell):
            raise UsageError(
                f"Line {body[0].line} looks like a second header: it has {quoted(cell)} above a column of "
                "numbers. Remove the line."
            )


def _numbered(header: Row) -> list[int]:
    """The columns of a header such as item1, item2, item3."""
    if headers.counts_up(header):
        return [place for place, name in enumerate(header.cells) if name]
    places = Role.NUMBERED.places(header)
    return places if len(places) > 1 else []


def _is_id(name: str) -> bool:
    return Role.INDEX.fits(name) or headers.key(name).endswith(("id", "no", "number"))


def _has_digit(row: Row) -> bool:
    return any(map(str.isdigit, "".join(row.cells)))


def _cells(body: Sequence[Row], place: int) -> list[str]:
    return [row.cells[place] for row in body if place < len(row.cells) and row.cells[place]]


def _holds_marks(body: Sequence[Row], place: int) -> bool:
    return all(map(headers.is_mark, set(_cells(body, place))))


def _holds_clocks(body: Sequence[Row], place: int) -> bool:
    return all(":" in cell[1:3] for cell in _cells(body, place))

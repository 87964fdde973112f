"""Reads a grid's rows by its layout: their items, fields, times and ids. It refuses those that do not fit."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from miner.arrays import Bools, Int64s
from miner.durations import SECOND
from miner.host import NO_TIME, TEXT, checked_numbers, values_of
from worker.errors import UsageError
from worker.files import ambiguity
from worker.files.cells import Cells, Entries, first, first_rows, numbered
from worker.files.dates import read_times
from worker.files.grid import Grid
from worker.files.headers import columns_found, is_number
from worker.files.ids import MISSING, as_ids, as_numbers
from worker.files.items import Items, check_widths, marked_items, named_items
from worker.files.layouts import Layout
from worker.files.options import FileOptions, InputFormat
from worker.files.transactions import Rows
from worker.files.wording import counted, on_lines, quoted
from worker.records.fields import Field, Fields

_DAY = 86_400 * SECOND
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt):?", re.IGNORECASE)
_FOOTER_ROWS = 10


def read_rows(whole: Grid, layout: Layout, options: FileOptions, notes: list[str]) -> Rows:
    notes.append(layout.describe())
    grid = data_rows(whole, layout, notes)
    items = _items(grid, layout, options, notes)
    if layout.header is None and layout.format is InputFormat.baskets:
        if options.input_format is None:
            ambiguity.check_baskets(grid, items, whole.head)
        elif ambiguity.starts_with_stranger(items):
            notes.append(f"Read line {whole.head[0].line} as a basket. Remove it if it is a title or header.")
    # Within a window, the NULL that a log has for no host is a host like any other, as it is on a topic.
    missing = "" if options.fields.basket_window_us else MISSING
    keys = [_ids(grid, place, missing) for place in layout.basket]
    used = _used_rows(grid, layout, items, keys, notes)
    grid, entries = grid.take(used), Entries(items.cells, (np.cumsum(used) - 1)[items.rows])
    keys = [cells.take(used) for cells in keys]
    baskets = _numbered_by(keys, layout, options.time_format) if keys else np.arange(len(grid))
    times = _times_if_sure(grid, layout, baskets, options, notes)
    if window_us := options.fields.basket_window_us:
        if times is None:
            raise UsageError("--basket-window needs times. Pass --time-column.")
        baskets = numbered(baskets * bool(keys) * len(grid) + numbered(times // window_us))
    _check_baskets(grid, layout, entries, baskets, options, notes)
    sequences = _sequences(grid, layout, baskets, notes)
    stored = zip(layout.fields, options.fields.stored, strict=True)
    values = tuple(_values(grid, place, one) for place, one in stored)
    paths = _paths(layout, options.fields, times is not None)
    return Rows(
        grid.lines,
        entries,
        notes,
        times,
        sequences,
        baskets if paths.groups else None,
        paths,
        tuple(keys),
        values,
    )


def data_rows(grid: Grid, layout: Layout, notes: list[str]) -> Grid:
    """Those below the header, without the header again where files were joined, or totals at the end."""
    names = layout.header.cells if layout.header else []
    grid = grid.take(grid.lines > (layout.header.line if layout.header else 0))
    unwanted = np.full(len(grid), bool(names))
    for place, name in enumerate(names):
        if unwanted.any():
            cells = grid.cells(place)
            unwanted &= cells.where(pc.equal(cells.values, name))
    for line, row in reversed(grid.rows(max(len(grid) - _FOOTER_ROWS, 0), len(grid))):
        if grid.list_places or not _is_footer(list(filter(None, row)), layout):
            break
        unwanted[grid.lines == line] = True
    if (example := first(unwanted)) is not None:
        count = counted(int(unwanted.sum()), "row")
        notes.append(f"Left out {count} of headings, totals or remarks, from line {grid.lines[example]}.")
    if names and layout.format is not InputFormat.baskets:
        cells, rows = grid.take(~unwanted).filled(range(len(names), len(grid.columns)))
        if len(rows):
            raise UsageError(
                f"Line {grid.lines[~unwanted][rows.min()]} has {quoted(cells[int(rows.argmin())])} beyond "
                f"the header's {len(names)} columns. Put quotes around a cell that holds the delimiter. "
                "If each row is a basket, pass --input-format baskets."
            )
    return grid.take(~unwanted)


def _values(grid: Grid, place: int, field: Field) -> Entries:
    """NA is a value, unless the values must be numbers."""
    cells, rows = grid.filled([place])
    cells = as_numbers(cells) if field.bins else as_ids(cells, grid.lines[rows])
    entries = Entries(cells, rows).take(cells.filled)
    if field.bins:
        with on_lines(grid.lines[entries.rows]):
            checked_numbers(values_of(entries.cells.array), field.name)
    return entries


def _is_footer(cells: list[str], layout: Layout) -> bool:
    """In a basket per row, a lone word or phrase is an item. So it is in a table of one column."""
    in_table = layout.format is not InputFormat.baskets and not (
        layout.header and len(layout.header.cells) == 1
    )
    if _TOTAL.fullmatch(cells[0]) and all(map(is_number, cells[1:])):
        return in_table or len(cells) > 1
    if len(cells) > 1 or layout.header is None:
        return False
    return not any(map(str.isalnum, cells[0])) or (in_table and cells[0].count(" ") > 1)


def _items(grid: Grid, layout: Layout, options: FileOptions, notes: list[str]) -> Items:
    if layout.format is InputFormat.onehot:
        return marked_items(grid, layout, notes, stated=options.input_format is not None)
    return named_items(grid, layout, notes)


def _used_rows(grid: Grid, layout: Layout, items: Items, keys: list[Cells], notes: list[str]) -> Bools:
    """Those that are a transaction, or part of one."""
    written = items.written.copy()
    others = (
        range(len(grid.columns)) if layout.items == () else (*layout.ignored, layout.time, layout.sequence)
    )
    for place in (*layout.fields, *(() if keys else others)):
        if place is not None and not written.all():
            written[grid.filled([place]).rows] = True
    if not keys:
        return written
    keyed: Bools = np.logical_or.reduce([cells.filled for cells in keys])
    if layout.format is InputFormat.long:
        check_widths(grid, keyed | written, max([*layout.basket, *layout.item_places(0)]) + 1)
    if (row := first(written & ~keyed)) is not None:
        raise UsageError(
            f"Line {grid.lines[row]} has no value in {' or '.join(map(layout.name, layout.basket))}, so its "
            "basket is unknown. Fill it in, remove the line, or pass another --basket-column."
        )
    for place, cells in zip(layout.basket, keys, strict=True):
        if count := int((keyed & ~cells.filled).sum()):
            notes.append(
                f"Grouped {counted(count, 'row')} without {layout.name(place)} by the other columns."
            )
    return keyed


def _numbered_by(keys: list[Cells], layout: Layout, time_format: str | None) -> Int64s:
    """Two spellings of one date are one key. Dates that cannot be read are compared as text."""
    numbers = np.zeros(len(keys[0]), np.int64)
    for place, cells in zip(layout.basket, keys, strict=True):
        codes = cells.codes.astype(np.int64)
        with suppress(UsageError):
            codes = (
                numbered(read_times(cells, codes, "", time_format).values) if place == layout.time else codes
            )
        numbers = numbered(numbers * len(cells.values) + codes)
    return numbers


def _ids(grid: Grid, place: int, missing: str = MISSING) -> Cells:
    return as_ids(grid.cells(place).emptied(missing), grid.lines)


def _check_baskets(
    grid: Grid, layout: Layout, items: Entries, baskets: Int64s, options: FileOptions, notes: list[str]
) -> None:
    count = int(baskets.max(initial=-1)) + 1
    if layout.items == () or not count:
        return
    if (
        layout.format is InputFormat.long
        and options.input_format is None
        and "" not in options.basket_columns
    ):
        ambiguity.check_single_items(grid, items, layout, count)
    if not len(items.rows):
        found = f" {columns_found(layout.header)}" if layout.header else ""
        raise UsageError(f"No row has an item. Check --input-format and --item-column.{found}")
    if (empty := np.bincount(baskets[items.rows], minlength=count) == 0).any():
        line = grid.lines[empty[baskets]][0]
        notes.append(
            f"Counted {counted(int(empty.sum()), 'basket')} without items, the first on line {line}."
        )
    if layout.time in layout.basket and not options.basket_columns and count < len(grid):
        joined = int((np.bincount(baskets)[baskets] > 1).sum())
        notes.append(
            f"Joined {counted(joined, 'row')} with others of the same {layout.name(layout.basket[0])} and "
            "time, as one element. To keep the order of the rows, pass --basket-column ''."
        )


def _sequences(grid: Grid, layout: Layout, baskets: Int64s, notes: list[str]) -> Cells | None:
    """Each row gets its basket's."""
    if layout.sequence is None:
        return None
    ids, name = _ids(grid, layout.sequence), layout.name(layout.sequence)
    rows, telling = np.flatnonzero(ids.filled), first_rows(baskets)
    telling[baskets[rows[::-1]]] = rows[::-1]
    if (clash := first(ids.filled & (ids.codes != ids.codes[telling[baskets]]))) is not None:
        other = int(telling[baskets[clash]])
        raise UsageError(
            f"Line {grid.lines[clash]} has {quoted(ids[clash])} in {name}, but line {grid.lines[other]} of "
            f"the same basket has {quoted(ids[other])}. Correct it, add --basket-column {name}, or pass "
            "another --sequence-column."
        )
    if alone := int((~ids.filled[telling]).sum()):
        notes.append(f"Counted {counted(alone, 'basket')} without {name}, which no sequence holds.")
    if layout.time is None:
        notes.append("Sequences follow the order of the rows. To order them by time, pass --time-column.")
    return ids.take(telling[baskets])


def _times_if_sure(
    grid: Grid, layout: Layout, baskets: Int64s, options: FileOptions, notes: list[str]
) -> Int64s | None:
    """Times that nobody asked for do not stand in the way of a question that needs none."""
    try:
        return None if layout.time is None else _times(grid, layout, layout.time, baskets, options, notes)
    except UsageError as error:
        if (
            options.time_column
            or options.time_format
            or options.fields.basket_window_us
            or layout.sequence is not None
        ):
            raise
        notes.append(f"Read no times. {error}")
        return None


def _times(
    grid: Grid, layout: Layout, place: int, baskets: Int64s, options: FileOptions, notes: list[str]
) -> Int64s:
    """A row without one has the earliest of its basket."""
    cells, name, pattern = grid.cells(place).emptied(MISSING), layout.name(place), options.time_format or ""
    if layout.clock is not None and (":" in pattern or "%" not in pattern):
        parts = (one.values.take(one.codes) for one in (cells, grid.cells(layout.clock)))
        both = pc.if_else(cells.filled, pc.binary_join_element_wise(*parts, pa.scalar(" ", TEXT)), "")
        cells, name = Cells.of(both).tidied(), f"{name} and {layout.name(layout.clock)}"
    times, spelling = read_times(cells, grid.lines, name, options.time_format)
    earliest = np.full(len(grid), NO_TIME)
    np.minimum.at(earliest, baskets, times)
    times = np.where(times == NO_TIME, earliest[baskets], times)
    if (untimed := first(times == NO_TIME)) is not None:
        raise UsageError(
            f"Line {grid.lines[untimed]} has no time in {name}. "
            "Fill it in, remove the line, or pass --time-column '' to read no times."
        )
    notes.append(f"Read times from {name}, as {spelling}.")
    if not options.fields.basket_window_us and (late := first(times - _DAY >= earliest[baskets])) is not None:
        notes.append(
            f"Line {grid.lines[late]} is a day or more after the start of its basket. "
            f"If basket numbers repeat, add --basket-column {layout.name(place)}."
        )
    return times


def _paths(layout: Layout, given: Fields, has_times: bool) -> Fields:
    """Where the rows' cells are once each row is a record. A time of day is then part of the time."""
    used = {layout.path(place) for place in (*(layout.items or ()), *layout.basket, *layout.fields)}

    def path(place: int | None, default: str) -> str:
        return layout.path(place) if place is not None else "" if default in used else default

    stored = zip(given.stored, layout.fields, strict=True)
    return replace(
        given,
        items=Fields.items if layout.items is None else "".join(map(layout.path, layout.items)),
        timestamp=path(layout.time if has_times else None, Fields.timestamp),
        sequence=path(layout.sequence, Fields.sequence),
        baskets=tuple(map(layout.path, layout.basket)),
        stored=tuple(one._replace(path=layout.path(place)) for one, place in stored),
    )

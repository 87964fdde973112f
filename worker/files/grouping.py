"""Turns a sheet into baskets: groups its rows, and gives each basket its time and sequence."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from miner.arrays import Bools, Int64s
from miner.durations import SECOND
from worker.errors import UsageError
from worker.files import doubts
from worker.files.cells import TEXT, Cells, first
from worker.files.dates import NO_TIME, read_times
from worker.files.furniture import without_furniture
from worker.files.headers import columns_found
from worker.files.ids import MISSING, as_ids
from worker.files.items import Items, check_widths, marked_items, named_items
from worker.files.layouts import Layout
from worker.files.options import FileOptions, InputFormat
from worker.files.table import Sheet, Table
from worker.files.transactions import Baskets
from worker.files.wording import counted, quoted

_DAY = 86_400 * SECOND


class _Groups(NamedTuple):
    """Row i is in basket `owners[i]`, or in none if that is -1. `firsts` holds each basket's first row."""

    owners: Int64s
    firsts: Int64s


def read_sheet(sheet: Sheet, layout: Layout, options: FileOptions, notes: list[str]) -> Baskets:
    notes.append(layout.describe())
    table = without_furniture(sheet.below(layout.header), layout, notes)
    items = _items(table, layout, options, notes)
    if layout.header is None and layout.format is InputFormat.baskets:
        if options.input_format is None:
            doubts.check_baskets(table, items, sheet.head)
        elif doubts.starts_with_stranger(items):
            notes.append(f"Read line {sheet.head[0].line} as a basket. Remove it if it is a title or header.")
    groups = _groups(table, layout, items, options, notes)
    if layout.format is InputFormat.long and options.input_format is None:
        doubts.check_single_items(table, items, layout, len(groups.firsts))
    owners, lines = groups.owners[items.rows], table.lines[items.rows]
    baskets = Baskets.gather(items.cells, owners, lines, len(groups.firsts))
    _report_empty(table.lines[groups.firsts[baskets.sizes == 0]], baskets, layout, notes)
    sequences = _sequences(table, layout, groups, notes)
    times = _times_if_sure(table, layout, groups, options, notes)
    return replace(baskets, times=times, sequences=sequences, notes=notes)


def _report_empty(lines: Int64s, baskets: Baskets, layout: Layout, notes: list[str]) -> None:
    if not len(lines):
        return
    if len(lines) == len(baskets):
        found = f" {columns_found(layout.header)}" if layout.header else ""
        raise UsageError(f"No row has an item. Check --input-format and --item-column.{found}")
    notes.append(f"Counted {counted(len(lines), 'basket')} without items, the first on line {lines[0]}.")


def _items(table: Table, layout: Layout, options: FileOptions, notes: list[str]) -> Items:
    if layout.header and layout.format is not InputFormat.baskets:
        _check_overflow(table, len(layout.header.cells))
    if layout.format is InputFormat.onehot:
        return marked_items(table, layout, notes, stated=options.input_format is not None)
    return named_items(table, layout, notes)


def _check_overflow(table: Table, width: int) -> None:
    cells, rows = table.filled(range(width, len(table.columns)))
    if len(rows):
        entry = int(rows.argmin())
        raise UsageError(
            f"Line {table.lines[rows[entry]]} has {quoted(cells[entry])} beyond the header's {width} "
            "columns. Put quotes around a cell that holds the delimiter. If each row is a basket, pass "
            "--input-format baskets."
        )


def _groups(table: Table, layout: Layout, items: Items, options: FileOptions, notes: list[str]) -> _Groups:
    """Numbers the baskets in order of first appearance."""
    if layout.basket:
        columns = [_key_column(table, layout, place, options.time_format) for place in layout.basket]
        keys, used = _keys(table, layout, columns, items, notes)
    else:
        keys, used = np.arange(len(table)), items.written.copy()
        for place in (*layout.ignored, layout.time, layout.sequence):
            if place is not None:
                used[table.filled([place])[1]] = True
    owners = np.full(len(table), -1)
    owners[used] = _numbered(keys[used])
    return _Groups(owners, np.flatnonzero(np.diff(np.maximum.accumulate(owners), prepend=-1)))


def _key_column(table: Table, layout: Layout, place: int, time_format: str | None) -> Cells:
    """Two spellings of one date are one key. Dates that cannot be read are compared as text."""
    cells = _ids(table, place)
    if place == layout.time:
        distinct = Cells(np.arange(len(cells.values), dtype=np.int32), cells.values)
        with suppress(UsageError):
            times = read_times(distinct, np.zeros(len(distinct), np.int64), "", time_format).values
            return cells.respelled(pa.array(times, mask=times == NO_TIME).cast(TEXT))
    return cells


def _keys(
    table: Table, layout: Layout, columns: list[Cells], items: Items, notes: list[str]
) -> tuple[Int64s, Bools]:
    """A number for each row that is equal within a basket, and which rows are in one."""
    keyed = np.logical_or.reduce([cells.filled for cells in columns])
    if layout.format is InputFormat.long:
        check_widths(table, keyed | items.written, max(*layout.basket, *layout.item_places(0)) + 1)
    if (row := first(items.written & ~keyed)) is not None:
        raise UsageError(
            f"Line {table.lines[row]} has no value in {' or '.join(map(layout.name, layout.basket))}, so its "
            "basket is unknown. Fill it in, remove the line, or pass another --basket-column."
        )
    keys = np.zeros(len(table), np.int64)
    for place, cells in zip(layout.basket, columns, strict=True):
        keys = _numbered(keys * len(cells.values) + cells.codes)
        if count := int((keyed & ~cells.filled).sum()):
            notes.append(
                f"Grouped {counted(count, 'row')} without {layout.name(place)} by the other columns."
            )
    return keys, keyed


def _numbered(keys: Int64s) -> Int64s:
    return np.asarray(pa.array(keys).dictionary_encode().indices, np.int64)


def _ids(table: Table, place: int) -> Cells:
    return as_ids(table.cells(place).emptied(MISSING), table.lines)


def _sequences(table: Table, layout: Layout, groups: _Groups, notes: list[str]) -> Cells | None:
    if layout.sequence is None:
        return None
    ids, name = _ids(table, layout.sequence), layout.name(layout.sequence)
    rows = np.flatnonzero(ids.filled & (groups.owners >= 0))
    telling = groups.firsts.copy()
    owners, earliest = np.unique(groups.owners[rows], return_index=True)
    telling[owners] = rows[earliest]
    if (clash := first(ids.codes[rows] != ids.codes[telling[groups.owners[rows]]])) is not None:
        row = int(rows[clash])
        other = int(telling[groups.owners[row]])
        raise UsageError(
            f"Line {table.lines[row]} has {quoted(ids[row])} in {name}, but line {table.lines[other]} of the "
            f"same basket has {quoted(ids[other])}. Correct it, add --basket-column {name}, or pass another "
            "--sequence-column."
        )
    if alone := len(telling) - len(owners):
        notes.append(f"Counted {counted(alone, 'basket')} without {name}, which no sequence holds.")
    if layout.time is None:
        notes.append("Sequences follow the order of the rows. To order them by time, pass --time-column.")
    return ids.take(telling)


def _times_if_sure(
    table: Table, layout: Layout, groups: _Groups, options: FileOptions, notes: list[str]
) -> Int64s | None:
    """Times that nobody asked for do not stand in the way of a question that needs none."""
    try:
        return _times(table, layout, groups, options.time_format, notes)
    except UsageError as error:
        if options.time_column or options.time_format or layout.sequence is not None:
            raise
        notes.append(f"Read no times. {error}")
        return None


def _times(
    table: Table, layout: Layout, groups: _Groups, time_format: str | None, notes: list[str]
) -> Int64s | None:
    """A basket's time is the earliest in its rows."""
    if layout.time is None:
        return None
    used, name = groups.owners >= 0, layout.name(layout.time)
    cells = table.cells(layout.time).emptied(MISSING)
    if layout.clock is not None and (":" in (time_format or "") or "%" not in (time_format or "")):
        cells, name = (
            _with_clocks(cells, table.cells(layout.clock)),
            f"{name} and {layout.name(layout.clock)}",
        )
    found, spelling = read_times(cells.take(used), table.lines[used], name, time_format)
    times, owners = np.full(len(groups.firsts), NO_TIME), groups.owners[used]
    np.minimum.at(times, owners, found)
    if (untimed := first(times == NO_TIME)) is not None:
        raise UsageError(
            f"Line {table.lines[groups.firsts[untimed]]} has no time in {name}. "
            "Fill it in, remove the line, or pass --time-column '' to read no times."
        )
    notes.append(f"Read times from {name}, as {spelling}.")
    if (late := first((found != NO_TIME) & (found - _DAY >= times[owners]))) is not None:
        notes.append(
            f"Line {table.lines[used][late]} is a day or more after the start of its basket. "
            f"If basket numbers repeat, add --basket-column {layout.name(layout.time)}."
        )
    return times


def _with_clocks(dates: Cells, clocks: Cells) -> Cells:
    parts = dates.values.take(dates.codes), clocks.values.take(clocks.codes), pa.scalar(" ", TEXT)
    return Cells.of(pc.if_else(dates.filled, pc.binary_join_element_wise(*parts), "")).tidied()

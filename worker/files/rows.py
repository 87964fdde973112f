"""Reads a grid by its layout into the table of its rows' items, fields, times and ids."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa

from miner.arrays import Bools, Int64s
from miner.durations import SECOND
from miner.host import NO_TIME, TEXT, Array, checked_numbers, values_of
from worker.errors import UsageError
from worker.files import ambiguity
from worker.files.body import body_of, check_widths
from worker.files.cells import Cells, first, joined
from worker.files.dates import read_times
from worker.files.grid import Grid
from worker.files.headers import columns_found
from worker.files.ids import MISSING, as_ids, as_numbers
from worker.files.items import marked_items, named_items
from worker.files.layouts import Layout
from worker.files.options import FileOptions, InputFormat
from worker.files.transactions import Rows, lists_of, numbered
from worker.files.wording import on_lines, quoted
from worker.records.fields import Field, Fields
from worker.text import counted

_DAY = 86_400 * SECOND


def read_rows(whole: Grid, layout: Layout, options: FileOptions, notes: list[str]) -> Rows:
    notes.append(layout.describe())
    grid, window_us = body_of(whole, layout, notes), options.fields.basket_window_us
    if layout.format is InputFormat.onehot:
        items, written = marked_items(grid, layout, notes, stated=options.input_format is not None)
    else:
        items, written = named_items(grid, layout, notes)
    if layout.header is None and layout.format is InputFormat.baskets:
        ambiguity.check_baskets(grid, items, whole.head, notes, stated=options.input_format is not None)
    # Within a window, the NULL that a log has for no host is a host like any other, as it is on a topic.
    ids = {place: as_ids(grid.cells(place).without("" if window_us else MISSING)) for place in layout.basket}
    grid = grid.take(_used_rows(grid, layout, written, ids, notes))
    keys = [_key(grid, cells, place == layout.time, options.time_format) for place, cells in ids.items()]
    baskets = numbered(*keys) if keys else np.arange(len(grid))
    times = _times_if_sure(grid, layout, baskets, options, notes)
    if window_us:
        if times is None:
            raise UsageError("--basket-window needs times. Pass --time-column.")
        baskets = numbered(*keys, times // window_us)
    _check_baskets(grid, layout, items, baskets, options, notes)

    paths = _paths(layout, options.fields, times is not None)
    table = {f"id {layout.path(place)}": cells.array_on(grid.lines) for place, cells in ids.items()}
    if paths.groups:
        table["basket"] = pa.array(baskets)
    if times is not None:
        table["time"] = pa.array(times, pa.timestamp("us"))
    if layout.sequence is not None:
        table["sequence"] = _sequences(grid, layout, layout.sequence, baskets, notes)
    for place, field in zip(layout.fields, options.fields.stored, strict=True):
        table[f"field {field.name}"] = _values(grid, place, field)
    table |= {"line": pa.array(grid.lines), "item": lists_of(items, items.counts_on(grid.lines))}
    return Rows(pa.record_batch(table), notes, paths)


def _used_rows(grid: Grid, layout: Layout, written: Bools, ids: dict[int, Cells], notes: list[str]) -> Bools:
    """Those that are a transaction, or part of one."""
    others = (
        range(len(grid.columns)) if layout.items == () else (*layout.ignored, layout.time, layout.sequence)
    )
    for place in (*layout.fields, *(() if ids else others)):
        if place is not None and not written.all():
            written = written | grid.has(grid.cells(place))
    if not ids:
        return written
    has_id = {place: grid.has(cells) for place, cells in ids.items()}
    used: Bools = np.logical_or.reduce(list(has_id.values()))
    if layout.format is InputFormat.long:
        check_widths(grid, used | written, max([*layout.basket, *layout.item_places(0)]) + 1)
    if (row := first(written & ~used)) is not None:
        raise UsageError(
            f"Line {grid.lines[row]} has no value in {' or '.join(map(layout.name, layout.basket))}, so its "
            "basket is unknown. Fill it in, remove the line, or pass another --basket-column."
        )
    for place in ids:
        if count := int((used & ~has_id[place]).sum()):
            rows = counted(count, "row")
            notes.append(f"Grouped {rows} without {layout.name(place)} by the other columns.")
    return used


def _key(grid: Grid, ids: Cells, is_time: bool, time_format: str | None) -> Array:
    """Two spellings of one date are one key. Dates that cannot be read are compared as text."""
    codes = ids.codes_on(grid.lines)
    with suppress(UsageError):
        if is_time:
            return np.append(read_times(ids, time_format)[0], NO_TIME)[codes]
    return codes


def _check_baskets(
    grid: Grid, layout: Layout, items: Cells, baskets: Int64s, options: FileOptions, notes: list[str]
) -> None:
    sizes = np.bincount(baskets)
    if layout.items == () or not len(sizes):
        return
    if layout.format is InputFormat.long and not options.input_format and "" not in options.basket_columns:
        ambiguity.check_single_items(items, layout, len(sizes))
    if not len(items):
        found = f" {columns_found(layout.header)}" if layout.header else ""
        raise UsageError(f"No row has an item. Check --input-format and --item-column.{found}")
    if (empty := np.bincount(baskets[grid.has(items)], minlength=len(sizes)) == 0).any():
        count = counted(int(empty.sum()), "basket")
        notes.append(f"Counted {count} without items, the first on line {grid.lines[empty[baskets]][0]}.")
    if layout.time in layout.basket and not options.basket_columns and (rows := int(sizes[sizes > 1].sum())):
        notes.append(
            f"Joined {counted(rows, 'row')} with others of the same {layout.name(layout.basket[0])} and "
            "time, as one element. To keep the order of the rows, pass --basket-column ''."
        )


def _values(grid: Grid, place: int, field: Field) -> Array:
    """NA is a value, unless the values must be numbers."""
    cells = (as_numbers if field.bins else as_ids)(grid.cells(place))
    lists = lists_of(cells, cells.counts_on(grid.lines))
    if field.bins:
        with on_lines(grid.lines):
            checked_numbers(values_of(lists), field.name)
    return lists


def _sequences(grid: Grid, layout: Layout, place: int, baskets: Int64s, notes: list[str]) -> Array:
    """Each row gets its basket's, which the first row that has one tells."""
    ids, name = as_ids(grid.cells(place).without(MISSING)), layout.name(place)
    codes = ids.codes_on(grid.lines)
    telling = np.zeros(baskets.max(initial=-1) + 1, np.int64)  # line 0 has no cells
    telling[baskets[codes >= 0][::-1]] = grid.lines[codes >= 0][::-1]
    told = ids.array_on(telling[baskets])
    if (clash := first((codes >= 0) & (codes != ids.codes_on(telling[baskets])))) is not None:
        raise UsageError(
            f"Line {grid.lines[clash]} has {quoted(ids.values[codes[clash]].as_py())} in {name}, but line "
            f"{telling[baskets[clash]]} of the same basket has {quoted(told[clash].as_py())}. Correct it, "
            f"add --basket-column {name}, or pass another --sequence-column."
        )
    if alone := int((telling == 0).sum()):
        notes.append(f"Counted {counted(alone, 'basket')} without {name}, which no sequence holds.")
    if layout.time is None:
        notes.append("Sequences follow the order of the rows. To order them by time, pass --time-column.")
    return told


def _times_if_sure(
    grid: Grid, layout: Layout, baskets: Int64s, options: FileOptions, notes: list[str]
) -> Int64s | None:
    """Times that nobody asked for do not stand in the way of a question that needs none."""
    try:
        return None if layout.time is None else _times(grid, layout, layout.time, baskets, options, notes)
    except UsageError as error:
        is_asked_for = options.time_column or options.time_format or options.fields.basket_window_us
        if is_asked_for or layout.sequence is not None:
            raise
        notes.append(f"Read no times. {error}")
        return None


def _times(
    grid: Grid, layout: Layout, place: int, baskets: Int64s, options: FileOptions, notes: list[str]
) -> Int64s:
    """A row without one has the earliest of its basket."""
    cells, name, pattern = grid.cells(place).without(MISSING), layout.name(place), options.time_format or ""
    if layout.clock is not None and (":" in pattern or "%" not in pattern):
        dates, clocks = (one.array_on(grid.lines).cast(TEXT) for one in (cells, grid.cells(layout.clock)))
        cells = Cells.of(grid.lines, joined(dates, clocks.fill_null(""), between=" ")).tidied()
        name += f" and {layout.name(layout.clock)}"
    distinct, spelling = read_times(replace(cells, column=name), options.time_format)
    times, earliest = np.append(distinct, NO_TIME)[cells.codes_on(grid.lines)], np.full(len(grid), NO_TIME)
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

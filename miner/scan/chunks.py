"""Makes chunks from blocks: takes the interval's records, groups them, tests them, and maps their names."""

import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from miner.arrays import Bools, Int32s, Int64s, row_numbers, run_bounds, sizes_of
from miner.scan import grouping
from miner.scan.grouping import Groups
from miner.scan.lens import Lens
from miner.scan.selection import Condition, Selection
from miner.scan.vocabulary import Vocabulary
from miner.search.control import Control
from miner.store.block import Block
from miner.store.columns import NO_BASKET, Columns, Parts, end_to_end
from miner.store.ids import basket_lots, survives
from miner.store.names import Names
from miner.store.window import Window

MAX_GROUP_ITEMS = 10_000
MANY_RECORDS = 100_000

_INSIDE = 1 << 62  # the mark of a record in the interval that is left out


class Without(NamedTuple):
    """What lies in this window and meets these conditions is not counted."""

    window: Window
    where: tuple[Condition, ...]


class Chunk(NamedTuple):
    columns: Columns
    facts: Counter[str]


class Records(NamedTuple):
    columns: Columns  # over the stored names
    marks: Int64s


class Chunks:
    """Where records are grouped, the ids that pass `level` stand for all."""

    def __init__(
        self,
        window: Window,
        blocks: Sequence[Block],
        selection: Selection,
        without: Without | None,
        elements: bool,
        needed: Callable[[], Names],
        control: Control,
    ) -> None:
        self.blocks = blocks
        self.has_baskets = any(block.columns.has_baskets for block in blocks)
        self.grouped = self.has_baskets or selection.by_sequence
        self.level = max((block.level for block in blocks), default=0)
        self._window: Window = weakref.proxy(window)  # it keeps its last chunks, and a cycle would keep both
        self._selection, self._without, self._elements = selection, without, elements
        self._conditions = selection.where + (without.where if without else ())
        self.vocabulary = Vocabulary.of(blocks, needed, control)
        self.lens = Lens(self.vocabulary, window.catalog, selection.over, self._conditions)

    def records(
        self, index: int, takes: Callable[[Int64s], Bools] | None = None, room: Int32s | None = None
    ) -> Records:
        """Those of one block that can count, and whose ids it `takes`."""
        block, without, by_sequence = self.blocks[index], self._without, self._selection.by_sequence
        is_cut = not self._window.holds_all(block)
        parts = Parts.ITEMS | Parts.BASKETS if self.has_baskets else Parts.ITEMS
        if is_cut or without:
            parts |= Parts.OFFSETS
        if by_sequence:
            parts |= Parts.SEQUENCES
        known = self.vocabulary.names, self.vocabulary.ids[index]
        extent = self._window.extent_in(block) if is_cut else slice(None)
        columns = block.columns.unpack(parts, known, extent, room)
        tests: list[Bools] = [self._window.holds(block, columns)] if is_cut else []
        if self.grouped and (self.level or by_sequence or takes):
            ids = self._ids(columns)
            if self.level or by_sequence:
                alone = (ids == NO_BASKET) & (not by_sequence)
                weights = np.where(alone, columns.weights, survives(ids, self.level) << min(self.level, 40))
                columns = columns._replace(weights=weights)
            if takes:
                tests.append(takes(ids))
        if self.level or by_sequence:
            tests.append(columns.weights > 0)
        marks = grouping.marks_of(columns, self.lens.marks) if self._conditions else columns.offsets
        if without and without.where:
            marks |= without.window.holds(block, columns) * _INSIDE
        elif without:
            tests.append(~without.window.holds(block, columns))
        if self._conditions and not self.grouped:
            tests.append(self._passes(marks))
        if not tests or (kept := np.logical_and.reduce(tests)).all():
            return Records(columns, marks)
        return Records(columns.select(chosen := np.flatnonzero(kept)), marks[chosen])

    def room(self) -> Int32s | None:
        """One array for all the blocks' items, which spares joining them. None if most would be unused."""
        entries = sum(block.columns.entries for block in self.blocks)
        whole = sum(block.columns.entries for block in self.blocks if self._window.holds_all(block))
        keeps_most = not (self.grouped or self._conditions or self._without) and 2 * whole > entries
        return np.empty(entries, np.int32) if keeps_most else None

    def ids(self, index: int) -> Int64s:
        """By column, the id that it is grouped by, or 0 if it has none or is not counted."""
        parts = Parts.SEQUENCES if self._selection.by_sequence else Parts.BASKETS
        ids = self._ids(self.blocks[index].columns.unpack(parts))
        return ids * survives(ids, self.level)

    def chunk(self, parts: Sequence[Records], room: Int32s | None = None) -> Chunk:
        """The parts must hold all the records of any id that they have."""
        records = end_to_end([part.columns for part in parts], self.vocabulary.names, room)
        if not self.grouped:
            alone = None if self.lens.is_plain else Groups.alone(np.arange(records.size))
            return Chunk(self._united(records, alone, records.times) if alone else records, Counter())
        marks = np.concatenate([part.marks for part in parts]) if self._conditions and parts else None
        is_plain = self.lens.is_plain and not (self.has_baskets or self._conditions)
        if self._elements and is_plain and self._selection.gap_us is None:
            runs = grouping.runs_in_order(records.sequences, records.times)
            if runs is not None:
                return _as_they_lie(records, runs)
        baskets = grouping.baskets(records, self._selection.by_sequence)
        if self._selection.by_sequence:
            return self._of_sequences(records, baskets, marks)
        facts = Counter(ids=baskets.size, crowded=_crowded(baskets))
        if marks is not None:
            baskets = baskets.take(np.flatnonzero(self._passes(baskets.reduce(np.bitwise_or, marks))))
        united = self._united(records, baskets, baskets.reduce(np.minimum, records.times))
        return Chunk(_without_huge(united, facts), facts)

    def _ids(self, columns: Columns) -> Int64s:
        return columns.sequences if self._selection.by_sequence else basket_lots(columns.baskets)

    def _of_sequences(self, records: Columns, baskets: Groups, marks: Int64s | None) -> Chunk:
        ids, times = records.sequences[baskets.heads], baskets.reduce(np.minimum, records.times)
        units = grouping.sequences(ids, times)
        facts = Counter(ids=units.size, crowded=_crowded(units))
        if self._selection.gap_us is not None:
            units = grouping.sessions(units, times, self._selection.gap_us)
        if marks is not None:
            passing = self._passes(units.reduce(np.bitwise_or, baskets.reduce(np.bitwise_or, marks)))
            units = units.take(np.flatnonzero(passing))
        visits = sizes_of(run_bounds(ids[units.heads]))
        facts.update(units=units.size, visits_squared=int(visits @ visits), transactions=len(units.members))
        if not self._elements:
            united = self._united(records, units.of_members_of(baskets), times[units.heads])
            return Chunk(_without_huge(united, facts), facts)
        united = self._united(records, baskets.take(units.members), times[units.members])
        numbered = united._replace(sequences=row_numbers(units.bounds) + 1)
        return Chunk(_without_huge(numbered, facts) if self.has_baskets else numbered, facts)

    def _united(self, records: Columns, groups: Groups, times: Int64s) -> Columns:
        names, unread = self.lens.names, np.zeros(groups.size, np.int64)
        bounds, items = grouping.unite(records, groups, self.lens.items, names.size)
        return Columns(unread, times, unread, records.weights[groups.heads], bounds, items, names, unread)

    def _passes(self, marks: Int64s) -> Bools:
        own = len(self._selection.where)
        # With the bits of the negated conditions turned over, a set bit is a condition that holds.
        holding = marks ^ sum(one.negated << bit for bit, one in enumerate(self._conditions))
        required, forbidden = (1 << own) - 1, _INSIDE | (1 << len(self._conditions)) - (1 << own)
        return (holding & required == required) & (holding & forbidden != forbidden)  # type: ignore[no-any-return]


def _as_they_lie(records: Columns, runs: Int64s) -> Chunk:
    """Records that came sequence by sequence, as a file's do, need no sorting and no copy."""
    count, crowded = len(runs) - 1, int((sizes_of(runs) > MANY_RECORDS).sum())
    facts = Counter(ids=count, crowded=crowded, units=count, visits_squared=count, transactions=records.size)
    return Chunk(records._replace(sequences=row_numbers(runs) + 1), facts)


def _crowded(groups: Groups) -> int:
    return int((sizes_of(groups.bounds) > MANY_RECORDS).sum())


def _without_huge(united: Columns, facts: Counter[str]) -> Columns:
    if not (huge := united.lengths > MAX_GROUP_ITEMS).any():
        return united
    facts["huge"] = int(huge.sum())
    return united.select(np.flatnonzero(~huge))

"""Puts records together: into baskets by their id, and baskets into sequences and sessions."""

from typing import NamedTuple

import numpy as np

from miner.arrays import Int32s, Int64s, run_bounds, sizes_of
from miner.jit import at, kernel
from miner.ragged import take_rows
from miner.store.columns import Columns
from miner.store.ids import basket_keys, number_keys

_HALF = 32


class Groups(NamedTuple):
    """Group i is the things `members[bounds[i]:bounds[i + 1]]`. None is empty."""

    bounds: Int64s
    members: Int64s

    @classmethod
    def alone(cls, members: Int64s) -> "Groups":
        return cls(np.arange(len(members) + 1), members)

    @classmethod
    def by_key(cls, keys: Int64s, order: Int64s | None = None) -> "Groups":
        """The members stay in their order, or in this one."""
        numbers, firsts = number_keys(keys if order is None else keys[order])
        if len(firsts) == len(keys):
            return cls.alone(firsts if order is None else order)
        # numpy sorts plain integers much faster than it finds a stable order.
        ranked = np.sort(numbers << _HALF | np.arange(len(keys)))
        members = ranked & ((1 << _HALF) - 1)
        return cls(run_bounds(ranked >> _HALF), members if order is None else order[members])

    @property
    def size(self) -> int:
        return len(self.bounds) - 1

    @property
    def heads(self) -> Int64s:
        return self.members[self.bounds[:-1]]

    def take(self, chosen: Int64s) -> "Groups":
        members, bounds = take_rows(self.members, self.bounds[:-1], self.bounds[1:], chosen)
        return Groups(bounds, members)

    def of_members_of(self, inner: "Groups") -> "Groups":
        """Where these are groups of other groups: the same, as groups of what those hold."""
        flat = inner.take(self.members)
        return Groups(flat.bounds[self.bounds], flat.members)

    def reduce(self, operation: np.ufunc, values: Int64s) -> Int64s:
        if self.size == len(self.members):
            return values[self.members]
        return operation.reduceat(values[self.members], self.bounds[:-1])


def baskets(records: Columns, by_sequence: bool) -> Groups:
    if not records.baskets.any():
        return Groups.alone(np.arange(records.size))
    return Groups.by_key(basket_keys(records.baskets, records.sequences if by_sequence else None))


def sequences(ids: Int64s, times: Int64s) -> Groups:
    """Each in order of time. Equal times keep the order of partition and offset."""
    groups = Groups.by_key(ids)
    steps_back = np.diff(times[groups.members], prepend=times[:1]) < 0
    steps_back[groups.bounds[:-1]] = False
    return Groups.by_key(ids, np.argsort(times, kind="stable")) if steps_back.any() else groups


def runs_in_order(ids: Int64s, times: Int64s) -> Int64s | None:
    """The bounds of the sequences, if they already lie one after another and each in order of time."""
    runs, steps_back = run_bounds(ids), times[1:] < times[:-1]
    steps_back[runs[1:-1] - 1] = False
    if 2 * len(runs) > len(ids) or steps_back.any():
        return None
    return runs if len(number_keys(ids[runs[:-1]])[1]) == len(runs) - 1 else None


def sessions(whole: Groups, times: Int64s, gap_us: int) -> Groups:
    """Divides sequences where they pause for longer than the gap."""
    opens = np.append(np.diff(times[whole.members], prepend=times[:1]) > gap_us, True)
    opens[whole.bounds] = True
    return Groups(np.flatnonzero(opens), whole.members)


def unite(records: Columns, groups: Groups, items_of_name: Int32s, items: int) -> tuple[Int64s, Int32s]:
    """The bounds and items of the groups, each of which holds what its records' names stand for, once."""
    room = int(sizes_of(records.bounds)[groups.members].sum()) * items_of_name.shape[1]
    bounds, united = np.zeros(groups.size + 1, np.int64), np.empty(room + 1, np.int32)
    _unite(
        records.bounds, records.items, groups, items_of_name, np.zeros(items + 1, np.int32), bounds, united
    )
    return bounds, united[: bounds[-1]]


def marks_of(records: Columns, marks_of_name: Int64s) -> Int64s:
    marks = np.empty(records.size, np.int64)
    _mark(records.bounds, records.items, marks_of_name, marks)
    return marks


@kernel
def _unite(
    bounds: Int64s,
    names: Int32s,
    groups: Groups,
    items_of_name: Int32s,
    last_groups: Int32s,
    new_bounds: Int64s,
    items: Int32s,
) -> None:
    """`last_groups[item + 1]` is the last group that took the item, counted from 1."""
    filled = 0
    for group in range(1, len(groups.bounds)):
        last_groups[0] = group  # so no item is never new
        for member in range(groups.bounds[group - 1], groups.bounds[group]):
            record = groups.members[at(member)]
            for entry in range(bounds[at(record)], bounds[at(record + 1)]):
                for place in range(items_of_name.shape[1]):
                    items[at(filled)] = item = items_of_name[at(names[at(entry)]), place]
                    filled += last_groups[at(item + 1)] != group
                    last_groups[at(item + 1)] = group
        new_bounds[group] = filled


@kernel
def _mark(bounds: Int64s, names: Int32s, marks_of_name: Int64s, marks: Int64s) -> None:
    for record in range(len(marks)):
        union = 0
        for entry in range(bounds[record], bounds[record + 1]):
            union |= marks_of_name[at(names[at(entry)])]
        marks[record] = union

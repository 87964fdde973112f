"""A window as one question sees it."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple, TypeVar

import numpy as np

from miner.arrays import Int64s, bounds_of
from miner.errors import InvalidInput, TooCoarse
from miner.scan.chunks import Chunk, Chunks, Without
from miner.scan.lens import stored_names
from miner.scan.memory import held_bytes, sequence_search_bytes
from miner.scan.notes import notes_on
from miner.scan.rounds import Round, plan
from miner.scan.selection import Selection
from miner.search.control import Control
from miner.search.goal import Query, SelectionOptions
from miner.store.balancing import UNBALANCED, Balance
from miner.store.columns import Columns, Parts, end_to_end
from miner.store.compression import DEEPEST_ID_LEVEL
from miner.store.names import NO_NAMES, Names
from miner.store.window import Window

State = TypeVar("State")

_MOST_KEPT_ENTRIES = 6_000_000  # beyond this, decoding again is quicker than fetching from memory
_FEW_ENTRIES = 200_000  # with fewer to decode beside the largest block's, threads cost more than they save
_QUICKER_IN_TAIL = 4
_SAMPLE_ENTRIES = 400_000
_LEAST_IDS = 10


@dataclass
class _Totals:
    item_counts: Int64s | None  # a chunk that is kept is counted only if they are asked for
    weight: int = 0
    variance: float = 0.0
    facts: Counter[str] = field(default_factory=Counter)
    sample: list[Columns] = field(default_factory=list)


class _Kept(NamedTuple):
    chunks: Chunks
    whole: Chunk
    totals: _Totals


class Scan:
    """Making one reads the window once, for its totals.

    A chunk's columns have their times, weights and items. With `elements`, they are the transactions of
    sequences, sorted by sequence and then by time, and `sequences` numbers those within the chunk.
    `at_once` promises one chunk: if that would not fit, it holds a sample of the sequences.
    `wanted` are the items that the question names. What `without` counts is left out.
    """

    def __init__(
        self,
        window: Window,
        options: SelectionOptions | None = None,
        control: Control | None = None,
        threads: int = 1,
        *,
        wanted: Names | None = None,
        without: "Scan | None" = None,
        elements: bool = False,
        at_once: bool = False,
    ) -> None:
        self.window, self.control = window, control or Control()
        self.threads = self.control.threads(threads)
        self.selection = selection = Selection.of(window, options or {}, elements)
        self._without = Without(without.window, without.selection.where) if without else None
        self._chunks: Chunks
        self._whole: Chunk | None = None
        self._thinning = 0
        key, last = (selection, elements, at_once, self.control.memory_bytes), window.last_scan
        if last and last[0] == key and not without:
            self._chunks, self._whole, totals = last[1]
        else:
            totals = self._read(wanted or NO_NAMES, elements, at_once)
            if self._whole and not (without or self._thinning or self._chunks.vocabulary.rare):
                window.last_scan = key, _Kept(self._chunks, self._whole, totals)
        self.names = self._chunks.lens.names
        self._totals: _Totals = totals
        self._facts: Counter[str] = self._totals.facts
        self._id_weight: int = 1 << min(self._chunks.level, DEEPEST_ID_LEVEL)
        # The base of supports: the transactions, sequences or sessions that pass `where`.
        self.total: int = self._facts["units"] * self._id_weight if elements else totals.weight
        if selection.by_sequence and not self._facts["ids"] and window.blocks and self._has_no_ids():
            which = "that compression has left in" if window.compressed else "in"
            raise InvalidInput(
                f"No transaction {which} this interval has a sequence id, so there are no sequences. "
                "Give each transaction the id of its customer or session, as its sequence."
            )

    @classmethod
    def of(
        cls, window: Window, query: Query, wanted: Names | None = None, **how: "bool | Scan | None"
    ) -> "Scan":
        """For a search, which too few ids would only mislead."""
        named = query.include.extended(wanted) if wanted else query.include
        scan = cls(window, query.selection, query.control, query.threads, wanted=named, **how)  # type: ignore[arg-type]
        if not query.rough:
            scan.require_enough_ids()
        return scan

    @property
    def item_counts(self) -> Int64s:
        if self._totals.item_counts is None:
            assert self.kept
            self._totals.item_counts = self.kept.item_counts(self.kept.weights)
        return self._totals.item_counts

    @property
    def transactions(self) -> int:
        if not self.selection.by_sequence:
            return self.total
        if self._chunks.has_baskets or self.selection.where or self._without:
            return self._facts["transactions"] * self._id_weight
        return self.window.transactions

    @property
    def columns(self) -> int:
        """How many the chunks have in all."""
        return self._facts["columns"]

    @property
    def exact(self) -> bool:
        return not self._chunks.level and not self.window.lost_offsets

    @property
    def is_sampled_by_id(self) -> bool:
        """Then one sample serves for the whole interval, also where its blocks are exact."""
        return self._chunks.grouped and self._chunks.level > 0

    @property
    def heaviest_weight(self) -> int:
        if self._chunks.grouped:
            return self._id_weight
        return max((block.heaviest_weight for block in self._chunks.blocks), default=1)

    @property
    def total_variance(self) -> float:
        """Σw(w-1) over all that is counted."""
        return self.total * (self._id_weight - 1.0) if self.selection.by_sequence else self._totals.variance

    @property
    def clustering(self) -> float:
        """A visitor's sessions are kept or dropped together, which can multiply a variance by up to this."""
        return max(self._facts["visits_squared"] / max(self._facts["units"], 1), 1.0)

    @property
    def balance(self) -> Balance:
        """It holds only for whole blocks, and for items as they are stored."""
        chunks, window = self._chunks, self.window
        blocks = [block for block in chunks.blocks if block.level]
        if chunks.grouped or chunks.lens.uses_catalog or self.selection.where or self._without:
            return UNBALANCED
        return reduce(
            Balance.plus, (b.balance if window.holds_all(b) else UNBALANCED for b in blocks), Balance()
        )

    @property
    def least_count(self) -> int:
        """Below this count, patterns may be missing, since the rarest items did not fit in memory."""
        return self._chunks.vocabulary.rare * self.heaviest_weight + 1

    @property
    def notes(self) -> list[str]:
        notes = list(notes_on(self.window, self.selection, self._chunks, self._facts))
        if self._thinning:
            notes.append(
                f"All the sequences do not fit in memory, so 1 in {self._id_weight:,} stands for them. "
                "To count more, ask about a shorter interval, or raise the worker's --query-memory."
            )
        return notes

    @property
    def kept(self) -> Columns | None:
        """The only chunk, if there is just one."""
        return self._whole.columns if self._whole else None

    @property
    def sample(self) -> Columns:
        """Some columns from all over the window, with weights that stand for all. Only if none are `kept`."""
        return end_to_end(self._totals.sample, self.names)

    def require_enough_ids(self) -> None:
        if self.is_sampled_by_id and (ids := self._facts["ids"]) < _LEAST_IDS:
            raise TooCoarse(
                f"This interval is compressed {self._id_weight:,}-fold by id, and only {ids} ids are left, "
                "too few to estimate from. Ask about a later or a longer interval, or change accuracy."
            )

    def fold(
        self,
        start: Callable[[], State],
        step: Callable[[State, Columns], object],
        until: Callable[[], object] = bool,
    ) -> list[State]:
        """One pass. Each thread makes a state with `start`, and calls `step` with it for some of the chunks.

        The pass ends early once `until` gives something true.
        """
        return self._fold(start, lambda state, chunk: step(state, chunk.columns), until)

    @property
    def folding_threads(self) -> int:
        if self._whole or self._chunks.grouped:
            return 1
        largest = max(block.unpacked_bytes for block in self._chunks.blocks)
        return max(min(self.threads, len(self._chunks.blocks), self.control.memory_bytes // 4 // largest), 1)

    def _read(self, wanted: Names, elements: bool, at_once: bool) -> _Totals:
        window, selection, without = self.window, self.selection, self._without
        blocks = window.blocks
        if without and not without.where:
            blocks = [block for block in blocks if not without.window.holds_all(block)]

        def needed() -> Names:
            named = stored_names(wanted, selection.over, selection.where + (without.where if without else ()))
            return named.extended(window.catalog.items) if window.catalog else named

        self._chunks = chunks = Chunks(window, blocks, selection, without, elements, needed, self.control)
        copies, room = chunks.lens.items.shape[1], self.control.memory_bytes // 2
        entries = sum(block.columns.entries for block in blocks)
        while at_once and sum(self._costs(sequence_search_bytes, copies)) > 1.5 * room:
            chunks.level, self._thinning = chunks.level + 1, self._thinning + 1
        costs = self._costs(held_bytes, chunks.grouped, copies)
        if at_once or (sum(costs) <= room and (chunks.grouped or entries <= _MOST_KEPT_ENTRIES)):
            self._whole = self._gather(Round(range(len(blocks))))
        elif chunks.grouped:
            self._rounds = plan(blocks, costs, chunks.ids, room)
        stride = 0 if self._whole else entries // _SAMPLE_ENTRIES + 1
        parts = self._fold(
            lambda: _Totals(None if self._whole else np.zeros(chunks.lens.names.size, np.int64)),
            lambda totals, chunk: _add(totals, chunk, stride),
        )
        return reduce(_merged, parts)

    def _costs(self, cost: Callable[..., int], *options: object) -> list[int]:
        """For each block, less the ids that do not pass the scan's level."""
        chunks = self._chunks
        return [
            cost([block], *options) >> (chunks.level - block.level) * chunks.grouped
            for block in chunks.blocks
        ]

    def _gather(self, its_round: Round) -> Chunk:
        chunks, control, held = self._chunks, self.control, [0]
        blocks = [chunks.blocks[index] for index in its_round.blocks]
        entries = np.array([block.columns.entries for block in blocks], np.int64)
        work = entries // np.where([block.sealed or chunks.grouped for block in blocks], 1, _QUICKER_IN_TAIL)
        brief = work.sum() - work.max(initial=0) < _FEW_ENTRIES
        largest = max((block.unpacked_bytes for block in blocks), default=0)
        threads = 1 if brief else max(min(self.threads, control.memory_bytes // 8 // largest), 1)
        found, room = {}, chunks.room()
        tasks = zip(its_round.blocks, bounds_of(entries).tolist(), strict=False)

        def read(_thread: int) -> None:
            for index, start in tasks:
                control.check()
                its_room = None if room is None else room[start:]
                found[index] = records = chunks.records(index, its_round.takes, its_room)
                held[0] += 12 * len(records.columns.items) + 100 * records.columns.size
                if held[0] > control.memory_bytes:
                    break

        control.run(read, threads, brief)
        control.require(held[0], "The records of one basket or sequence id")
        return chunks.chunk([found.pop(index) for index in its_round.blocks], room)

    def _fold(
        self,
        start: Callable[[], State],
        step: Callable[[State, Chunk], object],
        until: Callable[[], object] = bool,
    ) -> list[State]:
        chunks, tasks = self._chunks, iter(range(len(self._chunks.blocks)))

        def its_chunks() -> Iterator[Chunk]:
            if self._whole:
                yield self._whole
            elif chunks.grouped:
                yield from map(self._gather, self._rounds)
            else:
                yield from (chunks.chunk([chunks.records(index)]) for index in tasks)

        def work(_thread: int) -> State:
            state = start()
            for chunk in its_chunks():
                self.control.check()
                step(state, chunk)
                del chunk  # before the next is made
                if until():
                    break
            return state

        return self.control.run(work, self.folding_threads, brief=bool(self._whole) or chunks.grouped)

    def _has_no_ids(self) -> bool:
        blocks = self._chunks.blocks
        has_ids = (block.columns.unpack(Parts.SEQUENCES).sequences.any() for block in blocks)
        return (
            self.window.transactions > 0 and not self._without and not (self._chunks.level and any(has_ids))
        )


def _add(totals: _Totals, chunk: Chunk, stride: int) -> None:
    columns, weights = chunk.columns, chunk.columns.weights
    if totals.item_counts is not None:
        columns.item_counts(weights, into=totals.item_counts)
    totals.weight += (weight := int(weights.sum()))
    if weight != columns.size:
        totals.variance += float(np.sum(weights * (weights - 1.0)))
    lengths = columns.lengths
    totals.facts.update(
        chunk.facts,
        columns=columns.size,
        single=int(np.count_nonzero(lengths == 1)),
        several=int(np.count_nonzero(lengths > 1)),
    )
    if stride:
        some = columns.select(np.arange(stride // 2, columns.size, stride))
        totals.sample.append(some._replace(weights=some.weights * stride))


def _merged(one: _Totals, other: _Totals) -> _Totals:
    return _Totals(*(getattr(one, name) + getattr(other, name) for name in vars(one)))

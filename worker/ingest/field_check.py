"""Stops a first start whose field paths are wrong, before it has consumed the input.

It is open until every named field has been seen, or anything has been checkpointed. Meanwhile, records that
lack a field are held for a moment, in case enough of them come to judge by. Fewer go their usual way, since a
few bad records must not stop a worker. But no checkpoint passes them yet, so a corrected start reads them.
"""

from collections.abc import Callable

from confluent_kafka import Message

from worker.checkpoints.state import State
from worker.clock import Clock
from worker.errors import UsageError
from worker.records.survey import Survey

ENOUGH_RECORDS = 100
HOLD_S = 1.0
WITHHOLD_S = 600.0

_MOST_HELD = 10_000


class FieldCheck:
    def __init__(self, survey: Callable[[list[Message]], Survey], clock: Clock, state: State) -> None:
        self._take_survey, self._clock, self._state = survey, clock, state
        self._open = True
        self._survey: Survey | None = None
        self._held: list[Message] = []
        self._held_at = self._doubted_at = 0.0

    @property
    def withholds_checkpoints(self) -> bool:
        return self._open and self._survey is not None and self._clock() - self._doubted_at < WITHHOLD_S

    @property
    def holds_any(self) -> bool:
        return bool(self._held)

    def admit(self, messages: list[Message]) -> list[Message]:
        """The messages that may go on now, which may be earlier ones."""
        if not self._open:
            return messages
        if not self._held:
            self._held_at = self._clock()
        self._held += messages
        self._look_at([message for message in messages if not message.error()])
        if self._open and self._survey:
            if self._clock() - self._held_at < HOLD_S and len(self._held) < _MOST_HELD:
                return []
            if self._survey.well_formed >= ENOUGH_RECORDS:
                raise UsageError(self._survey.complaint())
        admitted, self._held = self._held, []
        return admitted

    def forget(self, partitions: set[int]) -> None:
        """Drops what is held of partitions that will be read from another offset, if at all."""
        self._held = [message for message in self._held if message.partition() not in partitions]

    def _look_at(self, records: list[Message]) -> None:
        with self._state.changed:
            ledgers = map(self._state.ledger, self._state.ends)
            self._open = not any(block.transactions for ledger in ledgers for block in ledger.blocks())
        if self._open and records and (survey := self._take_survey(records)).well_formed:
            if not self._survey:
                self._doubted_at = self._clock()
            self._survey = self._survey.merged(survey) if self._survey else survey
            self._open = bool(self._survey.missing)

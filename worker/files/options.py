"""What a user can say about a file. The CLI imports this at start-up, so it needs no heavy library."""

from dataclasses import dataclass, field
from enum import StrEnum

from worker.records.fields import Fields

# Each of the flags for a column, and its twin among the paths of `Fields`.
TWINS = {"item_column": "items", "time_column": "timestamp", "sequence_column": "sequence"}


class InputFormat(StrEnum):
    fimi = "fimi"
    spmf = "spmf"
    baskets = "baskets"
    long = "long"
    onehot = "onehot"
    jsonl = "jsonl"


@dataclass(frozen=True)
class FileOptions:
    """Each field is the flag of the same name. What is left out is inferred, where the file allows it."""

    input_format: InputFormat | None = None
    basket_columns: tuple[str, ...] = ()
    item_column: str | None = None
    time_column: str | None = None
    sequence_column: str | None = None
    time_format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    fields: Fields = field(default_factory=Fields)

    @property
    def named_columns(self) -> list[str]:
        names = (*self.basket_columns, self.item_column, self.time_column, self.sequence_column)
        return [name for name in (*names, *(one.path for one in self.fields.stored)) if name]

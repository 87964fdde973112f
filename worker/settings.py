"""Everything that `pbv run` can be told."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from miner.choices import Rule, Schedule
from worker.engine.limits import Limits
from worker.kafka.connection import Connection
from worker.kafka.topics import Topics
from worker.records.fields import Fields

if TYPE_CHECKING:
    from miner.host import Catalog


@dataclass(frozen=True)
class Settings:
    connection: Connection = field(default_factory=Connection)
    topics: Topics = field(default_factory=Topics)
    fields: Fields = field(default_factory=Fields)
    catalog: "Catalog | None" = None
    schema_registry: dict[str, str] = field(default_factory=dict, repr=False)  # the client's properties
    memory_bytes: int = 256 << 20
    max_columns: int | None = None
    schedule: Schedule = "tilted"
    rule: Rule = "balanced"
    allow_changed_fields: bool = False
    metrics_address: tuple[str, int] = ("127.0.0.1", 9464)
    limits: Limits = field(default_factory=Limits)

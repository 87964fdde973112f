"""What all the requests in an engine may take together."""

from dataclasses import dataclass

LEAST_DEFAULT_MEMORY_BYTES = 512 << 20


@dataclass(frozen=True)
class Limits:
    max_queries: int = 8
    threads: int | None = None  # for each search
    memory_bytes: int = LEAST_DEFAULT_MEMORY_BYTES
    replay_memory_bytes: int = 512 << 20
    retention_us: int | None = None

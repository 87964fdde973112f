"""What all the requests in an engine may take together."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

LEAST_DEFAULT_MEMORY_BYTES = 512 << 20


@dataclass(frozen=True)
class Limits:
    max_queries: int = 8
    threads: int | None = None  # for each search: by default, the usable cores
    memory_bytes: int = LEAST_DEFAULT_MEMORY_BYTES
    replay_memory_bytes: int = 512 << 20
    retention_us: int | None = None


class Need(NamedTuple):
    """The memory that a request wants. Unless that is firm, it can do with less, and takes longer."""

    wanted_bytes: int
    is_firm: bool = False


def usable_cores(root: Path = Path("/")) -> int:
    """The cores that this process may run on, or fewer if a cgroup, as in a container, gives it less time."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                own, top = Path(path.lstrip("/")), root / "sys/fs/cgroup" / controllers
                cores = min(cores, *(_quota(top / group) or cores for group in (own, *own.parents)))
    return cores


def _quota(group: Path) -> int | None:
    """In cores. Version 2 of cgroups has the time and its period in one file, and version 1 in two."""
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):
            time, period = (int(word) for name in names for word in (group / name).read_text().split())
            return math.ceil(time / period) if time > 0 else None
    return None

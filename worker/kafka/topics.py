"""The names of the topics and consumer groups."""

import re
from dataclasses import astuple, dataclass

from worker.errors import UsageError


@dataclass(frozen=True)
class Topics:
    """A topic that is not given is named after `name`."""

    input: str = "transactions"
    name: str = "pbv"
    requests: str = ""
    replies: str = ""
    checkpoints: str = ""
    dead_letters: str = ""

    def __post_init__(self) -> None:
        for role in ("requests", "replies", "checkpoints", "dead_letters"):
            object.__setattr__(self, role, getattr(self, role) or f"{self.name}.{role.replace('_', '-')}")
        for name in astuple(self):
            if not re.fullmatch(r"[\w.-]{1,249}", name, re.ASCII):
                raise UsageError(f"{name!r:.80} is not a topic name. Use letters, digits, '.', '_' and '-'.")
        if len(set(self.all)) < len(self.all):
            raise UsageError(f"Each topic needs its own name, got {', '.join(self.all)}.")

    @property
    def all(self) -> tuple[str, ...]:
        own = self.requests, self.replies, self.checkpoints, self.dead_letters, self.watches, self.updates
        return self.input, *own

    @property
    def watches(self) -> str:
        return f"{self.name}.watches"

    @property
    def updates(self) -> str:
        return f"{self.name}.updates"

    def remedy_for(self, missing: str) -> str:
        if missing == self.input:
            return "Create it, or name another with --topic."
        return f"No worker named {self.name} has run here. Start one with `pbv run`."

    def group(self, role: str) -> str:
        return f"{self.name}.{role}"

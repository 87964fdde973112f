"""Whether records have the fields that the user named. One that none of many has is probably mistyped."""

from typing import NamedTuple

from worker.records.fields import KEY

MOST_PATHS_SHOWN = 30


class Survey(NamedTuple):
    """`missing` has the flag and the path of each field that is in none of the well-formed records."""

    well_formed: int
    missing: list[tuple[str, str]]
    paths: list[str]

    def merged(self, other: "Survey") -> "Survey":
        return Survey(
            self.well_formed + other.well_formed,
            [one for one in self.missing if one in other.missing],
            list(dict.fromkeys(self.paths + other.paths))[:MOST_PATHS_SHOWN],
        )

    def complaint(self) -> str:
        wanted = " or ".join(
            f"{'a key' if path == KEY else repr(path)} ({flag})" for flag, path in self.missing
        )
        return (
            f"None of the {self.well_formed:,} records has {wanted}. Their fields are: {listed(self.paths)}. "
            "Correct the option. pbv inspect suggests what fits."
        )


def listed(paths: list[str]) -> str:
    return ", ".join(f"{path!r:.80}" for path in paths[:MOST_PATHS_SHOWN]) or "none"

"""The values that options take. They stand apart so that naming them imports no kernel."""

from typing import Literal, get_args

from miner.errors import InvalidInput

Schedule = Literal["tilted", "uniform", "paper"]
Rule = Literal["balanced", "random", "even", "odd", "and", "or"]


def one_of(field: str, value: str, choices: object) -> int:
    """The value's place in a `Literal`."""
    if value not in (allowed := get_args(choices)):
        raise InvalidInput(f"{field} must be one of {', '.join(allowed)}, got {value!r:.80}.")
    return allowed.index(value)

"""Reads the declarations of a request's fields, for the flags and the manual."""

from functools import cache
from typing import Any, Literal, NamedTuple, get_args, get_origin

import msgspec


class Declaration(NamedTuple):
    name: str
    description: str
    form: str
    alias: str
    default: Any
    required: bool
    alternatives: tuple[Any, ...]  # the members of its type, if that is a union

    @property
    def choices(self) -> tuple[str, ...]:
        return tuple(c for kind in self.alternatives if get_origin(kind) is Literal for c in get_args(kind))


@cache
def declarations(owner: type[msgspec.Struct]) -> list[Declaration]:
    found = []
    for field in msgspec.structs.fields(owner):
        kind, *_, about = get_args(field.type)
        default = None if field.default is msgspec.NODEFAULT else field.default
        alternatives = (kind,) if get_origin(kind) in (None, Literal, list) else get_args(kind)
        form, alias = about.extra["form"], about.extra["alias"]
        found.append(
            Declaration(
                field.encode_name, about.description, form, alias, default, field.required, alternatives
            )
        )
    return found

"""A request's fields as flags, made from their declarations in `schemas.request`."""

import csv
import io
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import make_dataclass
from decimal import Decimal, InvalidOperation
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import typer

from schemas.declarations import Declaration, declarations
from schemas.request import QUERIES, Interval
from worker.errors import RequestError, UsageError


class _Flag(NamedTuple):
    """`field` is the request's, and `inner` the interval's if the flag sets a part of one."""

    field: Declaration
    inner: Declaration | None = None

    @property
    def name(self) -> str:
        words = self.field.name if self.inner is None else f"{self.field.name}_{self.inner.name}"
        return "--" + words.removeprefix("interval_").replace("_", "-")

    @property
    def form(self) -> str:
        return (self.inner or self.field).form


class _Form(NamedTuple):
    """How a value is read from a flag's text, and written back. A `list[str]` may be given many times."""

    annotation: Any
    read: Callable[[Any, str], Any] = lambda value, flag: value
    write: Callable[[Any], list[str]] = lambda value: [str(value)]


def read_flags(flags: object, type: str) -> dict[str, Any]:
    """The fields of a request of this type, from an instance of `RequestFlags`."""
    fields: dict[str, Any] = {}
    for key, value in vars(flags).items():
        flag = _FLAGS[key]
        if value is None:
            continue
        if flag.field.name not in QUERIES[type].__struct_encode_fields__:
            raise UsageError(f"{flag.name} does not apply to `pbv query {type}`.")
        value = _form(flag).read(value, flag.name)
        if flag.inner is None:
            fields[flag.field.name] = value
        elif isinstance(interval := fields.setdefault(flag.field.name, {}), dict):
            interval[flag.inner.name] = value
        else:
            raise UsageError(
                f"--{flag.field.name} {interval} and {flag.name} are two baselines. Give only one."
            )
    for field in declarations(QUERIES[type]):
        if field.required and field.name not in fields:
            raise UsageError(f"{type} needs {_Flag(field).name} {field.form}. {field.description}")
    return fields


def command_line(data_flags: list[str], request: Mapping[str, Any]) -> str:
    return shlex.join(["pbv", "query", *to_flags(request), *data_flags])


def to_flags(fields: Mapping[str, Any]) -> list[str]:
    """The arguments of `pbv query` that make this request."""
    words = [str(fields.get("type", "itemsets"))]
    for flag in _FLAGS.values():
        value = fields.get(flag.field.name)
        if Interval in flag.field.alternatives and isinstance(value, dict):
            value = flag.inner and value.get(flag.inner.name)
        elif flag.inner:
            continue
        if isinstance(value, bool):
            words.append(flag.name if value else flag.name.replace("--", "--no-", 1))
        elif value not in (None, [], {}) or (flag.field.name == "limit" and "limit" in fields):
            words += [word for text in _form(flag).write(value) for word in (flag.name, text)]
    return words


@contextmanager
def in_flag_names() -> Iterator[None]:
    try:
        yield
    except RequestError as error:
        raise RequestError(error.code, with_flag_names(error.message)) from None


def with_flag_names(message: str) -> str:
    """Rewrites a message about a request's fields as one about the flags. Quoted text is left alone."""
    names = {flag.name[2:].replace("-", "_"): flag.name for flag in _FLAGS.values() if "-" in flag.name[2:]}
    return re.sub(rf"('[^']*')|\b({'|'.join(names)})\b", lambda match: match[1] or names[match[2]], message)


def _share(text: str, flag: str) -> float:
    with suppress(InvalidOperation, ArithmeticError):
        share = Decimal(text.strip().removesuffix("%")) / (100 if text.strip().endswith("%") else 1)
        if share.is_finite():
            return float(share)
    raise UsageError(f"{flag} must be a share such as 0.5% or 0.005, got {text!r:.80}.")


def _limit(text: str, flag: str) -> int | None:
    if text.lower() == "all":
        return None
    if not re.fullmatch(r"\d{1,18}", text):
        raise UsageError(f"{flag} must be a number or all, got {text!r:.80}.")
    return int(text)


def _row(text: str, flag: str) -> list[str]:
    """A row of CSV."""
    if ", " in text and '"' not in text:
        raise UsageError(
            f"{flag} {text!r:.80} could be one item or several. For several, leave no space after "
            f"the comma. For one, put it in double quotes: '\"nuts, salted\"'."
        )
    try:
        return [item for row in csv.reader([text], skipinitialspace=True) for item in row if item]
    except csv.Error:
        raise UsageError(f"{flag} {text!r:.80} is not a row of CSV. Put the item in double quotes.") from None


def _row_text(values: Any) -> str:
    texts = [_text(value) for value in (values if isinstance(values, list) else [values])]
    plain = all(re.fullmatch(r'[^\s,"\[][^,"\r\n]*', text) for text in texts)
    csv.writer(row := io.StringIO(), quoting=csv.QUOTE_MINIMAL if plain else csv.QUOTE_ALL).writerow(texts)
    return row.getvalue().removesuffix("\r\n")


def _text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def _items(texts: list[str], flag: str) -> list[str]:
    return [item for text in texts for item in _row(text, flag)]


def _steps(texts: list[str], flag: str) -> list[Any]:
    """A step of several items needs JSON, such as ["view", ["cart", "coupon"]]."""
    steps: list[Any] = []
    for text in texts:
        try:
            steps += msgspec.json.decode(text, type=list[Any])
        except (msgspec.DecodeError, UnicodeError):
            steps += _row(text, flag)
    return steps


def _steps_text(steps: list[Any]) -> list[str]:
    return [_text(steps) if any(isinstance(step, list) for step in steps) else _row_text(steps)]


def _condition(texts: list[str], flag: str) -> dict[str, Any]:
    condition: dict[str, Any] = {}
    for text in texts:
        left, equals, right = text.partition("=")
        name, values = left.removesuffix("!").strip(), _row(right, flag)
        if not (name and equals and values):
            raise UsageError(f"{flag} must be FIELD=VALUE or FIELD!=VALUE, got {text!r:.80}.")
        if left.endswith("!") and isinstance(condition.setdefault(name, {"not": []}), dict):
            condition[name]["not"] += values
        elif name in condition:
            raise UsageError(f"{flag} names {name!r:.80} twice. For any of several values, write FIELD=A,B.")
        else:
            condition[name] = values
    return condition


def _condition_texts(condition: dict[str, Any]) -> list[str]:
    return [
        f"{name}!={_row_text(values['not'])}" if isinstance(values, dict) else f"{name}={_row_text(values)}"
        for name, values in condition.items()
    ]


_LIST = _Form(list[str], _items, lambda items: [_row_text(items)])
_FORMS = {
    "N": _Form(int),
    "X": _Form(float),
    "SHARE": _Form(str, _share),
    "N|all": _Form(str, _limit, lambda limit: ["all" if limit is None else str(limit)]),
    "ITEM,ITEM": _LIST,
    "FIELD,FIELD": _LIST,
    "SET,OF,ITEMS": _Form(
        list[str],
        lambda texts, flag: [_row(text, flag) for text in texts],
        lambda sets: list(map(_row_text, sets)),
    ),
    "STEP,STEP": _Form(list[str], _steps, _steps_text),
    "FIELD=VALUE": _Form(list[str], _condition, _condition_texts),
}


def _form(flag: _Flag) -> _Form:
    if flag.form:
        return _FORMS.get(flag.form, _Form(str))
    return _Form(Literal[flag.field.choices] if flag.field.choices else bool)


def _all_flags() -> Iterator[_Flag]:
    """A search's own fields come first, and what every request has last."""
    fields = {field.name: field for kind in QUERIES.values() for field in declarations(kind)}
    common = [field.name for field in declarations(QUERIES["status"])]
    for field in sorted(fields.values(), key=lambda field: field.name in common):
        if Interval not in field.alternatives or field.choices:
            yield _Flag(field)
        if Interval in field.alternatives:
            yield from (_Flag(field, inner) for inner in declarations(Interval))


def _option(flag: _Flag) -> Any:
    declared, annotation = flag.inner or flag.field, _form(flag).annotation
    names = [f"{flag.name}/--no-{flag.name[2:]}" if annotation is bool else flag.name]
    owners = {
        name: one
        for name, kind in QUERIES.items()
        for one in declarations(kind)
        if one.name == flag.field.name
    }
    text = f"{', '.join(owners)}: " * (len(owners) < 4) + declared.description
    defaults = {name: one.default for name, one in owners.items() if one.default and annotation is not bool}
    if usual := next(iter(defaults.values()), None):
        others = "".join(f", {default} for {name}" for name, default in defaults.items() if default != usual)
        text += f" Default: {usual}{others}."
    text += " Repeatable." * (annotation == list[str])
    aliases = [f"--{declared.alias}"] if declared.alias else []
    option = typer.Option(*names, *aliases, help=text, metavar=flag.form or None, show_default=False)
    return Annotated[annotation | None, option]


_FLAGS = {f"request_{flag.name[2:].replace('-', '_')}": flag for flag in _all_flags()}

RequestFlags: Any = make_dataclass(
    "RequestFlags", [(key, _option(flag), None) for key, flag in _FLAGS.items()], frozen=True
)

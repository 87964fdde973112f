"""What the request topic carries."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from schemas.limits import MAX_ID_LENGTH
from schemas.transaction import Basket, Time

Id = Annotated[str, Meta(max_length=MAX_ID_LENGTH)] | int
Duration = Annotated[
    str | int | float, Meta(description='Such as "90s", "15m" or "1h30m", or a number of seconds.')
]
Number = Annotated[int, Meta(ge=0, le=1 << 62)]

DEFAULT_LIMIT = 1000
DEFAULT_TIMEOUT = "30s"


class Interval(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """One of: from and to, from_transaction and to_transaction, last, or last_transactions. Half-open."""

    since: Time | None = field(default=None, name="from")
    until: Time | None = field(default=None, name="to")
    from_transaction: Number | None = None
    to_transaction: Number | None = None
    last: Duration | None = None
    last_transactions: Number | None = None


class Request(Struct, kw_only=True, forbid_unknown_fields=True, tag_field="type"):
    id: Id | None = None
    fresh: bool = True
    timeout: Duration = DEFAULT_TIMEOUT


class Status(Request, tag="status"):
    """What each partition holds."""


class Question(Request, kw_only=True):
    interval: Interval | None = None
    accuracy: Literal["estimate", "exact", "rough"] = "estimate"


class Support(Question, kw_only=True, tag="support"):
    """The counts of given itemsets, and with step, a series over time for each."""

    itemsets: list[Basket]
    step: Duration | None = None


class Search(Question, kw_only=True):
    min_support: Annotated[float, Meta(description="A fraction in (0, 1].")] | None = None
    min_count: int | None = None
    limit: Annotated[int | None, Meta(description="null for all.")] = DEFAULT_LIMIT
    min_length: int | None = None
    max_length: int | None = None
    include: Basket = field(default_factory=list)
    exclude: Basket = field(default_factory=list)


class Itemsets(Search, kw_only=True, tag="itemsets"):
    """Items that occur together. This is the type of a request that names none."""

    kind: Literal["closed", "frequent", "maximal"] = "closed"


class Sequences(Search, kw_only=True, tag="sequences"):
    """Baskets that follow one another in a sequence."""

    kind: Literal["frequent", "closed", "maximal"] = "frequent"
    max_gap: Duration | None = None


class Rules(Search, kw_only=True, tag="rules"):
    """Association rules with one item as the consequent."""

    min_confidence: float = 0.5
    min_lift: float | None = None
    consequent: Basket | None = None
    sort_by: Literal["lift", "confidence", "count", "support", "leverage", "conviction"] = "lift"


class Compare(Search, kw_only=True, tag="compare"):
    """The closed sets whose support differs most surely between the interval and the baseline."""

    baseline: Interval


AnyRequest = Itemsets | Sequences | Rules | Support | Compare | Status
TYPES: dict[str, type[Request]] = {str(kind.__struct_config__.tag): kind for kind in AnyRequest.__args__}

"""What the request topic carries.

Each field is declared here and nowhere else. Its flag, its keyword, its JSON Schema and its row in the
manual all follow from the declaration, and the miner gets it under the same name if a request sets it.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from schemas.limits import MAX_ID_LENGTH
from schemas.transaction import Basket, Item, Time

DEFAULT_LIMIT = 1000
DEFAULT_TIMEOUT = "30s"

Id = Annotated[str, Meta(max_length=MAX_ID_LENGTH)] | int
Duration = str | int | float
Number = Annotated[int, Meta(ge=0, le=1 << 62)]
Value = str | int | float | bool


def about(description: str, form: str = "", alias: str = "") -> Meta:
    """`form` names how the value is written as a flag, and `alias` is a second name for that flag."""
    return Meta(description=description, extra={"form": form, "alias": alias})


class Not(Struct, forbid_unknown_fields=True):
    """Holds where the field has none of these values."""

    values: Value | list[Value] = field(name="not")


Condition = dict[str, Value | list[Value] | Not]


class Interval(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """One of: from and to, from_transaction and to_transaction, last, or last_transactions. Half-open."""

    since: Annotated[Time | None, about("The start, in event time.", "TIME")] = field(
        default=None, name="from"
    )
    until: Annotated[Time | None, about("The end, which is left out.", "TIME")] = field(
        default=None, name="to"
    )
    from_transaction: Annotated[Number | None, about("The start, counting from 0.", "N")] = None
    to_transaction: Annotated[Number | None, about("The end, which is left out.", "N")] = None
    last: Annotated[Duration | None, about("Back from now, such as 15m or 7d.", "DURATION")] = None
    last_transactions: Annotated[Number | None, about("The newest N.", "N")] = None


Per = Annotated[
    Literal["transaction", "sequence"],
    about("With sequence, all that one customer or visitor had is one basket."),
]
Adjacent = Annotated[bool, about("Elements follow each other directly.")]
CollapseRepeats = Annotated[bool, about("Equal neighbours count as one element.")]
Prune = Annotated[
    bool | None,
    about("Keeps what is significant and adds to every simpler result. On unless a threshold is given."),
]
Exclude = Annotated[Basket, about("Removes these items before mining.", "ITEM,ITEM")]
Kind = Literal["closed", "frequent", "maximal"]


class Request(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True, tag_field="type"):
    id: Annotated[Id | None, about("Comes back in the reply. The record's key by default.", "ID")] = None
    fresh: Annotated[bool, about("Waits until the worker has read all that was produced before.")] = True
    timeout: Annotated[Duration, about("From when a worker picks the request up.", "DURATION")] = (
        DEFAULT_TIMEOUT
    )

    @property
    def type(self) -> str:
        return str(self.__struct_config__.tag)


class Status(Request, tag="status"):
    """What each partition holds, and the fields."""


class Question(Request, kw_only=True):
    interval: Annotated[Interval | None, about("What is asked about. Everything by default.")] = None
    accuracy: Annotated[
        Literal["estimate", "exact", "rough"],
        about("exact reads compressed history again. rough allows any threshold, and holds nothing back."),
    ] = "estimate"
    where: Annotated[
        Condition | None, about("Counts only what has these values, or has not.", "FIELD=VALUE")
    ] = None
    over: Annotated[
        list[str] | None,
        about("The fields that are mined: items by default, or all if there are no items.", "FIELD,FIELD"),
    ] = None
    session_gap: Annotated[
        Duration | None, about("A longer pause ends a sequence and starts another.", "DURATION")
    ] = None


class Support(Question, kw_only=True, tag="support"):
    """The counts of given itemsets, and with step, a series over time for each."""

    itemsets: Annotated[list[Basket], about("The sets to count.", "SET,OF,ITEMS", "itemset")]
    step: Annotated[
        Duration | None, about("Adds a series with this step, such as 1h, 1d or 1mo.", "DURATION")
    ] = None
    timezone: Annotated[
        str | None, about("An IANA name. Steps of days, weeks and months follow its calendar.", "ZONE")
    ] = None
    per: Per = "transaction"


class Recommend(Question, kw_only=True, tag="recommend"):
    """The items that go best with a basket, each with the rule that says so."""

    basket: Annotated[Basket, about("What the customer has so far.", "ITEM,ITEM")]
    limit: Annotated[int | None, about("The most results.", "N|all")] = 10
    exclude: Exclude = field(default_factory=list)
    per: Per = "transaction"


class Funnel(Question, kw_only=True, tag="funnel"):
    """How many sequences get to each of the given steps, in order."""

    steps: Annotated[
        list[Item | Basket], about("Each is an item, or a list of items that come together.", "STEP,STEP")
    ]
    within: Annotated[
        Duration | None, about("The most time from the first step to the last.", "DURATION")
    ] = None
    adjacent: Adjacent = False
    collapse_repeats: CollapseRepeats = False


class Search(Question, kw_only=True):
    min_support: Annotated[
        float | None, about("The threshold, as a share. Without one, the top results.", "SHARE", "minsup")
    ] = None
    min_count: Annotated[int | None, about("The threshold, as a count.", "N")] = None
    limit: Annotated[int | None, about("The most results.", "N|all")] = DEFAULT_LIMIT
    min_length: Annotated[int | None, about("The fewest items in a result.", "N")] = None
    max_length: Annotated[int | None, about("The most items in a result.", "N")] = None
    include: Annotated[Basket, about("Only results with all of these items.", "ITEM,ITEM")] = field(
        default_factory=list
    )
    exclude: Exclude = field(default_factory=list)


class Itemsets(Search, kw_only=True, tag="itemsets"):
    """Items that occur together. This is the type of a request that names none."""

    kind: Annotated[Kind, about("Which patterns.")] = "closed"
    per: Per = "transaction"


class Sequences(Search, kw_only=True, tag="sequences"):
    """Baskets that follow one another in a sequence."""

    kind: Annotated[Kind, about("Which patterns.")] = "frequent"
    max_gap: Annotated[Duration | None, about("The most time between elements.", "DURATION")] = None
    adjacent: Adjacent = False
    collapse_repeats: CollapseRepeats = False
    starts_with: Annotated[Basket | None, about("Items that the first element holds.", "ITEM,ITEM")] = None
    ends_with: Annotated[Basket | None, about("Items that the last element holds.", "ITEM,ITEM")] = None


class Rules(Search, kw_only=True, tag="rules"):
    """Association rules with one item as the consequent."""

    min_confidence: Annotated[float | None, about("The lowest confidence: 0.5 by default.", "SHARE")] = None
    min_lift: Annotated[float | None, about("The lowest lift.", "X")] = None
    consequent: Annotated[Basket | None, about("The items allowed as the consequent.", "ITEM,ITEM")] = None
    sort_by: Annotated[
        Literal["lift", "confidence", "count", "support", "leverage", "conviction"] | None,
        about("The order, highest first: lift with a threshold, and leverage without."),
    ] = None
    prune: Prune = None
    per: Per = "transaction"


class Compare(Search, kw_only=True, tag="compare"):
    """The sets whose support differs most surely between the interval and the baseline."""

    baseline: Annotated[
        Interval | Literal["previous"] | None,
        about("Another interval, or previous: one as long, just before. The rest by default."),
    ] = None
    baseline_where: Annotated[Condition | None, about("The baseline's own condition.", "FIELD=VALUE")] = None
    min_growth: Annotated[float | None, about("The least ratio of the supports.", "X")] = None
    prune: Prune = None
    per: Per = "transaction"


AnyQuestion = Itemsets | Sequences | Rules | Support | Compare | Recommend | Funnel
WatchName = Annotated[
    str,
    Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$", max_length=64),
    about("Up to 64 letters, digits, dots, dashes and underscores."),
]


class Watch(Request, kw_only=True, tag="watch"):
    """Stores a standing request, or replaces the one of this name."""

    name: WatchName
    every: Annotated[Duration, about("The time between runs.")]
    request: Annotated[AnyQuestion, about("The question to ask.")]


class Unwatch(Request, kw_only=True, tag="unwatch"):
    """Removes a watch."""

    name: WatchName


class Watches(Request, tag="watches"):
    """Lists the watches."""


AnyQuery = AnyQuestion | Status
AboutWatches = Watch | Unwatch | Watches
AnyRequest = AnyQuery | AboutWatches

TYPES: dict[str, type[Request]] = {str(kind.__struct_config__.tag): kind for kind in AnyRequest.__args__}
QUERIES = {name: kind for name, kind in TYPES.items() if issubclass(kind, AnyQuery)}

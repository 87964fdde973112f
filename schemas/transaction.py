"""What the input topic carries."""

from typing import Annotated

from msgspec import Meta, Struct

from schemas.limits import MAX_BASKET_ITEMS

Item = str | int
Basket = Annotated[list[Item], Meta(max_length=MAX_BASKET_ITEMS)]
Time = Annotated[
    str | int | float,
    Meta(
        description="ISO 8601 (UTC without an offset), or an epoch number whose size tells s, ms, µs or ns."
    ),
]


class Transaction(Struct, omit_defaults=True):
    """A basket. Its time defaults to the record's. With a sequence id, it is an element of that sequence."""

    items: Basket
    timestamp: Time | None = None
    sequence: Item | None = None

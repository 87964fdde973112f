"""A grocer's, simulated. Customers shop for occasions, and their habits change over four weeks.

Soup gives way to barbecues, a heatwave in the last week sells ice cream with strawberries, and whoever
buys a coffee maker comes back for beans and then for descaler. The store at the harbour sells
salmon with white wine.
"""

import math
import random
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any, NamedTuple

DAYS = 28
HEATWAVE_DAYS = 7
HEATWAVE = ("ice cream", "strawberries")

STORES = ("high street", "station", "harbour")
CATEGORIES = {
    "bakery": ("bread", "buns"),
    "dairy": ("milk", "butter", "eggs", "yoghurt", "cheese", "parmesan", "ice cream"),
    "produce": ("bananas", "apples", "potatoes", "onions", "cucumber", "strawberries", "limes", "leeks"),
    "meat and fish": ("chicken", "salmon", "sausages"),
    "pantry": (
        "rice",
        "flour",
        "sugar",
        "honey",
        "olives",
        "jam",
        "cereal",
        "pasta",
        "tomato sauce",
        "stock cubes",
    ),
    "snacks": ("chocolate", "crisps"),
    "drinks": ("tea", "orange juice", "gin", "tonic", "white wine", "coffee beans"),
    "baby": ("nappies", "baby wipes"),
}

_CATEGORY_OF = {product: category for category, products in CATEGORIES.items() for product in products}
_HARBOUR_SUPPER = ("salmon", "white wine")
_BUSIEST_HOUR, _RHYTHM = 15, 0.5
_CUSTOMERS = 12_000
_FOLLOW_UPS = {"coffee maker": "coffee beans", "coffee beans": "descaler"}
_ODDS_AND_ENDS = (
    *("milk", "bread", "bananas", "eggs", "apples", "yoghurt", "cheese", "potatoes", "tea", "rice"),
    *("chocolate", "crisps", "onions", "orange juice", "toilet paper", "chicken", "cucumber", "flour"),
    *("sugar", "soap", "strawberries", "ice cream", "salmon", "honey", "olives", "coffee maker"),
    *("batteries", "flowers", "light bulbs", "birthday candles"),
)
_POPULARITY = [1 / (rank + 2) for rank in range(len(_ODDS_AND_ENDS))]


class _Occasion(NamedTuple):
    products: tuple[str, ...]
    first_day: float  # the share of baskets on the first day, and on the last
    last_day: float


_OCCASIONS = (
    _Occasion(("bread", "butter", "jam"), 0.10, 0.10),
    _Occasion(("milk", "cereal"), 0.11, 0.11),
    _Occasion(("pasta", "tomato sauce", "parmesan"), 0.08, 0.08),
    _Occasion(("nappies", "baby wipes"), 0.04, 0.04),
    _Occasion(("gin", "tonic", "limes"), 0.02, 0.03),
    _Occasion(("leeks", "potatoes", "stock cubes"), 0.14, 0.02),
    _Occasion(("charcoal", "sausages", "buns"), 0.01, 0.09),
)


class Shop:
    def __init__(self, seed: int = 0) -> None:
        self._random = random.Random(seed)
        self._wanted: dict[int, str] = {}

    def history(self, until: datetime, count: int) -> Iterator[dict[str, Any]]:
        """Transactions over the four weeks before `until`. Afternoons are busy, and nights are quiet."""
        phase = 2 * math.pi * (until.hour + until.minute / 60 - _BUSIEST_HOUR) / 24
        for number in range(count):
            even = DAYS * number / count
            day = even - _RHYTHM * (math.sin(2 * math.pi * even + phase) - math.sin(phase)) / (2 * math.pi)
            yield self.visit(day) | {
                "timestamp": (until - timedelta(DAYS - day)).isoformat(timespec="seconds")
            }

    def visit(self, day: float = DAYS) -> dict[str, Any]:
        draw, customer = self._random, self._random.randrange(_CUSTOMERS)
        items = draw.choices(_ODDS_AND_ENDS, _POPULARITY, k=draw.randint(1, 3))
        for products, first, last in _OCCASIONS:
            if draw.random() < first + (last - first) * day / DAYS:
                items += [product for product in products if draw.random() < 0.85]
        if day >= DAYS - HEATWAVE_DAYS and draw.random() < 0.16:
            items += HEATWAVE
        store = STORES[customer % len(STORES)]
        if store == "harbour" and draw.random() < 0.12:
            items += _HARBOUR_SUPPER
        if (wanted := self._wanted.pop(customer, None)) and draw.random() < 0.8:
            items.append(wanted)
        self._wanted.update((customer, _FOLLOW_UPS[item]) for item in items if item in _FOLLOW_UPS)
        return {"items": sorted(set(items)), "sequence": f"customer-{customer}", "store": store}


def order_lines(orders: Iterable[dict[str, Any]], first_number: int = 1) -> Iterator[dict[str, Any]]:
    """A record for each product of each order, as a till sends them."""
    for number, order in enumerate(orders, first_number):
        rest = {name: value for name, value in order.items() if name not in ("items", "sequence")}
        for product in order["items"]:
            category = _CATEGORY_OF.get(product, "household")
            yield {
                "order": number,
                "product": product,
                "category": category,
                "customer": order["sequence"],
            } | rest

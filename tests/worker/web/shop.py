"""A small shop whose names would do harm if a page, a figure, a shell or a spreadsheet obeyed them."""

import random
from datetime import UTC, datetime, timedelta

IMAGE = "<img src=x onerror=alert(1)>"
SCRIPT = "</script><b>&amp;"
FORMULA = "=1+1"
TEMPLATE = "%{x} $a$ '\"`id`"
LINK = '<a href="/x">k</a>'
STORES = ["north", "<i>south</i>, =2"]
START = datetime(2026, 3, 1, tzinfo=UTC)
DAYS = 20


def orders(count):
    """IMAGE goes with SCRIPT, and FORMULA with TEMPLATE in the last quarter. LINK leads to tea."""
    draw, wants_tea = random.Random(1), set()
    for number in range(count):
        customer = draw.randrange(count // 4)
        items = {f"item {draw.randrange(30)}" for _ in range(3)}
        if draw.random() < 0.3:
            items |= {IMAGE, SCRIPT}
        if draw.random() < 0.4 and number > count * 3 // 4:
            items |= {FORMULA, TEMPLATE}
        if customer in wants_tea:
            items.add("tea")
            wants_tea.remove(customer)
        elif draw.random() < 0.3:
            items.add(LINK)
            wants_tea.add(customer)
        at = START + timedelta(DAYS * number / count)
        yield {
            "items": sorted(items),
            "timestamp": at.isoformat(timespec="seconds"),
            "sequence": f"customer {customer}",
            "store": draw.choice(STORES),
        }

"""The slow, obvious twin of the scan. A record is a dict: items, time, basket, sequence, and its fields."""

from itertools import chain

import numpy as np

from miner.store.baskets import columns_of
from miner.store.columns import basket_hashes
from miner.store.fields import MARK
from miner.store.names import Names

FIELDS = ("store", "tag")


def columns_of_records(records):
    baskets = [
        [*r["items"], *(f"\1{field}\1{value}" for field in FIELDS for value in r.get(field, ()))]
        for r in records
    ]
    columns = columns_of(baskets, [r["time"] for r in records], [r.get("sequence") for r in records])
    columns.names.text[columns.names.text == 1] = MARK
    ids = Names.of(str(r.get("basket") or "") for r in records)
    return columns._replace(baskets=np.where(ids.lengths > 0, basket_hashes(ids.serials()), 0))


def values(records, field, catalog):
    own = {value for record in records for value in record.get(field, ())}
    listed = (catalog.get(item, {}).get(field) for record in records for item in record["items"])
    return own | set(filter(None, listed))


def passes(records, where, catalog):
    for field, wanted in where.items():
        negated = isinstance(wanted, dict)
        if bool(values(records, field, catalog) & set(wanted["not"] if negated else wanted)) == negated:
            return False
    return True


def shown(records, over, catalog):
    return {
        value if len(over) == 1 or (field == "items" and "=" not in value) else f"{field}={value}"
        for field in over
        for value in values(records, field, catalog)
    }


def baskets(records):
    """Lists of records, in order of time. `records` are in order of partition and offset."""
    found = {}
    for number, record in enumerate(records):
        found.setdefault(("id", record["basket"]) if record.get("basket") else number, []).append(record)
    return sorted(found.values(), key=start_of)


def start_of(basket):
    return min(record["time"] for record in basket)


def sessions(records, gap=None):
    """Lists of baskets."""
    found = []
    for owner in {record["sequence"] for record in records if record.get("sequence")}:
        last = None
        for basket in baskets([record for record in records if record.get("sequence") == owner]):
            if last is None or (gap is not None and start_of(basket) - last > gap):
                found.append([])
            found[-1].append(basket)
            last = start_of(basket)
    return found


def database(records, catalog, where=None, over=("items",), per="transaction", session_gap=None):
    units = (
        baskets(records)
        if per == "transaction"
        else [list(chain(*one)) for one in sessions(records, session_gap)]
    )
    return [(shown(unit, over, catalog), 1) for unit in units if passes(unit, where or {}, catalog)]


def sequences(records, catalog, where=None, over=("items",), session_gap=None):
    return [
        [(start_of(basket), shown(basket, over, catalog)) for basket in session]
        for session in sessions(records, session_gap)
        if passes([record for basket in session for record in basket], where or {}, catalog)
    ]

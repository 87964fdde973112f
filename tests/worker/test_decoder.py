import json
import random
from dataclasses import replace

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from miner import InvalidInput
from miner.store.baskets import columns_of
from miner.times import parse_time
from schemas.limits import MAX_NESTING
from tests.columns import named
from worker.errors import UsageError
from worker.records import walk
from worker.records.decoder import Decoder
from worker.records.fields import Field, Fields, parse_stored

GOOD = b'{"items": ["milk"]}'


def baskets_in(decoded):
    columns = decoded.columns
    names = columns.names.decode(columns.items)
    return [names[start:stop] for start, stop in zip(columns.bounds[:-1], columns.bounds[1:], strict=True)]


def decode(records, keys=None, **fields):
    return Decoder(Fields(**fields)).decode([json.dumps(record).encode() for record in records], keys)


@given(
    st.lists(
        st.lists(st.text(max_size=4) | st.sampled_from('"\\,]é') | st.integers(), max_size=5), max_size=8
    ),
    st.data(),
)
def test_items_read_as_a_json_parser_reads_them_however_they_are_spelled(baskets, data):
    styles = st.fixed_dictionaries({"ensure_ascii": st.booleans(), "indent": st.sampled_from([None, 1])})
    values = [
        json.dumps(
            data.draw(st.sampled_from([basket, {"x": [{}], "items": basket}])), **data.draw(styles)
        ).encode()
        for basket in baskets
    ]
    decoded = Decoder(Fields()).decode(values)
    assert baskets_in(decoded) == [list(map(str, basket)) for basket in baskets]
    assert decoded.columns.names.size == len({str(item) for basket in baskets for item in basket})


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (None, "tombstone"),
        (b"", "malformed"),
        (b'{"items": ["a"', "malformed"),
        (b'["a"]\n["b"]', "malformed"),
        (b"\0\0\0\0\1avro", "malformed"),
        (b"42", "invalid_field"),
        (b'{"basket": ["a"]}', "missing_items"),
        (b'{"items": null}', "missing_items"),
        (b'{"items": "a,b"}', "invalid_field"),
        (b'{"items": {"a": 1}}', "invalid_field"),
        *(
            (b'{"items": ["a", %b]}' % item, "invalid_field")
            for item in [b"1.5", b"1e3", b"true", b"[]", b'"\xff"']
        ),
        (b'{"items": [], "timestamp": "yesterday"}', "invalid_field"),
        (b'{"items": [], "sequence": 1.5}', "invalid_field"),
        (b'{"items": [], "sequence": "\xff"}', "invalid_field"),
        pytest.param(b'["%b"]' % (b"x" * 1025), "too_large", id="long item"),
        pytest.param(json.dumps(list(range(10_001))).encode(), "too_large", id="large basket"),
        pytest.param(b'{"items": [], "x": %b}' % (b"[" * 100_000 + b"]" * 100_000), "too_large", id="deep"),
    ],
)
def test_a_bad_record_is_rejected_and_its_neighbours_are_not(value, reason):
    decoded = Decoder(Fields()).decode([GOOD, value, GOOD])
    assert [(r.index, r.reason) for r in decoded.rejected] == [(1, reason)]
    assert (decoded.columns.offsets.tolist(), baskets_in(decoded)) == ([0, 2], [["milk"]] * 2)


@given(st.lists(st.binary(max_size=12) | st.text('[]{}"\\,:1a \0', max_size=12).map(str.encode), max_size=6))
def test_any_bytes_are_either_accepted_or_rejected(values):
    values += [b'{"items":%b}' % value for value in values]
    decoded = Decoder(Fields()).decode(values)
    assert sorted([*decoded.columns.offsets, *(r.index for r in decoded.rejected)]) == list(
        range(len(values))
    )


def test_times_and_sequence_ids_are_optional():
    decoded = decode(
        [
            {"items": [], "timestamp": "1970-01-01T00:00:02Z", "sequence": 17},
            [],
            {"items": [], "timestamp": 3},
        ]
    )
    assert (decoded.columns.times.tolist(), decoded.timed.tolist()) == (
        [2_000_000, 0, 3_000_000],
        [True, False, True],
    )
    assert (
        decoded.columns.sequences.tolist()
        == columns_of([[]] * 3, None, ["17", None, None]).sequences.tolist()
    )


def test_paths_pass_through_lists_and_envelopes():
    orders = [[{"sku": "a"}, {"note": "shipping"}, {"sku": 7}], [], {"sku": ["b", "c"]}, [{"id": "x"}], None]
    records = [{"payload": {"after": {"lines": lines, "at": 5}}} for lines in orders]
    paths = {"items": "payload.after.lines[].sku", "timestamp": "payload.after.at", "sequence": "@key"}
    decoded = decode(records, [b"ann", None, b"\xff", None, None], **paths)
    assert baskets_in(decoded) == [["a", "7"], [], ["b", "c"]]
    assert decoded.columns.times.tolist() == [5_000_000] * 3
    assert (
        decoded.columns.sequences[:2].tolist() == columns_of([[]] * 2, None, ["ann", None]).sequences.tolist()
    )
    assert [(r.index, r.reason) for r in decoded.rejected] == [(3, "missing_items"), (4, "missing_items")]


def tangled(rng, depth=0):
    """JSON text with the paths' keys in any place, repeated, escaped and among all kinds of value."""
    space = rng.choice(["", "", " ", "\n\t"])
    kind = rng.random() * (0.7, 1, 1.2, 2, 3, 99)[min(depth, 5)]
    if kind < 0.55:
        keys = rng.choices(
            ["a", "a", "b", "b", "é", "t", "ab", "", "a.b", "a.t", "\\u0061", "\\u00E9", 'a\\"'],
            k=rng.randrange(4),
        )
        inner = ",".join(f'{space}"{key}"{space}:{tangled(rng, depth + 1)}' for key in keys)
        return f"{space}{{{inner}{space}}}{space}"
    if kind < 0.75:
        return f"[{','.join(tangled(rng, depth + 1) for _ in range(rng.randrange(3)))}{space}]{space}"
    return space + rng.choice(["1", "23", '"4"', '"5"', "null", "null", '"}],\\"{"', "1.5", "true"]) + space


BLOCKED, HOLLOW = object(), object()


def ends_of(value, steps, listed=False):
    """The values at a path, where a key may hold several of its steps."""
    if not steps:
        return [HOLLOW] * listed if value is None else [value]
    if value in (None, []):
        return [HOLLOW] * (value == [])
    if isinstance(value, list):
        return [end for one in value for end in ends_of(one, steps, True)]
    if not isinstance(value, dict):
        return [BLOCKED]
    keys = [key for key in value if steps[: key.count(".") + 1] == key.split(".")]
    return [end for key in keys for end in ends_of(value[key], steps[key.count(".") + 1 :], listed)]


def expected_of(record, items, timestamp):
    """None if the record must be rejected."""
    ends = [end for end in ends_of(record, items.split(".")) if end is not BLOCKED]
    basket = [item for end in ends if end is not HOLLOW for item in (end if isinstance(end, list) else [end])]
    if not ends or {type(item) for item in basket} - {str, int, type(None)}:
        return None
    times = [end for end in ends_of(record, timestamp.split(".")) if end is not HOLLOW]
    return {str(item) for item in basket if item is not None}, times


@pytest.mark.parametrize(("items", "timestamp"), [("a", "t"), ("a.b", "a.t"), ("é.a.a", "b.t"), ("b.é", "t")])
def test_paths_find_what_a_json_parser_finds(items, timestamp):
    rng = random.Random(0)
    values = [tangled(rng).encode() for _ in range(20_000)]
    decoded = Decoder(Fields(items, timestamp)).decode(values)
    found = zip(map(set, baskets_in(decoded)), decoded.columns.times.tolist(), strict=True)
    accepted, compared = dict(zip(decoded.columns.offsets.tolist(), found, strict=True)), 0
    for index, value in enumerate(values):
        if not (expected := expected_of(json.loads(value), items, timestamp)):
            assert index not in accepted, value
        elif set(map(repr, expected[1])) <= {"1", "23", "'4'", "'5'"}:
            assert accepted[index] == (expected[0], int([*expected[1], 0][0]) * 1_000_000), value
            compared += bool(expected[0])
    assert compared > 20


def test_a_record_is_malformed_exactly_when_msgspec_says_so():
    rng = random.Random(0)
    slips = [
        *b'"\\,:[]{}01-+.eE \n\0\x0c\x1f\xff'.hex(" ").split(),
        "",
        "",
        "5c7564383030",
        "5c75303065",
        "5c6e",
        "66616c7365",
    ]
    values = []
    for _ in range(40_000):
        value = tangled(rng).encode()
        for _ in range(rng.randrange(1, 3)):
            place = rng.randrange(len(value) + 1)
            value = value[:place] + bytes.fromhex(rng.choice(slips)) + value[place + rng.randrange(2) :]
        values.append(value)
    reasons = {one.index: one.reason for one in Decoder(Fields("a.b", "x", "y")).decode(values).rejected}
    for index, value in enumerate(values):
        try:
            msgspec.json.decode(value, type=msgspec.Raw)
        except msgspec.DecodeError:
            assert reasons.get(index) == "malformed", value
        else:
            assert reasons.get(index) != "too_large", value
            assert (
                reasons.get(index) != "malformed" or b"\xff" in value or b"\xc3" in value or b"\xa9" in value
            )


@pytest.mark.parametrize("name", ["商品", "a/b", "🛒", "a\tb", "größe"])
def test_a_key_may_be_written_with_or_without_escapes(name):
    spellings = json.dumps(name), json.dumps(name, ensure_ascii=False), json.dumps(name).replace("/", "\\/")
    values = [
        f'{{"\\u540d": 1, {spelling}: ["a"], {spelling[:-1]}\\u0022": 2}}'.encode() for spelling in spellings
    ]
    assert baskets_in(Decoder(Fields(name)).decode(values)) == [["a"]] * 3


def test_nesting_is_refused_only_past_its_limit():
    values = [
        b'{"items": [], "x": %b}' % (b"[" * depth + b"]" * depth) for depth in (MAX_NESTING - 1, MAX_NESTING)
    ]
    assert [(r.index, r.reason) for r in Decoder(Fields()).decode(values).rejected] == [(1, "too_large")]


def test_a_chosen_field_may_hold_a_single_item():
    assert baskets_in(decode([{"data": {"page": "/cart"}}], items="data.page")) == [["/cart"]]
    assert baskets_in(decode([{}], [b"/cart"], items="@key")) == [["/cart"]]


def test_a_wrong_field_name_lists_the_fields_that_are_there():
    (rejection,) = decode([{"id": 1, "lines": [{"sku": "a"}]}]).rejected
    assert "'id', 'lines.sku'" in rejection.message


@pytest.mark.parametrize("fields", [{"items": "a..b"}, {"items": "sequence.page"}, {"items": ""}])
def test_unusable_paths_are_refused(fields):
    with pytest.raises(UsageError):
        Decoder(Fields(**fields))


def stored(decoded):
    """Each accepted record's items, and its values as field=value."""
    return named(decoded.columns)


def groups(decoded):
    """The accepted records that share a basket."""
    baskets, offsets = decoded.columns.baskets, decoded.columns.offsets
    assert baskets.all()
    return sorted(offsets[baskets == basket].tolist() for basket in set(baskets.tolist()))


def reasons(decoded):
    return {rejection.index: rejection.reason for rejection in decoded.rejected}


def test_a_key_may_have_dots_in_it():
    records = [
        {"alert.tags": ["disk"], "event": "fired", "event.time": 2.25},
        {"alert": {"tags": ["cpu"]}, "event": {"time": 3}},
    ]
    decoded = decode(records, items="alert.tags", timestamp="event.time")
    assert (stored(decoded), decoded.columns.times.tolist()) == ([["disk"], ["cpu"]], [2_250_000, 3_000_000])


def test_a_null_item_is_no_item():
    lines = [[{"cat": "dairy"}], [{"cat": None}], [{"cat": "dairy"}, {"cat": None}], {"cat": ["a", None]}]
    assert stored(decode([{"lines": one} for one in lines], items="lines.cat")) == [
        ["dairy"],
        [],
        ["dairy"],
        ["a"],
    ]


def test_records_that_agree_in_every_basket_field_share_a_basket():
    ids = [(1, "a"), (2, "a"), ("1", "a"), (1, "b"), (None, "a"), ("", "a"), ({}, "a"), ("a", 1), (1, None)]
    records = [{"till": till, "day": day, "sku": "pen"} for till, day in ids]
    decoded = decode([*records, {"till": 2, "day": "a", "sku": None}], items="sku", baskets=("till", "day"))
    assert groups(decoded) == [[0, 2], [1, 9], [3], [7]]
    assert reasons(decoded) == {
        4: "missing_basket",
        5: "missing_basket",
        6: "invalid_field",
        8: "missing_basket",
    }


def test_the_key_can_be_the_basket_and_the_sequence_at_once():
    decoded = decode([["a"]] * 4, [b"x", b"y", b"x", None], baskets=("@key",), sequence="@key")
    assert (groups(decoded), reasons(decoded)) == ([[0, 2], [1]], {3: "missing_basket"})
    assert decoded.columns.sequences.tolist() == columns_of([[]] * 3, None, "xyx").sequences.tolist()


@pytest.mark.parametrize(
    ("baskets", "expected"), [(("node",), [[0, 1], [2], [3, 4]]), ((), [[0, 1, 2], [3, 4]])]
)
def test_a_window_of_the_clock_divides_baskets_whatever_gave_the_time(baskets, expected):
    times = [("a", 300), ("a", 599), ("b", 300), ("a", 600), ("a", None)]
    values = [json.dumps({"items": [], "node": node, "timestamp": time}).encode() for node, time in times]
    decoder = Decoder(Fields(baskets=baskets, basket_window_us=300 * 10**6))
    assert groups(decoder.decode(values, None, lambda: np.full(5, 700 * 10**6))) == expected


def test_a_field_holds_no_value_one_or_a_list():
    values = ["é", 367, 1.5, True, None, "", ["a=b", "c,d", None], {"name": "x"}, "x" * 1025]
    records = [*({"shop": {"v": value}} for value in values), {}, {"shop": "closed"}, 42]
    decoded = decode(records, items="", stored=parse_stored(["shop.v"], []))
    assert stored(decoded) == [["v=é"], ["v=367"], ["v=1.5"], ["v=true"], [], [], ["v=a=b", "v=c,d"], [], []]
    assert reasons(decoded) == {7: "invalid_field", 8: "too_large", 11: "invalid_field"}


def test_bins_hold_their_lower_edge_and_only_numbers():
    prices = [99.99, 100, "499", 5e2, None, "cheap", "nan", True]
    fields = parse_stored(["price", "exact=price"], ["price=100,500.0"])
    decoded = decode([{"items": [], "price": price} for price in prices], stored=fields)
    assert [names[1:] for names in stored(decoded)] == [
        ["price=<100"],
        ["price=100..500"],
        ["price=100..500"],
        ["price=>=500"],
        [],
    ]
    assert reasons(decoded) == dict.fromkeys((5, 6, 7), "invalid_field")
    assert "'cheap'" in decoded.rejected[0].message


@pytest.mark.parametrize(
    ("fields", "bins"),
    [
        (["a.x", "b.x"], []),
        (["items"], []),
        (["x="], []),
        (["x"], ["x=1", "x=2"]),
        (["x"], ["x=2,1"]),
        (["x"], ["x=a"]),
    ],
)
def test_unusable_fields_and_bins_are_refused(fields, bins):
    with pytest.raises((UsageError, InvalidInput)):
        parse_stored(fields, bins)


def test_more_values_than_the_walk_first_has_room_for(monkeypatch):
    monkeypatch.setattr(walk, "_FIRST_ROOM", 6)
    assert stored(decode([[1, 2, 3], [4, 5]])) == [["1", "2", "3"], ["4", "5"]]


def test_sequence_ids_keep_the_hashes_that_checkpoints_hold():
    ids = [b"17", b'"17"', b'"caf\\u00e9"', b'"a customer with a long name"', b"-0", b'""']
    decoded = Decoder(Fields()).decode([b'{"items":[],"sequence":%b}' % one for one in ids])
    assert decoded.columns.sequences.tolist() == [
        8866987985215746756,
        8866987985215746756,
        5814787648301613303,
        4874921576300377044,
        8753588208289002509,
        0,
    ]


def test_a_number_and_a_text_are_read_as_parse_time_reads_them():
    times = [20270102093000, "20270102", 20270102, "2 Jan 2027", -5, 1e22, "2027-01-02T09:30:00+01:00"]
    decoded = decode([{"items": [], "timestamp": time} for time in times])
    assert decoded.columns.times.tolist() == [parse_time(time) for time in times if time != 1e22]


def test_the_text_of_fields_tells_which_changes_would_mix_vocabularies():
    fields = Fields(
        "lines[].sku", baskets=("id",), basket_window_us=10**6, stored=parse_stored(["p"], ["p=5"])
    )
    assert fields.text() == (
        "--items-field lines.sku --timestamp-field timestamp --sequence-field sequence --basket-field id "
        "--basket-window 1s --field p=p --bins p=5"
    )
    for harmless in ({"stored": ()}, {"stored": (*fields.stored, Field("a", "b"))}, {"items": "lines.sku"}):
        assert not replace(fields, **harmless).conflicts_with(fields.text())
    for change in ({"items": ""}, {"baskets": ()}, {"basket_window_us": 0}, {"stored": (Field("p", "p"),)}):
        assert replace(fields, **change).conflicts_with(fields.text())


def test_a_survey_names_the_fields_that_no_record_has():
    decoder = Decoder(Fields("sku", "tiem", baskets=("order",), stored=parse_stored(["note"], [])))
    first = decoder.survey([b'{"sku": "a", "time": 1, "note": null}', b"junk", None])
    survey = first.merged(decoder.survey([b'{"order": 1, "lines": [{"n": 1}]}']))
    assert survey == (2, [("--timestamp-field", "tiem")], ["sku", "time", "note", "order", "lines.n"])
    assert "'tiem' (--timestamp-field)" in survey.complaint()
    assert Decoder(Fields()).survey([b'["a"]']).missing == []
    assert Decoder(Fields(given=frozenset({"--timestamp-field"}))).survey([b'["a"]']).missing

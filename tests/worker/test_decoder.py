import json
import random

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from miner.store.baskets import columns_of
from schemas.limits import MAX_NESTING
from worker.errors import UsageError
from worker.records.decoder import Decoder
from worker.records.fields import Fields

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
            for item in [b"1.5", b"1e3", b"true", b"null", b"[]", b'"\xff"']
        ),
        (b'{"items": [], "timestamp": "yesterday"}', "invalid_field"),
        (b'{"items": [], "sequence": 1.5}', "invalid_field"),
        (b'{"items": [], "sequence": "\xff"}', "malformed"),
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
            ["a", "a", "b", "b", "é", "t", "ab", "", "\\u0061", "\\u00E9", 'a\\"'], k=rng.randrange(4)
        )
        inner = ",".join(f'{space}"{key}"{space}:{tangled(rng, depth + 1)}' for key in keys)
        return f"{space}{{{inner}{space}}}{space}"
    if kind < 0.75:
        return f"[{','.join(tangled(rng, depth + 1) for _ in range(rng.randrange(3)))}{space}]{space}"
    return space + rng.choice(["1", "23", '"4"', '"5"', "null", "null", '"}],\\"{"', "1.5", "true"]) + space


def ends_of(value, steps):
    """The values at a path, or an empty list where it ends at one early. Raises where it is blocked."""
    if not steps or value in (None, []):
        return [] if value is None else [value]
    objects = value if isinstance(value, list) else [value]
    return [end for one in objects for end in ends_of(one.get(steps[0]), steps[1:])]


def expected_of(record, items, timestamp):
    try:
        ends, times = ends_of(record, items.split(".")), ends_of(record, timestamp.split("."))
    except AttributeError:
        return None
    basket = [item for end in ends for item in (end if isinstance(end, list) else [end])]
    if not ends or {type(item) for item in basket} - {str, int}:
        return None
    return set(map(str, basket)), times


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


@pytest.mark.parametrize("fields", [{"items": "a..b"}, {"items": "a", "sequence": "a.b"}])
def test_unusable_paths_are_refused(fields):
    with pytest.raises(UsageError):
        Fields(**fields)

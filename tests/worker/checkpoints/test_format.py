import json
import random
import zlib
from base64 import b64decode
from pathlib import Path

import msgspec
import pytest

import miner
from miner.errors import Damaged
from tests import naive
from tests.miner.test_pbv import content, feed, stream
from tests.miner.test_scan import order_lines
from tests.naive_scan import columns_of_records
from worker.checkpoints.format import Origin, decode, encode, parse_key
from worker.checkpoints.ledger import Ledger
from worker.errors import Incompatible

ORIGIN = Origin("topic-id", "random")
EXTREMES = [-1, 0, 1, 2, 255, 1 << 20, 1 << 31, 1 << 40, (1 << 63) - 1, -(1 << 63), (1 << 64) - 1]


def sealed_blocks():
    lines = miner.PBV(max_bytes=16384)
    lines.extend_columns(columns_of_records(order_lines(1500, customers=99)))
    lines.expire(20 * 10**6)
    plain = feed(miner.PBV(max_columns=512), stream(0, 1500, gaps=False))
    return [block for block in (*lines.blocks, *plain.blocks) if block.sealed]


def records_of(sample):
    records = json.loads(Path(__file__).with_name(sample).read_text())
    return [(*parse_key(key.encode()), b64decode(value)) for key, value in records.items()]


def opened(sample, **budget):
    ledger, pbv = Ledger(0, ORIGIN), miner.PBV(**budget)
    for record in records_of(sample):
        ledger.read(*record)
    pbv.restore(ledger.blocks())
    return pbv


@pytest.mark.parametrize("part_bytes", [50, 10**6])
def test_a_block_survives_the_round_trip(part_bytes):
    for block in sealed_blocks():
        block_id, values = encode(block, ORIGIN, part_bytes)
        assert [parse_key(key) for key in block_id.keys()] == [(block_id, n + 1) for n in range(len(values))]  # noqa: SIM118
        assert decode(block_id, values, ORIGIN) == block


def test_a_block_under_the_key_of_another_range_is_refused():
    block_id, values = encode(sealed_blocks()[0], ORIGIN)
    with pytest.raises(Damaged, match="another block"):
        decode(block_id._replace(stop=2 * block_id.stop), values, ORIGIN)


def mutated(value, draw):
    """One number or string of bytes, anywhere in a decoded payload, is changed."""
    if isinstance(value, list) and value:
        place = draw.choices(range(len(value)), [len(repr(part)) ** 0.5 for part in value])[0]
        return [*value[:place], mutated(value[place], draw), *value[place + 1 :]]
    if isinstance(value, bytes):
        start = draw.randint(0, len(value))
        size = draw.randint(0, 3)
        return value[:start] + draw.randbytes(draw.choice([size, size, 1])) + value[start + size :]
    return draw.choice(
        [*EXTREMES, value + 1, max(value - 1, -9)] if type(value) is int and value < 1 << 63 else EXTREMES
    )


@pytest.mark.parametrize("version", [1, 2])
def test_a_malformed_block_is_refused_or_safe_to_mine_even_with_a_right_checksum(version):
    draw, outcomes = random.Random(version), set()
    if version == 1:
        payloads = [
            (block_id, value) for block_id, _, value in records_of("format-1.json") if block_id.parts == 1
        ]
    else:
        payloads = [(block_id, value) for block_id, (value,) in (encode(b, ORIGIN) for b in sealed_blocks())]
    for _ in range(1500):
        block_id, payload = draw.choice(payloads)
        fields = msgspec.msgpack.decode(payload)
        if version == 1:
            damaged = msgspec.msgpack.encode(mutated(fields, draw))
        else:
            block = msgspec.msgpack.encode(mutated(msgspec.msgpack.decode(fields[1]), draw))
            damaged = msgspec.msgpack.encode([fields[0], block])
        if damaged != payload:
            with pytest.raises(Damaged):
                decode(block_id, [damaged], ORIGIN)
        try:
            block = decode(block_id._replace(checksum=zlib.crc32(damaged)), [damaged], ORIGIN)
        except (Damaged, Incompatible):
            outcomes.add("refused")
            continue
        outcomes.add("accepted")
        columns = block.columns.unpack()
        assert columns.items.max(initial=-1) < columns.names.size
        assert columns.bounds[-1] == len(columns.items)
        found = miner.itemsets(miner.Window([block]), limit=3, accuracy="rough", threads=1)
        assert all(one.count <= found.transactions for one in found)
    assert outcomes == {"refused", "accepted"}


def format_1_stream(pbv, start, stop):
    numbers = range(start, stop)
    pbv.extend(([f"item-{n % 7}", n % 5, "牛奶"] for n in numbers), numbers, (f"id-{n % 9}" for n in numbers))


def test_a_checkpoint_of_format_1_opens_whole_and_goes_on_as_its_writer_would():
    """format-1.json must never be regenerated: it stands for the checkpoints that users have."""
    restored, fresh = (
        opened("format-1.json", max_columns=32, rule="random"),
        miner.PBV(max_columns=32, rule="random"),
    )
    assert (len(restored), restored.window().lost_offsets, restored.window().transactions) == (100, 5, 100)
    assert [(p.items, p.count) for p in miner.itemsets(restored.window(), limit=1, accuracy="rough")] == [
        (("牛奶",), 100)
    ]
    format_1_stream(fresh, 0, 60)
    fresh.lose(65)
    format_1_stream(fresh, 60, 100)
    for pbv in (restored, fresh):
        format_1_stream(pbv, 100, 300)
    assert [(b.start, b.level, b.spans) for b in restored.blocks] == [
        (b.start, b.level, b.spans) for b in fresh.blocks
    ]
    assert content(restored)[1:] == content(fresh)[1:]


def format_2_stream():
    """Whole baskets, a loss, rejected records, order lines with a field, expiry, and a tail."""
    pbv = miner.PBV(max_columns=256)
    format_1_stream(pbv, 0, 1500)
    pbv.lose(1505)
    lines = [
        {
            "items": [f"item-{n % 7}"],
            "time": 1500 + n // 3,
            "basket": f"o{n // 3}",
            "store": [f"s{n // 3 % 2}"],
        }
        for n in range(60)
    ]
    columns = columns_of_records(lines)
    pbv.append(columns.take(columns.offsets)._replace(offsets=columns.offsets + 1507), 1567, [1505, 1506])
    pbv.expire(100 * 10**6)
    return pbv


def test_a_checkpoint_of_format_2_opens_whole_and_its_ids_are_still_those_of_the_same_records():
    """format-2.json must never be regenerated. It was written from `format_2_stream`."""
    pbv = opened("format-2.json", max_columns=256)
    everything, orders = pbv.window(), pbv.window(since=1500)
    assert (len(pbv), everything.lost_offsets, everything.rejected) == (1560, 5, 2)
    assert (everything.expired_before_us, everything.deepest_level > 0) == (100 * 10**6, True)
    found = miner.itemsets(orders, limit=1, where={"store": "s1"})
    assert (found.transactions, found[0].items, found[0].count) == (10, ("item-3",), 6)
    again = columns_of_records([{"items": ["late"], "time": 1520, "basket": "o3", "sequence": "id-4"}])
    assert again.baskets[0] in naive.columns_in(orders).baskets
    assert again.sequences[0] in naive.columns_in(everything).sequences


def test_a_checkpoint_of_format_1_goes_on_under_rule_balanced():
    pbv = opened("format-1.json", max_columns=32)
    format_1_stream(pbv, 100, 1000)
    assert naive.count(naive.weighted(pbv.window()), ["牛奶"]) == 1000

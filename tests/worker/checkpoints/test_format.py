import json
import zlib
from base64 import b64decode
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import miner
from tests.miner.test_pbv import feed, stream
from worker.checkpoints.format import Damaged, Origin, decode, encode, parse_key
from worker.checkpoints.ledger import Ledger
from worker.errors import Incompatible

ORIGIN = Origin("topic-id", "random")
BLOCKS = feed(miner.PBV(max_columns=64), stream(0, 200, gaps=False)).blocks


@pytest.mark.parametrize("part_bytes", [50, 10**6])
def test_a_block_survives_the_round_trip(part_bytes):
    for block in BLOCKS:
        block_id, values = encode(block, ORIGIN, part_bytes)
        assert [parse_key(key) for key in block_id.keys()] == [(block_id, n + 1) for n in range(len(values))]  # noqa: SIM118
        assert decode(block_id, values, ORIGIN) == block


@settings(max_examples=1500)
@given(st.sampled_from(BLOCKS), st.floats(0, 1, exclude_max=True), st.integers(0, 3), st.binary(max_size=3))
def test_damaged_bytes_are_refused_and_are_safe_to_read_even_past_the_checksum(block, place, removed, added):
    block_id, (payload,) = encode(block, ORIGIN)
    start = int(place * len(payload))
    damaged = payload[:start] + added + payload[start + removed :]
    if damaged != payload:
        with pytest.raises(Damaged):
            decode(block_id, [damaged], ORIGIN)
    try:
        accepted = decode(block_id._replace(checksum=zlib.crc32(damaged)), [damaged], ORIGIN)
    except (Damaged, Incompatible):
        return
    columns = miner.Window([accepted, accepted]).columns
    assert columns.items.max(initial=-1) < columns.names.size
    assert columns.bounds[-1] == len(columns.items)


def format_1_stream(pbv, start, stop):
    numbers = range(start, stop)
    pbv.extend(([f"item-{n % 7}", n % 5, "牛奶"] for n in numbers), numbers, (f"id-{n % 9}" for n in numbers))


def test_a_checkpoint_of_format_1_opens_whole_and_goes_on_as_its_writer_would():
    """format-1.json must never be regenerated: it stands for the checkpoints that users have."""
    ledger = Ledger(0, ORIGIN)
    for key, value in json.loads(Path(__file__).with_name("format-1.json").read_text()).items():
        ledger.read(*parse_key(key.encode()), b64decode(value))
    restored, fresh = miner.PBV(max_columns=32), miner.PBV(max_columns=32)
    restored.restore(ledger.blocks())
    assert (len(restored), restored.window().lost_offsets, restored.window().transactions) == (100, 5, 100)
    assert [(p.items, p.count) for p in miner.itemsets(restored.window(), limit=1, accuracy="rough")] == [
        (("牛奶",), 100)
    ]
    format_1_stream(fresh, 0, 60)
    fresh.lose(65)
    format_1_stream(fresh, 60, 100)
    for pbv in (restored, fresh):
        format_1_stream(pbv, 100, 300)
    assert restored.blocks == fresh.blocks

"""Wrong field paths stop a first start, and a corrected one finds everything."""

import json

import pytest

from tests.waiting import wait_until
from tests.worker.kafka.expected import refusal
from worker.checkpoints.format import Origin
from worker.checkpoints.state import State
from worker.errors import UsageError
from worker.ingest.batches import BatchReader
from worker.ingest.field_check import ENOUGH_RECORDS, HOLD_S, FieldCheck
from worker.records.fields import Fields
from worker.settings import Settings

ORDER = {"lines": [{"sku": "a"}], "at": 1_700_000_000}
RIGHT = ("--items-field", "lines.sku", "--timestamp-field", "at")


@pytest.mark.parametrize("wrong", [("--items-field", "skus"), ("--timestamp-field", "when")], ids=" ".join)
def test_a_path_that_no_record_has_stops_the_start_and_nothing_is_consumed(deployment, wrong):
    deployment.send([ORDER] * 300)
    flags = dict(zip(RIGHT[::2], RIGHT[1::2], strict=True)) | dict([wrong])
    line = refusal(deployment.spawn(*(word for flag in flags.items() for word in flag)), 2)
    assert all(word in line for word in (*wrong, "lines.sku"))
    assert not deployment.read(deployment.topics.dead_letters)
    deployment.start(*RIGHT)
    assert deployment.client.query(interval={"to": "2024-01-01"})["transactions"] == 300


def test_records_that_trickle_in_under_a_wrong_path_are_recovered_too(real):
    worker = real.start()
    real.send([ORDER] * 5)
    wait_until(lambda: "Every record is being rejected" in worker.log, "the log")
    assert real.client.query()["transactions"] == 0
    real.send([ORDER] * ENOUGH_RECORDS)
    assert "lines.sku" in refusal(worker, 2)
    real.start(*RIGHT)
    assert real.client.query()["transactions"] == 5 + ENOUGH_RECORDS


class Stepped:
    def __init__(self, deployment):
        self.now, self._deployment, self._seen = 0.0, deployment, 0
        reader = BatchReader(Settings(fields=Fields("lines.sku")), lambda: True)
        self.check = FieldCheck(reader.survey, lambda: self.now, State(Origin("", "random"), {0: 0}))

    def admit(self, values, seconds=0.0):
        self.now += seconds
        self._deployment.send(values, partition=0)
        records = self._deployment.read(self._deployment.topics.input)[self._seen :]
        self._seen += len(records)
        return len(self.check.admit(records))


def test_one_good_record_among_many_others_ends_the_check_for_good(deployment):
    loop = Stepped(deployment)
    assert loop.admit([{"heartbeat": 1}] * 500) == 0
    assert loop.admit([ORDER], HOLD_S / 2) == 501
    assert (loop.admit([{"heartbeat": 1}] * 500, HOLD_S), loop.check.withholds_checkpoints) == (500, False)


def test_malformed_records_say_nothing_about_the_paths(deployment):
    loop = Stepped(deployment)
    assert (loop.admit([b"{oops"] * 500), loop.check.withholds_checkpoints) == (500, False)
    assert loop.admit([{"other": 1}] * (ENOUGH_RECORDS - 1)) == 0
    assert (loop.admit([], HOLD_S), loop.check.withholds_checkpoints) == (ENOUGH_RECORDS - 1, True)
    loop.admit([json.dumps({"other": 1}).encode()])
    with pytest.raises(UsageError, match="other"):
        loop.admit([], HOLD_S)

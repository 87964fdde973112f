from worker.ingest.batches import BatchReader
from worker.settings import Settings


def test_records_before_a_partitions_position_are_neither_counted_nor_rejected_again(deployment):
    deployment.send([["a"], b"bad", ["b"], b"bad", ["c"]], partition=0)
    records = deployment.read(deployment.topics.input)
    batch = BatchReader(Settings(), lambda: True).read(records, {0: 2})
    assert (batch.gains[0].columns.offsets.tolist(), batch.gains[0].stop) == ([2, 4], 5)
    assert [message.offset() for message, _ in batch.rejected] == [3]

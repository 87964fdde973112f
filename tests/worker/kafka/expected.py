"""What an undisturbed worker would answer, worked out from the input topic with no checkpoint in between."""

from tests.asking import reply_from
from tests.miner.strategies import shop
from worker.ingest.batches import BatchReader
from worker.ingest.takeover import empty_pbv
from worker.settings import Settings

MEMORY_BYTES = 192 << 10
SMALL = ("--memory", str(MEMORY_BYTES))
QUESTIONS = (
    {"type": "itemsets", "limit": 300, "accuracy": "rough"},
    {"type": "sequences", "limit": 30, "accuracy": "rough"},
    {"type": "status"},
)


def transactions(count, seed=0):
    baskets = enumerate(shop(count, seed, size=12), seed * 10**6)
    return [
        {"items": basket, "timestamp": number, "sequence": number % 2999 if number % 3 else None}
        for number, basket in baskets
    ]


def essence(reply):
    """A reply without what differs from run to run. The size of the tail depends on the batches."""
    kept = {name: reply[name] for name in ("transactions", "exact", "offsets")}
    results = [
        {name: value for name, value in result.items() if name != "bytes"} for result in reply["results"]
    ]
    return kept | {"results": results}


def answers(deployment):
    return [essence(deployment.client.query(**question, timeout="90s")) for question in QUESTIONS]


def undisturbed(deployment, memory_bytes=MEMORY_BYTES):
    settings = Settings(memory_bytes=memory_bytes)
    ends = deployment.cluster.ends(deployment.topics.input)
    batch = BatchReader(settings, lambda: True).read(
        deployment.read(deployment.topics.input), dict.fromkeys(ends, 0)
    )
    snapshot = dict.fromkeys(ends, ())
    for partition, gain in batch.gains.items():
        pbv = empty_pbv(settings, len(ends), partition)
        pbv.append(gain.columns, ends[partition])
        snapshot[partition] = pbv.blocks
    return [essence(reply_from(snapshot, question)) for question in QUESTIONS]

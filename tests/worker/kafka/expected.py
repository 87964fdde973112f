"""What an undisturbed worker would answer, worked out from the input topic with no checkpoint in between."""

import random

from tests.asking import reply_from
from tests.miner.strategies import shop
from worker.checkpoints.format import Origin
from worker.checkpoints.state import State
from worker.ingest.batches import BatchReader
from worker.ingest.sharing import empty_pbv
from worker.settings import Settings

MEMORY_BYTES = 48 << 10
SMALL = ("--memory", str(MEMORY_BYTES))
EAGER_CLEANING = {
    "cleanup.policy": "compact",
    "segment.ms": "100",
    "min.cleanable.dirty.ratio": "0.001",
    "delete.retention.ms": "100",
}
QUESTIONS = (
    {"type": "itemsets", "limit": 300, "accuracy": "rough"},
    {"type": "sequences", "limit": 30, "accuracy": "rough"},
    {"type": "status"},
)


def transactions(count, seed=0):
    """Their times have random fractions, so that a few thousand overflow the small budget."""
    draw = random.Random(seed)
    baskets = enumerate(shop(count, seed, size=12), seed * 10**6)
    return [
        {
            "items": basket,
            "timestamp": round(number + draw.random() * 0.99, 6),
            "sequence": number % 2999 if number % 3 else None,
        }
        for number, basket in baskets
    ]


def sabotaged(step):
    return {"program": ["tests.worker.kafka.saboteur", step]}


def shared_out(workers, partitions=3):
    owned = [worker.partitions() for worker in workers]
    return sorted(n for one in owned for n in one) == list(range(partitions)) and all(owned)


def refusal(worker, exit_code):
    """Its last line."""
    assert worker.exit_code() == exit_code, worker.log
    assert "Traceback" not in worker.log
    return worker.log.splitlines()[-1]


def essence(reply):
    """A reply without what differs from run to run. The size of the tail depends on the batches."""
    kept = {name: reply[name] for name in ("transactions", "exact", "offsets")}
    results = [
        {name: value for name, value in result.items() if name != "bytes"} for result in reply["results"]
    ]
    return kept | {"results": results}


def answers(deployment):
    return [essence(deployment.client.query(**question, timeout="90s")) for question in QUESTIONS]


def assert_undisturbed(deployment, **settings):
    """Returns the answers."""
    with deployment.trickle.paused():
        found = answers(deployment)
        assert found == undisturbed(deployment, **settings)
    return found


def undisturbed(deployment, **settings):
    return Undisturbed(**settings).after(deployment.all_input(), deployment.ends())


class Undisturbed:
    def __init__(self, memory_bytes=MEMORY_BYTES, **settings):
        self._settings, self._pbvs = Settings(memory_bytes=memory_bytes, **settings), {}

    def after(self, records, ends):
        """The answers once these records have been read too."""
        equal_shares = State(Origin("", self._settings.rule), ends)
        self._pbvs = self._pbvs or {
            number: empty_pbv(self._settings, equal_shares, number) for number in ends
        }
        positions = {partition: pbv.next_offset for partition, pbv in self._pbvs.items()}
        for partition, gain in (
            BatchReader(self._settings, lambda: True).read(records, positions).gains.items()
        ):
            self._pbvs[partition].append(*gain._replace(stop=ends[partition]))
        snapshot = {partition: pbv.blocks for partition, pbv in sorted(self._pbvs.items())}
        return [essence(reply_from(snapshot, question)) for question in QUESTIONS]

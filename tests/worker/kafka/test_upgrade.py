"""From the last release, whose own worker writes the checkpoint."""

import signal

import pytest

from tests.broker import released
from tests.waiting import wait_until
from tests.worker.kafka.expected import SMALL, answers, refusal, sabotaged, shared_out, transactions

pytestmark = pytest.mark.xdist_group("released")


@pytest.fixture
def old_worker(real):
    if not released.fetch():
        pytest.skip(f"needs the commit {released.COMMIT}: git fetch --unshallow")
    return real.start(*SMALL, launch=released.launch)


def essentials(deployment):
    """What both releases reply. Bounds are worked out anew, and status has grown."""
    itemsets, sequences, status = answers(deployment)
    return (
        itemsets["transactions"],
        [(result["items"], result["count"]) for result in itemsets["results"]],
        [(result["elements"], result["count"]) for result in sequences["results"]],
        [(result["levels"], result["compressions"]) for result in status["results"]],
    )


def test_a_compressed_checkpoint_gives_the_same_answers_without_the_input_and_ingest_goes_on(
    real, old_worker
):
    real.send(transactions(7500))
    before = essentials(real)
    assert all(before) and all(compressions for _, compressions in before[-1])
    real.expire_checkpointed_input()
    old_worker.stop()
    worker = real.start(*SMALL)
    assert "rule balanced" in worker.log
    assert essentials(real) == before
    real.send(transactions(15_000, seed=1))
    after = essentials(real)
    assert after[0] == 22_500
    assert all(new[1] > old[1] for new, old in zip(after[-1], before[-1], strict=True))
    real.expire_checkpointed_input()
    worker.kill()
    real.start(*SMALL)
    assert essentials(real) == after


def test_an_old_worker_makes_way_and_a_kill_in_the_middle_loses_nothing(real, old_worker):
    real.send(transactions(7500))
    real.trickle.start()
    real.expire_checkpointed_input()
    assert real.spawn(*SMALL, **sabotaged("tail")).exit_code() == -signal.SIGKILL
    assert "Upgrade pbv-worker" in refusal(old_worker, 4)
    real.send(transactions(7500, seed=1))
    workers = [real.spawn(*SMALL) for _ in range(2)]
    wait_until(lambda: all(w.is_ready() for w in workers) and shared_out(workers), "the group to settle")
    with real.trickle.paused():
        reply = real.client.query(limit=1)
        assert (reply["transactions"], "lost_offsets" in reply) == (sum(real.ends().values()), False)
    assert not any("read again" in worker.log for worker in workers)

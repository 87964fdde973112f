"""What operators size and wait for: starts, failover, checkpoints and memory."""

import json
import tempfile
from pathlib import Path

from tests.benchmarks.measuring import mib, table, timed
from tests.benchmarks.streaming import baskets, fill, kafka
from tests.waiting import wait_until
from worker.kafka.connection import produce

LARGE, FULL = 12_000_000, 22_000_000  # records. The second overflow the default budget
UNIQUE = 20_000_000


def operations(_folder):
    row = table("Operations", "What", "Measured")
    with kafka() as deploy:
        with deploy() as deployment, tempfile.TemporaryDirectory() as cache:
            for which in ("First start, compiling", "Later start"):
                seconds, worker = timed(lambda: deployment.start(env={"NUMBA_CACHE_DIR": cache}))
                row(which, f"{seconds:.1f} s")
                worker.stop()
        with deploy() as deployment:
            _failover(deployment, row)
        with deploy() as deployment:
            _full(deployment, row)


def memory(_folder):
    row = table(
        "Resident memory with names that never repeat, in 256 MiB", "Transactions", "PBV MiB", "Resident MiB"
    )
    with kafka() as deploy, deploy() as deployment:
        worker = deployment.start()
        producer = deployment.connection.producer({"linger.ms": 50, "compression.type": "lz4"})
        for number in range(UNIQUE + 1):
            if number % (UNIQUE // 5) == 0:
                producer.flush()
                wait_until(lambda: worker.metric("pbv_transactions_total") == number, "ingest", 300)  # noqa: B023
                row(number, mib(worker.metric("pbv_memory_bytes")), mib(_resident(worker)))
            produce(
                producer, deployment.topics.input, value=b'["a-%d","b-%d","c-%d"]' % (number, number, number)
            )
        row("Peak", "", mib(_resident(worker, "VmHWM")))


def _failover(deployment, row):
    survivor = deployment.start()
    for name, end in (
        ("a clean stop", lambda worker: worker.process.terminate()),
        ("`kill -9`", lambda worker: worker.kill()),
    ):
        other = deployment.start()
        wait_until(lambda: other.partitions() and survivor.is_ready(), "the partitions to be shared")  # noqa: B023
        end(other)
        wait_until(lambda: other.get("/readyz") != (200, "ok\n"), "it to stop serving")  # noqa: B023

        def fresh_answers():
            for _ in range(12):  # enough to pass through request partitions of both workers
                deployment.client.query("status")
            deployment.send([["a"]] * deployment.partitions)
            deployment.client.query("status")

        row(f"Fresh answers after {name}", f"{timed(fresh_answers)[0]:.1f} s")


def _full(deployment, row):
    # With the log cleaner held off, the topic's size is all that was written, and the restore reads it all.
    uncleaned = {"cleanup.policy": "compact", "min.compaction.lag.ms": "3600000"}
    deployment.cluster.ensure(deployment.topics.checkpoints, 3, uncleaned, {})
    worker = deployment.start()
    fill(deployment, ({"items": basket} for basket in baskets()), LARGE)
    for name, fields in (
        ("the last 100,000 transactions", {"interval": {"last_transactions": 100_000}}),
        (f"all {LARGE:,}", {}),
    ):
        replies = [deployment.client.query(min_support=0.001, timeout="5m", **fields) for _ in range(4)]
        row(f"Closed sets at 0.1% of {name}", f"{min(reply['elapsed_ms'] for reply in replies):,} ms")
    fill(deployment, ({"items": basket} for basket in baskets()), FULL - LARGE)
    deployment.client.query("status", timeout="5m")
    deployment.wait_for_checkpoint()
    written, read = (
        _bytes_on_disk(deployment, topic)
        for topic in (deployment.topics.checkpoints, deployment.topics.input)
    )
    row("Checkpoint bytes for each input byte, at full rate", f"{written / read:.2f}")
    size = worker.metric("pbv_memory_bytes")
    worker.stop()
    seconds, worker = timed(deployment.start)
    row(f"Start with a restore of {mib(size)} MiB", f"{seconds:.1f} s")
    row("Resident after that", f"{mib(_resident(worker))} MiB")
    Path(f"/proc/{worker.process.pid}/clear_refs").write_text("5")  # resets the peak
    row(f"The default request, on all {FULL:,}", f"{deployment.client.query()['elapsed_ms']:,} ms")
    before = sum(deployment.cluster.ends(deployment.topics.replies).values())
    for _ in range(8):
        deployment.put(deployment.topics.requests, b'{"timeout": "5m"}')
    replies = [
        json.loads(record.value()) for record in deployment.replies(before + 8, timeout_s=300)[before:]
    ]
    assert [reply["status"] for reply in replies] == ["ok"] * 8
    row("Eight of those at once", f"{max(reply['elapsed_ms'] for reply in replies):,} ms")
    row("Peak resident during those", f"{mib(_resident(worker, 'VmHWM'))} MiB")


def _bytes_on_disk(deployment, topic):
    return sum(path.stat().st_size for path in Path(deployment.folder).rglob(f"{topic}-*/*.log"))


def _resident(worker, field="VmRSS"):
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) << 10

from hypothesis import given
from hypothesis import strategies as st

from schemas.request import Status
from worker.engine.admission import LANE_PLACES, Admission
from worker.engine.job import Job
from worker.engine.limits import Limits, Need
from worker.errors import RequestError

MEMORY_BYTES = 3200
JOBS = st.tuples(
    st.sampled_from([0, 100, 101, 1000, 2800, 9999]), st.sampled_from(["live", "standing", "old"])
)


@given(st.lists(JOBS, max_size=25), st.integers(1, 5), st.randoms(use_true_random=True))
def test_in_any_order_of_events_the_limits_hold_and_every_job_gets_its_share(arrivals, places, random):
    admission = Admission(Limits(max_queries=places, memory_bytes=MEMORY_BYTES))
    wants, grown, now = {}, set(), 0.0
    while arrivals or admission.running:
        now += random.random() / 4
        if arrivals and random.random() < 0.6:
            wanted, kind = arrivals.pop()
            job = Job(Status(), int(now * 1e6), now, 30, -1 if kind == "old" else 1e9, kind == "standing")
            wants[job] = Need(wanted, is_firm=random.random() < 0.5)
            admission.add(job, now)
        elif admission.running:
            run = random.choice(admission.running)
            if run in grown and not run.evicted:
                wanted, is_firm = wants[run.job]
                assert run.share_bytes >= min(wanted, admission.large_bytes) // (1 if is_firm else 8)
                run.job.finish(RequestError("internal", "done"))
                admission.running.remove(run)
            elif not run.evicted and admission.grow(run, wants[run.job]):
                grown.add(run)
            else:
                admission.running.remove(run)
                admission.add(run.job, now)
        admission.admit(now)
        assert sum(run.share_bytes for run in admission.running) <= MEMORY_BYTES
        assert len(admission.running) <= places + LANE_PLACES
        assert now < 1000
    assert all(job.future.done() for job in wants)

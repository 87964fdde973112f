"""The engine on its own, with a clock that only the test moves."""

import gc
import signal
import sys
import threading
import weakref
from concurrent.futures import wait

import numpy as np
import pytest

import miner
from tests.waiting import wait_until
from worker import RequestError, clock
from worker.engine import requests
from worker.engine.admission import LANE_PLACES, QUICK_S
from worker.engine.asking import Asking
from worker.engine.engine import Engine
from worker.engine.limits import Limits, usable_cores
from worker.engine.source import Source

ENDLESS = {"kind": "maximal", "min_count": 30, "min_length": 31, "timeout": "600s"}
SMALL = {"type": "support", "itemsets": [[0, 1]]}
HOUR_AGO_US = clock.now_us() - 3600 * 10**6
MIB = 1 << 20


class Growing(Source):
    grows = True
    end, position, looks = 0, 0, 0

    def ends(self):
        self.looks += 1
        return None if self.end is None else {0: self.end}

    def ask_for_ends(self):
        return lambda _seconds: self.ends()

    def reached(self):
        return {0: self.position}

    def wait_for(self, ends, timeout_s):
        return not self.lag(ends) or threading.Event().wait(timeout_s)

    def lag(self, ends):
        return max((ends or {0: 0})[0] - self.position, 0)


class Rig:
    def __init__(self, kind=Source, **limits):
        pbv = miner.PBV()
        pbv.extend([[j for j in range(60) if j != i] for i in range(60)])
        self.now, self.source = 0.0, kind({0: pbv.blocks})
        self.engine = Engine(self.source, Limits(threads=1, **limits), lambda: self.now)

    def submit(self, fields, *more, **options):
        return self.engine.submit(requests.convert(fields), *more, **options)

    def refusal(self, future):
        error = future.exception(30)
        return f"{error.code}: {error.message}"


@pytest.fixture
def rig():
    made = []
    yield lambda *kind, **limits: made.append(Rig(*kind, **limits)) or made[-1]
    for one in made:
        one.engine.close()


@pytest.fixture
def instead(monkeypatch):
    """Has `support` call a function with its control first."""
    original = miner.support

    def patch(first):
        def support(*arguments, control, **options):
            first(control)
            return original(*arguments, control=control, **options)

        monkeypatch.setattr(miner, "support", support)

    return patch


def searches():
    return sum(thread.name.startswith("pbv-search") for thread in threading.enumerate())


def test_a_small_request_passes_more_slow_ones_than_there_are_places(rig):
    one = rig(max_queries=2)
    slow = [one.submit(ENDLESS) for _ in range(2 + 3 * LANE_PLACES)]
    for fields in (SMALL, {"type": "status"}, {"limit": 3}):
        wait_until(lambda: searches() == 2 + LANE_PLACES, "every place to be taken")
        small = one.submit(fields)
        one.now += 1.1 * QUICK_S
        assert small.result(30).table.num_rows
    assert not any(future.done() for future in slow)


def test_a_slow_request_that_left_the_lane_is_still_answered(rig, instead):
    one, go = rig(max_queries=1), threading.Event()
    instead(lambda control: wait_until(lambda: control.check() or go.is_set(), "the test"))
    slow = [one.submit(SMALL) for _ in range(1 + LANE_PLACES)]
    one.now += 1.1 * QUICK_S
    one.submit({"type": "status"}).result(30)
    go.set()
    assert [future.result(30).table["count"].to_pylist() for future in slow] == [[58]] * len(slow)


def test_requests_that_wait_for_input_hold_no_thread_and_hold_up_nobody(rig):
    one = rig(Growing, max_queries=1)
    one.source.end, before = 5, threading.active_count()
    waiting = [one.submit({"type": "status"}) for _ in range(200)]
    assert one.submit(SMALL | {"fresh": False}).result(30).facts["transactions"] == 60
    assert threading.active_count() <= before + 1
    assert not any(future.done() for future in waiting)
    one.source.position = 5
    assert {future.result(30).facts["lag"] for future in waiting} == {0}


def after_quiet_input(one):
    for _ in range(2):
        assert one.submit(SMALL).result(30)
    wait_until(lambda: not one.engine._jobs, "the engine to be idle")
    return one


@pytest.mark.parametrize(("ends", "runs"), [({0: 0}, 1), ({0: 1}, 2), ({0: 0, 1: 1}, 2), (None, 2)], ids=str)
@pytest.mark.parametrize("fields", [SMALL, {"over": ["unknown"]}], ids=["answer", "error"])
def test_a_fresh_request_runs_while_the_ends_are_asked_for_and_again_unless_it_had_all_input(
    rig, monkeypatch, fields, ends, runs
):
    one, seen, answer = after_quiet_input(rig(Growing)), [], Asking.answer

    def wait_for_ends(_seconds):
        one.source.position = 1  # too late for the run that is over
        return ends

    monkeypatch.setattr(one.source, "ask_for_ends", lambda: seen.append("asked") or wait_for_ends)
    monkeypatch.setattr(Asking, "answer", lambda *arguments: seen.append("ran") or answer(*arguments))
    one.submit(fields).exception(30)
    assert seen == ["asked", *["ran"] * runs]
    assert one.engine._freshness.input_is_quiet == (runs == 1)


def test_a_long_run_goes_on_if_it_had_all_input_and_else_gives_up_its_place(rig):
    one = after_quiet_input(rig(Growing))
    future = one.submit(ENDLESS)
    running = one.engine._admission.running
    (run,) = wait_until(lambda: [run for run in running if run.job.caught_up], "its bet")
    assert (run.evicted, one.source.looks) == (False, 3)
    future.cancel()
    wait_until(lambda: not one.engine._jobs, "the engine to be idle")
    one.source.end = 7
    future = one.submit(ENDLESS)
    wait_until(lambda: one.source.looks > 4 and not one.engine._admission.running, "its place")
    one.now += 600
    assert "not_caught_up: The worker is 7 records behind" in one.refusal(future)


def test_a_failure_to_ask_for_the_ends_gets_a_reply_and_frees_the_place(rig, monkeypatch):
    one = after_quiet_input(rig(Growing))
    monkeypatch.setattr(one.source, "ask_for_ends", lambda: 1 / 0)
    assert one.refusal(one.submit(SMALL)).startswith("internal")
    wait_until(lambda: not one.engine._admission.running, "its place")


def test_a_request_that_came_while_the_ends_were_unknown_is_answered_once_they_are(rig):
    one = rig(Growing)
    one.source.end = None
    future = one.submit(SMALL)
    wait_until(lambda: one.source.looks > 1, "another look")
    one.source.end = 0
    assert future.result(30)


def test_a_timeout_says_what_the_request_was_waiting_for(rig):
    one = rig(Growing, max_queries=1)
    running, *_, queued = (one.submit(ENDLESS | {"fresh": False}) for _ in range(2 + LANE_PLACES))
    one.now += 1.1 * QUICK_S
    one.source.end = 7
    behind = one.submit(SMALL)
    wait_until(lambda: one.source.looks, "a look at the input's end")
    one.source.end = None
    blind = one.submit(SMALL)
    one.now += 30
    assert "not_caught_up: The worker is 7 records behind" in one.refusal(behind)
    assert "not_caught_up: The worker cannot find the input's end" in one.refusal(blind)
    one.now += 600
    assert "timeout: There was no answer within the timeout of 600s. Raise it" in one.refusal(running)
    assert queued.exception(30).code == "timeout"
    wait_until(lambda: not searches(), "the searches to stop")


def test_cancelling_stops_the_search_and_frees_its_place(rig):
    one = rig(max_queries=1)
    future = one.submit(ENDLESS)
    wait_until(searches, "the search")
    assert future.cancel()
    wait_until(lambda: not searches(), "the search to stop")
    assert one.submit(SMALL, standing=True).result(30)  # which cannot use the lane


def test_live_requests_go_before_abandoned_ones_and_each_of_those_gets_a_reply(rig):
    one = rig(max_queries=1)
    abandoned = [one.submit(ENDLESS, HOUR_AGO_US) for _ in range(100)]
    abandoned += [one.submit(SMALL, HOUR_AGO_US) for _ in range(300)]
    wait_until(searches, "an abandoned search")
    assert one.submit(SMALL).result(30)
    assert not any(future.done() for future in abandoned[:100])
    for future in abandoned[:100]:
        future.cancel()
    assert all(future.result(30).table.num_rows for future in abandoned[100:])


def test_watches_leave_most_places_to_requests(rig):
    one = rig(max_queries=8)
    for _ in range(20):
        one.submit(ENDLESS, standing=True)
    wait_until(lambda: searches() == 2, "two searches")
    assert one.submit(SMALL).result(30)
    assert searches() == 2


@pytest.mark.parametrize("error", [miner.TooCoarse, miner.TooManyPatterns, ZeroDivisionError])
def test_an_error_keeps_none_of_its_querys_memory(rig, instead, error):
    one, arrays = rig(), []

    def fail(_control):
        scratch = np.zeros(10)
        arrays.append(weakref.ref(scratch))
        cycle = error("no")
        raise cycle

    instead(fail)
    gc.disable()
    try:
        with pytest.raises(RequestError):
            one.engine.ask(requests.convert(SMALL))
        assert arrays[0]() is None
    finally:
        gc.enable()


def test_work_that_outgrows_a_small_share_runs_again_in_a_large_one_and_never_beside_another(rig, instead):
    one, shares, inside = rig(memory_bytes=64 * MIB), [], threading.Semaphore()

    def need_40_mib(control):
        shares.append(control.memory_bytes)
        if control.memory_bytes < 40 * MIB:
            raise miner.TooLarge("It is too large.")
        assert inside.acquire(blocking=False)
        miner.itemsets(miner.Window(one.source.snapshot()[0]), limit=2000)
        inside.release()

    instead(need_40_mib)
    done, _ = wait([one.submit(SMALL) for _ in range(6)], 30)
    assert [future.exception() for future in done] == [None] * 6
    assert (sum(share >= 40 * MIB for share in shares), min(shares) < 8 * MIB) == (6, True)
    small = rig(memory_bytes=32 * MIB)
    assert "too_many_patterns: It is too large. The worker's --query-memory is 32 MiB" in small.refusal(
        small.submit(SMALL)
    )


@pytest.mark.parametrize(
    ("groups", "files", "quota"),
    [
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/pod/box", {"pod/cpu.max": "250000 100000", "pod/box/cpu.max": "max 100000"}, 3),
        (
            "4:cpu,cpuacct:/docker/1",
            {"cpu,cpuacct/cpu.cfs_quota_us": "200000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            2,
        ),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
        ("0::/", {}, 64),
    ],
)
def test_the_default_thread_count_honours_the_cgroups_quota(tmp_path, monkeypatch, groups, files, quota):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    for name, text in {
        "proc/self/cgroup": groups,
        **{f"sys/fs/cgroup/{n}": t for n, t in files.items()},
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert usable_cores(tmp_path) == quota


def test_ctrl_c_ends_the_wait_for_an_answer_whichever_thread_gets_it(rig, instead, request):
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    main, cancelled = threading.main_thread().ident, threading.Event()

    def interrupt(control):
        wait_until(lambda: sys._current_frames()[main].f_code.co_name == "wait", "the wait")
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        wait_until(lambda: control.flag[0], "the cancellation", timeout_s=10)
        cancelled.set()

    instead(interrupt)
    with pytest.raises(KeyboardInterrupt):
        rig().engine.ask(requests.convert(SMALL))
    assert cancelled.wait(5)

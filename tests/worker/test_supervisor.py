import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

from tests.waiting import wait_until
from worker.process.supervisor import Supervisor


def loop(close, step=lambda: time.sleep(0.001)):
    return SimpleNamespace(step=step, close=close)


def test_a_close_that_is_slower_than_the_stop_still_has_its_background_thread(monkeypatch):
    monkeypatch.setattr("worker.process.supervisor._CLOSING_S", 0)
    background, go, supervisor = ThreadPoolExecutor(1), threading.Event(), Supervisor()
    background.submit(go.wait, 30)
    queued, closed = background.submit(lambda: "compressed"), []
    shut_down = partial(background.shutdown, wait=False, cancel_futures=True)
    supervisor.start("ingest", loop(lambda: closed.append(queued.result())), afterwards=shut_down)()
    go.set()
    assert wait_until(lambda: closed or supervisor.failure, "the close") == ["compressed"]


def test_work_that_was_cancelled_under_a_close_is_a_failure():
    work, supervisor = Future(), Supervisor()
    work.cancel()
    supervisor.start("watches", loop(work.result))()
    assert supervisor.problem() == "a thread died of CancelledError"


def test_a_loop_that_fails_is_not_closed_but_what_it_used_is_released():
    calls, supervisor = [], Supervisor()
    failing = loop(partial(calls.append, "closed"), step=lambda: 1 / 0)
    end = supervisor.start("ingest", failing, afterwards=partial(calls.append, "released"))
    assert supervisor.stopping.wait(30)
    end()
    assert (calls, type(supervisor.failure)) == (["released"], ZeroDivisionError)

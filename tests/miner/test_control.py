import signal
import threading

import pytest

import miner
from tests.waiting import wait_until


def until_cancelled(control):
    wait_until(control.check, "the cancellation")


def test_results_come_in_order_and_every_thread_is_announced():
    announced = []
    control = miner.Control(on_thread=lambda: announced.append(threading.current_thread()))
    assert control.run(lambda number: number * 2, 3) == [0, 2, 4]
    assert len(set(announced) - {threading.current_thread()}) == 3


def test_a_thread_that_fails_stops_the_others_and_its_error_is_the_one_raised():
    control = miner.Control()
    with pytest.raises(ZeroDivisionError):
        control.run(lambda number: 1 / 0 if number == 2 else until_cancelled(control), 3)


def test_ctrl_c_stops_the_threads(request):
    control = miner.Control()
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))

    def interrupt(_number):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        until_cancelled(control)

    with pytest.raises(KeyboardInterrupt):
        control.run(interrupt, 1)
    assert control.flag[0]

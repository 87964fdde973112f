import time
from concurrent.futures import Future
from types import SimpleNamespace

import pytest

from worker.process.supervisor import Supervisor


@pytest.mark.parametrize(("dropped", "fails"), [(True, False), (False, True)])
def test_a_close_fails_if_its_background_work_failed_but_not_if_that_was_dropped(dropped, fails):
    work, supervisor = Future(), Supervisor()
    work.cancel() if dropped else work.set_exception(OSError())
    supervisor.start("ingest", SimpleNamespace(step=lambda: time.sleep(0.001), close=work.result))()
    assert bool(supervisor.failure) == fails

import miner
from worker.engine.recent import RecentWindow


def test_a_window_serves_again_until_its_records_change_or_it_goes_unused():
    pbv, recent = miner.PBV(), RecentWindow()
    pbv.extend([["a"], ["b"]])
    first = recent.same_as(pbv.window())
    assert recent.same_as(pbv.window()) is first
    pbv.extend([["c"]])
    second = recent.same_as(pbv.window())
    assert second is not first and recent.same_as(pbv.window(1)).transactions == 2
    third = recent.same_as(pbv.window())
    recent.expire(10)
    recent.expire(11)
    assert recent.same_as(pbv.window()) is third
    recent.expire(20)
    recent.expire(30)
    assert recent.same_as(pbv.window()) is not third

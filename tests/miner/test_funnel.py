from statistics import median

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import miner
from tests import naive_questions
from tests.miner.test_sequences import databases, timed, window_of

steps = st.lists(st.sampled_from(["a", "a", "b", "c", "ab"]).map(list), min_size=1, max_size=4)


@settings(max_examples=300)
@given(databases, steps, st.sampled_from([None, 0, 1, 2, 4]), st.booleans(), st.booleans())
def test_funnels_equal_brute_force(database, steps, within, adjacent, collapse_repeats):
    how = {"within": within, "adjacent": adjacent, "collapse_repeats": collapse_repeats}
    found = miner.funnel(window_of(database), steps, **how)
    reached = [naive_questions.funnel_times(sequence, steps, **how) for sequence in database]
    times = [[one[step] for one in reached if len(one) > step] for step in range(len(steps))]
    assert [(list(s.items), s.count, s.median_seconds) for s in found] == [
        (step, len(some), median(some) if some else None) for step, some in zip(steps, times, strict=True)
    ]
    assert [s.conversion for s in found] == [
        len(some) / len(before) if before else None for before, some in zip([[], *times], times, strict=False)
    ]


def test_a_later_attempt_succeeds_where_the_first_ran_out_of_time():
    window = window_of([[(0, "a"), (1, "b"), (50, "a"), (51, "b"), (55, "a")]])
    found = miner.funnel(window, ["a", "b", "a"], within="10s")
    assert [(s.count, s.median_seconds) for s in found] == [(1, 0), (1, 1), (1, 5)]


def test_a_funnel_counts_sessions_in_any_memory_and_has_bounds_on_compressed_history():
    database = [[(0, "a"), (1, "b" if n % 4 else "c"), (9000, "a")] for n in range(4000)]
    for control in (miner.Control(), miner.Control(memory_bytes=1 << 20)):
        found = miner.funnel(window_of(database), ["a", "b"], session_gap="1h", control=control)
        assert (found.sequences, [s.count for s in found]) == (8000, [8000, 3000])
    last = miner.funnel(window_of(database, max_columns=4096), ["a", "b"])[-1]
    assert last.count_low < 3000 < last.count_high


@pytest.mark.parametrize("steps", [[], [[]], "ab", ["a"] * 63, [1.5]])
def test_bad_steps_are_refused(steps):
    with pytest.raises(miner.InvalidInput, match=r"steps|An item"):
        miner.funnel(window_of(timed("a")), steps)

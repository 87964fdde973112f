import logging

from worker.monitoring.logs import Repeats


def logged(events):
    repeats, lines = Repeats(), []
    for second, level, text in events:
        fields = {"levelno": level, "msg": text, "args": (second,), "created": second}
        if repeats.filter(record := logging.makeLogRecord(fields)):
            lines.append(record.getMessage())
    return lines


def test_two_minutes_of_one_warning_give_a_few_lines_that_count_the_rest():
    lines = logged((tick / 100, logging.WARNING, "No broker at %d s.") for tick in range(12_000))
    assert (len(lines), lines[6]) == (12, "No broker at 60 s. (5,994 like this were left out.)")


def test_a_flood_hides_no_error_and_no_other_warning():
    flood = [(0, logging.WARNING, "No broker at %d s.")] * 50 + [(1, logging.ERROR, "Lost at %d s.")] * 50
    assert logged([*flood, (2, logging.WARNING, "Slow at %d s.")])[6:] == ["Lost at 1 s."] * 50 + [
        "Slow at 2 s."
    ]

"""Runs the walk-throughs' commands. Run as a module, it writes what they print into the page."""

import doctest
import re
import shlex
import tempfile
from pathlib import Path

import pytest

from tests.broker.forking import run_forked

DOCS = Path(__file__).parents[1] / "docs"
PAGE = DOCS / "walk-throughs.md"
INTRODUCTION, *WALKS = re.split(r"^(?=## )", PAGE.read_text(encoding="utf-8"), flags=re.MULTILINE)


def output_of(*command):
    done = run_forked(*command, env={"COLUMNS": "100"})
    assert done.returncode == 0, done.stderr
    return done.stdout


def with_current_output(walk, folder):
    program, name = re.search(r"^python -m (.*) > (.*)", walk, re.MULTILINE).groups()
    (folder / name).write_text(output_of(*program.split()))
    flags = shlex.split(re.search(r'^ask\(\) { pbv query "\$@" (.*); }', walk, re.MULTILINE)[1])
    flags[flags.index(name)] = folder / name

    def answered(asked):
        printed = output_of("worker", "query", *shlex.split(asked[1]), *flags)
        return f"$ ask {asked[1]}\n" + re.sub(r" · [\d,]+ ms", "", printed)

    return re.sub(r"^\$ ask (.*)\n(?:(?!\$ |```).*\n)*", answered, walk, flags=re.MULTILINE)


@pytest.mark.parametrize("walk", WALKS, ids=["orders", "clicks", "logs"])
def test_a_walk_through_prints_what_it_shows(walk, tmp_path):
    assert "$ ask" in walk
    assert walk == with_current_output(walk, tmp_path), "Run: python -m tests.test_walk_throughs"


def test_the_examples_of_the_concepts_give_what_they_show():
    results = doctest.testfile(str(DOCS / "concepts.md"), module_relative=False, encoding="utf-8")
    assert results.attempted > results.failed == 0


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        walks = [with_current_output(walk, Path(scratch)) for walk in WALKS]
    PAGE.write_text("".join([INTRODUCTION, *walks]), encoding="utf-8")

"""The import directions."""

import ast
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ALLOWED = {
    "miner": {"miner", "numpy", "numba", "llvmlite", "msgspec", "pandas", "plotly", "pyarrow"},
    "schemas": {"schemas", "msgspec"},
}
NO_IO = {"json", "logging", "pathlib", "pickle", "socket", "time"}


def imported_by(package):
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module.split(".")[0]


@pytest.mark.parametrize("package", ALLOWED)
def test_the_inner_packages_import_neither_the_worker_nor_each_other(package):
    assert set(imported_by(package)) - sys.stdlib_module_names <= ALLOWED[package]


def test_the_miner_has_no_clock_files_or_json():
    assert not NO_IO & set(imported_by("miner"))


def test_the_worker_imports_no_tests_and_never_pickles():
    assert not {"tests", "pickle"} & set(imported_by("worker"))

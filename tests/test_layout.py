"""The import directions. A part is a folder or a module directly in `miner/` or `worker/`."""

import ast
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
ALLOWED = {
    "miner": {"miner", "numpy", "numba", "llvmlite", "msgspec", "pandas", "plotly", "pyarrow"},
    "schemas": {"schemas", "msgspec"},
}
NO_IO = {"json", "logging", "pathlib", "pickle", "socket", "time"}
EXPORT_LISTS = {"miner", "miner.host", "miner.figures"}
WITHOUT_KERNELS = {"miner.choices", "miner.durations", "miner.errors", "miner.lazy", "miner.times"}
KERNEL_TOOLKIT = {"miner.arrays", "miner.intrinsics", "miner.jit", "miner.ragged"}


def imports_in(package):
    """Yields (importer, module, name), also for imports inside functions and those only for types."""
    for path in (ROOT / package.replace(".", "/")).rglob("*.py"):
        importer = ".".join(path.relative_to(ROOT).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from ((importer, alias.name, "") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{importer} has a relative import"
                yield from ((importer, node.module, alias.name) for alias in node.names)


def packages_imported_by(package):
    return {module.split(".")[0] for _, module, _ in imports_in(package)}


def part_of(module):
    return ".".join(module.split(".")[:2])


def parts_used_by_each(package):
    graph = defaultdict(set)
    for importer, module, name in imports_in(package):
        if module == package:  # which is either one of its parts, or a name in its export list
            is_part = any((ROOT / package / entry).exists() for entry in (name, f"{name}.py")) and name
            module = f"{package}.{name if is_part else '__init__'}"
        if module.startswith(f"{package}.") and part_of(module) != part_of(importer):
            graph[part_of(importer)].add(part_of(module))
    return graph


@pytest.mark.parametrize("package", ALLOWED)
def test_the_inner_packages_import_neither_the_worker_nor_each_other(package):
    assert packages_imported_by(package) - sys.stdlib_module_names <= ALLOWED[package]


def test_the_miner_has_no_clock_files_or_json():
    assert not NO_IO & packages_imported_by("miner")


def test_the_worker_imports_no_tests_and_never_pickles():
    assert not {"tests", "pickle"} & packages_imported_by("worker")


@pytest.mark.parametrize("package", ["miner", "worker"])
def test_imports_between_parts_run_one_way(package):
    graph = parts_used_by_each(package)
    assert len(list(TopologicalSorter(graph).static_order())) > 10  # it raises for a circle, and names it


def test_the_worker_uses_only_what_the_miner_exports():
    def is_exported(module, name):
        if module in EXPORT_LISTS:
            return not name or name in import_module(module).__all__
        return module in WITHOUT_KERNELS | KERNEL_TOOLKIT and not name.startswith("_")

    used = [one for one in imports_in("worker") if one[1].split(".")[0] == "miner"]
    assert [
        (importer, module, name) for importer, module, name in used if not is_exported(module, name)
    ] == []


def test_the_engine_knows_no_transport():
    assert parts_used_by_each("worker")["worker.engine"] <= {"worker.clock", "worker.errors", "worker.text"}
    assert not {"confluent_kafka", "fastapi", "starlette", "typer"} & packages_imported_by("worker.engine")


@pytest.mark.parametrize("package", ["miner", "worker"])
def test_nothing_uses_cached_property_whose_lock_is_shared_by_all_instances(package):
    """That is so in Python 3.11. Use `miner.lazy`."""
    assert [importer for importer, _, name in imports_in(package) if name == "cached_property"] == []

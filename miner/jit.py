"""How kernels are compiled, and two helpers that they all share."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any, TypeVar, cast

import numba
import numpy as np

F = TypeVar("F", bound=Callable[..., Any])


def _checksum(folder: Traversable) -> int:
    sources = (
        _checksum(entry) if entry.is_dir() else zlib.crc32(entry.read_bytes())
        for entry in folder.iterdir()
        if entry.name.endswith(".py") or entry.joinpath("__init__.py").is_file()
    )
    return sum(sources) & 0xFFFFFFFF


@cache
def _edition(package: str) -> str:
    """numba notices a change to a kernel's own file, but not to what it inlines from others.

    So that an upgrade never runs stale code, a kernel's name in the cache depends on all the source of its
    own package and of this one.
    """
    return f"_{_checksum(files(package)):08x}" + ("" if package == "miner" else _edition("miner"))


def kernel(function: F) -> F:
    """Compiles a function that Python calls. It runs without the GIL and is cached on disk.

    Kernels allocate nothing: callers pass the output arrays in. That lets numba drop reference
    counting, which would otherwise cost two atomic operations per array on every inner call.
    """
    function.__qualname__ += _edition(function.__module__.rpartition(".")[0])
    compiled = numba.njit(_nrt=False, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # no folder is writable, so every start compiles
        compiled.enable_caching()
    return cast(F, compiled)


def step(function: F) -> F:
    """Compiles a part of a kernel. LLVM inlines it, and Python cannot call it."""
    options = {"forceinline": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(F, numba.njit(_nrt=False, no_cpython_wrapper=True, **options)(function))


@step
def at(index: int) -> int:
    """Marks an index as not negative, which spares numba's test for indexing from the end."""
    return np.uint64(index)  # type: ignore[return-value]


@step
def mix(value: int) -> int:
    """Scrambles 64 bits (the SplitMix64 finaliser). Checkpoints depend on it: never change it."""
    bits = np.uint64(value)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]

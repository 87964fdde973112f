"""How kernels are compiled, and two helpers that they all share."""

import inspect
import os
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np

F = TypeVar("F", bound=Callable[..., Any])


@cache
def _edition(module_name: str) -> str:
    """numba notices a change to a kernel's own file, but not to what it inlines from others.

    So that an upgrade never runs stale code, a kernel's name in the cache depends on its module's source,
    and on the steps, constants and named tuples that the module imports.
    """
    module = sys.modules[module_name]
    imported = [_describe(value, module_name) for name, value in vars(module).items() if name[:2] != "__"]
    return f"{zlib.crc32(''.join([inspect.getsource(module), *imported]).encode()):08x}"


def _describe(value: Any, importer: str) -> str:
    if isinstance(value, int | float | bytes):
        return repr(value)
    if isinstance(value, tuple):
        return ",".join(_describe(part, importer) for part in value)
    if isinstance(value, type) and issubclass(value, tuple):
        fields = inspect.get_annotations(value).items()
        return "".join(name + _describe(kind, importer) for name, kind in fields)
    is_compiled = type(value).__module__.startswith("numba.core") and hasattr(value, "__wrapped__")
    if is_compiled and (home := value.__wrapped__.__module__) != importer:
        return _edition(home)
    return ""


@cache
def _remove_other_editions(folder: str, module_name: str) -> None:
    stem, edition = module_name.rpartition(".")[2] + ".", _edition(module_name)
    for entry in os.scandir(folder):
        if (
            entry.name.startswith(stem)
            and entry.name.endswith((".nbi", ".nbc"))
            and edition not in entry.name
        ):
            os.unlink(entry)  # noqa: PTH108


def kernel(function: F) -> F:
    """Compiles a function that Python calls. It runs without the GIL and is cached on disk.

    Kernels allocate nothing: callers pass the output arrays in. That lets numba drop reference
    counting, which would otherwise cost two atomic operations per array on every inner call.
    """
    function.__qualname__ += f"_{_edition(function.__module__)}{_edition(__name__)}"
    compiled = numba.njit(_nrt=False, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError, OSError):  # no folder is writable, so every start compiles
        compiled.enable_caching()
        _remove_other_editions(compiled.stats.cache_path, function.__module__)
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

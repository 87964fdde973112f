"""How kernels are compiled, and two helpers that they all share."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compiles a function that Python calls. It runs without the GIL and is cached on disk.

    Kernels allocate nothing: callers pass the output arrays in. That lets numba drop reference
    counting, which would otherwise cost two atomic operations per array on every inner call.
    """
    options = {"nogil": True, "cache": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast(F, numba.njit(_nrt=False, **options)(function))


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

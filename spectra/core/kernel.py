"""The one way that kernels are compiled, and kept for later runs."""

import mmap
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from hashlib import sha256
from inspect import getfile
from math import prod
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import DTypeLike

from spectra.core.arrays import Array

# Fused multiply-add only: reordered sums would make a result depend on the vector width.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A compiled function for Python to call. It may use its own module's subroutines and constants, and no other's."""
    # numba tells stale code by the size and time of its file, which installers may keep from release to release.
    function.__qualname__ += f"_{_digest(getfile(function))}"
    uncached = compiled = numba.njit(**OPTIONS)(function)
    with suppress(RuntimeError):  # neither the install folder nor the user's cache is writable
        compiled = numba.njit(cache=True, **OPTIONS)(function)

    @wraps(function)
    def run(*arguments: Any) -> Any:
        nonlocal compiled
        try:
            return compiled(*arguments)
        except Exception:
            if compiled is uncached:
                raise
        # Kernels raise nothing themselves, so the cache is damaged or full. It is emptied, for the next run to fill.
        with suppress(Exception):
            numba.njit(cache=True, **OPTIONS)(function).recompile()
        compiled = uncached
        return compiled(*arguments)

    return cast(Function, run)


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """A compiled function for kernels to call."""
    return cast(Function, numba.njit(**OPTIONS)(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A subroutine that becomes part of its caller, so that the loop around it can be vectorised."""
    return cast(Function, numba.njit(inline="always", **OPTIONS)(function))


def workspace(shape: tuple[int, ...], dtype: DTypeLike = float) -> Array:
    """Zeros that start on a page, for a kernel to work in. Vectors that straddle cache lines are a third slower."""
    pages = mmap.mmap(-1, prod(shape) * np.dtype(dtype).itemsize, access=mmap.ACCESS_COPY)
    return np.frombuffer(pages, dtype).reshape(shape)


@cache
def _digest(module: str) -> str:
    return sha256(Path(module).read_bytes() + Path(__file__).read_bytes()).hexdigest()[:12]

"""The one way that kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
# Fused multiply-add only: reordered sums would make a result depend on the vector width.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


def kernel(function: Function) -> Function:
    try:
        return cast(Function, numba.njit(cache=True, **OPTIONS)(function))
    except RuntimeError:  # neither the install folder nor the user's cache is writable
        return cast(Function, numba.njit(**OPTIONS)(function))


def inlined(function: Function) -> Function:
    """A helper that becomes part of the kernel that calls it, so that its loop can be vectorised."""
    return cast(Function, numba.njit(inline="always", **OPTIONS)(function))

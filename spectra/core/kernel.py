"""The one way that kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])
# Fused multiply-add only: reordered sums would make a result depend on the vector width.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


def kernel(function: Function) -> Function:
    compiled = numba.njit(**OPTIONS)(function)
    with suppress(RuntimeError):  # neither the install folder nor the user's cache is writable
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A helper that becomes part of the kernel that calls it, so that its loop can be vectorised."""
    return cast(Function, numba.njit(inline="always", **OPTIONS)(function))


class _Cache(FunctionCache):
    """numba's own cache sets up the whole compiler before a load: a third of a small job. The allocator is enough."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with suppress(OSError):  # another process is writing it
            return self._load_overload(sig, target_context)

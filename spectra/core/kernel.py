"""The one way that kernels are compiled. A kernel allocates nothing: it fills arrays that it is given."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])
# Fused multiply-add only: reordered sums would make a result depend on the vector width.
# Without numba's runtime (_nrt), passing an array costs no reference count, which halves the time of the parsers.
OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}, "_nrt": False}


def kernel(function: Function) -> Function:
    compiled = numba.njit(**OPTIONS)(function)
    with suppress(RuntimeError):  # neither the install folder nor the user's cache is writable
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """A helper that becomes part of the kernel that calls it, so that its loop can be vectorised."""
    return cast(Function, numba.njit(inline="always", **OPTIONS)(function))


class _Cache(FunctionCache):
    """numba's own cache sets up the whole compiler before a load, which takes a third of a small job's time."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):  # another process is writing it
            return self._load_overload(sig, target_context)

    def _index_key(self, sig: Any, codegen: Any) -> Any:
        return *super()._index_key(sig, codegen), repr(OPTIONS)  # code compiled with other options would crash

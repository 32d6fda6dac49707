"""Running one function over many items: on Dask's threads, or on the active cluster."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, reduce
from operator import add
from typing import Any, TypeVar
from uuid import uuid4

Result = TypeVar("Result")
FAN_IN = 4
FEW = 12  # tasks, up to which Dask's bookkeeping can outweigh the work


def active_client() -> Any:
    """The `distributed.Client` in use, or None."""
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


def slots() -> int:
    """How many tasks run at once."""
    if client := active_client():
        return max(1, sum(client.nthreads().values()))
    if "dask" in sys.modules and (threads := sys.modules["dask"].config.get("num_workers", None)):
        return int(threads)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def each(function: Callable[[Any], Result], items: Sequence[Any], *, threads: bool = True) -> list[Result]:
    """`function` of each item, in order. Work that holds Python's lock is faster without `threads`."""
    if _are_few(items):
        return list(_directly(function, items, threads))
    return compute(defer(function, items), threads=threads)


def total(function: Callable[[Any], Result], items: Sequence[Any]) -> Result:
    """The sum of `function` over the items, added as a tree so that few results exist at once."""
    if _are_few(items):
        return reduce(add, _directly(function, items, True))
    import dask

    terms = defer(function, items)
    while len(terms) > 1:
        terms = [dask.delayed(_add_up)(*terms[i : i + FAN_IN]) for i in range(0, len(terms), FAN_IN)]
    return compute(terms)[0]


def defer(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """A Dask task for each item. Items may be `Delayed` themselves."""
    import dask

    shared = dask.delayed(_Sealed(function), traverse=False)  # one node, sent to each worker once
    call = dask.delayed(_call)
    # Keys of one group are spread over the workers. Others would all go to the worker that holds `shared`.
    group = f"{'use' if any(map(_is_delayed, items)) else 'read'}-{uuid4().hex}"
    return [
        call(shared, item if _is_delayed(item) else _Sealed(item), dask_key_name=(group, place))
        for place, item in enumerate(items)
    ]


def pair(item: Any, other: Any) -> Any:
    """The tuple (item, other) as an item for `each`."""
    if not _is_delayed(item):
        return item, other
    import dask

    return dask.delayed((item, other))


def compute(tasks: Sequence[Any], *, threads: bool = True) -> list[Any]:
    import dask

    with _scheduling(threads) as options:
        return list(dask.compute(*tasks, **options))


def persist(tasks: Sequence[Any]) -> list[Any]:
    """Run the tasks, and hold their results where they ran."""
    import dask

    with _scheduling(True) as options:
        return list(dask.persist(*tasks, **options))


def _directly(function: Callable[[Any], Result], items: Sequence[Any], threads: bool) -> Iterator[Result]:
    if len(items) == 1 or not threads:
        yield from map(function, items)
    else:
        with _pool() as pool:
            yield from pool.map(function, items)


@contextmanager
def _scheduling(threads: bool) -> Iterator[dict[str, Any]]:
    with _pool() as pool:
        scheduler = active_client() or (pool if threads else "synchronous")
        yield {"scheduler": scheduler, "optimize_graph": False, "traverse": False}


@contextmanager
def _pool() -> Iterator[ThreadPoolExecutor]:
    """The pool is ours, so that after a failure no task is still writing while scratch is cleared."""
    with one_blas_thread(), ThreadPoolExecutor(slots()) as pool:
        yield pool


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Tasks already fill the cores, and small products only lose by threading."""
    with _thread_pools("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas"):
        yield


@cache
def _thread_pools(with_scipy: bool) -> Any:
    """SciPy brings a BLAS of its own, so the search is repeated once it is loaded."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


class _Sealed:
    """Hides a value from Dask, which would otherwise walk through and rebuild it."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _call(function: _Sealed, item: Any) -> Any:
    return function.value(item.value if isinstance(item, _Sealed) else item)


def _add_up(*terms: Any) -> Any:
    return reduce(add, terms)


def _is_delayed(item: Any) -> bool:
    return hasattr(item, "__dask_graph__")


def _are_few(items: Sequence[Any]) -> bool:
    return len(items) <= (1 if active_client() else FEW) and not any(map(_is_delayed, items))

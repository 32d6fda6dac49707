"""Running one function over many items: through Dask, on threads or on the active cluster.

A few tasks, or blocks that are already in memory, go straight to the threads: Dask's bookkeeping would outweigh them.
"""

import os
import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, reduce
from itertools import chain, islice
from operator import add
from typing import Any, TypeVar
from uuid import uuid4

from spectra.core.block import Block

Result = TypeVar("Result")
FAN_IN = 4
FEW = 12  # tasks, up to which Dask is not worth importing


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
    return _cores()


def _cores() -> int:
    """How many threads this process may keep busy."""
    if "dask" in sys.modules and (threads := sys.modules["dask"].config.get("num_workers", None)):
        return int(threads)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def each(function: Callable[[Any], Result], items: Sequence[Any], *, threads: bool = True) -> Iterator[Result]:
    """`function` of each item, in order. Work that holds Python's lock is faster without `threads`."""
    if _is_light(items):
        return here(function, items, threads=threads)
    return iter(compute(defer(function, items), threads=threads))


def stream(function: Callable[[Any], Result], items: Sequence[Any]) -> Iterator[Result]:
    """As `each`, with only a few results in memory at once."""
    if _is_local(items):
        return here(function, items)
    size = 2 * slots()
    return chain.from_iterable(each(function, items[start : start + size]) for start in range(0, len(items), size))


def total(function: Callable[[Any], Result], items: Sequence[Any]) -> Result:
    """The sum of `function` over the items, added as a tree so that few results exist at once."""
    if _is_light(items):
        return reduce(add, here(function, items))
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


def here(function: Callable[[Any], Result], items: Sequence[Any], *, threads: bool = True) -> Iterator[Result]:
    """As `each`, but always in this process. The threads work ahead while the caller uses a result."""
    if len(items) == 1 or not threads:
        yield from map(function, items)
        return
    with _pool() as pool:
        started = (pool.submit(function, item) for item in items)
        waiting = deque(islice(started, _cores()))
        while waiting:
            waiting.extend(islice(started, 1))
            yield waiting.popleft().result()


@contextmanager
def _scheduling(threads: bool) -> Iterator[dict[str, Any]]:
    with _pool() as pool:
        scheduler = active_client() or (pool if threads else "synchronous")
        yield {"scheduler": scheduler, "optimize_graph": False, "traverse": False}


@contextmanager
def _pool() -> Iterator[ThreadPoolExecutor]:
    """The pool is ours, so that after a failure no task is still writing while scratch is cleared."""
    with one_blas_thread(), ThreadPoolExecutor(_cores()) as pool:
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


def _is_local(items: Sequence[Any]) -> bool:
    return not any(map(_is_delayed, items)) and (len(items) == 1 or active_client() is None)


def _is_light(items: Sequence[Any]) -> bool:
    return _is_local(items) and (len(items) <= FEW or isinstance(items[0], Block))

"""Handing work to Dask: to the scheduler that the user chose, and otherwise to one thread for each core."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial
from typing import Any

import dask
import dask.system
import numpy as np
from threadpoolctl import ThreadpoolController

THREADED = (None, "threads", "threading")
SERIAL = ("sync", "synchronous", "single-threaded")


def active_client() -> Any:
    """The `distributed.Client` that Dask would use, or None."""
    chosen = dask.config.get("scheduler", None)
    if chosen in ("dask.distributed", "distributed"):
        import distributed

        return distributed.get_client()
    return chosen if hasattr(chosen, "nthreads") else None


def runs_here() -> bool:
    """Whether tasks share this process's memory."""
    return dask.config.get("scheduler", None) in (*THREADED, *SERIAL)


def slots() -> int:
    """How many tasks run at once."""
    if client := active_client():
        return max(1, sum(client.nthreads().values()))
    return 1 if dask.config.get("scheduler", None) in SERIAL else _threads()


@contextmanager
def scheduled(*, here: bool = False) -> Iterator[dict[str, Any]]:
    """The options for one Dask call. Work on data that this process holds stays `here`, whatever cluster there is."""
    chosen = dask.config.get("scheduler", None)
    if chosen in SERIAL or dask.config.get("pool", None) or not (here or chosen in THREADED):
        yield {}
        return
    # Once glibc has freed a block this large, it reuses smaller ones instead of faulting in new pages for each chunk.
    np.empty(2**25 - 2**16, np.uint8)
    # Leaving our own pool waits for its tasks, so that after a failure none still writes while scratch is cleared.
    with one_blas_thread(), ThreadPoolExecutor(_threads()) as pool:
        yield {"scheduler": pool}


def compute(*collections: Any, here: bool = False) -> tuple[Any, ...]:
    if not any(map(dask.is_dask_collection, collections)):
        return collections
    with scheduled(here=here) as options:
        return dask.compute(*collections, traverse=False, **options)


def in_parallel[Result](function: Callable[[Any], Result], items: Sequence[Any], *, here: bool = False) -> list[Result]:
    return list(compute(*(dask.delayed(partial(function, item))() for item in items), here=here))


def one_blas_thread() -> AbstractContextManager[Any]:
    """Tasks already fill the cores, and small products only lose by threading."""
    return _thread_pools("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas")


@cache
def _thread_pools(with_scipy: bool) -> ThreadpoolController:
    """SciPy brings a BLAS of its own, so the search is repeated once it is loaded."""
    return ThreadpoolController()


def _threads() -> int:
    """Dask's count of cores obeys the process's affinity and the container's quota."""
    return int(dask.config.get("num_workers", None) or dask.system.CPU_COUNT)

"""Starting or joining a dask.distributed cluster, and checking that its workers can do the job."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import dask

import spectra
from spectra.core.errors import DataError, UsageError, listing
from spectra.core.memory import Budget
from spectra.core.scheduling import active_client
from spectra.io.discovery.paths import find_sources

CONNECT_SECONDS = 5
WORKER_WAIT_SECONDS = 20
LOOPBACK = "127.0.0.1"
DASK_SETTINGS = {
    "distributed.admin.large-graph-warning-threshold": "1GB",
    "distributed.worker.profile.enabled": False,
    "distributed.worker.memory.pause": False,  # a paused worker that has nothing to spill would never go on
    # Dask has glibc return every freed array to the system, so each task would fault its pages in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": 2**26,
    "distributed.nanny.pre-spawn-environ.MALLOC_MMAP_THRESHOLD_": 2**23,
}


@contextmanager
def cluster(workers: int | None, scheduler: str | None, budget: Budget) -> Iterator[None]:
    """Within this, tasks go to the cluster. With neither argument they run on threads."""
    if workers and scheduler:
        raise UsageError("Give --workers to start a cluster or --scheduler to join one, not both.")
    if not workers and not scheduler:
        yield
        return
    share = budget.for_each_worker(workers) if workers else None
    import distributed

    with ExitStack() as stack:
        # The run reports its own errors, and stays within its own memory limit.
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        stack.enter_context(dask.config.set(DASK_SETTINGS))
        if workers:
            address = stack.enter_context(
                distributed.LocalCluster(
                    n_workers=workers,
                    threads_per_worker=1,
                    memory_limit=share,
                    host=LOOPBACK,
                    dashboard_address=f"{LOOPBACK}:0",
                    worker_dashboard_address=f"{LOOPBACK}:0",
                    scheduler_kwargs={"dashboard": False},
                    silence_logs=logging.CRITICAL,
                )
            )
        try:
            client = stack.enter_context(distributed.Client(scheduler or address, timeout=CONNECT_SECONDS))
        except OSError, ValueError:
            raise UsageError(
                f"No scheduler answers at {scheduler}. Check the address, and that `dask scheduler` runs."
            ) from None
        try:
            client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
        except TimeoutError:
            raise UsageError(
                f"The scheduler at {scheduler} has no workers. Start some with `dask worker {scheduler}`."
            ) from None
        try:
            yield
        except distributed.KilledWorker, distributed.CancelledError, distributed.comm.CommClosedError:
            raise DataError(
                "The cluster lost its workers or its scheduler. Check their memory and logs, and run again."
            ) from None


def check_workers(inputs: Sequence[str]) -> None:
    """Before any work: every worker must run this release, and see the input."""
    client = active_client()
    if client is None:
        return
    paths = find_sources(inputs)[0]
    probes = paths[:: len(paths) // 8 + 1]

    def inspect() -> tuple[str, list[str]]:  # nested, so that it travels by value to a worker that lacks the package
        try:
            version = __import__("spectra").__version__
        except ImportError, AttributeError:
            version = "no release"
        return version, [path for path in probes if not os.access(path, os.R_OK)]

    for worker, (version, unseen) in client.run(inspect).items():
        if version != spectra.__version__:
            raise UsageError(
                f"The worker {worker} has {version} of spectra, but this is {spectra.__version__}. "
                "Install the same on all."
            )
        if unseen:
            raise DataError(
                f"The worker {worker} cannot see {listing(unseen, 2)}. "
                "Put the input on a disk that all share, at one path."
            )

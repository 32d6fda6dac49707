"""How much memory a run may use, and what follows from that."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psutil
from dask.utils import parse_bytes

from spectra.core.errors import UsageError
from spectra.core.graphs import CHUNK_CELLS
from spectra.core.scheduling import active_client, slots

PROCESS_BYTES = 330e6  # the interpreter and its libraries
WORKER_BYTES = 250e6  # the same for a worker, which needs fewer
SMALLEST_LIMIT = 400e6
COPIES_PER_TASK = 6  # of a float32 chunk: as read, converted, and through the stages
SURELY_FREE = 64e6
TASKS_PER_SLOT = 100  # in one pass. With more, chunks grow, so that the scheduler is not what a run waits for
LARGEST_CHUNK_CELLS = 2**25


@dataclass(frozen=True)
class Budget:
    limit: float | None = None  # in bytes; by default, half of what is free

    @classmethod
    def parse(cls, size: str | float | None) -> Budget:
        if size is None:
            return cls()
        with suppress(ValueError, OverflowError):
            if (limit := parse_bytes(str(size).replace(",", "."))) >= SMALLEST_LIMIT:
                return cls(limit)
        raise UsageError(f"'{size}' is not a memory limit that a run can keep. Give 400MB or more, such as 4GB.")

    @cached_property
    def total(self) -> float:
        return self.limit or max(_available() / 2, SMALLEST_LIMIT)

    def for_each_worker(self, workers: int) -> float:
        """The share of a local worker. One with too little would wait for ever for memory to come free."""
        needed = PROCESS_BYTES + workers * (WORKER_BYTES + SURELY_FREE)
        if self.total < needed:
            raise UsageError(
                f"--workers {workers} needs {needed / 1e9:.2f}GB, but the memory limit is {self.total / 1e9:.2f}GB. "
                "Raise --memory-limit, or use fewer workers or none."
            )
        return (self.total - PROCESS_BYTES) / workers

    def chunk_cells(self, cells: int, least: int = CHUNK_CELLS) -> int:
        """The size of a chunk, for data of so many cells."""
        wanted = max(least, min(cells // (TASKS_PER_SLOT * slots()), LARGEST_CHUNK_CELLS) if active_client() else 0)
        spare = worker_memory() if self.limit is None else None
        return int(min(wanted, (spare or self._for_data) / 3 / (4 * COPIES_PER_TASK * slots())))

    def holds(self, size: float) -> bool:
        """Whether `size` bytes may stay in memory beside the running tasks."""
        return size < SURELY_FREE / 2 or size < self._for_data * 2 / 3

    def limit_for(self, size: float) -> float:
        """A limit that would hold `size` bytes."""
        return 1.5 * size + PROCESS_BYTES + 1e8

    @property
    def _for_data(self) -> float:
        """What is left once every process has its libraries."""
        workers = len(client.nthreads()) if (client := active_client()) and self.limit else 0
        return max(self.total - PROCESS_BYTES - workers * WORKER_BYTES, SURELY_FREE)


def worker_memory() -> float | None:
    """Of all the cluster's workers together, if there is one and they have limits."""
    client = active_client()
    limits = [worker["memory_limit"] for worker in client.scheduler_info(-1)["workers"].values()] if client else []
    return sum(limits) if limits and all(limits) else None


def _available() -> float:
    """Free memory, or the limit of the container or batch job if that is less."""
    limits = [float(psutil.virtual_memory().available)]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text(encoding="ascii").splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            for folder in (group, *group.parents):
                for file in (folder / "memory.max", "memory" / folder / "memory.limit_in_bytes"):
                    with suppress(OSError, ValueError):
                        limits.append(float(("/sys/fs/cgroup" / file).read_text(encoding="ascii")))
    return min(limits)

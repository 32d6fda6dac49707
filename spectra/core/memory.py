"""How much memory a run may use, and what follows from that."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from spectra.core import tasks
from spectra.core.blocks import BLOCK_CELLS, MEMORY_CELLS
from spectra.core.errors import UsageError

PROCESS_BYTES = 330e6  # the interpreter and its libraries
SMALLEST_LIMIT = 400e6
COPIES_PER_TASK = 6  # of a float32 block: as read, converted, and through the stages
BYTES_PER_SAMPLE = 350  # scores, diagnostics and labels
SURELY_FREE = 64e6


@dataclass(frozen=True)
class Budget:
    limit: float | None = None  # in bytes; by default, half of what is free

    @classmethod
    def parse(cls, size: str | float | None) -> "Budget":
        if size is None:
            return cls()
        found = re.fullmatch(r"\s*([\d.]+(?:e\+?\d+)?)\s*(?:([kmgt])(i)?)?b?\s*", str(size).replace(",", "."), re.I)
        with suppress(ValueError):
            if found:
                limit = float(found[1]) * (1024 if found[3] else 1000) ** " kmgt".index((found[2] or " ").lower())
                if limit >= SMALLEST_LIMIT:
                    return cls(limit)
        raise UsageError(f"'{size}' is not a memory limit that a run can keep. Give 400MB or more, such as 4GB.")

    @cached_property
    def total(self) -> float:
        return self.limit or max(_available() / 2, SMALLEST_LIMIT)

    @property
    def _for_data(self) -> float:
        """What is left once every process has its libraries."""
        workers = len(client.nthreads()) if (client := tasks.active_client()) else 0
        return max(self.total - PROCESS_BYTES * (1 + workers / 2), SURELY_FREE)

    def block_cells(self, wanted: int = BLOCK_CELLS) -> int:
        if self.limit is None and wanted <= BLOCK_CELLS:
            return wanted
        return int(min(wanted, self._for_data / 3 / (4 * COPIES_PER_TASK * tasks.slots())))

    def holds(self, size: float, samples: int = 0) -> bool:
        """Whether `size` bytes may stay in memory beside the running tasks."""
        size += BYTES_PER_SAMPLE * samples
        return size < SURELY_FREE / 2 or size < self._for_data * 2 / 3

    def holds_whole(self, samples: int, channels: int) -> bool:
        """Whether the data may be one array, which validation and the analyses copy several times."""
        return samples * channels <= MEMORY_CELLS and self.holds(4 * 8 * samples * channels)


def _available() -> float:
    """Free memory, or the limit of the container or batch job if that is less."""
    import psutil

    limits = [float(psutil.virtual_memory().available)]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text(encoding="ascii").splitlines():
            group = Path(line.split(":", 2)[2].lstrip("/"))
            for folder in (group, *group.parents):
                for file in (folder / "memory.max", "memory" / folder / "memory.limit_in_bytes"):
                    with suppress(OSError, ValueError):
                        limits.append(float(("/sys/fs/cgroup" / file).read_text(encoding="ascii")))
    return min(limits)

"""Keeping chunks between passes: in memory if they fit, on scratch if they are dear to make, or else not at all."""

import os
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from secrets import token_hex
from typing import Any, Self

import dask
import psutil
import xarray as xr
from platformdirs import user_cache_path

from spectra.core.chunk import Chunk
from spectra.core.engine import in_memory, is_lazy, summed, total
from spectra.core.errors import UsageError
from spectra.core.graphs import CHUNK_CELLS, RESULT_ROWS, Cost, boxed, for_each_chunk, is_dask
from spectra.core.labelled import FLAG, unpacked, without_cells
from spectra.core.memory import Budget, worker_memory
from spectra.core.moments import Moments
from spectra.core.scheduling import active_client, compute, scheduled
from spectra.core.spill import spilled, writing_to

SMALL_BYTES = 2**25  # up to this size, data simply become NumPy arrays
WORKER_SHARE = 0.45  # of a remote worker's memory; Dask starts to spill at 0.6
VALUES = "spectra_values"


class Store:
    """Use it as a context, which clears its scratch. Anything that costs `least` or more to make is worth memory."""

    def __init__(self, budget: Budget | None = None, parent: Path | None = None, least: Cost = Cost.MEDIUM) -> None:
        self.budget, self.parent, self.least = budget or Budget(), parent, least
        self.held = 0  # bytes in memory
        self.folder: Path | None = None

    def keep[Labelled: (xr.DataArray, xr.Dataset)](
        self, data: Labelled, cost: Cost = Cost.HIGH, name: str = ""
    ) -> Labelled:
        """The same data, quicker to read again. Only what has a `name` can be found by a resumed run."""
        return self._keep(data, cost, name, None)[0]

    def keep_measured(
        self, data: xr.DataArray, measure: Callable[[Chunk], Moments], name: str = ""
    ) -> tuple[xr.DataArray, Moments]:
        """As `keep`, less the cells beside the values, with the moments from the same pass."""
        lean = without_cells(data)
        if not is_lazy(data):
            return lean, total(data, measure)
        return self._keep(lean, Cost.of(data.data), name, for_each_chunk(unpacked(data), measure))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)

    def must_spill(self, name: str) -> bool:
        return False

    def subfolder(self, name: str, sizes: tuple[int, ...]) -> Path:
        """Where the chunks of one array go."""
        self.folder = self.folder or self.make_folder(f".spectra.{token_hex(4)}.scratch")
        return self.folder / token_hex(8)

    def make_folder(self, name: str, beside: Path | None = None) -> Path:
        """In the folder that the user named, or else in the first usual place that is no RAM disk."""
        usual = (place for place in (beside, user_cache_path("spectra")) if place and not _is_ram_disk(place))
        parent = self.parent or next(usual, None)
        if parent is None:
            raise UsageError("The data do not fit in memory, and no scratch disk was found. Pass --scratch.")
        folder = parent.resolve() / name
        with writing_to(folder):
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        return folder

    def _keep[Labelled: (xr.DataArray, xr.Dataset)](
        self, data: Labelled, cost: Cost, name: str, measures: Any
    ) -> tuple[Labelled, Any]:
        dataset = data.to_dataset(name=VALUES) if isinstance(data, xr.DataArray) else data
        # Labels are left as they are, since lazy ones cost next to nothing to make.
        arrays = {
            key: one.data
            for key, one in dataset.variables.items()
            if is_dask(one.data) and (key in dataset.data_vars or FLAG in one.attrs or one.ndim == 2)
        }
        arrays, moments = self._place(arrays, cost, name, measures) if arrays else (arrays, None)
        changed = {key: dataset.variables[key].copy(deep=False, data=array) for key, array in arrays.items()}
        dataset = dataset.assign_coords({key: one for key, one in changed.items() if key in dataset.coords})
        dataset = dataset.assign({key: one for key, one in changed.items() if key in dataset.data_vars})
        if isinstance(data, xr.DataArray):
            return dataset[VALUES].rename(data.name), moments
        return dataset, moments

    def _place(self, arrays: dict[Any, Any], cost: Cost, name: str, measures: Any) -> tuple[dict[Any, Any], Any]:
        size = sum(array.nbytes for array in arrays.values())
        sums = boxed(None) if measures is None else summed(measures)
        small = size <= SMALL_BYTES or (size <= 4 * SMALL_BYTES and self.budget.holds(self.held + 4 * size))
        if small and not self.must_spill(name):
            *computed, moments = in_memory({**arrays, None: sums}).values()
            return dict(zip(arrays, computed, strict=True)), moments.item()
        if measures is None and cost == Cost.HIGH:
            arrays = _coarser(arrays, size)
        fits = self._fits(self.held + size)
        if self.must_spill(name) or (cost == Cost.HIGH and not fits):
            folder = self.subfolder(name, next(iter(arrays.values())).chunks[0])
            if _is_shared(folder.parent):
                return spilled(arrays, measures, folder)
            fits = True  # Dask spills to the workers' own disks
        if fits and cost >= self.least:
            self.held += size
            with scheduled() as options:
                *persisted, sums = dask.persist(*arrays.values(), sums, **options)
            arrays = dict(zip(arrays, persisted, strict=True))
        return arrays, compute(sums)[0].item()

    def _fits(self, size: float) -> bool:
        remote = worker_memory() if self.budget.limit is None else None
        return size < WORKER_SHARE * remote if remote else self.budget.holds(size)


def _coarser(arrays: dict[Any, Any], size: float) -> dict[Any, Any]:
    """A chunk of scores is far smaller than the chunk of spectra that it came from, so several are joined."""
    sizes = next(iter(arrays.values())).chunks[0]
    step = max(int(min(RESULT_ROWS / max(sizes), 4 * CHUNK_CELLS * len(sizes) / size)), 1)
    joined = tuple(sum(sizes[first : first + step]) for first in range(0, len(sizes), step))
    return {key: array.rechunk({0: joined}) for key, array in arrays.items()}


def _is_shared(folder: Path) -> bool:
    client = active_client()
    with suppress(OSError):  # a worker was lost meanwhile
        return not client or all(client.run(os.path.isdir, str(folder)).values())
    return True


def _is_ram_disk(path: Path) -> bool:
    mounts = [disk for disk in psutil.disk_partitions(all=True) if path.is_relative_to(disk.mountpoint)]
    return bool(mounts) and max(reversed(mounts), key=lambda disk: len(disk.mountpoint)).fstype in ("tmpfs", "ramfs")

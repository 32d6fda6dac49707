"""Rows of an HDF5 or Zarr array, read on demand. Only a path travels to a worker, never an open file."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, Self

import numpy as np

from spectra.core.arrays import Array
from spectra.core.errors import DataError

SHUFFLE, DEFLATE = 2, 1  # HDF5's filter numbers


@contextmanager
def open_root(path: str) -> Iterator[Any]:
    if Path(path).is_dir():
        import zarr

        root = zarr.open(path, mode="r")
        yield _LoneArray(data=root) if hasattr(root, "shape") else root
    else:
        import h5py

        with h5py.File(path, "r") as file:
            yield file


class _LoneArray(dict[str, Any]):
    """Stands for the group that a bare Zarr array lacks."""

    attrs: Any = {}

    def __missing__(self, name: str) -> Any:
        if name != "/data":
            raise KeyError(name)
        return self["data"]


@dataclass(frozen=True)
class StoredArray:
    """A stack or a map, seen as (spectrum, channel)."""

    path: str
    name: str
    layout: tuple[int, ...]
    dtype: np.dtype
    chunk_rows: int  # spectra that must be unpacked together
    offset: int | None  # of the bytes in the file, if they lie there as in memory
    channels_first: bool  # as stored; `layout` has them last either way

    @classmethod
    def of(cls, path: str, name: str, dataset: Any, channels_first: bool = False) -> Self:
        layout = (*dataset.shape[1:], dataset.shape[0]) if channels_first else dataset.shape
        chunk_rows = dataset.chunks[channels_first] * prod(layout[1:-1]) if dataset.chunks else 1
        plain = hasattr(dataset, "id") and Path(dataset.file.filename) == Path(path) and dataset.id.get_storage_size()
        offset = dataset.id.get_offset() if plain and not channels_first else None
        return cls(str(Path(path).resolve()), name, layout, dataset.dtype, chunk_rows, offset, channels_first)

    @property
    def shape(self) -> tuple[int, int]:
        return prod(self.layout[:-1]), self.layout[-1]

    def __getitem__(self, rows: Array) -> Array:
        """`rows` ascend. Each run of nearby rows is one read."""
        gap = max(self.chunk_rows, 64)
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > gap) + 1)
        try:
            parts = [self._run(run) for run in runs]
        except (OSError, RuntimeError, ValueError, zlib.error) as error:
            raise DataError(f"{self.path}: its spectra cannot be read ({error}). Copy or export it again.") from None
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _run(self, rows: Array) -> Array:
        start, stop = int(rows[0]), int(rows[-1]) + 1
        channels = self.layout[-1]
        if self.offset is not None:  # h5py's lock would let one thread read at a time
            first = self.offset + start * channels * self.dtype.itemsize
            span = np.fromfile(self.path, self.dtype, (stop - start) * channels, offset=first)
            span = span.reshape(stop - start, channels)
        else:
            across = prod(self.layout[1:-1])
            with open_root(self.path) as root:
                dataset, low, high = root[self.name], start // across, -(-stop // across)
                slab = np.moveaxis(dataset[:, low:high], 0, -1) if self.channels_first else _slab(dataset, low, high)
            span = slab.reshape(-1, channels)[start % across :][: stop - start]
        return span if len(rows) == len(span) else span[rows - start]


def _slab(dataset: Any, start: int, stop: int) -> Array:
    """dataset[start:stop]. Deflated chunks are unpacked here, where threads can do so side by side."""
    plist = dataset.id.get_create_plist() if hasattr(dataset, "id") else None
    filters = [plist.get_filter(i)[0] for i in range(plist.get_nfilters())] if plist else []
    if filters not in ([DEFLATE], [SHUFFLE, DEFLATE]):
        return np.asarray(dataset[start:stop])
    chunk, dtype = dataset.chunks, dataset.dtype
    first = start - start % chunk[0]
    out = np.empty((stop - start, *dataset.shape[1:]), dtype)
    for corner in product(*map(range, (first, 0, 0), (stop, *dataset.shape[1:]), chunk)):
        low, high = max(corner[0], start), min(corner[0] + chunk[0], stop)
        across = tuple(slice(at, at + size) for at, size in zip(corner[1:], chunk[1:], strict=True))
        target = out[(slice(low - start, high - start), *across)]
        try:
            skipped_filters, packed = dataset.id.read_direct_chunk(corner)
        except (OSError, RuntimeError):  # never written, so it holds the fill value
            skipped_filters = True
        if skipped_filters:
            target[...] = dataset[(slice(low, high), *across)]
            continue
        data = np.frombuffer(zlib.decompress(packed, bufsize=prod(chunk) * dtype.itemsize), np.uint8)
        if SHUFFLE in filters:
            data = np.stack(list(data.reshape(dtype.itemsize, -1)), axis=1)
        values = data.view(dtype).reshape(chunk)[low - corner[0] :]
        target[...] = values[tuple(map(slice, target.shape))]
    return out

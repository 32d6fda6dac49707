"""Rows of an HDF5 or Zarr array, read on demand. Only a path travels to a worker, never an open file."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple, Self

import h5py
import numpy as np
from isal import isal_zlib

from spectra.core.arrays import Array
from spectra.core.errors import DataError
from spectra.io.damage import as_damage
from spectra.io.record import OnDisk

SHUFFLE, DEFLATE = 2, 1  # HDF5's filter numbers
SKIPPED_BYTES = 2**15  # cost less to read than to pass over
READ_BYTES = 2**22  # at a time, where only some of their rows are wanted
SMALL_CHUNK_BYTES = 2**12  # below which the loop over the chunks costs more than unpacking them
INFLATE_FAULT: Any = isal_zlib.error
# h5py and Zarr report bad bytes as the nearest built-in exception.
LIBRARY_FAULTS = (OSError, RuntimeError, KeyError, ValueError, TypeError, zlib.error, INFLATE_FAULT)


@contextmanager
def open_root(path: str) -> Iterator[Any]:
    if Path(path).is_dir():
        import zarr

        with as_damage("structure", *LIBRARY_FAULTS):
            root = zarr.open(path, mode="r")
        yield _LoneArray(data=root) if hasattr(root, "shape") else root
    else:
        import hdf5plugin  # noqa: F401  (registers the filters that detectors write)

        with as_damage("structure", *LIBRARY_FAULTS):
            try:
                file = h5py.File(path, "r")
            except BlockingIOError:
                raise DataError("it is locked by a program that is writing it. Wait for that, or close it") from None
        with file:
            yield file


class _LoneArray(dict[str, Any]):
    """Stands for the group that a bare Zarr array lacks."""

    attrs: Any = {}

    def __missing__(self, name: str) -> Any:
        if name != "/data":
            raise KeyError(name)
        return self["data"]


class Packing(NamedTuple):
    """How stored numbers become values."""

    scale: float = 1
    offset: float = 0
    marks: tuple[float, ...] = ()  # stand for "no value"

    def unpack(self, stored: Array) -> Array:
        if self == PLAIN:
            return stored
        values = np.array(stored, np.result_type(stored.dtype, np.float32) if self.scale == 1 else float)
        values[np.isin(stored, self.marks)] = np.nan
        return values * self.scale + self.offset


PLAIN = Packing()


class Elements(NamedTuple):
    """The elements of a detector that make one signal. Several are summed."""

    dimension: int
    start: int
    stop: int


@dataclass(frozen=True)
class StoredArray(OnDisk):
    """A stack or a map, seen as (spectrum, channel)."""

    path: str
    name: str
    layout: tuple[int, ...]  # the stack's or map's shape, and then the channels
    order: tuple[int, ...]  # the stored dimension that each of those is
    stored_type: np.dtype
    chunk_rows: int  # spectra that must be unpacked together
    offset: int | None  # of the bytes in the file, if they lie there as in memory
    elements: Elements | None
    packing: Packing

    @classmethod
    def of(
        cls,
        path: str,
        name: str,
        dataset: Any,
        channel: int = -1,
        elements: Elements | None = None,
        packing: Packing = PLAIN,
    ) -> Self:
        """`channel` is the stored dimension of the channels."""
        stored = tuple(range(len(dataset.shape)))
        apart = (stored[channel], elements.dimension if elements else None)
        order = (*(place for place in stored if place not in apart), stored[channel])
        layout = tuple(dataset.shape[place] for place in order)
        chunk_rows = dataset.chunks[order[0]] * prod(layout[1:-1]) if dataset.chunks else 1
        plain = hasattr(dataset, "id") and Path(dataset.file.filename) == Path(path) and dataset.id.get_storage_size()
        offset = dataset.id.get_offset() if plain and order == stored else None
        return cls(str(Path(path).resolve()), name, layout, order, dataset.dtype, chunk_rows, offset, elements, packing)

    @property
    def dtype(self) -> np.dtype:
        return self._values(np.empty((0,) * (len(self.order) + bool(self.elements)), self.stored_type)).dtype

    @property
    def shape(self) -> tuple[int, int]:
        return prod(self.layout[:-1]), self.layout[-1]

    def __getitem__(self, rows: Array) -> Array:
        """`rows` ascend."""
        runs = [rows] if rows[-1] - rows[0] < len(rows) else self._nearby(rows)
        try:
            parts = list(map(self._run, runs)) if self.offset is None else self._plain_runs(runs, self.offset)
        except DataError as error:
            raise DataError(f"{self.path}: {error}. Copy or export it again.") from error
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def _nearby(self, rows: Array) -> list[Array]:
        """Runs of rows that are best read as one. Rows from all over an array must not bring all of it into memory."""
        row_bytes = self.layout[-1] * self.stored_type.itemsize
        gap = max(self.chunk_rows, 64) if self.offset is None else SKIPPED_BYTES // row_bytes + 1
        longest = max(READ_BYTES // (self.chunk_rows * row_bytes), 1) * self.chunk_rows
        windows = (rows - rows[0] // self.chunk_rows * self.chunk_rows) // longest
        return np.split(rows, np.flatnonzero((np.diff(rows) > gap) | (np.diff(windows) > 0)) + 1)

    def _plain_runs(self, runs: list[Array], offset: int) -> list[Array]:
        """Straight from the file, since h5py's lock would let one thread read at a time."""
        parts = []
        with as_damage("spectra", OSError, OverflowError), open(self.path, "rb") as file:
            for rows in runs:
                span = np.empty((rows[-1] + 1 - rows[0], self.layout[-1]), self.stored_type)
                file.seek(offset + int(rows[0]) * span[0].nbytes)
                if file.readinto(span.data) < span.nbytes:
                    raise OSError("the file ends too soon")
                parts.append(self.packing.unpack(_chosen(span, rows)))
        return parts

    def _run(self, rows: Array) -> Array:
        start, stop, across = int(rows[0]), int(rows[-1]) + 1, prod(self.layout[1:-1])
        slab = self._values(self._stored(start // across, -(-stop // across)))
        return _chosen(slab.reshape(-1, self.layout[-1])[start % across :][: stop - start], rows)

    def _stored(self, low: int, high: int) -> Array:
        """These places along the stack, or these lines of the map."""
        index = [slice(None)] * (len(self.order) + bool(self.elements))
        index[self.order[0]] = slice(low, high)
        if self.elements:
            index[self.elements.dimension] = slice(self.elements.start, self.elements.stop)
        with open_root(self.path) as root, as_damage("spectra", *LIBRARY_FAULTS):
            return _slab(root[self.name], index)

    def _values(self, stored: Array) -> Array:
        """Unpacked, and with the dimensions of `layout`."""
        values = self.packing.unpack(stored)
        if not self.elements:
            return values.transpose(self.order)
        values = values.transpose(self.elements.dimension, *self.order)
        alone = self.elements.stop - self.elements.start == 1
        return values.sum(axis=0, dtype=np.result_type(values.dtype, np.uint8 if alone else np.int32))


@dataclass(frozen=True)
class Summed(OnDisk):
    """The sum of arrays of one shape."""

    parts: tuple[Any, ...]

    @property
    def shape(self) -> tuple[int, int]:
        return self.parts[0].shape

    @property
    def dtype(self) -> np.dtype:
        return np.result_type(np.int32, *(part.dtype for part in self.parts))

    @property
    def chunk_rows(self) -> int:
        return self.parts[0].chunk_rows

    def __getitem__(self, rows: Array) -> Array:
        return sum((part[rows] for part in self.parts[1:]), self.parts[0][rows].astype(self.dtype))


def _chosen(span: Array, rows: Array) -> Array:
    return span if len(rows) == len(span) else span[rows - rows[0]]


def _slab(dataset: Any, index: list[slice]) -> Array:
    """dataset[index]. Deflated chunks are unpacked here, where threads can do so side by side."""
    plist = dataset.id.get_create_plist() if hasattr(dataset, "id") else None
    filters = [plist.get_filter(i)[0] for i in range(plist.get_nfilters())] if plist else []
    shape, dtype = dataset.chunks, dataset.dtype
    if filters not in ([DEFLATE], [SHUFFLE, DEFLATE]) or prod(shape) * dtype.itemsize < SMALL_CHUNK_BYTES:
        return np.asarray(dataset[tuple(index)])
    spans = [range(size)[part] for size, part in zip(dataset.shape, index, strict=True)]
    out = np.empty(list(map(len, spans)), dtype)
    for overlaps in product(*map(_overlaps, spans, shape, strict=True)):
        corner, in_dataset, in_chunk, in_out = zip(*overlaps, strict=True)
        try:
            skipped_filters, packed = dataset.id.read_direct_chunk(corner)
        except OSError, RuntimeError:  # never written, so it holds the fill value
            skipped_filters = True
        if skipped_filters:
            out[in_out] = dataset[in_dataset]
            continue
        data = np.frombuffer(isal_zlib.decompress(packed, bufsize=prod(shape) * dtype.itemsize), np.uint8)
        if SHUFFLE in filters:
            data = np.stack(list(data.reshape(dtype.itemsize, -1)), axis=1)
        out[in_out] = data.view(dtype).reshape(shape)[in_chunk]
    return out


def _overlaps(span: range, size: int) -> Iterator[tuple[int, slice, slice, slice]]:
    """Along one dimension, where each chunk starts, and what it shares: in the dataset, in itself and in `span`."""
    for start in range(span.start - span.start % size, span.stop, size):
        low, high = max(start, span.start), min(start + size, span.stop)
        yield start, slice(low, high), slice(low - start, high - start), slice(low - span.start, high - span.start)

"""Labelled samples whose values load on demand."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from math import prod
from operator import call
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from spectra.core.arrays import EVERYTHING, Array, Selection
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk, cached_rows
from spectra.core.engine import gathered, is_lazy, mapped
from spectra.core.errors import counted
from spectra.core.graphs import CHUNK_CELLS, RESULT_ROWS, Cost, even_sizes, from_parts, is_dask, runs
from spectra.core.inputs import working_type
from spectra.core.labelled import packed, unpacked
from spectra.core.memory import Budget
from spectra.core.places import is_cube
from spectra.core.scheduling import in_parallel, runs_here, slots
from spectra.io.combine.common_axis import regrid
from spectra.io.combine.names import Derived, selected
from spectra.io.discovery.batch import HELD_COPIES, in_full
from spectra.io.formats.arrays.stored import StoredArray
from spectra.io.record import OnDisk, Record

HELD_CELLS = 2**25
PIECE_CELLS = 2**20
COPIES = 4  # that the stages make of data in memory


@dataclass(frozen=True, eq=False)
class Layer:
    """Where one signal of each sample is: in which of the rows that the `records` hold, one below another."""

    records: Sequence[Record]
    starts: Array  # the first row of each record
    rows: pd.Index  # a range takes no memory
    axis: Axis

    def owners(self, rows: Any) -> Array:
        return np.searchsorted(self.starts, rows, "right") - 1

    def subset(self, selection: Selection) -> Layer:
        """Without the records that it no longer needs, since it may be sent to a worker."""
        rows = selected(self.rows, selection)
        first, last = self.owners([rows.min(), rows.max()])
        return Layer(self.records[first : last + 1], self.starts[first : last + 1], rows, self.axis)

    def as_stored(self, dtype: np.dtype) -> Array | None:
        """The rows straight from their file, where nothing has to be joined, converted or resampled."""
        record, *others = self.records
        if others or record.values.dtype != dtype or not isinstance(record.values, OnDisk):
            return None
        rows = selected(self.rows).to_numpy() - self.starts[0]
        return np.ascontiguousarray(_rows_of(record.values, rows)) if record.axis.same_as(self.axis) else None

    def load(self, out: Array, cells: dict[str, Array]) -> None:
        every = selected(self.rows).to_numpy()
        owners = self.owners(every)
        if all(self._is_one_ready_row(self.records[owner]) for owner in owners):  # as in a folder of spectra
            np.concatenate([self.records[owner].values for owner in owners], out=out, casting="unsafe")
            return
        for start, stop in pairwise([0, *(np.flatnonzero(np.diff(owners)) + 1).tolist(), len(every)]):
            record, rows = in_full(self.records[owners[start]]), every[start:stop] - self.starts[owners[start]]
            # A plain file is read in pieces, which are converted while they are in cache.
            pieces = (
                cached_rows(out[start:stop], fewest=PIECE_CELLS // out.shape[1] + 1)
                if _is_plain_file(record.values)
                else [EVERYTHING]
            )
            for piece in pieces:
                _put(record.axis, self.axis, _rows_of(record.values, rows[piece]), out[start:stop][piece])
            for name, stored in record.cells.items():
                if name not in cells:
                    cells[name] = np.full(out.shape, False if stored.dtype == bool else np.nan)
                cells[name][start:stop] = stored[rows]

    def _is_one_ready_row(self, record: Record) -> bool:
        values = record.values
        return isinstance(values, np.ndarray) and len(values) == 1 and record.axis is self.axis and not record.cells


@dataclass(frozen=True, eq=False)
class Measurements:
    """`labels` has everything but the values. Several signals lie side by side, one layer each."""

    layers: Sequence[Layer]
    labels: Chunk
    dtype: np.dtype
    must_be_finite: bool = False
    signals: Sequence[str] = ()
    formats: Sequence[str] = ()
    paths: Sequence[str] = ()  # with the files that they link to
    notes: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def size(self) -> int:
        return len(self) * len(self.labels.axis)

    def subset(self, selection: Selection) -> Self:
        return replace(
            self, layers=[layer.subset(selection) for layer in self.layers], labels=self.labels.rows(selection)
        )

    def as_floats(self, dtype: np.dtype | None = None) -> Self:
        """For computing: counts become floats as they load, and gaps in a spectrum are refused."""
        must_be_finite = self.dtype.kind == "f" and self.labels.axis.is_spectral
        dtype = dtype or working_type(self.dtype, self.size)
        return replace(self._exposed(), dtype=dtype, must_be_finite=must_be_finite)

    def _exposed(self) -> Self:
        """Without the pixels that had no beam or no live time, as after a scan that was broken off."""
        labels = self.labels.coords
        name = next((name for name in ("exposure", "live_time") if name in labels), None)
        if not name or not is_cube(labels) or np.asarray(labels[name][:1]).dtype == object:
            return self
        exposed = np.asarray(labels[name]) > 0
        if exposed.all() or not exposed.any():
            return self
        self.notes.append(f"Left out {counted(np.count_nonzero(~exposed), 'pixel')} with no {name.replace('_', ' ')}.")
        return self.subset(exposed)

    def hold_packed(self, budget: Budget) -> None:
        """Unpack files once, if they fit in memory. A run often draws rows from all over, which unpacks them all."""
        records = [record for layer in self.layers for record in layer.records if _is_packed(record.values)]
        size = sum(prod(record.values.shape) * max(record.values.dtype.itemsize, 4) for record in records)
        if not runs_here() or not budget.holds(HELD_COPIES * size):
            return
        tasks = []
        for record in records:
            stored, record.values = record.values, np.empty(record.values.shape, record.values.dtype)
            together = getattr(stored, "chunk_rows", 1)
            step = together * max(CHUNK_CELLS // (together * stored.shape[1]), 1)
            tasks += [partial(_unpack, stored, record.values, low, step) for low in range(0, stored.shape[0], step)]
        in_parallel(call, tasks)

    def array(self, budget: Budget) -> xr.DataArray:
        """In memory if they are a table, or few, or read already and not too many. Otherwise lazy."""
        values = self.layers[0].records[0].values
        if is_dask(values):
            return self._from_dask(values)
        held = isinstance(values, np.ndarray) and self.size <= HELD_CELLS and budget.holds(COPIES * 8 * self.size)
        if held or self.size <= CHUNK_CELLS or self.labels.axis.is_table:
            cells: dict[str, Array] = {}
            return self._labelled(_load(self.layers, self.dtype, cells), cells)
        sizes = np.diff(self._bounds(budget)).tolist()
        cost = Cost.LOW if isinstance(values, np.ndarray) or _is_plain_file(values) else Cost.HIGH
        return self._labelled(from_parts(self._loaders(runs(sizes)), sizes, self._example(), cost.label("read")))

    def take(self, rows: Array) -> xr.DataArray:
        """These rows in memory, without reading the others. They ascend."""
        chosen, values = self.subset(rows), self.layers[0].records[0].values
        if is_dask(values):
            return packed(gathered(chosen._from_dask(values)))
        loaders = chosen._loaders(runs(even_sizes(len(rows), len(rows) // slots() + 1)))
        return chosen._labelled(np.concatenate(in_parallel(call, loaders, here=True)))

    def _loaders(self, selections: Iterable[Selection]) -> list[Callable[[], Array]]:
        return [partial(_load, [layer.subset(rows) for layer in self.layers], self.dtype, {}) for rows in selections]

    def _bounds(self, budget: Budget) -> list[int]:
        """Of the chunks. Stored ones are kept whole, so that none is unpacked twice."""
        layer, width = self.layers[0], len(self.labels.axis)
        stored = getattr(layer.records[0].values, "chunk_rows", 1)
        rows = max(budget.chunk_cells(self.size, max(stored * width, CHUNK_CELLS)) // width, 1)
        if stored == 1 or not layer.rows.is_monotonic_increasing:
            return np.cumsum([0, *even_sizes(len(self), rows, slots())]).tolist()
        ends = [*layer.starts[1:], layer.rows[-1] + 1]
        edges = [np.arange(*run, rows // stored * stored or rows) for run in zip(layer.starts, ends, strict=True)]
        return np.unique([*selected(layer.rows).searchsorted(np.concatenate(edges)), len(self)]).tolist()

    def _example(self) -> Array:
        return np.empty((0, len(self.labels.axis)), self.dtype)

    def _from_dask(self, values: Any) -> xr.DataArray:
        [layer] = self.layers
        values = values if len(self) == len(values) else values[layer.rows.to_numpy()]
        if not layer.records[0].axis.same_as(layer.axis):
            resampled = partial(_resampled, layer.records[0].axis, layer.axis, self.dtype)
            values = values.map_blocks(resampled, chunks=(values.chunks[0], len(layer.axis)), meta=self._example())
        return self._labelled(values.astype(self.dtype))

    def _labelled(self, values: Any, cells: dict[str, Array] | None = None) -> xr.DataArray:
        arrays = self.labels.having(values=values, cells=cells or {}).arrays()
        for place, label in arrays.items():
            if isinstance(label, Derived) and is_dask(values):
                sizes = values.chunks[0] if place == ("coords", "sample") else even_sizes(len(self), RESULT_ROWS)
                loaders = [partial(np.asarray, label[run]) for run in runs(sizes)]
                arrays[place] = from_parts(loaders, sizes, np.asarray(label[:1]), Cost.LOW.label("label"))
            elif isinstance(label, Derived):
                arrays[place] = np.asarray(label)
        data = packed(self.labels.with_arrays(arrays))
        if self.must_be_finite and not is_lazy(data):
            unpacked(data).require_finite()
        return mapped(data, _finite) if self.must_be_finite and is_lazy(data) else data


def _load(layers: Sequence[Layer], dtype: np.dtype, cells: dict[str, Array]) -> Array:
    if len(layers) == 1 and (whole := layers[0].as_stored(dtype)) is not None:
        return whole
    widths = [len(layer.axis) for layer in layers]
    values = np.empty((len(layers[0].rows), sum(widths)), dtype)
    for layer, columns in zip(layers, runs(widths), strict=True):
        layer.load(values[:, columns], cells)
    return values


def with_all_labels(labels: Chunk) -> Chunk:
    return labels.with_arrays({place: np.asarray(array) for place, array in labels.arrays().items()})


def _finite(chunk: Chunk) -> Chunk:
    chunk.require_finite()
    return chunk.having(values=chunk.values[:])


def _is_plain_file(values: Any) -> bool:
    return isinstance(values, StoredArray) and values.offset is not None


def _is_packed(values: Any) -> bool:
    return isinstance(values, OnDisk) and not _is_plain_file(values)


def _unpack(stored: Any, out: Array, start: int, count: int) -> None:
    out[start : start + count] = stored[np.arange(start, min(start + count, len(out)))]


def _rows_of(values: Any, rows: Array) -> Array:
    if not (np.diff(rows) > 0).all():  # pairing has reordered them, and files are read in order
        return values[np.sort(rows)][np.argsort(np.argsort(rows))]
    is_run = isinstance(values, np.ndarray) and rows[-1] - rows[0] < len(rows)
    return values[rows[0] : rows[-1] + 1] if is_run else values[rows]


def _put(own: Axis, target: Axis, values: Array, out: Array) -> None:
    if own.same_as(target):
        out[:] = values
    else:
        regrid(np.asarray(values), own, target, out)


def _resampled(own: Axis, target: Axis, dtype: np.dtype, values: Array) -> Array:
    regrid(values, own, target, out := np.empty((len(values), len(target)), dtype))
    return out

"""Labelled samples whose values load on demand."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from spectra.core.arrays import EVERYTHING, Array, Selection
from spectra.core.axis import Axis
from spectra.core.block import Block
from spectra.core.blocks import BLOCK_CELLS, Blocks, even_bounds
from spectra.core.labelled import working_type
from spectra.core.memory import Budget
from spectra.io.combine.common_axis import regrid
from spectra.io.discovery.batch import in_full


class Layer(NamedTuple):
    """Where one signal of each sample is: in which `Record`, and in which of its rows."""

    records: Array
    rows: Array
    axis: Axis

    def shelved(self) -> Array | None:
        """These rows without a copy, if their files were read one after another into one array."""
        first, last = self.records[0].values, self.records[-1].values
        shelf: Any = getattr(first, "base", None)
        if getattr(shelf, "shape", ())[1:] != (len(self.axis),) or self.rows.any():
            return None
        if not all(getattr(one.values, "base", None) is shelf and one.axis is self.axis for one in self.records):
            return None
        start, end = ((row.ctypes.data - shelf.ctypes.data) // shelf.strides[0] for row in (first, last))
        return shelf[start : end + 1] if end + 1 - start == len(self.rows) else None

    def load(self, out: Array, cells: dict[str, Array]) -> None:
        starts = [0, *(np.flatnonzero(self.records[1:] != self.records[:-1]) + 1).tolist(), len(self.rows)]
        for start, stop in pairwise(starts):
            record, rows = in_full(self.records[start]), self.rows[start:stop]
            if isinstance(record.values, np.ndarray) and (
                len(record.values) == 1 or np.array_equal(rows, np.arange(len(record.values)))
            ):
                values = record.values
            elif stop - start == 1 or (np.diff(rows) > 0).all():
                values = record.values[rows]
            else:  # pairing has reordered the rows, and stored arrays are read in order
                values = record.values[np.sort(rows)][np.argsort(np.argsort(rows))]
            if record.axis.same_as(self.axis):
                out[start:stop] = values
            else:
                regrid(values, record.axis, self.axis, out[start:stop])
            for name, stored in record.cells.items():
                if name not in cells:
                    cells[name] = np.full(out.shape, False if stored.dtype == bool else np.nan)
                cells[name][start:stop] = stored[rows]


@dataclass(frozen=True, eq=False)
class Dataset:
    """`labels` is a block with everything but the values. Several signals lie side by side, one layer each."""

    layers: Sequence[Layer]
    labels: Block
    dtype: np.dtype
    must_be_finite: bool = False
    signals: Sequence[str] = ()
    formats: Sequence[str] = ()
    paths: Sequence[str] = ()
    notes: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.labels)

    def subset(self, selection: Selection) -> Self:
        layers = [Layer(layer.records[selection], layer.rows[selection], layer.axis) for layer in self.layers]
        return replace(self, layers=layers, labels=self.labels.rows(selection))

    def rows(self, selection: Selection = EVERYTHING) -> Block:
        chosen = self.subset(selection)
        values = chosen.layers[0].shelved() if len(self.layers) == 1 else None
        cells: dict[str, Array] = {}
        if values is None or values.dtype != self.dtype or self.labels.axis.is_table:
            values, start = np.empty((len(chosen), len(self.labels.axis)), self.dtype), 0
            for layer in chosen.layers:
                layer.load(values[:, start : start + len(layer.axis)], cells)
                start += len(layer.axis)
        block = chosen.labels.having(values=values, cells=cells)
        if self.must_be_finite:
            block.require_finite()
        return block

    def as_floats(self, dtype: np.dtype | None = None) -> Self:
        """For computing: counts become floats as they load, and gaps in a spectrum are refused."""
        dtype = dtype or working_type(self.dtype, len(self) * len(self.labels.axis))
        return replace(self, dtype=dtype, must_be_finite=self.dtype.kind == "f" and self.labels.axis.is_spectral)

    def blocks(self, budget: Budget) -> Blocks:
        width = len(self.labels.axis)
        if len(self) * width <= BLOCK_CELLS or self.labels.axis.is_table:
            return Blocks.of(self.rows())
        rows = max(budget.block_cells() // width, 1)
        chunk = getattr(self.layers[0].records[0].values, "chunk_rows", 1)
        if chunk > 1:  # whole chunks, so that none is unpacked twice
            rows = rows // chunk * chunk or max(budget.block_cells(chunk * width) // width, 1)
            stored_at = self.layers[0].rows // rows
            records = self.layers[0].records
            bounds = np.flatnonzero(np.r_[True, (np.diff(stored_at) != 0) | (records[1:] != records[:-1]), True])
        else:
            bounds = even_bounds(len(self), rows)
        bare = replace(self, paths=(), notes=[], skipped={})
        return Blocks([bare.subset(slice(*run)) for run in pairwise(bounds)], bounds, self.labels.reference, width)

"""Labelled samples whose values load on demand."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from spectra.core.block import EVERYTHING, Array, Axis, Block, Selection
from spectra.core.blocks import BLOCK_CELLS, Blocks, even_bounds
from spectra.core.labelled import working_type
from spectra.core.memory import Budget
from spectra.io.regrid import regrid


class Layer(NamedTuple):
    """Where one signal of each sample is: in which `Record`, and in which of its rows."""

    records: Array
    rows: Array
    axis: Axis

    def load(self, out: Array, cells: dict[str, Array]) -> None:
        starts = [0, *(np.flatnonzero(self.records[1:] != self.records[:-1]) + 1).tolist(), len(self.rows)]
        for start, stop in pairwise(starts):
            record, rows = self.records[start], self.rows[start:stop]
            if isinstance(record.values, np.ndarray) and len(record.values) == 1:
                values = record.values
            elif stop - start == 1 or (np.diff(rows) > 0).all():
                values = record.values[rows]
            else:  # pairing has reordered the rows, and stored arrays are read in order
                values = record.values[np.sort(rows)][np.argsort(np.argsort(rows))]
            out[start:stop] = values if record.axis.same_as(self.axis) else regrid(values, record.axis, self.axis)
            for name, stored in record.cells.items():
                empty = False if stored.dtype == bool else np.nan
                cells.setdefault(name, np.full(out.shape, empty))[start:stop] = stored[rows]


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
        values = np.empty((len(chosen), len(self.labels.axis)), self.dtype)
        cells: dict[str, Array] = {}
        start = 0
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

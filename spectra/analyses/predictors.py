"""The variables of training samples, as supervised methods need them: a mean, a few products, and projections.

Of very many rows these are sums over chunks. Only the shape of the data decides which way is taken, never the memory.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
import xarray as xr

from spectra.analyses.gaps import Filler
from spectra.analyses.study import Study
from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.engine import Data, each, lazily, mapped, subset, take, total
from spectra.core.graphs import CHUNK_CELLS
from spectra.core.labelled import packed, unpacked, with_reference
from spectra.core.moments import Moments
from spectra.decomposition.solvers import krylov
from spectra.decomposition.solvers.choice import iteratively, leading, subspace
from spectra.decomposition.solvers.exact import Solution
from spectra.validation import MOST_LEAVE_ONE_OUT

SUBSPACE_TOLERANCE = 5e-3
WIDEST_FORMED = 2048  # variables, up to which one pass for the whole scatter beats a pass for each PLS component


def training_set(study: Study, rows: Array, what: str) -> Any:
    """The marked rows before the stages that folds refit: a Chunk, or a lazy DataArray of very many."""
    chosen = subset(study.prepared, np.flatnonzero(rows)) if not rows.all() else study.prepared
    chosen = with_reference(chosen, np.ones(len(chosen), bool))
    if len(chosen) > MOST_LEAVE_ONE_OUT and chosen.size > CHUNK_CELLS:
        return lazily(study.store.keep(chosen))
    return study.in_memory(chosen, what)


class Predictors:
    """Rows in memory, without gaps."""

    def __init__(self, x: Array) -> None:
        self.x, self.mean, self.shape = x, x.mean(axis=0), x.shape

    @cached_property
    def centred(self) -> Array:
        return self.x - self.mean

    def scatter_times(self, vector: Array) -> Array:
        return (self.centred @ vector.astype(self.x.dtype) @ self.centred).astype(float)

    def cross(self, y: Array) -> Array:
        """With centred responses, shaped (response, variable)."""
        return y.T @ self.centred

    def leading(self, count: int, tolerance: float) -> Solution:
        return leading(self.centred, count, tolerance)

    def subspace(self, count: int) -> Array:
        return subspace(self.centred, count)

    def each_row(self, function: Callable[[Array], Array]) -> Array:
        return function(self.x)

    def take(self, rows: Array) -> Array:
        return self.x[rows]


class ChunkedPredictors(Predictors):
    """Each product is at most one pass over the data, so memory does not grow with the rows."""

    def __init__(self, data: xr.DataArray, sample: Array) -> None:
        moments = total(data, Moments.of)
        self.data, self.mean, self.shape = data, moments.mean, data.shape
        self.scatter = krylov.Scatter(data, moments, np.ones(data.shape[1]), sample)

    def scatter_times(self, vector: Array) -> Array:
        if self.shape[1] <= WIDEST_FORMED:
            self.scatter.form()
        return self.scatter.times(vector[:, None])[:, 0]

    def cross(self, y: Array) -> Array:
        numbered = packed(unpacked(self.data).with_flags(row=np.arange(len(y))))
        return total(numbered, partial(_cross, y, self.mean))

    def leading(self, count: int, tolerance: float) -> Solution:
        return iteratively(self.scatter, tolerance, 0, count)[0]

    def subspace(self, count: int) -> Array:
        return self.leading(count, SUBSPACE_TOLERANCE).loadings

    def each_row(self, function: Callable[[Array], Array]) -> Array:
        return np.concatenate(each(self.data, partial(_of_values, function)))

    def take(self, rows: Array) -> Array:
        return take(self.data, rows).values


def predictors_of(data: Data, sample: Chunk) -> tuple[Filler, Predictors]:
    """With the filler that has closed their gaps."""
    filler = Filler.fit(sample)
    if isinstance(data, Chunk):
        return filler, Predictors(filler.fill(data.values))
    filled = data if sample.axis.is_spectral else mapped(data, partial(_filled, filler))
    return filler, ChunkedPredictors(filled, filler.fill(sample.values))


def _cross(y: Array, mean: Array, chunk: Chunk) -> Array:
    return y[chunk.flags["row"]].T @ (chunk.values - mean)


def _of_values(function: Callable[[Array], Array], chunk: Chunk) -> Array:
    return function(chunk.values)


def _filled(filler: Filler, chunk: Chunk) -> Chunk:
    return chunk.having(values=np.array(filler.fill(chunk.values), chunk.values.dtype))

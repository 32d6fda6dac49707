"""Filling a table's gaps, for methods that need whole rows."""

from typing import NamedTuple, Self

import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.decomposition.solvers.exact import observed_mean

WIDEST = 500
LEAST_SHRINKAGE = 0.02
ROUNDS = 3


class Filler(NamedTuple):
    """A gap gets its expected value given the rest of its row, if rows are multivariate normal."""

    mean: Array
    covariance: Array  # empty for spectra, which have no gaps

    @classmethod
    def fit(cls, chunk: Chunk) -> Self:
        values = chunk.values
        if chunk.axis.is_spectral or values.shape[1] > WIDEST:
            return cls(np.zeros(values.shape[1]) if chunk.axis.is_spectral else observed_mean(values), np.empty((0, 0)))
        gaps = np.isnan(values)
        mean = observed_mean(values)
        filler = cls(mean, _covariance(np.where(gaps, mean, values)))
        for _ in range(ROUNDS if gaps.any() else 0):
            filled = filler.fill(values)
            filler = cls(filled.mean(axis=0), _covariance(filled))
        return filler

    def fill(self, values: Array) -> Array:
        if not np.isnan(values.sum()):
            return values
        gaps = np.isnan(values)
        filled = np.where(gaps, self.mean, values)
        rows = np.flatnonzero(gaps.any(axis=1))
        if self.covariance.size:
            precision = np.linalg.inv(self.covariance)
            pull = (filled[rows] - self.mean) @ precision
            sizes = gaps[rows].sum(axis=1)
            for size in np.unique(sizes):  # rows with equally many gaps are solved together
                alike = np.flatnonzero(sizes == size)
                places = np.nonzero(gaps[rows[alike]])[1].reshape(-1, size)
                systems = precision[places[:, :, None], places[:, None, :]]
                steps = np.linalg.solve(systems, pull[alike[:, None], places, None])
                filled[rows[alike, None], places] -= steps[..., 0]
        return filled


def without_gaps(chunk: Chunk) -> Array:
    return Filler.fit(chunk).fill(chunk.values) if np.isnan(chunk.values.sum()) else chunk.values


def _covariance(values: Array) -> Array:
    centred = values - values.mean(axis=0)
    scatter = centred.T @ centred
    spread = np.diag(scatter)
    # With about as many variables as rows, chance correlations would fill a gap with wild values.
    shrinkage = np.clip((values.shape[1] / len(values)) ** 2, LEAST_SHRINKAGE, 1)
    return scatter + np.diag(np.where(spread > 0, shrinkage * spread, 1))

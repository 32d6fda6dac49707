"""Partial least squares and principal component regression, for every count of components at once."""

from typing import NamedTuple, Self

import numpy as np

from spectra.analyses.predictors import Predictors
from spectra.core.arrays import Array


class Latent(NamedTuple):
    """A regression on latent components. Rows of `rotations` take centred X to scores."""

    x_mean: Array
    y_mean: Array
    rotations: Array
    y_loadings: Array
    weights: Array
    squares: Array  # of the scores

    @classmethod
    def pls(cls, x: Predictors, y: Array, count: int) -> Self:
        """The kernel algorithm of Dayal and MacGregor (1997), which equals converged NIPALS and never deflates X."""
        y_mean = y.mean(axis=0)
        cross = x.cross(y - y_mean)
        weights, rotations, loadings = np.zeros((3, count, x.shape[1]))
        y_loadings, squares = np.zeros((count, y.shape[1])), np.zeros(count)
        size = np.abs(cross).max()
        for a in range(count):
            if not np.abs(cross).max() > 1e-13 * size:  # Y is fully explained
                break
            weight = cross[0] if len(cross) == 1 else np.linalg.eigh(cross @ cross.T)[1][:, -1] @ cross
            weights[a] = weight / np.linalg.norm(weight)
            rotations[a] = weights[a] - (loadings[:a] @ weights[a]) @ rotations[:a]
            image = x.scatter_times(rotations[a])
            squares[a] = rotations[a] @ image
            if not squares[a] > 0:  # X is used up
                break
            loadings[a], y_loadings[a] = image / squares[a], cross @ rotations[a] / squares[a]
            cross -= squares[a] * np.outer(y_loadings[a], loadings[a])
        return cls(x.mean, y_mean, rotations, y_loadings, weights, squares)

    @classmethod
    def pcr(cls, x: Predictors, y: Array, count: int) -> Self:
        squares, loadings, _, _ = x.leading(count, 1e-6)
        y_mean, squares = y.mean(axis=0), squares[: len(loadings)]
        slopes = x.cross(y - y_mean) @ loadings.T / np.where(squares > 1e-24 * squares[0], squares, np.inf)
        return cls(x.mean, y_mean, loadings, slopes.T, loadings, squares)

    def predict(self, x: Array) -> Array:
        """Shaped (sample, count of components, response)."""
        return self.y_mean + np.cumsum(((x - self.x_mean) @ self.rotations.T)[:, :, None] * self.y_loadings, axis=1)

    def coefficients(self, count: int) -> Array:
        return self.rotations[:count].T @ self.y_loadings[:count]

    def vip(self, count: int) -> Array:
        explained = self.squares[:count] * (self.y_loadings[:count] ** 2).sum(axis=1)
        return np.sqrt(self.weights.shape[1] * explained @ self.weights[:count] ** 2 / (explained.sum() or 1))

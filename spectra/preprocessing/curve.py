"""One analyte's calibration: a weighted line whose slope may depend on the matrix (Lucas-Tooth and Price, 1961).

No single weighting or penalty suits every set of standards, and picking the best overfits. So many are fitted, and
stacked: mixed in the shares that best predict the standards that each has not seen.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import nnls

from spectra.core.arrays import Array

OFF = 1e12  # a penalty that leaves a term out
PENALTIES = np.array([1e-2, 1e-1, 1, 10, 100, 1e3, OFF])
# The error is taken to grow as (content + share × the median content) ^ power.
WEIGHTINGS = [(1.0, 0.0), (1.0, 0.5), (0.5, 1.0), (0.05, 1.0)]
DOUBT = 3  # a ridge on the shares, in standards, so that fits whose misses cancel by chance do not take all
FEWEST_FOR_SCATTER = 6
STANDARDS_FOR_A_TERM = 2.5


class Signals(NamedTuple):
    """What is measured of some samples, for one analyte. The first dimension has the ways of measuring: areas as they
    are and, where the scatter is known, areas over it.
    """

    area: Array  # (way, sample)
    matrix: Array  # (way, sample, term): what may change the slope
    overlaps: Array  # (way, sample, line): areas that may leak into the analyte's

    def rows(self, rows: Array) -> Signals:
        return Signals(*(part[:, rows] for part in self))


class Curve(NamedTuple):
    intercept: float
    slopes: Array  # (way), at the standards' mean matrix
    influences: Array  # (way, term)
    interferences: Array  # (way, line)
    bounds: Array  # (3, way, term): the standards' lowest, mean and highest matrix, which is never extrapolated

    @classmethod
    def fit(cls, signals: Signals, contents: Array) -> Self:
        area, matrix, overlaps = signals
        terms = matrix.shape[2]
        bounds = np.array([matrix.min(axis=1), matrix.mean(axis=1), matrix.max(axis=1)])
        influence = area[..., None] * (matrix - bounds[1][:, None])
        design = np.concatenate([np.ones_like(area)[..., None], area[..., None], influence, overlaps], axis=2)
        size = np.abs(area).mean(axis=1, keepdims=True)
        scales = np.hstack([np.ones_like(size), size, size * matrix.std(axis=1), np.abs(overlaps).mean(axis=1)])
        scales = np.where(scales > 0, scales, np.inf)
        design = design / scales[:, None]
        median = np.median(np.abs(contents[contents != 0])) if contents.any() else 1
        errors = np.array([(np.abs(contents) + share * median) ** power for share, power in WEIGHTINGS])
        errors /= errors.mean(axis=1, keepdims=True)
        coefficients, misses, allowed = _fits(design, contents, errors)
        shares = np.zeros(allowed.shape)
        # One scale judges all weightings. By its own, a fit could be far out at the top and lose little.
        shares[allowed] = _stacked(misses[allowed] / np.sqrt(np.abs(contents) + median))
        mean = np.einsum("swp,swpt->wt", shares, coefficients)
        intercept = mean[:, 0].sum() + _level(contents - np.einsum("wnt,wt->n", design, mean), errors)
        mean /= scales
        return cls(intercept, mean[:, 1], mean[:, 2 : 2 + terms], mean[:, 2 + terms :], bounds)

    def sensitivity(self, signals: Signals) -> Array:
        """The content for each unit of area, by way and sample."""
        low, mean, high = self.bounds[:, :, None]
        return self.slopes[:, None] + np.vecdot(signals.matrix.clip(low, high) - mean, self.influences[:, None])

    def predict(self, signals: Signals) -> Array:
        leaks = np.vecdot(signals.overlaps, self.interferences[:, None])
        return self.intercept + (signals.area * self.sensitivity(signals) + leaks).sum(axis=0)


def _fits(design: Array, contents: Array, errors: Array) -> tuple[Array, Array, Array]:
    """Ridge regressions by weighting, way and penalty, their leave-one-out misses, and which have standards enough."""
    count, width = design.shape[1:]
    x, y = (design / errors[:, None, :, None])[:, :, None], (contents / errors)[:, None, None]
    # Each term alone, as where one absorber does it all, then all together. The last fit is a straight line.
    alone = np.where(np.eye(width - 2), PENALTIES[0], OFF)
    penalties = np.vstack([alone, np.outer(PENALTIES, np.ones(width - 2))])
    ridge = np.pad(penalties, [(0, 0), (2, 0)], constant_values=1e-10)[..., None] * np.eye(width)
    solver = x @ np.linalg.inv(x.mT @ x + ridge)
    coefficients, leverage = (y[..., None, :] @ solver)[..., 0, :], np.vecdot(solver, x)
    misses = (y - (x @ coefficients[..., None])[..., 0]) / np.maximum(1 - leverage, 1e-6)
    allowed = leverage.sum(axis=3) <= count / STANDARDS_FOR_A_TERM
    allowed[..., -1] = True
    allowed[:, 1:] &= count >= FEWEST_FOR_SCATTER
    return coefficients, misses * errors[:, None, None], allowed


def _stacked(misses: Array) -> Array:
    """The shares of the fits whose mixture misses least. A standard that they all miss counts for less."""
    usual = np.median(np.abs(misses), axis=0)
    misses = misses / np.sqrt(usual + np.median(usual) + 1e-100)
    sizes = np.linalg.norm(misses, axis=1) + 1e-100
    ridge = np.diag(sizes * np.sqrt(DOUBT / len(usual)))
    system = np.vstack([np.full(len(sizes), sizes.min()), misses.T, ridge]) / sizes
    # The first row asks for a sum of 1. Falling short of it changes the shares' size, and not their proportions.
    shares = nnls(system, np.eye(len(system))[0])[0] / sizes
    return shares / shares.sum()


def _level(residuals: Array, errors: Array) -> float:
    """Their mean, by the likeliest weighting. Where errors grow with the content, low standards set the intercept."""
    means = errors**-2 @ residuals / (errors**-2).sum(axis=1)
    spreads = np.mean(np.abs(residuals - means[:, None]) / errors, axis=1) * np.exp(np.log(errors).mean(axis=1))
    return float(means[spreads.argmin()])

"""Groups of samples as normal distributions: how far a sample lies from each, and how likely that is."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy import linalg, special

from spectra.analyses.distances import squared_distances
from spectra.analyses.groups import group_means, group_rows
from spectra.core.arrays import EVERYTHING, Array, Selection

LEAST_SPREAD = 1e-3  # within the groups, as a share of a variable's whole spread


class Fit(NamedTuple):
    """Each is shaped (sample, group)."""

    distance: Array  # squared
    log_tail: Array  # of the chance that a new member lies further out
    log_density: Array


class Gaussians(NamedTuple):
    """Normal groups, in coordinates in which their pooled covariance is the identity."""

    whitening: Array
    means: Array
    scatters: Array
    counts: Array

    @classmethod
    def fit(cls, x: Array, codes: Array, groups: int, *, shrink: bool = False, scatters: bool = True) -> Self:
        """With `shrink`, the pooled covariance is drawn towards its diagonal. LDA needs no `scatters`."""
        counts, means = group_means(x, codes, groups)
        within, freedom = x - means[codes], max(len(x) - int(np.count_nonzero(counts)), 1)
        whitening = (_shrunk_whitening if shrink else _plain_whitening)(x, within, freedom)
        parts = (within[rows] @ whitening for rows in group_rows(codes, groups)) if scatters else ()
        own = np.array([part.T @ part for part in parts]).reshape(groups * scatters, *2 * whitening.shape[1:])
        return cls(whitening, means @ whitening, own, counts)

    def log_posterior(self, x: Array, priors: Array) -> Array:
        """Of linear discriminant analysis. A row with gaps is judged on the rest."""
        scores = np.empty((len(x), len(self.counts)))
        for rows, model in self._for_each_pattern(x):
            scores[rows] = -squared_distances(np.nan_to_num(x[rows]) @ model.whitening, model.means) / 2
        scores += np.log(np.maximum(priors, 1e-300))
        return special.log_softmax(np.where(self.counts > 0, scores, -np.inf), axis=1)

    def measure(self, x: Array, borrowing: int, *, own_covariance: bool = False, extra: Array | None = None) -> Fit:
        """By each group's predictive Student distribution. A row with gaps is judged on the rest.

        A group's covariance is blended with the pooled one, weighted as `borrowing` further members for each
        variable. With `own_covariance` it stands alone wherever the group is large enough. `extra` is the covariance
        of further noise in `x`.
        """
        found = np.empty((3, len(x), len(self.counts)))
        for rows, model in self._for_each_pattern(x):
            found[:, rows] = model._measure(np.nan_to_num(x[rows]), borrowing, own_covariance, extra)
        return Fit(*found)

    def stands_alone(self) -> Array:
        return (self.counts > self.whitening.shape[1]) & (np.linalg.eigvalsh(self.scatters)[:, 0] > 1e-9)

    def _measure(self, x: Array, borrowing: int, own_covariance: bool, extra: Array | None) -> Fit:
        points, p, empty = x @ self.whitening, self.whitening.shape[1], self.counts == 0
        if not p:
            nothing = np.where(empty, -np.inf, np.zeros((len(x), 1)))
            return Fit(-nothing, nothing, nothing)
        borrowed = borrowing * p * (~self.stands_alone() if own_covariance else np.ones(len(self.counts), int))
        freedom = np.maximum(self.counts - 1, 0) + borrowed
        covariances = (self.scatters + borrowed[:, None, None] * np.eye(p)) / freedom[:, None, None]
        if extra is not None:
            covariances += self.whitening.T @ extra @ self.whitening
        roots = np.linalg.cholesky(covariances)
        offsets = ((points - mean) @ inverse.T for mean, inverse in zip(self.means, np.linalg.inv(roots), strict=True))
        distances = np.column_stack([np.vecdot(offset, offset) for offset in offsets])
        spare, scale = freedom - p + 1, freedom * (self.counts + 1) / np.maximum(self.counts, 1)
        log_volume = np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1) + p / 2 * np.log(np.pi * scale)
        log_peak = special.gammaln((spare + p) / 2) - special.gammaln(spare / 2) - log_volume
        log_density = log_peak - (spare + p) / 2 * np.log1p(distances / scale)
        log_tail = log_beta_tail(spare / 2, p / 2, scale / (scale + distances))
        distances[:, empty], log_tail[:, empty], log_density[:, empty] = np.inf, -np.inf, -np.inf
        return Fit(distances, log_tail, log_density)

    def _for_each_pattern(self, x: Array) -> Iterator[tuple[Selection, Self]]:
        """The rows that share each pattern of gaps, and the model of the variables that they have."""
        gaps = np.isnan(x)
        if not gaps.any():
            yield EVERYTHING, self
            return
        patterns, codes = np.unique(gaps, axis=0, return_inverse=True)
        for missing, rows in zip(patterns, group_rows(codes.ravel(), len(patterns)), strict=True):
            kept = linalg.null_space(self.whitening[missing])
            scatters = kept.T @ self.scatters @ kept
            yield rows, self._replace(whitening=self.whitening @ kept, means=self.means @ kept, scatters=scatters)


def log_beta_tail(a: Array, b: float, x: Array) -> Array:
    """The logarithm of the incomplete beta function. Where that underflows, its leading term keeps the order."""
    with np.errstate(divide="ignore"):
        tail = np.log(special.betainc(a, b, x))
        if (tiny := tail < -600).any():
            leading = special.xlogy(a, x) + special.xlog1py(b - 1, -x) - np.log(a) - special.betaln(a, b)
            tail[tiny] = leading[tiny]
    return tail


def nested_lda(classes: int, x: Array, codes: Array, test: Array) -> Array:
    """The class that LDA gives each test row on the first 1, 2, ... columns. A Cholesky factor serves every count."""
    counts, means = group_means(x, codes, classes)
    within = x - means[codes]
    pooled = within.T @ within
    ridge = np.diag(1e-9 * np.diag(pooled) + 1e-12 * x.var(axis=0).max() + 1e-300)
    whitening = np.linalg.inv(np.linalg.cholesky(pooled + ridge)).T
    distances, best = np.where(counts > 0, np.zeros((len(test), 1)), np.inf), []
    for column, centres in zip((test @ whitening).T, (means @ whitening).T, strict=True):
        distances += (column[:, None] - centres) ** 2
        best.append(distances.argmin(axis=1))
    return np.column_stack(best)


def _spread(x: Array) -> Array:
    """Of each column, or infinity where it varies by no more than rounding."""
    spread = x.std(axis=0)
    return np.where(spread > 1e-12 * np.abs(x).max(), spread, np.inf)


def _plain_whitening(x: Array, within: Array, freedom: int) -> Array:
    # Directions in which no sample varies, as after closure or a log-ratio, are dropped first.
    scale = 1 / _spread(x)
    standard = (x - x.mean(axis=0)) * scale
    values, vectors = np.linalg.eigh(standard.T @ standard / len(x))
    kept = values > 1e-10 * values[-1]
    first = scale[:, None] * vectors[:, kept] / np.sqrt(values[kept])
    within = within @ first
    values, vectors = np.linalg.eigh(within.T @ within / freedom)
    return first @ (vectors / np.sqrt(np.maximum(values, 1e-8)))


def _shrunk_whitening(x: Array, within: Array, freedom: int) -> Array:
    from sklearn import config_context
    from sklearn.covariance import ledoit_wolf_shrinkage

    whole = _spread(x)
    varying = np.isfinite(whole)
    scale = 1 / np.maximum(np.sqrt((within**2).sum(axis=0) / freedom), LEAST_SPREAD * whole)
    if varying.sum() < 2:
        return np.diag(scale)[:, varying]
    standard = (within * scale)[:, varying]
    with config_context(skip_parameter_validation=True, assume_finite=True):
        share = np.clip(ledoit_wolf_shrinkage(standard, assume_centered=True), 1 / len(x), 1)
    correlation = (1 - share) * standard.T @ standard / freedom
    np.fill_diagonal(correlation, 1)
    values, vectors = np.linalg.eigh(correlation)
    return np.diag(scale)[:, varying] @ (vectors / np.sqrt(values))

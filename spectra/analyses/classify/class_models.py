"""Models of classes: what each says of a sample, given features and class numbers."""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

from spectra.core.arrays import Array
from spectra.decomposition.solvers.exact import t2_and_q

FEWEST_FOR_SIMCA = 5
ENOUGH_FOR_SIMCA = 20  # members, from which a class's own residuals can set its limit


class Gaussians(NamedTuple):
    """Normal classes, in coordinates in which their pooled covariance is the identity."""

    whitening: Array
    means: Array
    scatters: Array
    counts: Array

    @classmethod
    def fit(cls, x: Array, codes: Array, classes: int) -> Self:
        counts, means = class_means(x, codes, classes)
        within = x - means[codes]
        # Directions in which no sample varies, as after closure or a log-ratio, are dropped first.
        spread = x.std(axis=0)
        scale = 1 / np.where(spread > 1e-12 * np.abs(x).max(), spread, np.inf)
        standard = (x - x.mean(axis=0)) * scale
        values, vectors = np.linalg.eigh(standard.T @ standard / len(x))
        kept = values > 1e-10 * values[-1]
        first = scale[:, None] * vectors[:, kept] / np.sqrt(values[kept])
        within = within @ first
        values, vectors = np.linalg.eigh(within.T @ within / max(len(x) - np.count_nonzero(counts), 1))
        second = vectors / np.sqrt(np.maximum(values, 1e-8))
        within = within @ second
        scatters = np.array([within[codes == code].T @ within[codes == code] for code in range(classes)])
        return cls(first @ second, means @ first @ second, scatters, counts)

    def posterior(self, x: Array, priors: Array) -> Array:
        """Of linear discriminant analysis."""
        centre = self.means[self.counts > 0].mean(axis=0)
        means = self.means - centre
        scores = (
            (x @ self.whitening - centre) @ means.T - (means**2).sum(axis=1) / 2 + np.log(np.maximum(priors, 1e-300))
        )
        return special.softmax(np.where(self.counts > 0, scores, -np.inf), axis=1)

    def membership(self, x: Array, *, own_covariance: bool) -> tuple[Array, Array]:
        """The chance that a new member lies further out than each sample does, and the squared distances.

        A class's covariance is blended with the pooled one, weighted as 2p further members. With
        `own_covariance` it stands alone wherever the class is large enough.
        """
        points, p = x @ self.whitening, self.whitening.shape[1]
        borrowed = np.where(self.stands_alone(), 0, 2 * p) if own_covariance else np.full(len(self.counts), 2 * p)
        freedom = np.maximum(self.counts - 1, 0) + borrowed
        precisions = np.linalg.inv((self.scatters + borrowed[:, None, None] * np.eye(p)) / freedom[:, None, None])
        distances = np.column_stack(
            [
                np.vecdot((points - mean) @ precision, points - mean)
                for mean, precision in zip(self.means, precisions, strict=True)
            ]
        )
        distances[:, self.counts == 0] = np.inf
        statistic = distances * np.maximum(self.counts, 1) / (self.counts + 1) * (freedom - p + 1) / (p * freedom)
        return special.fdtrc(p, freedom - p + 1, statistic), distances

    def stands_alone(self) -> Array:
        return (self.counts > self.whitening.shape[1]) & (np.linalg.eigvalsh(self.scatters)[:, 0] > 1e-9)


def class_means(x: Array, codes: Array, classes: int) -> tuple[Array, Array]:
    members = codes == np.arange(classes)[:, None]
    counts = members.sum(axis=1)
    return counts, members @ x / np.maximum(counts, 1)[:, None]


def nested_lda(x: Array, codes: Array, classes: int, test: Array) -> Array:
    """The class that LDA gives each test row on the first 1, 2, ... columns. A Cholesky factor serves every count."""
    counts, means = class_means(x, codes, classes)
    within = x - means[codes]
    pooled = within.T @ within
    whitening = np.linalg.inv(
        np.linalg.cholesky(pooled + np.diag(1e-9 * np.diag(pooled) + 1e-12 * x.var(axis=0).max() + 1e-300))
    ).T
    distances = np.cumsum(((test @ whitening)[:, None] - means @ whitening) ** 2, axis=2)
    distances[:, counts == 0] = np.inf
    return distances.argmin(axis=1)


class Simca(NamedTuple):
    """A PCA of each class, autoscaled, judged by T² and Q together (Pomerantsev and Rodionova, 2014)."""

    means: Array
    weights: Array
    loadings: Array  # (class, component, feature), with zero rows where a class has fewer
    variances: Array
    centres: Array  # (class, 2): the usual T² and Q
    freedoms: Array  # (class, 2), or 0 for a class that is too small

    @classmethod
    def fit(cls, x: Array, codes: Array, classes: int, count: int, *, quickly: bool = False) -> Self:
        counts, means = class_means(x, codes, classes)
        pooled = np.sqrt(((x - means[codes]) ** 2).mean(axis=0))
        pooled = np.where(pooled > 0, pooled, 1)
        model = cls(
            means,
            np.ones_like(means),
            np.zeros((classes, count, x.shape[1])),
            np.ones((classes, count)),
            np.ones((classes, 2)),
            np.zeros((classes, 2)),
        )
        for code in np.flatnonzero(counts >= FEWEST_FOR_SIMCA):
            members, small = x[codes == code], counts[code] < ENOUGH_FOR_SIMCA
            spread = members.std(axis=0, ddof=1)
            model.weights[code] = 1 / (pooled if small else np.where(spread > 1e-6 * pooled, spread, pooled))
            members = members * model.weights[code]
            own = max(min(count, len(members) - 3, x.shape[1] - 1), 1)
            _, model.loadings[code, :own], model.variances[code, :own] = plane = _plane(members, own)
            if small and not quickly:  # a few members fit their own plane far better than a new one will
                distances = np.vstack(
                    [_distances(members[[i]], *_plane(np.delete(members, i, 0), own)) for i in range(len(members))]
                )
            else:
                distances = _distances(members, *plane)
            model.centres[code] = distances.mean(axis=0) + 1e-12
            model.freedoms[code] = np.round(
                2 * (model.centres[code] / (distances.std(axis=0, ddof=1) + 1e-12)) ** 2
            ).clip(1, 250)
        return model

    def membership(self, x: Array) -> tuple[Array, Array]:
        """Tail probabilities, and the statistic over its mean. Both are NaN for a class that is too small."""
        statistic = np.column_stack(
            [
                _distances(x * weight, mean * weight, loadings, variances) @ (freedom / centre)
                for mean, weight, loadings, variances, centre, freedom in zip(*self, strict=True)
            ]
        )
        freedom = np.where(self.freedoms[:, 0] > 0, self.freedoms.sum(axis=1), np.nan)
        # Not every SciPy passes a NaN through.
        return np.where(np.isnan(freedom), np.nan, special.chdtrc(freedom, statistic)), statistic / freedom


def _plane(members: Array, count: int) -> tuple[Array, Array, Array]:
    mean = members.mean(axis=0)
    _, singular, loadings = np.linalg.svd(members - mean, full_matrices=False)
    return mean, loadings[:count], singular[:count] ** 2 / (len(members) - 1) + 1e-300


def _distances(x: Array, mean: Array, loadings: Array, variances: Array) -> Array:
    return np.column_stack(t2_and_q(x - mean, loadings, variances))

"""SIMCA: a PCA of each class."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from spectra.analyses.groups import group_means, group_rows
from spectra.core.arrays import Array

FEWEST_FOR_SIMCA = 5
ENOUGH_FOR_SIMCA = 20  # members, from which a class's own residuals can set its limit
MOST_SIMCA_COMPONENTS = 4


class Simca(NamedTuple):
    """A PCA of each class, autoscaled, judged by T² and Q together (adapted from Pomerantsev and Rodionova, 2014)."""

    means: Array
    weights: Array
    loadings: Array  # (class, component, feature), with zero rows where a class has fewer
    variances: Array
    centres: Array  # (class, 2): the usual T² and Q
    freedoms: Array  # (class, 2), or 0 for a class that is too small

    @classmethod
    def fit(cls, x: Array, codes: Array, small: Array, count: int) -> Self:
        """`small` marks the classes that take the pooled scale, and their limits from held-out members."""
        classes = len(small)
        counts, means, weights = _scaling(x, codes, small)
        loadings, variances = np.zeros((classes, count, x.shape[1])), np.ones((classes, count))
        centres, freedoms = np.ones((classes, 2)), np.zeros((classes, 2))
        for alike, rows in _by_size(counts, codes):
            members, size = x[rows] * weights[alike, None], rows.shape[1]
            own = _components(count, size, x.shape[1])
            _, loadings[alike, :own], variances[alike, :own] = plane = _plane(members, own)
            distances = _distances(members, *plane)
            if (few := small[alike]).any():  # a few members fit their own plane far better than a new one will
                others = (np.arange(size)[:, None] + np.arange(1, size)) % size
                distances[few] = _distances(members[few][:, :, None], *_plane(members[few][:, others], own))[:, :, 0]
            centres[alike] = distances.mean(axis=1) + 1e-12
            freedoms[alike] = np.round(2 * (centres[alike] / (distances.std(axis=1, ddof=1) + 1e-12)) ** 2).clip(1, 250)
        return cls(means, weights, loadings, variances, centres, freedoms)

    def membership(self, x: Array, extra: Array | None = None) -> tuple[Array, Array]:
        """Tail probabilities, and the statistic over its mean. Both are NaN for a class that is too small.

        `extra` is the covariance of further noise in `x`, which raises the usual T² and Q.
        """
        statistic = np.empty((len(x), len(self.means)))
        for code, (mean, weight, loadings, variances, centre, freedom) in enumerate(zip(*self, strict=True)):
            if extra is not None:
                scaled = extra * np.outer(weight, weight)
                inside = np.vecdot(loadings @ scaled, loadings)
                variances, centre = variances + inside, centre + np.array([0, np.trace(scaled) - inside.sum()])
            statistic[:, code] = _distances(x * weight, mean * weight, loadings, variances) @ (freedom / centre)
        freedom = np.where(self.freedoms[:, 0] > 0, self.freedoms.sum(axis=1), np.nan)
        return special.chdtrc(freedom, statistic), statistic / freedom


def nested_simca(classes: int, x: Array, codes: Array, test: Array) -> Array:
    """The class whose plane is nearest to each test row, in its usual T² and Q, for 1, 2, ... components."""
    most = max(min(MOST_SIMCA_COMPONENTS, x.shape[1] - 1), 1)
    counts, _, weights = _scaling(x, codes, np.bincount(codes, minlength=classes) < ENOUGH_FOR_SIMCA)
    ratios = np.full((classes, len(test), most), np.inf)
    for alike, rows in _by_size(counts, codes):
        members = x[rows] * weights[alike, None]
        mean, loadings, variances = _plane(members, most)
        for count in range(most):
            own = _components(count + 1, rows.shape[1], x.shape[1])
            plane = mean, loadings[:, :own], variances[:, :own]
            usual = _distances(members, *plane)
            centre = usual.mean(axis=1, keepdims=True) + 1e-12
            freedom = (2 * (centre / (usual.std(axis=1, ddof=1, keepdims=True) + 1e-12)) ** 2).clip(1, 250)
            statistic = (_distances(test * weights[alike, None], *plane) * freedom / centre).sum(axis=2)
            ratios[alike, :, count] = statistic / freedom.sum(axis=2)
    return ratios.argmin(axis=0)


def _scaling(x: Array, codes: Array, small: Array) -> tuple[Array, Array, Array]:
    """Each class's size, mean and weights. A small class takes the pooled spread."""
    classes = len(small)
    counts, means = group_means(x, codes, classes)
    squares = (x - means[codes]) ** 2
    pooled = np.sqrt(squares.mean(axis=0))
    pooled = np.where(pooled > 0, pooled, 1)
    spread = np.sqrt(group_means(squares, codes, classes)[1] * (counts / np.maximum(counts - 1, 1))[:, None])
    own = ~small[:, None] & (spread > 1e-6 * pooled)
    return counts, means, 1 / np.where(own, spread, pooled)


def _by_size(counts: Array, codes: Array) -> Iterator[tuple[Array, Array]]:
    """Classes of one size, with their rows. They are decomposed together, which is far quicker for many."""
    rows = group_rows(codes, len(counts))
    for size in np.unique(counts[counts >= FEWEST_FOR_SIMCA]):
        alike = np.flatnonzero(counts == size)
        yield alike, np.array([rows[code] for code in alike])


def _components(count: int, members: int, width: int) -> int:
    return max(min(count, members - 3, width - 1), 1)


def _plane(members: Array, count: int) -> tuple[Array, Array, Array]:
    """The mean, loadings and variances of each stack of rows."""
    mean = members.mean(axis=-2)
    _, singular, loadings = np.linalg.svd(members - mean[..., None, :], full_matrices=False)
    return mean, loadings[..., :count, :], singular[..., :count] ** 2 / (members.shape[-2] - 1) + 1e-300


def _distances(x: Array, mean: Array, loadings: Array, variances: Array) -> Array:
    """T² and Q, along a last axis."""
    centred = x - mean[..., None, :]
    scores = centred @ loadings.mT
    rest = centred - scores @ loadings
    return np.stack([np.vecdot(scores, scores / variances[..., None, :]), np.vecdot(rest, rest)], axis=-1)

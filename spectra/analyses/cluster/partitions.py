"""Ways to cut samples into a given number of groups."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import linkage
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import silhouette_score
from threadpoolctl import threadpool_limits

from spectra.analyses.distances import squared_distances
from spectra.analyses.groups import group_means, some_rows
from spectra.core.arrays import Array

START_ROWS = 5000  # k-means tries its many starts on these, and then refines the best on all
MOST_STARTS_ON_MANY = 20  # rows, or counts to try
THREADED_CELLS = 1_000_000  # on fewer, threads spend most of each short iteration waiting for each other
MOST_MOVES = 20
SECOND_STEP_ROWS = 3000


def _fitted_kmeans(x: Array, count: int, **options: Any) -> KMeans:
    with (
        threadpool_limits(1 if x.size < THREADED_CELLS else None, "openmp"),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),  # fewer distinct rows than clusters
    ):
        return KMeans(count, random_state=0, **options).fit(x)


def kmeans(x: Array, count: int, starts: int) -> Array:
    if len(x) <= START_ROWS:
        return _polished(x, _fitted_kmeans(x, count, n_init=starts).labels_)
    start = _fitted_kmeans(x[some_rows(len(x), START_ROWS)], count, n_init=min(starts, MOST_STARTS_ON_MANY))
    return _fitted_kmeans(x, count, init=start.cluster_centers_).labels_


def two_steps(x: Array, count: int) -> tuple[Array, Array]:
    """Ward's linkage of some samples, each moved to its small group's centre, so that groups keep their weights."""
    groups = pd.factorize(_fitted_kmeans(x[some_rows(len(x), 2 * START_ROWS)], count, max_iter=10).predict(x))[0]
    centres = pd.DataFrame(x, copy=False).groupby(groups).mean().to_numpy()
    rows = np.union1d(some_rows(len(x), SECOND_STEP_ROWS), np.unique(groups, return_index=True)[1])
    merges = linkage(centres[groups[rows]], "ward") * [1, 1, np.sqrt(len(x) / len(rows)), 1]
    return merges, np.unique(groups[rows], return_index=True)[1][groups]


def _polished(x: Array, labels: Array) -> Array:
    """Hartigan's moves: Lloyd's iteration stops where moving a single sample can still lower the sum of squares."""
    rows = np.arange(len(x))
    for _ in range(MOST_MOVES):
        sizes, centres = group_means(x, labels, labels.max() + 1)
        squares = squared_distances(x, centres)
        leaving = squares[rows, labels] * sizes[labels] / np.maximum(sizes[labels] - 1, 1)
        gains = leaving[:, None] - squares * sizes / (sizes + 1)
        gains[rows, labels] = 0
        row, cluster = np.unravel_index(gains.argmax(), gains.shape)
        if gains[row, cluster] <= 1e-9 * leaving[row]:
            break
        labels[row] = cluster
    return labels


def silhouette_of(between: Array, labels: Array) -> float:
    return float(silhouette_score(between, labels, metric="precomputed")) if 1 < len(set(labels)) < len(labels) else 0.0

"""Distances between samples, for clusters and maps."""

from typing import Literal

import numpy as np

from spectra.analyses.study import Study
from spectra.core.arrays import Array
from spectra.core.errors import DataError
from spectra.core.labelled import axis_of

Metric = Literal["euclidean", "minkowski", "manhattan", "cosine"]
OF_AMOUNTS = ("bray_curtis", "kulczynski", "chi_square")
SCIPY_NAMES = {"manhattan": "cityblock", "bray_curtis": "braycurtis"}


def in_space(study: Study, space: str | None) -> Study:
    """Spectra are compared by their PCA scores, however few they are, and anything else by its variables."""
    spectra = axis_of(study.prepared).is_spectral and study.scores is not None
    return study.on_scores() if space == "scores" or (space is None and spectra) else study


def squared_distances(x: Array, others: Array) -> Array:
    """From each row of `x` to each of `others`, by one matrix product."""
    centre = others.mean(axis=0)
    x, others = x - centre, others - centre
    squares = x @ (-2 * others.T)
    squares += np.vecdot(x, x)[:, None]
    squares += np.vecdot(others, others)
    return np.maximum(squares, 0, out=squares)


def distances(x: Array, metric: str, p: float) -> Array:
    """Between all pairs of rows, in SciPy's condensed form."""
    from scipy.spatial.distance import pdist

    if metric in OF_AMOUNTS and (x.min() < 0 or not x.sum(axis=1).all()):
        raise DataError(f"The {metric} distance needs amounts that are not negative, and no empty row.")
    if metric == "cosine" and not x.any(axis=1).all():
        raise DataError("A sample is zero in every variable, so it has no cosine distance. Exclude it.")
    if metric == "chi_square":
        mass = x.sum(axis=0) / x.sum()
        return pdist(x[:, mass > 0] / x.sum(axis=1, keepdims=True) / np.sqrt(mass[mass > 0]))
    if metric == "kulczynski":
        first, second = x.sum(axis=1)[np.array(np.triu_indices(len(x), 1))]
        shared = (first + second - pdist(x, "cityblock")) / 2
        return 1 - (shared / first + shared / second) / 2
    return pdist(x, metric, p=p) if metric == "minkowski" else pdist(x, SCIPY_NAMES.get(metric, metric))


def inner_products(condensed: Array) -> Array:
    """Of centred points that have these distances (Gower, 1966)."""
    from scipy.spatial.distance import squareform

    inner = squareform(-(condensed**2) / 2)
    inner -= inner.mean(axis=0)
    inner -= inner.mean(axis=1, keepdims=True)
    return inner

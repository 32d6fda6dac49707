"""Direct decompositions of arrays in memory."""

from typing import NamedTuple

import numpy as np

from spectra.core.arrays import Array

GRAM_RANGE = 1e-5  # eigenvalues this far below the largest still have ten good digits
NIPALS_ITERATIONS = 2000
LEAST_OBSERVED = 0.25


class Solution(NamedTuple):
    squares: Array  # sums of squared scores: the wanted components first, then any others that are known
    loadings: Array  # (component, variable)
    residual: Array  # |A v - λ v| / λ
    solver: str


def decompose(centred: Array, count: int) -> Solution:
    """By the smaller Gram matrix where that loses nothing that matters, and otherwise by an SVD."""
    wide = len(centred) < centred.shape[1]
    squares, vectors = np.linalg.eigh(centred @ centred.T if wide else centred.T @ centred)
    squares, vectors = np.maximum(squares[::-1], 0), vectors[:, ::-1][:, :count].T
    if squares[count - 1] > GRAM_RANGE * squares[0]:
        loadings = np.ascontiguousarray(vectors) @ centred / np.sqrt(squares[:count, None]) if wide else vectors
    else:
        _, singular, loadings = np.linalg.svd(centred if wide else np.linalg.qr(centred, mode="r"), full_matrices=False)
        squares, loadings = singular**2, loadings[:count]
    return Solution(squares, loadings, np.zeros(count), "exact")


def residuals(centred: Array, solution: Solution) -> Array:
    squares = solution.squares[: len(solution.loadings)]
    misfit = (solution.loadings @ centred.T) @ centred - squares[:, None] * solution.loadings
    return np.linalg.norm(misfit, axis=1) / np.maximum(squares, np.finfo(float).eps * squares[0])


def nipals(centred: Array, count: int, tolerance: float) -> tuple[Solution, Array]:
    """Components of a table with gaps, each regression summing over observed cells only.

    Also returns the drop in the sum of squares that each brings, which with gaps is not its scores' sum of squares.
    """
    observed = (~np.isnan(centred)).astype(float)
    rest = np.nan_to_num(centred)
    loadings = np.empty((count, centred.shape[1]))
    squares, drops, changes = np.empty((3, count))
    for component in range(count):
        loading = decompose(rest, 1).loadings[0]
        for _ in range(NIPALS_ITERATIONS):
            scores = _regress(rest, observed, loading)
            new = _regress(rest.T, observed.T, scores)
            new = new / length if (length := np.sqrt(new @ new)) else loading
            change, loading = np.abs(new - loading).max(), new
            if change < tolerance:
                break
        scores, before = _regress(rest, observed, loading), (rest**2).sum()
        rest -= observed * np.outer(scores, loading)
        loadings[component], squares[component], changes[component] = loading, scores @ scores, change
        drops[component] = before - (rest**2).sum()
    return Solution(squares, loadings, changes, "NIPALS"), drops


def project_with_gaps(centred: Array, loadings: Array) -> tuple[Array, Array]:
    """Scores and residuals as NIPALS forms them: one component after another, over the observed cells."""
    observed = (~np.isnan(centred)).astype(float)
    rest = np.nan_to_num(centred)
    scores = np.empty((len(centred), len(loadings)))
    for component, loading in enumerate(loadings):
        scores[:, component] = _regress(rest, observed, loading)
        rest -= observed * np.outer(scores[:, component], loading)
    scores[~observed.any(axis=1)] = np.nan
    return scores, rest


def positive_largest(vectors: Array) -> Array:
    """The sign for each column that makes its largest entry positive."""
    return np.where(vectors[np.abs(vectors).argmax(axis=0), np.arange(vectors.shape[1])] < 0, -1, 1)


def observed_mean(values: Array) -> Array:
    return np.nansum(values, axis=0) / np.maximum((~np.isnan(values)).sum(axis=0), 1)


def t2_and_q(centred: Array, loadings: Array, variances: Array) -> tuple[Array, Array]:
    scores = centred @ loadings.T
    return scores**2 @ (1 / variances), ((centred - scores @ loadings) ** 2).sum(axis=1)


def _regress(values: Array, observed: Array, on: Array) -> Array:
    """A row that sees little of `on` is shrunk. Left free, such rows get scores in the millions, and steer the fit."""
    return values @ on / np.maximum(observed @ on**2, LEAST_OBSERVED * (on @ on) + 1e-300)

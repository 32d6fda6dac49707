"""Rotations of factor loadings."""

import numpy as np

from spectra.core.arrays import Array
from spectra.decomposition.solvers.exact import positive_largest

PROMAX_POWER = 4
MOST_ITERATIONS = 10_000


def rotate(loadings: Array, method: str) -> tuple[Array, Array]:
    """The pattern matrix, with the strongest factor first, and the correlations of the factors."""
    count = loadings.shape[1]
    transform = np.eye(count) if method == "none" or count == 1 else _transform(loadings, method)
    transform = transform[:, np.argsort(-((loadings @ transform) ** 2).sum(axis=0), kind="stable")]
    transform *= positive_largest(loadings @ transform)
    return loadings @ transform, np.linalg.inv(transform.T @ transform)


def _transform(loadings: Array, method: str) -> Array:
    lengths = np.linalg.norm(loadings, axis=1, keepdims=True)
    rows = loadings / np.where(lengths > 0, lengths, 1)  # Kaiser's normalisation
    transform = _oblimin(rows) if method == "oblimin" else _varimax(rows)
    if method == "promax":
        rows = rows @ transform
        transform = transform @ np.linalg.lstsq(loadings @ transform, np.sign(rows) * rows**PROMAX_POWER)[0]
        transform *= np.sqrt(np.diag(np.linalg.inv(transform.T @ transform)))
    return transform


def _varimax(rows: Array) -> Array:
    rotation = np.eye(rows.shape[1])
    damping = 0.4 * len(rows) / rows.shape[1] ** 2  # without which the step can swing between two rotations for ever
    for _ in range(MOST_ITERATIONS):
        rotated = rows @ rotation
        left, _, right = np.linalg.svd(rows.T @ (rotated**3 - rotated * (rotated**2).mean(axis=0)) + damping * rotation)
        rotation, previous = left @ right, rotation
        if np.abs(rotation - previous).max() < 1e-11:
            break
    return rotation


def _oblimin(rows: Array) -> Array:
    """Direct oblimin with delta 0, by gradient projection (Jennrich, 2002)."""

    def evaluate(axes: Array) -> tuple[float, Array]:
        inverse = np.linalg.inv(axes)
        pattern = rows @ inverse.T
        others = (pattern**2).sum(axis=1, keepdims=True) - pattern**2
        gradient = -(pattern.T @ (pattern * others) @ inverse).T
        return (pattern**2 * others).sum() / 4, gradient - axes * (axes * gradient).sum(axis=0)

    axes, step = np.eye(rows.shape[1]), 1.0
    value, gradient = evaluate(axes)
    for _ in range(MOST_ITERATIONS):
        slope = (gradient**2).sum()
        if slope < 1e-14 or step < 1e-12:
            break
        trial = axes - step * gradient
        trial /= np.linalg.norm(trial, axis=0)
        new_value, new_gradient = evaluate(trial)
        if value - new_value > step * slope / 2:
            axes, value, gradient, step = trial, new_value, new_gradient, 2 * step
        else:
            step /= 2
    return np.linalg.inv(axes).T

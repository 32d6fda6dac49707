"""Parallel analysis (Horn, 1965): the eigenvalues that correlations reach by chance."""

import numpy as np

from spectra.core.arrays import Array

ENOUGH_ROWS, ROWS_PER_VARIABLE = 500, 10
CELLS = 10_000_000  # to shuffle in all


def chance_eigenvalues(x: Array, samples: int) -> Array:
    """What each passes one time in twenty, largest first, once the columns are shuffled apart.

    `x` are rows that stand for so many independent `samples`. Skewed variables reach more than normal ones.
    """
    rng = np.random.default_rng(0)
    x = rng.permutation(x)[: min(max(ENOUGH_ROWS, ROWS_PER_VARIABLE * x.shape[1]), samples)]
    columns = np.ascontiguousarray((x - x.mean(axis=0)).T, float)
    columns /= np.linalg.norm(columns, axis=1, keepdims=True) + 1e-300
    passing = np.clip(CELLS // (20 * x.size), 1, 10)
    shuffles = (rng.permuted(columns, axis=1) for _ in range(20 * passing - 1))
    values = np.sort([np.linalg.eigvalsh(one @ one.T)[::-1] for one in shuffles], axis=0)[-passing]
    return 1 + (values - 1) * np.sqrt((len(x) - 1) / (samples - 1))  # chance correlations fall as 1/√n

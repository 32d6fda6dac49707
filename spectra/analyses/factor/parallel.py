"""Parallel analysis (Horn, 1965): the eigenvalues that correlations reach by chance."""

import numpy as np

from spectra.core.arrays import Array

MOST_DRAWS, FEWEST_DRAWS = 200, 20
CELLS = 2_000_000


def chance_eigenvalues(samples: int, variables: int) -> Array:
    """The 95th percentile of each, largest first, among independent normal variables."""
    rng, freedom = np.random.default_rng(0), samples - 1
    rows = min(freedom, variables)
    # Bartlett's triangle has the scatter of all the samples, however many they are.
    triangles = np.triu(rng.normal(size=(np.clip(CELLS // variables**2, FEWEST_DRAWS, MOST_DRAWS), rows, variables)))
    diagonal = np.arange(rows)
    triangles[:, diagonal, diagonal] = np.sqrt(rng.chisquare(freedom - diagonal, (len(triangles), rows)))
    triangles /= np.linalg.norm(triangles, axis=1, keepdims=True)
    return np.quantile(np.linalg.eigvalsh(triangles.mT @ triangles), 0.95, axis=0)[::-1]

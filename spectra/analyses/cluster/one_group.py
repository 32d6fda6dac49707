"""Whether there are clusters at all. Any method will cut one cloud in two, so the cuts are compared with a cloud's."""

import numpy as np
from scipy.cluster.hierarchy import linkage

from spectra.core.arrays import Array

MOST_ROWS = 400
MOST_COLUMNS = 100
CLOUDS = 39
CUTS = 9


def chance_of_one_group(x: Array) -> float:
    """How often a normal cloud of the same shape is cut as cleanly, into any of 2 to 10 parts, by Ward's method."""
    rng = np.random.default_rng(0)
    x = x[rng.permutation(len(x))[:MOST_ROWS]]
    left, spreads, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    if len(x) < 4 or not spreads[0]:
        return 1.0
    scores = (left * spreads)[:, :MOST_COLUMNS] / spreads[0]
    clouds = (rng.normal(size=scores.shape) * spreads[:MOST_COLUMNS] for _ in range(CLOUDS))
    left_over = np.array([_left_over(points) for points in (scores, *clouds)])
    cleanness = ((left_over[1:].mean(axis=0) - left_over) / left_over[1:].std(axis=0)).max(axis=1)
    return float(np.mean(cleanness >= cleanness[0]))


def _left_over(points: Array) -> Array:
    """The logarithm of the share of the sum of squares that lies within 2, 3, ... clusters."""
    within = np.cumsum(linkage(points, "ward")[:, 2] ** 2)
    return np.log(within[-2::-1][: min(CUTS, len(points) // 2 - 1)] / within[-1] + 1e-12)

"""Whether groups differ from a standard, where they may also differ in spread."""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

from spectra.analyses.groups import group_means, group_rows, holm
from spectra.core.arrays import Array


class Spread(NamedTuple):
    """What one group adds to the variance of a difference of means, in whitened coordinates."""

    total: float
    directions: float  # how many it is spread over, in effect
    freedom: float  # with which the total is known

    @classmethod
    def of(cls, scatter: Array, size: int) -> Self:
        """From the sum of the products of a group's residuals."""
        freedom, total = size - 1, np.trace(scatter) + 1e-100
        square = np.vdot(scatter, scatter) / total**2
        # Few residuals seem to lie in few directions, so each term of the ratio is corrected. One says nothing of them.
        square = (freedom * square - 1) / (freedom + 1 - 2 * square) if freedom > 1 else 0.5
        directions = 1 / np.clip(square, 1 / len(scatter), 1)
        return cls(total / freedom / size, directions, freedom * directions)


def compared(x: Array, codes: Array, groups: int, standard: int) -> tuple[Array, Array]:
    """Each group's Mahalanobis distance from the standard, and its p-value, adjusted for their number.

    Rows are independent objects. Columns come in order of importance, and as many are used as the sizes bear.
    """
    sizes, means = group_means(x, codes, groups)
    within, rows = x - means[codes], group_rows(codes, groups)
    pooled, freedom = within.T @ within, len(x) - np.count_nonzero(sizes)
    of_standard = within[rows[standard]].T @ within[rows[standard]]
    distance, chance = np.full((2, groups), np.nan)
    for code in np.flatnonzero(sizes * sizes[standard]):
        if code != standard:
            pair = [(within[rows[code]].T @ within[rows[code]], sizes[code]), (of_standard, sizes[standard])]
            small, large = sorted(pair, key=lambda group: group[1])
            # A small group must not shape the metric that it is judged in, or its own spread would shrink there.
            others, spare = pooled - small[0], freedom - small[1] + 1
            distance[code], chance[code] = _welch(means[code] - means[standard], small, large, others, spare)
    chance = holm(chance)
    distance[standard], chance[standard] = 0, 1
    return distance, chance


def _welch(
    gap: Array, small: tuple[Array, int], large: tuple[Array, int], others: Array, freedom: int
) -> tuple[float, float]:
    """Hotelling's test, with Welch's variance and Satterthwaite's degrees of freedom."""
    k = min(len(gap), (freedom + 1) // 2)
    if k < 1 or not np.trace(others[:k, :k]) > 0:
        return np.nan, np.nan
    others = others[:k, :k] / freedom
    whitening = np.linalg.inv(np.linalg.cholesky(others + 1e-10 * np.trace(others) * np.eye(k)))
    squared, spare = np.sum((whitening @ gap[:k]) ** 2), freedom - k + 1
    optimism = freedom / spare  # the rows that shaped the metric look tighter in it than new ones would
    parts = []
    for (scatter, size), factor in ((small, 1), (large, optimism)):
        usual = Spread(k * optimism / size, k, spare)
        own = Spread.of(factor * whitening @ scatter[:k, :k] @ whitening.T, size) if size > 1 else usual
        # A few runs that happen to agree are no evidence that their group is tighter than the rest.
        parts.append(own._replace(total=max(own.total, usual.total), freedom=min(own.freedom, spare)))
    totals, directions, freedoms = np.array(parts).T
    shares = totals / totals.sum()
    numerator = 1 / np.sum(shares / np.sqrt(directions)) ** 2
    denominator = min(1 / np.sum(shares**2 / freedoms), spare)
    return np.sqrt(squared), special.fdtrc(numerator, denominator, squared / totals.sum())

"""Limits on T² and Q, for n samples and a model of k components."""

import numpy as np
from scipy import special

from spectra.core.arrays import Array

CONFIDENCE = np.array([0.95, 0.99])
GROSS = 7  # robust standard deviations


def t2_training(n: int, k: int, confidence: Array = CONFIDENCE) -> Array:
    """The exact beta law for rows that the model was fitted on."""
    if n <= k + 1:
        return np.full(len(confidence), np.inf)
    return (n - 1) ** 2 / n * special.betaincinv(k / 2, (n - k - 1) / 2, confidence)


def t2_new(n: int, k: int, confidence: Array = CONFIDENCE) -> Array:
    """The textbook F law for new rows."""
    return k * (n**2 - 1) / (n * (n - k)) * special.fdtri(k, n - k, confidence)


def ellipse(points: Array) -> Array:
    """The centre, half-axes and tilt in degrees of the region that holds 95 % of new points like these."""
    variances, axes = np.linalg.eigh(np.cov(points.T))
    minor, major = np.sqrt(np.maximum(variances, 0) * t2_new(len(points), 2)[0])
    return np.array([*points.mean(axis=0), major, minor, np.degrees(np.arctan2(axes[1, 1], axes[0, 1])) % 180])


def jackson_mudholkar(discarded: Array, confidence: Array = CONFIDENCE) -> Array:
    """The textbook limit on Q, from the eigenvalues that the model leaves out."""
    if not discarded.any():
        return np.zeros(len(confidence))
    scale = discarded.max()
    first, second, third = (((discarded / scale) ** power).sum() for power in (1, 2, 3))
    h = max(1 - 2 * first * third / (3 * second**2), 0.001)
    spread = special.ndtri(confidence) * np.sqrt(2 * second * h**2) / first
    return scale * first * (spread + 1 + second * h * (h - 1) / first**2) ** (1 / h)


def matched_chi2(values: Array, confidence: Array = CONFIDENCE) -> Array:
    """The quantiles of a scaled χ² with the mean and variance of `values` (Box, 1954)."""
    values = values[np.isfinite(values)]
    mean, spread = values.mean(), values.std(ddof=1)
    if not spread > 0:
        return np.full(len(confidence), mean * (1 + 1e-9))
    freedom = 2 * (mean / spread) ** 2
    return np.maximum(mean / freedom * special.chdtri(freedom, 1 - confidence), mean * (1 + 1e-6))


def predictive_chi2(values: Array) -> Array:
    """The limit for one more value. Moments from few values are uncertain, which widens it as Student's t does."""
    values = without_gross(values)
    n = len(values)
    return matched_chi2(values, special.ndtr(special.stdtrit(n - 1, CONFIDENCE) * np.sqrt(1 + 1 / n)).clip(0, 1 - 1e-9))


def without_gross(values: Array) -> Array:
    """Leave out values that would lift a limit past every later fault. Cube roots of χ² are near normal."""
    roots = np.cbrt(values[np.isfinite(values)])
    low, middle, high = np.quantile(roots, [0.25, 0.5, 0.75])
    return roots[roots <= middle + GROSS * (high - low) / 1.349] ** 3 if len(roots) >= 8 and high > low else roots**3

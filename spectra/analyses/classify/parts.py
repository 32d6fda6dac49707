"""The sub-sources within a class: a Gaussian mixture with one covariance, of the size that BIC prefers."""

import numpy as np
from scipy import special

from spectra.analyses.groups import group_rows, undo_merges
from spectra.core.arrays import Array

MEMBERS_PER_VARIABLE = 4  # that a class needs before it is split
FEWEST_TO_SPLIT = 16
FEWEST_IN_PART = 3
MOST_PARTS = 10
MOST_ROWS = 600
STEPS = 8
PATIENCE = 2  # further counts to try after the best so far


def parts_of(x: Array, codes: Array, classes: int, objects: Array) -> tuple[Array, Array]:
    """Each row's part, and each part's class. Every class has at least one, even if it is empty."""
    parts = np.empty(len(x), int)
    owners: list[int] = []
    for code, rows in enumerate(group_rows(codes, classes)):
        own = _split(x[rows], objects[rows])
        parts[rows] = len(owners) + own
        owners += [code] * (own.max(initial=0) + 1)
    return parts, np.array(owners)


def _split(x: Array, objects: Array) -> Array:
    """Only one replicate of each object is looked at, or each object would pass for a sub-source."""
    whole, some = np.zeros(len(x), int), np.unique(objects, return_index=True)[1]
    if len(some) < max(FEWEST_TO_SPLIT, MEMBERS_PER_VARIABLE * x.shape[1]):
        return whole
    from scipy.cluster.hierarchy import linkage

    some = some[:: len(some) // MOST_ROWS + 1]
    spread = x[some].std(axis=0)
    varying = spread > 1e-9 * np.abs(x).max()
    if not varying.any():
        return whole
    x = (x - x[some].mean(axis=0))[:, varying] / spread[varying]
    merges, (n, p) = linkage(x[some], "ward"), x[some].shape
    best, least, chosen = whole, np.inf, 1
    for count in range(1, min(MOST_PARTS, n // (2 * FEWEST_IN_PART)) + 1):
        if count > chosen + PATIENCE:
            break
        start = undo_merges(merges, count)
        scores = _mixture(x, some, np.unique(start)[:, None] == start)
        criterion = -2 * np.logaddexp.reduce(scores[:, some]).sum() + count * (p + 1) * np.log(n)
        if criterion < least:
            # A stray or two are no sub-source: they join the nearest part.
            large = np.bincount(scores[:, some].argmax(axis=0), minlength=count) >= FEWEST_IN_PART
            best, least, chosen = scores[large].argmax(axis=0), criterion, count
    return best


def _mixture(x: Array, some: Array, shares: Array) -> Array:
    """The log of each part's weighted density, shaped (part, row), after some steps of EM on `some` rows.

    scikit-learn's mixture takes ten times as long at these sizes, and every validation fold needs dozens.
    """
    rows = x[some]
    second_moment = rows.T @ rows / len(rows) + 1e-6 * np.eye(x.shape[1])
    for _ in range(STEPS if len(shares) > 1 else 1):
        weights = shares.mean(axis=1, keepdims=True) + 1e-12
        means = shares @ rows / (len(rows) * weights)
        precision = np.linalg.inv(second_moment - means.T @ (weights * means))
        slopes = means @ precision
        offsets = np.log(weights) - np.vecdot(means, slopes)[:, None] / 2
        shares = special.softmax(slopes @ rows.T + offsets, axis=0)
    return slopes @ x.T + offsets + (np.linalg.slogdet(precision)[1] - np.vecdot(x @ precision, x)) / 2

"""Sums over groups of rows, at a cost that does not grow with the number of groups."""

import numpy as np
from scipy import sparse

from spectra.core.arrays import Array


def group_means(x: Array, codes: Array, groups: int) -> tuple[Array, Array]:
    """The size and the mean row of each group. An empty group has a mean of 0."""
    counts = np.bincount(codes, minlength=groups)
    if groups * len(codes) < 50_000:  # making a sparse matrix would take longer
        members = codes == np.arange(groups)[:, None]
    else:
        members = sparse.csc_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (groups, len(codes)))
    return counts, members @ x / np.maximum(counts, 1)[:, None]


def group_rows(codes: Array, groups: int) -> list[Array]:
    """The rows of each group."""
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes, minlength=groups))[:-1])

"""Groups of rows: sums whose cost does not grow with the number of groups, and many tests at once."""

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


def cross_table(rows: Array, columns: Array, shape: tuple[int, int]) -> Array:
    """How often each pair of codes occurs. A pair with a negative code is not counted."""
    known = (rows >= 0) & (columns >= 0)
    return np.bincount(rows[known] * shape[1] + columns[known], minlength=shape[0] * shape[1]).reshape(shape)


def some_rows(count: int, most: int) -> Array:
    """All the rows or, of too many, the same random ones every time."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def object_means(x: Array, objects: Array, codes: Array) -> tuple[Array, Array]:
    """One row for the replicates of each object within each group, and the first row that it stands for."""
    _, first, units = np.unique(objects * (codes.max() + 1) + codes, return_index=True, return_inverse=True)
    return group_means(x, units, len(first))[1], first


def undo_merges(merges: Array, count: int) -> Array:
    """A label for each leaf of a linkage, in `count` groups. Cutting by height fails where centroid heights fall."""
    leaves = len(merges) + 1
    parents, kept = np.arange(2 * leaves - 1), max(leaves - count, 0)
    parents[merges[:kept, :2].astype(int)] = leaves + np.arange(kept)[:, None]
    for _ in range(leaves.bit_length()):
        parents = parents[parents]
    return parents[:leaves]


def holm(chances: Array) -> Array:
    """P-values adjusted for their number (Holm, 1979). NaN marks a test that was not made."""
    made = np.flatnonzero(np.isfinite(chances))
    order, adjusted = made[np.argsort(chances[made])], chances.copy()
    adjusted[order] = np.minimum(np.maximum.accumulate(chances[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted

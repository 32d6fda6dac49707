"""The causes in a table: the variables whose correction brings a row furthest back (Alcala and Qin, 2009).

Plain contributions smear a fault over the variables that correlate with it, and can rank an innocent one first.
"""

from collections.abc import Sequence

import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.decomposition.pca import PCA
from spectra.preprocessing.chain import applied
from spectra.preprocessing.stage import Stage

STILL_OUTSIDE = 1.5  # T² and Q together, each over its 95 % limit
ENOUGH_REMOVED = 0.5  # of that distance, by the corrections


def fault_directions(table: Chunk, stages: Sequence[Stage]) -> Array:
    """How a typical row moves, after the stages, when one variable rises. If rows have a fixed sum, the others fall."""
    typical, totals = np.nanmedian(table.values, axis=0), table.values.sum(axis=1)
    rows = np.vstack([typical, typical + np.diag(1e-3 * np.nanstd(table.values, axis=0))])
    totals = totals[np.isfinite(totals)]
    if len(totals) and np.ptp(totals) < 1e-6 * np.abs(totals).max():
        rows *= typical.sum() / rows.sum(axis=1, keepdims=True)
    moved = applied(stages, table.rows(np.zeros(len(rows), int)).having(values=rows, cells={}))
    return np.nan_to_num(moved.values[1:] - moved.values[0])


def best_corrections(values: Array, pca: PCA, most: int) -> tuple[list[list[int]], Array]:
    """Each row's causes, and each variable's signed share of its distance, by which they were chosen.

    Where no few corrections will do, many variables have moved together, and those furthest from usual are named.
    """
    loadings = pca.components_
    within = np.sqrt(pca.t2(np.eye(len(loadings))) / pca.t2_limit_new_[0])[:, None] * loadings
    metric = np.vstack([within, (np.eye(len(pca.mean_)) - loadings.T @ loadings) / np.sqrt(pca.q_limit_new_[0])])
    precisions = pca.communality_ / (pca.explained_variance_ @ loadings**2 + 1e-300)  # of each variable alone
    directions, causes, removed = pca.fault_direction_ @ metric.T, [], np.zeros(values.shape)
    for row, shares in zip(values - pca.mean_, removed, strict=True):
        # A gap may hold anything, so whatever it could explain is set aside.
        gaps, row = np.isnan(row), np.nan_to_num(row)
        places, shares[:], left = _corrections(row @ metric.T, directions * ~gaps[:, None], metric.T[gaps], most)
        if left > STILL_OUTSIDE and np.abs(shares[places]).sum() < ENOUGH_REMOVED:
            shares[:] = row * np.abs(row) * precisions / (row**2 @ precisions)
            furthest = np.argsort(-np.abs(shares))[:most]
            places = [place for place in furthest if abs(shares[place]) > abs(shares[furthest[0]]) / 6]
        causes.append(places)
    return causes, removed


def _corrections(target: Array, options: Array, settled: Array, most: int) -> tuple[list[int], Array, float]:
    """Gives the options chosen, the signed share of the squared distance that each removes, and what is left of it.

    An option that was not chosen gets the share that it would remove next.
    """
    sizes = (options**2).sum(axis=1)
    chosen: dict[int, float] = {}
    while True:
        basis = np.linalg.qr(settled.T)[0]
        rest, free = target - basis @ (basis.T @ target), options - options @ basis @ basis.T
        pull, size = free @ rest, (free**2).sum(axis=1)
        gains = pull**2 / np.where(size > 1e-12 * sizes, size, np.inf)
        place, shares = int(gains.argmax()), np.sign(pull) * gains / (target @ target or 1)
        is_minor = chosen and (rest @ rest < STILL_OUTSIDE or gains[place] < 0.3 * rest @ rest)
        if not gains[place] or is_minor or len(chosen) == most:
            shares[list(chosen)] = list(chosen.values())
            return list(chosen), shares, rest @ rest
        chosen[place] = shares[place]
        settled = np.vstack([settled, options[place]])

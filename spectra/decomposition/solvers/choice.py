"""Which solver serves which data."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.engine import gathered
from spectra.core.errors import DataError
from spectra.core.moments import Moments
from spectra.core.scheduling import one_blas_thread
from spectra.decomposition.solvers import exact, krylov
from spectra.decomposition.solvers.exact import Solution

# From a count of components to a solution, and the sum of squares that each known component explains.
Solve = Callable[[int], tuple[Solution, Array]]

EXACT_SIDE = 600
EXACT_CELLS = {"wide": 2**24 + 2**23, "tall": 2**22}
MOST_CELLS_WITH_GAPS = 20_000_000
THREADED_CELLS = 2**22
START_ROWS = 256
DIRECT_SIDE = 170
SPARE_DIRECTIONS, POWER_STEPS = 10, 4


def is_small(rows: int, columns: int) -> bool:
    """Whether a direct decomposition is the quicker."""
    return min(rows, columns) <= EXACT_SIDE and rows * columns <= EXACT_CELLS["tall" if rows > columns else "wide"]


def threads_for(data: xr.DataArray) -> AbstractContextManager[Any]:
    """One thread for small data. On a busy machine, more spend most of their time waiting for each other."""
    return one_blas_thread() if data.size <= THREADED_CELLS else nullcontext()


def directly(data: xr.DataArray, moments: Moments, weight: Array, tolerance: float) -> Solve:
    if moments.has_gaps and moments.rows * len(weight) > MOST_CELLS_WITH_GAPS:
        raise DataError(
            f"Gaps are fitted in tables of up to {MOST_CELLS_WITH_GAPS:,} cells. Exclude the rows with gaps."
        )
    centred = np.subtract(gathered(data).reference_rows().values, moments.mean, dtype=float)
    centred *= np.where(moments.constant, 0, weight)
    return (
        partial(exact.nipals, centred, tolerance=tolerance * 1e-6) if moments.has_gaps else partial(_exactly, centred)
    )


def iteratively(scatter: krylov.Scatter, tolerance: float, seed: int, count: int) -> tuple[Solution, Array]:
    width = len(scatter.weight)
    if width <= krylov.WIDEST_SCATTER and count > max(width / 16, 40):  # thin passes would be no cheaper
        squares, vectors = np.linalg.eigh(scatter.form())
        squares, loadings = np.maximum(squares[::-1], 1e-300), vectors[:, ::-1][:, :count].T
        misfit = np.linalg.norm(loadings @ scatter.form() - squares[:count, None] * loadings, axis=1)
        residual = misfit / np.maximum(squares[:count], 1e-16 * squares[0])
        return Solution(squares, loadings, residual, "exact"), squares
    with one_blas_thread():
        solution = krylov.solve(scatter, count, tolerance, seed)
    return solution, solution.squares


def leading(centred: Array, count: int, tolerance: float) -> Solution:
    """The first components of an array in memory, by whichever way is quickest: for fitting many folds."""
    if np.isnan(centred.sum()):
        return exact.nipals(centred, count, tolerance)[0]
    if min(centred.shape) <= 12 * count + DIRECT_SIDE:
        return exact.decompose(centred if tolerance >= 1e-2 else centred.astype(float, copy=False), count)
    ones, chunk = np.ones(centred.shape[1]), Chunk.of(centred)
    moments = Moments(len(centred), len(centred) * ones, 0 * ones, ones, ones, float(np.finfo(centred.dtype).eps))
    return krylov.solve(krylov.Scatter(chunk, moments, ones, chunk.spread(START_ROWS).values), count, tolerance, 0)


def subspace(centred: Array, count: int) -> Array:
    """Orthonormal rows that nearly span the first components, in their order, after a fixed number of products.

    Components within the noise take `leading` long to tell apart, and any mixture of them describes samples as well.
    """
    if min(centred.shape) <= 4 * count + DIRECT_SIDE:
        return exact.decompose(centred.astype(float, copy=False), count).loadings
    basis = np.random.default_rng(0).standard_normal((centred.shape[1], count + SPARE_DIRECTIONS))
    for _ in range(POWER_STEPS):
        scores = np.linalg.qr(centred @ basis.astype(centred.dtype))[0]
        basis = np.linalg.svd((scores.T @ centred).astype(float), full_matrices=False)[2].T
    return np.ascontiguousarray(basis.T[:count])


def _exactly(centred: Array, count: int) -> tuple[Solution, Array]:
    solution = exact.decompose(centred, count)
    return solution._replace(residual=exact.residuals(centred, solution)), solution.squares

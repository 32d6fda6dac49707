"""Randomized block Krylov iteration for the leading eigenvectors of a scatter matrix that is never formed.

Each step is one pass over the data, in which a task multiplies its chunk by a thin matrix. The
steps go on until every wanted residual is small, so accuracy does not depend on the spectrum.
The first shares the pass that reads the data, and the last, if it is small, needs only the drawn rows.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk, cached_rows
from spectra.core.engine import total
from spectra.core.errors import DataError
from spectra.core.moments import Moments
from spectra.decomposition.solvers.exact import Solution

OVERSAMPLING, NEIGHBOURS = 22, 6
NEAR = 50  # times the tolerance. One more step is then so small that the drawn rows can say where it leads
FEWEST_TO_ESTIMATE = 1000
START_STEPS = 3
RANDOM_DIRECTIONS = 4
MOST_BLOCKS = 12  # in the basis, before it restarts from its best vectors
MOST_STEPS = 400
WIDEST_SCATTER = 4096  # channels, up to which the whole matrix may be formed instead


@dataclass(frozen=True)
class Probe:
    """Starting vectors, set up so that the pass that finds the mean and the weights can multiply by them too."""

    shift: Array
    thin: Array

    @classmethod
    def of(cls, rows: Array, mean: Array, weight: Array, count: int, seed: int) -> Probe:
        """The `mean` and `weight` are those of `rows`, and only near those of all the data."""
        vectors = _start(rows, mean, weight, min(count + OVERSAMPLING, len(mean)), seed)
        return cls(mean.astype(rows.dtype), np.asfortranarray(vectors * weight[:, None], rows.dtype))

    def measure(self, chunk: Chunk) -> Moments:
        return Moments.of(chunk, self.shift, self.thin)


class Scatter:
    """The matrix (XW)ᵀ(XW), for centred reference rows X and column weights W. `rows` are some of them, as read."""

    def __init__(self, data: Any, moments: Moments, weight: Array, rows: Array, probe: Probe | None = None) -> None:
        self.data, self.moments, self.rows, self.probe, self.given_weight = data, moments, rows, probe, weight
        self.weight = np.where(moments.constant, 0, weight)
        self.dtype = np.float32 if moments.rounding > 1e-10 else np.float64
        # Tasks subtract the mean as their type can hold it. What that leaves is removed afterwards.
        self.shift = moments.mean.astype(self.dtype)
        self.offset = (moments.mean - self.shift) * self.weight
        self.whole: Array | None = None
        self.passes = 0

    def times(self, vectors: Array) -> Array:
        if self.whole is not None:
            return self.whole @ vectors
        self.passes += 1
        thin = np.asfortranarray(vectors * self.weight[:, None], self.dtype)
        product = total(self.data, partial(_scatter_times, self.shift, thin))
        return product * self.weight[:, None] - self.moments.rows * np.outer(self.offset, self.offset @ vectors)

    def estimate(self, vectors: Array) -> Array:
        """`times`, from the drawn rows alone. Their noise lengthens the result, so a residual errs on the safe side."""
        thin = np.asfortranarray(vectors * self.weight[:, None], self.dtype)
        product = _scatter_times(self.shift, thin, Chunk.of(self.rows))
        return product * self.weight[:, None] * (self.moments.rows / len(self.rows))

    def form(self) -> Array:
        """One pass that costs many thin ones, after which steps need no data."""
        if self.whole is None:
            self.passes += 1
            product = total(self.data, partial(_scatter, self.shift)) * np.outer(self.weight, self.weight)
            self.whole = product - self.moments.rows * np.outer(self.offset, self.offset)
        return self.whole

    def first_block(self, size: int, seed: int) -> tuple[Array, Array]:
        """An orthonormal basis to start from, and its images: from the probe, where that has saved a pass."""
        probe, moments = self.probe, self.moments
        if probe is None or moments.product is None or probe.thin.shape[1] != size:
            basis = _start(self.rows, moments.mean, self.weight, size, seed)
            return basis, self.times(basis)
        self.passes += 1
        offset, basis = moments.mean - probe.shift, probe.thin / self.given_weight[:, None]
        images = (moments.product - moments.rows * np.outer(offset, offset @ probe.thin)) * self.weight[:, None]
        if np.allclose(basis.T @ basis, np.eye(size), 0, 1e-12):  # mixing would carry rounding into weak components
            return basis, images
        basis, mixing = np.linalg.qr(basis)
        return basis, np.linalg.solve(mixing.T, images.T).T


def solve(scatter: Scatter, count: int, tolerance: float, seed: int) -> Solution:
    width = len(scatter.weight)
    size = min(count + OVERSAMPLING, width)
    affordable = width / (6 * size) if width <= WIDEST_SCATTER else np.inf  # thin passes that cost as much as `form`
    basis, images = scatter.first_block(size, seed)
    can_estimate = FEWEST_TO_ESTIMATE <= len(scatter.rows) < scatter.moments.rows / 2
    worst = np.inf
    for _ in range(MOST_STEPS):
        best = Ritz.of(basis, images, scatter.moments.rounding, count, size)
        excess = best.excess(tolerance)
        if excess <= 1 or basis.shape[1] == width:
            return best.solution
        if scatter.passes > 2 and np.log(excess) > affordable * np.log(worst / excess):
            scatter.form()  # components within the noise converge too slowly
        worst = excess
        if basis.shape[1] >= MOST_BLOCKS * size:
            basis, images = basis @ best.mixing, images @ best.mixing
        columns = count + NEIGHBOURS if scatter.passes == 1 and can_estimate else size  # usually enough, and cheaper
        fresh = np.linalg.qr(best.misfit[:, : min(columns, width - basis.shape[1])])[0]
        fresh = np.linalg.qr(_outside(basis, fresh))[0]
        if can_estimate and excess <= NEAR and scatter.passes > 1 and scatter.whole is None:
            # Within the basis the images are known exactly, since the matrix is symmetric.
            likely = basis @ (images.T @ fresh) + _outside(basis, scatter.estimate(fresh))
            best = Ritz.of(np.hstack([basis, fresh]), np.hstack([images, likely]), best.rounding, count, size)
            if best.excess(tolerance) <= 1:
                return best.solution
        basis, images = np.hstack([basis, fresh]), np.hstack([images, scatter.times(fresh)])
    raise DataError(f"The PCA did not converge in {MOST_STEPS} passes. Ask for fewer components, or bin the channels.")


class Ritz(NamedTuple):
    """The best eigenvectors within a basis, and how far they are from true ones."""

    solution: Solution
    mixing: Array  # from the basis to its leading vectors
    misfit: Array
    rounding: float

    @classmethod
    def of(cls, basis: Array, images: Array, rounding: float, count: int, size: int) -> Ritz:
        squares, mixing = _rayleigh_ritz(basis, images, rounding)
        squares, misfit = squares[:count], _outside(basis, images @ mixing[:, :size])
        negligible = squares < (16 * rounding) ** 2 * squares[0]
        residual = np.where(negligible, 0, np.linalg.norm(misfit[:, :count], axis=0) / np.maximum(squares, 1e-300))
        solution = Solution(squares, (basis @ mixing[:, :count]).T, residual, "randomized")
        return cls(solution, mixing[:, : 2 * size], misfit, rounding)

    def excess(self, tolerance: float) -> float:
        """The worst residual over what is allowed. Rounding bounds how well a weak component can be known."""
        squares = np.maximum(self.solution.squares, 1e-300)
        return (self.solution.residual / (tolerance + 4 * self.rounding * np.sqrt(squares[0]) / np.sqrt(squares))).max()


def _start(rows: Array, mean: Array, weight: Array, size: int, seed: int) -> Array:
    """The components of these rows, with random directions where those run out."""
    rows = (rows - mean.astype(rows.dtype)) * weight.astype(rows.dtype)
    rng = np.random.default_rng(seed)
    guess = rng.standard_normal((rows.shape[1], size))
    for _ in range(START_STEPS):
        scores = np.linalg.qr(rows @ guess.astype(rows.dtype))[0]
        guess = np.linalg.svd(rows.T @ scores, full_matrices=False)[0]
    # The last few are always random, since rows outside the sample may hold what it lacks.
    guess = guess[:, : max(size - RANDOM_DIRECTIONS, 0)]
    return np.linalg.qr(np.hstack([guess, rng.standard_normal((len(guess), size - guess.shape[1]))]))[0]


def _rayleigh_ritz(basis: Array, images: Array, rounding: float) -> tuple[Array, Array]:
    """Eigenpairs of the scatter within the basis, with weak ones as accurate as an SVD would give them.

    Of two mirrored entries, the one taken from the smaller image carries the smaller rounding error.
    Scaling to a unit diagonal before taking a root then keeps those small entries from being swamped.
    """
    small = basis.T @ images
    size = np.linalg.norm(images, axis=0)
    small = np.where(size <= size[:, None], small, small.T)
    lift = (1000 * rounding) ** 2 * size.max()  # keeps directions that hold only rounding from going negative
    small[np.diag_indices_from(small)] += lift
    scale = np.sqrt(np.abs(np.diag(small)) + 1e-300)
    values, vectors = np.linalg.eigh(small / np.outer(scale, scale))
    _, singular, mixing = np.linalg.svd(np.sqrt(np.maximum(values, 0))[:, None] * vectors.T * scale)
    return np.maximum(singular**2 - lift, 0), mixing.T


def _outside(basis: Array, vectors: Array) -> Array:
    for _ in range(2):  # once is not enough where the vectors lie mostly inside
        vectors = vectors - basis @ (basis.T @ vectors)
    return vectors


def _scatter_times(shift: Array, thin: Array, chunk: Chunk) -> Array:
    values = chunk.reference_rows().values
    product = np.zeros(thin.T.shape)
    for rows in cached_rows(values, fewest=min(256, 2**21 // len(shift) + 16)):
        centred = values[rows] - shift
        product += (centred @ thin).T @ centred
    return product.T


def _scatter(shift: Array, chunk: Chunk) -> Array:
    values = chunk.reference_rows().values
    product = np.zeros((len(shift), len(shift)))
    for rows in cached_rows(values, fewest=2048):
        centred = values[rows] - shift
        product += centred.T @ centred
    return product

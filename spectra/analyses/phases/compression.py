"""Samples as a few scores. Every direction that stands above the noise is kept, however few samples hold it."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.counting import counting_variance, divisor_of, gross_of, is_counted
from spectra.core.errors import DataError
from spectra.core.rebin import binned

MOST_BINS = 512  # still several to a peak, and sums of mixtures are mixtures of sums
MOST_DIRECTIONS = 12
FLOOR = 1e-3  # of the mean variance, so that stray counts in an empty bin cannot dominate
MARGIN = 1.5  # by which a direction must pass the most that noise adds
COINCIDING = 4  # counts that chance may put in the empty bins of one sample
SHARED_ERROR = 0.5  # between lines that overlap
FEWEST_FOR_MEDIAN = 8
ROUNDING = 1e-6  # of the largest eigenvalue, which is as far as single precision reaches


def amounts(chunk: Chunk) -> Array:
    """What mixes linearly. A phase's continuum is part of its spectrum, and a baseline under few counts is biased."""
    return gross_of(chunk) if chunk.technique == "edxrf" else chunk.values


def has_counting_noise(example: Chunk) -> bool:
    """EDXRF spectra, or any others that are whole numbers."""
    values = example.values
    is_whole = not example.technique and bool(((values >= 0) & (values == values.round())).all())
    return not example.axis.is_table and (is_counted(example) or is_whole)


def with_variances(chunk: Chunk, counted: bool) -> tuple[Array, Array]:
    """The binned amounts, and the variance of each. Where nothing tells it, it is 1."""
    size = -(-len(chunk.axis) // MOST_BINS)
    values = amounts(chunk) if size == 1 else binned(amounts(chunk), size)
    if counted:
        axis = chunk.axis[slice(0, size * values.shape[1], size)]
        return values, counting_variance(chunk.having(values=values, axis=axis, cells={}))
    return values, binned(counting_variance(chunk), size) if "error" in chunk.cells else np.ones_like(values)


@dataclass(frozen=True)
class Sums:
    """Over the reference rows that have no gap."""

    rows: int
    products: Array
    variances: Array
    squared_variances: Array
    graininess: Array  # what the counts' own scatter adds to that

    @classmethod
    def of(cls, counted: bool, chunk: Chunk) -> Self:
        values, variances = with_variances(chunk, counted)
        used = chunk.reference & np.isfinite(values.sum(axis=1))
        if not used.all():
            values, variances = values[used], variances[used]
        squares = np.einsum("ij,ij->j", variances, variances, dtype=float)
        graininess = np.einsum("i,ij->j", counted / divisor_of(chunk)[used] ** 2, variances)
        products = (values.T @ values).astype(float)
        return cls(len(values), products, variances.sum(axis=0, dtype=float), squares, graininess)

    def __add__(self, other: Sums) -> Sums:
        return Sums(*(one + another for one, another in zip(vars(self).values(), vars(other).values(), strict=True)))


class Compression(NamedTuple):
    weight: Array  # of each bin, which makes its mean noise alike
    directions: Array  # (score, bin), orthonormal
    noise: float  # the mean variance of a weighted bin, as measured
    counted: bool
    stated: bool  # whether each sample's own variances are known

    def scores(self, chunk: Chunk) -> tuple[Array, Array]:
        """With the variance that noise gives each. A row with gaps gets the scores that fit the rest of it."""
        values, variances = with_variances(chunk, self.counted)
        thin = (self.directions * self.weight).T.astype(values.dtype)
        scores = (values @ thin).astype(float)
        if (gaps := ~np.isfinite(scores[:, 0])).any():
            known = ~np.isnan(values[gaps])
            inverses = np.linalg.pinv(self.directions.T * known[:, :, None])
            scores[gaps] = np.einsum("isb,ib->is", inverses, np.where(known, values[gaps], 0) * self.weight)
            scores[~chunk.measured] = np.nan
        return scores, self.noise * (np.nan_to_num(variances @ thin**2) if self.stated else np.ones_like(scores))


def compression_of(sums: Sums, example: Chunk, fewest: int) -> Compression:
    """With `fewest` directions at least."""
    if sums.rows < 2 or not sums.products.any():
        raise DataError("phases needs two samples that are not empty and have no gap. Leave out the sparse variables.")
    counted = has_counting_noise(example)
    has_errors = "error" in example.cells and bool((sums.variances > 0).all())
    stated = counted or has_errors
    level = sums.variances if stated or not example.axis.is_table else np.diag(sums.products)
    level = level + FLOOR * level.mean() if counted else np.where(level > 0, level, np.inf)
    weight = np.sqrt(sums.rows / level)
    eigenvalues, vectors = np.linalg.eigh(sums.products * np.outer(weight, weight) / sums.rows)
    rank = min(sums.rows, int(np.count_nonzero(np.diag(sums.products))))
    eigenvalues, vectors = np.maximum(eigenvalues[::-1][:rank], 0), vectors.T[::-1][:rank]
    bins = int(np.count_nonzero(sums.variances / level > 0.5)) if stated else len(level)
    widest = (1 + np.sqrt(bins / sums.rows)) ** 2  # the largest eigenvalue of unit noise
    if has_errors and (is_counted(example) or eigenvalues[-1] < widest):  # otherwise the errors are not the scatter
        noise = 1.0
    elif min(bins, rank) >= FEWEST_FOR_MEDIAN and not example.axis.is_table:
        noise = _median_noise(eigenvalues, sums.rows, bins)
    else:
        noise = _noise_after_gap(eigenvalues) / widest
    excess = _excess_of_noise(sums, vectors, level, bins, noise) if stated else MARGIN * (widest - 1)
    edge = noise * (1 + excess + SHARED_ERROR * has_errors)
    if min(bins, rank) > 8 * MOST_DIRECTIONS:  # resampling ties bins together, which spreads the noise further
        middle = np.median(eigenvalues[:bins])
        edge = np.maximum(edge, middle + MARGIN * (eigenvalues[2 * MOST_DIRECTIONS] - middle))
    is_signal = eigenvalues > np.maximum(edge, ROUNDING * eigenvalues[0])
    kept = np.argsort(~is_signal, kind="stable")[: max(min(is_signal.sum(), MOST_DIRECTIONS), fewest)]
    return Compression(weight, vectors[np.sort(kept)], float(noise), counted, stated)


def _excess_of_noise(sums: Sums, vectors: Array, level: Array, bins: int, noise: float) -> Array:
    """By how much noise alone may pass its mean along each vector.

    That of a few bright samples is averaged over few, and in bins that are nearly empty, counts can meet by chance.
    """
    grain = vectors**2 @ (noise * sums.graininess / level**2)
    inverse_rows = vectors**2 @ (sums.squared_variances / level**2) - grain
    own_bins = np.minimum(3 / (vectors**4).sum(axis=1), bins)
    aspect = np.maximum(own_bins * inverse_rows, bins / sums.rows)
    return MARGIN * ((1 + np.sqrt(aspect)) ** 2 - 1) + COINCIDING * grain


def _median_noise(eigenvalues: Array, rows: int, bins: int) -> float:
    """From the median of the Marchenko-Pastur law."""
    short, long = sorted([rows, bins])
    return float(np.median(eigenvalues[:short]) * rows / (long - short / 3))


def _noise_after_gap(eigenvalues: Array) -> float:
    """The eigenvalue after the steepest fall. The first fall, from the mean, counts only if it is to rounding."""
    floored = np.maximum(eigenvalues, ROUNDING * eigenvalues[0])
    if len(floored) < 3 or floored[1] == floored[-1]:
        return 0.0
    last = min(len(floored), MOST_DIRECTIONS + 1)
    return float(floored[2 + np.argmax(floored[1 : last - 1] / floored[2:last])])

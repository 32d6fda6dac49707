"""Column statistics that add up over chunks."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk, cached_rows
from spectra.core.errors import DataError


@dataclass(frozen=True)
class Moments:
    """Statistics of the reference rows. Gaps are left out, so `count` can differ between columns."""

    rows: int
    count: Array
    mean: Array
    squares: Array  # about the mean
    gross: Array  # the sum before baseline removal
    rounding: float  # of the data's type
    product: Array | None = None  # the solver's first, where it was made in the same pass

    @classmethod
    def of(cls, chunk: Chunk, shift: Array | None = None, thin: Array | None = None) -> Self:
        """`shift` is a guess at the mean. With `thin` vectors, the scatter about it is multiplied by them too."""
        chunk = chunk.reference_rows()
        values = chunk.values
        count = np.full(values.shape[1], len(values))
        with np.errstate(invalid="ignore", over="ignore"):
            if shift is None:
                shift = (_column_sums(values[:256]) / max(len(values[:256]), 1)).astype(values.dtype)
            first, second, product = _shifted_sums(values, shift, thin)
        if not np.isfinite(second).all():
            if chunk.axis.is_spectral or np.isinf(values).any():
                chunk.require_finite()
            count = np.count_nonzero(~np.isnan(values), axis=0)
            shift = np.nansum(values, axis=0, dtype=float) / np.maximum(count, 1)
            with np.errstate(over="ignore"):
                first, second, product = _shifted_sums(np.where(np.isnan(values), shift, values), shift, None)
        if not np.isfinite(second).all():
            raise DataError(
                f"Values such as {np.nanmax(np.abs(values)):.3g} are too large to square. Check their unit."
            )
        offset = first / np.maximum(count, 1)
        mean = shift + offset
        gross = _column_sums(chunk.cells["gross"]) if "gross" in chunk.cells else mean * count
        squares = np.maximum(second - first * offset, 0)
        return cls(len(values), count, mean, squares, gross, float(np.finfo(values.dtype).eps), product)

    def __add__(self, other: Moments) -> Moments:
        count = self.count + other.count
        share = other.count / np.maximum(count, 1)
        gap = other.mean - self.mean
        squares = self.squares + other.squares + gap**2 * self.count * share
        mean = self.mean + gap * share
        product = None if self.product is None or other.product is None else self.product + other.product
        return Moments(self.rows + other.rows, count, mean, squares, self.gross + other.gross, self.rounding, product)

    @property
    def variance(self) -> Array:
        return self.squares / np.maximum(self.count - 1, 1)

    @property
    def constant(self) -> Array:
        """Columns that vary by no more than rounding."""
        # One rounding leaves a spread of up to 0.3 eps. float32 has no digits to spare for a wide margin.
        return np.sqrt(self.variance) <= max(0.75 * self.rounding, 1e-15) * np.abs(self.mean)

    @property
    def has_gaps(self) -> bool:
        return bool((self.count < self.rows).any())


def _column_sums(values: Array) -> Array:
    total = np.zeros(values.shape[1])
    for rows in cached_rows(values):
        total += np.ones(len(values[rows]), values.dtype) @ values[rows]
    return total


def _shifted_sums(values: Array, shift: Array, thin: Array | None) -> tuple[Array, Array, Array | None]:
    """Sums and sums of squares about `shift`: short sums in the data's type, long ones in float64."""
    first, second = np.zeros((2, values.shape[1]))
    product = None if thin is None else np.zeros(thin.shape, order="F")
    for rows in cached_rows(values):
        shifted = values[rows] - shift
        first += np.ones(len(shifted), shifted.dtype) @ shifted
        second += np.einsum("ij,ij->j", shifted, shifted)
        if product is not None:
            product += ((shifted @ thin).T @ shifted).T
    return first, second, product

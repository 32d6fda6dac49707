"""Smoothing, derivatives and coarser channels."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial import legendre
from pydantic import Field, NonNegativeInt

from spectra.core.arrays import Array
from spectra.core.axis import Axis
from spectra.core.block import Block
from spectra.core.errors import DataError, UsageError
from spectra.core.group import Group
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.widths import peak_width

TILE = 32  # channels that one product gives


class SavitzkyGolay(Stage):
    """A local polynomial over an odd `window` of channels (by default one peak width). Derivatives are per channel."""

    key, needs = "savgol", "spectra"
    window: int | None = Field(None, ge=3, le=5001)
    order: NonNegativeInt = 2
    derivative: NonNegativeInt = 0

    def check(self) -> None:
        if self.derivative > self.order or (self.window and (self.window <= self.order or self.window % 2 == 0)):
            raise UsageError("window must be odd and above order, and derivative at most order.")

    def learn(self, block: Block) -> Group:
        window = self.window or int(np.clip(peak_width(block), self.order + 2, 5001)) | 1
        if window > len(block.axis):
            raise DataError(
                f"savgol: a window of {window} does not fit in {len(block.axis)} channels. Make it smaller."
            )
        return Group(window=window)

    def apply(self, block: Block) -> Block:
        block.require_finite()
        weights = _polynomial_weights(self.window_, self.order, self.derivative).astype(block.values.dtype)
        return block.having(values=_filtered(block.values, weights), cells={"gross": block.values, **block.cells})


class Bin(Stage):
    """Join every `factor` channels: counts are summed, and GC signals averaged. Leftover channels are dropped."""

    key, needs = "bin", "spectra"
    factor: int = Field(2, ge=1)

    def apply(self, block: Block) -> Block:
        count = len(block.axis) // self.factor
        if count < 2:
            raise DataError(f"bin: a factor of {self.factor} is too large for {len(block.axis)} channels.")

        def joined(values: Array, share: float) -> Array:
            groups = values[..., : count * self.factor].reshape(-1, self.factor)
            return (groups @ np.full(self.factor, share, np.result_type(values, 1.0))).reshape(*values.shape[:-1], -1)

        share = 1 / self.factor if block.technique == "gc" else 1
        axis = Axis(block.axis.name, joined(block.axis.values, 1 / self.factor), block.axis.units)
        cells = {name: joined(values, share) for name, values in block.cells.items()}
        return block.having(values=joined(block.values, share), axis=axis, cells=cells)


def _polynomial_weights(window: int, order: int, derivative: int) -> Array:
    """Column i takes a window to the value, or derivative, of its fitted polynomial at point i."""
    places = np.linspace(-1, 1, window)
    coefficients = np.linalg.pinv(legendre.legvander(places, order))
    return legendre.legval(places, legendre.legder(coefficients, derivative, 2 / (window - 1)))


def _filtered(values: Array, weights: Array) -> Array:
    """As products with a banded matrix, which is several times faster than SciPy's convolution."""
    window, half, size = len(weights), len(weights) // 2, values.shape[1]
    tile = max(TILE, half)
    band = sliding_window_view(np.pad(weights[:, half], tile - 1), tile)[:, ::-1].copy()
    out = np.empty(values.shape, values.dtype)
    for start in range(0, size - 2 * half, tile):
        part = values[:, start : start + len(band)]
        width = part.shape[1] - 2 * half
        np.matmul(part, band[: part.shape[1], :width], out=out[:, start + half : start + half + width])
    out[:, :half] = values[:, :window] @ weights[:, :half]
    out[:, -half:] = values[:, -window:] @ weights[:, -half:]
    return out

"""Smoothing, derivatives and coarser channels."""

import numpy as np
from pydantic import Field, NonNegativeInt

from spectra.core.block import Array, Axis, Block
from spectra.core.errors import DataError, UsageError
from spectra.core.group import Group
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.widths import peak_width


class SavitzkyGolay(Stage):
    """A local polynomial over an odd `window` of channels (by default one peak width). Derivatives are per channel."""

    key, needs = "savgol", "spectra"
    window: int | None = Field(None, ge=3)
    order: NonNegativeInt = 2
    derivative: NonNegativeInt = 0

    def check(self) -> None:
        if self.derivative > self.order or (self.window and (self.window <= self.order or self.window % 2 == 0)):
            raise UsageError("window must be odd and above order, and derivative at most order.")

    def learn(self, block: Block) -> Group:
        window = self.window or int(max(peak_width(block), self.order + 2)) | 1
        if window > len(block.axis):
            raise DataError(
                f"savgol: a window of {window} does not fit in {len(block.axis)} channels. Make it smaller."
            )
        return Group(window=window)

    def apply(self, block: Block) -> Block:
        from scipy.signal import savgol_filter

        block.require_finite()
        values = savgol_filter(block.values, self.window_, self.order, self.derivative)
        return block.having(values=values, cells={"gross": block.values, **block.cells})


class Bin(Stage):
    """Join every `factor` channels: counts are summed, and GC signals averaged. Leftover channels are dropped."""

    key, needs = "bin", "spectra"
    factor: int = Field(2, ge=1)

    def apply(self, block: Block) -> Block:
        count = len(block.axis) // self.factor
        if count < 2:
            raise DataError(f"bin: a factor of {self.factor} is too large for {len(block.axis)} channels.")

        def summed(values: Array) -> Array:
            return np.einsum("...ij->...i", values[..., : count * self.factor].reshape(*values.shape[:-1], count, -1))

        share = 1 / self.factor if block.technique == "gc" else 1
        axis = Axis(block.axis.name, summed(block.axis.values) / self.factor, block.axis.units)
        cells = {name: summed(values) * share for name, values in block.cells.items()}
        return block.having(values=summed(block.values) * share, axis=axis, cells=cells)

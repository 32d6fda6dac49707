"""Smoothing, derivatives and coarser channels."""

from typing import Annotated

import numpy as np
import xarray as xr
from pydantic import Field, NonNegativeInt

from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.errors import DataError, UsageError
from spectra.core.graphs import Cost
from spectra.core.rebin import binned
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.widths import peak_width


class SavitzkyGolay(Stage):
    """Smooth or differentiate by a local polynomial (Savitzky and Golay, 1964).

    Parameters
    ----------
    window : int, optional
        An odd number of channels. By default one peak width.
    order : int, default 2
        Of the polynomial.
    derivative : int, default 0
        Derivatives are per channel.
    """

    key, needs, cost, takes_gaps = "savgol", "spectra", Cost.MEDIUM, False
    phrase, cites = "Savitzky-Golay filtering", {"savgol": "Savitzky 1964"}
    window: Annotated[int, Field(ge=3, le=5001)] | None = None
    order: NonNegativeInt = 2
    derivative: NonNegativeInt = 0

    def check(self) -> None:
        if self.derivative > self.order or (self.window and (self.window <= self.order or self.window % 2 == 0)):
            raise UsageError("window must be odd and above order, and derivative at most order.")

    def learn(self, chunk: Chunk) -> xr.Dataset:
        size = len(chunk.axis)
        if self.window and self.window > size:
            raise DataError(f"savgol: a window of {self.window} does not fit in {size} channels. Make it smaller.")
        usual = int(np.clip(peak_width(chunk), self.order + 2, 5001)) | 1
        return xr.Dataset(attrs={"window": self.window or min(usual, size if size % 2 else size - 1)})

    def apply(self, chunk: Chunk) -> Chunk:
        from scipy.signal import savgol_filter

        chunk.require_finite()
        smooth = savgol_filter(chunk.values, self.window_, min(self.order, self.window_ - 1), self.derivative)
        return chunk.having(values=smooth, cells={"gross": chunk.values, **chunk.cells})


class Bin(Stage):
    """Join neighbouring channels: counts are summed, and GC signals averaged.

    Parameters
    ----------
    factor : int, default 2
        How many make one. Leftover channels are dropped.
    """

    key, needs, phrase = "bin", "spectra", "channel binning"
    factor: Annotated[int, Field(ge=1)] = 2

    @property
    def needs_rows(self) -> bool:
        return False

    def apply(self, chunk: Chunk) -> Chunk:
        count = len(chunk.axis) // self.factor
        if not count:
            raise DataError(f"bin: a factor of {self.factor} is too large for {len(chunk.axis)} channels.")

        share = 1 / self.factor if chunk.technique == "gc" else 1
        axis = Axis(chunk.axis.name, binned(chunk.axis.values, self.factor, 1 / self.factor), chunk.axis.units)
        cells = {name: binned(values, self.factor, share) for name, values in chunk.cells.items()}
        return chunk.having(values=binned(chunk.values, self.factor, share), axis=axis, cells=cells)

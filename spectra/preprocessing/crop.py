"""Cutting the axis."""

import xarray as xr

from spectra.core.chunk import Chunk
from spectra.core.errors import UsageError
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.xrf.extent import fluorescence


class Crop(Stage):
    """Keep a range of the axis.

    With neither limit, it cuts what is not the sample's: the zero peak and empty top channels of an EDXRF
    spectrum, or the solvent front of a GC trace. It says how much area that was.

    Parameters
    ----------
    low, high : float, optional
        In axis units, both included. `low_` and `high_` hold those that were used.
    """

    key, needs, phrase = "crop", "spectra", "cropping"
    low: float | None = None
    high: float | None = None

    def check(self) -> None:
        if self.low is not None and self.high is not None and self.low >= self.high:
            raise UsageError(f"low ({self.low:g}) must be less than high ({self.high:g}).")

    def learn(self, chunk: Chunk) -> xr.Dataset:
        axis, note = chunk.axis, ""
        kept = axis.between(self.low, self.high)
        if self.low is None and self.high is None:
            if chunk.technique == "edxrf":
                kept = fluorescence(chunk)
            elif chunk.technique == "gc":
                from spectra.preprocessing.gc.solvent import cut_front

                start, note = cut_front(chunk)
                kept = slice(start, len(axis))
        low, high = axis.values[kept][[0, -1]].tolist()
        return xr.Dataset(attrs={"low": low, "high": high, "note": note})

    def apply(self, chunk: Chunk) -> Chunk:
        return chunk.columns(chunk.axis.between(self.low_, self.high_))

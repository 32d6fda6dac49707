"""Cutting the axis."""

import numpy as np
import xarray as xr

from spectra.core.chunk import Chunk
from spectra.core.errors import UsageError
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.xrf.extent import fluorescence

SOLVENT_SHARE = 0.25  # of the run, within which a solvent front lies
FEWEST_LATER_PEAKS = 2
SOLVENT_HEIGHT = 6  # times the tallest later peak


class Crop(Stage):
    """Keep a range of the axis.

    With neither limit, it cuts what is not the sample's: the zero peak and empty top channels of an EDXRF
    spectrum, or the solvent front of a GC trace.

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
            elif chunk.technique == "gc" and (start := _solvent_end(chunk)):
                kept = slice(start, len(axis))
                note = f"Cut the solvent front, before {axis.values[start]:.4g} {axis.units}".rstrip() + "."
        low, high = axis.values[kept][[0, -1]].tolist()
        return xr.Dataset(attrs={"low": low, "high": high, "note": note})

    def apply(self, chunk: Chunk) -> Chunk:
        return chunk.columns(chunk.axis.between(self.low_, self.high_))


def _solvent_end(chunk: Chunk) -> int:
    from spectra.preprocessing.gc.detection import Trace
    from spectra.preprocessing.widths import peak_width

    envelope = chunk.values.max(axis=0)  # covers the front's drift from run to run
    trace = Trace(envelope, chunk.axis, peak_width(chunk))
    peaks = trace.peaks
    early = peaks.apex < SOLVENT_SHARE * len(envelope)
    spans = zip(peaks.start.astype(int), peaks.end.astype(int), strict=True)
    heights = np.array([np.ptp(envelope[start : end + 1]) for start, end in spans])  # unsmoothed: the front is narrow
    later = heights[~early] if (~early).any() else np.sort(heights)[:-1]
    if np.count_nonzero(later > 50 * trace.noise) < FEWEST_LATER_PEAKS:  # then the tall peaks are the sample
        return 0
    front = np.flatnonzero(early & (heights > SOLVENT_HEIGHT * later.max()))
    if len(front):
        return int(peaks.end[front[-1]])
    # A run that starts within the front has no apex there.
    within = envelope[0] - np.median(envelope) > SOLVENT_HEIGHT * later.max()
    return int(np.argmax(envelope - np.median(envelope) < later.max())) if within else 0

"""Removing hot channels."""

from typing import Any

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.counting import dispersion, divisor_of
from spectra.core.engine import first_marked
from spectra.core.errors import counted, listing
from spectra.core.kernel import inlined, kernel
from spectra.core.labelled import flags_of
from spectra.core.scheduling import compute
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.widths import peak_width

HOT = 8  # standard deviations of the counts' roots
NARROWEST = 0.4  # of the usual width: the lines of light elements, and the zero peak
FINEST_KEV = 0.1  # no detector's usual line is narrower
FEWEST_CHANNELS = 2.2  # in a line
MOST_NAMED = 12


class Despike(Stage):
    """Replace hot channels by the level beside them.

    One channel, or two side by side, are hot if they rise more steeply than any line could, by far more than their
    counting noise. Each sample gains its count of `hot_channels`.
    """

    key, needs, takes_gaps, phrase = "despike", "spectra", False, "removal of hot channels"

    def learn(self, chunk: Chunk) -> xr.Dataset:
        width = peak_width(chunk)
        if chunk.axis.name == "energy" and chunk.axis.step:  # where only spikes stand out, theirs is the measured width
            width = max(width, FINEST_KEV / chunk.axis.step)
        if width < FEWEST_CHANNELS:
            return xr.Dataset(attrs={"note": "Hot channels were not sought, since lines are as narrow as they are."})
        if np.mean(chunk.values < 0) > 0.01:
            return xr.Dataset(attrs={"note": "Hot channels were not sought, since the values are not counts."})
        return xr.Dataset(attrs={"peak_width": width, "dispersion": dispersion(chunk)})

    def apply(self, chunk: Chunk) -> Chunk:
        if "peak_width" not in self.state.attrs:
            chunk.require_finite()
            return chunk.with_flags(hot_channels=np.zeros(len(chunk), np.int32))
        values = np.ascontiguousarray(chunk.values)
        # How far a line's top channel, or its top two, can rise above the next on each side.
        steepest = np.exp(np.minimum(np.array([2.77, 5.55]) / (NARROWEST * self.peak_width_) ** 2, 20))
        margins = HOT / 2 * np.sqrt(self.dispersion_ / divisor_of(chunk))
        hot = np.zeros(len(chunk), np.int32)
        one, two = (steepest / 2).astype(values.dtype)
        _count_suspects(values, one, two, (margins**2).astype(values.dtype), hot)
        if len(rows := np.flatnonzero(hot)):
            chunk.rows(rows).require_finite()
            mended, found = values[rows], np.zeros(len(rows), np.int32)
            _mend(mended, steepest, margins[rows], found)
            hot[rows] = found
        if hot.any():
            values = values.copy()
            values[rows] = mended
        return chunk.having(values=values[:]).with_flags(hot_channels=hot)

    def remark(self, samples: Any) -> str:
        counts = [values for name, values in flags_of(samples).items() if name.startswith("hot_channels")]
        rows, count = first_marked(sum(counts) > 0, MOST_NAMED)
        if not count:
            return ""
        names = listing(compute(samples["sample"].data[rows])[0], MOST_NAMED, count)
        return f"Removed hot channels from {counted(count, 'spectrum', 'spectra')}: {names}."


@kernel
def _count_suspects(values: Array, one: float, two: float, floors: Array, suspects: Array) -> None:
    """A test without roots or branches, which every hot channel and every gap meets, and little else."""
    for row in range(len(values)):
        y, floor, count = values[row], floors[row], 0
        top, after, beyond = y[1:], y[2:], y[3:]
        for i in range(len(beyond)):
            allowed = min(one * (y[i] + after[i]), two * (y[i] + beyond[i]))
            rise = top[i] - allowed
            count += (rise > 0) & (rise * rise > floor * (top[i] + allowed)) | (rise - rise != 0)
        suspects[row] = count + (not np.isfinite(y[0] + y[-2:].sum()))


@kernel
def _mend(values: Array, steepest: Array, margins: Array, found: Array) -> None:
    for row in range(len(values)):
        y = values[row]
        for span in (1, 2):
            for i in range(1, len(y) - span):
                left, right = y[i - 1], y[i + span]
                if _is_hot(min(y[i], y[i + span - 1]), left, right, steepest[span - 1], margins[row]):
                    y[i : i + span] = (left + right) / 2
                    found[row] += span


@inlined
def _is_hot(top: float, left: float, right: float, steepest: float, margin: float) -> bool:
    allowed = max(steepest * (left + right) / 2, left, right, 0)
    return top > allowed and np.sqrt(top) - np.sqrt(allowed) > margin

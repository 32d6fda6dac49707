"""Correcting the drift of an energy scale."""

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.counting import dispersion, divisor_of, gross_of
from spectra.core.graphs import Cost
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.widths import floor, peak_width
from spectra.preprocessing.xrf import drift_format_1, shifting

LINES = 8
SPECTRA = 500  # that the lines' usual places are taken from
NARROWEST = 2.5  # channels: a narrower line cannot be moved by a part of one without changing its shape
USUAL_GAIN, USUAL_OFFSET = 0.01, 0.15  # a share, and a share of the peak width
STEADIEST = 0.002  # of the peak width: no line's place is trusted further
SIGNIFICANT = 12  # χ², on two degrees of freedom


class Drift(Stage):
    """Move each spectrum's lines to where they usually lie, by a change of gain and offset.

    Each line counts by its counting error, and by how much overlaps move it. Areas and the size of the noise are kept.
    A spectrum is left alone if its lines are too weak, disagree, or show no drift. Each sample gains its `gain_drift`
    (a share) and `offset_drift` (in axis units).

    Attributes
    ----------
    centre_ : ndarray
        The usual channel of each line that it goes by.
    """

    key, needs, cost, takes_gaps = "drift", "spectra", Cost.MEDIUM, False
    phrase = "correction of gain and offset drift"

    def learn(self, chunk: Chunk) -> xr.Dataset:
        width = peak_width(chunk)
        lines = _sharp_lines(chunk.values.mean(axis=0, dtype=float), width) if width >= NARROWEST else np.empty(0)
        chunk, attrs = chunk.spread(SPECTRA), {"peak_width": width, "dispersion": dispersion(chunk)}
        for _ in range(3):
            self.restore(
                xr.Dataset({"centre": ("line", lines), "wander": ("line", 0.02 * width + 0 * lines)}, attrs=attrs)
            )
            if not len(lines):
                return self.state.assign_attrs(note="Found no sharp line to go by, so drift was not corrected.")
            drift, _, places, variances = self._measure(chunk)
            found = np.isfinite(places).mean(axis=0) > 0.1
            # The median drift is taken out, and what is left of each line's place is its own.
            own = (places - (drift - np.median(drift, axis=0)) @ self._design(chunk).T)[:, found]
            lines, variances = np.nanmedian(own, axis=0), variances[:, found]
        scatter = (1.48 * np.nanmedian(np.abs(own - lines), axis=0)) ** 2 - np.nanmedian(variances, axis=0)
        wander = np.sqrt(np.maximum(scatter, 0) + (STEADIEST * width) ** 2)
        return xr.Dataset({"centre": ("line", lines), "wander": ("line", wander)}, attrs=attrs)

    def apply(self, chunk: Chunk) -> Chunk:
        if "place" in self.state:
            return drift_format_1.corrected(chunk, self.place_, self.state.attrs.get("peak_width"))
        chunk.require_finite()
        if not len(self.centre_):
            return chunk
        drift, size, _, _ = self._measure(chunk)
        offset, gain = np.where(size < SIGNIFICANT, 0, drift.T)
        at_first_channel = offset + gain * _zero(chunk)

        def moved(values: Array) -> Array:
            return shifting.shifted(values, at_first_channel, gain)

        chunk = chunk.having(values=moved(chunk.values), cells={name: moved(one) for name, one in chunk.cells.items()})
        return chunk.with_flags(gain_drift=gain, offset_drift=offset * chunk.axis.step)

    def _design(self, chunk: Chunk) -> Array:
        return np.column_stack([np.ones(len(self.centre_)), self.centre_ + _zero(chunk)])

    def _measure(self, chunk: Chunk) -> tuple[Array, Array, Array, Array]:
        """Each spectrum's offset in channels and gain, their χ², and its lines' places with their variances."""
        width, design, noise = self.peak_width_, self._design(chunk), self.dispersion_ / divisor_of(chunk)
        prior = np.array([USUAL_OFFSET * width, USUAL_GAIN]) ** -2.0
        places, variances = shifting.line_places(gross_of(chunk), self.centre_, width, noise)
        drift, size, agreeing = shifting.robust_lines(
            places - self.centre_, variances + self.wander_**2, design[:, 1], prior, width
        )
        # One line far from its place may as well be another element's.
        is_far = np.abs(drift @ design.T).max(axis=1) > width / 4
        drift[is_far & (agreeing < min(2, len(design)))] = 0
        return drift, size, places, variances


def _zero(chunk: Chunk) -> float:
    """How many channels lie between no energy and the first one."""
    return float(chunk.axis.values[0] / chunk.axis.step)


def _sharp_lines(mean: Array, width: float) -> Array:
    net = mean - floor(mean, int(12 * width))
    reach = int(1.5 * width) + 1
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(net, reach, constant_values=np.inf), 2 * reach + 1)
    sharp = (net == windows.max(axis=1)) & (windows[:, [0, -1]].max(axis=1) < 0.4 * net) & (net > 0.005 * net.max())
    return np.flatnonzero(sharp)[np.argsort(net[sharp])[-LINES:]].astype(float)

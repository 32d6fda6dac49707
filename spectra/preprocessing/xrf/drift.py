"""Correcting the drift of an energy scale."""

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.graphs import Cost
from spectra.core.rebin import rebin
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.widths import floor, peak_width

LINES = 8
STEPS = 12


class Drift(Stage):
    """Move each spectrum's strongest lines to where they lie on average, by a change of gain and offset.

    Counts are conserved, and spectra without a sharp line are left alone. Each sample gains its `gain_drift`
    (a share) and `offset_drift` (in axis units).

    Attributes
    ----------
    place_ : ndarray
        The usual channel of each line that it goes by.
    """

    key, needs, cost, takes_gaps = "drift", "spectra", Cost.HIGH, False
    phrase = "correction of gain and offset drift"

    def learn(self, chunk: Chunk) -> xr.Dataset:
        width = peak_width(chunk)
        mean = chunk.values.mean(axis=0, dtype=float)
        net = mean - floor(mean, int(12 * width))
        reach = int(1.5 * width) + 1
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(net, reach, constant_values=np.inf), 2 * reach + 1)
        sharp = (net == windows.max(axis=1)) & (windows[:, [0, -1]].max(axis=1) < 0.4 * net) & (net > 0.01 * net.max())
        lines = np.flatnonzero(sharp)[np.argsort(net[sharp])[-LINES:]]
        if not len(lines):
            note = "Found no sharp line to go by, so drift was not corrected."
            return xr.Dataset({"place": ("line", np.empty(0))}, attrs={"note": note})
        places, _ = _centres(chunk.values, np.tile(lines.astype(float), (len(chunk), 1)), width)
        return xr.Dataset({"place": ("line", np.median(places, axis=0))}, attrs={"peak_width": width})

    def apply(self, chunk: Chunk) -> Chunk:
        chunk.require_finite()
        target = self.place_
        if not len(target):
            return chunk
        design = np.column_stack([np.ones(len(target)), target])
        # With one line, or few counts, the offset stays near 0 and the gain takes the shift.
        prior = np.diag([1 / self.peak_width_**2, 1 / 0.05**2])
        drift = np.zeros((len(chunk), 2))
        for _ in range(2):
            places, precision = _centres(chunk.values, target + drift @ design.T, self.peak_width_)
            normal = np.einsum("nl,li,lj->nij", precision, design, design) + prior
            drift = np.linalg.solve(normal, ((precision * (places - target)) @ design)[..., None])[..., 0]
        edges = np.arange(len(chunk.axis) + 1) - 0.5

        def moved(values: Array) -> Array:
            rows = [
                rebin(row, edges, edges * (1 + gain) + offset)
                for row, (offset, gain) in zip(values, drift, strict=True)
            ]
            return np.array(rows, values.dtype)

        offset = drift[:, 0] * chunk.axis.step - drift[:, 1] * chunk.axis.values[0]
        chunk = chunk.having(
            values=moved(chunk.values), cells={name: moved(cell) for name, cell in chunk.cells.items()}
        )
        return chunk.with_flags(gain_drift=drift[:, 1], offset_drift=offset)


def _centres(values: Array, places: Array, width: float) -> tuple[Array, Array]:
    """Climb to each line's centre under a Gaussian window. Return the centres and their precisions."""
    sigma = width / 2.355
    offsets = np.arange(-int(2 * width), int(2 * width) + 1)
    channels = (places.round().astype(int)[..., None] + offsets).clip(0, values.shape[1] - 1)
    counts = values[np.arange(len(values))[:, None, None], channels].astype(float)
    net = np.maximum(counts - np.quantile(counts, 0.2, axis=2, keepdims=True), 0) + 1e-300
    for _ in range(STEPS):
        weights = net * np.exp(-0.5 * ((channels - places[..., None]) / sigma) ** 2)
        total = weights.sum(axis=2) + 1e-300
        places = (weights * channels).sum(axis=2) / total
    # A weak line counts for less, and not even the strongest is trusted beyond a twentieth of its width.
    return places, total / total.max(axis=1, keepdims=True) * (20 / sigma) ** 2

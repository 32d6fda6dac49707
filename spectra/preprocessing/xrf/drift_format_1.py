"""Drift correction as the models in results files of format 1 were fitted with it."""

import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.rebin import rebin

STEPS = 12


def corrected(chunk: Chunk, target: Array, width: float) -> Chunk:
    chunk.require_finite()
    if not len(target):
        return chunk
    design = np.column_stack([np.ones(len(target)), target])
    # With one line, or few counts, the offset stays near 0 and the gain takes the shift.
    prior = np.diag([1 / width**2, 1 / 0.05**2])
    drift = np.zeros((len(chunk), 2))
    for _ in range(2):
        places, precision = _centres(chunk.values, target + drift @ design.T, width)
        normal = np.einsum("nl,li,lj->nij", precision, design, design) + prior
        drift = np.linalg.solve(normal, ((precision * (places - target)) @ design)[..., None])[..., 0]
    edges = np.arange(len(chunk.axis) + 1) - 0.5

    def moved(values: Array) -> Array:
        rows = [
            rebin(row, edges, edges * (1 + gain) + offset) for row, (offset, gain) in zip(values, drift, strict=True)
        ]
        return np.array(rows, values.dtype)

    offset = drift[:, 0] * chunk.axis.step - drift[:, 1] * chunk.axis.values[0]
    chunk = chunk.having(values=moved(chunk.values), cells={name: moved(cell) for name, cell in chunk.cells.items()})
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

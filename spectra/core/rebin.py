"""Moving a spectrum to other channels without changing its area."""

import numpy as np

from spectra.core.arrays import Array


def edges(centres: Array) -> Array:
    middle = (centres[1:] + centres[:-1]) / 2
    return np.concatenate([[2 * centres[0] - middle[0]], middle, [2 * centres[-1] - middle[-1]]])


def rebin(content: Array, old_edges: Array, new_edges: Array) -> Array:
    """Share each channel's content among the new channels that overlap it."""
    running = np.concatenate([[0], np.cumsum(content, dtype=float)])
    return np.diff(np.interp(new_edges, old_edges, running))


def binned(values: Array, factor: int, share: float = 1) -> Array:
    """Sums of `factor` channels, times `share`. Leftover channels are dropped."""
    bins = values.shape[-1] // factor
    groups = values[..., : bins * factor].reshape(*values.shape[:-1], bins, factor)
    return groups @ np.full(factor, share, np.result_type(values, 1.0))

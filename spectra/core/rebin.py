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

"""What a detector adds to a trace that no compound could: spikes, and a second signal at every other point."""

import numpy as np

from spectra.core.arrays import Array
from spectra.core.kernel import inlined, kernel

LEAST_WIDTH = 4  # points: where peaks are narrower, a lone point may be one
SPIKE = 6  # times the sharpest bend around it. A peak 1.5 points wide has 5
ZIGZAG = 0.95  # the share of the points at which the trace turns. White noise has two in three
LOOKED_AT, STRETCH = 400, 201  # points


def is_interleaved(values: Array) -> bool:
    """Whether two signals take turns, as scans and selected ions do in some exports of a total ion current."""
    steps = np.diff(values[len(values) // 2 :][:LOOKED_AT])
    return len(steps) > STRETCH and bool(np.count_nonzero(steps[1:] * steps[:-1] < 0) > ZIGZAG * len(steps))


def without_artefacts(values: Array, resolution: float) -> Array:
    """Of interleaved signals, the higher one. Spikes and dropouts of one point are bridged."""
    values = _higher_signal(values) if is_interleaved(values) else np.array(values, float)
    _bridge_spikes(values, SPIKE * resolution)
    return values


def _higher_signal(values: Array) -> Array:
    """Whether it has the odd or the even points is judged over a stretch, since the lower one may peak above it."""
    inner = np.arange(2, len(values) - 2)  # a run may end on two points of one signal
    parity, above = (-1) ** inner, np.sign(-np.diff(values, 2))[1:-1]
    own = inner[np.convolve(parity * above, np.ones(STRETCH), "same") * parity >= 0]
    return np.interp(np.arange(len(values)), own, values[own])


@kernel
def _bridge_spikes(y: Array, least: float) -> None:
    for i in range(5, len(y) - 5):
        bend = _bend(y, i)
        if abs(bend) <= max(SPIKE * max(abs(_bend(y, i - 2)), abs(_bend(y, i + 2))), least):
            continue
        around = max(abs(_bend(y, i - 4)), abs(_bend(y, i - 3)), abs(_bend(y, i + 3)), abs(_bend(y, i + 4)))
        returns = max(_bend(y, i - 1) / bend, _bend(y, i + 1) / bend) < -0.25  # a step bends on one side only
        if returns and abs(bend) > SPIKE * around:
            y[i] -= bend


@inlined
def _bend(y: Array, i: int) -> float:
    return y[np.uint64(i)] - (y[np.uint64(i - 1)] + y[np.uint64(i + 1)]) / 2

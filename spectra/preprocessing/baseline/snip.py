"""SNIP: statistics-sensitive non-linear iterative peak clipping (Ryan et al., 1988)."""

import numpy as np

from spectra.core.arrays import Array
from spectra.core.kernel import inlined, kernel, subroutine


def subtract_clipped(values: Array, half_window: int, smoothing: int = 0, lift: Array | float = 0.0) -> Array:
    """What is clipped is a moving mean over `smoothing` channels to each side.

    Each row's baseline is then, if it has a `lift`, kept from going negative and raised by its root times that.
    """
    half_window = min(half_window, (values.shape[1] - 1) // 2)
    out = np.empty(values.shape, values.dtype)
    lifts = np.full(len(values), lift, values.dtype)
    _clip(np.ascontiguousarray(values), out, lifts, half_window, min(smoothing, half_window), values.dtype.type(0.5))
    return out


def sinking(half_window: int, smoothing: int) -> float:
    """How many standard deviations of the noise the baseline lies below a level background."""
    noise = np.random.default_rng(0).standard_normal((16, 1000 + 8 * half_window))
    return float(np.mean(subtract_clipped(noise, half_window, smoothing) - noise))


@kernel
def _clip(values: Array, out: Array, lifts: Array, reach: int, smoothing: int, half: float) -> None:
    count, size = values.shape
    old, new = np.empty(size + 2 * reach, values.dtype), np.empty(size + 2 * reach, values.dtype)
    for row in range(count):
        y = values[row]
        inside = old[reach:]
        for i in range(size):
            inside[i] = y[i]
        _extend(old, reach, 1, reach)
        _extend(old, reach + size - 1, -1, reach)
        for i in range(reach):
            new[i], new[-1 - i] = old[i], old[-1 - i]
        if smoothing:
            _smooth(old, new, reach, smoothing)
            old, new = new, old
        for window in range(reach, 0, -1):
            _clip_once(old, new, window, half)
            old, new = new, old
        baseline, net = old[reach:], out[row]
        if lifts[row]:
            _lift(baseline[:size], lifts[row])
        gaps = 0
        for i in range(size):
            net[i] = y[i] - baseline[i]
            gaps += not np.isfinite(y[i])
        if gaps:
            net[0] = np.nan


@subroutine
def _lift(baseline: Array, lift: float) -> None:
    for i in range(len(baseline)):
        level = max(baseline[i], baseline.dtype.type(0))
        baseline[i] = level + lift * np.sqrt(level)


@inlined
def _smooth(old: Array, new: Array, margin: int, reach: int) -> None:
    target, middle = new[margin : len(new) - margin], old[margin:]
    share = old.dtype.type(1 / (2 * reach + 1))
    for i in range(len(target)):
        target[i] = middle[i] * share
    for step in range(1, reach + 1):
        left, right = old[margin - step :], old[margin + step :]
        for i in range(len(target)):
            target[i] += (left[i] + right[i]) * share


@inlined
def _clip_once(old: Array, new: Array, window: int, half: float) -> None:
    middle, right, target = old[window:], old[2 * window :], new[window:]
    for i in range(len(right)):
        target[i] = min(middle[i], (old[i] + right[i]) * half)


@inlined
def _extend(y: Array, end: int, inward: int, reach: int) -> None:
    """Continue the least-squares line through the last `reach` points outwards, so that the ends are clipped too."""
    middle = (reach - 1) / 2
    mean = moment = 0.0
    for i in range(reach):
        mean += y[end + inward * i] / reach
        moment += (i - middle) * y[end + inward * i]
    slope = 12 * moment / (reach * (reach * reach - 1)) if reach > 1 else 0.0
    for i in range(1, reach + 1):
        y[end - inward * i] = mean - slope * (i + middle)

"""The typical peak width, from which windows and stiffnesses follow at any channel count or sampling rate."""

import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk

SPECTRA = 6
PEAKS = 10
FEWEST_COUNTS = 50  # in a line's top channel, of all spectra together


def peak_width(chunk: Chunk) -> float:
    """The median full width at half height of the tallest peaks, in channels."""
    chunk.require_finite()
    rows, least = chunk.spread(SPECTRA).values, 0.0
    # Lines stay in place from one spectrum to the next, so their mean is the clearer. Retention times do not.
    if chunk.technique == "edxrf":
        rows = chunk.values.mean(axis=0, dtype=float)[None]
        steps = np.diff(np.unique(rows))  # the smallest is one count, where they are few
        least = FEWEST_COUNTS * steps.min() if len(steps) > 1 else 0
    widths = [width for row in rows for width in _widths(row - floor(row, max(len(row) // 24, 8)), least)]
    return float(max(np.median(widths), 2)) if widths else max(len(chunk.axis) / 200, 2)


def floor(values: Array, window: int) -> Array:
    """A rough baseline, through the low points of successive windows."""
    count = max(len(values) // window, 1)
    windows = values[: count * min(window, len(values))].reshape(count, -1)
    stride = max(window // 64, 1)
    low = np.sort(windows[:, ::stride], axis=1)[:, windows.shape[1] // stride // 6]
    return np.interp(np.arange(len(values)), (np.arange(count) + 0.5) * windows.shape[1], low)


def _widths(net: Array, least: float) -> list[float]:
    noise = np.median(np.abs(np.diff(net, 2))) if len(net) > 2 else 0
    free = net.copy()
    widths: list[float] = []
    for _ in range(4 * PEAKS):
        apex = int(np.argmax(free))
        if len(widths) == PEAKS or not free[apex] > max(8 * noise, least):
            break
        left, right = _half_width(net[apex::-1]), _half_width(net[apex:])
        low, high = int(max(apex - left, 0)), int(min(apex + right + 1, len(net)))
        if free[low:high].min() > -np.inf and max(left, right) < len(net):  # not the flank of a taller peak
            widths.append(min(left + right, 3 * min(left, right)))
        reach = int(4 * min(left, right, len(net) / 50)) + 1
        free[max(apex - reach, 0) : apex + reach] = -np.inf
    return widths


def _half_width(flank: Array) -> float:
    below = int(np.argmax(flank < flank[0] / 2))
    return below - (flank[0] / 2 - flank[below]) / (flank[below - 1] - flank[below]) if below else np.inf

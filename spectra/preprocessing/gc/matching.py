"""Kernels that match a run's peaks with compounds, and integrate them."""

import numpy as np

from spectra.core.arrays import Array
from spectra.core.kernel import inlined, kernel
from spectra.preprocessing.gc.detection import END, END_LEVEL, START, START_LEVEL


@kernel
def assign(times: Array, heights: Array, targets: Array, reach: Array, chosen: Array, merits: Array) -> None:
    """For each target, the best of the peaks that are nearest to it and within reach, or -1."""
    for target in range(len(targets)):
        chosen[target], merits[target] = -1, -np.inf
    for peak in range(len(times)):
        target = _nearest(targets, times[peak])
        miss = abs(times[peak] - targets[target]) / reach[target]
        merit = np.log(heights[peak]) - 8 * miss**2
        if miss <= 1 and merit >= merits[target]:
            chosen[target], merits[target] = peak, merit


@kernel
def mark_unknown(times: Array, heights: Array, known: Array, reach: Array, ceiling: Array, unknown: Array) -> None:
    """The peaks that are out of every known one's reach, or above its ceiling."""
    for peak in range(len(times)):
        matches = 0
        for place in range(len(known)):
            matches += (abs(times[peak] - known[place]) <= reach[place]) & (heights[peak] <= ceiling[place])
        unknown[peak] = matches == 0


@inlined
def _nearest(targets: Array, time: float) -> int:
    best, least = 0, np.inf
    for place in range(len(targets)):
        if abs(targets[place] - time) < least:
            best, least = place, abs(targets[place] - time)
    return best


@kernel
def integrate(y: Array, smooth: Array, axis: Array, table: Array, chosen: Array, windows: Array, out: Array) -> None:
    """For each compound: the start, end, two baseline levels and area of its `chosen` peak, or else of its window."""
    for compound in range(len(chosen)):
        peak = chosen[compound]
        if peak >= 0:
            start, end = int(table[START, peak]), int(table[END, peak])
            first, last = table[START_LEVEL, peak], table[END_LEVEL, peak]
        else:
            start, end = windows[0, compound], windows[1, compound]
            first, last = smooth[start], smooth[end]
        twice = -(first + last) * (axis[end] - axis[start])
        values, places = y[start : end + 1], axis[start : end + 1]
        for i in range(end - start):
            twice += (values[i] + values[i + 1]) * (places[i + 1] - places[i])
        out[0, compound], out[1, compound], out[2, compound], out[3, compound] = axis[start], axis[end], first, last
        # On a neighbour's flank the straight baseline lies above the trace, and no area is negative.
        out[4, compound] = max(twice / 2, 0)

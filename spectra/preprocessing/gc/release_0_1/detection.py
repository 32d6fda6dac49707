"""Finding the peaks of one GC trace, with their feet, baselines and areas."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from spectra.core.arrays import Array
from spectra.core.axis import Axis
from spectra.core.kernel import inlined, kernel, subroutine
from spectra.preprocessing.gc.detection import turning_points
from spectra.preprocessing.gc.trace import measure_bends, moving_mean
from spectra.preprocessing.widths import floor

DETECTION = 10  # a peak rises and falls by this many standard deviations of the smoothed noise
FLAT = 1e-3  # a flank ends where it changes by less than this share of the height over one peak width
APEX, START, END, WIDTH, HEIGHT, START_LEVEL, END_LEVEL = range(7)


class PeakTable(NamedTuple):
    """Places are in points. The baseline runs straight from `start` to `end`."""

    apex: Array
    start: Array
    end: Array
    width: Array
    height: Array
    start_level: Array
    end_level: Array


class Trace:
    def __init__(self, values: Array, axis: Axis, width: float) -> None:
        self.values, self.axis, self.width = np.ascontiguousarray(values, float), axis, width
        self.smooth = np.empty(len(values))
        moving_mean(self.values, int(width / 8), self.smooth)

    @cached_property
    def noise(self) -> float:
        """From bends over half a peak width, so that slow noise counts, clipped until the peaks do not."""
        stride = max(int(self.width / 4), 1)
        bends = np.empty(max((len(self.smooth) - 1) // stride - 3, 0))
        extent = measure_bends(self.smooth, stride, bends)
        bends.sort()
        if not len(bends) or not bends[-1]:
            return 1e-300
        noise = bends[len(bends) // 4] / 0.319  # the quartile of a half-normal
        for _ in range(3):
            noise = bends[bends.searchsorted(3.5 * noise) // 2] / 0.674
        # A signal that rests on one value is as noisy as its smallest step.
        return float(max(noise, bends[bends.searchsorted(0.0, "right")] / 2, 1e-6 * extent))

    @cached_property
    def floor(self) -> Array:
        return floor(self.smooth, int(30 * self.width))

    @cached_property
    def table(self) -> Array:
        """The rows of `peaks` as one array."""
        turns = np.empty(len(self.smooth) + 1, np.int64)
        count = turning_points(self.smooth, DETECTION * self.noise, turns)
        table = np.zeros((len(PeakTable._fields), count // 2))
        _bound(self.smooth, turns, self.noise, self.width, table)
        _draw_baselines(self.smooth, table, turns)
        return table.compress(table[HEIGHT] > DETECTION * self.noise / 2, axis=1)

    @cached_property
    def peaks(self) -> PeakTable:
        return PeakTable(*self.table)

    @cached_property
    def times(self) -> Array:
        """Of the peaks' apexes, on the axis."""
        apex, axis = self.table[APEX], self.axis.values
        below = np.minimum(apex.astype(int), len(axis) - 2)
        return axis[below] + (apex - below) * (axis[below + 1] - axis[below])


@kernel
def _bound(y: Array, turns: Array, noise: float, usual_width: float, table: Array) -> None:
    for peak in range(table.shape[1]):
        before, apex, after = turns[2 * peak], turns[2 * peak + 1], turns[2 * peak + 2]
        half = (y[apex] + max(y[before], y[after])) / 2
        left, right = _reach(y, apex, -1, half), _reach(y, apex, 1, half)
        # Noise moves the highest point, but hardly the middle of the top quarter.
        top = (y[apex] + half) / 2
        table[APEX, peak] = apex + (_reach(y, apex, 1, top) - _reach(y, apex, -1, top)) / 2
        table[START, peak] = _foot(y, apex, before, -1, int(max(2 * left, usual_width / 2)) + 1, noise)
        table[END, peak] = _foot(y, apex, after, 1, int(max(2 * right, usual_width / 2)) + 1, noise)
        table[WIDTH, peak] = left + right


@subroutine
def _reach(y: Array, apex: int, side: int, level: float) -> float:
    i = apex
    while y[i + side] > level:
        i += side
    return abs(i - apex) + (y[i] - level) / (y[i] - y[i + side])


@subroutine
def _foot(y: Array, apex: int, valley: int, side: int, width: int, noise: float) -> int:
    """Where the flank has become straight, or else the valley."""
    tolerance = max(2 * noise, FLAT * (y[apex] - y[valley]))
    room = abs(valley - apex)
    for distance in range(width, room - width):
        i = apex + side * distance
        fall = y[i] - y[i + side * width]
        if distance + 4 * width <= room:
            ends = abs(fall - (y[i + side * width] - y[i + 2 * side * width])) < tolerance
        else:  # this near the next peak, a level stretch high above the valley is a shoulder
            ends = fall < tolerance and y[i] - y[valley] < 5 * tolerance
        if ends:
            return i + side * (width // 2)
    return valley


@kernel
def _draw_baselines(y: Array, table: Array, hull: Array) -> None:
    """Peaks that share a valley share a baseline: the lower hull of their feet. Drops fall from valleys above it."""
    first = 0
    for last in range(table.shape[1]):
        if last + 1 < table.shape[1] and table[END, last] == table[START, last + 1]:
            continue
        hull[0], size = int(table[START, first]), 1
        for peak in range(first, last + 1):
            foot = int(table[END, peak])
            while size > 1 and y[hull[size - 1]] > _line(y, hull[size - 2], foot, hull[size - 1]):
                size -= 1
            hull[size] = foot
            size += 1
        corner = 0
        for peak in range(first, last + 1):
            while hull[corner + 1] < table[END, peak]:
                corner += 1
            left, right, apex = hull[corner], hull[corner + 1], int(table[APEX, peak] + 0.5)
            table[HEIGHT, peak] = y[apex] - _line(y, left, right, apex)
            table[START_LEVEL, peak] = _line(y, left, right, int(table[START, peak]))
            table[END_LEVEL, peak] = _line(y, left, right, int(table[END, peak]))
        first = last + 1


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


@inlined
def _line(y: Array, left: int, right: int, at: int) -> float:
    return y[left] + (y[right] - y[left]) * (at - left) / (right - left)

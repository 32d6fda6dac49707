"""Finding and integrating the peaks of one GC trace."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d

from spectra.core.block import Array, Axis
from spectra.core.kernel import inlined, kernel
from spectra.preprocessing.widths import floor

DETECTION = 10  # a peak rises and falls by this many standard deviations of the smoothed noise
FLAT = 1e-3  # a flank ends where it changes by less than this share of the height over one peak width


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
        window = int(width / 4) | 1
        self.smooth = uniform_filter1d(self.values, window, mode="nearest") if window > 1 else self.values

    @cached_property
    def noise(self) -> float:
        """From bends over half a peak width, so that slow noise counts, clipped until the peaks do not."""
        stride = max(int(self.width / 4), 1)
        points = self.smooth[::stride]
        bends = np.sort(np.abs(points[4:] - 2 * points[2:-2] + points[:-4])) / np.sqrt(6)
        if not bends.any():
            return 1e-300
        noise = bends[len(bends) // 4] / 0.319  # the quartile of a half-normal
        for _ in range(3):
            noise = bends[np.searchsorted(bends, 3.5 * noise) // 2] / 0.674
        # A signal that rests on one value is as noisy as its smallest step.
        return float(max(noise, bends[np.argmax(bends > 0)] / 2, 1e-6 * np.ptp(points)))

    @cached_property
    def floor(self) -> Array:
        return floor(self.smooth, int(30 * self.width))

    @cached_property
    def peaks(self) -> PeakTable:
        turns = _turning_points(self.smooth, DETECTION * self.noise)
        table = np.zeros((7, len(turns) // 2))
        _bound(self.smooth, turns, self.noise, self.width, table)
        _draw_baselines(self.smooth, table, np.zeros(len(turns) + 1, np.int64))
        return PeakTable(*table[:, table[4] > DETECTION * self.noise / 2])

    def positions(self, points: Array) -> Array:
        """Fractional points on the axis."""
        below = np.minimum(points.astype(int), len(self.axis) - 2)
        return self.axis.values[below] + (points - below) * (self.axis.values[below + 1] - self.axis.values[below])

    def areas(self, start: Array, end: Array, start_level: Array, end_level: Array) -> Array:
        """Trapezoids above straight baselines, in signal x seconds."""
        seconds = self.axis.values * (60.0 if self.axis.name == "time" else 1.0)
        return _areas(self.values, seconds, start.astype(np.int64), end.astype(np.int64), start_level, end_level)


@kernel
def _turning_points(y: Array, threshold: float) -> Array:
    """Valley, apex, valley, ..., each at least `threshold` from the one before."""
    turns = np.empty(len(y) + 1, np.int64)
    count, extreme, rising = 0, 0, False
    for i in range(len(y)):
        gain = y[i] - y[extreme] if rising else y[extreme] - y[i]
        if gain > 0:
            extreme = i
        elif gain < -threshold:
            turns[count] = extreme
            count, extreme, rising = count + 1, i, not rising
    if not rising:
        turns[count] = extreme
        count += 1
    return turns[:count]


@kernel
def _bound(y: Array, turns: Array, noise: float, usual_width: float, table: Array) -> None:
    for peak in range(table.shape[1]):
        before, apex, after = turns[2 * peak], turns[2 * peak + 1], turns[2 * peak + 2]
        half = (y[apex] + max(y[before], y[after])) / 2
        left, right = _reach(y, apex, -1, half), _reach(y, apex, 1, half)
        # Noise moves the highest point, but hardly the middle of the top quarter.
        top = (y[apex] + half) / 2
        table[0, peak] = apex + (_reach(y, apex, 1, top) - _reach(y, apex, -1, top)) / 2
        table[1, peak] = _foot(y, apex, before, -1, int(max(2 * left, usual_width / 2)) + 1, noise)
        table[2, peak] = _foot(y, apex, after, 1, int(max(2 * right, usual_width / 2)) + 1, noise)
        table[3, peak] = left + right


@kernel
def _reach(y: Array, apex: int, side: int, level: float) -> float:
    i = apex
    while y[i + side] > level:
        i += side
    return abs(i - apex) + (y[i] - level) / (y[i] - y[i + side])


@kernel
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
        if last + 1 < table.shape[1] and table[2, last] == table[1, last + 1]:
            continue
        hull[0], size = int(table[1, first]), 1
        for peak in range(first, last + 1):
            foot = int(table[2, peak])
            while size > 1 and y[hull[size - 1]] > _line(y, hull[size - 2], foot, hull[size - 1]):
                size -= 1
            hull[size] = foot
            size += 1
        corner = 0
        for peak in range(first, last + 1):
            while hull[corner + 1] < table[2, peak]:
                corner += 1
            left, right, apex = hull[corner], hull[corner + 1], int(table[0, peak] + 0.5)
            table[4, peak] = y[apex] - _line(y, left, right, apex)
            table[5, peak] = _line(y, left, right, int(table[1, peak]))
            table[6, peak] = _line(y, left, right, int(table[2, peak]))
        first = last + 1


@inlined
def _line(y: Array, left: int, right: int, at: int) -> float:
    return y[left] + (y[right] - y[left]) * (at - left) / (right - left)


@kernel
def _areas(y: Array, seconds: Array, start: Array, end: Array, start_level: Array, end_level: Array) -> Array:
    areas = np.empty(len(start))
    for peak in range(len(start)):
        twice = -(start_level[peak] + end_level[peak]) * (seconds[end[peak]] - seconds[start[peak]])
        for i in range(start[peak], end[peak]):
            twice += (y[i] + y[i + 1]) * (seconds[i + 1] - seconds[i])
        areas[peak] = twice / 2
    return areas

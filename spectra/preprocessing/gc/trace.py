"""One GC trace, smoothed, with its noise and its maxima."""

from functools import cached_property

import numpy as np

from spectra.core.arrays import Array
from spectra.core.kernel import kernel
from spectra.preprocessing.gc.detection import DETECTION, OUTLINE, merge_ripple, outline, turning_points

COUNT_NOISE = 0.4  # of the detector's smallest step: a wander of a few counts is then no peak
PRECISION = 1e-8  # of the range, for a trace without any noise
FEWEST_WIDTHS = 30  # a shorter stretch may be all peaks
BROAD = 5  # times the width that a peak should have at its time


class Trace:
    """`width` is the usual peak's, at half height and in points. `resolution` is the detector's smallest step."""

    def __init__(self, values: Array, width: float, resolution: float = 0.0) -> None:
        self.values, self.width, self.resolution = np.ascontiguousarray(values, float), width, resolution
        self.reach = int(width / 8)
        self.smooth = np.empty(len(values))
        moving_mean(self.values, self.reach, self.smooth)

    @cached_property
    def noise(self) -> float:
        """Of the smoothed trace, which is what peaks are detected against."""
        return self.scatter(self.smooth, self.width)

    @cached_property
    def raw_noise(self) -> float:
        return self.scatter(self.values, self.width)

    @cached_property
    def _live(self) -> slice:
        """Without the constant ends, where the detector was off and so shows no noise."""
        values = self.values
        if len(values) < 2 or (values[0] != values[1] and values[-1] != values[-2]):
            return slice(None)
        start, stop = np.argmax(values != values[0]), len(values) - np.argmax(values[::-1] != values[-1])
        return slice(start, stop) if stop - start > FEWEST_WIDTHS * self.width else slice(None)

    def scatter(self, values: Array, width: float) -> float:
        """From bends over half a peak width, so that slow noise counts, clipped until the peaks do not."""
        stride, values = max(int(width / 4), 1), values[self._live]
        bends = np.empty(max((len(values) - 1) // stride - 3, 0))
        extent = measure_bends(values, stride, bends)
        bends.sort()
        if not len(bends) or not bends[-1]:
            return 1e-300
        noise = bends[len(bends) // 4] / 0.319  # the quartile of a half-normal
        for _ in range(3):
            noise = bends[bends.searchsorted(3.5 * noise) // 2] / 0.674
        return float(max(noise, COUNT_NOISE * self.resolution, PRECISION * extent))


def turns_of(smooth: Array, noise: float) -> Array:
    turns = np.empty(len(smooth) + 1, np.int64)
    return turns[: turning_points(smooth, DETECTION * noise, turns)]


def maxima(trace: Trace, smooth: Array, turns: Array) -> Array:
    """The outlines of the peaks that have a top of their own, as yet without baselines."""
    if len(turns) < 3:
        return np.zeros(0, OUTLINE)
    rippled = np.zeros(len(turns) // 2, bool)
    turns = turns[: merge_ripple(smooth, trace.values, turns, low_level(smooth), trace.noise, trace.width, rippled)]
    peaks = np.zeros(len(turns) // 2, OUTLINE)
    peaks["rippled"] = rippled[: len(peaks)]
    outline(smooth, turns, trace.noise, trace.width, peaks)
    return peaks


def without_swells(trace: Trace, smooth: Array, peaks: Array) -> Array:
    """A low, broad maximum is the baseline's, if that wanders or steps by as much. Or else it is a hump, which shares
    no baseline with the narrow peaks on it.
    """
    tops, widths, narrow = peaks["top"], peaks["width"], peaks["width"] < 1.5 * trace.width
    if widths.max(initial=0) < BROAD * trace.width or not narrow.any():
        return peaks
    before, after = smooth[peaks["start"]], smooth[peaks["end"]]
    rise = smooth[tops] - np.maximum(before, after)
    last_narrow = tops[narrow & (rise >= np.median(rise[narrow]))][-1]
    expected = trace.width * np.maximum(tops / last_narrow, 1)  # in an isothermal run, it grows with time
    swells = (widths > BROAD * expected) & (rise < rise[narrow].max())
    peaks["start"][1:] += swells[1:] & narrow[:-1]
    peaks["end"][:-1] -= swells[:-1] & narrow[1:]
    wander = np.array([trace.scatter(smooth, width) for width in widths[swells]])
    swells[swells] = rise[swells] < np.maximum(DETECTION * wander, np.abs(after - before)[swells])
    return peaks.compress(~swells)


def low_level(values: Array) -> float:
    some = np.sort(values[:: len(values) // 128 + 1])
    return float(some[len(some) // 4])


@kernel
def moving_mean(y: Array, reach: int, out: Array) -> None:
    """The trace holds its level beyond its ends."""
    last, total, share = len(y) - 1, 0.0, 1 / (2 * reach + 1)
    for i in range(-reach - 1, reach):
        total += y[min(max(i, 0), last)]
    for i in range(len(y)):
        total += y[np.uint64(min(i + reach, last))] - y[np.uint64(max(i - reach - 1, 0))]
        out[i] = total * share if reach else y[i]


@kernel
def measure_bends(y: Array, stride: int, bends: Array) -> float:
    """Each in standard deviations of a point. Returns the range of the points."""
    low = high = y[0]
    for i in range(len(bends)):
        points = y[i * stride :]
        middle = points[np.uint64(2 * stride)]
        bends[i] = abs(points[np.uint64(4 * stride)] - 2 * middle + points[0]) * 6**-0.5
        low, high = min(low, middle), max(high, middle)
    return high - low

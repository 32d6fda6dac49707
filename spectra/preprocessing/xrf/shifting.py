"""The kernels of drift correction: where lines lie, the straight line through their shifts, and moving a spectrum."""

import numpy as np

from spectra.core.arrays import Array
from spectra.core.kernel import inlined, kernel, subroutine

CLEAR = 5  # standard errors of a line's height
SEARCH = 1.5  # peak widths
ROUNDS = 8
OUTLYING = 3  # standard errors, at which a line counts half


def line_places(values: Array, usual: Array, width: float, noise: Array) -> tuple[Array, Array]:
    """The channel of each line in each spectrum, and its variance, or NaN. `noise` is the variance of one count."""
    steps = np.arange(-int(1.3 * width) - 1, int(1.3 * width) + 2)
    narrow, wide = (steps * np.exp(-0.5 * (steps / (share * width)) ** 2) for share in (0.425, 0.6))
    # It gives 0 on top of a line, and on any straight background.
    probe = np.pad(narrow - wide * (narrow @ steps) / (wide @ steps), 1)
    places, variances = np.full((2, len(values), len(usual)), np.nan)
    _find(np.ascontiguousarray(values), usual.round().astype(int), probe, int(SEARCH * width), noise, places, variances)
    return places, variances


def robust_lines(shifts: Array, variances: Array, x: Array, prior: Array, width: float) -> tuple[Array, Array, Array]:
    """For each row: the intercept and slope of its shifts on `x`, their χ² against none, and how many lines agree."""
    found = np.zeros((len(shifts), 4))
    _fit(shifts, variances, x, prior, width, found)
    return found[:, :2], found[:, 2], found[:, 3]


def shifted(values: Array, offsets: Array, gains: Array) -> Array:
    """Channel i takes what lay at i + offset + gain × i."""
    if not (offsets.any() or gains.any()):
        return values[:]
    out = np.empty(values.shape, values.dtype)
    _shift(np.ascontiguousarray(values), offsets, gains, np.arange(values.shape[1], dtype=values.dtype), out)
    return out


@kernel
def _find(values: Array, usual: Array, probe: Array, reach: int, noise: Array, places: Array, variances: Array) -> None:
    half = len(probe) // 2
    for row in range(len(values)):
        y = values[row]
        for line in range(len(usual)):
            first, last = max(usual[line] - reach, half), min(usual[line] + reach, len(y) - half - 2)
            at = usual[line]
            if not first <= at <= last:
                continue
            left, right = _dot(y[at - half :], probe), _dot(y[at + 1 - half :], probe)
            while left < 0 and at > first:
                at, left, right = at - 1, _dot(y[at - 1 - half :], probe), left
            while right >= 0 and at < last:
                at, left, right = at + 1, right, _dot(y[at + 2 - half :], probe)
            variance = steepness = 0.0
            for i in range(len(probe) - 1):
                count = (abs(y[at + 1 - half + i]) + noise[row]) * noise[row]  # an empty channel is not a certain one
                variance += probe[i + 1] ** 2 * count
                steepness += (probe[i + 1] - probe[i]) ** 2 * count
            if left >= 0 > right and (left - right) ** 2 > CLEAR**2 * steepness:
                places[row, line], variances[row, line] = at + left / (left - right), variance / (left - right) ** 2


@inlined
def _dot(y: Array, probe: Array) -> float:
    """For an antisymmetric probe."""
    total, last = 0.0, len(probe) - 1
    for i in range(len(probe) // 2):
        total += probe[i] * (y[i] - y[np.uint64(last - i)])
    return total


@kernel
def _fit(shifts: Array, variances: Array, x: Array, prior: Array, width: float, found: Array) -> None:
    """Reweighted least squares. Lines start with equal weights, so that the strongest cannot decide alone."""
    for row in range(len(shifts)):
        intercept = slope = 0.0
        for attempt in range(ROUNDS):
            slack = (width / 3**attempt) ** 2
            one, xs, squares, ys, products, agreeing = prior[0], 0.0, prior[1], 0.0, 0.0, 0
            for line in range(len(x)):
                y, variance = shifts[row, line], variances[row, line] + slack / OUTLYING**2
                if not np.isnan(y):
                    miss = (y - intercept - slope * x[line]) ** 2 / OUTLYING**2
                    weight = 1 / (variance + miss) if attempt else 1 / (variance - slack / OUTLYING**2 + 1e-3 * slack)
                    one, xs, squares = one + weight, xs + weight * x[line], squares + weight * x[line] ** 2
                    ys, products = ys + weight * y, products + weight * x[line] * y
                    agreeing += miss < variance + (0.02 * width) ** 2
            slope = (one * products - xs * ys) / (one * squares - xs * xs)
            intercept = (ys - xs * slope) / one
        found[row] = intercept, slope, intercept * ys + slope * products, float(agreeing)


@kernel
def _shift(values: Array, offsets: Array, gains: Array, channels: Array, out: Array) -> None:
    size = values.shape[1]
    padded = np.empty(3 * size + 4, values.dtype)
    for row in range(len(values)):
        y, offset, gain = values[row], offsets[row], gains[row]
        if offset == 0 and gain == 0:
            for i in range(size):
                out[row, i] = y[i]
            continue
        margin = min(int(abs(offset) + abs(gain) * size) + 4, size)
        inside = padded[size + 2 :]
        for i in range(size):
            inside[i] = y[i]
        padded[size + 2 - margin : size + 2], inside[size : size + margin] = y[0], y[-1]
        start = 0
        while start < size:  # over runs of channels that move by the same whole number
            whole = int(np.floor(offset + gain * start + 0.5))
            leaves = (whole + np.copysign(0.5, gain) - offset) / gain if gain else size
            stop = int(min(max(leaves + 1, start + 1), size))
            source = padded[size + start + min(max(whole, -size), size) :]
            _interpolate(source, offset + gain * start - whole, gain, channels, out[row, start:stop])
            start = stop


@subroutine
def _interpolate(y: Array, first: float, gain: float, steps: Array, out: Array) -> None:
    """A Taylor series about the nearest channel, `y[i + 2]`.

    The usual interpolations smooth the noise by an amount that depends on the shift, which would then show in Q. Here
    most of the curvature is taken two channels apart, in the proportion that leaves the noise's variance as it was.
    """
    kind = out.dtype.type
    start, slope, stretch = kind(first), kind(gain), kind(1 + gain)
    for i in range(len(out)):
        part = start + slope * steps[i]
        near, far = y[i + 3] - y[i + 1], y[i + 4] - y[i]
        twice = y[i + 2] + y[i + 2]
        bend = kind(0.23 / 2) * (y[i + 1] + y[i + 3] - twice) + kind(0.77 / 8) * (y[i] + y[i + 4] - twice)
        rise, twist = kind(2 / 3) * near - kind(1 / 12) * far, kind(1 / 12) * (far - near - near)
        out[i] = stretch * (y[i + 2] + part * (rise + part * (bend + part * twist)))

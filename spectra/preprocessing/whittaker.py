"""Reweighted Whittaker smoothing (AsLS, arPLS, airPLS), on many spectra at once.

Each iteration solves (W + lam DᵀD) z = W y by a pentadiagonal LDLᵀ factorisation. That recurrence
cannot be vectorised along a spectrum, so spectra are interleaved and SIMD lanes run across them.
A lane stops by its own criterion and takes the next spectrum, so neighbours never affect a result.
"""

import numpy as np
from numpy.typing import DTypeLike

from spectra.core.block import Array
from spectra.core.kernel import inlined, kernel

ASLS, ARPLS, AIRPLS = range(3)
LANES = 32
TOLERANCE = 1e-3
MOST_ITERATIONS = 51
# Offsets of the three runs of lanes in a row of the factor array. Two rows of zeros pad each end.
LOWER, INVERSE, SOLUTION = 0, LANES, 2 * LANES
ROW = 3 * LANES


def subtract_baseline(values: Array, rule: int, lam: float, p: float = 0.0) -> Array:
    values = np.ascontiguousarray(values)
    size = values.shape[1]
    factors = _aligned((size + 4) * ROW, np.float64, 0)
    data = _aligned(size * LANES, values.dtype, 0).reshape(size, LANES)
    weights = _aligned(size * LANES, np.float32, 1).reshape(size, LANES)
    out = np.empty_like(values)
    diagonal, beside = np.full(size, 6.0 * lam), np.full(size, -4.0 * lam)
    diagonal[[0, -1]], diagonal[[1, -2]] = lam, 5 * lam
    beside[[0, -2]], beside[-1] = -2 * lam, 0
    sums = _aligned(7 * LANES, np.float64, 0)
    lanes = np.zeros((2, LANES), np.int64)
    _iterate(values, out, rule, lam, p, diagonal, beside, factors, data, weights, sums, lanes)
    return out


def _aligned(size: int, dtype: DTypeLike, value: float) -> Array:
    """Starting on a cache line, since vectors that straddle two cost a third more."""
    array = np.full(size + 16, value, dtype)
    return array[-array.ctypes.data % 64 // array.itemsize :][:size]


@kernel
def _iterate(
    values: Array, out: Array, rule: int, lam: float, p: float, diagonal: Array, beside: Array,
    factors: Array, data: Array, weights: Array, sums: Array, lanes: Array,
) -> None:  # fmt: skip
    count, size = values.shape
    spectrum, iteration = lanes[0], lanes[1]
    magnitude = sums[4 * LANES :]
    started = finished = 0
    while finished < count:
        for lane in range(LANES):
            if iteration[lane] == 0 and started < count:
                spectrum[lane] = started
                iteration[lane] = 1
                total = 0.0
                for i in range(size):
                    data[i, lane] = values[started, i]
                    weights[i, lane] = 1
                    total += abs(values[started, i])
                magnitude[lane] = total
                started += 1
        _solve(lam, diagonal, beside, factors, data, weights)
        _reweight(rule, p, factors, data, weights, sums, iteration)
        for lane in range(LANES):
            if iteration[lane] == 0:
                continue
            if sums[lane] >= TOLERANCE and iteration[lane] < MOST_ITERATIONS:
                iteration[lane] += 1
                continue
            row = spectrum[lane]
            for i in range(size):
                out[row, i] = values[row, i] - factors[(i + 2) * ROW + SOLUTION + lane]
            iteration[lane] = 0
            finished += 1


@kernel
def _solve(lam: float, diagonal: Array, beside: Array, factors: Array, data: Array, weights: Array) -> None:
    size = len(data)
    for i in range(size):
        rows = factors[i * ROW : (i + 3) * ROW]  # the two rows before, then this one
        y, w = data[i], weights[i]
        centre, after, before = diagonal[i], beside[i], beside[i - 1]
        for k in range(LANES):
            far = lam * rows[INVERSE + k]
            near = rows[ROW + LOWER + k]
            coupling = before - lam * rows[LOWER + k]
            inverse = 1 / (w[k] + centre - lam * far - near * coupling)
            rows[2 * ROW + INVERSE + k] = inverse
            rows[2 * ROW + LOWER + k] = (after - lam * near) * inverse
            rows[2 * ROW + SOLUTION + k] = (
                np.float64(w[k]) * y[k] - far * rows[SOLUTION + k] - near * rows[ROW + SOLUTION + k]
            )
    for i in range(size + 1, 1, -1):
        rows = factors[i * ROW : (i + 3) * ROW]  # this row, then the two after
        for k in range(LANES):
            scaled = (rows[SOLUTION + k] - lam * rows[2 * ROW + SOLUTION + k]) * rows[INVERSE + k]
            rows[SOLUTION + k] = scaled - rows[LOWER + k] * rows[ROW + SOLUTION + k]


@kernel
def _reweight(rule: int, p: float, factors: Array, data: Array, weights: Array, sums: Array, iteration: Array) -> None:
    """Set new weights, and leave each lane's measure of change in sums[lane]."""
    size = len(data)
    change = sums[5 * LANES :]
    for k in range(4 * LANES):
        sums[k] = 0
    for k in range(2 * LANES):
        change[k] = 0
    if rule != ASLS:
        _describe_negative_residuals(factors, data, sums)
    for k in range(LANES):
        below, total, squares = sums[k], sums[LANES + k], sums[2 * LANES + k]
        sums[3 * LANES + k] = below
        if rule == ARPLS:
            spread = np.sqrt(max(squares - total * total / below, 1e-300) / (below - 1))
            sums[k], sums[LANES + k] = 2 / spread, 2 * spread - total / below
        elif rule == AIRPLS:
            sums[k] = min(iteration[k], 50) / total
    for i in range(size):
        z, y, w = factors[(i + 2) * ROW + SOLUTION :], data[i], weights[i]
        if rule == ASLS:
            for k in range(LANES):
                _set_weight(w, k, p if y[k] > z[k] else 1 - p, change)
        elif rule == ARPLS:
            for k in range(LANES):
                _set_weight(w, k, 1 / (1 + _exp(sums[k] * (y[k] - z[k] - sums[LANES + k]))), change)
        else:
            for k in range(LANES):
                w[k] = _exp(sums[k] * (y[k] - z[k])) if y[k] < z[k] else 0
    for k in range(LANES):
        if rule != ASLS and sums[3 * LANES + k] < 2:  # nothing is left under the baseline to fit it to
            sums[k] = 0
        elif rule == AIRPLS:
            sums[k] = -sums[LANES + k] / sums[4 * LANES + k]
        else:
            sums[k] = np.sqrt(change[k] / change[LANES + k])


@inlined
def _describe_negative_residuals(factors: Array, data: Array, sums: Array) -> None:
    for i in range(len(data)):
        z, y = factors[(i + 2) * ROW + SOLUTION :], data[i]
        for k in range(LANES):
            residual = min(y[k] - z[k], 0.0)
            sums[k] += 1.0 if residual < 0 else 0.0
            sums[LANES + k] += residual
            sums[2 * LANES + k] += residual * residual


@inlined
def _set_weight(weights: Array, k: int, value: float, change: Array) -> None:
    old = np.float64(weights[k])
    change[k] += (value - old) * (value - old)
    change[LANES + k] += old * old
    weights[k] = value


@inlined
def _exp(x: float) -> float:
    """exp(x) as (e^(x/256))^256, to float32 accuracy. The library call would not be vectorised."""
    t = max(min(x, 50.0), -50.0) * (1 / 256)
    e = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720))))))
    e = (e * e) * (e * e)
    e = (e * e) * (e * e)
    e = (e * e) * (e * e)
    return (e * e) * (e * e)

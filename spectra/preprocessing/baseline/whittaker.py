"""Reweighted Whittaker smoothing (AsLS, arPLS, airPLS), on many spectra at once.

Each iteration solves (W + lam DᵀD) z = W y by a pentadiagonal LDLᵀ factorisation. That recurrence
cannot be vectorised along a spectrum, so spectra are interleaved and SIMD lanes run across them.
A lane stops by its own criterion and takes the next spectrum, so neighbours never affect a result.
"""

from math import factorial

import numpy as np

from spectra.core.arrays import Array
from spectra.core.kernel import inlined, kernel, subroutine, workspace

ASLS, ARPLS, AIRPLS = range(3)
LANES = 32
TILE = 128  # channels that stay in cache while lanes are emptied or filled
TOLERANCE = 1e-3
MOST_ITERATIONS = 51
Single = np.float32
SERIES = tuple(Single(1 / factorial(power)) for power in range(1, 7))
# Offsets of the runs of lanes in a row of the factor array. Two rows of zeros pad each end.
LOWER, INVERSE, SOLUTION, ROW = range(0, 4 * LANES, LANES)
# The same for what is summed over a spectrum: of its negative residuals, of its weights, and of its values.
COUNT, TOTAL, SQUARES, CHANGE, NORM, MAGNITUDE, SLOPE, MIDDLE, SUMS = range(0, 9 * LANES, LANES)


def subtract_baseline(values: Array, rule: int, lam: float, p: float = 0.0) -> Array:
    size = values.shape[1]
    if size < 3:  # nothing can bend
        return values - values
    # The diagonals of lam DᵀD, where each row of D is 1, -2, 1.
    diagonal = lam * np.convolve(np.ones(size - 2), [1, 4, 1])
    beside = lam * np.convolve(np.ones(size - 2), [-2, -2, 0])
    out = np.empty(values.shape, values.dtype)
    factors, sums = workspace(((size + 4) * ROW,)), workspace((SUMS,))
    data, weights = workspace((size, LANES), values.dtype), workspace((size, LANES), Single)
    weights[:] = 1
    _iterate(np.ascontiguousarray(values), out, rule, lam, p, diagonal, beside, factors, data, weights, sums)
    return out


@kernel
def _iterate(
    values: Array, out: Array, rule: int, lam: float, p: float, diagonal: Array, beside: Array,
    factors: Array, data: Array, weights: Array, sums: Array,
) -> None:  # fmt: skip
    lanes = np.full((3, LANES), -1)
    spectrum, done, iteration = lanes[0], lanes[1], lanes[2]  # a lane without a spectrum has -1
    started = 0
    while True:
        busy = 0
        for lane in range(LANES):
            done[lane] = -1
            if spectrum[lane] < 0 or iteration[lane] == MOST_ITERATIONS or not _change(rule, sums, lane) >= TOLERANCE:
                done[lane], iteration[lane] = spectrum[lane], 0
                spectrum[lane] = started if started < len(values) else -1
                started += 1
            iteration[lane] += 1
            busy += spectrum[lane] >= 0
        _exchange(values, out, factors, data, weights, lanes)
        if not busy:
            return
        _eliminate(lam, diagonal, beside, factors, data, weights)
        _substitute(rule, lam, p, factors, data, weights, sums)
        if rule != ASLS:
            _reweight(rule, factors, data, weights, sums, iteration)


@subroutine
def _exchange(values: Array, out: Array, factors: Array, data: Array, weights: Array, lanes: Array) -> None:
    """Take out the spectra that are done, and put in those that start."""
    spectrum, done, iteration = lanes[0], lanes[1], lanes[2]
    for start in range(0, len(data), TILE):
        y, w, z = data[start : start + TILE], weights[start : start + TILE], factors[(start + 2) * ROW + SOLUTION :]
        for lane in range(LANES):
            if done[lane] >= 0:
                net = out[done[lane], start:]
                for i in range(len(y)):
                    net[i] = y[i, lane] - z[np.uint64(i * ROW + lane)]
            if spectrum[lane] >= 0 and iteration[lane] == 1:
                new = values[spectrum[lane], start:]
                for i in range(len(y)):
                    y[i, lane], w[i, lane] = new[i], 1


@subroutine
def _eliminate(lam: float, diagonal: Array, beside: Array, factors: Array, data: Array, weights: Array) -> None:
    for i in range(len(data)):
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


@subroutine
def _substitute(rule: int, lam: float, p: float, factors: Array, data: Array, weights: Array, sums: Array) -> None:
    """Finish the baselines. On the way AsLS gets its new weights, and the others the sums that theirs need."""
    for k in range(SUMS):
        sums[k] = 0
    for step in range(len(data)):
        i = abs(len(data) - 1 - step)  # LLVM would not vectorise within a loop that it could see counting down
        rows = factors[(i + 2) * ROW : (i + 5) * ROW]  # this row, then the two after
        y, w = data[i], weights[i]
        if rule == ASLS:
            for k in range(LANES):
                _set_weight(w, k, p if y[k] > _baseline(rows, k, lam) else 1 - p, sums)
        else:
            for k in range(LANES):
                residual = min(y[k] - _baseline(rows, k, lam), 0.0)
                sums[COUNT + k] += 1.0 if residual < 0 else 0.0
                sums[TOTAL + k] += residual
                sums[SQUARES + k] += residual * residual
                sums[MAGNITUDE + k] += abs(y[k])


@subroutine
def _reweight(rule: int, factors: Array, data: Array, weights: Array, sums: Array, iteration: Array) -> None:
    for k in range(LANES):
        count, total = sums[COUNT + k], sums[TOTAL + k]
        spread = np.sqrt(max(sums[SQUARES + k] - total * total / count, 1e-300) / (count - 1))
        sums[SLOPE + k] = 2 / spread if rule == ARPLS else min(iteration[k], 50) / total
        sums[MIDDLE + k] = 2 * spread - total / count if rule == ARPLS else 0
    # The weights have a loop of their own: in float32 alone, and over a whole tile, it fills the widest vectors.
    cells = TILE * LANES
    exponent, change, norm = np.zeros(cells, Single), np.zeros(cells, Single), np.zeros(cells, Single)
    for start in range(0, len(data), TILE):
        for i in range(min(TILE, len(data) - start)):
            z, y, row = factors[(start + i + 2) * ROW + SOLUTION :], data[start + i], exponent[i * LANES :]
            for k in range(LANES):
                row[k] = sums[SLOPE + k] * (y[k] - z[k] - sums[MIDDLE + k])
        w = weights[start : start + TILE].ravel()
        if rule == ARPLS:
            for j in range(len(w)):
                new = Single(1) / (Single(1) + _exp(exponent[j]))
                change[j] += (new - w[j]) * (new - w[j])
                norm[j] += w[j] * w[j]
                w[j] = new
        else:
            for j in range(len(w)):
                w[j] = _exp(exponent[j]) if exponent[j] > 0 else 0
    for j in range(cells):  # `_substitute` left these at zero
        sums[CHANGE + j % LANES] += change[j]
        sums[NORM + j % LANES] += norm[j]


@inlined
def _baseline(rows: Array, k: int, lam: float) -> float:
    scaled = (rows[SOLUTION + k] - lam * rows[2 * ROW + SOLUTION + k]) * rows[INVERSE + k]
    rows[SOLUTION + k] = scaled - rows[LOWER + k] * rows[ROW + SOLUTION + k]
    return rows[SOLUTION + k]


@inlined
def _change(rule: int, sums: Array, lane: int) -> float:
    if rule != ASLS and sums[COUNT + lane] < 2:  # nothing is left under the baseline to fit it to
        return 0.0
    if rule == AIRPLS:
        return -sums[TOTAL + lane] / sums[MAGNITUDE + lane]
    return np.sqrt(sums[CHANGE + lane] / sums[NORM + lane])


@inlined
def _set_weight(weights: Array, k: int, value: float, sums: Array) -> None:
    old = np.float64(weights[k])
    sums[CHANGE + k] += (value - old) * (value - old)
    sums[NORM + k] += old * old
    weights[k] = value


@inlined
def _exp(x: Single) -> Single:
    """exp(x) as (e^(x/64))^64, to float32 accuracy. The library call would not be vectorised."""
    t, c = max(min(x, Single(50)), Single(-50)) * Single(1 / 64), SERIES
    e = t * (c[0] + t * (c[1] + t * (c[2] + t * (c[3] + t * (c[4] + t * c[5])))))
    e *= e + Single(2)  # the first squares leave out the leading 1, which would cost digits
    e *= e + Single(2)
    e = Single(1) + e * (e + Single(2))
    e *= e
    return (e * e) * (e * e)

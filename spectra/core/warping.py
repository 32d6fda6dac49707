"""How a run's times have drifted from a reference, as far as the peaks that they share can show."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from spectra.core.arrays import Array
from spectra.core.kernel import kernel, subroutine
from spectra.core.retention import PeakList, candidates

KNOTS = 33
MOST_ANCHORS = 80
FEWEST_ANCHORS = 3  # fewer peaks cannot bear each other's drift out
LOOK_BACK = 15  # anchors that may go unmatched in a row
JITTER = 0.3  # of a peak's width: how far neighbouring peaks move against each other
DRIFT = 0.03  # the usual change of the shift for each unit of time
STIFFNESS = 0.3
NEGLIGIBLE = 0.03  # of a peak's width


class Warp(NamedTuple):
    """What the reference has at a knot, the run has later by the shift."""

    knots: Array
    shifts: Array

    def observed(self, times: Array) -> Array:
        return np.asarray(times + np.interp(times, self.knots, self.shifts))

    def aligned(self, times: Array) -> Array:
        return np.asarray(times - np.interp(times, self.knots + self.shifts, self.shifts))


NO_WARP = Warp(np.zeros(1), np.zeros(1))


def knots_between(first: float, last: float) -> Array:
    return np.linspace(first, last, KNOTS)


def usual_max_shift(knots: Array, width: float) -> float:
    return float(max(0.05 * (knots[-1] - knots[0]), 10 * width))


def most_typical(runs: Sequence[PeakList]) -> int:
    """The run that is most like all the others."""
    times = np.concatenate([run.time for run in runs])
    if not len(times):
        return 0
    step = max(2 * np.median(np.concatenate([run.width for run in runs])), np.ptp(times) / 5000)
    places = [((run.time - times.min()) / step).astype(int) for run in runs]
    size = int(np.ptp(times) / step) + 1
    shapes = [np.bincount(at, run.area**0.25, size) for at, run in zip(places, runs, strict=True)]
    blurred = np.array([np.convolve(shape, [1, 2, 3, 2, 1]) for shape in shapes])
    blurred = blurred / (np.linalg.norm(blurred, axis=1, keepdims=True) + 1e-300)
    return int(np.argmax(blurred @ blurred.mean(axis=0)))


def find_warp(run: PeakList, reference: PeakList, knots: Array, max_shift: float) -> tuple[Warp, float]:
    """Also gives the match: how much of the run's larger peaks the reference shares, from 0 to 1."""
    if not len(run.time) or not len(reference.time):
        return Warp(knots, np.zeros(KNOTS)), 0.0
    # Among many peaks of one size, the run's largest are not the reference's largest.
    run, reference = run.largest(3 * MOST_ANCHORS), reference.largest(MOST_ANCHORS)
    run = run.take(run.area >= np.sort(run.area)[-MOST_ANCHORS:][0] / 2)
    pairs = np.array(candidates(reference, run, max_shift))
    ours, theirs = (np.array([one.time, one.width, np.log(one.area)]) for one in (run, reference))
    scores, chain = np.empty(pairs.shape[1]), np.empty((2, pairs.shape[1]), np.int64)
    count = _best_chain(theirs, ours, pairs, max_shift, scores, chain)
    target, own = pairs[:, chain[0, :count]]
    times, widths = reference.time[target], np.maximum(reference.width[target], run.width[own])
    shifts, kept = run.time[own] - times, np.arange(count)
    kept = kept[: _keep_corroborated(times, shifts, widths, kept)]
    weights = np.minimum(run.area, np.sort(run.area)[-3:][0]) ** 0.5  # the tallest must not decide alone
    match = float(weights[own[kept]].sum() / weights.sum())
    return Warp(knots, _smooth_curve(times[kept], shifts[kept], widths[kept], knots)), match


def _smooth_curve(times: Array, shifts: Array, widths: Array, knots: Array) -> Array:
    """A penalised spline through the shifts, which does not go on rising beyond them."""
    if not (np.abs(shifts) > NEGLIGIBLE * widths).any():
        return np.zeros(KNOTS)
    spacing = knots[1] - knots[0]
    basis = np.maximum(1 - np.abs(times.clip(knots[0], knots[-1])[:, None] - knots) / spacing, 0)
    weighted = basis.T * np.minimum(widths.mean() / widths, 1) ** 2
    curve = np.linalg.solve(weighted @ basis + _roughness(), weighted @ shifts)
    low, high = shifts.min(), shifts.max()
    curve = curve.clip(low - 0.1 * (high - low), high + 0.1 * (high - low))
    return np.asarray(np.maximum.accumulate(curve + knots / 2) - knots / 2)  # time never runs backwards


@cache
def _roughness() -> Array:
    slopes, bends = np.diff(np.eye(KNOTS), 1, axis=0), np.diff(np.eye(KNOTS), 2, axis=0)
    return np.asarray(STIFFNESS * (bends.T @ bends + 1e-3 * slopes.T @ slopes))


@kernel
def _best_chain(target: Array, own: Array, pairs: Array, reach: float, scores: Array, chain: Array) -> int:
    """Pairs in time order earn by size and likeness, and pay for bends. Puts the best in `chain[0]`, and counts."""
    before, largest, best = chain[1], -np.inf, -1
    for size in target[2]:
        largest = max(largest, size)
    for pair in range(len(scores)):
        i, j = pairs[0, pair], pairs[1, pair]
        shift = own[0, j] - target[0, i]
        score, before[pair] = -0.5 * abs(shift) / reach, -1
        for earlier in range(pair - 1, -1, -1):
            k, m = pairs[0, earlier], pairs[1, earlier]
            if k < i - LOOK_BACK:
                break
            if k < i and m < j and scores[earlier] > score:
                gap, bend = target[0, i] - target[0, k], shift - own[0, m] + target[0, k]
                allowed = JITTER * min(target[1, i], target[1, k]) + DRIFT * gap
                linked = scores[earlier] + 1 - np.sqrt(1 + (bend / allowed) ** 2)
                if linked > score and abs(bend) < gap / 2:
                    score, before[pair] = linked, earlier
        likeness = max(1 - abs(own[2, j] - target[2, i]) / 4, 0.3)
        scores[pair] = score + (1 + 3 * np.exp((target[2, i] - largest) / 2)) * likeness
        best = pair if best < 0 or scores[pair] > scores[best] else best
    count, pair = 0, best
    while pair >= 0:
        count, pair = count + 1, before[pair]
    for place in range(count - 1, -1, -1):
        chain[0, place], best = best, before[best]
    return count


@kernel
def _keep_corroborated(times: Array, shifts: Array, widths: Array, kept: Array) -> int:
    """Drop pairs, the worst first, until the others foretell the shift of each. Returns how many stay."""
    count = len(kept)
    while count:
        worst, largest = -1, 0.0
        for place in range(count):
            surprise = _surprise(times, shifts, widths, kept[:count], place)
            blame = surprise * (widths[kept[place]] + abs(shifts[kept[place]])) / widths[kept[place]]
            if surprise > 1 and blame > largest:
                worst, largest = place, blame
        if worst < 0:
            break
        count -= 1
        for place in range(worst, count):
            kept[place] = kept[place + 1]
    return count


@subroutine
def _surprise(times: Array, shifts: Array, widths: Array, kept: Array, place: int) -> float:
    """How far a pair's shift is from its neighbours', over what its width and their own drift allow."""
    pair = kept[place]
    if len(kept) == 1:
        return abs(shifts[pair]) / widths[pair]
    left = kept[place - 1] if place else kept[1]
    right = kept[place + 1] if place + 1 < len(kept) else left
    part = (times[pair] - times[left]) / (times[right] - times[left]) if left != right else 0.0
    expected = shifts[left] + part * (shifts[right] - shifts[left])
    rate = abs(expected) / max(abs(times[left]), 20 * widths[pair])
    if left == right and len(kept) > 2:
        further = kept[min(4, len(kept) - 1)] if place == 0 else kept[max(place - 4, 0)]
        rate = max(rate, abs((shifts[left] - shifts[further]) / (times[left] - times[further])))
    gap = min(abs(times[pair] - times[left]), abs(times[right] - times[pair]))
    return abs(shifts[pair] - expected) / (0.8 * widths[pair] + gap * (0.002 + 1.5 * rate))

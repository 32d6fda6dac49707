"""Retention-time alignment."""

import numpy as np
from pydantic import PositiveFloat

from spectra.core.arrays import Array
from spectra.core.block import Block
from spectra.core.errors import DataError
from spectra.core.group import Group
from spectra.core.kernel import kernel
from spectra.core.rebin import rebin
from spectra.preprocessing.gc.blanks import flag_blanks, is_blank, learn_blanks
from spectra.preprocessing.gc.detection import Trace
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.widths import peak_width

MOST_ANCHORS = 120
LOOK_BACK = 15  # anchors that may go unmatched in a row
JITTER = 0.3  # of a peak width: how far neighbouring peaks move against each other
DRIFT = 0.03  # the usual change of the shift for each unit of time
WARP_POINTS = 33
CANDIDATES = 24


class Align(Stage):
    """Warp each trace onto the most typical run, by matching their peaks in order.

    `max_shift` is in axis units; by default 3 % of the run, or 10 peak widths if that is more. Each run
    gains its `warp` (the shift at evenly spaced times) and its `match` with the reference, from 0 to 1.
    """

    key, needs = "align", "spectra"
    max_shift: PositiveFloat | None = None

    def learn(self, block: Block) -> Group:
        block = block.spread(CANDIDATES)
        width = peak_width(block)
        traces = [Trace(row, block.axis, width) for row in block.values]
        blanks = learn_blanks(traces, block.names)
        runs = [
            row
            for row, trace in enumerate(traces)
            if len(trace.peaks.apex) and not is_blank(trace, block.names[row], blanks)
        ]
        if not runs:
            raise DataError("align: no run has a peak above its noise. Check that the signal is the right detector's.")
        shapes = np.array([_shape(traces[row].smooth - traces[row].floor, traces[row]) for row in runs])
        chosen = int(np.argmax(shapes @ shapes.mean(axis=0)))
        name = str(block.names[runs[chosen]])
        max_shift = self.max_shift or max(0.03 * len(block.axis), 10 * width) * block.axis.step
        state = Group(peak_width=width, max_shift=max_shift, reference=name, note=f"Aligned the runs to {name}.")
        state.add("reference_trace", "point", block.values[runs[chosen]])
        state.add("reference_shape", "coarse_point", shapes[chosen])
        state.add("anchors", "anchor_property anchor", _anchors(traces[runs[chosen]])).update(blanks)
        matches = np.array([self.restore(state)._warp(traces[row])[2] for row in runs if row != runs[chosen]] or [1.0])
        spread = np.median(np.abs(matches - np.median(matches)))
        state.attrs["poor_match"] = float(np.median(matches) - max(0.25, 8 * spread))
        return state

    def apply(self, block: Block) -> Block:
        block.require_finite()
        values = block.values.copy()
        shifts, match = np.zeros((len(block), WARP_POINTS)), np.zeros(len(block))
        blank = np.zeros(len(block), bool)
        for row in range(len(block)):
            trace = Trace(values[row], block.axis, self.peak_width_)
            blank[row] = is_blank(trace, block.names[row], self.state)
            if not blank[row]:
                values[row], shifts[row], match[row] = self._warp(trace)
        poor = np.flatnonzero(~blank & (match < self.poor_match_))
        block = block.having(values=values, cells={}).with_coords(warp=shifts * block.axis.step, match=match)
        return flag_blanks(block, blank).alerted({row: f"aligns poorly (match {match[row]:.2f})" for row in poor})

    def _warp(self, trace: Trace) -> tuple[Array, Array, float]:
        size = len(trace.values)
        target, own = self.anchors_, _anchors(trace)
        pairs = _pairs(target, own, self.max_shift_ / trace.axis.step)
        places = target[0, pairs[0]] if pairs.size else np.zeros(1)
        shifts = own[0, pairs[1]] - places if pairs.size else np.zeros(1)
        edges = np.arange(size + 1) - 0.5
        source = edges + np.interp(edges, places, shifts)
        # Peaks keep their area where time is stretched. The baseline under them keeps its level instead.
        net = rebin(trace.values - trace.floor, edges, source)
        inside = np.flatnonzero((source[:-1] >= edges[0]) & (source[1:] <= edges[-1]))
        net[: inside[0]], net[inside[-1] + 1 :] = net[inside[0]], net[inside[-1]]  # the level holds beyond the ends
        warped = net + np.interp(source[:-1] + 0.5, edges[1:] - 0.5, trace.floor)
        curve = np.interp(np.linspace(0, size - 1, WARP_POINTS), places, shifts)
        return warped, curve, float(_shape(net, trace) @ self.reference_shape_)


def _anchors(trace: Trace) -> Array:
    """The place, log height and width of the tallest peaks, in time order."""
    peaks = trace.peaks
    tallest = np.sort(np.argsort(peaks.height)[-MOST_ANCHORS:])
    size = np.log(peaks.height[tallest])
    return np.array([peaks.apex[tallest], size, peaks.width[tallest]])


def _shape(net: Array, trace: Trace) -> Array:
    """The peaks as a coarse unit vector, with heights compressed so that the tallest does not decide alone."""
    step = max(int(trace.width / 3), 1)
    coarse = net[: len(net) // step * step].reshape(-1, step).mean(axis=1)
    shape = np.sqrt(np.maximum(coarse - 5 * trace.noise, 0))
    return shape / (np.sqrt((shape**2).sum()) or 1)


def _pairs(target: Array, own: Array, reach: float) -> Array:
    """The best chain of (reference peak, own peak) pairs: each earns by height and likeness, and pays for bends."""
    low, high = np.searchsorted(own[0], target[0] - reach), np.searchsorted(own[0], target[0] + reach, "right")
    rewards = 1 + 3 * np.exp((target[1] - target[1].max(initial=-np.inf)) / 2)
    best = np.zeros((target.shape[1], own.shape[1]))
    before = np.zeros((2, *best.shape), int)
    _score_chains(target, own, reach, low, high, rewards, best, before)
    chain, pair = [], divmod(int(best.argmax()), best.shape[1]) if best.any() else (-1, -1)
    while pair[0] >= 0:
        chain.append(pair)
        pair = before.item(0, *pair), before.item(1, *pair)
    return np.array(chain[::-1], int).reshape(-1, 2).T


@kernel
def _score_chains(
    target: Array, own: Array, reach: float, low: Array, high: Array, rewards: Array, best: Array, before: Array
) -> None:
    """For each pair within reach, the score of the best chain that ends in it, and the pair before."""
    place, size, width, own_place, own_size = target[0], target[1], target[2], own[0], own[1]
    for i in range(len(place)):
        for j in range(low[i], high[i]):
            shift = own_place[j] - place[i]
            chain, before[0, i, j] = -0.2 * abs(shift) / reach, -1
            for k in range(max(i - LOOK_BACK, 0), i):
                gap = place[i] - place[k]
                allowed = JITTER * min(width[i], width[k]) + DRIFT * gap
                for m in range(low[k], min(high[k], j)):
                    bend = shift - (own_place[m] - place[k])
                    score = best[k, m] - (np.sqrt(1 + (bend / allowed) ** 2) - 1)
                    if score > chain and abs(bend) < gap / 2:
                        chain, before[0, i, j], before[1, i, j] = score, k, m
            best[i, j] = chain + rewards[i] * max(1 - abs(own_size[j] - size[i]) / 4, 0.3)

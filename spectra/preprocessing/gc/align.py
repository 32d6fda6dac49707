"""Retention-time alignment."""

import numpy as np
import xarray as xr
from pydantic import PositiveFloat

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.graphs import Cost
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
    """Warp each GC trace onto the most typical run, by matching their peaks in order.

    Each run gains its `match` with the reference, from 0 to 1. Blanks, and a batch without peaks, are left alone.

    Parameters
    ----------
    max_shift : float, optional
        In axis units. By default 3 % of the run, or 10 peak widths if that is more.
    """

    key, needs, cost, takes_gaps = "align", "spectra", Cost.HIGH, False
    moves_peaks, phrase = True, "retention-time alignment by peak matching"
    max_shift: PositiveFloat | None = None

    def learn(self, chunk: Chunk) -> xr.Dataset:
        chunk = chunk.spread(CANDIDATES)
        width = peak_width(chunk)
        traces = [Trace(row, chunk.axis, width) for row in chunk.values]
        blanks = learn_blanks(traces, chunk.names)
        runs = [
            row
            for row, trace in enumerate(traces)
            if len(trace.peaks.apex) and not is_blank(trace, chunk.names[row], blanks)
        ]
        if not runs:
            return xr.Dataset(attrs={"note": "No run has a peak above its noise, so none was aligned."})
        shapes = np.array([_shape(traces[row].smooth - traces[row].floor, traces[row]) for row in runs])
        chosen = int(np.argmax(shapes @ shapes.mean(axis=0)))
        name = str(chunk.names[runs[chosen]])
        max_shift = self.max_shift or max(0.03 * len(chunk.axis), 10 * width) * chunk.axis.step
        state = blanks.assign(
            reference_trace=("point", chunk.values[runs[chosen]]),
            reference_shape=("coarse_point", shapes[chosen]),
            anchors=(("anchor_property", "anchor"), _anchors(traces[runs[chosen]])),
        ).assign_attrs(peak_width=width, max_shift=max_shift, reference=name, note=f"Aligned the runs to {name}.")
        matches = np.array([self.restore(state)._warp(traces[row])[2] for row in runs if row != runs[chosen]] or [1.0])
        spread = np.median(np.abs(matches - np.median(matches)))
        state.attrs["poor_match"] = float(np.median(matches) - max(0.25, 8 * spread))
        return state

    def apply(self, chunk: Chunk) -> Chunk:
        chunk.require_finite()
        if "anchors" not in self.state:
            return chunk
        values = chunk.values.copy()
        shifts, match = np.zeros((len(chunk), WARP_POINTS)), np.zeros(len(chunk))
        blank = np.zeros(len(chunk), bool)
        for row in range(len(chunk)):
            trace = Trace(values[row], chunk.axis, self.peak_width_)
            blank[row] = is_blank(trace, chunk.names[row], self.state)
            if not blank[row]:
                values[row], shifts[row], match[row] = self._warp(trace)
        poor = np.flatnonzero(~blank & (match < self.poor_match_))
        warp = (shifts * chunk.axis.step).view([("knot", float, WARP_POINTS)])[:, 0]  # a record, to fit a coordinate
        chunk = chunk.having(values=values, cells={}).with_flags(warp=warp, match=match)
        return flag_blanks(chunk, blank).alerted({row: f"aligns poorly (match {match[row]:.2f})" for row in poor})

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

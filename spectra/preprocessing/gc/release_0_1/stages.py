"""`align` and `peaks`, from the state that they saved."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.errors import listing
from spectra.core.kernel import kernel
from spectra.core.labelled import Group, axis_of, over
from spectra.core.rebin import rebin
from spectra.core.retention import evenly_named, match_times
from spectra.preprocessing.gc.blanks import flag_blanks
from spectra.preprocessing.gc.release_0_1.detection import DETECTION, Trace, integrate

MOST_ANCHORS, LOOK_BACK, JITTER, DRIFT, WARP_POINTS = 120, 15, 0.3, 0.03, 33
CALLED_BLANK = re.compile(r"blan[kc]|blk|leer", re.I)


def align(state: Group, chunk: Chunk) -> Chunk:
    values = chunk.values.copy()
    shifts, match, blank = np.zeros((len(chunk), WARP_POINTS)), np.zeros(len(chunk)), np.zeros(len(chunk), bool)
    for row in range(len(chunk)):
        trace = Trace(values[row], chunk.axis, state.attrs["peak_width"])
        blank[row] = _is_blank(trace, chunk.names[row], state)
        if not blank[row]:
            values[row], shifts[row], match[row] = _warp(state, trace)
    poor = np.flatnonzero(~blank & (match < state.attrs["poor_match"]))
    warp = (shifts * chunk.axis.step).view([("knot", float, WARP_POINTS)])[:, 0]
    chunk = chunk.having(values=values, cells={}).with_flags(warp=warp, match=match)
    return _flagged(chunk, blank).alerted({row: f"aligns poorly (match {match[row]:.2f})" for row in poor})


def peaks(state: Group, chunk: Chunk) -> Chunk:
    chunk.require_finite()
    axis, compounds = chunk.axis, axis_of(state)
    outlines, chosen = np.empty((len(chunk), 5, len(compounds))), np.empty((len(chunk), len(compounds)), int)
    noise, blank, alerts = np.empty((len(chunk), 1)), np.zeros(len(chunk), bool), {}
    known, reach, ceiling = (state.variables[f"known_{name}"].values for name in ("time", "reach", "ceiling"))
    for row, trace in enumerate(_integrated(state, chunk, outlines, chosen)):
        noise[row], blank[row] = trace.noise, _is_blank(trace, chunk.names[row], state)
        heights = trace.peaks.height
        new = ~((np.abs(trace.times[:, None] - known) <= reach) & (heights[:, None] <= ceiling)).any(axis=1)
        new &= heights > max(2 * DETECTION * trace.noise, state.attrs["clutter"])
        new[chosen[row, chosen[row] >= 0]] = False
        if new.any() and not blank[row]:
            alerts[row] = f"new peak at {listing(evenly_named(trace.times[new], axis.units), 10)}"
    starts, ends, _, _, areas = outlines.transpose(1, 0, 2) * (60 if axis.name == "time" else 1)
    cells = {"error": noise * (ends - starts) / np.sqrt(2), "below_detection": chosen < 0}
    units = f"{chunk.units or 'signal'}*{'s' if axis.name == 'time' else 'points'}"
    table = chunk.having(values=np.ascontiguousarray(areas), axis=compounds, cells=cells, units=units)
    return _flagged(table, blank).alerted(alerts)


def outline(state: Group, chunk: Chunk) -> dict[str, Any]:
    """The start, end and baseline levels of each compound in the first run."""
    outlines = np.empty((1, 5, state.sizes["variable"]))
    next(_integrated(state, chunk, outlines, np.empty((1, state.sizes["variable"]), int)))
    return over("variable corner", outline=outlines[0, :4].T)


def _integrated(state: Group, chunk: Chunk, outlines: Array, chosen: Array) -> Iterator[Trace]:
    """Each run, once its rows of the two arrays are filled: see `integrate`."""
    centres, reach, widths = (state.variables[name].values for name in ("retention_time", "reach", "width"))
    positions = chunk.axis.values.astype(float)
    windows = np.searchsorted(positions, centres + 1.3 * np.outer([-1, 1], widths)).clip(0, len(positions) - 1)
    for row, values in enumerate(chunk.values):
        trace = Trace(values, chunk.axis, state.attrs["peak_width"])
        target, miss = match_times(trace.times, centres, reach)
        best_first = np.argsort(8 * miss**2 - np.log(trace.peaks.height), kind="stable")
        matched, first = np.unique(target[best_first], return_index=True)
        chosen[row] = -1
        chosen[row, matched[matched >= 0]] = best_first[first[matched >= 0]]
        integrate(trace.values, trace.smooth, positions, trace.table, chosen[row], windows, outlines[row])
        yield trace


def _flagged(chunk: Chunk, blank: Array) -> Chunk:
    return chunk if "blank" in chunk.flags else flag_blanks(chunk, blank)


def _is_blank(trace: Trace, name: object, state: Group) -> bool:
    usual = state.variables["usual_heights"].values
    heights = np.zeros(len(usual))
    for place, height in zip(trace.peaks.apex / (16 * trace.width), trace.peaks.height, strict=True):
        stretches = heights[max(int(place - 0.5), 0) : int(place + 0.5) + 1]
        np.maximum(stretches, height, out=stretches)
    called = state.attrs["names_tell"] and CALLED_BLANK.search(str(name))
    return bool(np.count_nonzero(heights < 0.1 * usual) > (0.1 if called else 0.65) * np.count_nonzero(usual))


def _warp(state: Group, trace: Trace) -> tuple[Array, Array, float]:
    size = len(trace.values)
    target, own = state.variables["anchors"].values, _anchors(trace)
    pairs = _pairs(target, own, state.attrs["max_shift"] / trace.axis.step)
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
    return warped, curve, float(_shape(net, trace) @ state.variables["reference_shape"].values)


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

"""Retention-time alignment."""

import numpy as np
import xarray as xr
from pydantic import PositiveFloat

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.graphs import Cost
from spectra.core.kernel import kernel, subroutine
from spectra.core.retention import REACH, PeakList, assign, consensus, joined
from spectra.core.warping import (
    FEWEST_ANCHORS,
    KNOTS,
    MOST_ANCHORS,
    find_warp,
    knots_between,
    most_typical,
    usual_max_shift,
)
from spectra.preprocessing.gc.blanks import called_blank, flag_blanks, is_blank, without_called_blanks
from spectra.preprocessing.gc.integration import integrations
from spectra.preprocessing.gc.settings import RUNS, trace_settings
from spectra.preprocessing.stage import Stage

EVERY = 3  # of the drawn runs, these are candidates for the reference
POOR_MATCH = 0.5  # of the usual match
AROUND_KNOT = np.linspace(-0.5, 0.5, 24)  # in spacings: where the baseline is sampled


class Align(Stage):
    """Warp each GC trace smoothly onto the most typical run, by the peaks that the two share.

    A pair of peaks counts only if its shift agrees with its neighbours', and for GC-MS if its spectra agree. A run
    that shares none is left alone. Each run gains its `warp`, and its `match` with the reference, from 0 to 1.

    Parameters
    ----------
    max_shift : float, optional
        In axis units. By default 5 % of the run, or 10 peak widths if that is more.
    """

    key, needs, cost, takes_gaps = "align", "spectra", Cost.HIGH, False
    moves_peaks, phrase = True, "retention-time alignment by peak matching"
    max_shift: PositiveFloat | None = None

    def learn(self, chunk: Chunk) -> xr.Dataset:
        chunk = chunk.spread(RUNS)
        settings = trace_settings(chunk)
        chunk, names_tell = without_called_blanks(chunk)
        chunk = chunk.rows(slice(None, None, EVERY if len(chunk) > RUNS / 2 else 1))
        found = zip(chunk.names, integrations(chunk, settings), strict=True)
        runs = {str(name): run.peaks.take(run.clear) for name, run in found if run.clear.any()}
        if not runs:
            return xr.Dataset(attrs={"note": "No run has a peak above its noise, so none was aligned."})
        name = list(runs)[most_typical(list(runs.values()))]
        typical, knots = runs.pop(name), knots_between(*chunk.axis.values[[0, -1]])
        max_shift = self.max_shift or usual_max_shift(knots, settings["peak_width"] * chunk.axis.step)
        found_warps = [find_warp(run, typical, knots, max_shift) for run in runs.values()]
        aligned = [run.at(warp.aligned(run.time)) for run, (warp, _) in zip(runs.values(), found_warps, strict=True)]
        anchors, matches = _with_shared(typical, aligned), [match for _, match in found_warps] or [0.0]
        poor = POOR_MATCH * float(np.quantile(matches, 0.2)) if len(anchors.time) >= FEWEST_ANCHORS else 0.0
        attrs = {"max_shift": max_shift, "reference": name, "poor_match": poor}
        attrs |= {"names_tell": names_tell, "note": f"Aligned the runs to {name}."}
        return xr.Dataset({"knot_time": ("knot", knots), **anchors.saved("anchor")}, attrs=settings | attrs)

    def apply(self, chunk: Chunk) -> Chunk:
        chunk.require_finite()
        if "usual_heights" in self.state:
            from spectra.preprocessing.gc.release_0_1.stages import align

            return align(self.state, chunk)
        if "knot_time" not in self.state:
            return chunk
        anchors, knots = PeakList.restored("anchor", self.state), self.knot_time_
        values, shifts = chunk.values.copy(), np.zeros((len(chunk), KNOTS))
        match, blank = np.zeros(len(chunk)), np.zeros(len(chunk), bool)
        called = called_blank(chunk.names) & bool(self.names_tell_)
        for row, run in enumerate(integrations(chunk, self.state.attrs)):
            peaks = run.peaks.take(run.clear)
            warp, match[row] = find_warp(peaks, anchors, knots, self.max_shift_)
            blank[row] = not len(peaks.time) and len(run.peaks.time) <= len(anchors.time) / 2
            if called[row]:
                found = assign(peaks.at(warp.aligned(peaks.time)), anchors, REACH * anchors.width)
                blank[row] |= is_blank(found, peaks.area, anchors.area)
            if warp.shifts.any():
                shifts[row] = warp.shifts
                _resample(run.trace.values, run.positions, knots, warp.shifts, _floor(run.trace.smooth), values[row])
        poor = np.flatnonzero(~blank & (match < self.poor_match_))
        warps = shifts.view([("knot", float, KNOTS)])[:, 0]  # a record, to fit a coordinate
        span = {"_warp_start": np.full(len(chunk), knots[0]), "_warp_end": np.full(len(chunk), knots[-1])}
        chunk = chunk.having(values=values, cells={}).with_flags(warp=warps, match=match, **span)
        return flag_blanks(chunk, blank).alerted({row: f"aligns poorly (match {match[row]:.2f})" for row in poor})


def _with_shared(typical: PeakList, others: list[PeakList]) -> PeakList:
    """The typical run's peaks, and those that it lacks but several others share, as samples do among standards."""
    peaks, groups = consensus([run.largest(MOST_ANCHORS) for run in (typical, *others)], 0)
    shared = np.bincount(np.concatenate(groups)) > max(len(others) / 4, 1)
    shared[groups[0]] = False
    both = joined([typical.largest(MOST_ANCHORS), peaks.take(shared)])
    return both.take(np.argsort(both.time)).largest(MOST_ANCHORS)


def _floor(smooth: Array) -> Array:
    """A rough baseline, at the knots. Each takes the lowest of three, or a broad solvent would lift it nearby."""
    places = (np.arange(KNOTS)[:, None] + AROUND_KNOT).clip(0, KNOTS - 1) * ((len(smooth) - 1) / (KNOTS - 1))
    low = np.sort(smooth[places.astype(int)], axis=1)[:, len(AROUND_KNOT) // 8]
    return np.asarray(low[(np.arange(KNOTS)[:, None] + [-1, 0, 1]).clip(0, KNOTS - 1)].min(axis=1))


@kernel
def _resample(y: Array, times: Array, knots: Array, shifts: Array, floor: Array, out: Array) -> None:
    """Peaks keep their area where time is stretched, and the baseline its level. It holds beyond the ends."""
    spacing, last, i, below = knots[1] - knots[0], len(knots) - 1, 0, 0
    for knot in range(len(knots)):
        # A quadratic B-spline, since a step in the stretch would put a step in the trace.
        slope, bend = _parabola(shifts, knot)
        floor_slope, floor_bend = _parabola(floor, knot)
        while i < len(y) and (knot == last or times[i] < knots[knot] + spacing / 2):
            part = (times[i] - knots[knot]) * (1 / spacing)
            curve = (part * part + 0.25) / 2
            source = times[i] + shifts[knot] + slope * part + bend * curve
            while below < len(y) - 2 and times[below + 1] < source:
                below += 1
            weight = min(max((source - times[below]) / (times[below + 1] - times[below]), 0.0), 1.0)
            value = y[below] + weight * (y[below + 1] - y[below])
            net = value - (floor[knot] + floor_slope * part + floor_bend * curve)
            out[i] = value + net * (slope + bend * part) * (1 / spacing)
            i += 1


@subroutine
def _parabola(values: Array, knot: int) -> tuple[float, float]:
    """The first and second differences at a knot."""
    before = values[knot] - values[knot - 1] if knot else values[1] - values[0]
    after = values[knot + 1] - values[knot] if knot < len(values) - 1 else before
    return (before + after) / 2, after - before

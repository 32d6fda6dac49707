"""One trace to its peaks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from spectra.core.arrays import Array
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.retention import PeakList
from spectra.core.warping import NO_WARP, Warp, knots_between
from spectra.io.formats.gc.scans import Scans
from spectra.preprocessing.gc.artefacts import LEAST_WIDTH, without_artefacts
from spectra.preprocessing.gc.baselines import AS_FOUND, DROP, SKIM, draw_baselines, follow_tails, measure
from spectra.preprocessing.gc.detection import DETECTION, FUSED, NEGATIVE, OUTLINE, RIDER, SHOULDER, Outline
from spectra.preprocessing.gc.dips import find_dips
from spectra.preprocessing.gc.events import Event
from spectra.preprocessing.gc.mass_spectra import apex_ions, scans_of
from spectra.preprocessing.gc.shoulders import part_shoulders
from spectra.preprocessing.gc.trace import Trace, maxima, turns_of, without_swells

CLEAR = 2 * DETECTION  # times the noise: such a peak is neither made by noise nor lost in it


class Integration:
    """`outlines` has a record for each peak, in points and in time order. `peaks` has the same in the axis's units."""

    def __init__(self, trace: Trace, axis: Axis, events: Sequence[Event] = (), scans: Scans | None = None) -> None:
        self.trace, self.axis, self.events, self.scans = trace, axis, events, scans
        self.positions = np.asarray(axis.values, float)
        self.area_factor = 60 if axis.name == "time" else 1
        self._values, self._smooth = trace.values, trace.smooth
        turns = turns_of(trace.smooth, trace.noise)
        dips = self._fill_dips(turns)
        found = self._with_baselines(turns_of(self._smooth, trace.noise) if len(dips) else turns)
        self.outlines = np.concatenate([found, dips], dtype=OUTLINE) if len(dips) else found
        for time in [event.time for event in events if event.time is not None]:
            self._split_at(int(self.positions.searchsorted(time)))
        self.settle()

    def settle(self) -> None:
        """Measure the outlines as they now stand, and drop those that an event rules out."""
        outlines = self.outlines.take(np.argsort(self.outlines["apex"], kind="stable"))
        measure(self._values, self.trace.values, self.positions, outlines)
        times, areas = self.times_at(outlines["apex"]), outlines["area"] * self.area_factor
        kept = areas > 0
        for event in self.events:
            if event.action in ("off", "least_area"):
                kept &= ~(event.covers(times) & (areas < (np.inf if event.area is None else event.area)))
        self.outlines = outlines = outlines.compress(kept)
        ions = self.scans and apex_ions(self.scans, *(self.times_at(outlines[at]) for at in ("start", "apex", "end")))
        self.peaks = PeakList(times[kept], outlines["width"] * self.axis.step, areas[kept], ions)

    @property
    def clear(self) -> Array:
        return np.asarray(np.abs(self.outlines["height"]) > CLEAR * self.trace.noise)

    def times_at(self, places: Array) -> Array:
        below = np.minimum(places.astype(int), len(self.positions) - 2)
        before, after = self.positions[below], self.positions[below + 1]
        return np.asarray(before + (places - below) * (after - before))

    def net(self, peak: int, place: int) -> float:
        """The smoothed trace above one peak's baseline, or 0 outside the peak."""
        one = self.outlines[peak]
        return float(self._smooth[place] - _level(one, place)) if one.start <= place <= one.end else 0.0

    def split(self, peak: int, drop: int, top: int, kind: int = SHOULDER) -> None:
        """Part a new peak, whose top is given, from an old one. Call `settle` afterwards."""
        height = self.net(peak, top)
        self.outlines = self.outlines.take([*range(len(self.outlines)), peak])
        old, new = self.outlines[peak], self.outlines[-1]
        left, right = (old, new) if top > old.top else (new, old)
        left.baseline_end = right.baseline_start = _level(old, drop)
        left.end = right.start = drop
        new.top, new.apex, new.height, new.sag, old.sag = top, top, height, 0, 0
        new.kind, old.kind = RIDER if old.kind == RIDER else kind, max(old.kind, FUSED)

    def window_areas(self, times: Array, widths: Array) -> Array:
        """Where no peak was detected. More than could have escaped detection is a neighbour's, and counts as 0."""
        windows = np.zeros(len(times), OUTLINE)
        for edge, side in (("start", -1.3), ("end", 1.3)):
            windows[edge] = places = self.positions.searchsorted(times + side * widths).clip(0, len(self.positions) - 1)
            windows[f"baseline_{edge}"] = self._smooth[places]
        measure(self._values, self._values, self.positions, windows)
        areas = windows["area"]
        return np.where((areas > 0) & (areas < CLEAR * self.trace.noise * widths), areas * self.area_factor, 0)

    def _fill_dips(self, turns: Array) -> Array:
        """Find the negative peaks, and bridge them, so that their rims are not taken for peaks."""
        dips = np.zeros(len(turns) // 2 + 1, OUTLINE)
        dips = dips[: find_dips(self._smooth, turns, CLEAR * self.trace.noise, self.trace.width, dips)]
        if len(dips):
            dips["kind"] = NEGATIVE
            self._values, self._smooth = self._values.copy(), self._smooth.copy()
        for start, end, first, last in dips[["start", "end", "baseline_start", "baseline_end"]].tolist():
            self._values[start : end + 1] = self._smooth[start : end + 1] = np.linspace(first, last, end + 1 - start)
        return dips

    def _with_baselines(self, turns: Array) -> Array:
        trace = self.trace
        found = without_swells(trace, self._smooth, maxima(trace, self._smooth, turns))
        # Shoulders are not yet known, so the rules are given for each point.
        rules = np.full(len(self.positions), AS_FOUND, np.int8)
        for event in self.events:
            if event.action in ("skim", "drop"):
                rules[event.covers(self.positions)] = SKIM if event.action == "skim" else DROP
        draw_baselines(self._smooth, found, rules, trace.noise, trace.width)
        found = found.compress(found["height"] > DETECTION * trace.noise / 2)
        room = np.zeros(len(found) + int(len(self.positions) / trace.width), OUTLINE)  # for a shoulder in every width
        room[: len(found)] = found
        found = room[: part_shoulders(self._smooth, room, len(found), rules, trace.noise, trace.width, trace.reach)]
        found = found.take(np.argsort(found["apex"], kind="stable"))
        follow_tails(self._smooth, found)
        return found

    def _split_at(self, drop: int) -> None:
        """The analyst's drop replaces one that lies nearby."""
        outlines = self.outlines = self.outlines.take(np.argsort(self.outlines["apex"], kind="stable"))
        inside = np.flatnonzero((outlines["start"] <= drop) & (drop < outlines["end"]) & (outlines["kind"] != NEGATIVE))
        if not len(inside):
            return
        peak = int(inside[-1])
        old = outlines[peak]
        first = peak if drop > old.top else peak - 1
        if 0 <= first < len(outlines) - 1:
            left, right = outlines[first], outlines[first + 1]
            if left.end == right.start and abs(left.end - drop) < old.width / 2:
                left.baseline_end = right.baseline_start = _level(old, drop)
                left.end = right.start = drop
                return
        if old.start + 1 < drop < old.end - 1:
            before, after = (self._centre(peak, range(*ends)) for ends in ((old.start, drop), (drop + 1, old.end + 1)))
            kept, parted = (before, after) if drop >= old.top else (after, before)
            if abs(drop - old.top) < old.width / 4:  # the top was the two peaks' together
                old.top, old.apex = kept, kept
            self.split(peak, drop, parted, FUSED)

    def _centre(self, peak: int, places: range) -> int:
        return round(np.average(places, weights=np.maximum([self.net(peak, at) for at in places], 1e-100) ** 2))


def integrations(chunk: Chunk, settings: Mapping[str, Any], events: Sequence[Event] = ()) -> Iterator[Integration]:
    chunk.require_finite()
    width, resolution = settings["peak_width"], settings["resolution"]
    for row, (values, warp) in enumerate(zip(chunk.values, warps_of(chunk), strict=True)):
        trace = Trace(without_artefacts(values, resolution) if width >= LEAST_WIDTH else values, width, resolution)
        yield Integration(trace, chunk.axis, events, scans_of(chunk, row, warp))


def warps_of(chunk: Chunk) -> list[Warp]:
    """What `align` did to each run."""
    if "warp" not in chunk.flags or not chunk.flags["warp"].dtype.names or not len(chunk):
        return [NO_WARP] * len(chunk)
    first = chunk.flags.get("_warp_start", chunk.axis.values)[0]  # a later stage may have cropped the axis
    last = chunk.flags.get("_warp_end", chunk.axis.values)[-1]
    knots = knots_between(first, last)
    return [Warp(knots, shifts) for shifts in chunk.flags["warp"]["knot"]]


def _level(outline: Outline, place: int) -> float:
    rise = outline.baseline_end - outline.baseline_start
    return float(outline.baseline_start + rise * (place - outline.start) / (outline.end - outline.start))

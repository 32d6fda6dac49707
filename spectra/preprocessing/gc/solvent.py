"""Telling a solvent from the sample. In doubt it is the sample, and what is left out is still watched."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.errors import UsageError
from spectra.core.retention import PeakList
from spectra.preprocessing.gc.integration import Integration, integrations
from spectra.preprocessing.gc.settings import RUNS, trace_settings

EARLY = 1 / 3  # of the run
OVER_LARGEST, OVER_USUAL = 5, 50  # a solvent's area over that of the largest other peak, and of the next few
AHEAD = 0.05  # of its time: its own impurities elute within this much before it
PART = 0.1  # of its area: a peak this large that touches it belongs to it
STEADY = 2  # the factor within which a solvent's area stays from run to run
DEVIATIONS, LEAST_CHANGE = 5, 0.05  # of the logarithm of its area: beyond both, it has changed
FEWEST_FOR_LIMITS = 5  # runs


class Front(NamedTuple):
    """The times between which the apexes of the solvent lie, and its usual area."""

    start: float
    end: float
    area: float

    def holds(self, peaks: PeakList) -> Array:
        """The solvent and what comes just ahead of it, but not its riders."""
        inside = (peaks.time >= self.start) & (peaks.time <= self.end)
        large = inside & (peaks.area > PART * self.area)
        return np.asarray(inside & (peaks.time <= peaks.time[large][-1]) if large.any() else large)


NO_FRONT = Front(np.nan, np.nan, np.nan)


def find_front(runs: Sequence[Integration], at: float | None = None) -> Front:
    """The first large peak, if in most runs it dwarfs the rest and hardly varies. Or else the peak `at` a time."""
    found = [(front, run.peaks.area.sum()) for run in runs if (front := _front_of(run, at))]
    if at is not None and not found:
        raise UsageError(f"peaks: no run has a peak at {at:g} to be the solvent. Give its time in minutes.")
    if at is None and len(found) <= len(runs) / 2:
        return NO_FRONT
    starts, ends, areas, totals = np.array([(*front, total) for front, total in found]).T
    # The volume that is injected changes every area alike.
    if at is None and len(found) > 2 and _varies(areas) and _varies(areas / (totals - areas)):
        return NO_FRONT
    return Front(float(np.quantile(starts, 0.1)), float(np.quantile(ends, 0.9)), float(np.median(areas)))


def solvent_limits(areas: Array, rests: Array) -> Array:
    """The lowest and highest, of its area and of that over the rest's. `areas` are those of the reference runs."""
    sound = (areas > 0) & (rests > 0)
    if np.count_nonzero(sound) < FEWEST_FOR_LIMITS:
        return np.full((2, 2), np.nan)
    logs = np.log([areas[sound], areas[sound] / rests[sound]]).T
    usual = np.median(logs, axis=0)
    margin = np.maximum(DEVIATIONS * 1.25 * np.abs(logs - usual).mean(axis=0), LEAST_CHANGE)
    return np.exp([usual - margin, usual + margin])


def has_changed(area: float, rest: float, limits: Array) -> bool:
    """It may be a main product. The volume that is injected changes its area alone, and dilution its ratio alone."""
    return bool((area < limits[0] * [1, rest]).all() or (area > limits[1] * [1, rest]).all())


def cut_front(chunk: Chunk) -> tuple[int, str]:
    """The first point after the solvent, or before the first peak on its tail; and a note of what goes."""
    chunk = chunk.spread(RUNS)
    runs = list(integrations(chunk, trace_settings(chunk)))
    front, ends = find_front(runs), []
    for run in runs:
        if len(solvent := np.flatnonzero(front.holds(run.peaks))):
            later = run.outlines[solvent[-1] + 1 :][run.clear[solvent[-1] + 1 :]]
            ends.append(min([run.outlines["end"][solvent[-1]], *(later["start"] - later["width"])[:1]]))
    if not ends:
        return 0, ""
    start = max(int(min(ends)), int(chunk.axis.values.searchsorted(front.end)))
    shares = [run.peaks.area[run.outlines["top"] < start].sum() / (run.peaks.area.sum() or 1) for run in runs]
    place = f"{chunk.axis.values[start]:.4g} {chunk.axis.units}".rstrip()
    return start, f"Cut the solvent front, before {place}, and with it {100 * np.median(shares):.1f} % of the area."


def _front_of(run: Integration, at: float | None) -> Front | None:
    peaks, starts, ends = run.peaks, run.times_at(run.outlines["start"]), run.times_at(run.outlines["end"])
    sizes = peaks.area * (run.outlines["height"] > 0) * (True if at is None else (starts <= at) & (at <= ends))
    if not sizes.any():
        return None
    main = int(np.argmax(sizes))
    parts = (peaks.area > PART * peaks.area[main]) & (starts <= ends[main]) & (ends >= starts[main])
    last = np.flatnonzero(parts)[-1]
    front = Front(starts[parts].min() * (1 - AHEAD), peaks.time[last] + peaks.width[last], peaks.area[parts].sum())
    if at is not None:
        return front
    later = np.sort(peaks.area[(peaks.time > peaks.time[last]) & run.clear])[-5:]
    early = peaks.time[main] < run.positions[0] + EARLY * (run.positions[-1] - run.positions[0])
    first = peaks.area[peaks.time < front.start].sum() < 0.01 * front.area
    dwarfs = len(later) and front.area > max(OVER_LARGEST * later[-1], OVER_USUAL * np.median(later))
    return front if early and first and dwarfs else None


def _varies(values: Array) -> bool:
    low, high = np.quantile(values, [0.1, 0.9], method="nearest")
    return bool(high > STEADY * low)

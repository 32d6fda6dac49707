"""GC traces to a table of peak areas."""

from collections.abc import Iterator
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from pydantic import PositiveFloat

from spectra.core.arrays import Array
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.errors import DataError, UsageError, counted, listing
from spectra.core.graphs import Cost
from spectra.core.labelled import along, axis_of, over
from spectra.core.retention import group_times, match_times, nearest, new_peak_alert, time_names
from spectra.preprocessing.gc.blanks import flag_blanks, is_blank, learn_blanks
from spectra.preprocessing.gc.detection import DETECTION, Trace, integrate
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.widths import peak_width

Found = Array  # of a run's peaks: a row each of times, widths and heights
RUNS = 64  # that the list of peaks is drawn from
COMMON = 0.08  # the share of runs in which a peak must be found
STEADY_SHARE, STEADY_HEIGHT = 0.9, 100  # of the runs, and times the noise: such a peak is never clutter
UNMISTAKABLE = 2 * DETECTION  # times the noise: such a peak is neither made by noise nor lost in it
GROWN = 5  # times its height in the reference: a peak that is not integrated then counts as new


class Known(NamedTuple):
    """The peaks that recur among the reference runs, whether they are integrated or not."""

    time: Array
    width: Array
    height: Array
    reach: Array
    ceiling: Array
    share: Array  # of the runs that have it


class Peaks(Stage):
    """Turn GC traces into a table of peak areas, in signal × seconds.

    Where a compound's peak is not detected, its usual window is integrated and the cell is marked
    `below_detection`. Any other peak that the reference runs do not have, or have only at a fifth of the height,
    raises an alert.

    Parameters
    ----------
    compounds : dict, optional
        Retention times in minutes, by name. By default, every peak that the runs have in common.
    tolerance : float, optional
        How many minutes from its usual time a peak is sought.
    """

    key, needs, cost, makes_table, takes_gaps = "peaks", "spectra", Cost.HIGH, True, False
    phrase, needs_real_data = "peak integration above local baselines", True
    compounds: dict[str, float] | None = None
    tolerance: PositiveFloat | None = None

    def check(self) -> None:
        if self.compounds is not None and not 0 < len(set(self.compounds.values())) == len(self.compounds):
            raise UsageError("compounds needs one different retention time for each name.")

    def learn(self, chunk: Chunk) -> xr.Dataset:
        chunk, axis = chunk.spread(RUNS), chunk.axis
        width = peak_width(chunk)
        traces = [Trace(row, axis, width) for row in chunk.values]
        blanks = learn_blanks(traces, chunk.names)
        traces = [
            trace for trace, name in zip(traces, chunk.names, strict=True) if not is_blank(trace, name, blanks)
        ] or traces
        found = [np.array([t.times, t.peaks.width * axis.step, t.peaks.height]) for t in traces]
        wander = _wander(found)
        known, clutter = _known(found, width * axis.step, wander)
        if self.compounds:
            names = list(self.compounds)
            times, widths = self._locate(found, axis, width * axis.step, wander)
        else:
            noise = median(trace.noise for trace in traces)
            steady = (known.share >= STEADY_SHARE) & (known.height >= STEADY_HEIGHT * noise)
            listed = steady | (known.height >= max(clutter, UNMISTAKABLE * noise))
            times, widths = known.time[listed], known.width[listed]
            if not len(times):
                raise DataError("peaks: no peak stands above the noise. Check the signal, or name the compounds.")
            names = time_names(times, axis.units)
        reach = self.tolerance or np.maximum(widths, np.maximum(2 * wander, 0.004 * np.abs(times)))
        fitted = over("variable", width=widths, reach=np.full(len(times), reach))
        fitted |= over("known", known_time=known.time, known_reach=known.reach, known_ceiling=known.ceiling)
        attrs = {"peak_width": width, "clutter": clutter, "note": f"Integrated {counted(len(names), 'peak')}."}
        return along(Axis.of_variables(names, retention_time=times), fitted, **attrs, **blanks.attrs).assign(blanks)

    def _locate(self, found: list[Found], axis: Axis, width: float, wander: float) -> Array:
        """Where the named compounds really lie, and how wide they are."""
        assert self.compounds
        if outside := [name for name, time in self.compounds.items() if not axis.values[0] <= time <= axis.values[-1]]:
            raise UsageError(f"peaks: the run covers {axis.extent}, which leaves out {listing(outside)}. Give minutes.")
        given = np.array(list(self.compounds.values()))
        seen = np.full((len(found), 2, len(given)), np.nan)
        reach = np.full(len(given), self.tolerance or np.maximum(2 * max(width, wander), 0.01 * np.abs(given)))
        for run, (times, widths, heights) in enumerate(found):
            peak = _assign(times, heights, given, reach)
            seen[run][:, peak >= 0] = times[peak[peak >= 0]], widths[peak[peak >= 0]]
        rare = np.isfinite(seen[:, 0]).mean(axis=0) < COMMON
        seen[:, 0, rare], seen[:, 1, rare] = given[rare], width
        return np.nanmedian(seen, axis=0)

    def apply(self, chunk: Chunk) -> Chunk:
        chunk.require_finite()
        state, axis = self.state, chunk.axis
        compounds = axis_of(state)
        outlines, chosen = np.empty((len(chunk), 5, len(compounds))), np.empty((len(chunk), len(compounds)), int)
        noise, blank, alerts = np.empty((len(chunk), 1)), np.zeros(len(chunk), bool), {}
        known = self.known_time_, self.known_reach_, self.known_ceiling_
        for row, trace in enumerate(self._integrated(chunk, outlines, chosen)):
            noise[row], blank[row] = trace.noise, is_blank(trace, chunk.names[row], state)
            new = _unknown(trace.times, trace.peaks.height, *known)
            new &= trace.peaks.height > max(UNMISTAKABLE * trace.noise, state.attrs["clutter"])
            new[chosen[row, chosen[row] >= 0]] = False
            if new.any() and not blank[row]:
                alerts[row] = new_peak_alert(trace.times[new], axis.units)
        starts, ends, _, _, areas = outlines.transpose(1, 0, 2) * (60 if axis.name == "time" else 1)
        cells = {"error": noise * (ends - starts) / np.sqrt(2), "below_detection": chosen < 0}
        units = f"{chunk.units or 'signal'}*{'s' if axis.name == 'time' else 'points'}"
        table = chunk.having(values=np.ascontiguousarray(areas), axis=compounds, cells=cells, units=units)
        return flag_blanks(table, blank).alerted(alerts)

    def illustrate(self, before: Chunk) -> dict[str, Any]:
        """The start, end and baseline levels of each compound in the first run."""
        outlines = np.empty((1, 5, len(self.reach_)))
        next(self._integrated(before, outlines, np.empty((1, len(self.reach_)), int)))
        return over("variable corner", outline=outlines[0, :4].T)

    def _integrated(self, chunk: Chunk, outlines: Array, chosen: Array) -> Iterator[Trace]:
        """Each run, once its rows of the two arrays are filled: see `integrate`."""
        centres, reach, width = self.retention_time_, self.reach_, self.peak_width_
        positions = chunk.axis.values.astype(float)
        windows = np.searchsorted(positions, centres + 1.3 * np.outer([-1, 1], self.width_)).clip(0, len(positions) - 1)
        for row, values in enumerate(chunk.values):
            trace = Trace(values, chunk.axis, width)
            chosen[row] = _assign(trace.times, trace.peaks.height, centres, reach)
            integrate(trace.values, trace.smooth, positions, trace.table, chosen[row], windows, outlines[row])
            yield trace


def _wander(found: list[Found]) -> float:
    """How far the tall peaks move between runs. After alignment, hardly at all."""
    tall = [times[np.argsort(heights)[-30:]] for times, _, heights in found]
    moves = [median(nearest(one[-10:], other)[1].tolist()) for one, other in pairwise(tall) if len(one) and len(other)]
    return float(np.quantile(moves, 0.9)) if moves else 0.0


def _unknown(times: Array, heights: Array, known: Array, reach: Array, ceiling: Array) -> Array:
    """The peaks that are out of every known one's reach, or above its ceiling."""
    return ~((np.abs(times[:, None] - known) <= reach) & (heights[:, None] <= ceiling)).any(axis=1)


def _known(found: list[Found], width: float, wander: float) -> tuple[Known, float]:
    """Also returns the height up to which small peaks come and go in any run, and so mean nothing."""
    first = Known(*_consensus(found, width, wander))
    no_ceiling = np.full(len(first.time), np.inf)
    strays = [run.compress(_unknown(run[0], run[2], first.time, first.reach, no_ceiling), 1) for run in found]
    clutter = min(2.5 * median(heights.max(initial=0) for _, _, heights in strays), 0.02 * first.height.max(initial=0))
    # A peak that few runs have can merge with a neighbour's group, and yet lie out of its reach.
    both = np.hstack([first, _consensus(strays, width, wander)])
    return Known(*both.take(np.argsort(both[0]), axis=1)), float(clutter)


def _consensus(found: list[Found], width: float, wander: float) -> Array:
    """The rows of `Known`, for each peak that recurs among the runs."""
    times, widths, heights = np.hstack(found)
    if not len(times):
        return np.empty((len(Known._fields), 0))
    # Peaks broaden along a run, so times are grouped on a scale on which all are about equally wide.
    order = np.argsort(times)
    stretches = np.array_split(order, min(8, max(len(order) // (4 * len(found)), 1)))
    local = np.interp(times, *np.array([(np.median(times[s]), np.median(widths[s])) for s in stretches]).T)
    local = np.maximum(local, max(width / 2, 2 * wander))
    stretched = np.empty(len(times))
    stretched[order] = np.cumsum(np.diff(times[order], prepend=times.min()) / local[order])
    groups = group_times(stretched, 0.8)
    sizes = np.bincount(groups)
    time, usual_width, height, tall = (
        _quantiles(values, groups, sizes, share)
        for values, share in [(times, 0.5), (widths, 0.5), (heights, 0.75), (heights, 0.9)]
    )
    summary = Known(time, usual_width, height, np.maximum(usual_width, 2 * wander), GROWN * tall, sizes / len(found))
    return np.compress(sizes >= max(COMMON * len(found), 2 if len(found) > 3 else 1), summary, axis=1)


def _quantiles(values: Array, groups: Array, sizes: Array, share: float) -> Array:
    places = np.cumsum(sizes) - sizes + share * (sizes - 1)
    return np.interp(places, np.arange(len(values)), values[np.lexsort((values, groups))])


def _assign(times: Array, heights: Array, targets: Array, reach: Array) -> Array:
    """For each target, the tallest and nearest of the peaks that match it, or -1."""
    target, miss = match_times(times, targets, reach)
    best_first = np.argsort(8 * miss**2 - np.log(heights), kind="stable")
    matched, first = np.unique(target[best_first], return_index=True)
    chosen = np.full(len(targets), -1)
    chosen[matched[matched >= 0]] = best_first[first[matched >= 0]]
    return chosen

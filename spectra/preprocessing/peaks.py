"""GC traces to a table of peak areas."""

from itertools import pairwise

import numpy as np
from pydantic import PositiveFloat

from spectra.core.block import Array, Axis, Block
from spectra.core.errors import DataError, UsageError, counted, listing
from spectra.core.group import Group
from spectra.core.retention import group_times, nearest, new_peak_alert, time_names
from spectra.preprocessing.blanks import flag_blanks, is_blank, learn_blanks
from spectra.preprocessing.integration import DETECTION, Trace
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.widths import peak_width

Found = tuple[Array, Array, Array]  # the times, widths and heights of a run's peaks
RUNS = 64  # that the list of peaks is drawn from
COMMON = 0.08  # the share of runs in which a peak must be found
UNMISTAKABLE = 2 * DETECTION  # times the noise: such a peak is neither made by noise nor lost in it


class Peaks(Stage):
    """Integrate `compounds` ({name: minutes}), or else every peak that the runs have in common.

    A compound's peak is sought within `tolerance` minutes of its usual time. Where none is detected, its
    usual window is integrated and the cell is marked `below_detection`. Any other peak that the
    reference runs do not have raises an alert.
    """

    key, needs = "peaks", "spectra"
    compounds: dict[str, float] | None = None
    tolerance: PositiveFloat | None = None

    def check(self) -> None:
        if self.compounds is not None and not 0 < len(set(self.compounds.values())) == len(self.compounds):
            raise UsageError("compounds needs one different retention time for each name.")

    def learn(self, block: Block) -> Group:
        block, axis = block.spread(RUNS), block.axis
        width = peak_width(block)
        traces = [Trace(row, axis, width) for row in block.values]
        blanks = learn_blanks(traces, block.names)
        traces = [
            trace for trace, name in zip(traces, block.names, strict=True) if not is_blank(trace, name, blanks)
        ] or traces
        found = [(t.positions(t.peaks.apex), t.peaks.width * axis.step, t.peaks.height) for t in traces]
        wander = _wander(found)
        known = _consensus(found, width * axis.step, wander)
        known_reach = np.maximum(known[1], 2 * wander)
        clutter = _clutter(found, known, known_reach)
        if self.compounds:
            names, (times, widths) = (
                list(self.compounds),
                self._locate(found, axis, width * axis.step, wander),
            )
        else:
            times, widths = known[:2, known[2] >= max(clutter, UNMISTAKABLE * np.median([t.noise for t in traces]))]
            if not len(times):
                raise DataError("peaks: no peak stands above the noise. Check the signal, or name the compounds.")
            names = time_names(times, axis.units)
        reach = self.tolerance or np.maximum(widths, np.maximum(2 * wander, 0.004 * np.abs(times)))
        state = Group(peak_width=width, clutter=clutter, note=f"Integrated {counted(len(names), 'peak')}.")
        state.add_axis(Axis.of_variables(names, retention_time=times)).update(blanks)
        state.add_all("variable", width=widths, reach=np.broadcast_to(reach, len(times)))
        return state.add_all("known", known_time=known[0], known_reach=known_reach)

    def _locate(self, found: list[Found], axis: Axis, width: float, wander: float) -> Array:
        """Where the named compounds really lie, and how wide they are."""
        assert self.compounds
        if outside := [name for name, time in self.compounds.items() if not axis.values[0] <= time <= axis.values[-1]]:
            raise UsageError(f"peaks: the run covers {axis.extent}, which leaves out {listing(outside)}. Give minutes.")
        given = np.array(list(self.compounds.values()))
        seen = np.full((len(found), 2, len(given)), np.nan)
        reach = np.broadcast_to(self.tolerance or np.maximum(2 * max(width, wander), 0.01 * np.abs(given)), len(given))
        for run, (times, widths, heights) in enumerate(found):
            peak = _assign(times, heights, given, reach)
            seen[run][:, peak >= 0] = times[peak[peak >= 0]], widths[peak[peak >= 0]]
        rare = np.isfinite(seen[:, 0]).mean(axis=0) < COMMON
        seen[:, 0, rare], seen[:, 1, rare] = given[rare], width
        return np.nanmedian(seen, axis=0)

    def apply(self, block: Block) -> Block:
        block.require_finite()
        axis = self.state.axis
        areas, errors, times = np.empty((3, len(block), len(axis)))
        blank, alerts = np.zeros(len(block), bool), {}
        for row, values in enumerate(block.values):
            trace = Trace(values, block.axis, self.peak_width_)
            areas[row], errors[row], times[row], strangers = self._integrate(trace)
            blank[row] = is_blank(trace, block.names[row], self.state)
            if len(strangers) and not blank[row]:
                alerts[row] = new_peak_alert(strangers, block.axis.units)
        cells = {"error": errors, "below_detection": np.isnan(times)}
        units = f"{block.units or 'signal'}*{'s' if block.axis.name == 'time' else 'points'}"
        return flag_blanks(block.having(values=areas, axis=axis, cells=cells, units=units), blank).alerted(alerts)

    def outline(self, block: Block) -> Array:
        """The start, end and baseline levels of each compound in the first run, for drawing."""
        limits = self._limits(Trace(block.values[0], block.axis, self.peak_width_))[1]
        return np.vstack([block.axis.values[limits[:2].astype(int)], limits[2:]]).T

    def _limits(self, trace: Trace) -> tuple[Array, Array]:
        """For each compound its peak (or -1), and the start, end and two baseline levels of its integration."""
        peaks, centres = trace.peaks, self.retention_time_
        times = trace.positions(peaks.apex)
        chosen = _assign(times, peaks.height, centres, self.reach_)
        window = np.searchsorted(trace.axis.values, [centres - 1.3 * self.width_, centres + 1.3 * self.width_])
        window = window.clip(0, len(trace.values) - 1)
        limits = np.vstack([window, trace.smooth[window]])
        limits[:, chosen >= 0] = np.array([peaks.start, peaks.end, peaks.start_level, peaks.end_level])[
            :, chosen[chosen >= 0]
        ]
        return chosen, limits

    def _integrate(self, trace: Trace) -> tuple[Array, Array, Array, Array]:
        chosen, limits = self._limits(trace)
        times = trace.positions(trace.peaks.apex)
        # On a neighbour's flank the straight baseline lies above the trace, and no area is negative.
        areas = np.maximum(trace.areas(*limits), 0)
        seconds = (limits[1] - limits[0]) * trace.axis.step * (60 if trace.axis.name == "time" else 1)
        other = trace.peaks.height > max(UNMISTAKABLE * trace.noise, self.clutter_)
        other &= _unknown(times, self.known_time_, self.known_reach_)
        other[chosen[chosen >= 0]] = False
        return areas, trace.noise * seconds / np.sqrt(2), np.append(times, np.nan)[chosen], times[other]


def _wander(found: list[Found]) -> float:
    """How far the tall peaks move between runs. After alignment, hardly at all."""
    tall = [times[np.argsort(heights)[-30:]] for times, _, heights in found]
    distances = [np.median(nearest(one[-10:], other)[1]) for one, other in pairwise(tall) if len(one) and len(other)]
    return float(np.quantile(distances, 0.9)) if distances else 0.0


def _unknown(times: Array, known: Array, reach: Array) -> Array:
    closest, distance = nearest(times, known)
    return distance > np.append(reach, 0)[closest]


def _clutter(found: list[Found], known: Array, reach: Array) -> float:
    """The height up to which small peaks come and go in any run, and so mean nothing."""
    tallest = [heights[_unknown(times, known[0], reach)].max(initial=0) for times, _, heights in found]
    return float(min(2.5 * np.median(tallest), 0.02 * known[2].max(initial=0)))


def _consensus(found: list[Found], width: float, wander: float) -> Array:
    """The time, width and usual height of each peak that recurs among the runs."""
    times, widths, heights = map(np.concatenate, zip(*found, strict=True))
    if not len(times):
        return np.empty((3, 0))
    # Peaks broaden along a run, so times are grouped on a scale on which all are about equally wide.
    order = np.argsort(times)
    stretches = np.array_split(order, min(8, max(len(order) // (4 * len(found)), 1)))
    local = np.interp(times, *np.array([(np.median(times[s]), np.median(widths[s])) for s in stretches]).T)
    local = np.maximum(local, max(width / 2, 2 * wander))
    stretched = np.empty(len(times))
    stretched[order] = np.cumsum(np.diff(times[order], prepend=times.min()) / local[order])
    groups = group_times(stretched, 0.8)
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
    fewest = max(COMMON * len(found), 2 if len(found) > 3 else 1)
    summary = [
        (np.median(times[m]), np.median(widths[m]), np.quantile(heights[m], 0.75)) for m in members if len(m) >= fewest
    ]
    return np.array(summary).reshape(-1, 3).T


def _assign(times: Array, heights: Array, targets: Array, reach: Array) -> Array:
    """For each target, the best of the peaks that are nearest to it and within reach, or -1."""
    target, distance = nearest(times, targets)
    merit = np.log(heights) - 8 * (distance / reach[target]) ** 2
    order = np.argsort(merit)
    order = order[distance[order] <= reach[target[order]]]
    chosen = np.full(len(targets), -1)
    chosen[target[order]] = order  # the best is written last
    return chosen

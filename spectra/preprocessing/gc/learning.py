"""What `peaks` learns from a batch: its solvent, its compounds, and which of them the table lists."""

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.errors import DataError, UsageError, counted, listing
from spectra.core.labelled import along, over
from spectra.core.retention import PeakList, time_names
from spectra.preprocessing.gc.artefacts import is_interleaved
from spectra.preprocessing.gc.blanks import without_called_blanks
from spectra.preprocessing.gc.compounds import Compounds
from spectra.preprocessing.gc.events import Event, parse_events
from spectra.preprocessing.gc.naming import locate
from spectra.preprocessing.gc.retention_index import Ladder
from spectra.preprocessing.gc.run import Run, runs_of
from spectra.preprocessing.gc.settings import trace_settings
from spectra.preprocessing.gc.solvent import NO_FRONT, find_front, solvent_limits
from spectra.preprocessing.gc.usual import every_compound, note_sizes, worth_keeping

if TYPE_CHECKING:
    from spectra.preprocessing.gc.peaks import Peaks

LEAST_INDEX = 100


def learn(stage: Peaks, reference: Chunk, others: Chunk, alkanes: Chunk) -> xr.Dataset:
    """`others` are runs outside the reference, which may be the only ones to hold a named compound."""
    settings, axis, events = trace_settings(reference), reference.axis, parse_events(stage.events)
    _require_inside(events, axis)
    reference, names_tell = without_called_blanks(reference)
    runs = list(runs_of(reference, settings, events))
    runs = [run for run in runs if run.analytes.any()] or runs
    front = find_front([run.integration for run in runs], stage.solvent_time) if stage.solvent else NO_FRONT
    for run in runs:
        run.mark_solvent(front)
    runs = [run for run in runs if run.analytes.any()] or runs
    every = [*runs, *runs_of(others, settings, events, front)]
    ladder, ladder_note = stage.ladder_in(alkanes, settings) if len(alkanes) else (None, "")

    compounds, found_in = every_compound(every, stage.tolerance)
    names, naming_note = list(stage.compounds or ()), ""
    if stage.compounds:
        width, given = settings["peak_width"] * axis.step, _given_times(stage.compounds, axis, ladder)
        tolerance = np.full(len(given), stage.tolerance or np.maximum(2 * width, 0.01 * np.abs(given)))
        chosen, times, naming_note = locate(names, given, every, compounds.peaks, found_in, tolerance)
        compounds = _with_names(compounds, chosen, times, width)
        if front.holds(compounds.peaks.take(compounds.column >= 0)).any():  # what has a name is no solvent
            front = NO_FRONT
            for run in runs:
                run.mark_solvent(front)
    compounds = worth_keeping(compounds, found_in * len(every), runs, stage.threshold)
    deserving, threshold = note_sizes(compounds, runs, stage.threshold, named=bool(names))
    if not names:
        if not deserving.any():
            raise DataError("peaks: no peak stands above the noise. Check the signal, or name the compounds.")
        compounds.column[deserving] = np.arange(np.count_nonzero(deserving))
        names = time_names(compounds.peaks.time[deserving], axis.units)

    listed = compounds.peaks.take(np.argsort(compounds.column)[-len(names) :])
    coords, state = {"retention_time": listed.time}, compounds.saved() | over("variable", width=listed.width)
    areas, rests = np.array([run.solvent_and_rest for run in runs]).T
    state |= over("limit solvent_measure", solvent_limits=solvent_limits(areas, rests))
    if ladder:
        observed = [run.trace_warp.observed(run.own_warp.observed(listed.time)) for run in runs]
        coords["retention_index"] = ladder.indices(np.median(observed, axis=0))
        state |= ladder.saved()
    notes = [f"Integrated {counted(len(names), 'peak')}.", _solvent_note(runs, axis.units), naming_note, ladder_note]
    if any(map(is_interleaved, reference.values)):
        notes.append("Two signals take turns in the traces, as scans and selected ions do. Integrated the higher.")
    attrs = {"threshold": threshold, "names_tell": names_tell, "note": " ".join(filter(None, notes))}
    attrs |= {f"solvent_{name}": value for name, value in front._asdict().items()}
    return along(Axis.of_variables(names, **coords), state, **settings, **attrs)


def _require_inside(events: list[Event], axis: Axis) -> None:
    first, last = axis.values[[0, -1]]
    for number, event in enumerate(events, 1):
        start, end = (event.start, event.end) if event.time is None else (event.time, event.time)
        if (start is not None and start > last) or (end is not None and end < first):
            raise UsageError(f"peaks: the run covers {axis.extent}, which leaves out event {number}. Give minutes.")


def _given_times(compounds: dict[str, float], axis: Axis, ladder: Ladder | None) -> Array:
    """With a ladder, a number beyond the end of the run is a retention index."""
    given = np.array(list(compounds.values()))
    if ladder:
        given = np.where((given > axis.values[-1]) & (given >= LEAST_INDEX), ladder.times_at(given), given)
    if (outside := ~((given >= axis.values[0]) & (given <= axis.values[-1]))).any():
        indices = f", or indices from {100 * ladder.carbons[0]} to {100 * ladder.carbons[-1]}" if ladder else ""
        names = listing(np.array(list(compounds))[outside])
        raise UsageError(f"peaks: the run covers {axis.extent}, which leaves out {names}. Give minutes{indices}.")
    return given


def _with_names(compounds: Compounds, chosen: Array, times: Array, width: float) -> Compounds:
    """A name without a peak gets a place too, since later runs may have one."""
    lacking = chosen < 0
    count, smallest = np.count_nonzero(lacking), min(compounds.peaks.area, default=1.0)
    places = PeakList(times[lacking], np.full(count, width), np.full(count, smallest))
    both = compounds.followed_by(Compounds.of(places, places.width))
    both.column[np.where(lacking, len(compounds.reach) + np.cumsum(lacking) - 1, chosen)] = np.arange(len(chosen))
    return both


def _solvent_note(runs: list[Run], units: str) -> str:
    found = []
    for run in runs:
        times, _, areas, _ = run.peaks.take(run.solvent)
        if len(times):
            found.append((times[areas.argmax()], areas.sum(), areas.sum() / run.peaks.area.sum()))
    if not found:
        return ""
    time, area, share = np.median(found, axis=0)
    return (
        f"Cut the solvent front at {time_names(np.array([time]), units)[0]} out of the model: its area of "
        f"{area:.4g} is {100 * share:.1f} % of the total, and a run fails if that changes. "
        "If it is the sample, set solvent: false under peaks."
    )

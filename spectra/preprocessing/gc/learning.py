"""What `peaks` learns from a batch: its solvent, its ladder, its compounds, and which of them the table lists."""

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.errors import DataError, UsageError, counted, listing
from spectra.core.labelled import along, over
from spectra.core.retention import THRESHOLDS, PeakList, joined, time_names
from spectra.preprocessing.gc.artefacts import is_interleaved
from spectra.preprocessing.gc.blanks import without_called_blanks
from spectra.preprocessing.gc.compounds import Compounds, Run, fewest, gather, survey
from spectra.preprocessing.gc.events import Event, parse_events
from spectra.preprocessing.gc.naming import locate
from spectra.preprocessing.gc.retention_index import find_alkanes, retention_indices
from spectra.preprocessing.gc.settings import trace_settings
from spectra.preprocessing.gc.solvent import NO_FRONT, Front, find_front, solvent_limits

if TYPE_CHECKING:
    from spectra.preprocessing.gc.peaks import Peaks

LEAST_INDEX = 100


def learn(stage: Peaks, reference: Chunk, others: Chunk, ladder: Chunk) -> xr.Dataset:
    """`others` are runs outside the reference, which may be the only ones to hold a named compound."""
    settings, axis = trace_settings(reference), reference.axis
    _require_inside(parse_events(stage.events), axis)
    reference, names_tell = without_called_blanks(reference)
    runs, extra = list(stage.runs_of(reference, settings)), list(stage.runs_of(others, settings))
    runs = [run for run in runs if run.integration.clear.any()] or runs
    front = find_front([run.integration for run in runs], stage.solvent_time) if stage.solvent else NO_FRONT
    _set_front([*runs, *extra], front)
    runs = [run for run in runs if (run.integration.clear & ~run.solvent).any()] or runs
    alkanes = alkanes_of(stage, ladder, settings) if len(ladder) else None
    compounds, found_in = gather([*runs, *extra], stage.tolerance)
    names, notes = list(stage.compounds or ()), []
    if names:
        width, given = settings["peak_width"] * axis.step, _given_times(stage.compounds or {}, axis, alkanes)
        tolerance = np.full(len(given), stage.tolerance or np.maximum(2 * width, 0.01 * np.abs(given)))
        chosen, times, note = locate(names, given, [*runs, *extra], compounds.peaks, found_in, tolerance)
        compounds, notes = _with_names(compounds, chosen, times, width), [note]
        named = compounds.peaks.take(compounds.column >= 0)
        if front.holds(named.time, named.area).any():  # what has a name is no solvent
            _set_front(runs, front := NO_FRONT)
    compounds = _worth_keeping(compounds, found_in * (len(runs) + len(extra)), runs, stage.threshold)
    deserving, threshold = survey(compounds, runs, stage.threshold, named=bool(names))
    if not names:
        if not deserving.any():
            raise DataError("peaks: no peak stands above the noise. Check the signal, or name the compounds.")
        compounds.column[deserving] = np.arange(np.count_nonzero(deserving))
        names = time_names(compounds.peaks.time[deserving], axis.units)
    listed = compounds.peaks.take(np.argsort(compounds.column)[-len(names) :])
    coords, state = {"retention_time": listed.time}, compounds.saved() | over("variable", width=listed.width)
    state |= over(
        "limit solvent_measure", solvent_limits=solvent_limits(*np.array([run.solvent_and_rest for run in runs]).T)
    )
    if alkanes:
        observed = np.median([_as_observed(listed.time, run) for run in runs], axis=0)
        coords["retention_index"] = retention_indices(observed, *alkanes)
        state |= saved_ladder(alkanes)
        notes.append(ladder_note(ladder, alkanes))
    notes = [f"Integrated {counted(len(names), 'peak')}.", _solvent_note(runs, axis.units), *notes]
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


def _set_front(runs: list[Run], front: Front) -> None:
    for run in runs:
        run.front = front


def _worth_keeping(compounds: Compounds, counts: Array, runs: list[Run], threshold: float | None) -> Compounds:
    """Those that recur, and the lone ones that are large, named, or might merge with a neighbour."""
    least_share = (THRESHOLDS[0] if threshold is None else threshold) / 100
    least_area = least_share * min(run.integration.peaks.area[~run.solvent].sum() for run in runs)
    kept = (compounds.peaks.area > least_area) | (compounds.column >= 0) | (compounds.host >= 0)
    kept[: len(counts)] |= counts.round() >= fewest(len(runs))
    return compounds.take(kept)


def alkanes_of(stage: Peaks, ladder: Chunk, settings: dict[str, float]) -> tuple[Array, Array]:
    """The observed times and the carbon numbers."""
    [run] = stage.runs_of(ladder, settings)
    run.front = find_front([run.integration])
    outlines = run.integration.outlines
    distinct = run.integration.clear & ~run.solvent & (outlines["height"] > 0) & (outlines["topless"] == 0)
    peaks = run.integration.peaks.take(distinct)
    assert stage.first_alkane
    return find_alkanes(peaks.at(run.observed(peaks.time)), stage.first_alkane, str(ladder.names[0]))


def saved_ladder(alkanes: tuple[Array, Array]) -> dict[str, Any]:
    return over("alkane", alkane_time=alkanes[0], carbons=alkanes[1])


def ladder_note(ladder: Chunk, alkanes: tuple[Array, Array]) -> str:
    first, last = (f"C{alkanes[1][end]} at {alkanes[0][end]:.3f}" for end in (0, -1))
    return f"The ladder {ladder.names[0]} runs from {first} to {last} {ladder.axis.units}".rstrip() + "."


def _as_observed(times: Array, run: Run) -> Array:
    return run.own_warp.observed(times) if run.own_warp else run.observed(times)


def _given_times(compounds: dict[str, float], axis: Axis, alkanes: tuple[Array, Array] | None) -> Array:
    """With a ladder, a number beyond the end of the run is a retention index."""
    given = np.array(list(compounds.values()))
    if alkanes:
        times = np.interp(given, 100 * alkanes[1], alkanes[0], np.nan, np.nan)
        given = np.where((given > axis.values[-1]) & (given >= LEAST_INDEX), times, given)
    if (outside := ~((given >= axis.values[0]) & (given <= axis.values[-1]))).any():
        indices = f", or indices from {100 * alkanes[1][0]} to {100 * alkanes[1][-1]}" if alkanes else ""
        names = listing(np.array(list(compounds))[outside])
        raise UsageError(f"peaks: the run covers {axis.extent}, which leaves out {names}. Give minutes{indices}.")
    return given


def _with_names(compounds: Compounds, chosen: Array, times: Array, width: float) -> Compounds:
    """A name without a peak gets a place too, since later runs may have one."""
    lacking = chosen < 0
    count, smallest = np.count_nonzero(lacking), min(compounds.peaks.area, default=1.0)
    places = Compounds.of(
        PeakList(times[lacking], np.full(count, width), np.full(count, smallest)), np.full(count, width)
    )
    rest = [np.append(values, getattr(places, name)) for name, values in vars(compounds).items() if name != "peaks"]
    both = Compounds(joined([compounds.peaks, places.peaks]), *rest)
    both.column[np.where(lacking, len(compounds.reach) + np.cumsum(lacking) - 1, chosen)] = np.arange(len(chosen))
    return both


def _solvent_note(runs: list[Run], units: str) -> str:
    found = []
    for run in runs:
        peaks, solvent = run.integration.peaks, run.integration.peaks.take(run.solvent)
        if len(solvent.time):
            found.append(
                (solvent.time[solvent.area.argmax()], solvent.area.sum(), solvent.area.sum() / peaks.area.sum())
            )
    if not found:
        return ""
    time, area, share = np.median(found, axis=0)
    return (
        f"Cut the solvent front at {time_names(np.array([time]), units)[0]} out of the model: its area of "
        f"{area:.4g} is {100 * share:.1f} % of the total, and a run fails if that changes. "
        "If it is the sample, set solvent: false under peaks."
    )

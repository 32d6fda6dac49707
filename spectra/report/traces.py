"""The samples' own spectra or traces that a results file keeps, and the usual one to compare them with."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile
from typing import Self

import numpy as np
import xarray as xr

from spectra.core.arrays import Array, texts
from spectra.core.axis import Axis
from spectra.core.labelled import along, axis_of, flags_of, over
from spectra.preprocessing import STAGES
from spectra.report.samples import class_result, names_of, rows_named, typical

LEVELS = (0.05, 0.5, 0.95)
FEWEST_FOR_USUAL = 3
MOST_FOR_USUAL = 100
KEEPS_ITS_TRACE = ("rescales", "moves_peaks", "makes_table")  # traits of the first stage that a trace does not pass


@dataclass
class Traces:
    """`corrected` is what alignment, integration, a line fit or scaling was given. It may be `read` itself."""

    read: xr.Dataset
    corrected: xr.Dataset
    names: Array
    rows: Array
    warps: Array | None  # observed minus aligned time, at each of the `knots`
    knots: Array
    ceiling: float  # the top of the tallest peak that is no solvent, if there is a solvent

    @classmethod
    def of(cls, results: xr.DataTree) -> Self | None:
        """It takes abridged results. A file of format 1 has only its few examples."""
        if "traces" in results.children:
            steps = [step.dataset for step in results["traces"].children.values()]
            names = results["traces"].dataset["name"].values
        elif steps := spectral_steps(results):
            steps = list(takewhile(lambda step: not any(has(step, trait) for trait in KEEPS_ITS_TRACE), steps))
            names = steps[0]["sample"].values
        else:
            return None
        rows, axis = rows_named(results, names), axis_of(steps[-1])
        names = names_of(results)[rows]
        warps = flags_of(results["samples"].dataset).get("warp")
        if warps is None:
            return cls(steps[0], steps[-1], names, rows, None, np.empty(0), _ceiling(results))
        states = (state.dataset for state in results["preprocess"].children.values())
        even = np.linspace(axis.values[0], axis.values[-1], warps.shape[1])
        knots = next((state["knot_time"].values for state in states if "knot_time" in state), even)
        warps = np.nan_to_num(warps[rows]) * (rows >= 0)[:, None]
        return cls(steps[0], steps[-1], names, rows, warps, knots, _ceiling(results))

    @cached_property
    def axis(self) -> Axis:
        return axis_of(self.corrected)

    def warp(self, place: int) -> Array | None:
        """Some observed times of one run, and how far alignment moved each back."""
        return None if self.warps is None else np.array([self.knots + self.warps[place], self.warps[place]])

    def aligned(self, places: Sequence[int] | Array) -> Array:
        """Some corrected traces, on the time of the batch."""
        x, values = self.axis.values, self.corrected["values"].values[places]
        if self.warps is not None:
            for trace, warp in zip(values, self.warps[places], strict=True):
                trace[:] = np.interp(x + np.interp(x, self.knots, warp), x, trace)
        return values


def _ceiling(results: xr.DataTree) -> float:
    if "peaks" not in results.children or "signal" in (peaks := results["peaks"].dataset):
        return np.inf
    solvent = peaks["compound"].values == "solvent"
    tops = (np.fmax(peaks["baseline_start"].values, peaks["baseline_end"].values) + peaks["height"].values)[~solvent]
    return float(np.nanmax(tops)) if solvent.any() and np.isfinite(tops).any() else np.inf


def usual_traces(results: xr.DataTree, traces: Traces) -> xr.Dataset | None:
    """The `LEVELS` of the reference samples: of all, under the name "", and of each class."""
    if "reference" in results.children:
        saved = results["reference"].children.get("usual")
        return None if saved is None else saved.dataset
    eligible = typical(results)[traces.rows] & (traces.rows >= 0)
    members = {"": eligible}
    if (classified := class_result(results)) is not None:
        labels = classified["label"].values[traces.rows]
        members |= {name: eligible & (labels == name) for name in classified["class"].values}
    members = {name: own for name, own in members.items() if own.sum() >= FEWEST_FOR_USUAL}
    if not members:
        return None
    levels = np.array([_levels(traces, np.flatnonzero(own)) for own in members.values()])
    variables = over(f"kind level {traces.axis.name}", values=levels)
    return along(traces.axis, variables).assign_coords(kind=texts(members), level=list(LEVELS))


def _levels(traces: Traces, places: Array) -> Array:
    """By sorting, which is several times quicker than `np.quantile` on long traces."""
    places = places[:: (len(places) - 1) // MOST_FOR_USUAL + 1]
    ranked = np.sort(traces.aligned(places), axis=0)
    return ranked[np.round(np.array(LEVELS) * (len(places) - 1)).astype(int)]


def spectral_steps(results: xr.DataTree) -> list[xr.Dataset]:
    """The examples of `/preview`, as read and after each stage."""
    return [step for step in _steps(results) if axis_of(step).is_spectral]


def unscaled_steps(results: xr.DataTree) -> list[xr.Dataset]:
    return list(takewhile(lambda step: not has(step, "rescales"), spectral_steps(results)))


def around(results: xr.DataTree, mark: str) -> tuple[xr.Dataset, xr.Dataset] | None:
    """The examples before and after the first stage that has this trait, or that left this variable to draw."""
    return next((pair for pair in pairwise(_steps(results)) if mark in pair[1] or has(pair[1], mark)), None)


def has(step: xr.Dataset, trait: str) -> bool:
    return step.attrs["stage"] in STAGES and getattr(STAGES.find(step.attrs["stage"]), trait, False)


def _steps(results: xr.DataTree) -> list[xr.Dataset]:
    preview = results.children.get("preview")
    return [] if preview is None else [step.dataset for step in preview.children.values()]

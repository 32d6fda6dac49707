"""Plots of how runs were integrated."""

from dataclasses import replace

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.labelled import axis_of
from spectra.report.plots.naming import signals_of
from spectra.report.plots.plot import COLOURS, GREY, INK, Areas, Curve, Labels, Layer, Plot
from spectra.report.plots.signals import by_signal, kept, needed_traces, one_of
from spectra.report.samples import rows_named
from spectra.report.traces import Traces, around

Table = dict[str, Array]
CORNERS = ("start", "end", "baseline_start", "baseline_end")
LISTED = (
    "compound",
    "time",
    "start",
    "end",
    "area",
    "height",
    "signal_to_noise",
    "kind",
    "new",
    "retention_index",
    "signal",
)


def peaks(results: xr.DataTree, *, sample: object = None) -> Plot:
    """One run's integration, with baselines, limits and names: by default, the worst run's."""
    return one_of(results, integrations(results, needed_traces(results)), sample, "integrated peaks")


def integrations(results: xr.DataTree, traces: Traces) -> dict[int, Plot]:
    if "peaks" not in results.children:
        return _of_format_1(results)
    found = results["peaks"].dataset
    columns = {key: found[key].values for key in dict.fromkeys([*LISTED, *CORNERS, "baseline_sag"]) if key in found}
    rows, values, plots = rows_named(results, found["run"].values), traces.corrected["values"].values, {}
    for place, row, name in kept(traces):
        own = np.flatnonzero(rows == row)
        plots[row] = _integration(
            traces.corrected, values[place], {key: one[own] for key, one in columns.items()}, name
        )
    return plots


def _of_format_1(results: xr.DataTree) -> dict[int, Plot]:
    """Such a file outlines the compounds of one run, after alignment."""
    if not (steps := around(results, "outline")):
        return {}
    trace, table = steps
    found = {"compound": table["variable"].values, "time": table["retention_time"].values}
    found |= dict(zip(CORNERS, table["outline"].values.T, strict=True)) | {"area": table["values"].values[0]}
    names = trace["sample"].values[:1]
    return {int(rows_named(results, names)[0]): _integration(trace, trace["values"].values[0], found, str(names[0]))}


def _integration(step: xr.Dataset, trace: Array, found: Table, name: str) -> Plot:
    axis, count = axis_of(step), len(found["time"])
    plot, windows = by_signal(step, [Curve(axis.values, trace, colour=INK)], name), np.zeros((count, 5))
    corners, kinds = np.array([found[key] for key in CORNERS]), found.get("kind", np.full(count, ""))
    outlines = np.vstack([corners, found.get("baseline_sag", np.zeros(count))])
    solvent = found["compound"] == "solvent"
    fills = np.select([solvent, kinds == "rider", kinds == "negative"], [0, 3, 4], 1 + np.arange(count) % 2)
    styles = [(GREY, "solvent"), (COLOURS[0], ""), (COLOURS[2], ""), (COLOURS[1], "rider"), (COLOURS[3], "negative")]
    names = np.array(
        [compound or f"{time:.2f}" for compound, time in zip(found["compound"], found["time"], strict=True)]
    )
    areas: list[Layer] = []
    for panel, (signal, part) in enumerate(signals_of(axis)):
        own = found["signal"] == signal if signal else np.ones(count, bool)
        if not own.any():
            continue
        x, y = axis.values[part], trace[part]
        for fill, (colour, label) in enumerate(styles):
            if (chosen := own & (fills == fill)).any():
                areas.append(Areas(x, y, outlines[:, chosen], colour=colour, label=label, panel=panel))
        tops = np.interp(found["time"], x, y)
        low, high = np.minimum(corners[2:].min(axis=0), tops), np.maximum(corners[2:].max(axis=0), tops)
        width, height = corners[1] - corners[0], high - low
        frames = [
            corners[0] - width,
            corners[1] + width,
            low - 0.3 * height,
            high + 0.6 * height,
            np.full(count, panel),
        ]
        windows[own] = np.column_stack(frames)[own]
        order = np.flatnonzero(own)[np.lexsort((-height[own], found["compound"][own] == ""))]
        plot.layers.append(Labels(found["time"][order], high[order], list(names[order]), upright=True, panel=panel))
        shown = own & ~solvent if (own & ~solvent).any() else own
        bottom, top = float(low[shown].min()), float(high[shown].max())
        plot.y[panel].limits = bottom - 0.04 * (top - bottom), top + 0.4 * (top - bottom)
    table = {key.replace("_", " "): found[key] for key in LISTED if key in found}
    table |= {"new": np.where(table["new"], "yes", "")} if "new" in table else {}
    return replace(plot, layers=[*areas, *plot.layers], table=table, windows=windows)

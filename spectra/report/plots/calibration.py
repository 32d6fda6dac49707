"""Plots of calibration curves."""

import numpy as np
import xarray as xr

from spectra.core.errors import UsageError, suggestion
from spectra.report.plots.plot import GREY, Curve, Layer, Plot, Points, Scale
from spectra.report.samples import rows_named
from spectra.report.tables import with_unit


def calibration(results: xr.DataTree, *, variable: str | None = None) -> Plot:
    """One element's or compound's standards with their line, above the error of each when it is held out."""
    plots = calibrations(results)
    if not plots:
        raise UsageError("This run has no calibration to draw. Add the stage calibrate.")
    if variable is not None and variable not in plots:
        raise UsageError(f"'{variable}' is not calibrated. {suggestion(variable, plots)}")
    return plots[variable or next(iter(plots))]


def calibrations(results: xr.DataTree) -> dict[str, Plot]:
    states = [node.dataset for node in results["preprocess"].subtree] if "preprocess" in results.children else []
    return {
        str(name): _calibration(results, state.isel(variable=place), str(name))
        for state in states
        if "content" in state and "cross_validated" in state
        for place, name in enumerate(state["variable"].values)
        if np.isfinite(state["content"].values[:, place]).any()
    }


def _calibration(results: xr.DataTree, fit: xr.Dataset, name: str) -> Plot:
    known = np.isfinite(fit["content"].values)
    content, area, held_out, standards = (
        fit[key].values[known] for key in ("content", "area", "cross_validated", "standard")
    )
    rows = rows_named(results, standards) if results.attrs["kind"] == "run" else np.full(len(standards), -1)
    unit, slope, intercept = (fit[key].item() for key in ("unit", "slope", "intercept"))
    ends = np.array([min(content.min(), 0), content.max()])
    names = [str(standard) for standard in standards]
    layers: list[Layer] = [
        Curve(ends, (ends - intercept) / (slope or np.nan), colour=GREY, label="line"),
        Points(content, area, rows=rows, names=names, label="standards"),
        Curve(ends, np.zeros(2), colour=GREY, panel=1),
        Points(content, held_out - content, rows=rows, names=names, panel=1),
    ]
    if fit.attrs.get("method") == "matrix":  # the line is that of the usual matrix
        corrected = (held_out - intercept) / (slope or np.nan)
        layers[1] = Points(content, area, rows=rows, names=names, label="as measured", marker="ring", colour=GREY)
        layers.insert(1, Points(content, corrected, rows=rows, names=names, label="matrix-corrected"))
    title = f"{name}: r² {fit['r2'].item():.4f}, RMSECV {fit['rmsecv'].item():.3g} {unit}"
    scales = [Scale("Area", share=2), Scale(with_unit("Held-out error", unit))]
    return Plot(Scale(with_unit(f"Given {name}", unit)), scales, layers, title=title)

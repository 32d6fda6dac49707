"""Plots of spectra and traces, and of what the stages did to them."""

from dataclasses import replace

import numpy as np
import xarray as xr

from spectra.core.arrays import Array, as_text
from spectra.core.errors import UsageError
from spectra.core.labelled import axis_of
from spectra.report.plots.naming import axis_scale, signal_scale, signals_of
from spectra.report.plots.plot import BLUE, FAIL, GREY, INK, Curve, Labels, Layer, Plot, Rule, Scale, colour_of
from spectra.report.samples import names_of, row_named, row_of_most_interest, rows_named, usual_class
from spectra.report.traces import Traces, around, unscaled_steps, usual_traces

BAND = "#d5dbe0"
ALIGNED_EXAMPLES = 6


def spectra(results: xr.DataTree, *, processed: bool = False) -> Plot:
    """Example spectra as read, or `processed` up to any scaling."""
    steps = unscaled_steps(results)
    if not steps:
        raise UsageError("This run is of a table, and has no spectra to draw.")
    step = steps[-1 if processed else 0]
    rows = rows_named(results, step["sample"].values)
    names = np.where(rows >= 0, names_of(results)[rows], as_text(step["sample"].values))
    curves = [
        Curve(axis_of(step).values, values, colour=colour_of(place), label=name, row=row)
        for place, (values, name, row) in enumerate(zip(step["values"].values, names, rows.tolist(), strict=True))
    ]
    plot = by_signal(step, curves)
    if traces := Traces.of(results):
        _cut_solvent(plot, step["values"].values, traces.ceiling)
    return plot


def _cut_solvent(plot: Plot, values: Array, ceiling: float) -> None:
    """Or it would flatten every other peak."""
    if np.isfinite(ceiling):
        floor = float(np.median(values))
        plot.y[0].limits = floor - 0.05 * (ceiling - floor), floor + 1.1 * (ceiling - floor)


def baseline(results: xr.DataTree) -> Plot:
    """One spectrum and the baseline found under it."""
    if not (steps := around(results, "removes_baseline")):
        raise UsageError("This run has no baseline to draw.")
    x, gross = axis_of(steps[0]).values, steps[0]["values"].values[0]
    floor, jumps = gross - steps[1]["values"].values[0], np.diff(gross)
    span = max(np.ptp(floor), 3 * np.std(jumps[np.abs(jumps) <= np.quantile(np.abs(jumps), 0.8)]), 1e-12)
    name = str(steps[0]["sample"].values[0])
    plot = by_signal(steps[0], [Curve(x, gross, label=name), Curve(x, floor, colour=FAIL, width=1.5, label="baseline")])
    for scale in plot.y:
        scale.limits = floor.min() - 0.2 * span, min(floor.max() + 2 * span, gross.max() + 0.1 * span)
        scale.switchable = False
    return plot


def spectrum(results: xr.DataTree, *, sample: object = None) -> Plot:
    """A sample's own spectrum or trace over the usual one: by default, the worst sample's."""
    return one_of(results, over_usual(results, needed_traces(results)), sample, "spectra")


def line_fit(results: xr.DataTree, *, sample: object = None) -> Plot:
    """A spectrum with the lines that were fitted to it, and the residual."""
    return one_of(results, line_fits(needed_traces(results)), sample, "line fits")


def alignment(results: xr.DataTree, *, sample: object = None) -> Plot:
    """Some runs before and after alignment, over the stretch that it changes most."""
    return one_of(results, alignments(needed_traces(results)), sample, "alignments")


def needed_traces(results: xr.DataTree) -> Traces:
    if not (traces := Traces.of(results)):
        raise UsageError("This run is of a table, and has no spectra to draw.")
    return traces


def one_of(results: xr.DataTree, plots: dict[int, Plot], sample: object, what: str) -> Plot:
    if not plots:
        raise UsageError(f"This run has no {what} to draw.")
    if sample is None:
        return plots.get(row_of_most_interest(results)) or next(iter(plots.values()))
    if (row := row_named(results, sample)) not in plots:
        raise UsageError(
            f"The results keep the {what} of {len(plots)} samples, but not of '{sample}'. Apply the model to it."
        )
    return plots[row]


def by_signal(step: xr.Dataset, curves: list[Curve], title: str = "") -> Plot:
    """Curves over the whole axis of `step`, with a panel for each beam or detector."""
    axis = axis_of(step)
    signals = signals_of(axis)
    layers: list[Layer] = [
        replace(one, x=one.x[part], y=one.y[part], low=None if one.low is None else one.low[part], panel=panel)
        for panel, (_, part) in enumerate(signals)
        for one in curves
    ]
    scales = [replace(signal_scale(step, signal), switchable=axis.name != "time") for signal, _ in signals]
    return Plot(axis_scale(axis), scales, layers, title=title)


def kept(traces: Traces) -> list[tuple[int, int, str]]:
    """Each trace's place, its sample's row, and its name."""
    return [(place, row, traces.names[place]) for place, row in enumerate(traces.rows.tolist()) if row >= 0]


def over_usual(results: xr.DataTree, traces: Traces) -> dict[int, Plot]:
    saved, classes, x = usual_traces(results, traces), usual_class(results), traces.axis.values
    usual: dict[str, list[Curve]] = {}
    if saved is not None:
        for kind, levels in zip(saved["kind"].values, saved["values"].values, strict=True):
            grid = axis_of(saved).values  # a model of format 1 kept only every so many points
            if len(grid) != len(x) and "signal" in traces.axis.coords:
                continue
            low, middle, high = levels if len(grid) == len(x) else (np.interp(x, grid, one) for one in levels)
            band = Curve(x, high, low=low, colour=BAND, label="5 to 95 %")
            usual[kind] = [band, Curve(x, middle, colour="#6f7b85", label=f"usual {kind}".strip())]
    plots, values = {}, traces.corrected["values"].values
    for place, row, name in kept(traces):
        own = Curve(x, values[place], colour=FAIL, label=name, warp=traces.warp(place))
        others = usual.get(classes[row]) or usual.get("", [])
        plots[row] = by_signal(traces.corrected, [*others, own], name)
        if others and traces.axis.name != "time" and len(plots[row].y) == 1:
            plots[row].y = [replace(plots[row].y[0], share=1.6), Scale("Difference")]
            plots[row].layers.append(replace(own, y=own.y - others[-1].y, panel=1))
        _cut_solvent(plots[row], own.y, traces.ceiling)
    return plots


def as_read(traces: Traces) -> dict[int, Plot]:
    x, values = axis_of(traces.read).values, traces.read["values"].values
    return {row: by_signal(traces.read, [Curve(x, values[place])], name) for place, row, name in kept(traces)}


def line_fits(traces: Traces) -> dict[int, Plot]:
    """With two panels for each beam."""
    fit = traces.corrected
    if "fit_model" not in fit:
        return {}
    plots = {row: Plot(axis_scale(traces.axis), [], [], title=name) for _, row, name in kept(traces)}
    for signal, _ in signals_of(traces.axis):
        own = {dim: fit[f"{dim}_signal"].values == signal for dim in ("fit_energy", "fitted_line") if signal}
        _add_fits(plots, traces, fit.isel(own), signal)
    return plots


def _add_fits(plots: dict[int, Plot], traces: Traces, fit: xr.Dataset, signal: str) -> None:
    x, measured, models, noise = (fit[f"fit_{key}"].values for key in ("energy", "measured", "model", "deviation"))
    residuals = (measured - models) / np.where(noise > 0, noise, np.nan)
    energies, lines = fit["line_energy"].values, fit["line_name"].values
    inside = (energies > x[0]) & (energies < x[-1])
    energies, lines, channels = energies[inside], lines[inside], np.searchsorted(x, energies[inside])
    up = replace(signal_scale(fit, signal), share=3, log=True, switchable=True)
    for place, row, _ in kept(traces):
        heights, panel = np.fmax(models[place], measured[place])[channels], len(plots[row].y)
        order, top = np.argsort(-heights), float(measured[place].max())
        plots[row].y += [replace(up, limits=(top / 1e4, 8 * top) if top > 0 else (0.1, 10)), Scale("Residual (σ)")]
        plots[row].layers += [
            Curve(x, measured[place], colour=INK, label="measured", panel=panel),
            Curve(x, models[place], colour=FAIL, label="fitted", width=1.3, panel=panel),
            Labels(energies[order], heights[order], list(lines[order]), upright=True, panel=panel),
            Curve(x, residuals[place], colour=BLUE, panel=panel + 1),
            *(Rule(at, colour=GREY, dashed=True, panel=panel + 1) for at in (-3, 3)),
        ]


def alignments(traces: Traces) -> dict[int, Plot]:
    """Each run in black, among a few others."""
    if traces.warps is None:
        return {}
    x, runs, values = traces.axis.values, kept(traces), traces.corrected["values"].values
    examples = runs[:: (len(runs) - 1) // ALIGNED_EXAMPLES + 1]
    places = [place for place, _, _ in examples]
    before, after = (np.minimum(part, traces.ceiling) for part in (values[places], traces.aligned(places)))
    window = _most_changed(before, after)
    low, high = float(before[:, window].min()), float(before[:, window].max())
    margin, unit = 0.05 * (high - low) or 1, traces.corrected.attrs["units"]
    across = replace(axis_scale(traces.axis), limits=(x[window][0], x[window][-1]))
    scales = [
        Scale(f"{word} ({unit})" if unit else word, limits=(low - margin, high + margin))
        for word in ("Before", "After")
    ]

    def curves(place: int, row: int, name: str, colour: str, width: float = 1) -> list[Layer]:
        observed = Curve(x, values[place], colour=colour, label=name, row=row, width=width)
        return [observed, replace(observed, panel=1, warp=traces.warp(place))]

    others = {run[1]: curves(*run, colour_of(number)) for number, run in enumerate(examples)}
    plots = {}
    for place, row, name in runs:
        layers = [curve for other, pair in others.items() if other != row for curve in pair]
        plots[row] = Plot(across, scales, layers + curves(place, row, name, INK, 1.6))
    return plots


def _most_changed(before: Array, after: Array) -> slice:
    """By the roots of the signal, so that a solvent does not decide alone."""
    before, after = (np.sqrt(np.abs(values - np.median(values))) for values in (before, after))
    gain, reach = before.var(axis=0) - after.var(axis=0), max(before.shape[1] // 24, 2)
    sums = np.cumsum(gain, dtype=float)
    centre = int(np.argmax(sums[reach:] - sums[:-reach])) + reach // 2
    return slice(max(centre - reach, 0), centre + reach)

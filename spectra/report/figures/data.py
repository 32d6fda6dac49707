"""Figures of the data and their preprocessing."""

from itertools import pairwise, takewhile

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from spectra.core.errors import UsageError, suggestion
from spectra.core.labelled import axis_of
from spectra.preprocessing import STAGES
from spectra.report.figures.drawing import (
    COLOURS,
    FAIL,
    curves,
    figure,
    grouped_points,
    heat_map,
    name_points,
    plain,
    side_legend,
)
from spectra.report.tables import grouping


def spectral_steps(results: xr.DataTree) -> list[xr.Dataset]:
    return [step for step in _steps(results) if axis_of(step).is_spectral]


def unscaled_steps(results: xr.DataTree) -> list[xr.Dataset]:
    return list(takewhile(lambda step: not _has(step, "rescales"), spectral_steps(results)))


def around(results: xr.DataTree, mark: str) -> tuple[xr.Dataset, xr.Dataset] | None:
    """The examples before and after the first stage that has this trait, or that left this variable to draw."""
    return next((pair for pair in pairwise(_steps(results)) if mark in pair[1] or _has(pair[1], mark)), None)


def _steps(results: xr.DataTree) -> list[xr.Dataset]:
    return [step.dataset for step in results.children["preview"].children.values()]


def _has(step: xr.Dataset, trait: str) -> bool:
    return step.attrs["stage"] in STAGES and getattr(STAGES.find(step.attrs["stage"]), trait, False)


def _needed(results: xr.DataTree, mark: str, what: str) -> tuple[xr.Dataset, xr.Dataset]:
    if not (pair := around(results, mark)):
        raise UsageError(f"This run has no {what} to draw.")
    return pair


def _signal_title(step: xr.Dataset) -> str:
    return f"Signal ({plain(step.attrs['units'])})" if step.attrs["units"] else "Signal"


@figure
def spectra(results: xr.DataTree, ax: Axes, *, processed: bool = False) -> None:
    """Example spectra as read, or `processed` up to any scaling."""
    steps = unscaled_steps(results)
    if not steps:
        raise UsageError("This run is of a table, and has no spectra to draw.")
    step = steps[-1 if processed else 0]
    curves(ax, axis_of(step), step["values"].values)
    ax.set_ylabel(_signal_title(step))


@figure
def baseline(results: xr.DataTree, ax: Axes) -> None:
    """One spectrum and the baseline found under it."""
    before, after = _needed(results, "removes_baseline", "baseline")
    gross, floor = before["values"].values[0], before["values"].values[0] - after["values"].values[0]
    curves(ax, axis_of(before), gross)
    curves(ax, axis_of(before), floor, color=FAIL, linewidth=1.3)
    span = max(
        np.ptp(floor),
        3 * np.std(np.diff(gross)[np.abs(np.diff(gross)) <= np.quantile(np.abs(np.diff(gross)), 0.8)]),
        1e-12,
    )
    ax.set(
        ylim=(floor.min() - 0.2 * span, min(floor.max() + 2 * span, gross.max() + 0.1 * span)),
        ylabel=_signal_title(before),
    )


@figure
def alignment(results: xr.DataTree, ax: Axes) -> None:
    """The stretch that alignment changes most: before above, after below."""
    before, after = _needed(results, "moves_peaks", "alignment")
    gain = before["values"].values.var(axis=0) - after["values"].values.var(axis=0)
    reach = max(len(gain) // 24, 2)
    centre = int(np.argmax(np.convolve(gain, np.ones(reach), "same")))
    window = slice(max(centre - reach, 0), centre + reach)
    step = 1.1 * np.ptp(before["values"].values[:, window])
    for group, lift, word in [(before, step, "before"), (after, 0, "after")]:
        curves(ax, axis_of(group)[window], group["values"].values[:, window] + lift)
        ax.text(0.01, 0.95 if lift else 0.45, word, transform=ax.transAxes)
    ax.set_ylabel(f"{_signal_title(before)}, offset")


@figure
def peaks(results: xr.DataTree, ax: Axes) -> None:
    """One run, with the integrated peaks shaded."""
    trace, table = _needed(results, "outline", "integrated peaks")
    x, y = axis_of(trace).values, trace["values"].values[0]
    curves(ax, axis_of(trace), y, color="#333333", linewidth=0.6)
    tops = []
    for place, (start, end, first, last) in enumerate(table["outline"].values):
        inside = slice(max(np.searchsorted(x, start) - 1, 0), np.searchsorted(x, end) + 1)
        ax.fill([start, *x[inside], end], [first, *y[inside], last], color=COLOURS[place % 6], alpha=0.6, linewidth=0)
        tops.append((x[inside][y[inside].argmax()], y[inside].max()))
    order = np.argsort([-top for _, top in tops])[:25]
    low, high = np.quantile(y, 0.01), max(top for _, top in tops)
    ax.set(ylim=(low - 0.03 * (high - low), high + 0.1 * (high - low)), ylabel=_signal_title(trace))
    name_points(ax, np.array(tops)[order], table["variable"].values[order])


@figure
def correlation(results: xr.DataTree, ax: Axes) -> None:
    """The correlation matrix of a table."""
    pca = results["pca"].dataset
    heat_map(ax, pca["correlation"].values, pca["variable"].values, pca["variable"].values, "Correlation", signed=True)


@figure
def pair(results: xr.DataTree, ax: Axes, *, x: str | None = None, y: str | None = None, by: str | None = None) -> None:
    """One variable against another, with group ellipses: by default, those that lead the first two components."""
    table, loadings = results["table"].dataset, np.abs(results["pca"].dataset["loadings"].values)
    names = list(table["variable"].values)
    for name in {x, y} - {None, *names}:
        raise UsageError(f"There is no variable '{name}'. {suggestion(name, names)}")
    first = names.index(x) if x else int(loadings[0].argmax())
    second = (
        names.index(y)
        if y
        else next(place for place in np.argsort(-loadings[min(1, len(loadings) - 1)]) if place != first)
    )
    groups = grouping(results, by)
    grouped_points(ax, table["values"].values[:, [first, second]], groups)
    ax.locator_params(axis="x", nbins=5)
    units = table["unit"].values if "unit" in table else [""] * len(names)
    for place, label in [(first, "xlabel"), (second, "ylabel")]:
        unit = units[place] or table.attrs["units"]
        ax.set(**{label: plain(f"{names[place]} ({unit})" if unit else names[place], 44)})
    side_legend(ax, groups[0] if groups else "")

"""Figures of the data and their preprocessing."""

import numpy as np
from matplotlib.axes import Axes

from spectra.core.errors import UsageError, suggestion
from spectra.core.group import Group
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

BASELINES = ("snip", "asls", "arpls", "airpls")


def spectral_steps(results: Group) -> list[Group]:
    return [step for step in results.children["preview"].children.values() if step.axis.is_spectral]


def around(results: Group, stages: tuple[str, ...]) -> tuple[Group, Group] | None:
    """The examples before and after the first of these stages."""
    steps = list(results.children["preview"].children.values())
    return next(((steps[place - 1], step) for place, step in enumerate(steps) if step.attrs["stage"] in stages), None)


def _needed(results: Group, stages: tuple[str, ...]) -> tuple[Group, Group]:
    if not (pair := around(results, stages)):
        raise UsageError(f"This run has no {' or '.join(stages)} stage to draw.")
    return pair


def _signal_title(step: Group) -> str:
    return f"Signal ({plain(step.attrs['units'])})" if step.attrs["units"] else "Signal"


@figure
def spectra(results: Group, ax: Axes, *, processed: bool = False) -> None:
    """Example spectra as read, or `processed` up to any scaling."""
    steps = [step for step in spectral_steps(results) if step.attrs["stage"] not in ("scale", "block_weight")]
    if not steps:
        raise UsageError("This run is of a table, and has no spectra to draw.")
    step = steps[-1 if processed else 0]
    curves(ax, step.axis, step["values"])
    ax.set_ylabel(_signal_title(step))


@figure
def baseline(results: Group, ax: Axes) -> None:
    """One spectrum and the baseline found under it."""
    before, after = _needed(results, BASELINES)
    gross, floor = before["values"][0], before["values"][0] - after["values"][0]
    curves(ax, before.axis, gross)
    curves(ax, before.axis, floor, color=FAIL, linewidth=1.3)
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
def alignment(results: Group, ax: Axes) -> None:
    """The stretch that alignment changes most: before above, after below."""
    before, after = _needed(results, ("align",))
    gain = before["values"].var(axis=0) - after["values"].var(axis=0)
    reach = max(len(gain) // 24, 2)
    centre = int(np.argmax(np.convolve(gain, np.ones(reach), "same")))
    window = slice(max(centre - reach, 0), centre + reach)
    step = 1.1 * np.ptp(before["values"][:, window])
    for group, lift, word in [(before, step, "before"), (after, 0, "after")]:
        curves(ax, group.axis[window], group["values"][:, window] + lift)
        ax.text(0.01, 0.95 if lift else 0.45, word, transform=ax.transAxes)
    ax.set_ylabel(f"{_signal_title(before)}, offset")


@figure
def peaks(results: Group, ax: Axes) -> None:
    """One run, with the integrated peaks shaded."""
    trace, table = _needed(results, ("peaks",))
    x, y = trace.axis.values, trace["values"][0]
    curves(ax, trace.axis, y, color="#333333", linewidth=0.6)
    tops = []
    for place, (start, end, first, last) in enumerate(table["outline"]):
        inside = slice(max(np.searchsorted(x, start) - 1, 0), np.searchsorted(x, end) + 1)
        ax.fill([start, *x[inside], end], [first, *y[inside], last], color=COLOURS[place % 6], alpha=0.6, linewidth=0)
        tops.append((x[inside][y[inside].argmax()], y[inside].max()))
    order = np.argsort([-top for _, top in tops])[:25]
    low, high = np.quantile(y, 0.01), max(top for _, top in tops)
    ax.set(ylim=(low - 0.03 * (high - low), high + 0.1 * (high - low)), ylabel=_signal_title(trace))
    name_points(ax, np.array(tops)[order], table["variable"][order])


@figure
def correlation(results: Group, ax: Axes) -> None:
    """The correlation matrix of a table."""
    pca = results.children["pca"]
    heat_map(ax, pca["correlation"], pca["variable"], pca["variable"], "Correlation", signed=True)


@figure
def pair(results: Group, ax: Axes, *, x: str | None = None, y: str | None = None, by: str | None = None) -> None:
    """One variable against another, with group ellipses: by default, those that lead the first two components."""
    table, loadings = results.children["table"], np.abs(results.children["pca"]["loadings"])
    names = list(table["variable"])
    for name in {x, y} - {None, *names}:
        raise UsageError(f"There is no variable '{name}'. {suggestion(name, names)}")
    first = names.index(x) if x else int(loadings[0].argmax())
    second = (
        names.index(y)
        if y
        else next(place for place in np.argsort(-loadings[min(1, len(loadings) - 1)]) if place != first)
    )
    groups = grouping(results, by)
    grouped_points(ax, table["values"][:, [first, second]], groups)
    ax.locator_params(axis="x", nbins=5)
    units = table["unit"] if "unit" in table else [""] * len(names)
    for place, label in [(first, "xlabel"), (second, "ylabel")]:
        unit = units[place] or table.attrs["units"]
        ax.set(**{label: plain(f"{names[place]} ({unit})" if unit else names[place], 44)})
    side_legend(ax, groups[0] if groups else "")

"""Figures of the PCA."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.patches import Ellipse

from spectra.analyses.consistency import sortable
from spectra.core.arrays import Array, as_text, column, folded
from spectra.core.errors import DataError, UsageError
from spectra.core.labelled import axis_of, labels_of, reference_of
from spectra.decomposition.contributions import position_name, strongest
from spectra.report.abridging import pixels
from spectra.report.figures.drawing import (
    COLOURS,
    FAIL,
    GREY,
    MOST_POINTS,
    component_title,
    curves,
    density,
    figure,
    grouped_points,
    limit_lines,
    name_points,
    name_ticks,
    plain,
    points,
    side_legend,
)
from spectra.report.tables import grouping

MOST_MARKED = 150
MOST_NAMED = 8
SERIES = ("depth", "position", "date")


def _columns(pca: xr.Dataset, *numbers: int) -> list[int]:
    if not all(1 <= number <= len(pca["component"].values) for number in numbers):
        raise UsageError(f"The model has components 1 to {len(pca['component'].values)}, not {numbers}.")
    return [number - 1 for number in numbers]


def _mark_failures(ax: Axes, xy: Array, pca: xr.Dataset) -> None:
    rows = pca["worst_row"].values[pca["status"].values[pca["worst_row"].values] == "fail"][:MOST_MARKED]
    if len(rows):
        points(
            ax,
            xy[rows],
            "fail",
            markerfacecolor="none",
            markeredgecolor=FAIL,
            markeredgewidth=1,
            markersize=9 if len(xy) < MOST_POINTS else 4,
        )
        name_points(ax, xy[rows[:MOST_NAMED]], pca["sample"].values[rows[:MOST_NAMED]])


@figure
def scree(results: xr.DataTree, ax: Axes) -> None:
    """Each component's share of the variance, and their running total."""
    pca = results["pca"].dataset
    shares = 100 * pca["explained_variance_ratio"].values
    ax.bar(pca["component"].values, shares, color=COLOURS[0])
    ax.plot(
        pca["component"].values, np.cumsum(shares), "o-", color=COLOURS[1], markersize=4, label="together", gid="legend"
    )
    ax.set(
        xlabel="Component",
        ylabel="Share of the variance (%)",
        ylim=(0, 104),
        xticks=pca["component"].values[:: len(shares) // 14 + 1],
    )
    side_legend(ax)


@figure
def scores(results: xr.DataTree, ax: Axes, *, x: int = 1, y: int = 2, by: str | None = None) -> None:
    """Scores with 95 % ellipses. After `apply`, the new samples lie over the model's."""
    pca = results["pca"].dataset
    chosen = _columns(pca, x, y)
    xy, reference = (
        pca["scores"].values[:, chosen],
        results["reference"].dataset if "reference" in results.children else None,
    )
    groups = grouping(results, by, reference)
    grouped_points(ax, reference["scores"].values[:, chosen] if reference is not None else xy, groups)
    if reference is not None:
        points(
            ax,
            xy[:: len(xy) // MOST_POINTS + 1],
            "new",
            color="black",
            marker="*",
            markersize=9 if len(xy) < 200 else 3,
        )
    if not groups:
        ax.add_patch(Ellipse((0, 0), *2 * pca["ellipse"].values[0, chosen], fill=False, color=GREY, linestyle="--"))
    _mark_failures(ax, xy, pca)
    ax.set(xlabel=component_title(pca, x), ylabel=component_title(pca, y))
    side_legend(ax, groups[0] if groups else "")


@figure
def scores_3d(results: xr.DataTree, ax: Axes, *, by: str | None = None) -> None:
    """The first three components, each over its own range, seen from above one corner."""
    pca = results["pca"].dataset
    values = pca["scores"].values[:, _columns(pca, 1, 2, 3)]
    unit = (values - np.nanmin(values, axis=0)) / (np.nanmax(values, axis=0) - np.nanmin(values, axis=0) + 1e-300)
    view = np.array([[1, -0.22], [0.62, 0.38], [0, 0.9]])
    frame = np.array([[0, 0, 1], [0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 0], [0, 1, 0], [0, 1, 1]]) @ view
    ax.plot(*frame.T, color=GREY, linewidth=0.8)
    if len(unit) <= 150:
        stems = np.stack([unit @ view, unit * [1, 1, 0] @ view, np.full((len(unit), 2), np.nan)], axis=1)
        ax.plot(*stems.reshape(-1, 2).T, color="#cccccc", linewidth=0.5)
    groups = grouping(results, by)
    grouped_points(ax, unit @ view, groups, ellipses=False)
    for number, place, angle in [(1, (0.5, -0.08, 0), -8), (2, (1.08, 0.5, 0), 22), (3, (-0.06, 0, 0.5), 90)]:
        label = f"PC{number} ({pca['explained_variance_ratio'].values[number - 1]:.1%})"
        x, y = np.array(place) @ view
        ax.text(x, y - 0.05, label, rotation=angle, ha="center", va="center")
    ax.set_axis_off()
    side_legend(ax, groups[0] if groups else "")


@figure
def loadings(results: xr.DataTree, ax: Axes, *, components: tuple[int, ...] = (1, 2, 3)) -> None:
    """Loadings as spectra with their lines named, or for a table as a biplot."""
    pca = results["pca"].dataset
    axis, numbers = axis_of(pca), [number for number in components if number <= len(pca["component"].values)]
    if axis.is_table:
        _biplot(ax, pca, _columns(pca, *components[:2]))
        return
    tops, names = [], []
    for lane, number in enumerate(numbers):
        loading = pca["loadings"].values[number - 1]
        line = loading / np.abs(loading).max() - 2.2 * lane
        curves(ax, axis, line, color=COLOURS[lane])
        for place in strongest(np.abs(loading), axis, 5):
            name = position_name(axis, place).partition(" (")[0]
            tops.append((axis.values[place], line[place]))
            names.append(name)
    ax.set_yticks(-2.2 * np.arange(len(numbers)), [f"PC{number}" for number in numbers])
    ax.set_ylabel("Loading, each to its own scale")
    ax.margins(y=0.08)
    name_points(ax, np.array(tops), names)


def _biplot(ax: Axes, pca: xr.Dataset, chosen: list[int]) -> None:
    arrows, xy = pca["correlation_loadings"].values[chosen].T, pca["scores"].values[:MOST_POINTS, chosen]
    points(ax, 0.95 * xy / np.nanmax(np.abs(xy)), color="#bbbbbb", markersize=3, zorder=0)
    order = np.argsort(-np.hypot(*arrows.T))[:30]
    ax.quiver(
        *np.zeros((2, len(order))),
        *arrows[order].T,
        angles="xy",
        scale_units="xy",
        scale=1,
        width=0.003,
        color=COLOURS[0],
    )
    ax.set(
        xlim=(-1.15, 1.15),
        ylim=(-1.1, 1.1),
        xlabel=f"Correlation with PC{chosen[0] + 1}",
        ylabel=f"Correlation with PC{chosen[1] + 1}",
    )
    name_points(ax, arrows[order], [position_name(axis_of(pca), place) for place in order])


@figure
def influence(results: xr.DataTree, ax: Axes) -> None:
    """T² against Q, each as a multiple of the 95 % limit that applies to the sample."""
    pca, own = results["pca"].dataset, reference_of(results["samples"].dataset)
    xy = np.column_stack(
        [
            pca[name].values / np.where(own, pca[f"{name}_limit"].values[0], pca[f"{name}_limit_new"].values[0])
            for name in ("t2", "q")
        ]
    )
    shown = np.isfinite(xy).all(axis=1)
    if len(xy) > MOST_POINTS:
        density(ax, xy[shown & (xy < 3).all(axis=1)] if (xy < 3).all(axis=1).any() else xy[shown])
    else:
        for rows, label, marker, colour in [(own, "fitted on", "o", COLOURS[0]), (~own, "new", "s", COLOURS[2])]:
            if rows.any():
                points(ax, xy[rows], label, marker=marker, color=colour)
    suffix = "" if own.any() else "_new"
    for name in ("t2", "q"):
        limits = pca[f"{name}_limit{suffix}"].values
        limit_lines(
            ax, limits / limits[0] if np.isfinite(limits[0]) else limits, vertical=name == "t2", named=name == "q"
        )
    for scale, values in [(ax.set_xscale, xy[:, 0]), (ax.set_yscale, xy[:, 1])]:
        if values[shown].max(initial=0) > 20 and len(xy) <= MOST_POINTS:
            scale("symlog", linthresh=1)
    _mark_failures(ax, xy, pca)
    ax.set(
        xlabel="T² over its 95 % limit (distance within the model)", ylabel="Q over its 95 % limit (distance from it)"
    )
    side_legend(ax)


@figure
def contributions(results: xr.DataTree, ax: Axes, *, sample: object = None) -> None:
    """What makes a sample unusual: by default, the worst."""
    pca = results["pca"].dataset
    stored = list(as_text(pca["worst"].values))
    if sample is not None and str(sample) not in stored:
        raise UsageError(
            f"Contributions are stored for the worst {len(stored)} samples. For '{sample}', use spectra.contributions."
        )
    row, axis = 0 if sample is None else stored.index(str(sample)), axis_of(pca)
    by_q = pca["cause_of"].values[row] == "Q"
    values = pca["q_residual" if by_q else "t2_contribution"].values[row]
    title = "Residual (its square adds to Q)" if by_q else "Contribution to T²"
    if axis.is_table:
        places = np.sort(np.argsort(-np.abs(values))[:20])
        ax.barh(range(len(places)), values[places], color=COLOURS[0])
        name_ticks(ax, "y", [position_name(axis, place) for place in places])
        ax.invert_yaxis()
        ax.set_xlabel(title)
    else:
        curves(ax, axis, values)
        places = np.array(strongest(values**2 if by_q else values, axis, 3), int)
        ax.set_ylabel(title)
        name_points(
            ax, np.column_stack([axis.values[places], values[places]]), [position_name(axis, place) for place in places]
        )
    ax.set_title(plain(stored[row], 50), fontsize=10, loc="right")


@figure
def score_image(results: xr.DataTree, ax: Axes, *, component: int = 1) -> None:
    """A map's scores, folded back into an image."""
    pca, place = results["pca"].dataset, pixels(results["samples"].dataset)
    if not place:
        raise UsageError("This run is not of one map.")
    y, x, step = place
    image = np.full((y.max() // step + 1, x.max() // step + 1), np.nan)
    image[y // step, x // step] = pca["scores"].values[:, _columns(pca, component)[0]]
    extent = (-0.5, image.shape[1] * step - 0.5, image.shape[0] * step - 0.5, -0.5)
    ax.figure.colorbar(
        ax.imshow(image, cmap="cividis", extent=extent, interpolation="none"),
        ax=ax,
        label=component_title(pca, component),
    )
    ax.set(xlabel="x (pixel)", ylabel="y (pixel)")


def series_column(results: xr.DataTree) -> tuple[str, Array] | None:
    """A depth, position or date along which the samples lie."""
    coords = labels_of(results["samples"].dataset)
    for name in (name for start in SERIES for name in coords if folded(name).startswith(start)):
        try:
            values = _positions(coords, name)
        except (DataError, ValueError):
            continue
        if len(np.unique(values)) > 10 and (values.dtype.kind != "M" or np.ptp(values) > np.timedelta64(7, "D")):
            return name, values
    return None


def _positions(coords: dict[str, Array], name: str) -> Array:
    values = sortable(column(coords, name), name)
    return values.astype("datetime64[s]") if values.dtype == object else values


@figure
def score_series(results: xr.DataTree, ax: Axes, *, against: str | None = None) -> None:
    """The first components against depth or time."""
    pca = results["pca"].dataset
    found = (against, _positions(labels_of(results["samples"].dataset), against)) if against else series_column(results)
    if not found:
        raise UsageError("No column of depth, position or date was found. Name one with `against`.")
    name, values = found
    order = np.argsort(values)[:: len(values) // 1500 + 1]
    for place, colour in zip(range(len(pca["component"].values)), COLOURS[:2], strict=False):
        ax.plot(
            values[order],
            pca["scores"].values[order, place],
            "os"[place],
            markersize=(5 if len(order) < 200 else 2.5),
            color=colour,
            label=f"PC{place + 1}",
            gid="legend",
        )
    ax.set(xlabel=plain(name), ylabel="Score")
    ax.tick_params(axis="x", labelrotation=30 if values.dtype.kind == "M" else 0)
    side_legend(ax)

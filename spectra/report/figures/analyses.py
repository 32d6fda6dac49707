"""Figures of the analyses. Each takes the `name` of a result group, where a run has two of a kind."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from spectra.core.arrays import as_text
from spectra.core.errors import UsageError
from spectra.core.labelled import axis_of, reference_of
from spectra.report.figures.drawing import (
    COLOURS,
    FAIL,
    GREY,
    MOST_POINTS,
    WARNING,
    component_title,
    figure,
    grouped_points,
    heat_map,
    limit_lines,
    name_points,
    name_ticks,
    plain,
    points,
    side_legend,
)
from spectra.report.summary import analyses_of
from spectra.report.tables import grouping

MOST_LEAVES = 50
MOST_MEMBERSHIP_ROWS = 30


def _result(results: xr.DataTree, kind: str, name: str | None) -> xr.Dataset:
    for key, group in analyses_of(results).items():
        if group.attrs["analysis"] == kind and name in (None, key):
            return group
    raise UsageError(f"This run has no {kind} analysis{f' called {name}' if name else ''}.")


@figure
def confusion(results: xr.DataTree, ax: Axes, *, name: str | None = None) -> None:
    """The cross-validated confusion matrix."""
    result = _result(results, "classify", name)
    heat_map(
        ax,
        result["confusion"].values,
        result["class"].values,
        result["class"].values,
        "Samples",
        signed=False,
        form="{:d}",
    )
    ax.set(xlabel="Best class", ylabel="True class")


@figure
def memberships(results: xr.DataTree, ax: Axes, *, name: str | None = None) -> None:
    """How well the unknowns, or else the worst-fitting samples, fit each class."""
    result = _result(results, "classify", name)
    unknown = (
        ~result["cross_validated"].values
        if "cross_validated" in result
        else np.ones(len(result["sample"].values), bool)
    )
    worst = np.argsort(result["membership"].values.max(axis=1))[:15]
    rows = np.flatnonzero(unknown)[:MOST_MEMBERSHIP_ROWS] if unknown.any() else worst
    heat_map(
        ax,
        result["membership"].values[rows],
        result["sample"].values[rows],
        result["class"].values,
        "Membership probability",
        signed=False,
    )
    ax.set(xlabel="Class", ylabel="Unknown sample" if unknown.any() else "Worst-fitting sample")


@figure
def dendrogram(results: xr.DataTree, ax: Axes, *, name: str | None = None) -> None:
    """The last merges, and where they are cut. A number in brackets counts the leaves beneath."""
    from scipy.cluster import hierarchy

    result = _result(results, "cluster", name)
    merges, count = result["linkage"].values, result.attrs["clusters"]
    names = result["sample"].values[reference_of(results["samples"].dataset)]
    labels = as_text(names) if len(names) == len(merges) + 1 else None
    tree = hierarchy.dendrogram(merges, MOST_LEAVES, "lastp", labels=labels, no_plot=True)
    ax.plot((np.array(tree["icoord"]).T - 5) / 10, np.array(tree["dcoord"]).T, linewidth=1, color=COLOURS[0])
    if 1 < count <= len(merges):
        ax.axhline(
            merges[len(merges) - count : len(merges) - count + 2, 2].mean(), color=FAIL, linestyle="--", linewidth=1
        )
    name_ticks(ax, "x", tree["ivl"], MOST_LEAVES + 1)
    ax.set(ylabel=f"Height ({result.attrs['method']})", ylim=(0, None))


@figure
def clusters(results: xr.DataTree, ax: Axes, *, name: str | None = None) -> None:
    """The clusters on the first two components."""
    result, pca = _result(results, "cluster", name), results["pca"].dataset
    grouped_points(
        ax,
        pca["scores"].values[:, :2],
        ("cluster", as_text(np.arange(1, result["label"].values.max() + 1)), result["label"].values - 1),
    )
    ax.set(xlabel=component_title(pca, 1), ylabel=component_title(pca, 2))
    side_legend(ax, "cluster")


@figure
def factor_loadings(results: xr.DataTree, ax: Axes, *, name: str | None = None) -> None:
    """The pattern matrix, with variables sorted by their main factor."""
    result = _result(results, "factor", name)
    size = np.abs(result["loadings"].values)
    order = np.lexsort((-size.max(axis=1), size.argmax(axis=1)))
    heat_map(
        ax,
        result["loadings"].values[order],
        axis_of(result).values[order],
        result["factor"].values,
        "Loading",
        signed=True,
    )
    ax.set_xlabel("Factor")


def _plane(coordinates: np.ndarray) -> np.ndarray:
    return np.pad(coordinates[:, :2], [(0, 0), (0, max(2 - coordinates.shape[1], 0))])


@figure
def correspondence_map(results: xr.DataTree, ax: Axes, *, name: str | None = None) -> None:
    """Rows and columns in principal coordinates."""
    result = _result(results, "correspondence", name)
    rows, columns = (_plane(result[f"{side}_coordinates"].values)[:MOST_POINTS] for side in ("row", "column"))
    points(ax, rows, "rows", color=COLOURS[0])
    points(ax, columns, "columns", color=FAIL, marker="^")
    named = 25 if len(rows) <= 25 else 0
    name_points(
        ax, np.vstack([columns[:40], rows[:named]]), [*result["column"].values[:40], *result["row"].values[:named]]
    )
    shares = [*result["inertia_ratio"].values, 0]
    ax.set(xlabel=f"Axis 1 ({shares[0]:.1%} of inertia)", ylabel=f"Axis 2 ({shares[1]:.1%} of inertia)")
    side_legend(ax)


@figure
def mds_map(results: xr.DataTree, ax: Axes, *, name: str | None = None, by: str | None = None) -> None:
    """The first two dimensions of an MDS."""
    result, groups = _result(results, "mds", name), grouping(results, by)
    xy = _plane(result["coordinates"].values)
    grouped_points(ax, xy, groups)
    if len(xy) <= 40:
        name_points(ax, xy, result["sample"].values)
    ax.set(xlabel="Dimension 1", ylabel="Dimension 2")
    side_legend(ax, groups[0] if groups else "")


@figure
def shepard(results: xr.DataTree, ax: Axes, *, name: str | None = None) -> None:
    """Distances on the map against the dissimilarities, with their monotone fit."""
    result = _result(results, "mds", name)
    points(
        ax,
        np.column_stack([result["dissimilarity"].values, result["map_distance"].values])[
            :: len(result["disparity"].values) // 1500 + 1
        ],
        color=COLOURS[0],
        markersize=2.5,
    )
    ax.plot(result["dissimilarity"].values, np.sort(result["disparity"].values), color=FAIL)
    ax.set(xlabel="Dissimilarity", ylabel="Distance on the map")


@figure
def predicted(results: xr.DataTree, ax: Axes, *, name: str | None = None) -> None:
    """Cross-validated predictions against the measured response."""
    result = _result(results, "regress", name)
    grouped_points(
        ax,
        np.column_stack([result["measured"].values, result["predicted"].values])[result["cross_validated"].values],
        None,
    )
    ends = np.nanmin(result["measured"].values), np.nanmax(result["measured"].values)
    ax.plot(ends, ends, color=GREY, linewidth=1, zorder=0)
    ax.text(
        0.03,
        0.93,
        f"RMSECV {result['rmsecv'].values[result['kept'].values - 1]:.3g}, R² {result['r2'].values:.3f}",
        transform=ax.transAxes,
    )
    response = plain(result.attrs["response"])
    ax.set(xlabel=f"Measured {response}", ylabel=f"Predicted {response}")


@figure
def rmsecv(results: xr.DataTree, ax: Axes, *, name: str | None = None) -> None:
    """The cross-validated error for each count of components."""
    result = _result(results, "regress", name)
    ax.plot(result["components"].values, result["rmsecv"].values, "o-", color=COLOURS[0])
    ax.axvline(int(result["kept"].values), color=GREY, linestyle="--", label="kept", gid="legend")
    ax.set(
        xlabel="Components",
        ylabel=f"RMSECV of {plain(result.attrs['response'])}",
        ylim=(0, None),
        xticks=result["components"].values[:: len(result["components"].values) // 16 + 1],
    )
    side_legend(ax)


@figure
def control_chart(results: xr.DataTree, ax: Axes, *, statistic: str = "t2", name: str | None = None) -> None:
    """`t2` or `q` of the runs in order. After `apply`, the new runs follow the earlier ones."""
    if has_history := "history" in results.children:
        history = results["history"].dataset
        values, status, names, labels = (
            history[statistic].values,
            history["status"].values,
            history["name"].values,
            history["order"].values,
        )
        new, limits = history["origin"].values != "model", history[f"{statistic}_limit_new"].values
    else:
        chart = _result(results, "consistency", name)
        order = np.argsort(chart["position"].values)
        values, status, names = (
            chart[statistic].values[order],
            chart["status"].values[order],
            chart["sample"].values[order],
        )
        labels = as_text(chart["order"].values[order]) if chart.attrs.get("order") else np.full(len(order), "")
        new = ~chart["in_reference"].values[order]
        limits = chart[f"{statistic}_limit_new" if new.any() else f"{statistic}_limit"].values
    xy = np.column_stack([np.arange(len(values)), values])
    for state, colour, marker in [("ok", COLOURS[0], "o"), ("warning", WARNING, "^"), ("fail", FAIL, "X")]:
        own = xy[status == state]
        if len(own):
            largest = np.argsort(-own[:, 1])[:100]
            shown = np.union1d(np.arange(0, len(own), len(own) // 1000 + 1), largest)
            points(ax, own[shown], state, color=colour, marker=marker, markersize=5 if len(xy) < 400 else 2.5)
    limit_lines(ax, limits)
    if has_history and new.any():
        ax.axvline(np.argmax(new) - 0.5, color=GREY, linewidth=0.8, label="new runs", gid="legend")
    if np.nanmax(values, initial=0) > 10 * limits[1] > 0:
        ax.set_yscale("log")
        ax.set_ylim(bottom=limits[0] / 100)
    if labels.any():
        ticks = np.unique(np.linspace(0, len(values) - 1, 4).astype(int))
        ax.set_xticks(ticks, [plain(str(label)[:10]) for label in labels[ticks]])
    ax.set(xlabel="Run, in order", ylabel="Hotelling's T²" if statistic == "t2" else "Q residual")
    worst = np.argsort(-np.nan_to_num(values))[:6]
    worst = worst[values[worst] > limits[1]]
    name_points(ax, xy[worst], names[worst])
    side_legend(ax)

"""Plots of the analyses. Each takes the `name` of a result group, where a run has two of a kind."""

import numpy as np
import xarray as xr

from spectra.core.arrays import Array, as_text
from spectra.core.errors import UsageError, p_value
from spectra.core.labelled import axis_of, reference_of
from spectra.decomposition.contributions import position_name
from spectra.report.plots.groups import Cloud, point_size
from spectra.report.plots.naming import component_titles, named_scale, shortened
from spectra.report.plots.pca import heat_map
from spectra.report.plots.plot import FAIL, GREY, Bars, Curve, Labels, Layer, Plot, Points, Rule, Scale
from spectra.report.samples import names_of, rows_named
from spectra.report.summary import analyses_of

MOST_LEAVES, MOST_MEMBERSHIP_ROWS, MOST_DRIVERS = 50, 30, 20
MOST_POINTS = 3000


def result_of(results: xr.DataTree, kind: str, name: str | None) -> xr.Dataset:
    for key, group in analyses_of(results).items():
        if group.attrs["analysis"] == kind and name in (None, key):
            return group
    raise UsageError(f"This run has no {kind} analysis{f' called {name}' if name else ''}.")


def confusion(results: xr.DataTree, *, name: str | None = None) -> Plot:
    """The cross-validated confusion matrix."""
    result = result_of(results, "classify", name)
    rows, columns = (named_scale(title, result["class"].values) for title in ("True class", "Best class"))
    return heat_map(result["confusion"].values, rows, columns, "Samples", digits=0)


def memberships(results: xr.DataTree, *, name: str | None = None) -> Plot:
    """How well the unknowns, or else the worst-fitting samples, fit each class."""
    result = result_of(results, "classify", name)
    chances = result["membership"].values
    unknown = ~result["cross_validated"].values if "cross_validated" in result else np.ones(len(chances), bool)
    rows = np.flatnonzero(unknown)[:MOST_MEMBERSHIP_ROWS] if unknown.any() else np.argsort(chances.max(axis=1))[:15]
    title = "Unknown sample" if unknown.any() else "Worst-fitting sample"
    title += f" (the first {len(rows)})" * bool(unknown.sum() > len(rows))
    across = named_scale("Class", result["class"].values)
    plot = heat_map(chances[rows], named_scale(title, names_of(results)[rows]), across, "Membership")
    best_first = np.argsort(-chances[rows], axis=None, kind="stable")  # so that a sample's ring is on its best class
    places, classes = np.divmod(best_first, chances.shape[1])
    plot.layers.append(Points(classes, places, marker="none", rows=rows[places]))
    return plot


def dendrogram(results: xr.DataTree, *, name: str | None = None) -> Plot:
    """The last merges, and where they are cut. A number in brackets counts the leaves beneath."""
    from scipy.cluster import hierarchy

    result = result_of(results, "cluster", name)
    if "linkage" not in result:
        raise UsageError("These clusters were not made by merging, so there is no dendrogram.")
    merges, count = result["linkage"].values, result.attrs["clusters"]
    names = names_of(results)[reference_of(results["samples"].dataset)]
    labels = names if len(names) == len(merges) + 1 else None
    tree = hierarchy.dendrogram(merges, MOST_LEAVES, "lastp", labels=labels, no_plot=True)
    x, y = (np.pad(tree[key], [(0, 0), (0, 1)], constant_values=np.nan).ravel() for key in ("icoord", "dcoord"))
    layers: list[Layer] = [Curve((x - 5) / 10, y)]
    if labels is not None:
        rows = np.where(np.array(tree["leaves"]) <= len(merges), rows_named(results, np.array(tree["ivl"], object)), -1)
        layers.append(Points(np.flatnonzero(rows >= 0), np.zeros((rows >= 0).sum()), size=4, rows=rows[rows >= 0]))
    if 1 < count <= len(merges):
        layers.append(Rule(merges[len(merges) - count : len(merges) - count + 2, 2].mean(), colour=FAIL, dashed=True))
    return Plot(named_scale("", tree["ivl"], MOST_LEAVES), [Scale(f"Height ({result.attrs['method']})")], layers)


def clusters(results: xr.DataTree, *, name: str | None = None) -> Plot:
    """The clusters on the first two components."""
    labels, pca, cloud = result_of(results, "cluster", name)["label"].values, results["pca"].dataset, Cloud(results)
    x, y = _plane(pca["scores"].values).T
    across, up, *_ = map(Scale, [*component_titles(pca), ""])
    layers = cloud.grouped(x, y, np.arange(len(x)), np.where(labels > 0, labels, np.nan), numbered=True)
    return Plot(across, [up], layers, legend="cluster")


def factor_loadings(results: xr.DataTree, *, name: str | None = None) -> Plot:
    """The pattern matrix, with variables sorted by their main factor."""
    result = result_of(results, "factor", name)
    size = np.abs(result["loadings"].values)
    order = np.lexsort((-size.max(axis=1), size.argmax(axis=1)))
    rows, columns = named_scale("", axis_of(result).values[order]), named_scale("Factor", result["factor"].values)
    return heat_map(result["loadings"].values[order], rows, columns, "Loading", signed=True)


def _plane(coordinates: Array) -> Array:
    return np.pad(coordinates[:, :2], [(0, 0), (0, max(2 - coordinates.shape[1], 0))])


def correspondence_map(results: xr.DataTree, *, name: str | None = None) -> Plot:
    """Rows and columns in principal coordinates."""
    result = result_of(results, "correspondence", name)
    rows, columns = (_plane(result[f"{side}_coordinates"].values)[:MOST_POINTS] for side in ("row", "column"))
    row_names, column_names = (as_text(result[side].values[:MOST_POINTS]) for side in ("row", "column"))
    named = 25 if len(rows) <= 25 else 0
    x, y = np.vstack([columns[:40], rows[:named]]).T
    layers = [
        Points(
            *rows.T,
            label="rows",
            size=point_size(len(rows)),
            rows=rows_named(results, row_names),
            names=list(row_names),
        ),
        Points(*columns.T, label="columns", colour=FAIL, marker="triangle-up", names=list(column_names)),
        Labels(x, y, [*column_names[:40], *row_names[:named]]),
    ]
    shares = [*result["inertia_ratio"].values, 0]
    across, up = (Scale(f"Axis {place + 1} ({shares[place]:.1%} of inertia)") for place in range(2))
    return Plot(across, [up], layers)


def mds_map(results: xr.DataTree, *, name: str | None = None, by: str | None = None) -> Plot:
    """The first two dimensions of an MDS."""
    x, y = _plane(result_of(results, "mds", name)["coordinates"].values).T
    cloud = Cloud(results)
    by = cloud.usual_colouring() if by is None else by
    layers = cloud.layers(x, y, by, ellipses=bool(by))
    if len(x) <= 40:
        layers.append(Labels(x, y, list(names_of(results))))
    return Plot(Scale("Dimension 1"), [Scale("Dimension 2")], layers, legend=by)


def shepard(results: xr.DataTree, *, name: str | None = None) -> Plot:
    """Distances on the map against the dissimilarities, with their monotone fit."""
    result = result_of(results, "mds", name)
    x, y, fitted = (result[key].values for key in ("dissimilarity", "map_distance", "disparity"))
    some = slice(None, None, len(x) // 1500 + 1)
    layers = [Points(x[some], y[some], size=3.5), Curve(x[some], np.sort(fitted)[some], colour=FAIL, width=1.5)]
    return Plot(Scale("Dissimilarity"), [Scale("Distance on the map")], layers)


def predicted(results: xr.DataTree, *, name: str | None = None) -> Plot:
    """Cross-validated predictions against the measured response."""
    result = result_of(results, "regress", name)
    rows, response = np.flatnonzero(result["cross_validated"].values), result.attrs["response"]
    x, y = result["measured"].values[rows], result["predicted"].values[rows]
    ends = np.array([x.min(), x.max()])
    layers = [Curve(ends, ends, colour=GREY), Points(x, y, size=point_size(len(x)), rows=rows)]
    return Plot(Scale(f"Measured {response}"), [Scale(f"Predicted {response}")], layers)


def rmsecv(results: xr.DataTree, *, name: str | None = None) -> Plot:
    """The cross-validated error for each count of components."""
    result = result_of(results, "regress", name)
    x, y = result["components"].values, result["rmsecv"].values
    kept = Rule(float(result["kept"].values), upright=True, colour=GREY, dashed=True, label="kept")
    ticks = x[:: len(x) // 16 + 1]
    up = Scale(f"RMSECV of {result.attrs['response']}", limits=(0, 1.05 * np.nanmax(y)))
    return Plot(
        Scale("Components", ticks=(ticks, list(as_text(ticks)))), [up], [Curve(x, y, width=1.5), Points(x, y), kept]
    )


def effects(results: xr.DataTree, *, name: str | None = None) -> Plot:
    """The share of the variation that each term explains."""
    result = result_of(results, "effects", name)
    chances = result["p_value"].values
    names = [
        f"{term} ({p_value(chance)})" for term, chance in zip(shortened(result["term"].values), chances, strict=True)
    ]
    bars = Bars(names, 100 * result["share"].values, marked=chances < 0.05)
    return Plot(Scale("Share of the variation (%)"), [Scale()], [bars])


def effect_drivers(results: xr.DataTree, *, name: str | None = None) -> Plot:
    """The variables that the terms explain most of."""
    result = result_of(results, "effects", name)
    shares, axis = np.nan_to_num(result["variable_share"].values).T, axis_of(result)
    order = np.argsort(-shares.max(axis=1))[:MOST_DRIVERS]
    rows = named_scale("", [position_name(axis, place) for place in order])
    return heat_map(shares[order], rows, named_scale("Term", result["term"].values), "Share of its variation")

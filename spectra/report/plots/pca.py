"""Plots of the model itself."""

import numpy as np
import xarray as xr

from spectra.analyses.ordering import sortable
from spectra.core.arrays import Array, column, folded
from spectra.core.errors import DataError, UsageError
from spectra.core.labelled import axis_of, labels_of
from spectra.decomposition.contributions import position_name, strongest
from spectra.report.plots.groups import point_size
from spectra.report.plots.naming import axis_scale, named_scale, signals_of
from spectra.report.plots.planes import component_places
from spectra.report.plots.plot import COLOURS, MARKERS, Bars, Curve, Grid, Labels, Layer, Plot, Points, Scale, colour_of

SERIES = ("depth", "position", "date")
MOST_ARROWS = 30


def scree(results: xr.DataTree) -> Plot:
    """Each component's share of the variance, and their running total."""
    pca = results["pca"].dataset
    shares = 100 * pca["explained_variance_ratio"].values
    places, together = np.arange(len(shares)), np.cumsum(shares)
    layers = [
        Bars([str(number) for number in pca["component"].values], shares, upright=True),
        Curve(places, together, colour=COLOURS[1], width=1.5),
        Points(places, together, colour=COLOURS[1], label="together", size=6),
    ]
    return Plot(named_scale("Component", places + 1, 14), [Scale("Share of the variance (%)", limits=(0, 104))], layers)


def loadings(results: xr.DataTree, *, components: tuple[int, ...] = (1, 2, 3)) -> Plot:
    """Loadings as spectra with their lines named, or for a table as a biplot."""
    pca = results["pca"].dataset
    axis, numbers = axis_of(pca), [number for number in components if number <= pca.sizes["component"]]
    if axis.is_table:
        return _biplot(pca, component_places(pca, *components[:2]))
    layers: list[Layer] = []
    scales = []
    for panel, number in enumerate(numbers):
        loading = pca["loadings"].values[number - 1]
        layers += [
            Curve(
                axis.values[part],
                loading[part],
                colour=colour_of(place if signal else panel),
                panel=panel,
                label=signal * (not panel),
            )
            for place, (signal, part) in enumerate(signals_of(axis))
        ]
        places = strongest(np.abs(loading), axis, 5)
        names = [position_name(axis, place).partition(" (")[0] for place in places]
        layers.append(Labels(axis.values[places], loading[places], names, panel=panel))
        low, high = min(loading.min(), 0), loading.max()
        scales.append(Scale(f"PC{number}", limits=(low - 0.1 * (high - low), high + 0.3 * (high - low))))
    return Plot(axis_scale(axis), scales, layers)


def _biplot(pca: xr.Dataset, chosen: list[int]) -> Plot:
    arrows, xy = np.nan_to_num(pca["correlation_loadings"].values[chosen].T), pca["scores"].values[:, chosen]
    x, y = 0.95 * xy.T / (np.nanmax(np.abs(xy)) or 1)
    order = np.argsort(-np.hypot(*arrows.T))[:MOST_ARROWS]
    tips, names = arrows[order], [position_name(axis_of(pca), place) for place in order]
    rays = np.stack([0 * tips, tips, np.nan * tips], axis=1).reshape(-1, 2)
    layers = [
        Points(x, y, colour="#bbbbbb", size=min(point_size(len(x)), 5), rows=np.arange(len(x))),
        Curve(*rays.T),
        Points(*tips.T, marker="diamond", size=6, names=names),
        Labels(tips[:, 0], tips[:, 1], names),
    ]
    drawn = np.vstack([tips, np.column_stack([x, y])]).T
    across, up = (
        Scale(f"Correlation with PC{place + 1}", limits=(np.nanmin(side) - 0.15, np.nanmax(side) + 0.15))
        for place, side in zip(chosen, drawn, strict=True)
    )
    return Plot(across, [up], layers)


def correlation(results: xr.DataTree) -> Plot:
    """The correlations between the variables, among the samples that the model was fitted on."""
    pca = results["pca"].dataset
    if "correlation" not in pca:
        raise UsageError("This run has no table of variables to correlate.")
    names = pca["variable"].values
    return heat_map(
        pca["correlation"].values, named_scale("", names), named_scale("", names), "Correlation", signed=True
    )


def heat_map(values: Array, rows: Scale, columns: Scale, title: str, *, signed: bool = False, digits: int = 2) -> Plot:
    top = 1.0 if signed else max(float(np.nanmax(values, initial=0)), 0.05)
    written = digits if values.shape[0] <= 20 and values.shape[1] <= (10 if digits else 20) else None
    grid = Grid(values, -top * signed, top, palette="RdBu_r" if signed else "Blues", label=title, digits=written)
    return Plot(columns, [rows], [grid])


def series_column(results: xr.DataTree) -> tuple[str, Array] | None:
    """A depth, position or date along which the samples lie."""
    coords = labels_of(results["samples"].dataset)
    for name in (name for start in SERIES for name in coords if folded(name).startswith(start)):
        try:
            values = _positions(coords, name)
        except DataError, ValueError:
            continue
        if len(np.unique(values)) > 10 and (values.dtype.kind != "M" or np.ptp(values) > np.timedelta64(7, "D")):
            return name, values
    return None


def _positions(coords: dict[str, Array], name: str) -> Array:
    values = sortable(column(coords, name), name)
    return values.astype("datetime64[s]") if values.dtype == object else values


def score_series(results: xr.DataTree, *, against: str | None = None) -> Plot:
    """The first components against depth or time."""
    found = (against, _positions(labels_of(results["samples"].dataset), against)) if against else series_column(results)
    if not found:
        raise UsageError("No column of depth, position or date was found. Name one with `against`.")
    name, values = found
    scale = Scale(name)
    if values.dtype.kind == "M":
        values = np.where(np.isnat(values), np.nan, values.astype(float))
        ticks = np.linspace(np.nanmin(values), np.nanmax(values), 4)
        scale.ticks = ticks, list(np.datetime_as_string(ticks.astype("datetime64[s]"), "D"))
    rows, size = np.arange(len(values)), point_size(len(values))
    layers: list[Layer] = [
        Points(values, part, colour=COLOURS[place], marker=MARKERS[place], size=size, rows=rows, panel=place)
        for place, part in enumerate(results["pca"].dataset["scores"].values[:, :2].T)
    ]
    return Plot(scale, [Scale(f"PC{place + 1} score") for place in range(len(layers))], layers)

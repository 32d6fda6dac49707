"""Plots of the verdicts. All draw on the one result whose statuses count, as the summary does."""

import numpy as np
import xarray as xr

from spectra.core.arrays import Array, as_text
from spectra.core.errors import UsageError
from spectra.report.plots.groups import MOST_NAMED, STATUS_STYLES, point_size
from spectra.report.plots.plot import FAIL, GREY, WARNING, Curve, Labels, Layer, Plot, Points, Rule, Scale
from spectra.report.samples import STATISTICS, is_judged_within_classes, names_of, rows_named, statistic_and_limits
from spectra.report.summary import analyses_of, flagged_rows, verdicts

LIMITS = (("95 % limit", WARNING, True), ("99 % limit", FAIL, False))
LEVELS = {"ok": 0, "warning": 1, "fail": 2}
MOST_CHARTED, MOST_FAILURES_NAMED = 20_000, 30
LEAST_MEMBERSHIP = 1e-6


def influence(results: xr.DataTree) -> Plot:
    """T² against Q, each as a multiple of the 99 % limit that applies to the sample."""
    judged = verdicts(results)
    layers: list[Layer] = []
    ratios, limits, scales = {}, {}, {}
    for name, title in STATISTICS.items():
        values, own = statistic_and_limits(results, judged, name)
        usable = np.isfinite(own[:, 1]) & (own[:, 1] > 0)
        unit = np.where(usable, own[:, 1], 1)
        ratios[name], limits[name] = values / unit, own / unit[:, None]
        log = bool(np.nanmax(ratios[name], initial=0) > 10)
        ratios[name] = np.maximum(ratios[name], 0.01 * log)
        scales[name] = Scale(f"{title} over its 99 % limit" if usable.any() else title, log=log)
        # Fitted and new samples have limits of their own, and a line is drawn only where it holds for all.
        for (label, colour, dashed), level in zip(LIMITS, limits[name].T, strict=True):
            if usable.all() and np.allclose(level, level[0]):
                label *= name == "q"
                layers.append(Rule(level[0], upright=name == "t2", label=label, colour=colour, dashed=dashed))
    past = np.fmax(*(_level(ratios[name], limits[name]) for name in STATISTICS))
    rows, status = np.arange(len(past)), judged["status"].values
    layers += _by_status(ratios["t2"], ratios["q"], rows, _kinds(status, past, past, ""))
    return Plot(scales["t2"], [scales["q"]], [*layers, _failures_named(results, ratios["t2"], ratios["q"])])


def class_fit(results: xr.DataTree) -> Plot:
    """Where samples are judged within their class: the chance that a member would lie as far out."""
    judged = verdicts(results)
    if not is_judged_within_classes(results):
        raise UsageError("This run judges its samples by T² and Q, not within classes. Draw `influence`.")
    chance, status = np.maximum(judged["membership"].values, LEAST_MEMBERSHIP), judged["status"].values
    rows, past = np.arange(len(chance)), (chance < 0.05).astype(int) + (chance < 0.01)
    layers: list[Layer] = [
        Rule(at, label=label, colour=colour, dashed=dashed)
        for at, (label, colour, dashed) in zip((0.05, 0.01), LIMITS, strict=True)
    ]
    layers += _by_status(rows + 1, chance, rows, _kinds(status, past, past, ""))
    layers.append(_failures_named(results, rows + 1, chance))
    return Plot(Scale("Sample, in order"), [Scale("Fit to its class (tail probability)", log=True)], layers)


def control_chart(results: xr.DataTree, *, statistic: str = "t2", name: str | None = None) -> Plot:
    """`t2` or `q` of the runs in order, each under its own limits. After `apply`, new runs follow the earlier ones."""
    if statistic not in STATISTICS:
        raise UsageError(f"The statistic is t2 or q, not '{statistic}'.")
    runs = _history(results) if "history" in results.children else _runs(results, name)
    x, status, names = runs["position"] + 1, runs["status"], runs["name"]
    levels = {key: _level(runs[key], runs[f"{key}_limits"]) for key in STATISTICS}
    [other] = set(STATISTICS) - {statistic}
    kinds = _kinds(status, levels[statistic], levels[other], STATISTICS[other])
    values, limits = (
        runs[statistic],
        np.where(np.isfinite(runs[f"{statistic}_limits"]), runs[f"{statistic}_limits"], np.nan),
    )
    lowest, highest = np.nanmin(limits, initial=np.inf), np.nanmax(limits, initial=0)
    log = bool(np.nanmax(values, initial=0) > 10 * highest > 0)
    y = np.fmax(values, lowest / 100 if log else 0)  # a run without a value lies on the floor
    edges = np.column_stack([x - 0.5, x + 0.5]).ravel()
    layers: list[Layer] = [
        Curve(edges, np.repeat(level, 2), label=label, colour=colour, dashed=dashed)
        for level, (label, colour, dashed) in zip(limits.T, LIMITS, strict=True)
        if np.isfinite(level).any()
    ]
    if (of_model := runs.get("of_model")) is not None:
        kinds[of_model] = "the model's runs"
    layers += _by_status(x, y, runs["row"], kinds, names)
    failed = np.flatnonzero((status == "fail") & (kinds != "the model's runs"))
    failed = failed[np.lexsort((-y[failed], kinds[failed] != "fail on an alert"))][:MOST_FAILURES_NAMED]
    layers.append(Labels(x[failed], y[failed], list(names[failed])))
    across = Scale("Run, in order")
    if runs["order"].any():
        ticks = np.unique(np.linspace(0, len(x) - 1, 4).astype(int))
        across.ticks = x[ticks], [label.partition("T")[0] for label in runs["order"][ticks]]
    return Plot(across, [Scale("Hotelling's T²" if statistic == "t2" else "Q residual", log=log)], layers)


def _runs(results: xr.DataTree, name: str | None) -> dict[str, Array]:
    charts = [group for key, group in analyses_of(results).items() if "position" in group and name in (None, key)]
    if not charts:
        raise UsageError(f"This run has no consistency analysis{f' called {name}' if name else ''}.")
    chart = charts[0]
    order = np.argsort(chart["position"].values)
    runs = {"row": np.arange(len(order)), "name": names_of(results)}
    runs |= {key: chart[key].values for key in ("position", "status")}
    runs["order"] = as_text(chart["order"].values) if chart.attrs.get("order") else np.full(len(order), "", object)
    for key in STATISTICS:
        runs[key], runs[f"{key}_limits"] = statistic_and_limits(results, chart, key)
    return {key: values[order] for key, values in runs.items()}


def _history(results: xr.DataTree) -> dict[str, Array]:
    """The model's own runs had other limits, so none are drawn over them."""
    history = results["history"].dataset
    runs = {key: history[key].values[-MOST_CHARTED:] for key in ("name", "order", "status", "origin", *STATISTICS)}
    runs["position"] = np.arange(history.sizes["run"])[-MOST_CHARTED:]
    runs["row"] = np.where(runs["origin"] == "new", rows_named(results, runs["name"]), -1)
    runs["of_model"] = runs["origin"] == "model"
    for key in STATISTICS:
        runs[f"{key}_limits"] = np.where(runs["of_model"][:, None], np.nan, history[f"{key}_limit_new"].values)
    return runs


def _level(values: Array, limits: Array) -> Array:
    return np.asarray((values[:, None] > limits).sum(axis=1))


def _kinds(status: Array, here: Array, elsewhere: Array, other: str) -> Array:
    """The status, and where it comes from if this plot does not show that."""
    level, kinds = np.array([LEVELS.get(word, 0) for word in status]), status.copy()
    kinds[(level > here) & (level <= elsewhere)] += f" on {other}"
    kinds[(level > here) & (level > elsewhere)] += " on an alert"
    return kinds


def _by_status(x: Array, y: Array, rows: Array, kinds: Array, names: Array | None = None) -> list[Layer]:
    layers: list[Layer] = []
    for kind in sorted(set(kinds), key=lambda kind: (LEVELS.get(kind.partition(" ")[0], -1), kind)):
        own, word = kinds == kind, kind.partition(" ")[0]
        colour, marker = STATUS_STYLES.get(word, (GREY, "circle"))
        marker = "star" if kind.endswith("alert") else "ring" if " on " in kind else marker
        size = point_size(len(x)) * (1.6 if marker == "star" else 1)
        named = None if names is None or (rows[own] >= 0).all() else list(names[own])
        layers.append(
            Points(x[own], y[own], label=kind, colour=colour, marker=marker, size=size, rows=rows[own], names=named)
        )
    return layers


def _failures_named(results: xr.DataTree, x: Array, y: Array) -> Labels:
    rows = flagged_rows(results)
    rows = rows[verdicts(results)["status"].values[rows] == "fail"][:MOST_NAMED]
    return Labels(x[rows], y[rows], list(names_of(results)[rows]))

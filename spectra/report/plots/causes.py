"""Plots of how one sample differs from the usual."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from spectra.core.arrays import Array, texts
from spectra.core.errors import UsageError
from spectra.core.labelled import axis_of, flags_of
from spectra.decomposition.contributions import position_name, strongest
from spectra.preprocessing import STAGES
from spectra.preprocessing.stage import Weighting
from spectra.report.plots.naming import axis_scale, shortened, signals_of
from spectra.report.plots.plot import FAIL, GREY, Bars, Curve, Labels, Layer, Plot, Rule, Scale, colour_of
from spectra.report.samples import (
    class_result,
    is_judged_within_classes,
    names_of,
    row_named,
    row_of_most_interest,
    shown_variables,
    typical,
    usual_class,
)
from spectra.report.summary import reasons, verdicts

MOST_BARS, MOST_VARIABLES = 14, 2000


def contributions(results: xr.DataTree, *, sample: object = None) -> Plot:
    """What makes a sample unusual: by default, the worst.

    For spectra, its contributions to Q or T². For a flagged row of a table, what correcting each variable would
    remove, since contributions smear a fault over the variables that correlate with it. For any other row, how far
    each variable lies from its usual value.
    """
    row = row_of_most_interest(results) if sample is None else row_named(results, sample)
    if "table" in results.children:
        return corrections(results).get(row) or one_row(deviations(results), row, names_of(results)[row])
    plots = contribution_plots(results, results["pca"].dataset)
    if sample is not None and row not in plots:
        raise UsageError(
            f"Contributions are stored for the worst {len(plots)} samples. For '{sample}', use spectra.contributions."
        )
    return plots.get(row) or next(iter(plots.values()))


def contribution_plots(results: xr.DataTree, judged: xr.Dataset, *, flagged_only: bool = False) -> dict[int, Plot]:
    axis, names, plots = axis_of(results["pca"].dataset), names_of(results), {}
    rows, causes, kinds = (judged[key].values for key in ("worst_row", "cause", "cause_of"))
    for place, (row, cause) in enumerate(zip(rows.tolist(), causes, strict=True)):
        if flagged_only and not cause:
            continue
        by_q = kinds[place] == "Q"
        values = judged.variables["q_residual" if by_q else "t2_contribution"].values[place]
        layers: list[Layer] = [
            Curve(axis.values[part], values[part], colour=colour_of(number), label=signal)
            for number, (signal, part) in enumerate(signals_of(axis))
        ]
        tops = strongest(values**2 if by_q else values, axis, 3)
        words = [_as_in_cause(position_name(axis, top), cause) for top in tops]
        layers.append(Labels(axis.values[tops], values[tops], words))
        up = Scale("Residual, in Q" if by_q else "Contribution to T²")
        plots[row] = Plot(axis_scale(axis), [up], layers, title=names[row])
    return plots


def _as_in_cause(name: str, cause: str) -> str:
    """A line is named only where the cause agrees. Otherwise its energy is given."""
    line, _, energy = name.partition(" (")
    return energy.replace(")", "") if energy and not re.search(rf"\b{line.split()[0]}\b", cause) else name


def corrections(results: xr.DataTree) -> dict[int, Plot]:
    """For the flagged rows of a table: the very figures that their causes were chosen by."""
    judged = verdicts(results)
    if "cause_share" not in judged or is_judged_within_classes(results):
        return {}
    axis, rows, names = axis_of(judged), judged["worst_row"].values, names_of(results)
    lines = texts(position_name(axis, place) for place in range(len(axis)))
    marked = _named_causes(judged["cause"].values, axis.values, lines)
    bars = Bars(shortened(axis.values), 100 * judged["cause_share"].values, colour=FAIL, marked=marked)
    every = Plot(Scale("Share of the distance (%)"), [Scale()], [bars])
    flagged = np.flatnonzero(marked.any(axis=1)).tolist()
    return {int(rows[place]): one_row(every, place, names[rows[place]]) for place in flagged}


def deviations(results: xr.DataTree) -> Plot:
    """Bars for every sample: each variable's distance from the usual, or from the nearest part of its class."""
    table = results["table"].dataset
    kept = shown_variables(table, MOST_VARIABLES)
    reference, classes, parts = _reference(results)
    least = pd.DataFrame(reference[:, kept]).min().to_numpy() * _is_transformed(results)
    values, reference = (_logged(one[:, kept], least) for one in (table["values"].values, reference))
    groups = pd.DataFrame(reference).groupby([classes, parts])
    spread = (pd.DataFrame(reference) - groups.transform("mean")).std(ddof=groups.ngroups).to_numpy()
    lengths, nearest = np.zeros(values.shape, np.float32), np.full(len(values), np.inf)
    own = usual_class(results) if _has_members(results) else np.full(len(values), "")
    for (name, _), centre in groups.mean().iterrows():
        rows = np.flatnonzero(own == name)
        offsets = np.nan_to_num((values[rows] - centre.to_numpy()) / np.where(spread > 0, spread, np.nan))
        is_nearer = (distances := (offsets**2).sum(axis=1)) < nearest[rows]
        lengths[rows[is_nearer]], nearest[rows[is_nearer]] = offsets[is_nearer], distances[is_nearer]
    names = table["variable"].values[kept]
    lines = table["line"].values[kept] if "line" in table else names
    bars = Bars(shortened(names), lengths, colour=FAIL, marked=_named_causes(_causes(results), names, lines))
    usual = "its class" if _has_members(results) else "the usual"
    rules = [Rule(at, upright=True, colour=GREY, dashed=True) for at in (-2, 2)]
    return Plot(Scale(f"Standard deviations from {usual}"), [Scale()], [bars, *rules])


def one_row(plot: Plot, row: int, title: str) -> Plot:
    """As the page shows a chosen sample: the causes and the longest bars, in the variables' order."""
    bars, *rest = plot.layers
    assert isinstance(bars, Bars) and bars.marked is not None
    lengths, marked = bars.lengths[row], bars.marked[row]
    shown = np.sort(np.lexsort((-np.abs(lengths), ~marked))[:MOST_BARS])
    own = replace(bars, names=[bars.names[place] for place in shown], lengths=lengths[shown], marked=marked[shown])
    return replace(plot, layers=[own, *rest], title=title)


def _is_transformed(results: xr.DataTree) -> bool:
    """Whether a stage did more to the table than weight its columns."""
    keys = [name.partition("_")[2] for name in results["preprocess"].children]
    stages = [STAGES.find(key) for key in keys if key in STAGES]
    return any(stage.rescales and not issubclass(stage, Weighting) for stage in stages)


def _logged(values: Array, least: Array) -> Array:
    """On logarithms, a halved value counts as much as a doubled one."""
    positive = least > 0
    floor = np.where(positive, least, 1) / 10
    return np.where(positive, np.log(np.maximum(values, floor)), values)


def _has_members(results: xr.DataTree) -> bool:
    """Whether samples are judged within classes whose members' values are kept. A classifier of scores has none."""
    classified = class_result(results)
    return classified is not None and is_judged_within_classes(results) and "member_values" in classified


def _reference(results: xr.DataTree) -> tuple[Array, Array, Array]:
    """The rows that say what is usual, with their classes and parts. Without the model's, a batch is its own."""
    model, classified = results.children.get("reference"), class_result(results)
    if classified is not None and _has_members(results):
        members = classified["member_values"].reindex(variable=results["table"].dataset["variable"].values)
        return members.values, classified["member_class"].values, classified["member_part"].values
    if model is not None and "table_values" in model.dataset:
        values = model.dataset["table_values"].values
        own = flags_of(model.dataset).get("standard", np.ones(len(values), bool))
    else:
        values, own = results["table"].dataset["values"].values, typical(results)
    values = values[own] if own.any() else values
    return values, np.full(len(values), ""), np.zeros(len(values))


def _causes(results: xr.DataTree) -> Array:
    causes, classified = reasons(results), class_result(results)
    if classified is None or not is_judged_within_classes(results):
        return causes
    return np.where(causes == "", classified["reason"].values, causes)


def _named_causes(causes: Array, names: Array, lines: Array) -> Array:
    places = {name: place for words in (lines, names) for place, name in enumerate(words)}
    marked = np.zeros((len(causes), len(names)), bool)
    for row, cause in enumerate(causes):
        for name in re.findall(r"(?:^|[,:;] )((?:(?![,:;] ).)+) (?:high|low)\b", cause):
            if name in places:
                marked[row, places[name]] = True
    return marked


def has_own_contributions(results: xr.DataTree) -> bool:
    """Whether the model that gave the verdicts kept the contributions behind them."""
    return "q_residual" in verdicts(results) and not is_judged_within_classes(results)

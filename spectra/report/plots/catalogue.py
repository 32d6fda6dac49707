"""Which views suit a result, with their captions."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

import xarray as xr

from spectra.core.labelled import axis_of, reference_of
from spectra.report.plots import analyses, calibration, causes, charts, integration, maps, pca, planes, signals
from spectra.report.plots.cores import Core
from spectra.report.plots.groups import Cloud
from spectra.report.plots.plot import Choice, Plot
from spectra.report.samples import class_result, fitted_on, is_judged_within_classes, names_of, row_of_most_interest
from spectra.report.summary import analyses_of, title_of, verdicts
from spectra.report.traces import Traces, around, unscaled_steps

SAMPLE, VERDICTS, COMPONENTS, DATA = "Chosen sample", "Verdicts", "Principal components", "Data and preprocessing"
BY_SAMPLE = "Sample"  # the menu of a view that follows the chosen sample, and has a plot for each row that it can show
ANY_ROW = -1
MOST_RAYS_IN_HALF = 12  # of the page's width
MOST_CELLS_TWICE = 2_000_000  # of the traces, for the page to hold them as read too


@dataclass
class View:
    """A place on the page, with a `menu` of the plots that it can show. The first is the usual one."""

    section: str
    name: str
    caption: str
    plots: dict[Any, Plot]
    _: KW_ONLY
    menu: str = ""
    wide: bool = False
    each_is_a_figure: bool = False
    may_lack_samples: bool = False  # by its nature, and not because the file is abridged


def catalogue(results: xr.DataTree) -> list[View]:
    """In the order of the report."""
    views = [view for name, group in analyses_of(results).items() for view in _of_analysis(results, name, group)]
    traces = Traces.of(results)
    if "pca" in results.children:
        pair = list(_of_table(results))
        early, late = ([], pair) if class_result(results) is None else (pair, [])
        views = [*_of_maps(results), *_of_core(results), *early, *views, *_of_verdicts(results)]
        views += [*_of_stages(results, traces), *late, *_of_pca(results), *_of_data(results)]
        views += _of_sample(results, traces)
    else:
        views += _of_stages(results, traces)
    return [view for view in views if view.plots]


def usual_plot(results: xr.DataTree, view: View) -> Plot:
    if view.menu != BY_SAMPLE:
        return next(iter(view.plots.values()))
    row = row_of_most_interest(results)
    if ANY_ROW in view.plots:
        return causes.one_row(view.plots[ANY_ROW], row, names_of(results)[row])
    return view.plots.get(row) or next(iter(view.plots.values()))


def _one(section: str, name: str, caption: str, plot: Plot, *, wide: bool = False) -> View:
    return View(section, name, caption, {"": plot}, wide=wide)


def _coloured(section: str, name: str, caption: str, cloud: Cloud, choice: Choice) -> View:
    plots = {by or "nothing": planes.plane(cloud, choice, by) for by in cloud.colourings()}
    return View(section, name, caption, plots, menu="Colour by", wide=True)


def _of_sample(results: xr.DataTree, traces: Traces | None) -> Iterator[View]:
    if traces:
        caption = "Its own, before any scaling, over the median of the reference."
        yield View(SAMPLE, "spectrum", caption, signals.over_usual(results, traces), menu=BY_SAMPLE)
    if "table" in results.children:
        caption = "Why it is flagged: each variable's share of its distance. Orange are the causes, and left is low."
        yield View(SAMPLE, "causes", caption, causes.corrections(results), menu=BY_SAMPLE, may_lack_samples=True)
        model = results.children.get("reference")
        alone = results.attrs["kind"] == "apply" and (model is None or "table_values" not in model.dataset)
        caption = "The variables that differ most. Orange are those named as the cause."
        caption += " This file lacks the model's values, so the usual is that of this batch." * alone
        yield View(SAMPLE, "contributions", caption, {ANY_ROW: causes.deviations(results)}, menu=BY_SAMPLE)
    elif causes.has_own_contributions(results):
        plots = causes.contribution_plots(results, verdicts(results), flagged_only=True)
        yield View(SAMPLE, "contributions", "Why it is flagged.", plots, menu=BY_SAMPLE, may_lack_samples=True)
    if traces and traces.corrected is not traces.read and traces.read["values"].size <= MOST_CELLS_TWICE:
        yield View(SAMPLE, "as-read", "As read.", signals.as_read(traces), menu=BY_SAMPLE, may_lack_samples=True)


def _of_verdicts(results: xr.DataTree) -> Iterator[View]:
    if is_judged_within_classes(results):
        caption = "Each sample is judged within its own class, or without a label within its best."
        yield _one(VERDICTS, "class-fit", caption, charts.class_fit(results), wide=True)
        return
    charted = [name for name, group in analyses_of(results).items() if "position" in group]
    captions = {"t2": "T²: the usual kind of variation, but more of it.", "q": "Q: variation of a new kind."}
    own, new = fitted_on(results).any(), not fitted_on(results).all()
    for name in charted or ["chart"] * ("history" in results.children):
        for key, caption in captions.items():
            plot = charts.control_chart(results, statistic=key, name=name)
            caption += " Runs that the limits were fitted on have tighter limits than the others." * bool(own and new)
            yield _one(VERDICTS, f"{name}-{key}", caption, plot, wide=True)
    caption = "Far right: an extreme sample of the usual kind. High up: a sample of another kind."
    yield _one(VERDICTS, "influence", caption, charts.influence(results), wide=True)


def _of_table(results: xr.DataTree) -> Iterator[View]:
    if "table" in results.children and results["table"].sizes["variable"] > 1:
        cloud, classified = Cloud.of(results, "table_values"), class_result(results) is not None
        choice = planes.variable_choice(cloud)
        start = "separate the classes best" if choice.presets else "lead the first components"
        caption = f"Any two variables or ratios, starting from those that {start}."
        caption += " An ellipse holds 95 % of a group, or of a sub-source."
        yield _coloured("Classify" if classified else "Variables", "pair", caption, cloud, choice)


def _of_stages(results: xr.DataTree, traces: Traces | None) -> Iterator[View]:
    if traces:
        caption = "Each peak is filled down to its baseline. Choose a row of the table to zoom to that peak."
        yield View(
            "Integration", "peaks", caption, integration.integrations(results, traces), menu=BY_SAMPLE, wide=True
        )
        caption = "The chosen run (black) and some others. It starts where alignment changes most; zoom out for all."
        yield View("Integration", "alignment", caption, signals.alignments(traces), menu=BY_SAMPLE, wide=True)
        caption = "The fitted lines, and the residual in standard deviations of the counts."
        yield View("Line fit", "line-fit", caption, signals.line_fits(traces), menu=BY_SAMPLE, wide=True)
    caption = "The standards with their line, and the error of each when it is held out of the fit."
    curves = calibration.calibrations(results)
    yield View("Calibration", "calibration", caption, curves, menu="Of", wide=True, each_is_a_figure=True)


def _of_pca(results: xr.DataTree) -> Iterator[View]:
    model = results["pca"].dataset
    count, is_table = model.sizes["component"], axis_of(model).is_table
    whose = "The model's loadings" if results.attrs["kind"] == "apply" else "Loadings"
    if count > 1:
        caption = "Scores. An ellipse holds 95 % of samples like those that it is drawn from."
        if results.attrs["kind"] == "run" and (fitted_on(results) != reference_of(results["samples"].dataset)).any():
            caption += " These components are of all groups. The verdicts are against the standard group alone."
        cloud = Cloud.of(results, "scores")
        yield _coloured(COMPONENTS, "scores", caption, cloud, planes.score_choice(cloud))
    if count > 1 or not is_table:
        kind = "as a biplot: rays are variables, and grey points samples" if is_table else "with their likeliest peaks"
        is_crowded = is_table and len(axis_of(model)) > MOST_RAYS_IN_HALF
        yield _one(COMPONENTS, "loadings", f"{whose}, {kind}.", pca.loadings(results), wide=is_crowded)
    yield _one(
        COMPONENTS, "scree", "The variance that each component holds, in the model's samples.", pca.scree(results)
    )
    if count > 2 and results.attrs["kind"] == "run":
        yield _one(COMPONENTS, "scores-3d", "The first three components.", planes.scores_3d(results))
    if "images" not in results.children and (series := pca.series_column(results)):
        yield _one(COMPONENTS, "series", f"Scores against {series[0]}.", pca.score_series(results))


def _of_data(results: xr.DataTree) -> Iterator[View]:
    if steps := unscaled_steps(results):
        yield _one(DATA, "spectra", "Examples, as read.", signals.spectra(results))
    if len(steps) > 1:
        caption = "The same after preprocessing, before any scaling."
        yield _one(DATA, "spectra-processed", caption, signals.spectra(results, processed=True))
    if around(results, "removes_baseline"):
        yield _one(
            DATA, "baseline", "The baseline under one example. Tall peaks are cut off.", signals.baseline(results)
        )
    model = results["pca"].dataset
    if "correlation" in model and model.sizes["variable"] > 1 and results.attrs["kind"] == "run":
        yield _one(DATA, "correlation", "Correlations between the variables.", pca.correlation(results), wide=True)


def _of_maps(results: xr.DataTree) -> Iterator[View]:
    every = maps.Images.all_of(results)
    for number, one in enumerate(every, 1):
        section, tag = (f"Map: {one.name}", f"-map{number}") if len(every) > 1 else ("Map", "")
        if phases := one.phases():
            yield View(section, f"phases{tag}", "Phases.", phases, menu="Show", wide=True, each_is_a_figure=True)
        elements = one.elements()
        yield View(section, f"element{tag}", "One element.", elements, menu="Element", wide=True, each_is_a_figure=True)
        if len(elements) > 1:
            yield _one(section, f"composite{tag}", "Three elements as colours.", one.composite(), wide=True)
        scores = {name: one.with_regions(plot) for name, plot in one.scores().items()}
        yield View(
            section, f"image{tag}", "Scores over the map.", scores, menu="Component", wide=True, each_is_a_figure=True
        )


def _of_core(results: xr.DataTree) -> Iterator[View]:
    if core := Core.of(results):
        yield View(
            "Profiles", "profiles", "The least noisy variables come first.", core.pages(), menu="Show", wide=True
        )
        caption = "Log-ratios, from which counting time and dilution cancel."
        yield View("Profiles", "log-ratios", caption, core.ratio_pages(), menu="Over", wide=True)


def _of_analysis(results: xr.DataTree, name: str, group: xr.Dataset) -> Iterator[View]:
    has_plane = "pca" in results.children and results["pca"].sizes["component"] > 1
    choices = [
        ("confusion", analyses.confusion, "Held-out samples, by true class and best class, assigned or not."),
        ("best_class", analyses.memberships, "The chance that a member of each class would lie as far out."),
        ("linkage", analyses.dendrogram, "The last merges, cut at the dashed line. Brackets count the leaves beneath."),
        ("far" if has_plane else "", analyses.clusters, "The clusters on the first two components."),
        ("communalities", analyses.factor_loadings, "Factor loadings."),
        ("inertia", analyses.correspondence_map, "Rows and columns in principal coordinates."),
        ("stress", analyses.mds_map, "The map."),
        ("stress", analyses.shepard, "The Shepard plot: points near the line are mapped faithfully."),
        ("rmsecv", analyses.predicted, "Held-out predictions against the measured values."),
        ("rmsecv", analyses.rmsecv, "The held-out error for each count of components."),
        ("sum_of_squares", analyses.effects, "What each term explains. Those with p under 0.05 are blue."),
        ("variable_share", analyses.effect_drivers, "The variables that the terms explain most of."),
        ("abundance", maps.phase_spectra, "What each phase is made of."),
    ]
    for needed, make, caption in choices:
        if needed in group:
            plot = make(results, name=name)
            crowded = plot.x.ticks is not None and len(plot.x.ticks[0]) > 9
            yield _one(title_of(name), f"{name}-{make.__name__.replace('_', '-')}", caption, plot, wide=crowded)

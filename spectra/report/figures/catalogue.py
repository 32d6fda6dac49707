"""Which figures suit a result, with their captions."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import xarray as xr
from matplotlib.axes import Axes

from spectra.core.labelled import axis_of
from spectra.report.abridging import pixels
from spectra.report.figures.analyses import (
    clusters,
    confusion,
    control_chart,
    correspondence_map,
    dendrogram,
    factor_loadings,
    mds_map,
    memberships,
    predicted,
    rmsecv,
    shepard,
)
from spectra.report.figures.data import (
    alignment,
    around,
    baseline,
    correlation,
    pair,
    peaks,
    spectra,
    spectral_steps,
    unscaled_steps,
)
from spectra.report.figures.pca import (
    contributions,
    influence,
    loadings,
    score_image,
    score_series,
    scores,
    scores_3d,
    scree,
    series_column,
)
from spectra.report.summary import analyses_of, title_of

MOST_CONTRIBUTIONS = 2


class Entry(NamedTuple):
    section: str
    name: str
    caption: str
    draw: Callable[..., Axes]
    names_on_axes: bool = False  # so its margins must be measured, which takes a second drawing


def catalogue(results: xr.DataTree) -> list[Entry]:
    """The figures that suit these results, in the order of the report."""
    entries = [*_of_pca(results), *_of_data(results)] if "pca" in results.children else []
    own = [entry for name, group in analyses_of(results).items() for entry in _of_analysis(results, name, group)]
    if "history" in results.children and not any(entry.name.endswith("-q") for entry in own):
        own += _charts("Control charts", None)
    return own + entries


def _of_data(results: xr.DataTree) -> Iterator[Entry]:
    section, steps = "Data and preprocessing", spectral_steps(results)
    if steps:
        yield Entry(section, "spectra", "Example spectra, as read.", spectra)
    if len(unscaled_steps(results)) > 1:
        yield Entry(
            section,
            "spectra-processed",
            "The same after preprocessing, before any scaling.",
            partial(spectra, processed=True),
        )
    if around(results, "removes_baseline"):
        yield Entry(
            section, "baseline", "The baseline (orange) under the first example. Tall peaks are cut off.", baseline
        )
    if around(results, "moves_peaks"):
        yield Entry(
            section, "alignment", "The example runs before and after alignment, where it changes them most.", alignment
        )
    if around(results, "outline"):
        yield Entry(section, "peaks", "The integrated peaks of the first example.", peaks)
    if "table" in results.children and len(results["table"].dataset["variable"].values) > 1:
        if "correlation" in results["pca"].dataset:
            yield Entry(section, "correlation", "Correlations between the variables.", correlation, True)
        yield Entry(
            section, "pair", "The two variables that lead the first components, with 95 % group ellipses.", pair
        )


def _of_pca(results: xr.DataTree) -> Iterator[Entry]:
    section, pca = "Principal components", results["pca"].dataset
    count = len(pca["component"].values)
    if count > 1:
        yield Entry(
            section, "scores", "Scores. An ellipse holds 95 % of samples like those that it is drawn from.", scores
        )
    if count > 1 or not axis_of(pca).is_table:
        caption = (
            "A biplot: arrows are variables, and grey points samples."
            if axis_of(pca).is_table
            else "Loadings, with the likeliest line or time of each main peak."
        )
        yield Entry(section, "loadings", caption, loadings)
    yield Entry(section, "scree", "The variance that each component holds.", scree)
    yield Entry(
        section,
        "influence",
        "Far right: an extreme sample of the usual kind. High up: a sample of another kind.",
        influence,
    )
    if count > 2 and results.attrs["kind"] == "run":
        yield Entry(section, "scores-3d", "The first three components.", scores_3d)
    for place, (name, cause) in enumerate(
        zip(pca["worst"].values[:MOST_CONTRIBUTIONS], pca["cause"].values, strict=False), 1
    ):
        if cause:
            yield Entry(
                section,
                f"contributions-{place}",
                f"Why {name} is flagged: {cause}.",
                partial(contributions, sample=name),
                axis_of(pca).is_table,
            )
    if pixels(results["samples"].dataset):
        for number in range(1, min(count, 4) + 1):
            yield Entry(
                section, f"image-pc{number}", f"PC{number} over the map.", partial(score_image, component=number), True
            )
    elif series := series_column(results):
        yield Entry(section, "series", f"Scores against {series[0]}.", score_series, True)


def _of_analysis(results: xr.DataTree, name: str, group: xr.Dataset) -> list[Entry]:
    if "position" in group:
        return _charts(title_of(name), name)
    has_plane = "pca" in results.children and len(results["pca"].dataset["component"].values) > 1
    choices = [
        ("confusion", confusion, "Held-out samples, by true class and best class.", True),
        ("membership", memberships, "The chance that a member of each class would lie as far out as the sample.", True),
        ("linkage", dendrogram, "The last merges, cut at the dashed line. Brackets count the leaves beneath.", True),
        ("far" if has_plane else "", clusters, "The clusters on the first two components.", False),
        ("communalities", factor_loadings, "Factor loadings.", True),
        ("inertia", correspondence_map, "Rows and columns in principal coordinates.", False),
        ("stress", mds_map, "The map.", False),
        ("stress", shepard, "The Shepard plot: points near the line are mapped faithfully.", False),
        ("rmsecv", predicted, "Held-out predictions against the measured values.", False),
        ("rmsecv", rmsecv, "The held-out error for each count of components.", False),
    ]
    return [
        Entry(title_of(name), f"{name}-{draw.__name__.replace('_', '-')}", caption, partial(draw, name=name), measured)
        for needed, draw, caption, measured in choices
        if needed in group
    ]


def _charts(section: str, name: str | None) -> list[Entry]:
    captions = {
        "t2": "T² control chart: the usual kind of variation, but more of it.",
        "q": "Q control chart: variation of a new kind.",
    }
    return [
        Entry(section, f"{name or 'chart'}-{key}", text, partial(control_chart, statistic=key, name=name))
        for key, text in captions.items()
    ]

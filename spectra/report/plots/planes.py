"""Samples on two axes that the reader may choose: components, or variables and their ratios."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.errors import UsageError, suggestion
from spectra.core.labelled import labels_of
from spectra.core.places import depth_column
from spectra.report.plots.groups import Cloud
from spectra.report.plots.naming import component_titles
from spectra.report.plots.plot import GREY, PALE, Choice, Curve, Labels, Layer, Plot, Scale
from spectra.report.samples import class_result, shown_variables
from spectra.report.tables import variable_titles

MOST_COMPONENTS, MOST_VARIABLES = 10, 300
WIDE_RANGE = 20  # the largest value over the smallest, beyond which axes start logarithmic
SLOTS = ("Across", "Across, over", "Up", "Up, over")


def component_places(pca: xr.Dataset, *numbers: int) -> list[int]:
    if not all(1 <= number <= pca.sizes["component"] for number in numbers):
        raise UsageError(f"The model has components 1 to {pca.sizes['component']}, not {numbers}.")
    return [number - 1 for number in numbers]


def scores(results: xr.DataTree, *, x: int = 1, y: int = 2, by: str | None = None) -> Plot:
    """Scores with 95 % ellipses. After `apply`, the new samples lie over the model's."""
    cloud = Cloud.of(results, "scores")
    return plane(cloud, score_choice(cloud, x, y), by)


def pair(
    results: xr.DataTree, *, x: str | None = None, y: str | None = None, by: str | None = None, log: bool | None = None
) -> Plot:
    """One variable or ratio, such as "Rb/Sr", against another, with each group's 95 % ellipse.

    By default they are the two that keep the classes apart best, or else those that lead the first components. After
    `apply`, the new samples lie over the model's. `log` makes both axes logarithmic, as a wide range does unasked.
    """
    cloud = Cloud.of(results, "table_values")
    return plane(cloud, variable_choice(cloud, x, y), by, log)


def plane(cloud: Cloud, choice: Choice, by: str | None, log: bool | None = None) -> Plot:
    by = cloud.usual_colouring() if by is None else by
    (x, x_title), (y, y_title) = (_quantity(choice, side) for side in ("Across", "Up"))
    has_ratios = len(choice.slots) > 2
    if log is None:
        log = has_ratios and not ((x <= 0) | (y <= 0)).any() and any(map(_is_wide, (x, y)))
    layers = [*cloud.layers(x, y, by, ellipses=bool(by) or not has_ratios), *cloud.failures(x, y)]
    across, up = (Scale(title, log=log, switchable=has_ratios) for title in (x_title, y_title))
    return Plot(across, [up], layers, legend=by, choice=choice)


def score_choice(cloud: Cloud, x: int = 1, y: int = 2) -> Choice:
    pca = cloud.results["pca"].dataset
    across, up = component_places(pca, x, y)
    parts = [one["scores"].values[:, : max(MOST_COMPONENTS, x, y)] for one in (cloud.model, pca) if one is not None]
    values = list(np.vstack(parts).T)
    names = [f"PC{number}" for number in range(1, len(values) + 1)]
    return Choice(names, component_titles(pca), values, {"Across": across, "Up": up})


def variable_choice(cloud: Cloud, x: str | None = None, y: str | None = None) -> Choice:
    results = cloud.results
    if "table" not in results.children or results["table"].sizes["variable"] < 2:
        raise UsageError("This run has no two variables to plot. Add the stage lines or peaks.")
    table = results["table"].dataset
    names = list(table["variable"].values)
    presets = _separators(results, names)
    start = next(iter(presets.values()), None) or _leading(results, names)
    slots = [*(parsed(x, names) if x else start[:2]), *(parsed(y, names) if y else start[2:])]
    needed = [place for filled in (slots, *presets.values()) for place in filled if place >= 0]
    kept = np.union1d(shown_variables(table, MOST_VARIABLES), needed).astype(int).tolist()
    parts = [table["values"].values] if cloud.model is None else [cloud.model["table_values"], table["values"]]
    values = list(np.vstack([np.asarray(part)[:, kept] for part in parts]).astype(np.float32).T)
    titles = variable_titles(table)
    shown, titles = [names[place] for place in kept], [titles[place] for place in kept]
    labels = labels_of(results["samples"].dataset)
    if cloud.model is None and (depth := depth_column(labels)):
        shown, titles, values = [*shown, depth], [*titles, depth], [*values, labels[depth].astype(float)]

    def among_kept(filled: Sequence[int]) -> list[int]:
        return [kept.index(place) if place >= 0 else -1 for place in filled]

    presets = {name: among_kept(filled) for name, filled in presets.items()}
    return Choice(shown, titles, values, dict(zip(SLOTS, among_kept(slots), strict=True)), presets)


def scores_3d(results: xr.DataTree, *, by: str | None = None) -> Plot:
    """The first three components, each over its own range, seen from above one corner."""
    pca, cloud = results["pca"].dataset, Cloud(results)
    values = pca["scores"].values[:, component_places(pca, 1, 2, 3)]
    unit = (values - np.nanmin(values, axis=0)) / (np.nanmax(values, axis=0) - np.nanmin(values, axis=0) + 1e-30)
    view = np.array([[1, -0.22], [0.62, 0.38], [0, 0.9]])
    frame = np.array([[0, 0, 1], [0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 0, 0], [0, 1, 0], [0, 1, 1]]) @ view
    layers: list[Layer] = [Curve(*frame.T, colour=GREY)]
    if len(unit) <= 150:
        stems = np.stack([unit @ view, unit * [1, 1, 0] @ view, np.full((len(unit), 2), np.nan)], axis=1)
        layers.append(Curve(*stems.reshape(-1, 2).T, colour=PALE, width=0.6))
    by = cloud.usual_colouring() if by is None else by
    x, y = (unit @ view).T
    layers += cloud.layers(x, y, by, ellipses=False)
    x, y = (np.array([[0.3, -0.14, -0.05], [1.05, 0.3, -0.08], [0, 0, 1]]) @ view).T
    layers.append(Labels(x, y, component_titles(pca)[:3]))
    return Plot(Scale(limits=(-0.1, 2)), [Scale(limits=(-0.3, 1.35))], layers, legend=by, bare=True)


def _quantity(choice: Choice, side: str) -> tuple[Array, str]:
    top, bottom = choice.slots[side], choice.slots.get(f"{side}, over", -1)
    if bottom < 0:
        return choice.values[top], choice.titles[top]
    divisor = np.where(choice.values[bottom] == 0, np.nan, choice.values[bottom])
    return choice.values[top] / divisor, f"{choice.names[top]} / {choice.names[bottom]}"


def _is_wide(values: Array) -> bool:
    known = values[np.isfinite(values)]
    return bool(len(known) and known.max() > WIDE_RANGE * known.min())


def parsed(text: str, names: list[str]) -> list[int]:
    """A variable may itself have a slash in its name."""
    if text in names:
        return [names.index(text), -1]
    for place in (place for place, character in enumerate(text) if character == "/"):
        top, bottom = text[:place].strip(), text[place + 1 :].strip()
        if top in names and bottom in names:
            return [names.index(top), names.index(bottom)]
    unknown = next((part.strip() for part in text.split("/") if part.strip() not in names), text)
    raise UsageError(f"There is no variable '{unknown}'. {suggestion(unknown, names)}")


def _separators(results: xr.DataTree, names: list[str]) -> dict[str, list[int]]:
    """The slots that separate all the classes best, and then each hard pair."""
    classified = class_result(results)
    if classified is None or "plane_numerator" not in classified:
        return {}
    found = {"all classes": (classified["plane_numerator"].values, classified["plane_denominator"].values)}
    for place in range(classified.sizes.get("pair", 0)):
        one = classified.isel(pair=place)
        title = f"{one['pair_first'].item()} from {one['pair_second'].item()}"
        found[title] = one["numerator"].values[:2], one["denominator"].values[:2]
    return {
        title: [names.index(name) if name else -1 for both in zip(tops, bottoms, strict=True) for name in both]
        for title, (tops, bottoms) in found.items()
        if len(tops) == 2 and set(tops) <= set(names) and set(bottoms) <= {"", *names}
    }


def _leading(results: xr.DataTree, names: list[str]) -> list[int]:
    pca = results["pca"].dataset
    sizes, modelled = np.abs(pca["loadings"].values), pca[pca.attrs["axis"]].values
    ranked = [modelled[sizes[0].argmax()], *modelled[np.argsort(-sizes[min(1, len(sizes) - 1)])], *names]
    first, second, *_ = dict.fromkeys(names.index(name) for name in ranked if name in names)
    return [first, -1, second, -1]

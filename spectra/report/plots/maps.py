"""Images of a map. Each takes the `file` of the map, where a run read several."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import PurePath
from typing import Any

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.errors import UsageError, listing, suggestion
from spectra.core.labelled import axis_of
from spectra.core.places import maps_of
from spectra.report.plots.analyses import result_of
from spectra.report.plots.naming import axis_scale, component_titles, named_scale, signals_of
from spectra.report.plots.pca import heat_map
from spectra.report.plots.plot import FAIL, Choice, Curve, Grid, Labels, Layer, Plot, Points, Scale, colour_of
from spectra.report.tables import variable_titles, with_unit

CHANNELS = {"Red": "#ff0000", "Green": "#00ff00", "Blue": "#0000ff"}
BRIGHTEST = 0.9998  # the quantile that gives the full colour: above a lone hot pixel, and below the smallest grain


class Images:
    """One map's images, as abridged results hold them."""

    def __init__(self, results: xr.DataTree, folded: xr.Dataset) -> None:
        self.results, self.folded, self.name = results, folded, folded.attrs["name"]
        self.pixels: list[Layer] = [
            Points(one.x, one.y, marker="none", rows=np.arange(results["samples"].sizes["sample"])[one.rows])
            for one in maps_of(results["samples"].dataset)
            if one.name == self.name
        ]

    @classmethod
    def all_of(cls, results: xr.DataTree) -> list[Images]:
        folded = results["images"].children.values() if "images" in results.children else []
        return [cls(results, one.dataset) for one in folded]

    @classmethod
    def of(cls, results: xr.DataTree, file: str | None) -> Images:
        if not (maps := cls.all_of(results)):
            raise UsageError("This run is not of a map.")
        for one in maps:
            if file in (None, one.name, PurePath(one.name).stem):
                return one
        raise UsageError(f"There is no map '{file}'. The maps are: {listing(one.name for one in maps)}.")

    def scores(self) -> dict[str, Plot]:
        images, titles = self.folded["scores"].values, component_titles(self.results["pca"].dataset)
        return {f"PC{place + 1}": self._shaded(image, titles[place], "cividis") for place, image in enumerate(images)}

    def elements(self) -> dict[str, Plot]:
        """The one with the most structure first, since the table's first may be only noise."""
        first = [list(self._elements)[place] for place in self._telling[:1]] if self._elements else []
        return {name: self._elements[name] for name in [*first, *self._elements]}

    @cached_property
    def _ranges(self) -> list[tuple[float, float]]:
        return [_limits(image) for image in self.folded["values"].values]

    @cached_property
    def _telling(self) -> list[int]:
        return _most_telling(self.folded["values"].values, np.array([high or 1 for _, high in self._ranges]))

    @cached_property
    def _elements(self) -> dict[str, Plot]:
        if "values" not in self.folded:
            return {}
        table, images = self.results["table"].dataset, self.folded["values"].values
        layers = zip(table["variable"].values, variable_titles(table), images, self._ranges, strict=False)
        return {name: self._shaded(image, title, "inferno", limits) for name, title, image, limits in layers}

    def composite(self, elements: Sequence[str] = ()) -> Plot:
        names = list(self._elements)
        if len(names) < 2:
            raise UsageError("Colours need the maps of two or three elements. Add the stage lines.")
        for name in set(elements) - set(names):
            raise UsageError(f"There is no map of '{name}'. {suggestion(name, names)}")
        images = list(self.folded["values"].values)
        tops = [high for _, high in self._ranges]
        places = [names.index(name) for name in elements] or self._telling
        slots = dict(zip(CHANNELS, [*places, -1, -1], strict=False))
        grids = [
            self._grid(images[place], 0, tops[place], label=names[place], colour=CHANNELS[slot], palette="channel")
            for slot, place in slots.items()
            if place >= 0
        ]
        return replace(self._plot(grids), choice=Choice(names, names, images, slots, tops=tops))

    def phases(self) -> dict[str, Plot]:
        """The main phase of each pixel, and then each one's abundance."""
        if "label" not in self.folded:
            return {}
        names = phase_names(result_of(self.results, "phases", None))
        labels = self.folded["label"].values[0]
        classes = self._grid(np.where(labels > 0, labels - 1, np.nan), -0.5, len(names) - 0.5, palette="classes")
        none = np.empty(0)
        keys = [
            Points(none, none, label=name, colour=colour_of(place), marker="square") for place, name in enumerate(names)
        ]
        abundances = zip(names, self.folded["abundance"].values, strict=True)
        plots = {name: self._shaded(image, f"Abundance of {name}", "inferno") for name, image in abundances}
        return {"main phase": self._plot([classes, *keys]), **plots}

    def with_regions(self, plot: Plot) -> Plot:
        """With a numbered frame around each unusual region."""
        if "regions" not in self.results.children:
            return plot
        regions = self.results["regions"].dataset
        regions = regions.isel(region=regions["map"].values == self.name)
        left, right, top, bottom = (regions[key].values for key in ("x_min", "x_max", "y_min", "y_max"))
        across, down = self._step
        left, right, top, bottom = left - across, right + across, top - down, bottom + down
        x = np.column_stack([left, right, right, left, left, left * np.nan]).ravel()
        y = np.column_stack([top, top, bottom, bottom, top, top * np.nan]).ravel()
        numbers = [str(number) for number in regions["region"].values]
        frames = [Curve(x, y, colour=FAIL, width=1.5, label="unusual region"), Labels(right, top, numbers)]
        return replace(plot, layers=plot.layers + frames) if numbers else plot

    @property
    def _step(self) -> tuple[float, float]:
        across, down = (float(np.diff(self.folded[key].values[:2]).sum()) or 1 for key in "xy")
        return across, down

    def _shaded(self, image: Array, title: str, palette: str, limits: tuple[float, float] | None = None) -> Plot:
        return self._plot([self._grid(image, *(limits or _limits(image)), label=title, palette=palette)])

    def _grid(self, image: Array, low: float, high: float, **style: Any) -> Grid:
        origin = float(self.folded["x"].values[0]), float(self.folded["y"].values[0])
        return Grid(image, low, high, step=self._step, origin=origin, **style)

    def _plot(self, layers: Sequence[Layer]) -> Plot:
        unit, size = self.folded["x"].attrs["units"], self.folded.attrs["pixel_um"]
        height, width = (f"pixels of {side:.3g} µm" for side in size) if size else (unit, unit)
        scales = Scale(with_unit("x", width)), Scale(with_unit("y", height))
        return Plot(scales[0], [scales[1]], [*layers, *self.pixels], aspect=size[0] / size[1] if size else 1)


def score_image(results: xr.DataTree, *, component: int = 1, file: str | None = None) -> Plot:
    """A map's scores, folded back into an image."""
    return _chosen(Images.of(results, file).scores(), f"PC{component}", "component")


def element_image(results: xr.DataTree, *, element: str | None = None, file: str | None = None) -> Plot:
    """One element over the map."""
    return _chosen(Images.of(results, file).elements(), element, "element")


def composite(results: xr.DataTree, *, elements: Sequence[str] = (), file: str | None = None) -> Plot:
    """Up to three elements as red, green and blue. By default, three that vary much and differently."""
    return Images.of(results, file).composite(elements[:3])


def phase_image(results: xr.DataTree, *, phase: int | None = None, file: str | None = None) -> Plot:
    """The main phase of each pixel, or the abundance of the `phase` with this number."""
    plots = {str(place): plot for place, plot in enumerate(Images.of(results, file).phases().values())}
    return _chosen(plots, str(phase or 0), "phase")


def phase_spectra(results: xr.DataTree, *, name: str | None = None) -> Plot:
    """What each phase is made of."""
    result = result_of(results, "phases", name)
    axis, names, values = axis_of(result), phase_names(result), result["spectra"].values
    if axis.is_table:
        shares = values / np.maximum(values.max(axis=1, keepdims=True), 1e-300)
        return heat_map(shares.T, named_scale("", axis.values), named_scale("Phase", names), "Share of its largest")
    layers: list[Layer] = [
        Curve(axis.values[part], spectrum[part], colour=colour_of(place), label=names[place])
        for place, spectrum in enumerate(values)
        for _, part in signals_of(axis)
    ]
    return Plot(axis_scale(axis), [Scale("Signal of the pure phase", switchable=True)], layers)


def phase_names(result: xr.Dataset) -> list[str]:
    return [
        f"{number}: {elements}"
        for number, elements in zip(result["phase"].values, result["elements"].values, strict=True)
    ]


def _chosen(plots: dict[str, Plot], key: str | None, what: str) -> Plot:
    if not plots:
        raise UsageError(f"This run has no {what} images.")
    if key is not None and key not in plots:
        raise UsageError(f"There is no image of the {what} '{key}'. {suggestion(key, plots)}")
    return plots[key or next(iter(plots))]


def _limits(image: Array) -> tuple[float, float]:
    known = image[np.isfinite(image)]
    low, high = np.quantile(known, [1 - BRIGHTEST, BRIGHTEST]) if len(known) else (0, 1)
    return float(low), float(high if high > low else low + 1)


def _most_telling(images: Array, tops: Array) -> list[int]:
    """Each is the image with the most structure that those before it do not explain."""
    shown = images.reshape(len(images), -1)[:, :: images[0].size // 50_000 + 1] / tops[:, None]
    shown = np.nan_to_num(shown.clip(0, 1))
    shown -= shown.mean(axis=1, keepdims=True)
    places: list[int] = []
    for _ in range(min(len(CHANNELS), len(images))):
        structure = (shown[:, 1:] * shown[:, :-1]).sum(axis=1)  # neighbours share a grain, but not their noise
        structure[places] = -np.inf
        places.append(int(structure.argmax()))
        best = shown[places[-1]].copy()
        shown -= np.outer(shown @ best / (best @ best or 1), best)
    return places

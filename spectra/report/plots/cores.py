"""Stacked profiles along a core."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.errors import UsageError, suggestion
from spectra.core.labelled import labels_of
from spectra.core.places import depth_column
from spectra.preprocessing.reliability import step_correlation
from spectra.report.plots.naming import shortened
from spectra.report.plots.plot import GREY, Curve, Layer, Plot, Points, Rule, Scale, colour_of
from spectra.report.samples import shown_variables
from spectra.report.summary import analyses_of
from spectra.report.tables import variable_titles

LANES, MOST_VARIABLES, FEWEST_DEPTHS = 8, 64, 10
USUAL_DIVISORS = ("Ti", "Al")  # detrital, and little changed after burial
REAL = 0.5  # the step-to-step correlation above which a variable is more than noise


class Core:
    """The table's variables in order of depth. `ranked` has the places of those that are least noisy first."""

    def __init__(self, results: xr.DataTree, depth: str) -> None:
        table, depths = results["table"].dataset, labels_of(results["samples"].dataset)[depth].astype(float)
        self.title, self.rows = depth, np.argsort(depths, kind="stable")[: np.isfinite(depths).sum()]
        self.depths, self.values = depths[self.rows], table["values"].values[self.rows].T
        self.names, self.titles = list(table["variable"].values), variable_titles(table)
        shown = shown_variables(table, MOST_VARIABLES)
        steadiness = np.nan_to_num(step_correlation(self.values[shown].T, self.depths))
        self.ranked = shown[np.argsort(-steadiness, kind="stable")].tolist()
        self.real = self.ranked[: max((steadiness > REAL).sum(), 2)]
        zones = [
            group for group in analyses_of(results).values() if "start" in group and group.attrs.get("order") == depth
        ]
        self.edges = [edge for one in zones[:1] for edge in (one["end"].values[:-1] + one["start"].values[1:]) / 2]

    @classmethod
    def of(cls, results: xr.DataTree) -> Core | None:
        labels = labels_of(results["samples"].dataset)
        depth = depth_column(labels) if "table" in results.children else None
        return cls(results, depth) if depth and len(np.unique(labels[depth])) > FEWEST_DEPTHS else None

    def pages(self) -> dict[str, Plot]:
        pages = [self.ranked[start : start + LANES] for start in range(0, len(self.ranked), LANES)]
        return {", ".join(shortened([self.names[place] for place in page], 12)): self.profiles(page) for page in pages}

    def ratio_pages(self) -> dict[str, Plot]:
        """Over each divisor that is seldom zero."""
        usual = [place for name in USUAL_DIVISORS for place in self.real if self.names[place] == name]
        divisors = [place for place in dict.fromkeys(usual + self.real) if np.mean(self.values[place] > 0) > 0.95]
        pages = {over: [place for place in self.real if place != over][:LANES] for over in divisors[:LANES]}
        return {self.names[over]: self.profiles(page, over) for over, page in pages.items() if page}

    def profiles(self, places: Sequence[int], over: int | None = None) -> Plot:
        is_one_core = len(np.unique(self.depths)) > 0.9 * len(self.depths)  # else a line would zigzag between them
        layers: list[Layer] = []
        for panel, place in enumerate(places):
            y = self.values[place] if over is None else _logarithm(self.values[place]) - _logarithm(self.values[over])
            colour, marker = colour_of(panel), "none" if is_one_core else "circle"
            layers += [Curve(self.depths, y, colour=colour, panel=panel)] * is_one_core
            layers.append(Points(self.depths, y, marker=marker, size=4, rows=self.rows, colour=colour, panel=panel))
            layers += [
                Rule(edge, upright=True, colour=GREY, dashed=True, label="zone boundary", panel=panel)
                for edge in self.edges
            ]
        titles = [
            self.titles[place] if over is None else f"ln({self.names[place]}/{self.names[over]})" for place in places
        ]
        return Plot(Scale(self.title), [Scale(title) for title in shortened(titles, 16)], layers)


def profiles(results: xr.DataTree, *, elements: Sequence[str] = (), over: str | None = None) -> Plot:
    """Elements along a core, or the logarithms of their ratios `over` another. By default, the least noisy."""
    if not (core := Core.of(results)):
        raise UsageError("Profiles need a table of variables, and a column of depth or position.")
    for name in {*elements, over} - {None, *core.names}:
        raise UsageError(f"There is no variable '{name}'. {suggestion(name, core.names)}")
    divisor = None if over is None else core.names.index(over)
    usual = [place for place in core.ranked if place != divisor][:LANES]
    return core.profiles([core.names.index(name) for name in elements] or usual, divisor)


def _logarithm(values: Array) -> Array:
    return np.log(np.where(values > 0, values, np.nan))

"""Samples as points, coloured by a column."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from spectra.analyses.analysis import classes_of
from spectra.core.arrays import Array, as_text, column, folded, texts
from spectra.core.labelled import flags_of, labels_of
from spectra.report.plots.plot import BLUE, FAIL, GREY, INK, MARKERS, PALE, WARNING, Labels, Layer, Points, colour_of
from spectra.report.samples import class_result, group_columns, names_of, sample_columns
from spectra.report.summary import analyses_of, flagged_rows, verdicts

MOST_GROUPS, MOST_GROUPS_UNASKED, MOST_NUMBERED_GROUPS = 40, 20, 12
MOST_COLOURINGS = 60
FEWEST_FOR_ELLIPSE = 5
MOST_RINGED, MOST_NAMED = 150, 8
TECHNICAL = {"sample", "file", "checksum", "date"}
STATUS_STYLES = {"ok": (BLUE, "circle"), "warning": (WARNING, "triangle-up"), "fail": (FAIL, "x")}


@dataclass
class Cloud:
    """The run's samples as points, after those of the `model` that they were judged by, if it has any."""

    results: xr.DataTree
    model: xr.Dataset | None = None

    @classmethod
    def of(cls, results: xr.DataTree, needed: str) -> Self:
        model = results.children.get("reference")
        return cls(results, model.dataset if model is not None and needed in model.dataset else None)

    def __post_init__(self) -> None:
        self.earlier = texts([]) if self.model is None else as_text(self.model["sample"].values)
        self.rows = np.append(np.full(len(self.earlier), -1), np.arange(self.results["samples"].sizes["sample"]))
        self.own = {one.name: one.values for one in sample_columns(self.results) if one.kind != "figure"}
        self.of_model = {} if self.model is None else labels_of(self.model)

    def colourings(self) -> list[str]:
        """The columns that tell points apart, with the one that the run is about first. "" is none."""
        columns = self.own | self.of_model
        varied = [name for name, values in columns.items() if name != "sample" and len(pd.unique(values)) > 1]
        return list(dict.fromkeys([self.usual_colouring(), *varied[:MOST_COLOURINGS], ""]))

    def usual_colouring(self) -> str:
        labels = self.of_model or labels_of(self.results["samples"].dataset)
        asked = [name for wanted in group_columns(self.results) for name in labels if folded(name) == wanted]
        likely = [
            name
            for name, values in labels.items()
            if values.dtype == object and name not in TECHNICAL
            if 1 < len(pd.unique(values)) <= min(MOST_GROUPS_UNASKED, len(values) / 2)
        ]
        return next(iter(asked + sorted(likely, key=lambda name: name == "folder")), "")

    def layers(self, x: Array, y: Array, by: str, *, ellipses: bool = True) -> list[Layer]:
        """`x` and `y` hold the model's samples first."""
        is_new = self.rows >= 0
        if self.model is not None and (not by or folded(by) in map(folded, self.of_model)):
            values = column(self.of_model, by) if by else None
            earlier = self.grouped(x, y, np.flatnonzero(~is_new), values, ellipses, self._is_group(by))
            return [*earlier, self.points(x, y, np.flatnonzero(is_new), label="new", colour=INK, marker="star")]
        samples = self.results["samples"].dataset
        values = column(flags_of(samples) | self.own | labels_of(samples), by) if by else None
        own = self.grouped(x, y, np.flatnonzero(is_new), values, ellipses and self.model is None, self._is_group(by))
        behind = self.points(x, y, np.flatnonzero(~is_new), label="the model's", colour=PALE)
        return own if self.model is None else [behind, *own]

    def failures(self, x: Array, y: Array) -> list[Layer]:
        """Rings around the samples that failed, and the names of the worst."""
        if "pca" not in self.results.children:
            return []
        rows = flagged_rows(self.results)
        failed = rows[verdicts(self.results)["status"].values[rows] == "fail"]
        if not len(failed):
            return []
        index, named = failed[:MOST_RINGED] + len(self.earlier), failed[:MOST_NAMED] + len(self.earlier)
        label = "fail" if len(failed) <= MOST_RINGED else f"the worst {MOST_RINGED}"
        rings = Points(x[index], y[index], label=label, colour=FAIL, marker="ring", size=self._size + 6, index=index)
        return [rings, Labels(x[named], y[named], list(names_of(self.results)[failed[:MOST_NAMED]]), index=named)]

    def points(self, x: Array, y: Array, index: Array, **style: Any) -> Points:
        names = list(self.earlier[index]) if len(index) and index[-1] < len(self.earlier) else None
        size = self._size * (1.5 if style.get("marker") == "star" else 1)
        return Points(x[index], y[index], rows=self.rows[index], names=names, index=index, size=size, **style)

    @property
    def _size(self) -> float:
        return point_size(len(self.rows))

    def grouped(
        self, x: Array, y: Array, index: Array, values: Array | None, ellipses: bool = True, numbered: bool = False
    ) -> list[Layer]:
        """Many different numbers are shades, unless they are `numbered` groups."""
        if values is None:
            label = "" if self.model is None else "the model's"
            return [self.points(x, y, index, label=label, ellipse=ellipses and len(index) >= FEWEST_FOR_ELLIPSE)]
        if values.dtype.kind in "fiu" and len(pd.unique(values)) > MOST_NUMBERED_GROUPS + 1 and not numbered:
            known = np.isfinite(values)
            layers: list[Layer] = [self.points(x, y, index[known], shade=values[known].astype(float))]
            return layers + [self.points(x, y, index[~known], label="no value", colour=GREY)] * (not known.all())
        levels, codes = _levels(values)
        parts = self._parts(levels)
        layers = []
        for code, level in enumerate(levels):
            own = index[codes == code]
            colour, marker = colour_of(code), MARKERS[code % len(MARKERS)]
            if set(levels) <= set(STATUS_STYLES):
                colour, marker = STATUS_STYLES[level]
            for part in np.unique(parts[own]):
                members = own[parts[own] == part]
                outlined = bool(ellipses and part >= 0 and len(members) >= FEWEST_FOR_ELLIPSE)
                layers.append(self.points(x, y, members, label=level, colour=colour, marker=marker, ellipse=outlined))
        if (rest := codes == len(levels)).any():
            layers.insert(0, self.points(x, y, index[rest], label="other values", colour=PALE))
        if (codes < 0).any():
            layers.append(self.points(x, y, index[codes < 0], label="no label", colour=INK, marker="star"))
        return layers

    def _parts(self, levels: Array) -> Array:
        """Where the levels are classes with sub-sources: each point's, or -1 if it is no member."""
        classified = class_result(self.results)
        if classified is None or "member_part" not in classified or not set(classified["class"].values) <= set(levels):
            return np.zeros(len(self.rows), int)
        parts = dict(zip(classified["member_name"].values, classified["member_part"].values, strict=True))
        names = names_of(self.results) if self.model is None else self.earlier
        return np.array([parts.get(name, -1) for name in names] + [-1] * (len(self.rows) - len(names)))

    def _is_group(self, name: str) -> bool:
        return folded(name) in group_columns(self.results) or name in analyses_of(self.results)


def point_size(count: int) -> float:
    return 8 if count < 100 else 6 if count < 1000 else 3.5


def _levels(values: Array) -> tuple[Array, Array]:
    """The commonest levels, and each row's: -1 for none, and one past the last for any other."""
    counts = pd.Series(values).value_counts(sort=False, dropna=False).sort_values(ascending=False, kind="stable")
    common = pd.Series(values).isin(counts.index[: MOST_GROUPS + 1]).to_numpy()
    levels, own = classes_of(values[common])
    codes = np.full(len(values), len(levels))
    codes[common] = own
    return levels, codes

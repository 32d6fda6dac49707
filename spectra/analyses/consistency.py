"""Batch consistency: how groups lie against a standard, and how runs go over time."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from spectra.analyses.analysis import Analysis, Study, classes_of
from spectra.analyses.classify.class_models import class_means
from spectra.analyses.gaps import Filler
from spectra.core.arrays import Array, as_text, folded, texts
from spectra.core.blocks import Blocks
from spectra.core.errors import DataError, UsageError, counted, listing, p_value, suggestion
from spectra.core.group import Group
from spectra.decomposition import limits
from spectra.decomposition.monitor import Monitor
from spectra.decomposition.pca import PCA
from spectra.io.text import timestamp

FEWEST_FOR_STANDARD = 8
KEPT = (
    "sample",
    "t2",
    "q",
    "status",
    "worst_row",
    "cause",
    "confidence",
    "t2_limit",
    "q_limit",
    "t2_limit_new",
    "q_limit_new",
)


class Consistency(Analysis):
    """Each `group`'s centre, spread and ellipse in the PCA's scores, and its distance from the `standard` group.

    Every run gets a status on T² and Q: `warning` past the 95 % limit and `fail` past 99 %. With a `standard`,
    the limits are that group's. `order` is the column of dates or run numbers for the control charts.
    """

    key, target = "consistency", "group"
    group: str | None = None
    standard: str | None = None
    order: str | None = None

    def check(self) -> None:
        if self.space is not None:
            raise UsageError("it always works on the PCA's scores and residuals. Remove space.")

    def columns(self) -> list[str]:
        return [name for name in (self.group, self.order) if name]

    def analyse(self, study: Study) -> Group:
        if self.standard and not self.group:
            raise UsageError("consistency: standard names one of the groups, so group must name their column.")
        result, notes = Group(group=self.group), []
        if study.judged is None:
            monitor = Monitor()
            judged, scores = monitor.learn(Blocks.of(study.prepared))
            study = replace(study, judged=judged, scores=scores, pca=monitor.pca)
            result.children["model"] = monitor.save()
        assert study.judged and study.scores is not None and study.pca
        judged, reference = study.judged, study.scores.reference
        if self.group:
            names, codes = classes_of(study.column(self.group))
            codes[np.isnan(study.scores.values[:, 0])] = -1
            standard = self._standard(names, codes)
            notes += _add_groups(result, study, names, codes, standard)
            members = study.prepared.reference & (codes == standard)
            if self.standard and members.sum() < FEWEST_FOR_STANDARD:
                notes.append(
                    f"{names[standard]} has too few reference runs for limits of its own, so the model's are used."
                )
            elif self.standard and not np.array_equal(members, study.prepared.reference):
                pca = PCA(min(study.pca.n_components_, int(members.sum()) // 3))
                monitor = Monitor([stage.unfitted() for stage in study.stages], pca, study.replicates)
                judged, _ = monitor.learn(Blocks.of(study.prepared.having(reference=members)))
                result.children["model"], reference = monitor.save(), members
        result.update(self._chart(study, judged, reference, self.order))
        counts = (f"{np.count_nonzero(result['status'] == status):,} {status}" for status in ("ok", "warning", "fail"))
        against = (
            f"Against the limits of {self.standard}"
            if "model" in result.children and self.standard
            else "On the control charts"
        )
        result.attrs["note"] = "\n".join([*notes, f"{against}: {listing(counts)}."])
        return result

    def extend(self, study: Study) -> Group:
        judged = study.judged
        if "model" in self.state.children:
            judged, _ = Monitor.load(study.stages, self.state.children["model"]).assess(Blocks.of(study.prepared))
        assert judged
        known = [name for name in (self.order, "date") if name and folded(name) in map(folded, study.prepared.coords)]
        return self._chart(study, judged, np.zeros(len(study.prepared), bool), known[0] if known else None)

    def predict(self, X: Any) -> Array:
        return self._new(X)["status"]

    def _standard(self, names: Array, codes: Array) -> int:
        """The named group, or else the largest."""
        if not len(names):
            raise DataError(f"consistency: the column '{self.group}' is empty.")
        if self.standard is None:
            return int(np.bincount(codes[codes >= 0]).argmax())
        if folded(self.standard) not in map(folded, names):
            raise UsageError(
                f"consistency: '{self.group}' has no group '{self.standard}'. {suggestion(self.standard, names)}"
            )
        return list(map(folded, names)).index(folded(self.standard))

    def _chart(self, study: Study, judged: Group, reference: Array, order: str | None) -> Group:
        chart = Group(order=order)
        chart.variables = {name: judged.variables[name] for name in KEPT}
        keys = sortable(study.column(order), order) if order else np.arange(len(reference))
        chart.add_all(
            "sample", in_reference=reference, order=keys, position=np.argsort(np.argsort(keys, kind="stable"))
        )
        return chart


def sortable(values: Array, name: str) -> Array:
    """Numbers as they are, and dates as ISO text. The whole column decides between day first and month first."""
    if values.dtype != object:
        return values
    cells = sorted(set(as_text(values)) - {""})
    readings = []
    for day_first in (True, False):
        dates = {cell: timestamp(cell, day_first) for cell in cells}
        if not any(_contradicts(cell, day_first) for cell in cells) and dates not in readings:
            readings.append(dates)
    if not readings or not all(date[:4].isdigit() and date[4:5] == "-" for date in readings[0].values()):
        odd = [cell for cell in cells if not timestamp(cell, True)[:4].isdigit()] or cells
        raise DataError(
            f"consistency: '{name}' must hold run numbers or dates in one style, but holds {listing(odd, 3)}."
        )
    if len(readings) > 1 and sorted(cells, key=readings[0].__getitem__) != sorted(cells, key=readings[1].__getitem__):
        raise DataError(
            f"consistency: dates in '{name}' such as {cells[0]} could be day or month first. Write them as 2024-02-01."
        )
    return texts(readings[0].get(cell, "") for cell in values)


def _contradicts(cell: str, day_first: bool) -> bool:
    parts = re.match(r"\s*(\d\d?)[/-](\d\d?)[/-]\d", cell)
    return bool(parts and int(parts[2 if day_first else 1]) > 12)


def _every_direction(study: Study) -> Array:
    """All the principal components of a table, since a shift in one variable alone need not lie in those kept."""
    assert study.scores is not None
    if not study.variables.axis.is_table:
        return study.scores.values.astype(float)
    x = Filler.fit(study.variables.reference_rows()).fill(study.variables.values)
    left, singular, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    return (left * singular)[:, singular > 1e-8 * singular[0]]


def _compare(one: Array, other: Array) -> tuple[float, float]:
    """The Mahalanobis distance between two groups and Hotelling's p, on as many columns as their sizes bear."""
    freedom = len(one) + len(other) - 2
    k = min(one.shape[1], freedom // 2)
    if k < 1 or not len(one):
        return np.nan, np.nan
    one, other = one[:, :k], other[:, :k]
    gap, within = one.mean(axis=0) - other.mean(axis=0), np.vstack([one - one.mean(axis=0), other - other.mean(axis=0)])
    squared = gap @ np.linalg.pinv(within.T @ within / freedom) @ gap
    t2 = squared * len(one) * len(other) / (freedom + 2)
    return np.sqrt(squared), special.fdtrc(k, freedom - k + 1, t2 * (freedom - k + 1) / (k * freedom))


def _add_groups(result: Group, study: Study, names: Array, codes: Array, standard: int) -> list[str]:
    assert study.scores is not None
    scores, directions, codes = study.scores.values[codes >= 0], _every_direction(study)[codes >= 0], codes[codes >= 0]
    sizes, centres = class_means(scores, codes, len(names))
    distance, chance, ellipses = np.zeros(len(names)), np.ones(len(names)), np.full((len(names), 3), np.nan)
    for code, size in enumerate(sizes):
        if code != standard:
            distance[code], chance[code] = _compare(directions[codes == code], directions[codes == standard])
        if size > 2 and scores.shape[1] > 1:
            ellipses[code] = limits.ellipse(scores[codes == code, :2])[2:]
    result.add("group", "group", names).add_numbering("score", scores.shape[1]).add("centre", "group score", centres)
    spread = np.sqrt(
        np.bincount(codes, ((scores - centres[codes]) ** 2).sum(axis=1), len(names)) / np.maximum(sizes - 1, 1)
    )
    result.add_all("group", size=sizes, spread=spread, distance=distance, p_value=chance)
    result.add("ellipse_part", "ellipse_part", ["major", "minor", "degrees"])
    result.add("ellipse", "group ellipse_part", ellipses)
    differing = [
        f"{names[code]} (distance {distance[code]:.1f}, {p_value(chance[code])})"
        for code in np.flatnonzero(chance < 0.05)
    ]
    others = counted(len(names) - 1, "other group")
    return [f"Of {others}, these differ from {names[standard]}: {listing(differing, 12) or 'none'}."] * (len(names) > 1)

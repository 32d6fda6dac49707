"""Batch consistency: how groups lie against a standard, and how runs go over time."""

import re
from dataclasses import replace

import numpy as np
import xarray as xr
from scipy import special

from spectra.analyses.analysis import Analysis, classes_of
from spectra.analyses.gaps import Filler
from spectra.analyses.groups import group_means
from spectra.analyses.study import Study
from spectra.core.arrays import Array, as_text, folded, texts
from spectra.core.engine import drawn, first_marked
from spectra.core.errors import DataError, UsageError, counted, listing, p_value, suggestion
from spectra.core.labelled import axis_of, labels_of, numbered, over, reference_of, tree, with_reference
from spectra.decomposition import limits
from spectra.decomposition.monitor import STATUSES, Monitor
from spectra.decomposition.pca import PCA
from spectra.io.text import timestamp

FEWEST_FOR_STANDARD = 8
KEPT = ["t2", "q", "status", "worst_row", "cause", "t2_limit", "q_limit", "t2_limit_new", "q_limit_new"]
KEPT += ["t2_adjusted", "q_adjusted"]


class Consistency(Analysis):
    """Compare groups with a standard, and chart runs over time.

    Every run gets a status on T² and Q: `warning` past the 95 % limit and `fail` past 99 %.

    Parameters
    ----------
    group : str, optional
        The coordinate that holds the groups. Each gets its centre, spread and ellipse in the PCA's scores.
    standard : str, optional
        The group to compare with, whose limits then judge all. By default the largest, with the model's limits.
    order : str, optional
        The coordinate of dates or run numbers, for the control charts.
    name, space : str, optional
        In a recipe: its result group. It always works on the PCA's scores and residuals.

    Attributes
    ----------
    status_ : ndarray
    distance_, p_value_ : ndarray
        Of each group from the standard.
    """

    key, target, phrase = "consistency", "group", "control charts and Hotelling's two-sample test"
    tables = {"group": ["size", "spread", "distance", "p_value"]}
    group: str | None = None
    standard: str | None = None
    order: str | None = None

    def check(self) -> None:
        if self.space is not None:
            raise UsageError("it always works on the PCA's scores and residuals. Remove space.")

    def label_columns(self) -> list[str]:
        return [name for name in (self.group, self.order) if name]

    def analyse(self, study: Study) -> xr.DataTree:
        if self.standard and not self.group:
            raise UsageError("consistency: standard names one of the groups, so group must name their column.")
        groups, monitor = xr.Dataset(), None
        notes: list[str] = []
        if study.judged is None:
            monitor = Monitor()
            judged, scores = monitor.learn(study.prepared, drawn(study.prepared), study.store)
            study = replace(study, judged=judged, scores=scores, pca=monitor.pca_)
        assert study.judged is not None and study.scores is not None and study.pca
        judged, reference = study.judged, reference_of(study.scores)
        if self.group:
            points = study.in_memory(study.scores, self.key).values
            names, codes = classes_of(study.column(self.group))
            codes[np.isnan(points[:, 0])] = -1
            standard = self._standard(names, codes)
            groups, notes = _groups(points, _every_direction(study, points), names, codes, standard)
            members = study.reference & (codes == standard)
            if self.standard and members.sum() < FEWEST_FOR_STANDARD:
                notes.append(
                    f"{names[standard]} has too few reference runs for limits of its own, so the model's are used."
                )
            elif self.standard and not np.array_equal(members, study.reference):
                pca = PCA(min(study.pca.n_components_, int(members.sum()) // 3))
                monitor, own = Monitor(study.stages, pca, study.replicates), with_reference(study.prepared, members)
                judged, reference = monitor.learn(own, drawn(own), study.store)[0], members
        result = _chart(study, judged, reference, self.order).assign(groups.variables)
        counts = (f"{first_marked(result['status'].data == status, 0)[1]:,} {status}" for status in STATUSES)
        against = f"Against the limits of {self.standard}" if monitor and self.standard else "On the control charts"
        result.attrs |= {"group": self.group, "note": "\n".join([*notes, f"{against}: {listing(counts)}."])}
        return tree(result, **({"model": monitor.save()} if monitor else {}))

    def extend(self, study: Study) -> xr.Dataset:
        judged = study.judged
        if "model" in self.state.children:
            judged, _ = Monitor(study.stages).load(self.state.children["model"]).assess(study.prepared, study.store)
        assert judged is not None
        columns = set(map(folded, labels_of(study.prepared)))
        order = next((name for name in (self.order, "date") if name and folded(name) in columns), None)
        return _chart(study, judged, np.broadcast_to(False, len(study.prepared)), order)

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


def _chart(study: Study, judged: xr.Dataset, reference: Array, order: str | None) -> xr.Dataset:
    chart = judged[[name for name in KEPT if name in judged]].drop_vars("worst")
    if order:
        keys = sortable(study.column(order), order)
        position = np.argsort(np.argsort(keys, kind="stable"))
    else:
        keys = position = np.cumsum(np.ones_like(chart["t2"].data, int)) - 1  # lazy, if the runs are
    chart.attrs = {"order": order}
    return chart.assign(over("sample", in_reference=reference, order=keys, position=position))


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


def _every_direction(study: Study, scores: Array) -> Array:
    """All the principal components of a table, since a shift in one variable alone need not lie in those kept."""
    if not axis_of(study.variables).is_table:
        return scores.astype(float)
    table = study.in_memory(study.variables, Consistency.key)
    x = Filler.fit(table.reference_rows()).fill(table.values)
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


def _groups(
    scores: Array, directions: Array, names: Array, codes: Array, standard: int
) -> tuple[xr.Dataset, list[str]]:
    scores, directions, codes = scores[codes >= 0], directions[codes >= 0], codes[codes >= 0]
    sizes, centres = group_means(scores, codes, len(names))
    distance, chance, ellipses = np.zeros(len(names)), np.ones(len(names)), np.full((len(names), 3), np.nan)
    for code, size in enumerate(sizes):
        if code != standard:
            distance[code], chance[code] = _compare(directions[codes == code], directions[codes == standard])
        if size > 2 and scores.shape[1] > 1:
            ellipses[code] = limits.ellipse(scores[codes == code, :2])[2:]
    spread = np.sqrt(
        np.bincount(codes, ((scores - centres[codes]) ** 2).sum(axis=1), len(names)) / np.maximum(sizes - 1, 1)
    )
    variables = {
        **over("group", group=names, size=sizes, spread=spread, distance=distance, p_value=chance),
        **over("group score", centre=centres),
        **over("group ellipse_part", ellipse=ellipses),
    }
    result = xr.Dataset(
        variables, numbered("score", scores.shape[1]) | {"ellipse_part": texts(["major", "minor", "degrees"])}
    )
    differing = [
        f"{names[code]} (distance {distance[code]:.1f}, {p_value(chance[code])})"
        for code in np.flatnonzero(chance < 0.05)
    ]
    others = counted(len(names) - 1, "other group")
    note = f"Of {others}, these differ from {names[standard]}: {listing(differing, 12) or 'none'}."
    return result, [note] if len(names) > 1 else []

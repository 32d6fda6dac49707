"""Batch consistency: how groups lie against a standard, and how runs go over time."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from spectra.analyses.analysis import Analysis, classes_of
from spectra.analyses.consistency.comparison import compared
from spectra.analyses.consistency.single_limits import Limit, bounds_of, single_limits, with_breaches
from spectra.analyses.gaps import Filler
from spectra.analyses.groups import group_means, group_rows, object_means
from spectra.analyses.ordering import sortable
from spectra.analyses.study import Study
from spectra.core.arrays import Array, folded, texts
from spectra.core.engine import drawn, drawn_rows, first_marked, gathered, take
from spectra.core.errors import DataError, UsageError, counted, listing, p_value, suggestion
from spectra.core.labelled import axis_of, labels_of, numbered, over, reference_of, tree, with_reference
from spectra.decomposition.limits import ellipse
from spectra.decomposition.monitor import STATUSES, Monitor
from spectra.decomposition.pca import PCA
from spectra.decomposition.thresholds import FEWEST_OBJECTS, TOO_FEW

FEWEST_FOR_STANDARD = 8
LIMITS = ["t2_limit", "q_limit", "t2_limit_new", "q_limit_new"]
SINGLE_LIMITS = ["centre_line", "control_low", "control_high", "limit_low", "limit_high"]
STATISTICS = ["t2", "q", "t2_adjusted", "q_adjusted", "status"]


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
    limits : dict, optional
        For single variables, in their own units, as in `{"diacetyl": {"high": 0.1}}`. A run outside one fails.
    name, space : str, optional
        In a recipe: its result group. It always works on the PCA's scores and residuals.

    Attributes
    ----------
    status_ : ndarray
    distance_, p_value_ : ndarray
        Of each group from the standard. The test allows for unequal spread, replicates and the number of groups.
    """

    key, target, cites = "consistency", "group", {"consistency": "Holm 1979"}
    phrase = "control charts, and Hotelling's two-sample test adapted to unequal spread"
    tables = {"group": ["size", "spread", "distance", "p_value"], "variable": SINGLE_LIMITS}
    group: str | None = None
    standard: str | None = None
    order: str | None = None
    limits: dict[str, Limit] | None = None

    def check(self) -> None:
        if self.space is not None:
            raise UsageError("it always works on the PCA's scores and residuals. Remove space.")
        for name, limit in (self.limits or {}).items():
            if np.subtract(*bounds_of(limit)) > 0:
                raise UsageError(f"the low limit of {name} is above its high one.")

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"limits": self.limits}  # the result's own says where those on T² and Q came from

    def label_columns(self) -> list[str]:
        return [name for name in (self.group, self.order) if name]

    def analyse(self, study: Study) -> xr.DataTree:
        if self.standard and not self.group:
            raise UsageError("consistency: standard names one of the groups, so group must name their column.")
        groups, monitor = xr.Dataset(), None
        notes: list[str] = []
        if study.judged is None:
            monitor = Monitor(replicates=study.replicates or "none")
            judged, scores = monitor.learn(study.prepared, drawn(study.prepared), study.store)
            study = replace(study, judged=judged, scores=scores, pca=monitor.pca_)
        assert study.judged is not None and study.scores is not None and study.pca
        judged, reference = study.judged, reference_of(study.scores)
        if self.group:
            points = study.in_memory(study.scores, self.key).values
            names, codes = classes_of(study.column(self.group))
            codes[np.isnan(points[:, 0])] = -1
            standard = self._standard(names, codes)
            groups, notes = _groups(study, points, names, codes, standard)
            members = study.reference & (codes == standard)
            objects = len(np.unique(study.objects()[members]))
            if self.standard and (members.sum() < FEWEST_FOR_STANDARD or objects < FEWEST_OBJECTS):
                notes.append(
                    f"{names[standard]} has too few reference runs for limits of its own, so the model's are used."
                )
            elif self.standard and not np.array_equal(members, study.reference):
                pca = PCA(min(study.pca.n_components_, int(members.sum()) // 3))
                monitor = Monitor(study.stages, pca, study.replicates or "none")
                own = with_reference(study.prepared, members)
                judged, reference = monitor.learn(own, drawn(own), study.store)[0], members
        result = _chart(study, judged, reference, self.order).assign(groups.variables)
        result = self._with_breaches(result.assign(self._single_limits(study, reference)), study)
        counts = (f"{first_marked(result['status'].data == status, 0)[1]:,} {status}" for status in STATUSES)
        against = f"Against the limits of {self.standard}" if monitor and self.standard else "On the control charts"
        charted = "too few reference runs for limits" if judged.attrs["limits"] == TOO_FEW else listing(counts)
        result.attrs |= {"group": self.group, "note": "\n".join([*notes, f"{against}: {charted}."])}
        return tree(result, **({"model": monitor.save()} if monitor else {}))

    def extend(self, study: Study) -> xr.Dataset:
        judged = study.judged
        if "model" in self.state.children:
            judged, _ = Monitor(study.stages).load(self.state.children["model"]).assess(study.prepared, study.store)
        assert judged is not None
        columns = set(map(folded, labels_of(study.prepared)))
        order = next((name for name in (self.order, "date") if name and folded(name) in columns), None)
        chart = _chart(study, judged, np.broadcast_to(False, len(study.prepared)), order)
        saved = {name: self.result_[name] for name in SINGLE_LIMITS if name in self.state}
        return self._with_breaches(chart.assign(saved), study)

    def _single_limits(self, study: Study, reference: Array) -> dict[str, Any]:
        if not axis_of(study.table).is_table:
            if self.limits:
                raise UsageError("consistency: limits are for a table's variables. Add a peaks or lines stage.")
            return {}
        rows = drawn_rows(with_reference(study.table, reference))
        return single_limits(
            gathered(take(study.table, rows)), len(np.unique(study.objects()[rows])), self.limits or {}
        )

    def _with_breaches(self, chart: xr.Dataset, study: Study) -> xr.Dataset:
        return with_breaches(chart, study.in_memory(study.table, self.key)) if self.limits else chart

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
    kept = [name for name, one in judged.data_vars.items() if name in LIMITS + STATISTICS or "worst" in one.dims]
    chart = judged[kept].drop_vars("worst")
    if order:
        keys = sortable(study.column(order), order)
        position = np.argsort(np.argsort(keys, kind="stable"))
    else:
        keys = position = np.cumsum(np.ones_like(chart["t2"].data, int)) - 1  # lazy, if the runs are
    chart.attrs = {"order": order, "axis": judged.attrs["axis"], "limits": judged.attrs["limits"]}
    return chart.assign(over("sample", in_reference=reference, order=keys, position=position))


def _every_direction(study: Study, scores: Array) -> Array:
    """All the principal components of a table, since a shift in one variable alone need not lie in those kept."""
    if not axis_of(study.variables).is_table:
        return scores.astype(float)
    table = study.in_memory(study.variables, Consistency.key)
    x = Filler.fit(table.reference_rows()).fill(table.values)
    left, singular, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    return (left * singular)[:, singular > 1e-8 * singular[0]]


def _groups(study: Study, scores: Array, names: Array, codes: Array, standard: int) -> tuple[xr.Dataset, list[str]]:
    known = codes >= 0
    scores, directions, codes = scores[known], _every_direction(study, scores)[known], codes[known]
    units, first = object_means(directions, study.objects_among(known, codes), codes)
    distance, chance = compared(units, codes[first], len(names), standard)
    sizes, centres = group_means(scores, codes, len(names))
    ellipses = np.full((len(names), 3), np.nan)
    for code, rows in enumerate(group_rows(codes, len(names))):
        if len(rows) > 2 and scores.shape[1] > 1:
            ellipses[code] = ellipse(scores[rows, :2])[2:]
    squares = np.bincount(codes, ((scores - centres[codes]) ** 2).sum(axis=1), len(names))
    variables = {
        **over("group", group=names, size=sizes, spread=np.sqrt(squares / np.maximum(sizes - 1, 1))),
        **over("group", distance=distance, p_value=chance),
        **over("group score", centre=centres),
        **over("group ellipse_part", ellipse=ellipses),
    }
    parts = {"ellipse_part": texts(["major", "minor", "degrees"])}
    differing = [
        f"{names[code]} (distance {distance[code]:.1f}, {p_value(chance[code])})"
        for code in np.argsort(chance, kind="stable")
        if chance[code] < 0.05
    ]
    others = counted(len(names) - 1, "other group") + (", allowing for their number" if len(names) > 2 else "")
    notes = [f"Of {others}, these differ from {names[standard]}: {listing(differing, 12) or 'none'}."]
    if np.isnan(chance).any():
        notes.append(f"Too few samples to be compared: {listing(names[np.isnan(chance)], 12)}.")
    return xr.Dataset(variables, numbered("score", scores.shape[1]) | parts), notes if len(names) > 1 else []

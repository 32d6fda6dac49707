"""Hierarchical and k-means clustering."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from pydantic import Field

from spectra.analyses import grouping
from spectra.analyses.analysis import Analysis, Study, classes_of, pack, require_at_most, unpack
from spectra.analyses.classify.class_models import class_means
from spectra.analyses.distances import Metric, distance_table, distances, in_space, squared_distances
from spectra.analyses.gaps import Filler, without_gaps
from spectra.core.arrays import EVERYTHING, Array, Selection
from spectra.core.errors import DataError, UsageError, counted, listing
from spectra.core.group import Group

MOST_HIERARCHICAL = 20_000
MOST_CLUSTERS_TRIED = 10
SILHOUETTE_ROWS = 2000
START_ROWS = 5000  # k-means tries its many starts on these, and then refines the best on all
MOST_STARTS_ON_MANY = 20  # rows, or counts to try
MOST_STEPS, MOST_MOVES = 300, 20
WIDEST_WITHOUT_TABLE = 100  # variables, beyond which a table of distances is quicker than measuring them anew
FIRST_STEP_CENTRES = 200


class Cluster(Analysis):
    """Without `clusters`, the count with the best mean silhouette is kept. `p` is Minkowski's exponent.

    `two_step` joins the centres of a fine k-means by Ward's criterion. `compare` names a column of known
    labels for a cross-table. Samples outside the reference go to the nearest centre.
    """

    key, target = "cluster", "compare"
    method: Literal["ward", "average", "complete", "centroid", "single", "kmeans", "two_step"] = "ward"
    clusters: int | None = Field(None, ge=1)
    metric: Metric = "euclidean"
    p: float = Field(2.0, ge=1)
    starts: int = Field(100, ge=1, le=10_000)
    compare: str | None = None

    def check(self) -> None:
        if self.metric != "euclidean" and self.method not in ("average", "complete", "single"):
            raise UsageError(
                f"{self.method} is built on Euclidean means, so it cannot use {self.metric}. Use average or complete."
            )

    def analyse(self, study: Study) -> Group:
        study = in_space(study, self.space)
        reference, rows = study.variables.reference_rows(), study.variables.reference
        if len(reference) < max(self.clusters or 0, 3):
            raise DataError(f"cluster: {len(reference)} samples are too few for {self.clusters or 2} clusters.")
        filler = Filler.fit(reference)
        x = filler.fill(reference.values)
        result = Group(method=self.method, space="PCA scores" if study.is_on_scores else "variables")
        tree = None if self.method == "kmeans" else self._tree(x, result)
        probe = _some(len(x), SILHOUETTE_ROWS)
        between = distance_table(x[probe], self.metric, self.p)
        count = self.clusters
        if count is None:
            tried = range(2, min(MOST_CLUSTERS_TRIED, len(x) - 1) + 1)
            starts = min(self.starts, MOST_STARTS_ON_MANY)
            widths = [_silhouette(between, tree(k)[probe] if tree else _kmeans(x[probe], k, starts)) for k in tried]
            count = tried[int(np.argmax(widths))]
            result.add("tried", "tried", tried).add("silhouette_by_count", "tried", widths)
        labels = tree(count) if tree else _kmeans(x, count, self.starts)
        _, first, codes = np.unique(labels, return_index=True, return_inverse=True)
        codes = np.argsort(np.argsort(first))[codes]  # numbered in order of first appearance
        sizes, centres = class_means(x, codes, len(first))
        squares = ((x - centres[codes]) ** 2).sum(axis=1)
        low, high = np.quantile(np.sqrt(squares), [0.25, 0.75])
        model = Group(far=high + 3 * (high - low), on_scores=study.is_on_scores)
        model.add("centres", "centre column", centres)
        model.children["filler"] = pack(filler)
        result.update(_assign(model, study, ~rows))
        result["label"][rows], result["distance"][rows] = codes + 1, np.sqrt(squares)
        result.add("far", "sample", result["distance"] > model.attrs["far"])
        result.add_numbering("cluster", len(sizes)).add("size", "cluster", sizes)
        result.add_all("", within_ss=squares.sum(), silhouette=_silhouette(between, codes[probe]))
        profile = class_means(without_gaps(study.table.rows(rows)), codes, len(sizes))[1]
        result.add_axis(study.table.axis).add("profile", f"cluster {study.table.axis.name}", profile)
        chosen = "" if self.clusters else ", the count with the best silhouette"
        notes = [
            f"{self.method} finds {counted(len(sizes), 'cluster')}{chosen}: sizes {listing(sizes, 12)}; "
            f"mean silhouette {result['silhouette']:.2f}."
        ]
        notes += self._add_cross_table(result, study) + _far_in_words(result)
        result.attrs |= {"clusters": len(sizes), "note": "\n".join(notes)}
        result.children["model"] = model
        return result

    def extend(self, study: Study) -> Group:
        model = self.state.children["model"]
        study = study.on_scores() if model.attrs["on_scores"] and not study.is_on_scores else study
        result = _assign(model, study, np.ones(len(study.variables), bool))
        result.add("far", "sample", result["distance"] > model.attrs["far"])
        placed = (f"{name} in {label}" for name, label in zip(result["sample"], result["label"], strict=True))
        result.attrs["note"] = "\n".join([f"Nearest cluster: {listing(placed, 15)}.", *_far_in_words(result)])
        return result

    def predict(self, X: Any) -> Array:
        return self._new(X)["label"]

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        return self.fit(X).labels_

    @property
    def labels_(self) -> Array:
        return self.state["label"]

    def _tree(self, x: Array, result: Group) -> Callable[[int], Array]:
        """A function from a count of clusters to the labels."""
        leaves = np.arange(len(x))
        if self.method == "two_step":
            leaves = _first_step(x, min(FIRST_STEP_CENTRES, max(len(x) // 3, self.clusters or 3)))
            sizes = np.bincount(leaves)
            merges = grouping.ward(np.array([np.bincount(leaves, column) / sizes for column in x.T]).T, sizes)
        else:
            require_at_most(len(x), MOST_HIERARCHICAL, f"{self.method} linkage", "Use method: two_step or kmeans.")
            merges = self._linkage(x)
        result.add("height", "merge", merges[:, 2]).add("linkage", "merge field", merges)
        return lambda count: _undo_merges(merges, count)[leaves]

    def _linkage(self, x: Array) -> Array:
        if self.method == "ward" and x.shape[1] <= WIDEST_WITHOUT_TABLE:
            return grouping.ward(x, np.ones(len(x)))
        from scipy.cluster.hierarchy import linkage

        return linkage(distances(x, self.metric, self.p), self.method)

    def _add_cross_table(self, result: Group, study: Study) -> list[str]:
        if not self.compare:
            return []
        classes, codes = classes_of(study.column(self.compare))
        known = (codes >= 0) & (result["label"] > 0)
        table = np.zeros((len(result["cluster"]), len(classes)), int)
        np.add.at(table, (result["label"][known] - 1, codes[known]), 1)
        both, rows, columns, total = (
            (counts * (counts - 1) / 2).sum() for counts in (table, table.sum(1), table.sum(0), table.sum())
        )
        chance = rows * columns / max(total, 1)
        index = (both - chance) / (((rows + columns) / 2 - chance) or 1)
        result.add("class", "class", classes).add("cross_table", "cluster class", table).add("adjusted_rand", "", index)
        return [f"Against {self.compare}, the adjusted Rand index is {index:.2f}."]


def _kmeans(x: Array, count: int, starts: int) -> Array:
    columns = _columns(x[_some(len(x), START_ROWS)])
    starts = starts if len(x) <= START_ROWS else min(starts, MOST_STARTS_ON_MANY)
    tried = (grouping.seeds(columns, draws) for draws in np.random.default_rng(0).random((starts, count)))
    fits = ((*grouping.lloyd(columns, centres, MOST_STEPS), centres) for centres in tried)
    _, labels, centres = min(fits, key=lambda fit: fit[0])
    return _polished(x, labels) if len(x) <= START_ROWS else grouping.lloyd(_columns(x), centres, MOST_STEPS)[1]


def _first_step(x: Array, count: int) -> Array:
    """Many small groups, which need not be the best ones."""
    columns = _columns(x[_some(len(x), 2 * START_ROWS)])
    centres = grouping.seeds(columns, np.random.default_rng(0).random(count))
    grouping.lloyd(columns, centres, 10)
    return np.unique(grouping.lloyd(_columns(x), centres, 1)[1], return_inverse=True)[1]


def _some(count: int, most: int) -> Selection:
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False)) if count > most else EVERYTHING


def _columns(x: Array) -> Array:
    return np.ascontiguousarray(x.T, float)


def _polished(x: Array, labels: Array) -> Array:
    """Hartigan's moves: Lloyd's iteration stops where moving a single sample can still lower the sum of squares."""
    rows = np.arange(len(x))
    for _ in range(MOST_MOVES):
        sizes, centres = class_means(x, labels, labels.max() + 1)
        squares = squared_distances(x, centres)
        leaving = squares[rows, labels] * sizes[labels] / np.maximum(sizes[labels] - 1, 1)
        gains = leaving[:, None] - squares * sizes / (sizes + 1)
        gains[rows, labels] = 0
        row, cluster = np.unravel_index(gains.argmax(), gains.shape)
        if gains[row, cluster] <= 1e-9 * leaving[row]:
            break
        labels[row] = cluster
    return labels


def _undo_merges(merges: Array, count: int) -> Array:
    """Labels with the last merges undone. Cutting by height would fail where centroid heights decrease."""
    leaves = len(merges) + 1
    parents, kept = np.arange(2 * leaves - 1), max(leaves - count, 0)
    parents[merges[:kept, :2].astype(int)] = leaves + np.arange(kept)[:, None]
    for _ in range(leaves.bit_length()):
        parents = parents[parents]
    return parents[:leaves]


def _silhouette(between: Array, labels: Array) -> float:
    members = labels[:, None] == np.unique(labels)
    sizes, sums = members.sum(axis=0), between @ members
    if len(sizes) < 2:
        return 0.0
    own_size = members @ sizes
    inside = sums[members] / np.maximum(own_size - 1, 1)
    outside = np.where(members, np.inf, sums / sizes).min(axis=1)
    return float(np.mean((own_size > 1) * (outside - inside) / np.maximum(np.maximum(inside, outside), 1e-300)))


def _assign(model: Group, study: Study, rows: Array) -> Group:
    """The nearest centre for `rows`. A sample with nothing measured gets the label 0."""
    values = study.variables.values
    rows = rows & study.variables.measured
    x, centres = unpack(Filler, model.children["filler"]).fill(values[rows]), model["centres"]
    nearest = squared_distances(x, centres).argmin(axis=1)
    label, distance = np.zeros(len(values), int), np.full(len(values), np.nan)
    label[rows], distance[rows] = nearest + 1, np.linalg.norm(x - centres[nearest], axis=1)
    return Group().add("sample", "sample", study.variables.names).add_all("sample", label=label, distance=distance)


def _far_in_words(result: Group) -> list[str]:
    return [f"Far from every centre: {listing(result['sample'][result['far']], 12)}."] if result["far"].any() else []

"""Hierarchical and k-means clustering."""

import warnings
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, silhouette_score

from spectra.analyses.analysis import Analysis, as_dataset, classes_of, from_dataset, list_marked, require_at_most
from spectra.analyses.distances import Metric, distances, in_space, squared_distances
from spectra.analyses.gaps import Filler, without_gaps
from spectra.analyses.groups import group_means
from spectra.analyses.study import Study
from spectra.core.arrays import EVERYTHING, Array, Selection
from spectra.core.chunk import Chunk
from spectra.core.errors import DataError, UsageError, counted, listing
from spectra.core.labelled import along, over, tree

MOST_HIERARCHICAL = 20_000
MOST_CLUSTERS_TRIED = 10
SILHOUETTE_ROWS = 2000
START_ROWS = 5000  # k-means tries its many starts on these, and then refines the best on all
MOST_STARTS_ON_MANY = 20  # rows, or counts to try
MOST_MOVES = 20
FIRST_STEP_CENTRES = 200
SECOND_STEP_ROWS = 3000


class Cluster(Analysis):
    """Find groups, by a hierarchy or by k-means. Samples outside the reference go to the nearest centre.

    Parameters
    ----------
    method : {"ward", "average", "complete", "centroid", "single", "kmeans", "two_step"}, default "ward"
        `two_step` joins the centres of a fine k-means by Ward's criterion.
    clusters : int, optional
        By default, the count with the best mean silhouette.
    metric : {"euclidean", "minkowski", "manhattan", "cosine"}, default "euclidean"
    p : float, default 2
        Minkowski's exponent.
    starts : int, default 100
        Of k-means.
    compare : str, optional
        A coordinate of known labels, for a cross-table.
    name, space : str, optional
        In a recipe: its result group, and "variables", "scores" or an earlier factor analysis.

    Attributes
    ----------
    labels_ : ndarray
        Each sample's cluster, from 1.
    """

    key, target, phrase, cites = "cluster", "compare", "cluster analysis", {"ward": "Ward 1963"}
    tables = {"cluster": ["size", "cross_table", "profile"], "sample": ["label", "distance", "far"]}
    method: Literal["ward", "average", "complete", "centroid", "single", "kmeans", "two_step"] = "ward"
    clusters: Annotated[int, Field(ge=1)] | None = None
    metric: Metric = "euclidean"
    p: Annotated[float, Field(ge=1)] = 2.0
    starts: Annotated[int, Field(ge=1, le=10_000)] = 100
    compare: str | None = None

    def check(self) -> None:
        if self.metric != "euclidean" and self.method not in ("average", "complete", "single"):
            raise UsageError(
                f"{self.method} is built on Euclidean means, so it cannot use {self.metric}. Use average or complete."
            )

    def analyse(self, study: Study) -> xr.DataTree:
        study = in_space(study, self.space)
        samples = study.in_memory(study.variables, self.key)
        reference, rows = samples.reference_rows(), samples.reference
        if len(reference) < max(self.clusters or 0, 3):
            raise DataError(f"cluster: {counted(len(reference), 'sample')} cannot make {self.clusters or 2} clusters.")
        filler = Filler.fit(reference)
        x = filler.fill(reference.values)
        found: dict[str, Any] = {}
        if self.method != "kmeans":
            merges, leaves = self._hierarchy(x, study)
            found |= over("merge", height=merges[:, 2]) | over("merge field", linkage=merges)

        def labels_for(count: int, rows: Selection, starts: int) -> Array:
            return (
                _undo_merges(merges, count)[leaves][rows]
                if self.method != "kmeans"
                else _kmeans(x[rows], count, starts)
            )

        probe = _some(len(x), SILHOUETTE_ROWS)
        between, count = squareform(distances(x[probe], self.metric, self.p)), self.clusters
        if count is None:
            tried, starts = range(2, min(MOST_CLUSTERS_TRIED, len(x) - 1) + 1), min(self.starts, MOST_STARTS_ON_MANY)
            widths = [_silhouette(between, labels_for(k, probe, starts)) for k in tried]
            count = tried[int(np.argmax(widths))]
            found |= over("tried", tried=np.array(tried), silhouette_by_count=widths)
        codes = pd.factorize(labels_for(count, EVERYTHING, self.starts))[0]  # numbered in order of first appearance
        sizes, centres = group_means(x, codes, codes.max() + 1)
        lengths = np.linalg.norm(x - centres[codes], axis=1)
        low, high = np.quantile(lengths, [0.25, 0.75])
        far, silhouette = high + 3 * (high - low), _silhouette(between, codes[probe])
        label, distance, _ = (values for _, values in _nearest_centre(filler, centres, far, samples).values())
        label[rows], distance[rows] = codes + 1, lengths
        table = study.in_memory(study.table, self.key)
        found |= {
            **over("sample", sample=samples.names, label=label, distance=distance, far=distance > far),
            **over("cluster", cluster=np.arange(len(sizes)) + 1, size=sizes),
            **over("", within_ss=lengths @ lengths, silhouette=silhouette),
            **over(
                f"cluster {table.axis.name}", profile=group_means(without_gaps(table.rows(rows)), codes, len(sizes))[1]
            ),
        }
        chosen = "" if self.clusters else ", the count with the best silhouette"
        space = "PCA scores" if study.is_on_scores else "variables"
        notes = [
            f"{self.method} on the {space} finds {counted(len(sizes), 'cluster')}{chosen}: "
            f"sizes {listing(sizes, 12)}; mean silhouette {silhouette:.2f}."
        ]
        if self.compare:
            found |= _compared(label, *classes_of(study.column(self.compare)))
            notes.append(f"Against {self.compare}, the adjusted Rand index is {found['adjusted_rand']:.2f}.")
        result = along(table.axis, found, method=self.method, space=space, clusters=len(sizes))
        result.attrs["note"] = "\n".join([*notes, *_far_in_words(result)])
        model = xr.Dataset(over("centre column", centres=centres), attrs={"far": far, "on_scores": study.is_on_scores})
        return tree(result, model=tree(model, filler=as_dataset(filler)))

    def extend(self, study: Study) -> xr.Dataset:
        model = self.state.children["model"]
        filler = from_dataset(Filler, model.children["filler"])
        result = study.per_sample(partial(_nearest_centre, filler, model["centres"].values, model.attrs["far"]))
        placed, _ = list_marked(
            result, np.broadcast_to(True, len(study.prepared)), 15, lambda sample, label: f"{sample} in {label}"
        )
        return result.assign_attrs(note="\n".join([f"Nearest cluster: {placed}.", *_far_in_words(result)]))

    def predict(self, X: Any) -> Array:
        """The cluster whose centre is nearest to each sample."""
        return self.judge(X)["label"].values

    def fit_predict(self, X: Any, y: Any = None) -> Array:
        """`fit`, then `labels_`."""
        return self.fit(X).labels_

    @property
    def labels_(self) -> Array:
        return self.state["label"].values

    def _hierarchy(self, x: Array, study: Study) -> tuple[Array, Array]:
        """SciPy's linkage matrix, and each sample's leaf in it."""
        if self.method == "two_step":
            return _two_steps(x, min(FIRST_STEP_CENTRES, max(len(x) // 3, self.clusters or 3)))
        remedy = "use method: two_step or kmeans"
        require_at_most(len(x), MOST_HIERARCHICAL, f"{self.method} linkage", f"Instead, {remedy}.")
        study.require_room(8 * len(x) ** 2, f"{self.method} linkage", remedy)
        return linkage(distances(x, self.metric, self.p), self.method), np.arange(len(x))


def _fitted_kmeans(x: Array, count: int, **options: Any) -> KMeans:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # fewer distinct rows than clusters
        return KMeans(count, random_state=0, **options).fit(x)


def _kmeans(x: Array, count: int, starts: int) -> Array:
    if len(x) <= START_ROWS:
        return _polished(x, _fitted_kmeans(x, count, n_init=starts).labels_)
    start = _fitted_kmeans(x[_some(len(x), START_ROWS)], count, n_init=min(starts, MOST_STARTS_ON_MANY))
    return _fitted_kmeans(x, count, init=start.cluster_centers_).labels_


def _two_steps(x: Array, count: int) -> tuple[Array, Array]:
    """Ward's linkage of some samples, each moved to its small group's centre, so that groups keep their weights."""
    groups = pd.factorize(_fitted_kmeans(x[_some(len(x), 2 * START_ROWS)], count, max_iter=10).predict(x))[0]
    centres = pd.DataFrame(x, copy=False).groupby(groups).mean().to_numpy()
    rows = np.union1d(np.arange(len(x))[_some(len(x), SECOND_STEP_ROWS)], np.unique(groups, return_index=True)[1])
    merges = linkage(centres[groups[rows]], "ward") * [1, 1, np.sqrt(len(x) / len(rows)), 1]
    return merges, np.unique(groups[rows], return_index=True)[1][groups]


def _some(count: int, most: int) -> Selection:
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False)) if count > most else EVERYTHING


def _polished(x: Array, labels: Array) -> Array:
    """Hartigan's moves: Lloyd's iteration stops where moving a single sample can still lower the sum of squares."""
    rows = np.arange(len(x))
    for _ in range(MOST_MOVES):
        sizes, centres = group_means(x, labels, labels.max() + 1)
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
    return float(silhouette_score(between, labels, metric="precomputed")) if 1 < len(set(labels)) < len(labels) else 0.0


def _nearest_centre(filler: Filler, centres: Array, far: float, chunk: Chunk) -> dict[str, Any]:
    """A sample with nothing measured gets the label 0."""
    x, measured = filler.fill(chunk.values), chunk.measured
    nearest = squared_distances(x, centres).argmin(axis=1)
    distance = np.where(measured, np.linalg.norm(x - centres[nearest], axis=1), np.nan)
    return over("sample", label=np.where(measured, nearest + 1, 0), distance=distance, far=distance > far)


def _compared(label: Array, classes: Array, codes: Array) -> dict[str, Any]:
    known = (codes >= 0) & (label > 0)
    table = np.zeros((label.max(), len(classes)), int)
    np.add.at(table, (label[known] - 1, codes[known]), 1)
    index = adjusted_rand_score(codes[known], label[known])
    return {"class": classes, **over("cluster class", cross_table=table), "adjusted_rand": index}


def _far_in_words(result: xr.Dataset) -> list[str]:
    names, count = list_marked(result, result["far"].data, 12)
    return [f"Far from every centre: {names}."] if count else []

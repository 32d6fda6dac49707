"""Hierarchical and k-means clustering."""

from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from pydantic import Field
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_rand_score

from spectra.analyses.analysis import Analysis, as_dataset, classes_of, from_dataset, list_marked, require_at_most
from spectra.analyses.cluster.count import FEW_CLUSTERS, count_of_clusters
from spectra.analyses.cluster.partitions import MOST_STARTS_ON_MANY, kmeans, silhouette_of, two_steps
from spectra.analyses.cluster.zones import MOST_ZONES, zones_of
from spectra.analyses.distances import Metric, distances, in_space, squared_distances
from spectra.analyses.gaps import Filler, without_gaps
from spectra.analyses.groups import cross_table, group_means, some_rows, undo_merges
from spectra.analyses.ordering import sortable
from spectra.analyses.study import Study
from spectra.core.arrays import EVERYTHING, Array, Selection, as_text
from spectra.core.chunk import Chunk
from spectra.core.errors import DataError, UsageError, counted, listing
from spectra.core.labelled import along, over, tree

MOST_HIERARCHICAL = 20_000
SILHOUETTE_ROWS = 2000
FIRST_STEP_CENTRES = 200


class Cluster(Analysis):
    """Find groups, by a hierarchy or by k-means. Samples outside the reference go to the nearest centre.

    Parameters
    ----------
    method : {"ward", "average", "complete", "centroid", "single", "kmeans", "two_step"}, default "ward"
        `two_step` joins the centres of a fine k-means by Ward's criterion.
    clusters : int, optional
        By default, the count with the best mean silhouette, or 1 if no valley in density parts the samples.
    metric : {"euclidean", "minkowski", "manhattan", "cosine"}, default "euclidean"
    p : float, default 2
        Minkowski's exponent.
    starts : int, default 100
        Of k-means.
    compare : str, optional
        A coordinate of known labels, for a cross-table.
    order : str, optional
        A coordinate of depths or dates. Clusters are then unbroken zones along it, numbered from its low end.
    name, space : str, optional
        In a recipe: its result group, and "variables", "scores" or an earlier factor analysis.

    Attributes
    ----------
    labels_ : ndarray
        Each sample's cluster, from 1.
    """

    key, target, phrase, cites = "cluster", "compare", "cluster analysis", {"ward": "Ward 1963"}
    tables = {"cluster": ["size", "start", "end", "cross_table", "profile"], "sample": ["label", "distance", "far"]}
    method: Literal["ward", "average", "complete", "centroid", "single", "kmeans", "two_step"] = "ward"
    clusters: Annotated[int, Field(ge=1)] | None = None
    metric: Metric = "euclidean"
    p: Annotated[float, Field(ge=1)] = 2.0
    starts: Annotated[int, Field(ge=1, le=10_000)] = 100
    compare: str | None = None
    order: str | None = None

    def label_columns(self) -> list[str]:
        return [name for name in (self.compare, self.order) if name]

    def check(self) -> None:
        if self.order and (self.method, self.metric) != ("ward", "euclidean"):
            raise UsageError("zones have the least sum of squares, as Ward's clusters do. Remove method and metric.")
        if self.metric != "euclidean" and self.method not in ("average", "complete", "single"):
            raise UsageError(
                f"{self.method} is built on Euclidean means, so it cannot use {self.metric}. Use average or complete."
            )

    def analyse(self, study: Study) -> xr.DataTree:
        study = in_space(study, self.space)
        samples = study.in_memory(study.variables, self.key)
        reference, rows = samples.reference_rows(), samples.reference
        if len(reference) < (fewest := max(self.clusters or 0, 3)):
            raise DataError(
                f"cluster needs {fewest} reference samples here, but has {counted(len(reference), 'sample')}. "
                f"{'Ask for fewer clusters' if len(reference) >= 3 else 'Add more'}."
            )
        filler = Filler.fit(reference)
        x = filler.fill(reference.values)
        independent = self._independent(study, rows)
        probe = independent[some_rows(len(independent), SILHOUETTE_ROWS)]
        between = squareform(distances(x[probe], self.metric, self.p))
        if self.order:
            codes, found = self._zones(x, study, rows)
        else:
            codes, found = self._groups(x, study, probe, between)
        sizes, centres = group_means(x, codes, codes.max() + 1)
        lengths = np.linalg.norm(x - centres[codes], axis=1)
        low, high = np.quantile(lengths, [0.25, 0.75])
        far, silhouette = high + 3 * (high - low), silhouette_of(between, codes[probe])
        label, distance, _ = (values for _, values in _nearest_centre(filler, centres, far, samples).values())
        if self.order and not rows.all():  # a step that was left out of the fit still lies in a zone
            keys = sortable(study.column(self.order), self.order)
            zone = np.searchsorted(found["start"][1], keys, "right").clip(1)
            label = np.where(samples.measured & (as_text(keys) != ""), zone, label)
        label[rows], distance[rows] = codes + 1, lengths
        table = study.in_memory(study.table, self.key)
        profile = group_means(without_gaps(table.rows(rows)), codes, len(sizes))[1]
        found |= over("sample", sample=samples.names, label=label, distance=distance, far=distance > far)
        found |= over("cluster", cluster=np.arange(len(sizes)) + 1, size=sizes)
        found |= over(f"cluster {table.axis.name}", profile=profile)
        found |= over("", within_ss=lengths @ lengths, silhouette=silhouette)
        space = "PCA scores" if study.is_on_scores else "variables"
        notes = [self._in_words(found, sizes, space)]
        if self.compare:
            found |= _compared(label, *classes_of(study.column(self.compare)))
            notes.append(f"Against {self.compare}, the adjusted Rand index is {found['adjusted_rand']:.2f}.")
        result = along(table.axis, found, method=self.method, space=space, clusters=len(sizes))
        result.attrs |= {"order": self.order} if self.order else {}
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

    def _independent(self, study: Study, rows: Array) -> Array:
        """One row of each object, since replicates would pass for clusters. A few noticed sets may be clusters."""
        first = np.sort(np.unique(study.objects()[rows], return_index=True)[1])
        return first if len(first) > (2 if study.replicates else FEW_CLUSTERS) else np.arange(rows.sum())

    def _groups(self, x: Array, study: Study, probe: Array, between: Array) -> tuple[Array, dict[str, Any]]:
        """Each row's cluster, from 0 in order of first appearance. `between` are the distances among the `probe`."""
        found: dict[str, Any] = {}
        if self.method != "kmeans":
            merges, leaves = self._hierarchy(x, study)
            found |= over("merge", height=merges[:, 2]) | over("merge field", linkage=merges)

        def labels_for(count: int, rows: Selection, starts: int) -> Array:
            if self.method == "kmeans":
                return kmeans(x[rows], count, min(starts, self.starts))
            return undo_merges(merges, count)[leaves][rows]

        count = self.clusters
        if count is None:
            points = x[probe] / np.linalg.norm(x[probe], axis=1, keepdims=True) if self.metric == "cosine" else x[probe]
            count, tried = count_of_clusters(points, between, lambda k: labels_for(k, probe, MOST_STARTS_ON_MANY))
            found |= tried
        return pd.factorize(labels_for(count, EVERYTHING, self.starts))[0], found

    def _zones(self, x: Array, study: Study, rows: Array) -> tuple[Array, dict[str, Any]]:
        keys = sortable(study.column(str(self.order)), str(self.order))[rows]
        if (unplaced := as_text(keys) == "").any():
            names = study.column("sample")[rows][unplaced]
            raise DataError(f"cluster: '{self.order}' is empty for {listing(names)}. Fill it in, or exclude them.")
        positions, steps = np.unique(keys, return_inverse=True)
        codes = zones_of(x, steps, self.clusters)
        extent = pd.Series(steps).groupby(codes)
        return codes, over("cluster", start=positions[extent.min()], end=positions[extent.max()])

    def _in_words(self, found: dict[str, Any], sizes: Array, space: str) -> str:
        if self.order:
            spans = map("{} to {}".format, as_text(found["start"][1]), as_text(found["end"][1]), strict=True)
            capped = " That is the most tried; ask for more with clusters." if len(sizes) == MOST_ZONES else ""
            zones = f"{counted(len(sizes), 'zone')}: {listing(spans, MOST_ZONES)}."
            return f"Along {self.order}, the {space} make {zones}{'' if self.clusters else capped}"
        if len(sizes) == 1 and not self.clusters:
            return f"The {space} form one group: one cloud often has gaps as wide (p = {found['one_group_p']:.2g})."
        chosen = "" if self.clusters else ", the count with the best silhouette"
        return (
            f"{self.method} on the {space} finds {counted(len(sizes), 'cluster')}{chosen}: "
            f"sizes {listing(sizes, 12)}; mean silhouette {found['silhouette'][1]:.2f}."
        )

    def _hierarchy(self, x: Array, study: Study) -> tuple[Array, Array]:
        """SciPy's linkage matrix, and each sample's leaf in it."""
        if self.method == "two_step":
            return two_steps(x, min(FIRST_STEP_CENTRES, max(len(x) // 3, self.clusters or 3)))
        remedy = "use method: two_step or kmeans"
        require_at_most(len(x), MOST_HIERARCHICAL, f"{self.method} linkage", f"Instead, {remedy}.")
        study.require_room(8 * len(x) ** 2, f"{self.method} linkage", remedy)
        return linkage(distances(x, self.metric, self.p), self.method), np.arange(len(x))


def _nearest_centre(filler: Filler, centres: Array, far: float, chunk: Chunk) -> dict[str, Any]:
    """A sample with nothing measured gets the label 0."""
    x, measured = filler.fill(chunk.values), chunk.measured
    nearest = squared_distances(x, centres).argmin(axis=1)
    distance = np.where(measured, np.linalg.norm(x - centres[nearest], axis=1), np.nan)
    return over("sample", label=np.where(measured, nearest + 1, 0), distance=distance, far=distance > far)


def _compared(label: Array, classes: Array, codes: Array) -> dict[str, Any]:
    known, table = (codes >= 0) & (label > 0), cross_table(label - 1, codes, (label.max(), len(classes)))
    index = adjusted_rand_score(codes[known], label[known])
    return {"class": classes, **over("cluster class", cross_table=table), "adjusted_rand": index}


def _far_in_words(result: xr.Dataset) -> list[str]:
    names, count = list_marked(result, result["far"].data, 12)
    return [f"Far from every centre: {names}."] if count else []

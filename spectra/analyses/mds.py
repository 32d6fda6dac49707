"""Multidimensional scaling: a map whose distances follow the samples' dissimilarities."""

from typing import Annotated, Any, Literal

import numpy as np
import xarray as xr
from pydantic import Field, PositiveInt
from scipy import optimize
from scipy.sparse.linalg import eigsh
from scipy.spatial.distance import pdist, squareform

from spectra.analyses.analysis import Analysis, require_at_most
from spectra.analyses.distances import Metric, distances, in_space, inner_products
from spectra.analyses.gaps import without_gaps
from spectra.analyses.study import Study
from spectra.core.arrays import Array, as_text, folded
from spectra.core.chunk import Chunk
from spectra.core.engine import gathered
from spectra.core.errors import DataError, UsageError, counted
from spectra.core.labelled import numbered, over, tree
from spectra.decomposition.solvers.exact import positive_largest

MOST_SAMPLES = {"classical": 5000, "nonmetric": 2000}
MOST_STRESS_PAIRS = 200_000
MOST_SHEPARD_PAIRS = 5000
FEW = 60  # samples, up to which local minima are common and further starts are cheap
FURTHER_STARTS, SCATTER = 7, 0.7
STRESS_WORDS = [(0.025, "excellent"), (0.05, "good"), (0.1, "fair"), (np.inf, "poor")]  # Kruskal's grades


class MDS(Analysis):
    """Draw a map whose distances follow the samples' dissimilarities.

    Parameters
    ----------
    method : {"classical", "nonmetric"}, default "classical"
    metric : str, optional
        As for `Cluster`, or "chi_square"; "precomputed" reads the table itself as distances, and "similarity" as
        similarities. By default a symmetric table with the same names on its rows and columns is read so, and
        anything else gets Euclidean distances.
    dimensions : int, default 2
    p : float, default 2
        Minkowski's exponent.
    name, space : str, optional
        As for `Cluster`.

    Attributes
    ----------
    coordinates_ : ndarray of shape (samples, dimensions)
    stress_ : float
        Kruskal's stress-1, with ties free to break.
    """

    key, phrase, tables = "mds", "multidimensional scaling", {"sample": None}
    cites = {"classical": "Torgerson 1952; Gower 1966", "nonmetric": "Kruskal 1964"}
    method: Literal["classical", "nonmetric"] = "classical"
    metric: Metric | Literal["chi_square", "precomputed", "similarity"] | None = None
    dimensions: PositiveInt = 2
    p: Annotated[float, Field(ge=1)] = 2.0

    def analyse(self, study: Study) -> xr.DataTree:
        require_at_most(
            len(study.table), MOST_SAMPLES[self.method], f"{self.method} MDS", "The PCA's scores are a map that scales."
        )
        is_square = study.table.shape[0] == study.table.shape[1]
        metric = self.metric or (is_square and _kind_of_square(gathered(study.table))) or "euclidean"
        as_given = metric in ("chi_square", "precomputed", "similarity")
        chunk = study.in_memory(study.table if as_given else in_space(study, self.space).variables, self.key)
        usable = chunk.measured
        if metric in ("precomputed", "similarity"):
            given = _given_distances(chunk, metric)
        else:
            given = distances(without_gaps(chunk.rows(usable)), metric, self.p)
        if self.dimensions >= usable.sum():
            raise UsageError(
                f"mds: a map in {counted(self.dimensions, 'dimension')} needs more than "
                f"{counted(usable.sum(), 'sample')}. Add samples, or lower dimensions."
            )
        if not given.any():
            raise DataError(f"mds: no two samples differ by the {metric} distance. Choose other variables.")
        eigenvalues, points = _classical(given, self.dimensions)
        if self.method == "nonmetric":
            points = _nonmetric(given, points)
        points *= positive_largest(points)
        mapped = pdist(points)
        if len(given) > MOST_STRESS_PAIRS:
            pairs = np.random.default_rng(0).integers(len(given), size=MOST_STRESS_PAIRS)
            given, mapped = given[pairs], mapped[pairs]
        order, tied = _ranking(given)
        fitted = _monotone_fit(given, mapped, order, tied)
        stress = np.sqrt(((mapped - fitted) ** 2).sum() / (mapped**2).sum())
        coordinates = np.full((len(usable), self.dimensions), np.nan)
        coordinates[usable] = points
        shown = order[:: len(given) // MOST_SHEPARD_PAIRS + 1]
        quality = next(word for level, word in STRESS_WORDS if stress <= level)
        note = f"The {self.method} map in {self.dimensions} dimensions has a stress of {stress:.3f} ({quality})."
        variables = {
            **numbered("dimension", self.dimensions),
            **over("sample dimension", coordinates=coordinates),
            **over("dimension", eigenvalues=eigenvalues),
            **over("pair", dissimilarity=given[shown], map_distance=mapped[shown], disparity=fitted[shown]),
        }
        return tree(
            xr.Dataset(variables | {"stress": stress}, {"sample": chunk.names}, {"metric": metric, "note": note})
        )

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """`fit`, then `coordinates_`."""
        return self.fit(X).coordinates_


def _ordered_square(table: Chunk) -> Array | None:
    """The table with its columns in the order of its rows, if they name the same things."""
    if table.values.shape[0] != table.values.shape[1]:
        return None
    places = {folded(name): place for place, name in enumerate(table.axis.values)}
    names = list(map(folded, as_text(table.names)))
    return table.values[:, [places[name] for name in names]] if set(names) == set(places) else None


def _kind_of_square(table: Chunk) -> str | None:
    square = _ordered_square(table)
    if square is None or not np.allclose(square, np.where(np.isnan(square.T), square, square.T), equal_nan=True):
        return None
    return "similarity" if np.nan_to_num(np.diag(square)).any() else "precomputed"


def _given_distances(table: Chunk, metric: str) -> Array:
    square = _ordered_square(table)
    square = table.values if square is None else square
    if square.shape[0] != square.shape[1]:
        raise DataError(f"mds: a table of distances must be square, not {square.shape[0]} by {square.shape[1]}.")
    square = np.where(np.isnan(square), square.T, square)
    if metric == "similarity":
        square = np.sqrt(np.maximum(np.add.outer(np.diag(square), np.diag(square)) - 2 * square, 0))
    given = squareform(square, checks=False)
    if not (given >= 0).all() or not np.allclose(given, squareform(square.T, checks=False)):
        raise DataError("mds: the table of distances must be symmetric, whole and not negative. Check its cells.")
    return given


def _classical(given: Array, dimensions: int) -> tuple[Array, Array]:
    inner = inner_products(given)
    if len(inner) > 100 * dimensions:
        values, vectors = eigsh(inner, dimensions, which="LA", v0=np.random.default_rng(0).normal(size=len(inner)))
    else:
        values, vectors = (part[..., -dimensions:] for part in np.linalg.eigh(inner))
    return values[::-1], vectors[:, ::-1] * np.sqrt(np.maximum(values[::-1], 0))


def _ranking(given: Array) -> tuple[Array, bool]:
    order = np.argsort(given)
    return order, not np.diff(given[order]).all()


def _monotone_fit(given: Array, mapped: Array, order: Array, tied: bool) -> Array:
    order = np.lexsort((mapped, given)) if tied else order
    fitted = np.empty_like(mapped)
    fitted[order] = optimize.isotonic_regression(mapped[order]).x
    return fitted


def _nonmetric(given: Array, start: Array) -> Array:
    """Minimise stress-1 directly by L-BFGS. scikit-learn's SMACOF holds ties together, and so stops higher."""
    ranking = _ranking(given)

    def squared_stress(flat: Array) -> tuple[float, Array]:
        points = flat.reshape(start.shape)
        mapped = pdist(points)
        misses = mapped - _monotone_fit(given, mapped, *ranking)
        size = mapped @ mapped
        value = misses @ misses / size
        pull = squareform(2 * (misses / np.maximum(mapped, 1e-12) - value) / size)
        return value, (pull.sum(axis=1)[:, None] * points - pull @ points).ravel()

    rng = np.random.default_rng(0)
    spreads = [1e-6]  # just enough to part points that coincide
    if len(start) <= FEW:
        spreads += [SCATTER] * FURTHER_STARTS
    starts = [start / start.std() + rng.normal(0, spread, start.shape) for spread in spreads]
    options = {"gtol": 1e-9, "ftol": 1e-9, "maxiter": 300}
    fits = [
        optimize.minimize(squared_stress, one.ravel(), jac=True, method="L-BFGS-B", options=options) for one in starts
    ]
    points = min(fits, key=lambda fit: fit.fun).x.reshape(start.shape)
    points -= points.mean(axis=0)
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T
    return points * np.linalg.norm(given) / np.linalg.norm(pdist(points))

"""Exploratory factor analysis of the correlation matrix."""

from functools import partial
from typing import Literal

import numpy as np
import xarray as xr
from pydantic import PositiveFloat, PositiveInt

from spectra.analyses.analysis import Analysis, as_dataset, from_dataset, one_feature
from spectra.analyses.factor.adequacy import add_adequacy, add_fit
from spectra.analyses.factor.likelihood import LEAST_UNIQUENESS, maximum_likelihood
from spectra.analyses.factor.parallel import chance_eigenvalues
from spectra.analyses.factor.rotation import rotate
from spectra.analyses.gaps import Filler
from spectra.analyses.study import Study
from spectra.core.arrays import Array
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk, Step
from spectra.core.engine import drawn, gathered, mapped, subset, total
from spectra.core.errors import DataError, UsageError, counted, listing
from spectra.core.estimator import Transformer
from spectra.core.labelled import along, numbered, over, sample_names, tree

MOST_VARIABLES = 500


class Factor(Analysis, Transformer):
    """Exploratory factor analysis of the correlation matrix. Scores are by regression.

    Parameters
    ----------
    factors : int, optional
        By default, by parallel analysis: as many as have eigenvalues above the 95th percentile of shuffled data's.
    method : {"principal", "ml"}, default "principal"
    rotation : {"varimax", "none", "promax", "oblimin"}, default "varimax"
        Kaiser-normalised.
    threshold : float, optional
        Instead, keep as many as have eigenvalues above this. 1 is Kaiser's rule.
    name, space : str, optional
        In a recipe: its result group. It always works on the variables.

    Attributes
    ----------
    loadings_ : ndarray of shape (variables, factors)
    kmo_, bartlett_chi2_ : float
    """

    key, phrase, cites = "factor", "factor analysis", {"varimax": "Kaiser 1958"}
    tables = {"variable": ["loadings", "communalities", "kmo_per_variable"]}
    factors: PositiveInt | None = None
    method: Literal["principal", "ml"] = "principal"
    rotation: Literal["none", "varimax", "promax", "oblimin"] = "varimax"
    threshold: PositiveFloat | None = None

    def check(self) -> None:
        if self.space not in (None, "variables"):
            raise UsageError("scores are uncorrelated, so there is nothing to factor in them. Remove space.")

    def analyse(self, study: Study) -> xr.DataTree:
        if study.variables.shape[1] > MOST_VARIABLES or study.is_on_scores:
            raise UsageError(f"factor works on up to {MOST_VARIABLES} variables. Add a lines, peaks or bin stage.")
        rows = study.reference
        data = study.variables if rows.all() else subset(study.variables, np.flatnonzero(rows))
        sample = gathered(drawn(data))
        filler = Filler.fit(sample)
        filled = filler.fill(sample.values)
        n, (centre, covariance) = len(data), _moments(data, filler, filled.mean(axis=0, dtype=float))
        spread = np.sqrt(np.maximum(np.diag(covariance), 0))
        varying = spread > 1e-12 * np.nanmax(np.abs(sample.values))
        p, axis = int(varying.sum()), sample.axis[varying]
        if n < 3:
            raise DataError(f"factor needs three samples to find a correlation, but has {counted(n, 'sample')}.")
        if p < 2:
            raise DataError(
                f"factor needs two variables that vary, but finds {f'only {axis.values[0]}' if p else 'none'}"
                f"{one_feature(len(varying))}. Name more in input.variables."
            )
        correlation = covariance[np.ix_(varying, varying)] / np.outer(spread[varying], spread[varying])
        values, vectors = (part[..., ::-1] for part in np.linalg.eigh(correlation))
        rank = int(np.count_nonzero(values > 1e-10 * values[0]))
        objects = len(np.unique(study.objects()[rows]))  # replicates are no further evidence
        is_parallel = not self.factors and not self.threshold
        least = chance_eigenvalues(filled[:, varying], max(objects, 3)) if is_parallel else self.threshold or 0
        above = int(np.cumprod(values > least).sum())
        count = self._count(above, p, rank)
        loadings = vectors[:, :count] * np.sqrt(values[:count])
        result = along(axis, numbered("factor", count), factors=count, method=self.method, rotation=self.rotation)
        notes = [add_adequacy(result, correlation, objects, axis.name, singular=rank < p)]
        if is_parallel:
            result.update(over("rank", chance_eigenvalues=least))
            stand = f"{counted(above, 'factor')} above chance" if above else "no factor above chance, but one is shown"
            notes.append(f"Parallel analysis finds {stand}.")
        if self.method == "ml":
            loadings, uniqueness = maximum_likelihood(correlation, count)
            notes += add_fit(result, correlation, loadings, uniqueness, objects)
            if (heywood := uniqueness <= 1.05 * LEAST_UNIQUENESS).any():
                notes.append(
                    f"A Heywood case: no unique variance is left for {listing(axis.values[heywood])}. "
                    "Try fewer factors."
                )
        pattern, between = rotate(loadings, self.rotation)
        communalities = (loadings**2).sum(axis=1)
        weights, precision = np.zeros((len(varying), count)), np.linalg.pinv(correlation, 1e-10, hermitian=True)
        weights[varying] = precision @ pattern @ between / spread[varying, None]
        result.update(over(f"{axis.name} factor", loadings=pattern, structure=pattern @ between))
        result.update(over(axis.name, communalities=communalities, uniquenesses=1 - communalities))
        result.update(numbered("other_factor", count) | over("factor other_factor", factor_correlation=between))
        result.update(over("rank", eigenvalues=values) | over("factor", ss_loadings=(pattern**2).sum(axis=0)))
        how = f"{self.method}, rotation {self.rotation}"
        notes.insert(1, f"{counted(count, 'factor')} ({how}) explain {communalities.mean():.0%} of the variance.")
        notes += [f"Factor {place}: {_main_loadings(column, axis)}." for place, column in enumerate(pattern.T, 1)]
        result.attrs["note"] = "\n".join(notes)
        fitted = over("input score", weights=weights) | over("input", centre=centre)
        model = tree(xr.Dataset(fitted), filler=as_dataset(filler))
        return tree(_scores(model, study).merge(result, combine_attrs="no_conflicts"), model=model)

    def extend(self, study: Study) -> xr.Dataset:
        return _scores(self.state.children["model"], study)

    def transformed(self, data: xr.DataArray) -> xr.DataArray:
        return mapped(data, _scoring(self.state.children["model"]))

    def output_axis(self) -> Axis:
        return Axis("factor", self.factor_)

    def _count(self, wanted: int, p: int, rank: int) -> int:
        most = rank
        if self.method == "ml":
            if rank < p:
                raise DataError(
                    "factor: the correlation matrix is singular, which ml cannot take. Use method: principal."
                )
            most = max((k for k in range(1, p) if (p - k) ** 2 >= p + k), default=0)
        if (self.factors or 1) > most:
            raise UsageError(
                f"factor: {p} variables allow at most {most} factors by {self.method}, not {self.factors or 1}."
            )
        return self.factors or int(np.clip(wanted, 1, most))


def _moments(data: xr.DataArray, filler: Filler, near: Array) -> tuple[Array, Array]:
    """The mean and the covariance, in one pass. Products are summed about a point `near` the mean, to keep digits."""
    sums, count = total(data, partial(_sums_of_products, filler, near)), len(data)
    offset = sums[-1, :-1] / count
    return near + offset, (sums[:-1, :-1] - count * np.outer(offset, offset)) / max(count - 1, 1)


def _sums_of_products(filler: Filler, centre: Array, chunk: Chunk) -> Array:
    x = np.column_stack([filler.fill(chunk.values) - centre, np.ones(len(chunk))])
    return x.T @ x


def _scoring(model: xr.DataTree) -> Step:
    filler = from_dataset(Filler, model.children["filler"])
    return partial(_scored, filler, model.dataset["centre"].values, model.dataset["weights"].values)


def _scored(filler: Filler, centre: Array, weights: Array, chunk: Chunk) -> Chunk:
    scores = np.where(chunk.measured[:, None], (filler.fill(chunk.values) - centre) @ weights, np.nan)
    return chunk.having(values=scores, axis=Axis("factor", np.arange(weights.shape[1]) + 1), cells={}, units="")


def _scores(model: xr.DataTree, study: Study) -> xr.Dataset:
    scores = mapped(study.variables, _scoring(model))
    variables = numbered("factor", scores.shape[1]) | over("sample factor", scores=scores.data)
    return study.store.keep(xr.Dataset(variables, sample_names(scores)))


def _main_loadings(column: Array, axis: Axis) -> str:
    marked = [row for row in np.argsort(-np.abs(column)) if abs(column[row]) >= 0.5]
    return listing(f"{axis.values[row]} {column[row]:+.2f}" for row in marked) or "no loading reaches 0.5"

"""Exploratory factor analysis of the correlation matrix."""

from typing import Any, Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy import special

from spectra.analyses.analysis import Analysis, Study, pack, unpack
from spectra.analyses.factor.rotation import rotate
from spectra.analyses.gaps import Filler
from spectra.core.arrays import Array
from spectra.core.errors import DataError, UsageError, counted, listing, p_value
from spectra.core.group import Group
from spectra.decomposition.solvers.exact import positive_largest

MOST_VARIABLES = 500
LEAST_UNIQUENESS = 0.005
MOST_STEPS = 2000
KMO_WORDS = [(0.8, "well suited"), (0.6, "suited"), (0.5, "barely suited"), (-1, "not suited")]


class Factor(Analysis):
    """Without `factors`, as many as the correlation matrix has eigenvalues above `threshold`.

    Rotations are Kaiser-normalised, and scores are by regression.
    """

    key = "factor"
    factors: PositiveInt | None = None
    method: Literal["principal", "ml"] = "principal"
    rotation: Literal["none", "varimax", "promax", "oblimin"] = "varimax"
    threshold: PositiveFloat = 1.0

    def check(self) -> None:
        if self.space not in (None, "variables"):
            raise UsageError("scores are uncorrelated, so there is nothing to factor in them. Remove space.")

    def analyse(self, study: Study) -> Group:
        reference = study.variables.reference_rows()
        if len(reference.axis) > MOST_VARIABLES or study.is_on_scores:
            raise UsageError(
                f"factor works on up to {MOST_VARIABLES} variables in memory. Add a lines, peaks or bin stage."
            )
        filler = Filler.fit(reference)
        x = filler.fill(reference.values).astype(float)
        spread = x.std(axis=0, ddof=1)
        varying = spread > 1e-12 * np.abs(x).max()
        n, p, axis = len(x), int(varying.sum()), reference.axis[varying]
        if p < 2 or n < 3:
            raise DataError("factor needs three samples and two variables that vary.")
        correlation = np.corrcoef(x[:, varying], rowvar=False)
        values, vectors = (part[..., ::-1] for part in np.linalg.eigh(correlation))
        rank = int(np.count_nonzero(values > 1e-10 * values[0]))
        count = self._count(values, rank)
        loadings = vectors[:, :count] * np.sqrt(values[:count])
        result = (
            Group(factors=count, method=self.method, rotation=self.rotation)
            .add_axis(axis)
            .add_numbering("factor", count)
        )
        notes = [_add_adequacy(result, correlation, n, axis.name, singular=rank < p)]
        if self.method == "ml":
            loadings, uniqueness = _maximum_likelihood(correlation, count)
            notes += _add_fit(result, correlation, loadings, uniqueness, n)
            if (heywood := uniqueness <= 1.05 * LEAST_UNIQUENESS).any():
                notes.append(
                    f"A Heywood case: no unique variance is left for {listing(axis.values[heywood])}. "
                    "Try fewer factors."
                )
        pattern, between = rotate(loadings, self.rotation)
        order = (
            np.argsort(-(pattern**2).sum(axis=0), kind="stable")
            if self.rotation != "none" or self.method == "ml"
            else np.arange(count)
        )
        signs = positive_largest(pattern[:, order])
        pattern, between = pattern[:, order] * signs, between[np.ix_(order, order)] * np.outer(signs, signs)
        communalities = (loadings**2).sum(axis=1)
        weights = np.zeros((len(varying), count))
        weights[varying] = (
            np.linalg.pinv(correlation, 1e-10, hermitian=True) @ pattern @ between / spread[varying, None]
        )
        result.add_all(f"{axis.name} factor", loadings=pattern, structure=pattern @ between)
        result.add_all(axis.name, communalities=communalities, uniquenesses=1 - communalities)
        result.add_numbering("other_factor", count).add("factor_correlation", "factor other_factor", between)
        result.add("eigenvalues", "rank", values).add("ss_loadings", "factor", (pattern**2).sum(axis=0))
        how = f"{self.method}, rotation {self.rotation}"
        notes.insert(1, f"{counted(count, 'factor')} ({how}) explain {communalities.mean():.0%} of the variance.")
        for place, column in enumerate(pattern.T, 1):
            marked = [row for row in np.argsort(-np.abs(column)) if abs(column[row]) >= 0.5]
            named = listing(f"{axis.values[row]} {column[row]:+.2f}" for row in marked)
            notes.append(f"Factor {place}: {named or 'no loading reaches 0.5'}.")
        result.attrs["note"] = "\n".join(notes)
        model = Group().add("weights", "column score", weights).add("centre", "column", x.mean(axis=0))
        model.children["filler"] = pack(filler)
        result.children["model"] = model
        return result.update(_scores(model, study))

    def extend(self, study: Study) -> Group:
        return _scores(self.state.children["model"], study)

    def transform(self, X: Any) -> Array:
        return self._new(X)["scores"]

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        return self.fit(X).transform(X)

    def _count(self, eigenvalues: Array, rank: int) -> int:
        p, most = len(eigenvalues), rank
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
        return self.factors or int(np.clip(np.count_nonzero(eigenvalues > self.threshold), 1, most))


def _scores(model: Group, study: Study) -> Group:
    values = study.variables.values
    scores = (unpack(Filler, model.children["filler"]).fill(values) - model["centre"]) @ model["weights"]
    scores[~study.variables.measured] = np.nan
    return (
        Group()
        .add("sample", "sample", study.variables.names)
        .add_numbering("factor", scores.shape[1])
        .add("scores", "sample factor", scores)
    )


def _add_adequacy(result: Group, correlation: Array, n: int, dim: str, *, singular: bool) -> str:
    p = len(correlation)
    freedom = p * (p - 1) // 2
    if singular:
        result.add_all("", kmo=np.nan, bartlett_chi2=np.nan, bartlett_df=freedom, bartlett_p=np.nan)
        return (
            "The correlation matrix is singular (closed data, or more variables than samples), "
            "so KMO and Bartlett's test are undefined."
        )
    precision = np.linalg.inv(correlation)
    plain = (correlation**2).sum(axis=0) - 1
    partial = (precision**2 / np.outer(np.diag(precision), np.diag(precision))).sum(axis=0) - 1
    kmo = plain.sum() / (plain.sum() + partial.sum())
    chi2 = -(n - 1 - (2 * p + 5) / 6) * np.linalg.slogdet(correlation)[1]
    chance = special.chdtrc(freedom, chi2)
    result.add_all("", kmo=kmo, bartlett_chi2=chi2, bartlett_df=freedom, bartlett_p=chance)
    result.add("kmo_per_variable", dim, plain / (plain + partial))
    verdict = next(word for level, word in KMO_WORDS if kmo >= level) if chance < 0.05 else "not suited"
    return (
        f"The data are {verdict} to factoring: KMO {kmo:.2f}, Bartlett's χ² {chi2:.4g} on {freedom} df, "
        f"{p_value(chance)}."
    )


def _maximum_likelihood(correlation: Array, count: int) -> tuple[Array, Array]:
    """Fisher scoring on the log uniquenesses (Jöreskog, 1967). LᵀΨ⁻¹L comes out diagonal."""

    def evaluate(logs: Array) -> tuple[float, Array, Array, Array]:
        """The discrepancy, its gradient and expected Hessian, and the best loadings."""
        roots = np.exp(logs / 2)
        values, vectors = (part[..., ::-1] for part in np.linalg.eigh(correlation / np.outer(roots, roots)))
        used = min(count, np.count_nonzero(values > 1))
        rest, others = values[used:], vectors[:, used:]
        loadings = roots[:, None] * vectors[:, :count] * np.sqrt(np.maximum(values[:count] - 1, 0))
        return (rest - np.log(rest) - 1).sum(), others**2 @ (1 - rest), (others @ others.T) ** 2, loadings

    least = np.log(LEAST_UNIQUENESS)
    logs = np.log((1 - count / (2 * len(correlation))) / np.diag(np.linalg.inv(correlation))).clip(least, 0)
    misfit, gradient, hessian, loadings = evaluate(logs)
    damping = 1e-3
    for _ in range(MOST_STEPS):
        free = np.flatnonzero((logs > least) | (gradient < 0))
        if np.abs(gradient[free]).max(initial=0) < 1e-7 or damping > 1e6:
            break
        trial = logs.copy()
        trial[free] -= np.linalg.solve(hessian[np.ix_(free, free)] + damping * np.eye(len(free)), gradient[free])
        if (found := evaluate(trial := trial.clip(least, 1)))[0] < misfit:
            logs, (misfit, gradient, hessian, loadings), damping = trial, found, damping / 3
        else:
            damping *= 10
    return loadings, np.exp(logs)


def _add_fit(result: Group, correlation: Array, loadings: Array, uniqueness: Array, n: int) -> list[str]:
    p, k = loadings.shape
    ratio = np.linalg.solve(loadings @ loadings.T + np.diag(uniqueness), correlation)
    chi2 = (n - 1 - (2 * p + 5) / 6 - 2 * k / 3) * (np.trace(ratio) - np.linalg.slogdet(ratio)[1] - p)
    freedom = ((p - k) ** 2 - p - k) // 2
    chance = special.chdtrc(freedom, chi2) if freedom else np.nan
    result.add_all("", chi2=chi2, df=freedom, p=chance)
    return [f"The test of fit says that more factors are needed ({p_value(chance)})."] if chance < 0.05 else []

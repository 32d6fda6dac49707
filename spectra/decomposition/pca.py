"""The PCA model."""

from collections.abc import Sequence
from dataclasses import field
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
import xarray as xr
from pydantic import Field, NonNegativeInt, PositiveInt

from spectra.core.arrays import Array
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk, cached_rows
from spectra.core.engine import drawn, gathered, mapped
from spectra.core.errors import DataError, UsageError
from spectra.core.estimator import Transformer
from spectra.core.graphs import Cost
from spectra.core.inputs import as_floats, as_samples, like
from spectra.core.labelled import along, axis_of, numbered, over
from spectra.core.store import Store
from spectra.decomposition.components import FIRST_TRIED, components_of, require_spread
from spectra.decomposition.held_out import choose_rank
from spectra.decomposition.robust import screening
from spectra.decomposition.solvers import exact, krylov
from spectra.decomposition.solvers.choice import Solve, directly, is_small, iteratively, threads_for
from spectra.decomposition.training import Training
from spectra.preprocessing.stage import Stage, Weighting

ROBUST_COMPONENTS = 2
ROBUST_VARIANCE = 0.8  # as in ROBPCA


class PCA(Transformer):
    """Principal component analysis, always centred, of arrays of any size. Tables with gaps are fitted by NIPALS.

    Give `n_components`, `variance` or `rule`. With none, cross-validation chooses, and keeps at least two.

    Parameters
    ----------
    n_components, components : int, optional
        How many to keep. The second is the recipe's name for it. A fraction stands for `variance`.
    variance : float, optional
        Keep enough to hold this share.
    rule : {"kaiser", "cv"}, optional
        Keep those above the mean variance, or those that predict held-out cells.
    robust : bool, default False
        First set aside samples that lie apart from the majority, and by default keep 80 % of the variance.
    limits : {"held_out", "textbook"}, default "held_out"
        How a `Monitor` sets its limits for new samples.
    solver : {"auto", "exact", "randomized"}, default "auto"
    tol : float, default 1e-4
        The relative residual to which each component of a large input is iterated.
    random_state : int, default 0

    Attributes
    ----------
    components_ : ndarray of shape (components, variables)
        Of unit length, with the largest entry positive.
    explained_variance_, explained_variance_ratio_ : ndarray
        With divisor n - 1.
    mean_ : ndarray

    Examples
    --------
    >>> scores = PCA(3).fit_transform(spectra.read("exports/"))  # doctest: +SKIP
    """

    key = "pca"
    n_components: PositiveInt | Annotated[float, Field(gt=0, lt=1)] | None = field(default=None, kw_only=False)
    components: PositiveInt | None = None
    variance: Annotated[float, Field(gt=0, le=1)] | None = None
    rule: Literal["kaiser", "cv"] | None = None
    robust: bool = False
    limits: Literal["held_out", "textbook"] = "held_out"
    solver: Literal["auto", "exact", "randomized"] = "auto"
    tol: Annotated[float, Field(gt=0, lt=1)] = 1e-4
    random_state: NonNegativeInt = 0

    explained_variance_: Array = field(init=False)
    explained_variance_ratio_: Array = field(init=False)
    mean_: Array = field(init=False)

    def check(self) -> None:
        if sum(choice is not None for choice in (self.n_components, self.components, self.variance, self.rule)) > 1:
            raise UsageError("give only one of components, variance and rule.")

    def settings(self) -> dict[str, Any]:
        """A count that the run chose is recorded, so that the recipe gives the same model again."""
        chosen = self.n_components_ if self.is_fitted and not (self._share or self.rule) else None
        return self.get_params() | {"n_components": None, "components": self._count or chosen, "variance": self._share}

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components.

        Parameters
        ----------
        X : DataArray, Dask array, DataFrame or ndarray
            Samples in rows. A lazy array is read a few times, or kept if a costly stage made it.
        y : None
            Not used.
        """
        data = self._first_input(X)
        with Store() as store, threads_for(data):
            data = store.keep(data, Cost.of(data.data))
            self.train(data, drawn(data), [], None, store)
        return self

    def transformed(self, data: xr.DataArray) -> xr.DataArray:
        return mapped(data, self._scores)

    def output_axis(self) -> Axis:
        return Axis("component", self.component_)

    def inverse_transform(self, scores: Any) -> Any:
        """The samples as the components rebuild them."""
        return like(scores, mapped(as_floats(as_samples(scores)), self.rebuild))

    def diagnose(self, X: Any) -> xr.Dataset:
        """Each sample's scores, Hotelling's T² and Q residual. `Monitor` adds limits."""
        scores = gathered(mapped(self._later_input(X), self.diagnosed))
        variables = over("sample component", scores=scores.values) | over(
            "sample", t2=scores.flags["t2"], q=scores.flags["q"]
        )
        return along(scores.axis, variables).assign_coords(sample=scores.names)

    def select(self, count: int) -> Array:
        """The `count` variables that together best carry the components: the pivots of a QR of the loadings."""
        from scipy.linalg import qr

        pivots = qr(self.components_ * np.sqrt(self.explained_variance_)[:, None], mode="r", pivoting=True)[1]
        rest = [column for column in np.argsort(-self.communality_) if column not in pivots[: self.n_components_]]
        return axis_of(self.state).values[[*pivots[: self.n_components_], *rest][:count]]

    @property
    def components_(self) -> Array:
        return self.loadings_

    @property
    def n_components_(self) -> int:
        return len(self.components_)

    def train(
        self,
        prepared: xr.DataArray,
        sample: xr.DataArray,
        stages: Sequence[Stage],
        replicates: str | None,
        store: Store,
    ) -> Training:
        """Fit the `stages`, and itself after them, in as few passes as the data allow."""
        if self.robust:
            screen = screening(gathered(sample), stages, self._count or ROBUST_COMPONENTS)
            prepared, sample = mapped(prepared, screen, example=sample), mapped(sample, screen)
        training, count = Training.of(prepared, sample, stages, replicates), self._count
        by_validation = self.rule == "cv" or not (count or self._share or self.rule or self.robust)
        if by_validation:
            training.held, capped = choose_rank(gathered(sample), stages, replicates, gathered(training.kept_sample))
            count = max(training.held.rank if training.held else 1, 1 if self.rule else 2)
        direct = self.solver == "exact" or (self.solver == "auto" and is_small(*training.kept.shape))
        scatter = training.measure(store, None if direct else count or FIRST_TRIED, self.random_state)
        state = self._fitted(scatter, count, direct)
        if training.weighting:
            state["mean"].values[:] = 0
        if held := training.held:
            state = state.assign(
                numbered("tried", held.press.shape[1]) | over("tried", cv_error=held.errors.mean(axis=0))
            )
        if by_validation and (not held or held.rank < state.sizes["component"]):
            reason = "two for plots, though cross-validation supports one" if held else "too few samples to choose"
            state.attrs["rule"] = reason
        elif by_validation and capped:
            state.attrs["rule"] = "the most that cross-validation tries; more may be real, so give pca.components"
        self.restore(state)
        return training

    def project(self, centred: Array) -> tuple[Array, Array]:
        """Scores and residuals. The array is overwritten."""
        loadings = self.components_.astype(centred.dtype)
        scores = centred @ loadings.T
        if self.gaps_ or not np.isfinite(scores).all():
            return exact.project_with_gaps(centred, loadings)
        centred -= scores @ loadings
        return scores, centred

    def t2(self, scores: Array) -> Array:
        return scores**2 @ self._precisions

    def contributions(self, values: Array) -> tuple[Array, Array]:
        """Each variable's part of T², and its signed residual, whose square is its part of Q."""
        centred = values - self.mean_
        scores, residuals = self.project(centred.copy())
        return np.nan_to_num(centred) * ((scores * self._precisions) @ self.components_), residuals

    def diagnosed(self, chunk: Chunk, weighting: Weighting | None = None) -> Chunk:
        """The scores, with T² and Q as flags. A `weighting` stage is applied on the way, while rows are in cache."""
        kind = chunk.values.dtype
        centre = (weighting.mean_ if weighting else self.mean_).astype(kind)
        weight = weighting.weight_.astype(kind) if weighting else None
        scores, q = np.empty((len(chunk), self.n_components_), kind), np.empty(len(chunk))
        for rows in cached_rows(chunk.values):
            centred = chunk.values[rows] - centre
            if weight is not None:
                centred *= weight
            scores[rows], residuals = self.project(centred)
            q[rows] = np.vecdot(residuals, residuals)
        q[np.isnan(scores[:, 0])] = np.nan
        return chunk.having(values=scores, axis=self.output_axis(), cells={}, units="").with_flags(
            t2=self.t2(scores), q=q
        )

    def rebuild(self, scores: Chunk) -> Chunk:
        if len(scores.axis) != self.n_components_:
            raise DataError(
                f"The scores have {len(scores.axis)} columns, but the model has {self.n_components_} components."
            )
        kind = scores.values.dtype
        return scores.having(
            values=scores.values @ self.components_.astype(kind) + self.mean_.astype(kind), axis=axis_of(self.state)
        )

    @property
    def _precisions(self) -> Array:
        """A component that holds nothing but rounding adds nothing to T²."""
        variances = self.explained_variance_
        return 1 / np.where(variances > 1e-26 * variances[0], variances, np.inf)

    @property
    def _count(self) -> int | None:
        return int(self.components or self.n_components or 0) or None

    @property
    def _share(self) -> float | None:
        return self.n_components if self.n_components and self.n_components < 1 else self.variance

    def _scores(self, chunk: Chunk) -> Chunk:
        kind = chunk.values.dtype
        centre, loadings = self.mean_.astype(kind), self.components_.T.astype(kind)
        scores = np.concatenate([(chunk.values[rows] - centre) @ loadings for rows in cached_rows(chunk.values)])
        if self.gaps_ or not np.isfinite(scores).all():
            if chunk.axis.is_spectral or np.isinf(chunk.values).any():
                chunk.require_finite()
            scores = self.diagnosed(chunk).values
        return chunk.having(values=scores, axis=self.output_axis(), cells={}, units="")

    def _fitted(self, scatter: krylov.Scatter, count: int | None, direct: bool) -> xr.Dataset:
        require_spread(scatter)
        solve: Solve = partial(iteratively, scatter, self.tol, self.random_state)
        if direct or scatter.moments.has_gaps:
            solve = directly(scatter.data, scatter.moments, scatter.weight, self.tol)
        state = components_of(scatter, solve, count, self._wanted)
        return state.assign_attrs(rule=self._rule_in_words(count, state.sizes["component"]))

    def _wanted(self, shares: Array, variables: int) -> int:
        """How many components the rule keeps. More than are known means that more must be found."""
        if self.rule is None:
            needed = int(np.searchsorted(np.cumsum(shares), (self._share or ROBUST_VARIANCE) - 1e-12)) + 1
            return needed if self._share else max(needed, 2)
        above = int(np.count_nonzero(shares > (1 + 1e-9) / variables))
        return max(above, 1) if above < len(shares) else above + 1

    def _rule_in_words(self, count: int | None, kept: int) -> str:
        if self._count:
            return "as asked" if kept == count else f"all that the data allow, of {count} asked for"
        if self._share or (self.robust and not self.rule):
            return f"enough to hold {self._share or ROBUST_VARIANCE:.0%} of the variance"
        return "by Kaiser's rule" if self.rule == "kaiser" else "by cross-validation"

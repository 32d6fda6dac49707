"""The PCA model."""

from functools import partial
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt

from spectra.core import tasks
from spectra.core.arrays import Array
from spectra.core.axis import Axis
from spectra.core.block import Block
from spectra.core.blocks import Blocks, slices
from spectra.core.errors import DataError, UsageError, counted
from spectra.core.estimator import Estimator
from spectra.core.group import Group
from spectra.core.labelled import like, matched, to_blocks
from spectra.core.moments import Moments
from spectra.decomposition.solvers import exact, krylov
from spectra.preprocessing.stage import Stage

EXACT_CELLS = 2**24 + 2**23
EXACT_SIDE = 600
ROBUST_VARIANCE = 0.8  # as in ROBPCA
MOST_CELLS_WITH_GAPS = 20_000_000


class PCA(Estimator):
    """Principal component analysis, always centred, of arrays of any size.

    Give `n_components`, a share of `variance`, or a `rule`: `kaiser` keeps components above the mean
    variance, and `cv` those that predict held-out cells. With none, `cv` chooses, and keeps at least two.
    Tables with gaps are fitted by NIPALS. `robust` first sets aside samples that lie apart from the majority,
    and by default keeps 80 % of the variance.
    Large inputs are iterated until each component's relative residual is below `tol`.
    """

    key = "pca"
    n_components: PositiveInt | None = Field(None, alias="components")
    variance: float | None = Field(None, gt=0, le=1)
    rule: Literal["kaiser", "cv"] | None = None
    robust: bool = False
    limits: Literal["held_out", "textbook"] = "held_out"
    solver: Literal["auto", "exact", "randomized"] = "auto"
    tol: float = Field(1e-4, gt=0, lt=1)
    random_state: int = Field(0, ge=0)

    def __init__(self, n_components: float | None = None, **params: Any) -> None:
        is_share = isinstance(n_components, float) and 0 < n_components < 1  # as scikit-learn takes it
        given = {} if n_components is None else {"variance" if is_share else "n_components": n_components}
        super().__init__(**params | given)

    def check(self) -> None:
        if sum(choice is not None for choice in (self.n_components, self.variance, self.rule)) > 1:
            raise UsageError("give only one of components, variance and rule.")

    @property
    def needs_validation(self) -> bool:
        return self.rule == "cv" or not (self.n_components or self.variance or self.rule or self.robust)

    def settings(self) -> dict[str, Any]:
        """A count that the run chose is recorded, so that the recipe gives the same model again."""
        chosen = self._state is not None and not (self.n_components or self.variance or self.rule)
        return self.model_dump(by_alias=True) | ({"components": self.n_components_} if chosen else {})

    def fit(self, X: Any, y: Any = None) -> Self:
        from spectra.decomposition.training import train

        train(to_blocks(X), [], self)
        return self

    def transform(self, X: Any) -> Any:
        return like(X, self._input(X).then(self._score_block))

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return self.fit(X).transform(X)

    def inverse_transform(self, scores: Any) -> Any:
        """The samples as the components rebuild them."""
        return like(scores, to_blocks(scores).then(self.rebuild))

    def diagnose(self, X: Any) -> Any:
        """A Dataset of each sample's scores, Hotelling's T² and Q residual. `Monitor` adds limits."""
        block = self._input(X).then(self.diagnosed).gather()
        group = Group().add("sample", "sample", block.names).add("scores", "sample component", block.values)
        return group.add_all("sample", t2=block.coords["t2"], q=block.coords["q"]).add_axis(block.axis).to_dataset()

    def select(self, count: int) -> Array:
        """The `count` variables that together best carry the components: the pivots of a QR of the loadings."""
        from scipy.linalg import qr

        pivots = qr(self.components_ * np.sqrt(self.explained_variance_)[:, None], mode="r", pivoting=True)[1]
        rest = [column for column in np.argsort(-self.communality_) if column not in pivots[: self.n_components_]]
        return self.state.axis.values[[*pivots[: self.n_components_], *rest][:count]]

    @property
    def components_(self) -> Array:
        return self.state["loadings"]

    @property
    def n_components_(self) -> int:
        return len(self.components_)

    def learn(self, data: Blocks, moments: Moments, axis: Axis, weight: Array, count: int | None) -> Self:
        """Fit on the reference rows of `data` times `weight`. With no `count`, `variance` or Kaiser's rule decides."""
        variances = np.where(moments.constant, 0, moments.variance * weight**2)
        if moments.rows < 2 or not variances.any():
            held = counted(moments.rows, "usable sample") if moments.rows < 2 else "samples that are all the same"
            raise DataError(
                f"A PCA needs two samples that differ, but there is {held}. To see one file, use `spectra convert`."
            )
        varying = int(np.count_nonzero(variances))
        most = min(moments.rows - 1, varying)
        total = (np.where(moments.constant, 0, moments.squares) * weight**2).sum()
        solve = self._solver(data, moments, weight)
        tried = min(count or 10, most)
        while True:
            solution, drops = solve(tried)
            wanted = count or self._wanted(drops / total, varying)
            if wanted <= tried or tried == most:
                break
            tried = min(wanted if wanted <= len(drops) else 3 * tried, most)
        kept = min(wanted, tried)
        loadings = np.where(moments.constant, 0, solution.loadings[:kept])
        loadings *= exact.positive_largest(loadings.T)[:, None]
        eigenvalues = solution.squares / (moments.rows - 1)
        correlations = loadings * np.sqrt(eigenvalues[:kept, None] / np.where(variances > 0, variances, np.inf))
        state = Group(solver=solution.solver, samples=moments.rows, rule=self._rule_in_words(count, kept))
        state.add_numbering("component", kept).add_axis(axis)
        state.add_all(f"component {axis.name}", loadings=loadings, correlation_loadings=correlations)
        state.add_all("component", explained_variance=eigenvalues[:kept], explained_variance_ratio=drops[:kept] / total)
        state.add("residual", "component", solution.residual[:kept]).add("eigenvalues", "rank", eigenvalues[:most])
        state.add_all(
            axis.name, mean=moments.mean * weight, constant=moments.constant, communality=(correlations**2).sum(axis=0)
        )
        state.attrs["gaps"] = int((moments.rows - moments.count).sum())
        state.attrs["note"] = f"{counted(kept, 'component')} hold {drops[:kept].sum() / total:.1%} of the variance."
        return self.restore(state)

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

    def diagnosed(self, block: Block, scale: Stage | None = None) -> Block:
        """The scores, with T² and Q as coordinates. A `scale` stage is applied on the way, while rows are in cache."""
        kind = block.values.dtype
        centre = (scale.mean_ if scale else self.mean_).astype(kind)
        weight = scale.weight_.astype(kind) if scale else None
        scores, q = np.empty((len(block), self.n_components_), kind), np.empty(len(block))
        for rows in slices(block.values):
            centred = block.values[rows] - centre
            if weight is not None:
                centred *= weight
            scores[rows], residuals = self.project(centred)
            q[rows] = np.vecdot(residuals, residuals)
        q[np.isnan(scores[:, 0])] = np.nan
        return block.having(values=scores, axis=self._score_axis, cells={}, units="").with_coords(
            t2=self.t2(scores), q=q
        )

    def rebuild(self, scores: Block) -> Block:
        if len(scores.axis) != self.n_components_:
            raise DataError(
                f"The scores have {len(scores.axis)} columns, but the model has {self.n_components_} components."
            )
        kind = scores.values.dtype
        return scores.having(
            values=scores.values @ self.components_.astype(kind) + self.mean_.astype(kind), axis=self.state.axis
        )

    @property
    def _precisions(self) -> Array:
        """A component that holds nothing but rounding adds nothing to T²."""
        variances = self.explained_variance_
        return 1 / np.where(variances > 1e-26 * variances[0], variances, np.inf)

    @property
    def _score_axis(self) -> Axis:
        return Axis("component", self.state["component"])

    def _input(self, X: Any) -> Blocks:
        return matched(to_blocks(X), self.state.axis)

    def _score_block(self, block: Block) -> Block:
        kind = block.values.dtype
        centre, loadings = self.mean_.astype(kind), self.components_.T.astype(kind)
        scores = np.concatenate([(block.values[rows] - centre) @ loadings for rows in slices(block.values)])
        if self.gaps_ or not np.isfinite(scores).all():
            if block.axis.is_spectral or np.isinf(block.values).any():
                block.require_finite()
            scores = self.diagnosed(block).values
        return block.having(values=scores, axis=self._score_axis, cells={}, units="")

    def _solver(self, data: Blocks, moments: Moments, weight: Array) -> Any:
        """A function from a count to a solution and the sum of squares that each known component explains."""
        shape = moments.rows, len(weight)
        small = min(shape) <= EXACT_SIDE and shape[0] * shape[1] <= EXACT_CELLS
        if moments.has_gaps or self.solver == "exact" or (self.solver == "auto" and small):
            if moments.has_gaps and shape[0] * shape[1] > MOST_CELLS_WITH_GAPS:
                raise DataError(
                    f"Gaps are fitted in tables of up to {MOST_CELLS_WITH_GAPS:,} cells. Exclude the rows with gaps."
                )
            centred = np.subtract(data.gather().reference_rows().values, moments.mean, dtype=float)
            centred *= np.where(moments.constant, 0, weight)
            return (
                partial(exact.nipals, centred, tolerance=self.tol * 1e-6)
                if moments.has_gaps
                else partial(_exactly, centred)
            )
        return partial(_iteratively, krylov.Scatter(data, moments, weight), self.tol, self.random_state)

    def _wanted(self, shares: Array, variables: int) -> int:
        """How many components the rule keeps. More than are known means that more must be found."""
        if self.rule is None:
            needed = int(np.searchsorted(np.cumsum(shares), (self.variance or ROBUST_VARIANCE) - 1e-12)) + 1
            return needed if self.variance else max(needed, 2)
        above = int(np.count_nonzero(shares > (1 + 1e-9) / variables))
        return max(above, 1) if above < len(shares) else above + 1

    def _rule_in_words(self, count: int | None, kept: int) -> str:
        if self.n_components:
            return "as asked" if kept == count else f"all that the data allow, of {count} asked for"
        if self.variance or (self.robust and not self.rule):
            return f"enough to hold {self.variance or ROBUST_VARIANCE:.0%} of the variance"
        return "by Kaiser's rule" if self.rule == "kaiser" else "by cross-validation"


def _exactly(centred: Array, count: int) -> tuple[exact.Solution, Array]:
    solution = exact.decompose(centred, count)
    return solution._replace(residual=exact.residuals(centred, solution)), solution.squares


def _iteratively(scatter: krylov.Scatter, tolerance: float, seed: int, count: int) -> tuple[exact.Solution, Array]:
    width = len(scatter.weight)
    if width <= krylov.WIDEST_SCATTER and count > max(width / 16, 40):  # thin passes would be no cheaper
        squares, vectors = np.linalg.eigh(scatter.form())
        squares, loadings = np.maximum(squares[::-1], 1e-300), vectors[:, ::-1][:, :count].T
        misfit = np.linalg.norm(loadings @ scatter.form() - squares[:count, None] * loadings, axis=1)
        residual = misfit / np.maximum(squares[:count], 1e-16 * squares[0])
        return exact.Solution(squares, loadings, residual, "exact"), squares
    with tasks.one_blas_thread():
        solution = krylov.solve(scatter, count, tolerance, seed)
    return solution, solution.squares


def leading(centred: Array, count: int, tolerance: float) -> exact.Solution:
    """The first components of an array in memory, by whichever way is quickest: for fitting many folds."""
    if np.isnan(centred.sum()):
        return exact.nipals(centred, count, tolerance)[0]
    if min(centred.shape) <= 12 * (count + krylov.OVERSAMPLING):
        return exact.decompose(centred if tolerance >= 1e-2 else centred.astype(float, copy=False), count)
    rounding = float(np.finfo(centred.dtype).eps)
    ones, block = np.ones(centred.shape[1]), Block.of(centred)
    moments = Moments(len(centred), len(centred) * ones, 0 * ones, ones, ones, rounding)
    uncut = Blocks([block], np.array([0, len(block)]), block.reference, len(ones), source=block)
    return krylov.solve(krylov.Scatter(uncut, moments, ones), count, tolerance, 0)

"""A PCA with limits: what judges a sample, and names the cause."""

from collections.abc import Sequence
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np

from spectra.core.arrays import Array, texts
from spectra.core.block import Block
from spectra.core.blocks import Blocks
from spectra.core.group import Group
from spectra.core.labelled import to_blocks
from spectra.decomposition.causes import best_corrections, fault_directions, largest_shares
from spectra.decomposition.pca import PCA
from spectra.decomposition.training import Keeper, Training, as_they_are, train, validate, validation_rows
from spectra.preprocessing.stage import Stage

STATUSES = texts(["ok", "warning", "fail"])
MOST_EXPLAINED = 200
MOST_EXPLAINED_CELLS = 4_000_000
NEGLIGIBLE_OPTIMISM = 0.05  # the share of a subsample's optimism that is left in a model of all the rows
MOST_CORRELATED = 500


class Monitor:
    """Stages and a PCA fitted on good samples, with limits on T² and Q that hold for new ones.

    >>> monitor = Monitor([Scale()], PCA(3)).fit(good)  # doctest: +SKIP
    >>> monitor.judge(today).status  # doctest: +SKIP
    """

    def __init__(self, stages: Sequence[Stage] = (), pca: PCA | None = None, replicates: str | None = None) -> None:
        self.stages, self.pca, self.replicates = list(stages), pca or PCA(), replicates

    def fit(self, X: Any) -> Self:
        self.result_ = self.learn(to_blocks(X))[0].to_dataset()
        return self

    def judge(self, X: Any) -> Any:
        """A Dataset of new samples' scores, T², Q, status and causes, beside the model."""
        return self.assess(to_blocks(X))[0].to_dataset()

    def learn(self, prepared: Blocks, keep: Keeper = as_they_are) -> tuple[Group, Block]:
        """Fit on the reference rows, and judge all. Returns the result and the block of scores."""
        training = train(prepared, self.stages, self.pca, self.replicates, keep)
        scores = training.kept.then(partial(self.pca.diagnosed, scale=training.scale)).gather()
        self._set_limits(training, scores)
        if self.pca.state.axis.is_table and len(self.pca.state.axis) <= MOST_CORRELATED:
            self._describe_table(training.prepared.gather().reference_rows())
        scaled = training.kept.then(training.scale.apply) if training.scale else training.kept
        return self._result(scores, scaled), scores

    def assess(self, prepared: Blocks) -> tuple[Group, Block]:
        """Judge every row as a new sample."""
        prepared = prepared.then(*(stage.apply for stage in self.stages))
        scores = prepared.then(self.pca.diagnosed).gather()
        scores = scores.having(reference=np.zeros(len(scores), bool))
        result = self._result(scores, prepared)
        return result.add_all("confidence", t2_limit=result["t2_limit_new"], q_limit=result["q_limit_new"]), scores

    def save(self) -> Group:
        saved = Group()
        saved.children = {"pca": self.pca.state} | {
            f"stage_{place}": stage.state for place, stage in enumerate(self.stages)
        }
        return saved

    @classmethod
    def load(cls, stages: Sequence[Stage], saved: Group) -> Self:
        """`stages` give the parameters, and `saved` what they learned."""
        restored = [stage.unfitted().restore(saved.children[f"stage_{place}"]) for place, stage in enumerate(stages)]
        return cls(restored, PCA().restore(saved.children["pca"]))

    def _describe_table(self, table: Block) -> None:
        state = self.pca.state
        if table.axis.same_as(state.axis):
            state.add("other_variable", "other_variable", table.axis.values)
            state.add_all(
                "variable other_variable",
                **_correlations(np.where(state["constant"], 0, table.values)),
                fault_direction=fault_directions(table, self.stages),
            )

    def _set_limits(self, training: Training, scores: Block) -> None:
        from spectra.decomposition import limits  # a saved model needs no SciPy

        state, own = self.pca.state, scores.reference_rows()
        n, k = len(own), self.pca.n_components_
        q = own.coords["q"]
        q_training = limits.matched_chi2(q)
        textbook = limits.t2_new(n, k), limits.jackson_mudholkar(self._discarded(training, q))
        new = self._held_out_limits(training, scores) if self.pca.limits == "held_out" else None
        method = "held-out samples"
        if new is None:
            new, method, q_training = textbook, "textbook formulas", textbook[1]
        # Where the components leave nothing but rounding, Q says nothing.
        least = 1e3 * np.finfo(scores.values.dtype).eps ** 2 * len(state.axis) * state["explained_variance"].sum()
        state.attrs["limits"] = method
        state.add("confidence", "confidence", limits.CONFIDENCE)
        state.add_all("confidence", t2_limit=limits.t2_training(n, k), q_limit=np.maximum(q_training, least))
        state.add_all("confidence", t2_limit_new=new[0], q_limit_new=np.maximum(new[1], least))
        radius = limits.t2_new(n, 2) if n > 2 else np.full(2, np.nan)
        state.add("ellipse", "confidence component", np.sqrt(np.outer(radius, state["explained_variance"])))

    def _held_out_limits(self, training: Training, scores: Block) -> tuple[Array, Array] | None:
        from spectra.decomposition import limits

        k, n = self.pca.n_components_, int(scores.reference.sum())
        # Optimism falls as 1/n, so what a subsample of m rows shows is 2m/(m + n) of itself for the whole.
        m = min(len(validation_rows(training.prepared)), n)
        share = 2 * m / (m + n)
        own = [scores.coords[name] for name in ("t2", "q")]
        if share < NEGLIGIBLE_OPTIMISM:
            samples = [values[scores.reference] for values in own]
        else:
            held = training.held
            if held is None or held.q.shape[1] < k:
                held = validate(training.prepared, self.stages, self.replicates, k)
            if held is None:
                return None
            samples = [values[:, min(k, values.shape[1]) - 1] for values in (held.t2, held.q)]
            if len(held.rows) < n:
                ratios = [
                    limits.without_gross(h).mean() / (limits.without_gross(o[held.rows]).mean() or 1)
                    for h, o in zip(samples, own, strict=True)
                ]
                samples = [
                    o[scores.reference] * (1 + (ratio - 1) * share) for o, ratio in zip(own, ratios, strict=True)
                ]
        return limits.predictive_chi2(samples[0]), limits.predictive_chi2(samples[1])

    def _discarded(self, training: Training, q: Array) -> Array:
        """The eigenvalues left out. After a truncated solver they are estimated from the residuals of some rows."""
        state, k = self.pca.state, self.pca.n_components_
        if state.attrs["solver"] == "exact":
            return state["eigenvalues"][k:]
        if self.pca.limits != "textbook" and len(q) > 3:
            return np.zeros(1)
        rows = training.kept.take(validation_rows(training.kept)).reference_rows()
        residuals = self.pca.contributions((training.scale.apply(rows) if training.scale else rows).values)[1]
        shape = np.linalg.svd(residuals, compute_uv=False) ** 2
        return shape * q.sum() / (len(q) - 1) / (shape.sum() or 1)

    def _result(self, scores: Block, scaled: Blocks) -> Group:
        state = self.pca.state
        ratios = {}
        for name in ("t2", "q"):
            limit = np.where(scores.reference[:, None], state[f"{name}_limit"], state[f"{name}_limit_new"])
            ratios[name] = scores.coords[name][:, None] / limit
        excess = np.fmax(ratios["t2"], ratios["q"])
        level = (excess > 1).sum(axis=1)
        if "alert" in scores.coords:
            level[scores.coords["alert"] != ""] = 2
        level[np.isnan(excess[:, 0])] = 2
        result = (
            Group().update(state).add("sample", "sample", scores.names).add("scores", "sample component", scores.values)
        )
        result.add_all("sample", t2=scores.coords["t2"], q=scores.coords["q"], status=STATUSES[level])
        shares = state["explained_variance_ratio"]
        result.add("composite", "sample", scores.values @ (shares / shares.sum()))

        count = int(np.clip(MOST_EXPLAINED_CELLS // len(state.axis), 20, MOST_EXPLAINED))
        worst = _largest(np.nan_to_num(excess[:, 0], nan=-1), count)
        values = scaled.take(np.sort(worst)).values[np.argsort(np.argsort(worst))]
        of_t2, residuals = self.pca.contributions(values)
        by_q = (ratios["q"][worst, 0] > np.minimum(ratios["t2"][worst, 0], 1)) & (
            ratios["q"][worst, 0] > ratios["t2"][worst, 0] / 3
        )
        flagged = int((excess[worst, 0] > 1).sum())
        if "fault_direction" in state:
            causes = best_corrections(values[:flagged], self.pca)
        else:
            pairs = zip(
                np.where(by_q[:, None], residuals**2, of_t2),
                np.where(by_q[:, None], residuals, values - state["mean"]),
                strict=True,
            )
            causes = [largest_shares(parts, signs, state.axis) for parts, signs in islice(pairs, flagged)]
        causes += [""] * (len(worst) - flagged)
        result.add("worst", "worst", scores.names[worst]).add_all("worst", worst_row=worst, cause=texts(causes))
        result.add("cause_of", "worst", np.where(by_q, "Q", "T²"))
        return result.add_all(
            f"worst {state.axis.name}", t2_contribution=of_t2, q_contribution=residuals**2, q_residual=residuals
        )


def _largest(values: Array, count: int) -> Array:
    """The rows of the largest values, largest first, without sorting them all."""
    place = max(len(values) - count, 0)
    rows = np.flatnonzero(values >= np.partition(values, place)[place])
    return rows[np.argsort(-values[rows], kind="stable")[:count]]


def _correlations(table: Array) -> dict[str, Array]:
    """Of the table before it is transformed or scaled, each pair over the rows that have both."""
    observed = (~np.isnan(table)).astype(float)
    values = np.nan_to_num(table - np.nanmean(table, axis=0))
    with np.errstate(invalid="ignore", divide="ignore"):
        pairs = observed.T @ observed
        sums = values.T @ observed
        covariance = (values.T @ values - sums * sums.T / pairs) / (pairs - 1)
        variances = ((values**2).T @ observed - sums**2 / pairs) / (pairs - 1)
        return {"covariance": covariance, "correlation": covariance / np.sqrt(variances * variances.T)}

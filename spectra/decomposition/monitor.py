"""A PCA with limits: what judges a sample, and names the cause."""

from collections.abc import Sequence
from dataclasses import field
from functools import partial
from typing import Any, Self

import numpy as np
import xarray as xr

from spectra.core.arrays import Array, texts
from spectra.core.chunk import Chunk, Step
from spectra.core.engine import Fetch, drawn, gathered, mapped, slabs, take
from spectra.core.estimator import Estimator
from spectra.core.labelled import FLAG, axis_of, flags_of, over, reference_of, sample_names, tree
from spectra.core.store import Store
from spectra.decomposition.conditions import conditions_followed
from spectra.decomposition.contributions import explained
from spectra.decomposition.correlations import table_statistics
from spectra.decomposition.noise import Noise, as_judged, noise_weights, with_noise
from spectra.decomposition.pca import PCA
from spectra.decomposition.thresholds import limits_of
from spectra.preprocessing.chain import applied, split_weighting
from spectra.preprocessing.stage import Stage

STATUSES = texts(["ok", "warning", "fail"])
MOST_EXPLAINED = 200
MOST_EXPLAINED_CELLS = 4_000_000
JUDGED = ("t2", "q", "t2_adjusted", "q_adjusted", "status", "composite")  # flags that go into the result
MOST_FOR_CONDITIONS = 1000


class Monitor(Estimator):
    """Stages and a PCA fitted on good samples, with limits on T² and Q that hold for new ones.

    Parameters
    ----------
    stages : list of stages, optional
        They are fitted again in each fold that sets the limits.
    pca : PCA, optional
        By default, one that chooses its number of components.
    replicates : str, optional
        The coordinate that tells which rows are one object, to be held out together.

    Attributes
    ----------
    result_ : xarray.Dataset
        The model, with the scores, T², Q, status and causes of the samples that it was fitted on.

    Examples
    --------
    >>> monitor = Monitor([Scale()], PCA(3)).fit(good)  # doctest: +SKIP
    >>> monitor.judge(today).status  # doctest: +SKIP
    """

    stages: Sequence[Stage] = field(default=(), kw_only=False)
    pca: PCA | None = field(default=None, kw_only=False)
    replicates: str | None = field(default=None, kw_only=False)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Fit on good samples, given as for `PCA.fit`."""
        data = self._first_input(X)
        with Store() as store:
            self.result_ = self.learn(data, drawn(data), store)[0].compute()
        return self

    def judge(self, X: Any) -> xr.Dataset:
        """New samples' scores, T², Q, status and causes, beside the model."""
        with Store() as store:
            return self.assess(self._later_input(X), store)[0].compute()

    def learn(
        self, prepared: xr.DataArray, sample: xr.DataArray, store: Store, fetch: Fetch | None = None
    ) -> tuple[xr.Dataset, xr.DataArray]:
        """Fit on the reference rows, and judge all. Returns the result, and the scores as a set of samples."""
        stages, pca = [stage.unfitted() for stage in self.stages], (self.pca or PCA()).unfitted().checked()
        weights = noise_weights(gathered(sample).reference_rows())
        metered = [] if weights is None else [partial(with_noise, weights)]
        training = pca.train(
            mapped(prepared, *metered, example=sample), mapped(sample, *metered), stages, self.replicates, store
        )
        state = pca.state.merge(limits_of(pca, training), combine_attrs="no_conflicts")
        if "noise_laws" in state:
            state["noise_weight"] = "noise_column", weights
        some = gathered(training.kept_sample).reference_rows().spread(MOST_FOR_CONDITIONS)
        state.attrs["conditions"] = conditions_followed(pca.diagnosed(some, training.weighting))
        if axis_of(state).is_table and axis_of(prepared).same_as(axis_of(state)):
            state = state.assign(table_statistics(training, state["constant"].values))
        self.adopt(stages, pca.restore(state))
        steps = partial(pca.diagnosed, weighting=training.weighting), partial(_with_status, pca, Noise.of(state))
        scores = store.keep(mapped(training.kept, *steps, example=training.kept_sample))
        return self._result(scores, fetch or partial(take, prepared))

    def assess(
        self, prepared: xr.DataArray, store: Store, fetch: Fetch | None = None
    ) -> tuple[xr.Dataset, xr.DataArray]:
        """As `learn`, but every row is judged as a new sample."""
        noise = Noise.of(self.pca_.state)
        steps: list[Step] = [] if noise is None else [partial(with_noise, self.pca_.noise_weight_)]
        steps += [stage.apply for stage in self.stages_]
        steps += [self.pca_.diagnosed, _as_new, partial(_with_status, self.pca_, noise)]
        result, scores = self._result(store.keep(mapped(prepared, *steps)), fetch or partial(take, prepared))
        return result.assign(t2_limit=result["t2_limit_new"], q_limit=result["q_limit_new"]), scores

    def adopt(self, stages: Sequence[Stage], pca: PCA) -> Self:
        """Take up stages and a PCA that are fitted."""
        self.stages_, self.pca_, self._state = list(stages), pca, pca.state
        return self

    def save(self) -> xr.DataTree:
        states = {f"stage_{place}": stage.state for place, stage in enumerate(self.stages_)}
        return tree(xr.Dataset(), pca=self.pca_.state, **states)

    def load(self, saved: xr.DataTree) -> Self:
        """Its own stages give the parameters, and `saved` what they learned."""
        stages = [one.unfitted().restore(saved.children[f"stage_{place}"]) for place, one in enumerate(self.stages)]
        return self.adopt(stages, PCA().restore(saved.children["pca"].to_dataset().drop_dims("sample")))

    def _result(self, scores: xr.DataArray, fetch: Fetch) -> tuple[xr.Dataset, xr.DataArray]:
        flags = flags_of(scores)
        judged = over("sample component", scores=scores.data)
        judged |= over("sample", **{name: flags[name] for name in JUDGED if name in flags})
        result = self.pca_.state.assign_coords(sample_names(scores)).assign(judged)
        count = int(np.clip(MOST_EXPLAINED_CELLS // len(self.pca_.mean_), 20, MOST_EXPLAINED))
        worst, ratios = _worst(self.pca_, scores, count)
        rows = gathered(applied(self.stages_, fetch(np.sort(worst)))).rows(np.argsort(np.argsort(worst)))
        result = result.assign_coords(worst=rows.names).assign(worst_row=("worst", worst))
        ours = [name for name, coord in scores.coords.items() if coord.attrs.get(FLAG) in JUDGED]
        weighting = split_weighting(self.stages_)[1]
        causes = explained(self.pca_, rows.values, ratios, weighting.weight_ if weighting else None)
        return result.assign(causes), scores.drop_vars(ours)


def _as_new(chunk: Chunk) -> Chunk:
    return chunk.having(reference=np.zeros(len(chunk), bool))


def _over_limits(pca: PCA, t2: Array, q: Array, reference: Array) -> Array:
    """Shaped (T² or Q, sample, confidence)."""
    own = reference[:, None]
    limits = np.where(own, pca.t2_limit_, pca.t2_limit_new_), np.where(own, pca.q_limit_, pca.q_limit_new_)
    return np.array([t2[:, None] / limits[0], q[:, None] / limits[1]])


def _with_status(pca: PCA, noise: Noise | None, scores: Chunk) -> Chunk:
    scores = scores if noise is None else noise.adjusted(pca, scores)
    excess = np.fmax(*_over_limits(pca, as_judged(scores.flags, "t2"), as_judged(scores.flags, "q"), scores.reference))
    level = (excess > 1).sum(axis=1)
    level[np.isnan(excess[:, 0]) | (scores.flags.get("alert", "") != "")] = 2
    shares = pca.explained_variance_ratio_
    return scores.with_flags(status=STATUSES[level], composite=scores.values @ (shares / shares.sum()))


def _worst(pca: PCA, scores: xr.DataArray, count: int) -> tuple[Array, Array]:
    """The rows that lie furthest past a 95 % limit, worst first, and their T² and Q over those limits."""
    rows, ratios, flags = np.empty(0, int), np.empty((2, 0)), flags_of(scores)
    for start, parts in slabs(as_judged(flags, "t2"), as_judged(flags, "q"), reference_of(scores)):
        rows = np.append(rows, start + np.arange(len(parts[0])))
        ratios = np.hstack([ratios, _over_limits(pca, *parts)[..., 0]])
        excess = np.nan_to_num(np.fmax(*ratios), nan=-1)
        place = max(len(excess) - count, 0)
        kept = np.flatnonzero(excess >= np.partition(excess, place)[place])  # spares sorting them all
        kept = kept[np.argsort(-excess[kept], kind="stable")[:count]]
        rows, ratios = rows[kept], ratios[:, kept]
    return rows, ratios

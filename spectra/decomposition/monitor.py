"""A PCA with limits: what judges a sample, and names the cause."""

from collections.abc import Callable, Sequence
from dataclasses import field
from functools import partial
from typing import Any, Self

import numpy as np
import xarray as xr

from spectra.core.arrays import Array, texts
from spectra.core.chunk import Chunk, Step
from spectra.core.engine import Fetch, drawn, gathered, mapped, picked, slabs, take
from spectra.core.estimator import Estimator
from spectra.core.labelled import FLAG, axis_of, flags_of, over, reference_of, sample_names, tree
from spectra.core.store import Store
from spectra.decomposition.conditions import conditions_followed
from spectra.decomposition.contributions import explained
from spectra.decomposition.correlations import table_statistics
from spectra.decomposition.limits import CONFIDENCE
from spectra.decomposition.noise import Noise, as_judged, noise_weights, with_noise
from spectra.decomposition.pca import PCA
from spectra.decomposition.replicates import replicates_in_words, with_replicate_sets
from spectra.decomposition.solvers.choice import threads_for
from spectra.decomposition.sporadic import saved_silencing, silencing, with_sporadic
from spectra.decomposition.thresholds import TOO_FEW, limits_of
from spectra.preprocessing.chain import applied, split_weighting
from spectra.preprocessing.stage import Stage
from spectra.validation import replicate_column

STATUSES = texts(["ok", "warning", "fail"])
NOT_JUDGED = "not judged"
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
        The coordinate that tells which rows are one object, to be held out together. By default, rows that plainly
        are replicates are noticed; "none" takes every row for an object of its own.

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

    @property
    def replicate_column(self) -> str | None:
        return replicate_column(self.replicates)

    def learn(
        self,
        prepared: xr.DataArray,
        sample: xr.DataArray,
        store: Store,
        fetch: Fetch | None = None,
        classes: Array | None = None,
    ) -> tuple[xr.Dataset, xr.DataArray]:
        """Fit on the reference rows, and judge all. Returns the result, and the scores as a set of samples.

        `classes` numbers the rows' known classes, none of which is then taken for a set of replicates.
        """
        with threads_for(prepared):
            if self.replicates is None:
                prepared, sample = with_replicate_sets(prepared, sample, self.stages, classes)
            return self._result(store.keep(self._trained(prepared, sample, store)), fetch or partial(take, prepared))

    def _trained(self, prepared: xr.DataArray, sample: xr.DataArray, store: Store) -> xr.DataArray:
        """Fits the stages, the PCA and the limits, and returns the judged scores."""
        stages, pca = [stage.unfitted() for stage in self.stages], (self.pca or PCA()).unfitted().checked()
        reference = gathered(sample).reference_rows()
        weights, silence = noise_weights(reference), silencing(reference)
        metered = [] if weights is None else [partial(with_noise, weights)]
        data = mapped(prepared, *metered, example=sample), mapped(sample, *metered)
        training = pca.train(*data, [*stages, *silence], self.replicate_column, store)
        state = pca.state.merge(limits_of(pca, training), combine_attrs="no_conflicts")
        if "noise_laws" in state:
            state["noise_weight"] = "noise_column", weights
        kept = gathered(training.kept_sample)
        unscaled = gathered(sample).having(reference=kept.reference)
        unscaled, some = (one.reference_rows().spread(MOST_FOR_CONDITIONS) for one in (unscaled, kept))
        state.attrs["conditions"] = conditions_followed(unscaled, pca.diagnosed(some, training.weighting))
        if axis_of(state).is_table and axis_of(prepared).same_as(axis_of(state)):
            state = state.assign(table_statistics(training, state["constant"].values))
        state, remarks = with_sporadic(state, silence)
        state.attrs["remarks"] = "\n".join([*replicates_in_words(sample), *remarks])
        self.adopt(stages, pca.restore(state))
        steps = partial(pca.diagnosed, weighting=training.weighting), partial(_with_status, pca, Noise.of(state))
        return mapped(training.kept, *steps, example=training.kept_sample)

    def assess(
        self, prepared: xr.DataArray, store: Store, fetch: Fetch | None = None
    ) -> tuple[xr.Dataset, xr.DataArray]:
        """As `learn`, but every row is judged as a new sample."""
        noise = Noise.of(self.pca_.state)
        steps: list[Step] = [] if noise is None else [partial(with_noise, self.pca_.noise_weight_)]
        steps += [stage.apply for stage in self._all_stages]
        steps += [self.pca_.diagnosed, _as_new, partial(_with_status, self.pca_, noise)]
        with threads_for(prepared):
            result, scores = self._result(store.keep(mapped(prepared, *steps)), fetch or partial(take, prepared))
        return result.assign(t2_limit=result["t2_limit_new"], q_limit=result["q_limit_new"]), scores

    def within_classes(self, judged: xr.Dataset, scores: xr.DataArray, found: xr.Dataset, fetch: Fetch) -> xr.Dataset:
        """The result again, with each sample judged within its class, so that a small class does not fail as a whole.

        `found` has each sample's `standing`, the tail probability of its fit to its class, and its `standing_cause`.
        """
        standing, alerts = found["standing"].variable, flags_of(scores).get("alert")
        alerts = "" if alerts is None else xr.Variable("sample", alerts)
        status = xr.apply_ufunc(_status_within, standing, alerts, dask="parallelized", output_dtypes=[object])
        worst = _worst(self._most_explained, _unlikeliness, standing.data)[0]
        result = self._with_worst(judged.drop_dims("worst"), worst, np.zeros((2, len(worst))), fetch)
        causes = picked(found[["standing_cause"]], np.sort(worst))["standing_cause"].values[
            np.argsort(np.argsort(worst))
        ]
        result = result.assign(status=status, membership=standing, cause=("worst", causes))
        return result.assign_attrs(within=found.attrs["label"])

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
        limited = partial(_past_95, self.pca_), as_judged(flags, "t2"), as_judged(flags, "q"), reference_of(scores)
        ours = [name for name, coord in scores.coords.items() if coord.attrs.get(FLAG) in JUDGED]
        return self._with_worst(result, *_worst(self._most_explained, *limited), fetch), scores.drop_vars(ours)

    def _with_worst(self, result: xr.Dataset, worst: Array, ratios: Array, fetch: Fetch) -> xr.Dataset:
        rows = gathered(applied(self._all_stages, fetch(np.sort(worst)))).rows(np.argsort(np.argsort(worst)))
        weighting = split_weighting(self.stages_)[1]
        causes = explained(self.pca_, rows.values, ratios, weighting.weight_ if weighting else None)
        return result.assign_coords(worst=rows.names).assign(worst_row=("worst", worst)).assign(causes)

    @property
    def _all_stages(self) -> list[Stage]:
        return [*self.stages_, *saved_silencing(self.pca_.state)]

    @property
    def _most_explained(self) -> int:
        return int(np.clip(MOST_EXPLAINED_CELLS // len(self.pca_.mean_), 20, MOST_EXPLAINED))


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
    status, shares = status_of(excess, scores.flags.get("alert", "")), pca.explained_variance_ratio_
    if pca.limits_ == TOO_FEW:
        status = np.where(scores.flags.get("alert", "") != "", status, np.full(len(scores), NOT_JUDGED, object))
    return scores.with_flags(status=status, composite=scores.values @ (shares / shares.sum()))


def status_of(excess: Array, alerts: Array | str) -> Array:
    """`excess` is shaped (sample, confidence), and is over 1 past a limit."""
    level = (excess > 1).sum(axis=1)
    level[np.isnan(excess[:, 0]) | (alerts != "")] = 2
    return STATUSES[level]


def _status_within(membership: Array, alerts: Array | str) -> Array:
    return status_of((1 - CONFIDENCE) / np.maximum(membership[:, None], 1e-300), alerts)


def _past_95(pca: PCA, t2: Array, q: Array, reference: Array) -> Array:
    return _over_limits(pca, t2, q, reference)[..., 0]


def _unlikeliness(membership: Array) -> Array:
    return np.tile(-np.log(membership + 1e-300), (2, 1))


def _worst(count: int, measure: Callable[..., Array], *columns: Any) -> tuple[Array, Array]:
    """The rows that lie furthest out, worst first, and the two figures that `measure` makes of their `columns`."""
    rows, ratios = np.empty(0, int), np.empty((2, 0))
    for start, parts in slabs(*columns):
        rows = np.append(rows, start + np.arange(len(parts[0])))
        ratios = np.hstack([ratios, measure(*parts)])
        excess = np.nan_to_num(np.fmax(*ratios), nan=-1)
        place = max(len(excess) - count, 0)
        kept = np.flatnonzero(excess >= np.partition(excess, place)[place])  # spares sorting them all
        kept = kept[np.argsort(-excess[kept], kind="stable")[:count]]
        rows, ratios = rows[kept], ratios[:, kept]
    return rows, ratios

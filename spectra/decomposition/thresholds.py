"""A fitted model's limits on T² and Q, from the rows that were drawn for it. `limits` has the formulas."""

from typing import Any

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.engine import gathered
from spectra.core.labelled import over
from spectra.decomposition import limits
from spectra.decomposition.held_out import validate, validation_rows
from spectra.decomposition.noise import Noise, simulated_noise
from spectra.decomposition.pca import PCA
from spectra.decomposition.training import Training
from spectra.validation import objects_in

FEWEST_OBJECTS, TOO_FEW = 5, "too few samples"
NEGLIGIBLE_OPTIMISM = 0.05  # the share of a subsample's optimism that is left in a model of all the rows


def limits_of(pca: PCA, training: Training) -> xr.Dataset:
    scores = pca.diagnosed(gathered(training.kept_sample), training.weighting)
    own = scores.reference_rows()
    n, k, q = pca.samples_, pca.n_components_, own.flags["q"]
    enough = len(np.unique(objects_in(own, training.replicates))) >= FEWEST_OBJECTS
    unseen = _held_out(pca, training, scores) if enough and pca.limits == "held_out" else None
    variables: dict[str, Any] = {}
    t2_training = limits.t2_training(n, k)
    if not enough:
        t2_training = q_training = np.full(2, np.nan)
        new, method = (t2_training, q_training), TOO_FEW
    elif unseen is None:
        q_training, method = limits.jackson_mudholkar(_discarded(pca, training, q)), "textbook formulas"
        new = limits.t2_new(n, k), q_training
    else:
        parts, q_new = unseen
        t2_new, least_q = parts.sum(axis=1), np.zeros(2)
        if "noise" in own.flags:
            simulated = simulated_noise(gathered(training.sample).reference_rows(), training.stages)
            noise = Noise.fit(pca, simulated, own).for_new(q_new, own.flags["noise"])
            t2_new, q_new = noise.new_t2(parts, own.flags["noise"]), noise.new_q(q_new, own.flags["noise"])
            q, variables = noise.adjusted(pca, own).flags["q_adjusted"], noise.variables()
            least_q = noise.new_q_limits()
        q_training, method = limits.matched_chi2(q), "held-out samples"
        new = limits.predictive_chi2(t2_new), np.maximum(limits.predictive_chi2(q_new), least_q)
    # Where the components leave nothing but rounding, Q says nothing.
    least = 1e3 * np.finfo(own.values.dtype).eps ** 2 * len(pca.mean_) * pca.explained_variance_.sum()
    radius = limits.t2_new(n, 2) if n > 2 else np.full(2, np.nan)
    variables |= over("confidence", t2_limit=t2_training, q_limit=np.maximum(q_training, least))
    variables |= over("confidence", t2_limit_new=new[0], q_limit_new=np.maximum(new[1], least))
    variables |= over("confidence component", ellipse=np.sqrt(np.outer(radius, pca.explained_variance_)))
    return xr.Dataset(variables, {"confidence": limits.CONFIDENCE}, {"limits": method})


def _held_out(pca: PCA, training: Training, scores: Chunk) -> tuple[Array, Array] | None:
    """For each reference row, as if the model had not seen it: each component's part of T², and Q."""
    k, n, sample = pca.n_components_, pca.samples_, gathered(training.sample)
    parts, q = scores.values**2 * pca.t2(np.eye(k)), scores.flags["q"]
    # Optimism falls as 1/n, so what a subsample of m rows shows is 2m/(m + n) of itself for the whole.
    m = min(len(validation_rows(sample)), n)
    share = 2 * m / (m + n)
    if share >= NEGLIGIBLE_OPTIMISM:
        held = training.held
        if held is None or held.q.shape[1] < k:
            held = validate(sample, training.stages, training.replicates, k)
        if held is None:
            return None
        unseen_t2, unseen_q = held.t2[:, :k], held.q[:, :k][:, -1]
        if len(held.rows) >= n:
            return np.diff(unseen_t2, prepend=0), unseen_q
        parts = parts * (1 + share * _optimism(unseen_t2[:, -1], scores.flags["t2"][held.rows]))
        q = q * (1 + share * _optimism(unseen_q, q[held.rows]))
    return parts[scores.reference], q[scores.reference]


def _optimism(unseen: Array, seen: Array) -> float:
    return limits.without_gross(unseen).mean() / (limits.without_gross(seen).mean() or 1) - 1


def _discarded(pca: PCA, training: Training, q: Array) -> Array:
    """The eigenvalues left out. After a truncated solver they are estimated from the residuals of some rows."""
    if pca.solver_ == "exact":
        return pca.eigenvalues_[pca.n_components_ :]
    rows = gathered(training.kept_sample)
    rows = rows.rows(validation_rows(rows))
    residuals = pca.contributions((training.weighting.apply(rows) if training.weighting else rows).values)[1]
    shape = np.linalg.svd(residuals, compute_uv=False) ** 2
    return shape * q.mean() * pca.samples_ / (pca.samples_ - 1) / (shape.sum() or 1)

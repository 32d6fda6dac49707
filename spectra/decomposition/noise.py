"""Judging each spectrum by its own counting noise.

T² and Q are restated as they would be at the reference's usual noise, so that one pair of limits serves every
counting time. A sample's flag `noise` is its counting variance over that usual one.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.counting import counting_variance, is_counted, weighted_variance
from spectra.decomposition.limits import CONFIDENCE, without_gross
from spectra.decomposition.pca import PCA
from spectra.preprocessing.chain import applied
from spectra.preprocessing.stage import Stage

DOUBT = 0.04  # how well the counts tell the noise that is left after preprocessing
SIMULATED_CELLS, FEWEST_SIMULATED, MOST_SIMULATED = 400_000, 200, 4000
ROWS_FOR_VARIANCE = 1000
EMPTY = 1e-2  # of the mean variance: a floor, so that stray counts in empty channels decide nothing


def as_judged(values: Mapping[Any, Any], statistic: str) -> Any:
    """The "t2" or "q" that is compared with the limits, from a result or from flags."""
    return values[f"{statistic}_adjusted" if f"{statistic}_adjusted" in values else statistic]


def noise_weights(reference: Chunk) -> Array | None:
    """For `with_noise`, or None where the samples are not counts."""
    if not len(reference) or not is_counted(reference):
        return None
    usual = counting_variance(reference).mean(axis=0, dtype=float)
    if not usual.any():
        return None
    weights = 1 / (usual + (0 if reference.axis.is_table else EMPTY * usual.mean()) + 1e-30 * usual.max())
    return weights / (usual @ weights)


def with_noise(weights: Array, chunk: Chunk) -> Chunk:
    return chunk.with_flags(noise=np.maximum(weighted_variance(chunk, weights), 1e-3).astype(np.float32))


def simulated_noise(reference: Chunk, stages: Sequence[Stage]) -> Array:
    """Rows of the reference's usual counting noise, as the fitted `stages` pass it on."""
    count = int(np.clip(SIMULATED_CELLS // len(reference.axis), FEWEST_SIMULATED, MOST_SIMULATED))
    rows = reference.rows(np.arange(count) * len(reference) // count)
    deviation = np.sqrt(counting_variance(reference.spread(ROWS_FOR_VARIANCE)).mean(axis=0, dtype=float))
    shaken = rows.values + deviation * np.random.default_rng(0).standard_normal(rows.values.shape)
    return np.nan_to_num(applied(stages, rows.having(values=shaken)).values - applied(stages, rows).values)


def freedom_of(squares: Array) -> float:
    """Of the χ² that these values follow."""
    return float(2 * squares.mean() ** 2 / squares.var()) if squares.var() > 0 else 1.0


class QLaw(NamedTuple):
    """The mean and variance of a good sample's Q, given how much of it is `counted` noise."""

    rest: float
    rest_variance: float
    usual: float  # of the counted part
    freedom: float

    @classmethod
    def fit(cls, q: Array, counted: Array, freedom: float) -> Self:
        good = ordinary(q, counted)
        q, counted = q[good], counted[good]
        law = cls(max(np.mean(q - counted), 0), 0, counted.mean(), freedom)
        mean, variance = law.moments(counted)
        excess = np.average((q - mean) ** 2 - variance, weights=(mean / mean.max()) ** -2.0)
        return cls(law.rest, max(excess, 0), law.usual, freedom)

    def moments(self, counted: Array) -> tuple[Array, Array]:
        mean = self.rest + counted + 1e-300
        growth = np.maximum(mean / (self.rest + self.usual + 1e-300), 1)
        noise = (2 * counted + 4 * self.rest) * counted / self.freedom + (DOUBT * (counted - self.usual)) ** 2
        return mean, self.rest_variance * growth**2 + noise

    def adjusted(self, q: Array, counted: Array) -> Array:
        """The Q that is as unlikely at the usual noise."""
        mean, deviation, spread = self._shape(counted)
        return self.at((np.cbrt(1 + 3 * spread * (q - mean) / deviation) - 1) / spread + spread)

    def at(self, deviate: Array) -> Array:
        """The Q at the usual noise that is as unlikely as a normal `deviate`."""
        mean, deviation, spread = self._shape(np.array(self.usual))
        return np.maximum(mean + deviation * ((1 + spread * (deviate - spread)) ** 3 - 1) / (3 * spread), 0)

    def _shape(self, counted: Array) -> tuple[Array, Array, Array]:
        """Q is taken as a shifted χ² with its first three moments, whose cube root is normal with the last value's
        spread. A long count leaves mostly the rest, which has few degrees of freedom and so a long tail.
        """
        mean, variance = self.moments(counted)
        variance = variance + (1e-9 * mean) ** 2 + 1e-300
        rest_skew = 2 * (self.rest_variance / variance) ** 2 * np.sqrt(variance) / (self.rest + 1e-9 * mean)
        skew = np.maximum(2 * np.sqrt(variance) / mean, rest_skew)
        return mean, np.sqrt(variance), np.minimum(skew / 6, 0.5)


def ordinary(q: Array, counted: Array) -> Array:
    """Marks the values of Q that are not gross, for their noise."""
    ratio = q / (counted + max(np.nanmedian(q - counted), 0) + 1e-300)
    return ratio <= without_gross(ratio).max() * (1 + 1e-9)


class Noise(NamedTuple):
    """What the usual counting noise adds to a PCA's statistics. Each field is saved with the prefix `noise_`."""

    in_q: float
    in_scores: Array  # its share of the variance of new samples' scores
    in_fit: Array  # the share of each component's sum of squares that one training sample's noise could make
    laws: Array  # two rows of `QLaw`: for the training samples, and for new ones

    @classmethod
    def fit(cls, pca: PCA, simulated: Array, own: Chunk) -> Self:
        """`own` are the scores of training samples. Until `for_new`, their law serves new ones too."""
        scores, residuals = pca.project(simulated)
        squares, n, variances = (residuals**2).sum(axis=1), pca.samples_, pca.explained_variance_ + 1e-300
        counted, q = squares.mean() * own.flags["noise"] * _unfitted_share(pca, own), own.flags["q"]
        good = ordinary(q, counted)
        # Smoothing, or values that are rates, leave less noise than the counts imply.
        kept = min(q[good].sum() / (counted[good].sum() + 1e-300), 1)
        in_q, each, freedom = kept * squares.mean(), kept * (scores**2).mean(axis=0), freedom_of(squares)
        # Among many channels, a component of pure noise has this much variance in the samples that it was fitted on.
        by_chance = (np.sqrt(each) + np.sqrt(in_q / n)) ** 2
        in_scores = each / (each + np.maximum(variances - by_chance, 0) + 1e-300)
        law = QLaw.fit(q, kept * counted, freedom)
        return cls(in_q, in_scores, in_q / ((n - 1) * variances), np.array([law, law]))

    def for_new(self, q: Array, noise: Array) -> Self:
        """With the law of these samples, which the model has not seen."""
        trained = QLaw(*self.laws[0])
        law = QLaw.fit(q, self.in_q * noise, trained.freedom)
        # What new samples have more of comes from errors in the loadings, and so varies as the few scores do.
        least = 2 * max(law.rest - trained.rest, 0) ** 2 / len(self.in_scores)
        return self._replace(laws=np.array([trained, law._replace(rest_variance=max(law.rest_variance, least))]))

    def new_q_limits(self) -> Array:
        return QLaw(*self.laws[1]).at(special.ndtri(CONFIDENCE))

    @classmethod
    def of(cls, state: Any) -> Self | None:
        return cls(*(state[f"noise_{name}"].values[()] for name in cls._fields)) if "noise_laws" in state else None

    def variables(self) -> dict[str, Any]:
        dims = (), "component", "component", ("noise_of", "noise_parameter")
        return {f"noise_{name}": pair for name, pair in zip(self._fields, zip(dims, self, strict=True), strict=True)}

    def new_t2(self, parts: Array, noise: Array) -> Array:
        """From each component's part of T². It is never raised: little of it is noise in a long count."""
        return (parts / (1 + np.outer(np.maximum(noise - 1, 0), self.in_scores[: parts.shape[1]]))).sum(axis=1)

    def new_q(self, q: Array, noise: Array) -> Array:
        return QLaw(*self.laws[1]).adjusted(q, self.in_q * noise)

    def adjusted(self, pca: PCA, scores: Chunk) -> Chunk:
        """Adds the flags `t2_adjusted` and `q_adjusted`."""
        noise, own, q = scores.flags["noise"].astype(float), scores.reference, scores.flags["q"]
        parts = scores.values**2 * pca.t2(np.eye(pca.n_components_))
        # A noisy training sample draws components towards itself.
        parts *= np.maximum(1 - np.outer(own * np.maximum(noise - 1, 0), self.in_fit), 0) ** 2
        trained = QLaw(*self.laws[0]).adjusted(q, self.in_q * noise * _unfitted_share(pca, scores))
        q = trained if own.all() else np.where(own, trained, self.new_q(q, noise))
        return scores.with_flags(t2_adjusted=self.new_t2(parts, noise), q_adjusted=q)


def _unfitted_share(pca: PCA, scores: Chunk) -> Array:
    """Of a training sample's noise: one less its leverage."""
    return np.maximum(1 - 1 / pca.samples_ - scores.flags["t2"] / (pca.samples_ - 1), 1e-3)

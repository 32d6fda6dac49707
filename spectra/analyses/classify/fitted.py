"""All that takes a sample's variables to a classifier's numbers: everything that a validation fold must redo."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr

from spectra.analyses.analysis import as_dataset, from_dataset
from spectra.analyses.classify.classifier import Classifier, Plan, Verdict
from spectra.analyses.classify.forest import Forest
from spectra.analyses.classify.gaussians import Gaussians
from spectra.analyses.classify.simca import Simca
from spectra.analyses.classify.training import TrainingSet
from spectra.analyses.gaps import Filler
from spectra.analyses.predictors import Predictors, predictors_of
from spectra.analyses.regress.pls import Latent
from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.engine import Data
from spectra.core.labelled import Group, tree

NOISE_STEPS = 4  # for each doubling: spectra of about equal noise share one covariance
OWN_MODELS = {"lda": Gaussians, "shrinkage": Gaussians, "plsda": Latent, "forest": Forest, "simca": Simca}


class Features(NamedTuple):
    """The part of a classifier that does not look at labels."""

    centre: Array
    loadings: Array  # empty on variables
    noise: Array = np.empty((0, 0))  # the covariance of the reference's usual counting noise, if it is known

    @classmethod
    def fit(cls, x: Predictors, count: int, simulated: Array | None) -> Self:
        """`simulated` are rows of counting noise."""
        count = min(count, x.shape[0] - 1)
        features = cls(x.mean, x.subspace(count) if count else np.empty((0, x.shape[1])))
        if simulated is None:
            return features
        noise = simulated @ features.loadings.T if count else simulated
        return features._replace(noise=noise.T @ noise / len(noise))

    def of(self, x: Array) -> Array:
        scores = (x - self.centre.astype(x.dtype)) @ self.loadings.T.astype(x.dtype) if len(self.loadings) else x
        return scores.astype(float, copy=False)

    def residuals(self, x: Array) -> Array:
        """Q for each count of scores."""
        if not len(self.loadings):
            return np.zeros((len(x), 1))
        total = ((x - self.centre.astype(x.dtype)) ** 2).sum(axis=1, dtype=float)[:, None]
        return np.maximum(total - np.cumsum(self.of(x) ** 2, axis=1), 1e-9 * total)


class Fitted(NamedTuple):
    filler: Filler
    features: Features
    classifier: Classifier

    def judge(self, chunk: Chunk) -> Verdict:
        """A spectrum is allowed its own counting noise, where that is more than the reference's."""
        x, filled = chunk.values, self.filler.fill(chunk.values)
        z = self.features.of(filled if len(self.features.loadings) else x)
        if not self.features.noise.size:
            return self.classifier.judge(x, filled, z)
        steps = np.round(NOISE_STEPS * np.log2(np.fmax(chunk.flags["noise"], 1)))
        found = np.empty((len(Verdict._fields), len(x), len(self.classifier.priors)))
        for step in np.unique(steps):
            rows, extra = steps == step, (2 ** (step / NOISE_STEPS) - 1) * self.features.noise
            found[:, rows] = self.classifier.judge(x[rows], filled[rows], z[rows], extra)
        return Verdict(*found)

    def residuals(self, chunk: Chunk) -> Array:
        return self.features.residuals(self.filler.fill(chunk.values))[:, : self.classifier.width][:, -1]

    def points(self, chunk: Chunk) -> Array:
        """The samples in the pooled metric."""
        z = self.features.of(self.filler.fill(chunk.values))
        return z[:, : self.classifier.width] @ self.classifier.gaussians.whitening

    def save(self, beside: xr.Dataset, **others: Any) -> xr.DataTree:
        return _saved(self.classifier, beside, filler=self.filler, features=self.features, **others)

    @classmethod
    def load(cls, model: xr.DataTree) -> Self:
        parts = model.children
        return cls(from_dataset(Filler, parts["filler"]), from_dataset(Features, parts["features"]), _loaded(model))


class Trainer(NamedTuple):
    """Samples made ready for any method, and for any labelling of them."""

    filler: Filler
    features: Features
    training: TrainingSet

    @classmethod
    def of(cls, plan: Plan, data: Data, sample: Chunk, codes: Array, objects: Array) -> Self:
        filler, x = predictors_of(data, sample)
        features = Features.fit(x, plan.scores, plan.noise)
        return cls(filler, features, TrainingSet(plan, x, x.each_row(features.of), codes, objects))

    def fitted(self, method: str) -> Fitted:
        return Fitted(self.filler, self.features, self.training.classifier(method))

    def relabelled(self, codes: Array) -> Self:
        return self._replace(training=replace(self.training, codes=codes))


def _saved(one: Classifier, beside: xr.Dataset, **others: Any) -> xr.DataTree:
    parts = {"gaussians": one.gaussians, "own": one.own, **others}
    saved: dict[str, Group] = {name: as_dataset(part) for name, part in parts.items() if part is not None}
    if one.referee:
        saved["referee"] = _saved(one.referee, xr.Dataset())
    beside = beside.assign(priors=("prior", one.priors), owners=(f"{one.method}_part", one.owners))
    return tree(beside.assign_attrs(method=one.method, direct=int(one.direct), lumpy=int(one.lumpy)), **saved)


def _loaded(model: xr.DataTree) -> Classifier:
    method, parts, priors = model.attrs["method"], model.children, model.dataset["priors"].values
    own: Any = from_dataset(OWN_MODELS[method], parts["own"]) if "own" in parts else None
    # Format 1 has whole classes only, and says `pls_on_scores`.
    owners = model.dataset["owners"].values if "owners" in model else np.arange(len(priors))
    direct = bool(model.attrs.get("direct", not model.attrs.get("pls_on_scores")))
    gaussians, lumpy = from_dataset(Gaussians, parts["gaussians"]), bool(model.attrs.get("lumpy"))
    referee = _loaded(parts["referee"]) if "referee" in parts else None
    return Classifier(method, priors, gaussians, owners, own, direct, lumpy, referee)

"""One classifier, fitted on one training set: everything that a validation fold must redo."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr

from spectra.analyses.analysis import as_dataset, from_dataset
from spectra.analyses.classify.class_models import Gaussians, Simca, nested_lda
from spectra.analyses.gaps import Filler
from spectra.analyses.predictors import Predictors, predictors_of
from spectra.analyses.regress.pls import Latent
from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.engine import Data
from spectra.core.labelled import tree
from spectra.validation import folds

INNER_FOLDS = 5
INNER_ROWS = 3000
TOLERANCE = 5e-3  # scores need only span nearly the best subspace
MOST_PLS_COMPONENTS = 12
MOST_SIMCA_COMPONENTS = 4


class Plan(NamedTuple):
    method: str
    priors: Array  # one for each class, fixed across folds
    components: int | None  # of the method itself; None to choose
    scores: int  # how many PCA scores to choose among, or 0 to work on the variables
    choose_scores: bool
    pls_on_scores: bool  # PLS-DA can take any number of variables, so by default only its membership uses scores


class Features(NamedTuple):
    """The part of a classifier that does not look at labels."""

    centre: Array
    loadings: Array  # empty on variables

    @classmethod
    def fit(cls, x: Predictors, count: int) -> Self:
        count = min(count, x.shape[0] - 1)
        return cls(x.mean, x.leading(count, TOLERANCE).loadings if count else np.empty((0, x.shape[1])))

    def of(self, x: Array) -> Array:
        scores = (x - self.centre.astype(x.dtype)) @ self.loadings.T.astype(x.dtype) if len(self.loadings) else x
        return scores.astype(float, copy=False)

    def residuals(self, x: Array) -> Array:
        """Q for each count of scores."""
        total = ((x - self.centre.astype(x.dtype)) ** 2).sum(axis=1, dtype=float)[:, None]
        return np.maximum(total - np.cumsum(self.of(x) ** 2, axis=1), 1e-9 * total) if len(self.loadings) else 0 * total


class Verdict(NamedTuple):
    best: Array
    membership: Array
    distance: Array
    strength: Array  # the posterior for LDA, and the predicted indicator for PLS-DA


@dataclass(frozen=True)
class Classifier:
    method: str
    priors: Array
    gaussians: Gaussians
    own: Latent | Simca | None
    pls_on_scores: bool

    @classmethod
    def fit(cls, plan: Plan, x: Predictors, z: Array, codes: Array, objects: Array) -> Self:
        """`x` are the variables and `z` their features. Counts are chosen by folds within these rows alone."""
        classes, inner = len(plan.priors), np.arange(len(codes))[:: len(codes) // INNER_ROWS + 1]
        best_count = partial(_best_count, codes=codes[inner], objects=objects[inner], classes=classes)
        if plan.choose_scores:
            # With fewer scores than classes, a stranger too easily falls among them.
            z = z[:, : best_count(nested_lda, z[inner], fewest=classes)]
        own: Latent | Simca | None = None
        if plan.method == "plsda":
            x = Predictors(z) if plan.pls_on_scores else x
            most = min(MOST_PLS_COMPONENTS, x.shape[1], max(len(codes) // 2, 1))
            count = plan.components or best_count(partial(_nested_plsda, most), x.take(inner))
            own = Latent.pls(x, np.eye(classes)[codes], count)
        elif plan.method == "simca":
            own = Simca.fit(z, codes, classes, plan.components or best_count(_nested_simca, z[inner]))
        return cls(plan.method, plan.priors, Gaussians.fit(z, codes, classes), own, plan.pls_on_scores)

    @property
    def width(self) -> int:
        """How many features it uses."""
        return len(self.gaussians.whitening)

    @property
    def components(self) -> int:
        if isinstance(self.own, Latent):
            return len(self.own.rotations)
        return self.own.loadings.shape[1] if self.own else self.width

    def judge(self, x: Array, z: Array) -> Verdict:
        z = z[:, : self.width]
        membership, distance = self.gaussians.membership(z, own_covariance=self.method == "mahalanobis")
        nearness = -distance
        if isinstance(self.own, Simca):
            own, ratio = self.own.membership(z)
            membership = np.where(np.isnan(own), membership, own)
            nearness = -np.where(np.isnan(own), distance / self.width, ratio)
        if self.method == "lda":
            strength = self.gaussians.posterior(z, self.priors)
        elif isinstance(self.own, Latent):
            strength = self.own.predict(z if self.pls_on_scores else x)[:, -1]
        else:
            strength = membership
        # Far from every class the probabilities are all 0, and distance decides.
        return Verdict(np.lexsort((nearness, strength))[:, -1], membership, distance, strength)


class Fitted(NamedTuple):
    """All that takes a sample's variables to a verdict."""

    filler: Filler
    features: Features
    classifier: Classifier

    def judge(self, chunk: Chunk) -> tuple[Array, ...]:
        """The parts of a `Verdict`, then Q for each count of scores, and the samples in the pooled metric."""
        x = self.filler.fill(chunk.values)
        z, whitening = self.features.of(x), self.classifier.gaussians.whitening
        return *self.classifier.judge(x, z), self.features.residuals(x), z[:, : len(whitening)] @ whitening

    def save(self, beside: xr.Dataset) -> xr.DataTree:
        one = self.classifier
        about = {"method": one.method, "pls_on_scores": one.pls_on_scores or None}
        parts = {"filler": self.filler, "features": self.features, "gaussians": one.gaussians, "own": one.own}
        saved = {name: as_dataset(part) for name, part in parts.items() if part is not None}
        return tree(beside.assign(priors=("prior", one.priors)).assign_attrs(about), **saved)

    @classmethod
    def load(cls, model: xr.DataTree) -> Self:
        method, parts = model.attrs["method"], model.children
        own: Any = from_dataset(Latent if method == "plsda" else Simca, parts["own"]) if "own" in parts else None
        gaussians, on_scores = from_dataset(Gaussians, parts["gaussians"]), bool(model.attrs.get("pls_on_scores"))
        classifier = Classifier(method, model.dataset["priors"].values, gaussians, own, on_scores)
        return cls(from_dataset(Filler, parts["filler"]), from_dataset(Features, parts["features"]), classifier)


def fit_each(plan: Plan, data: Data, sample: Chunk, labellings: Iterable[Array], objects: Array) -> list[Fitted]:
    """One for each labelling of the same samples. They share all that does not look at labels."""
    filler, x = predictors_of(data, sample)
    features = Features.fit(x, plan.scores)
    z = x.each_row(features.of)
    return [Fitted(filler, features, Classifier.fit(plan, x, z, codes, objects)) for codes in labellings]


def _nested_plsda(most: int, x: Array, codes: Array, classes: int, test: Array) -> Array:
    return Latent.pls(Predictors(x), np.eye(classes)[codes], most).predict(test).argmax(axis=2)


def _nested_simca(x: Array, codes: Array, classes: int, test: Array) -> Array:
    counts = range(1, max(min(MOST_SIMCA_COMPONENTS, x.shape[1] - 1), 1) + 1)
    ratios = (Simca.fit(x, codes, classes, count, quickly=True).membership(test)[1] for count in counts)
    return np.column_stack([np.nan_to_num(ratio, nan=np.inf).argmin(axis=1) for ratio in ratios])


def _best_count(
    predict: Callable[..., Array], x: Array, *, codes: Array, objects: Array, classes: int, fewest: int = 1
) -> int:
    """The smallest count, from `fewest`, with the fewest errors. `predict` gives a column for each count."""
    if len(np.unique(objects)) < 2:
        return fewest
    errors: Any = sum(
        (predict(np.delete(x, held, 0), np.delete(codes, held), classes, x[held]) != codes[held, None]).sum(axis=0)
        for held in folds(objects, INNER_FOLDS, codes)
    )
    fewest = min(fewest, len(errors))
    return fewest + int(np.argmin(errors[fewest - 1 :]))

"""One classifier, fitted on one training set: everything that a validation fold must redo."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from spectra.analyses.analysis import pack, unpack
from spectra.analyses.classify.class_models import Gaussians, Simca, nested_lda
from spectra.analyses.gaps import Filler
from spectra.analyses.pls import Latent
from spectra.core.arrays import Array
from spectra.core.block import Block
from spectra.core.group import Group
from spectra.decomposition.pca import leading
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
    def fit(cls, x: Array, count: int) -> Self:
        centre = x.mean(axis=0)
        count = min(count, len(x) - 1)
        return cls(centre, leading(x - centre, count, TOLERANCE).loadings if count else np.empty((0, x.shape[1])))

    def of(self, x: Array) -> Array:
        scores = (x - self.centre) @ self.loadings.T.astype(x.dtype) if len(self.loadings) else x
        return scores.astype(float, copy=False)

    def residuals(self, x: Array) -> Array:
        """Q for each count of scores."""
        total = ((x - self.centre) ** 2).sum(axis=1, dtype=float)[:, None]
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
    def fit(cls, plan: Plan, x: Array, z: Array, codes: Array, objects: Array) -> Self:
        """`x` are the variables and `z` their features. Counts are chosen by folds within these rows alone."""
        classes = len(plan.priors)

        def best_count(predict: Callable[[Array, Array], Array], fewest: int = 1) -> int:
            return _best_count(predict, codes, objects, fewest)

        if plan.choose_scores:
            # With fewer scores than classes, a stranger too easily falls among them.
            z = z[:, : best_count(lambda train, test: nested_lda(z[train], codes[train], classes, z[test]), classes)]
        own: Latent | Simca | None = None
        if plan.method == "plsda":
            x = z if plan.pls_on_scores else x
            indicators = np.eye(classes)[codes]
            most = min(MOST_PLS_COMPONENTS, x.shape[1], max(len(x) // 2, 1))
            count = plan.components or best_count(
                lambda train, test: Latent.pls(x[train], indicators[train], most).predict(x[test]).argmax(axis=2)
            )
            own = Latent.pls(x, indicators, count)
        elif plan.method == "simca":

            def by_count(train: Array, test: Array) -> Array:
                counts = range(1, max(min(MOST_SIMCA_COMPONENTS, z.shape[1] - 1), 1) + 1)
                models = (Simca.fit(z[train], codes[train], classes, count, quickly=True) for count in counts)
                return np.column_stack(
                    [np.nan_to_num(model.membership(z[test])[1], nan=np.inf).argmin(axis=1) for model in models]
                )

            own = Simca.fit(z, codes, classes, plan.components or best_count(by_count))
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

    def save(self, filler: Filler, features: Features) -> Group:
        model = Group(method=self.method, pls_on_scores=self.pls_on_scores or None).add("priors", "prior", self.priors)
        parts = {"filler": filler, "features": features, "gaussians": self.gaussians, "own": self.own}
        model.children = {name: pack(part) for name, part in parts.items() if part is not None}
        return model

    @classmethod
    def load(cls, model: Group) -> tuple[Self, Filler, Features]:
        method, parts = model.attrs["method"], model.children
        own: Latent | Simca | None = None
        if "own" in parts:
            own = unpack(Latent, parts["own"]) if method == "plsda" else unpack(Simca, parts["own"])
        classifier = cls(
            method, model["priors"], unpack(Gaussians, parts["gaussians"]), own, "pls_on_scores" in model.attrs
        )
        return classifier, unpack(Filler, parts["filler"]), unpack(Features, parts["features"])


def label_free(train: Block, plan: Plan) -> tuple[Filler, Features, Array]:
    """The gap filler and features of a training set, and its filled variables."""
    filler = Filler.fit(train)
    x = filler.fill(train.values)
    return filler, Features.fit(x, plan.scores), x


def _best_count(predict: Callable[[Array, Array], Array], codes: Array, objects: Array, fewest: int) -> int:
    """The smallest count, from `fewest`, with the fewest errors. `predict` gives a column for each count."""
    rows = np.arange(len(codes))[:: len(codes) // INNER_ROWS + 1]
    if len(np.unique(objects[rows])) < 2:
        return fewest
    held_out = folds(objects[rows], INNER_FOLDS, codes[rows])
    errors = np.sum(
        [(predict(np.delete(rows, held), rows[held]) != codes[rows[held], None]).sum(axis=0) for held in held_out],
        axis=0,
    )
    fewest = min(fewest, len(errors))
    return fewest + int(np.argmin(errors[fewest - 1 :]))

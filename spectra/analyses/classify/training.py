"""Fitting any method to one training set, and trying it by folds within that set."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from spectra.analyses.classify.classifier import BY_MEMBERSHIP, Classifier, Own, Plan, is_large
from spectra.analyses.classify.forest import Forest
from spectra.analyses.classify.gaussians import Gaussians, nested_lda
from spectra.analyses.classify.parts import parts_of
from spectra.analyses.classify.simca import ENOUGH_FOR_SIMCA, Simca, nested_simca
from spectra.analyses.groups import some_rows
from spectra.analyses.predictors import Predictors
from spectra.analyses.regress.pls import Latent
from spectra.core.arrays import Array
from spectra.validation import folds, in_row_order

INNER_FOLDS = 5
INNER_ROWS = 3000
MOST_PLS_COMPONENTS = 12


@dataclass(frozen=True)
class TrainingSet:
    """One training set: the variables `x`, their features `z`, and the classes. Choices are made by folds within it."""

    plan: Plan
    x: Predictors
    z: Array
    codes: Array
    objects: Array

    def classifier(self, method: str) -> Classifier:
        parts, owners = self.parts
        gaussians = Gaussians.fit(self.narrow, parts, len(owners), shrink=self._shrinks)
        own, plan = self._own(method), self.plan
        referee = None
        if method in BY_MEMBERSHIP and not is_large(method, plan.sizes, self.narrow.shape[1]).all():
            lumpy = plan._replace(lumpy=True, choose_scores=False)
            referee = replace(self, plan=lumpy, z=self.narrow).classifier("mixture")
        return Classifier(method, plan.priors, gaussians, owners, own, method in plan.direct, plan.lumpy, referee)

    def held_out(self, method: str) -> Array:
        """The class that a method gives each of the `inner` rows without having seen it, or -1."""
        if method == "forest":
            return self._forest[1][self.inner]
        if method == "plsda":
            return self._pls_trials[:, self._pls_count - 1]
        if method == "mixture":
            return self._trials(self._by_mixture, self.narrow[self.inner], self.parts[0][self.inner])
        return self._trials(partial(self._by_lda, method), self._input(method)[self.inner])

    @cached_property
    def inner(self) -> Array:
        return some_rows(len(self.codes), INNER_ROWS)

    @cached_property
    def narrow(self) -> Array:
        """The features that membership uses."""
        # With fewer scores than classes, a stranger too easily falls among them.
        if not self.plan.choose_scores or self.z.shape[1] <= self._classes:
            return self.z
        trials = self._trials(partial(nested_lda, self._classes), self.z[self.inner])
        return self.z[:, : self._best_count(trials, self._classes)]

    @cached_property
    def parts(self) -> tuple[Array, Array]:
        """Each row's part, and each part's class."""
        if self.plan.lumpy:
            return parts_of(self.narrow, self.codes, self._classes, self.objects)
        return self.codes, np.arange(self._classes)

    @property
    def _classes(self) -> int:
        return len(self.plan.priors)

    @property
    def _shrinks(self) -> bool:
        """Scores are few, and their covariance within a class is nowhere near diagonal."""
        return self.plan.lumpy and not self.plan.scores

    def _own(self, method: str) -> Own:
        if method == "shrinkage" or (method == "lda" and self.plan.lumpy):
            return self._lda(method, self._input(method), self.codes)
        if method == "plsda":
            return Latent.pls(self._pls_input, np.eye(self._classes)[self.codes], self._pls_count)
        if method == "simca":
            nested = partial(nested_simca, self._classes)
            count = self.plan.components or self._best_count(self._trials(nested, self.narrow[self.inner]))
            return Simca.fit(self.narrow, self.codes, self.plan.sizes < ENOUGH_FOR_SIMCA, count)
        return self._forest[0] if method == "forest" else None

    def _input(self, method: str) -> Array:
        if method in self.plan.direct:
            return self.x.each_row(np.asarray).astype(float) if self.plan.scores else self.z
        return self.z if method == "forest" else self.narrow

    def _lda(self, method: str, x: Array, codes: Array) -> Gaussians:
        return Gaussians.fit(x, codes, self._classes, shrink=method == "shrinkage", scatters=False)

    def _by_lda(self, method: str, x: Array, codes: Array, test: Array) -> Array:
        return self._lda(method, x, codes).log_posterior(test, self.plan.priors).argmax(axis=1)

    def _by_mixture(self, x: Array, parts: Array, test: Array) -> Array:
        owners = self.parts[1]
        gaussians = Gaussians.fit(x, parts, len(owners), shrink=self._shrinks)
        mixture = Classifier("mixture", self.plan.priors, gaussians, owners, None, direct=False, lumpy=True)
        return mixture.judge(test, test, test).evidence.argmax(axis=1)

    @cached_property
    def _forest(self) -> tuple[Forest, Array]:
        weights = self.plan.priors / np.maximum(np.bincount(self.codes, minlength=self._classes), 1)
        return Forest.grow(self._input("forest"), self.codes, self.objects, weights / weights.max())

    @cached_property
    def _pls_input(self) -> Predictors:
        return self.x if "plsda" in self.plan.direct else Predictors(self.narrow)

    @cached_property
    def _pls_trials(self) -> Array:
        wanted = max(MOST_PLS_COMPONENTS, self._classes + 2)  # each class may need a direction of its own
        most = self.plan.components or min(wanted, self._pls_input.shape[1], max(len(self.codes) // 2, 1))
        return self._trials(partial(_nested_plsda, self._classes, most), self._pls_input.take(self.inner))

    @property
    def _pls_count(self) -> int:
        return self.plan.components or self._best_count(self._pls_trials)

    @cached_property
    def _folds(self) -> list[Array]:
        return folds(self.objects[self.inner], INNER_FOLDS, self.codes[self.inner])

    def _trials(self, predict: Callable[[Array, Array, Array], Array], x: Array, groups: Array | None = None) -> Array:
        """What `predict` says of each of the `inner` rows `x`, having learnt from the other folds."""
        groups = self.codes[self.inner] if groups is None else groups
        if len(self._folds) < 2:  # one object, of which nothing can be held out
            return predict(x, groups, x)
        parts = [predict(np.delete(x, held, 0), np.delete(groups, held), x[held]) for held in self._folds]
        return in_row_order(parts, self._folds)

    def _best_count(self, trials: Array, fewest: int = 1) -> int:
        """The smallest count, from `fewest`, with the fewest errors. `trials` has a column for each count."""
        errors = (trials != self.codes[self.inner, None]).sum(axis=0)
        return fewest + int(np.argmin(errors[fewest - 1 :]))


def _nested_plsda(classes: int, most: int, x: Array, codes: Array, test: Array) -> Array:
    return Latent.pls(Predictors(x), np.eye(classes)[codes], most).predict(test).argmax(axis=2)

"""One classifier: which class a sample is most like, and whether it fits each class at all."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from spectra.analyses.classify.forest import Forest
from spectra.analyses.classify.gaussians import Fit, Gaussians, nested_lda
from spectra.analyses.classify.parts import parts_of
from spectra.analyses.classify.simca import ENOUGH_FOR_SIMCA, Simca, nested_simca
from spectra.analyses.predictors import Predictors
from spectra.analyses.regress.pls import Latent
from spectra.core.arrays import Array
from spectra.validation import folds, in_row_order

TEXTBOOK = {"lda", "plsda", "simca", "mahalanobis"}  # asked for by name, these take each class as one whole
BY_MEMBERSHIP = {"simca", "mahalanobis"}  # these prefer the class that fits best, and report their own memberships
# Members, for each variable, that a group borrows from the pooled covariance. Sub-sources are more alike than classes.
BORROWING = {False: 2, True: 3}
INNER_FOLDS = 5
INNER_ROWS = 3000
MOST_PLS_COMPONENTS = 12
# What puts a forest's votes and PLS-DA's responses on about the scale of a log probability.
VOTE_POWER, VOTE_FLOOR, RESPONSE_SCALE = 2.0, 0.005, 8.0

Own = Gaussians | Latent | Forest | Simca | None


class Plan(NamedTuple):
    methods: tuple[str, ...]  # to choose among, the simplest first
    sizes: Array  # of the whole classes, so that folds treat each as the final model will
    priors: Array
    components: int | None  # of the method itself; None to choose
    scores: int  # how many PCA scores to choose among, or 0 to work on the variables
    choose_scores: bool
    direct: frozenset[str]  # the methods that tell classes apart by the variables, even where membership uses scores
    lumpy: bool  # whether to look for sub-sources
    noise: Array | None = None  # simulated rows of the usual counting noise


class Verdict(NamedTuple):
    """Each is shaped (sample, class)."""

    evidence: Array  # the highest marks the best class; on the scale of a log probability
    log_tail: Array
    distance: Array


@dataclass(frozen=True)
class Classifier:
    """`gaussians` are the classes or their parts, and `owners` the class of each. They decide membership."""

    method: str
    priors: Array
    gaussians: Gaussians
    owners: Array
    own: Own
    direct: bool
    lumpy: bool
    referee: "Classifier | None" = None  # a mixture, which decides between small classes and others

    @property
    def width(self) -> int:
        """How many features membership uses."""
        return len(self.gaussians.whitening)

    @property
    def counts(self) -> Array:
        return np.bincount(self.owners, self.gaussians.counts).astype(int)

    @property
    def components(self) -> int:
        if isinstance(self.own, Latent):
            return len(self.own.rotations)
        return self.own.loadings.shape[1] if isinstance(self.own, Simca) else self.width

    def judge(self, x: Array, filled: Array, z: Array, extra: Array | None = None) -> Verdict:
        """From the variables, the same without gaps, and the features. `extra` is further noise in the features."""
        narrow = z[:, : self.width]
        extra = None if extra is None else extra[: self.width, : self.width]
        fit = by_class(
            self.gaussians.measure(
                narrow, BORROWING[self.lumpy], own_covariance=self.method == "mahalanobis", extra=extra
            ),
            self.gaussians.counts,
            self.owners,
        )
        evidence, log_tail = fit.log_density + np.log(np.maximum(self.priors, 1e-300)), fit.log_tail
        if isinstance(self.own, Gaussians):
            evidence = self.own.log_posterior(x if self.direct else narrow, self.priors)
        elif isinstance(self.own, Forest):
            evidence = VOTE_POWER * np.log(self.own.shares(x if self.direct else z, len(self.priors)) + VOTE_FLOOR)
        elif isinstance(self.own, Latent):
            evidence = RESPONSE_SCALE * self.own.predict(filled if self.direct else narrow)[:, -1]
        elif isinstance(self.own, Simca):
            chance, ratio = self.own.membership(narrow, extra)
            # Where the chance underflows, the ratio keeps the order.
            log_tail = np.where(np.isnan(chance), log_tail, np.log(chance + 1e-300) - ratio * (chance < 1e-300))
        elif self.method == "lda":
            evidence = self.gaussians.log_posterior(narrow, self.priors)
        if self.referee:
            large = _large(self.method, self.counts, self.width)
            evidence = _by_membership(log_tail, self.referee.judge(x, filled, z, extra).evidence, large)
        elif self.method in BY_MEMBERSHIP:
            evidence = log_tail.copy()
        return Verdict(evidence, log_tail, fit.distance)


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
        if method in BY_MEMBERSHIP and not _large(method, plan.sizes, self.narrow.shape[1]).all():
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
        count = len(self.codes)
        return (
            np.arange(count)
            if count <= INNER_ROWS
            else np.sort(np.random.default_rng(0).choice(count, INNER_ROWS, False))
        )

    @cached_property
    def narrow(self) -> Array:
        """The features that membership uses."""
        if not self.plan.choose_scores:
            return self.z
        # With fewer scores than classes, a stranger too easily falls among them.
        if self.z.shape[1] <= self._classes:
            return self.z
        return self.z[:, : self._best_count(self._trials(nested_lda, self.z[self.inner]), self._classes)]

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
            count = self.plan.components or self._best_count(self._trials(nested_simca, self.narrow[self.inner]))
            return Simca.fit(self.narrow, self.codes, self.plan.sizes < ENOUGH_FOR_SIMCA, count)
        return self._forest[0] if method == "forest" else None

    def _input(self, method: str) -> Array:
        if method in self.plan.direct:
            return self.x.each_row(np.asarray).astype(float) if self.plan.scores else self.z
        return self.z if method == "forest" else self.narrow

    def _lda(self, method: str, x: Array, codes: Array) -> Gaussians:
        return Gaussians.fit(x, codes, self._classes, shrink=method == "shrinkage", scatters=False)

    def _by_lda(self, method: str, x: Array, codes: Array, classes: int, test: Array) -> Array:
        return self._lda(method, x, codes).log_posterior(test, self.plan.priors).argmax(axis=1)

    def _by_mixture(self, x: Array, parts: Array, classes: int, test: Array) -> Array:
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
        most = self.plan.components or min(MOST_PLS_COMPONENTS, self._pls_input.shape[1], max(len(self.codes) // 2, 1))
        return self._trials(partial(_nested_plsda, most), self._pls_input.take(self.inner))

    @property
    def _pls_count(self) -> int:
        return self.plan.components or self._best_count(self._pls_trials)

    @cached_property
    def _folds(self) -> list[Array]:
        return folds(self.objects[self.inner], INNER_FOLDS, self.codes[self.inner])

    def _trials(self, predict: Callable[..., Array], x: Array, groups: Array | None = None) -> Array:
        """What `predict` says of each of the `inner` rows `x`, having learnt from the other folds."""
        groups = self.codes[self.inner] if groups is None else groups
        if len(self._folds) < 2:  # one object, of which nothing can be held out
            return predict(x, groups, self._classes, x)
        parts = [
            predict(np.delete(x, held, 0), np.delete(groups, held), self._classes, x[held]) for held in self._folds
        ]
        return in_row_order(parts, self._folds)

    def _best_count(self, trials: Array, fewest: int = 1) -> int:
        """The smallest count, from `fewest`, with the fewest errors. `trials` has a column for each count."""
        errors = (trials != self.codes[self.inner, None]).sum(axis=0)
        return fewest + int(np.argmin(errors[fewest - 1 :]))


def by_class(fit: Fit, counts: Array, owners: Array) -> Fit:
    """A class fits as well as its best part does, and its density is that of their mixture."""
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    if len(starts) == len(owners):
        return fit
    shares = np.maximum(counts, 1) / np.maximum(np.bincount(owners, counts), 1)[owners]
    return Fit(
        np.minimum.reduceat(fit.distance, starts, axis=1),
        np.maximum.reduceat(fit.log_tail, starts, axis=1),
        np.logaddexp.reduceat(fit.log_density + np.log(shares), starts, axis=1),
    )


def _large(method: str, counts: Array, width: int) -> Array:
    return counts >= (ENOUGH_FOR_SIMCA if method == "simca" else 2 * width)


def _by_membership(log_tail: Array, log_density: Array, large: Array) -> Array:
    """Evidence that ranks large classes by their membership.

    Little is known of a small class, so nearly anything fits it. It must beat the best large one on density instead.
    """
    if not large.any():
        return log_density
    best = np.where(large, log_tail, -np.inf).argmax(axis=1, keepdims=True)
    shift = np.take_along_axis(log_tail, best, 1) - np.take_along_axis(log_density, best, 1)
    return np.where(large, log_tail, log_density + shift)


def _nested_plsda(most: int, x: Array, codes: Array, classes: int, test: Array) -> Array:
    return Latent.pls(Predictors(x), np.eye(classes)[codes], most).predict(test).argmax(axis=2)

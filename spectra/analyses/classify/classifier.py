"""One classifier: which class a sample is most like, and whether it fits each class at all."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spectra.analyses.classify.forest import Forest
from spectra.analyses.classify.gaussians import Fit, Gaussians
from spectra.analyses.classify.simca import ENOUGH_FOR_SIMCA, Simca
from spectra.analyses.regress.pls import Latent
from spectra.core.arrays import Array

TEXTBOOK = {"lda", "plsda", "simca", "mahalanobis"}  # asked for by name, these take each class as one whole
BY_MEMBERSHIP = {"simca", "mahalanobis"}  # these prefer the class that fits best, and report their own memberships
# Members, for each variable, that a group borrows from the pooled covariance. Sub-sources are more alike than classes.
BORROWING = {False: 2, True: 3}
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
    referee: Classifier | None = None  # a mixture, which decides between small classes and others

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
        alone = self.method == "mahalanobis"
        of_parts = self.gaussians.measure(narrow, BORROWING[self.lumpy], own_covariance=alone, extra=extra)
        fit = _by_class(of_parts, self.gaussians.counts, self.owners)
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
            large = is_large(self.method, self.counts, self.width)
            evidence = _by_membership(log_tail, self.referee.judge(x, filled, z, extra).evidence, large)
        elif self.method in BY_MEMBERSHIP:
            evidence = log_tail.copy()
        return Verdict(evidence, log_tail, fit.distance)


def _by_class(fit: Fit, counts: Array, owners: Array) -> Fit:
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


def is_large(method: str, counts: Array, width: int) -> Array:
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

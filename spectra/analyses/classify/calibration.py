"""Making a classifier's numbers mean what they say, from what it said of samples that it had not seen."""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

from spectra.analyses.classify.classifier import Verdict
from spectra.core.arrays import Array
from spectra.decomposition.limits import without_gross
from spectra.decomposition.noise import QLaw, freedom_of, ordinary

BY_CHANCE = 0.9
BULK = 0.25
GROSS = 3  # times the logarithm of the tail that all but a few members keep within
MOST_GROSS = 3  # times alpha
SHARPNESSES = 2.0 ** np.arange(-7, 1.1, 0.25)
FIRM_LEVELS = (0.9, 0.95, 0.98, 0.99, 0.999, 0.9999)
FIRM_ERRORS = 0.03
MOST_CELLS = 500_000


class Residuals(NamedTuple):
    """How the Q of new members is spread. Its cube root is near normal."""

    mean: float
    spread: float
    members: int
    counted: float  # what the usual counting noise adds to Q, or 0
    law: Array  # a `QLaw`

    @classmethod
    def fit(cls, q: Array, noise: Array, simulated: Array | None) -> Self:
        """`noise` is each sample's, over the usual. `simulated` are values of Q from the usual noise alone."""
        residuals = cls(0, 0, 0, 0, np.zeros(len(QLaw._fields)))
        if simulated is not None and simulated.any():
            good = ordinary(q, simulated.mean() * noise)
            counted = min(simulated.mean(), q[good].sum() / noise[good].sum())  # smoothing leaves less noise
            law = QLaw.fit(q, counted * noise, freedom_of(simulated))
            residuals = residuals._replace(counted=counted, law=np.array(law))
        roots = np.cbrt(without_gross(residuals.adjusted(q, noise)))
        spread = max(roots.std(ddof=1) * np.sqrt(1 + 1 / len(roots)), 1e-3 * roots.mean(), 1e-100)
        return residuals._replace(mean=roots.mean(), spread=spread, members=len(roots))

    def adjusted(self, q: Array, noise: Array) -> Array:
        return QLaw(*self.law).adjusted(q, self.counted * noise) if self.counted else q

    def joined(self, log_tail: Array, q: Array, noise: Array) -> Array:
        """The tail of the worse of two tests: within the scores, and beyond them."""
        deviate = (np.cbrt(self.adjusted(q, noise)) - self.mean) / self.spread
        beyond = np.log(special.stdtr(self.members - 1, -deviate) + 1e-300)
        worse = np.minimum(log_tail, beyond[:, None])
        return worse + np.log(2 - np.exp(worse))


class Calibration(NamedTuple):
    alpha: float
    least: float  # the log tail down to which a sample fits a class
    sharpness: float  # turns evidence into log probabilities
    firm: float  # the least probability of a firm verdict

    @classmethod
    def fit(cls, held_out: Verdict, codes: Array, alpha: float) -> Self:
        # The only member of a class was a stranger when it was held out.
        fair = np.flatnonzero(np.isfinite(held_out.log_tail[np.arange(len(codes)), codes]))
        if not len(fair):
            return cls(alpha, np.log(alpha), 1, FIRM_LEVELS[0])
        some = fair[:: held_out.evidence.size // MOST_CELLS + 1]
        least = _least(held_out.log_tail[fair].max(axis=1), alpha)
        evidence, codes = held_out.evidence[some], codes[some]
        sharpness = _sharpness(evidence, codes)
        return cls(alpha, least, sharpness, _firm(special.softmax(sharpness * evidence, axis=1), codes))

    def membership(self, log_tail: Array) -> Array:
        """Tail probabilities, raised to the power that makes `alpha` the limit."""
        return np.exp(log_tail * np.log(self.alpha) / self.least)

    def probability(self, evidence: Array) -> Array:
        return special.softmax(self.sharpness * evidence, axis=1)


def _least(log_tails: Array, alpha: float) -> float:
    """Real classes have longer tails than normal ones, so the limit is widened until the members that lie past it
    are no more than chance allows at `alpha`.

    A few gross outliers in the reference are not allowed to widen it, or it would let in any stranger.
    """
    worst, count = np.sort(log_tails), len(log_tails)
    usual = int(np.argmax(special.bdtr(np.arange(count + 1), count, alpha) >= BY_CHANCE))
    most = min(max(int(MOST_GROSS * alpha * count), usual), count - 1)
    gross = int(np.sum(worst < GROSS * min(worst[most], np.log(alpha))))
    # A model that is too sure of all its members shows that in the bulk, long before the few in the tail can.
    bulk = np.quantile(log_tails, BULK) / np.log(BULK) if alpha < BULK else 1
    return min(worst[min(max(usual, gross), most)] * (1 + 1e-6), np.log(alpha) * max(bulk, 1))


def _firm(probability: Array, codes: Array) -> float:
    """The lowest level above which held-out verdicts are rarely wrong.

    A few may all be right by luck, so a level that allows more errors than are wanted is charged with one more.
    """
    confidence, wrong = probability.max(axis=1), probability.argmax(axis=1) != codes
    for level in FIRM_LEVELS:
        firm = confidence >= level
        if wrong[firm].sum() + (1 - level > FIRM_ERRORS) <= FIRM_ERRORS * firm.sum():
            break
    return level


def _sharpness(evidence: Array, codes: Array) -> float:
    """The one with the best Brier score, which one wild sample cannot sway. Of near equals, the nearest to 1."""
    truth = codes[:, None] == np.arange(evidence.shape[1])
    scores = np.array([((special.softmax(one * evidence, axis=1) - truth) ** 2).sum() for one in SHARPNESSES])
    return float(SHARPNESSES[np.argmin(scores + 0.1 * np.log2(SHARPNESSES) ** 2)])

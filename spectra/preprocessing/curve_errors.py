"""How wrong a calibration is, from standards that it has not seen."""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

from spectra.core.arrays import Array
from spectra.core.errors import DataError
from spectra.preprocessing.contents import FEWEST_LEVELS
from spectra.preprocessing.curve import Curve, Signals

MOST_FOLDS = 60
KNEES = np.array([0.03, 0.1, 0.3, 1, 3, 10, 1e3])  # of the median content: where the error starts to grow with it
SPOILS = 5  # robust standard deviations, and at least this much of its content:
NOTICEABLE = 0.1
FEWEST_TO_BLAME = 6
Z95 = 1.959964


class ErrorLaw(NamedTuple):
    """The standard error at a content c is the root of floor² + (share × c)², and grows beyond the standards."""

    floor: float
    share: float
    widening: float  # Student's t over the normal quantile, since few standards tell the error only roughly
    lowest: float
    highest: float

    @classmethod
    def fit(cls, misses: Array, predicted: Array, contents: Array, standards: int) -> Self:
        knees = KNEES * np.median(np.abs(contents[contents != 0]))
        shapes = np.hypot(knees[:, None], predicted)
        shares = np.sqrt(np.mean((misses / shapes) ** 2, axis=1)) + 1e-300
        best = np.argmin(np.log(shares) + np.log(shapes).mean(axis=1))
        widening = special.stdtrit(max(standards - 2, 2), 0.975) / Z95
        return cls(shares[best] * knees[best], shares[best], widening, contents.min(), contents.max())

    def error(self, contents: Array, counting: Array) -> Array:
        """The standards' own counting noise is part of their misses, so a sample's counts only where it is larger."""
        beyond = np.maximum(contents - self.highest, 0) / (self.highest - self.lowest)
        calibration = self.widening * np.hypot(self.floor, self.share * contents) * (1 + beyond)
        return (calibration**4 + counting**4) ** 0.25

    def is_outside(self, contents: Array) -> Array:
        """By more than its error, or the lowest and highest standards would be so half of the time."""
        slack = Z95 * np.hypot(self.floor, self.share * np.clip(contents, self.lowest, self.highest))
        slack = np.minimum(slack, 0.05 * np.maximum(np.abs(contents), self.lowest))
        return (contents < self.lowest - slack) | (contents > self.highest + slack)


class Validated(NamedTuple):
    curve: Curve
    law: ErrorLaw
    held_out: Array  # for each row, or NaN where its content is unknown
    rmsecv: float
    r2: float
    spoilers: dict[int, float]  # the given content, by row


def validated_curve(signals: Signals, contents: Array, owners: Array, title: str) -> Validated:
    """Rows of one owner are replicates: they are averaged for the fit, and held out together."""
    rows = np.flatnonzero(np.isfinite(contents + signals.area.sum(axis=0)))
    signals, given = signals.rows(rows), contents[rows]
    _, first, owner = np.unique(owners[rows], return_index=True, return_inverse=True)
    if len(np.unique(given)) < FEWEST_LEVELS or not np.ptp(signals.area[0]):
        raise DataError(f"calibrate: too few standards of '{title}' were measured, or their areas do not differ.")
    members = owner == np.arange(len(first))[:, None]
    means = Signals(*(np.einsum("or,wr...->wo...", members / members.sum(axis=1)[:, None], part) for part in signals))
    levels = given[first]
    fold = np.argsort(np.argsort(levels)) % (len(levels) if len(levels) <= MOST_FOLDS else 10)
    predicted = np.empty(len(rows))
    for number in range(fold.max() + 1):
        curve = Curve.fit(means.rows(fold != number), levels[fold != number])
        predicted[fold[owner] == number] = curve.predict(signals.rows(fold[owner] == number))
    curve, misses = Curve.fit(means, levels), predicted - given
    fitted = curve.predict(signals)
    law = ErrorLaw.fit(misses, predicted, given, len(levels))
    held_out = np.full(len(contents), np.nan)
    held_out[rows] = predicted
    spoils = _spoils(misses, given) if len(levels) >= FEWEST_TO_BLAME else np.zeros(len(rows), bool)
    spoilers = dict(zip(rows[spoils].tolist(), given[spoils].tolist(), strict=True))
    r2 = 1 - np.mean((fitted - given) ** 2) / given.var()
    return Validated(curve, law, held_out, float(np.sqrt(np.mean(misses**2))), float(r2), spoilers)


def _spoils(misses: Array, contents: Array) -> Array:
    """Far off both for a constant error and for one in proportion to the content."""
    sizes = np.abs(contents) + 0.3 * np.median(np.abs(contents[contents != 0]))
    far = [np.abs(one) > SPOILS * 1.48 * np.median(np.abs(one)) for one in (misses, misses / sizes)]
    return far[0] & far[1] & (np.abs(misses) > NOTICEABLE * sizes)

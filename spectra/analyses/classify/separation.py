"""What tells the classes apart: the variables and ratios to plot."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from spectra.analyses.distances import squared_distances
from spectra.analyses.groups import group_means, group_rows
from spectra.core.arrays import Array, texts
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.labelled import over
from spectra.decomposition.contributions import position_name, strongest
from spectra.decomposition.solvers.exact import observed_mean
from spectra.preprocessing.transform import half_of, smallest_positive

MOST_PAIRS = 30
CHOICES = 3
MOST_IN_RATIOS = 30
GAIN = 1.1  # over its better variable, that a ratio must bring
BORROWED = 3  # members' worth of the pooled spread, so that two that happen to agree separate nothing


class Quantity(NamedTuple):
    numerator: int
    denominator: int = -1

    def of(self, x: Array) -> Array:
        """From logarithms."""
        return x[..., self.numerator] - (x[..., self.denominator] if self.denominator >= 0 else 0)

    def names(self, axis: Axis) -> tuple[str, str]:
        if not axis.is_table:
            return position_name(axis, self.numerator), ""
        return axis.values[self.numerator], axis.values[self.denominator] if self.denominator >= 0 else ""


class Classes(NamedTuple):
    """Members on the scale on which they are compared: logarithms, for the variables that are `positive`."""

    counts: Array
    means: Array
    within: Array
    rows: list[Array]
    positive: Array

    @classmethod
    def of(cls, members: Chunk, codes: Array, classes: int) -> Self:
        x, rows = members.values.astype(float), group_rows(codes, classes)
        positive = members.axis.is_table & ~(x < 0).any(axis=0) & ((x > 0).mean(axis=0) > 0.5)
        logged = x[:, positive]
        x[:, positive] = np.log(np.where(logged == 0, half_of(smallest_positive(logged)), logged))
        gaps, overall = np.isnan(x), observed_mean(x)
        counts, means = group_means(np.where(gaps, 0, x - overall), codes, classes)
        means = overall + means / np.maximum(group_means(~gaps * 1.0, codes, classes)[1], 1e-9)
        return cls(counts, means, np.where(gaps, 0, x - means[codes]), rows, positive)

    def hardest_pairs(self) -> list[tuple[int, int]]:
        centres = self.means / np.sqrt((self.within**2).mean(axis=0) + self._floor)
        first, second = np.triu_indices(len(centres), 1)
        order = np.argsort(squared_distances(centres, centres)[first, second], kind="stable")[:MOST_PAIRS]
        return list(zip(first[order].tolist(), second[order].tolist(), strict=True))

    def weights(self, pair: tuple[int, int]) -> Array:
        """For the rows of `within`, whose weighted products then give the mean covariance of the two classes."""
        weights = np.zeros(len(self.within))
        for code in pair:
            freedom = self.counts[code] - 1 + BORROWED
            weights += BORROWED / max(len(weights) - len(self.counts), 1) / freedom / 2
            weights[self.rows[code]] += 1 / freedom / 2
        return weights

    def best(self, pair: tuple[int, int], squares: Array, axis: Axis) -> list[tuple[float, Quantity]]:
        """The quantities with the widest gap between two classes, in standard deviations."""
        gap, weights = self.means[pair[0]] - self.means[pair[1]], self.weights(pair)
        alone = np.abs(gap) / np.sqrt(weights @ squares + self._floor)
        places = strongest(alone**2, axis, CHOICES) if axis.is_spectral else np.argsort(-alone)[:CHOICES].tolist()
        found = [(alone[place], Quantity(place)) for place in places]
        tried = np.flatnonzero(self.positive)
        tried = tried[np.argsort(-alone[tried])[:MOST_IN_RATIOS]]
        covariance = self.within[:, tried].T * weights @ self.within[:, tried] + np.diag(self._floor[tried])
        first, second = np.triu_indices(len(tried), 1)
        variances = covariance[first, first] + covariance[second, second] - 2 * covariance[first, second]
        ratios = np.abs(gap[tried[first]] - gap[tried[second]]) / np.sqrt(variances)
        for place in np.flatnonzero(ratios > GAIN * alone[tried[first]]):
            found.append((ratios[place], Quantity(*sorted(tried[[first[place], second[place]]].tolist()))))
        return sorted(found, reverse=True)[:CHOICES]

    def plane(self, pairs: list[tuple[int, int]], quantities: list[Quantity]) -> tuple[Quantity, Quantity]:
        """The two in whose plot the pairs of classes overlap least."""
        within, means = (np.column_stack([one.of(x) for one in quantities]) for x in (self.within, self.means))
        first, second = np.triu_indices(len(quantities), 1)
        overlap = np.empty((len(pairs), len(first)))
        for place, pair in enumerate(pairs):
            covariance = within.T * self.weights(pair) @ within
            spread = np.sqrt(np.diag(covariance) + 1e-6 * means.var(axis=0) + 1e-100)
            gap = (means[pair[0]] - means[pair[1]]) / spread
            r = (covariance / np.outer(spread, spread))[first, second].clip(-0.99, 0.99)
            squared = (gap[first] ** 2 - 2 * r * gap[first] * gap[second] + gap[second] ** 2) / (1 - r**2)
            overlap[place] = special.log_ndtr(-np.sqrt(squared) / 2)
        best = special.logsumexp(overlap, axis=0).argmin()
        return quantities[first[best]], quantities[second[best]]

    @property
    def _floor(self) -> Array:
        return 1e-6 * self.means.var(axis=0) + 1e-100


def separation(members: Chunk, codes: Array, names: Array) -> dict[str, Any]:
    """For the pairs of classes that are hardest to tell apart. `members` are in natural units."""
    axis, classes = members.axis, Classes.of(members, codes, len(names))
    pairs, squares = classes.hardest_pairs(), classes.within**2
    choices = [classes.best(pair, squares, axis) for pair in pairs]
    gaps, parts = np.full((len(pairs), CHOICES), np.nan), np.full((2, len(pairs), CHOICES), "", object)
    for row, found in enumerate(choices):
        for column, (gap, quantity) in enumerate(found):
            gaps[row, column], parts[:, row, column] = gap, quantity.names(axis)
    separators = np.where(parts[1] == "", parts[0], parts[0] + "/" + parts[1])
    first, second = names[np.array(pairs).T]
    variables = over("pair", pair_first=first, pair_second=second)
    variables |= over("pair choice", separator=separators, numerator=parts[0], denominator=parts[1], separation=gaps)
    quantities = list(dict.fromkeys(quantity for found in choices for _, quantity in found))
    if axis.is_table and len(quantities) > 1:
        numerators, denominators = zip(*(one.names(axis) for one in classes.plane(pairs, quantities)), strict=True)
        variables |= over("plane_axis", plane_numerator=texts(numerators), plane_denominator=texts(denominators))
    return variables

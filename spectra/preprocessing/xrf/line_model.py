"""An EDXRF spectrum as a linear model: terms of Gaussian lines, over a smooth continuum."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from spectra.core.arrays import Array
from spectra.preprocessing.widths import floor
from spectra.preprocessing.xrf.line_terms import Term

KNOT_SPACING = 0.5  # keV
# Second differences of the continuum between knots, as shares of its level: what it may have at first, and at least.
FIRST_BEND, LEAST_BEND = 0.2, 0.05
ROUNDS, GROWTH = 2, 1.5  # in which the bend that is allowed becomes this many times the one that was fitted


class Detector(NamedTuple):
    noise: float  # standard deviation at 0 keV
    fano: float  # variance per keV
    offset: float = 0.0
    gain: float = 1.0


@dataclass(frozen=True)
class Fit:
    """Weighted least squares of one spectrum."""

    weighted: Array  # the design, in standard deviations
    areas: Array
    covariance: Array
    penalty: Array  # what the priors add to the normal equations
    residual: Array  # in standard deviations

    @property
    def misfit(self) -> float:
        return float(np.mean(self.residual**2)) + 1e-300


class Model:
    def __init__(self, energy: Array, spectrum: Array, gross: Array, variance: Array) -> None:
        self.energy, self.spectrum, self.deviation = energy, spectrum, np.sqrt(variance)
        self.step = float(np.mean(np.diff(energy)))
        knots = np.linspace(energy[0], energy[-1], max(round(np.ptp(energy) / KNOT_SPACING), 1) + 1)
        spacing = knots[1] - knots[0]
        distance = np.abs(energy - np.r_[knots[0] - spacing, knots, knots[-1] + spacing][:, None]) / spacing
        self.continuum = (np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3) / 6  # B-splines
        self.bending = np.diff(np.eye(len(self.continuum)), 2, axis=0)
        self.level = np.interp(knots, energy, floor(gross, int(2 / self.step) + 1)) + 1e-3 * gross.mean()

    def design(self, terms: Sequence[Term], detector: Detector) -> Array:
        owner = np.repeat(np.arange(len(terms)), [len(term.energies) for term in terms])
        energies = np.concatenate([term.energies for term in terms])
        widening = np.array([term.widening for term in terms])[owner]
        # A channel's own width adds to the detector's.
        sigma = widening * np.sqrt(detector.noise**2 + abs(detector.fano) * np.maximum(energies, 0) + self.step**2 / 12)
        centres = detector.offset + detector.gain * energies
        reach = min(int(4.5 * sigma[centres < self.energy[-1] + 1].max(initial=0) / self.step) + 1, len(self.energy))
        channels = np.searchsorted(self.energy, centres)[:, None] + np.arange(-reach, reach + 1)
        inside = (channels >= 0) & (channels < len(self.energy))
        channels = channels.clip(0, len(self.energy) - 1)
        height = np.concatenate([term.shares for term in terms]) * self.step / (sigma * np.sqrt(2 * np.pi))
        distance = (self.energy[channels] - centres[:, None]) / sigma[:, None]
        shapes, size = inside * height[:, None] * np.exp(-0.5 * distance**2), len(self.energy)
        cells = owner[:, None] * size + channels
        return np.bincount(cells.ravel(), shapes.ravel(), len(terms) * size).reshape(-1, size)

    def fit(self, terms: Sequence[Term], detector: Detector) -> Fit:
        """Where lines crowd, the data cannot tell how the continuum runs, so it is asked to bend little. Each round
        allows more where the last one bent, as it must behind a filter or at the tube's voltage.
        """
        weighted = np.vstack([self.design(terms, detector), self.continuum]) / self.deviation
        spectrum, count = self.spectrum / self.deviation, len(terms)
        normal, target = weighted @ weighted.T, weighted @ spectrum
        priors = np.array([term.prior for term in terms] + [np.inf] * len(self.continuum))
        own = np.diag(normal)[:count]
        # The small floor settles terms that lie outside the axis or repeat each other.
        ridge = np.diag(priors**-2.0 + 1e-9 * np.median(own[own > 1e-6 * own.max()] if own.any() else 1))

        def penalty_of(bends: Array) -> Array:
            return ridge + np.pad(self.bending.T / bends**2 @ self.bending, (count, 0))

        penalty = penalty_of(FIRST_BEND * self.level)
        for _ in range(ROUNDS):
            bends = self.bending @ np.linalg.solve(normal + penalty, target)[count:]
            penalty = penalty_of(np.hypot(LEAST_BEND * self.level, GROWTH * bends))
        covariance = np.linalg.inv(normal + penalty)
        areas = covariance @ target
        return Fit(weighted, areas, covariance, penalty, spectrum - areas @ weighted)

    def estimator(self, fit: Fit, rows: Array) -> Array:
        """The matrix that takes a spectrum to these sums of the terms' areas."""
        return rows @ fit.covariance[: rows.shape[1]] @ fit.weighted / self.deviation

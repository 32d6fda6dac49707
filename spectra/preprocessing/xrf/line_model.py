"""An EDXRF spectrum as a linear model: line families, the tube's scatter, detector artefacts and a smooth continuum."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from spectra.core.arrays import Array
from spectra.core.xray import line_energy, lines
from spectra.preprocessing.widths import floor

SILICON_ESCAPE = 1.74  # keV
KNOT_SPACING = 1.0  # keV
RESOLVED_KEV = 3.5  # below this, a family's lines merge into one peak
BEND = 0.05  # the usual second difference of the continuum between knots, as a share of its level
LEVEL_SHARES = {"K": 1.0, "L3": 1.0, "L2": 0.6, "L1": 0.15}  # rough yields; the fit adjusts them
STRONG_LINES = 3  # that get escape, tail and sum peaks
# A line's low side, from charge that the detector loses: lengths in keV, and the usual shares of the line's area.
SHORT_TAIL, LONG_TAIL = (0.1, 0.03), (0.4, 0.01)


class Family(NamedTuple):
    element: str
    shell: str

    @property
    def energy(self) -> float:
        return line_energy(self.element, f"{self.shell}a1")


class Term(NamedTuple):
    """A column of the design: Gaussian lines, with the size that their area may be expected to have."""

    energies: Array
    shares: Array
    widening: float = 1.0
    prior: float = np.inf
    family: Family | None = None  # whose area it adds to
    name: str = ""  # for a plot, of its strongest line


class Detector(NamedTuple):
    noise: float  # standard deviation at 0 keV
    fano: float  # variance per keV
    offset: float = 0.0
    gain: float = 1.0


@cache
def family_term(family: Family) -> Term:
    own = [line for line in lines(family.element) if line.level[0] == family.shell]
    shares = np.array([line.intensity * LEVEL_SHARES[line.level] for line in own])
    return Term(np.array([line.energy for line in own]), shares / shares.sum(), family=family)


def scatter_terms(tube: str) -> list[Term]:
    """Rayleigh lines, and a row of broad peaks below each that takes whatever shape the Compton peak has."""
    terms = (
        [family_term(Family(tube, "L"))._replace(family=None)]
        if any(line.name == "La1" for line in lines(tube))
        else []
    )
    for series in ("Ka", "Kb"):
        own = np.array([(line.energy, line.intensity) for line in lines(tube) if line.name.startswith(series)])
        terms.append(Term(own[:, 0], own[:, 1] / own[:, 1].sum(), name=f"{tube} tube"))
        terms += [
            _single(share * line_energy(tube, f"{series}1"), widening=1.8) for share in np.arange(0.905, 0.99, 0.012)
        ]
    return terms


def artefact_terms(areas: dict[Family, float]) -> list[Term]:
    """What a family's tabulated shape lacks. Priors in proportion to its area keep these from aping other elements."""
    terms = []
    for family, area in areas.items():
        own = [line for line in lines(family.element) if line.level[0] == family.shell]
        # Absorption alters Kβ against Kα a little. The L levels depend on the excitation, and so differ more.
        groups = {"Kb": 0.03} if family.shell == "K" else {"L2": 0.4, "L1": 0.2}
        for name, share in groups.items() if family.energy > RESOLVED_KEV else ():
            if group := [(line.energy, line.intensity) for line in own if name in (line.name[:2], line.level)]:
                energies, shares = np.array(group).T
                terms.append(
                    Term(
                        energies,
                        shares / shares.sum(),
                        prior=share * abs(area),
                        family=family if family.shell == "L" else None,
                    )
                )
    strong = sorted(areas, key=areas.__getitem__)[-STRONG_LINES:]
    for family in strong:
        main, size = family_term(family), abs(areas[family])
        terms += [_tail(main, size, *SHORT_TAIL)._replace(family=family), _tail(main, size, *LONG_TAIL)]
        if family.shell == "K" and family.energy > RESOLVED_KEV:
            # Below Kβ lie its radiative Auger satellites too. Those of iron are where cobalt would be.
            beta = Term(np.array([line_energy(family.element, "Kb1")]), np.ones(1))
            terms.append(_tail(beta, 0.07 * size, *SHORT_TAIL))
        if family.energy > SILICON_ESCAPE + 0.1:
            terms.append(
                Term(main.energies - SILICON_ESCAPE, main.shares, prior=0.01 * size, name=f"{family.element} escape")
            )
    for first, second in combinations_with_replacement(strong, 2):
        one, other = family_term(first), family_term(second)
        energies, shares = np.add.outer(one.energies, other.energies), np.outer(one.shares, other.shares)
        prior, name = 0.01 * np.sqrt(abs(areas[first] * areas[second])), f"{first.element} + {second.element}"
        terms.append(Term(energies.ravel(), shares.ravel(), prior=prior, name=name))
    return terms


def _tail(term: Term, area: float, length: float, share: float) -> Term:
    """An exponential below each of the term's main lines, as a row of Gaussians."""
    main, steps = term.shares > 0.03, np.arange(0.25, 4, 0.5)
    shares = np.outer(term.shares[main], np.exp(-steps)).ravel()
    energies = np.subtract.outer(term.energies[main], length * steps).ravel()
    return Term(energies, shares / shares.sum(), 1 + 2 * length, share * area)


def _single(energy: float, widening: float) -> Term:
    return Term(np.array([energy]), np.ones(1), widening)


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
        self.continuum = np.maximum(2 - distance, 0) ** 3 - 4 * np.maximum(1 - distance, 0) ** 3  # cubic B-splines
        # Where lines crowd, the data cannot tell how the continuum runs, so it is asked to bend little.
        level = np.interp(knots, energy, floor(gross, int(2 / self.step) + 1)) + 1e-3 * gross.mean()
        bends = np.diff(np.eye(len(self.continuum)), 2, axis=0) / (BEND * level[:, None] / 6)
        self.stiffness = bends.T @ bends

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
        shapes = (
            inside * height[:, None] * np.exp(-0.5 * ((self.energy[channels] - centres[:, None]) / sigma[:, None]) ** 2)
        )
        size = len(self.energy)
        return np.bincount((owner[:, None] * size + channels).ravel(), shapes.ravel(), len(terms) * size).reshape(
            -1, size
        )

    def fit(self, terms: Sequence[Term], detector: Detector) -> Fit:
        weighted = np.vstack([self.design(terms, detector), self.continuum])
        weighted *= 1 / self.deviation
        normal = weighted @ weighted.T
        priors = np.array([max(term.prior, 1e-30) for term in terms] + [np.inf] * len(self.continuum))
        own = np.diag(normal)[: len(terms)]
        # The small floor settles terms that lie outside the axis or repeat each other.
        penalty = np.diag(priors**-2.0 + 1e-9 * np.median(own[own > 1e-6 * own.max()] if own.any() else 1))
        penalty[len(terms) :, len(terms) :] += self.stiffness
        covariance = np.linalg.inv(normal + penalty)
        areas = covariance @ (weighted @ (self.spectrum / self.deviation))
        residual = self.spectrum / self.deviation - areas @ weighted
        return Fit(weighted, areas, covariance, penalty, residual)

    def estimator(self, fit: Fit, rows: Array) -> Array:
        """The matrix that takes a spectrum to these sums of the terms' areas."""
        return rows @ fit.covariance[: rows.shape[1]] @ fit.weighted / self.deviation

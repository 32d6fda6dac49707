"""What an EDXRF spectrum is made of: line families, the tube's scatter, and what a detector adds to strong lines."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from spectra.core.arrays import Array
from spectra.core.xray import ELECTRON_KEV, line_energy, lines

SILICON_ESCAPE = 1.74  # keV
RESOLVED_KEV = 3.5  # below this, a family's lines merge into one peak
LEVEL_SHARES = {"L2": 0.6, "L1": 0.15}  # rough yields beside that of L3; the fit adjusts them
# 1 - cos of the scattering angle, and beyond that for the electrons' motion and for scattering twice.
COMPTON_SHIFTS = np.arange(0.4, 2.7, 0.32)
# A line's low side, from charge that the detector loses: lengths in keV, and the usual shares of the line's area.
SHORT_TAIL, LONG_TAIL = (0.1, 0.03), (0.4, 0.01)
NUDGE_KEV = 0.02
USUAL_SHIFT, USUAL_WIDENING = 0.004, 1e-4  # keV, and half the change of a line's variance in keV²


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


@cache
def family_term(family: Family, part: str = "") -> Term:
    """A family's lines, or those of one level, such as "L2", or of one series, such as "Kb"."""
    own = [
        (line.energy, line.intensity * LEVEL_SHARES.get(line.level, 1))
        for line in lines(family.element)
        if line.level[0] == family.shell and part in ("", line.level, line.name[:2])
    ]
    energies, shares = np.reshape(own, (-1, 2)).T
    return Term(energies, shares / (shares.sum() or 1), family=family)


def scatter_terms(tube: str) -> list[Term]:
    """Rayleigh lines, and a row of broad peaks below each that takes whatever shape the Compton peak has."""
    terms = []
    for shell, part in [("L", "L3"), ("L", "L2"), ("L", "L1"), ("K", "Ka"), ("K", "Kb")]:
        energies, shares, *_ = family_term(Family(tube, shell), part)
        if shares.any():
            energy = energies[shares.argmax()]
            # A soft line loses less than a peak's width.
            shifts = COMPTON_SHIFTS if energy > 15 else COMPTON_SHIFTS[2::2] if energy > 5 else np.empty(0)
            terms.append(Term(energies, shares, name=f"{tube} tube"))
            terms += [Term(energies / (1 + one * energies / ELECTRON_KEV), shares, 1 + energy / 25) for one in shifts]
    return terms


def artefact_terms(family: Family, area: float) -> Iterator[Term]:
    """What a family's tabulated shape lacks. Priors in proportion to its area keep these from aping other elements."""
    main, (element, shell) = family_term(family), family
    beside = main._replace(family=None)
    yield _tail(main, *SHORT_TAIL, area)
    yield _tail(beside, *LONG_TAIL, area)
    # No energy scale is quite straight, and widths change with the count rate.
    nudges = NUDGE_KEV * np.arange(-1, 2)
    yield _spread(beside, nudges, np.array([-1, 0, 1]) / (2 * NUDGE_KEV))._replace(prior=USUAL_SHIFT * area)
    yield _spread(beside, nudges, np.array([1, -2, 1]) / NUDGE_KEV**2)._replace(prior=USUAL_WIDENING * area)
    if family.energy > SILICON_ESCAPE + 0.1:
        yield beside._replace(energies=main.energies - SILICON_ESCAPE, prior=0.01 * area, name=f"{element} escape")
    # Absorption alters Kβ against Kα a little. The L levels depend on the excitation, and so differ more.
    if shell == "L":
        yield family_term(family, "L2")._replace(prior=0.4 * area)
        yield family_term(family, "L1")._replace(prior=0.2 * area)
    elif family.energy > RESOLVED_KEV:
        beta = family_term(family, "Kb")._replace(family=None)
        yield beta._replace(prior=0.03 * area)
        # Below Kβ lie its radiative Auger satellites too. Those of iron are where cobalt would be.
        yield _tail(beta, *SHORT_TAIL, 0.07 * area)


def dominant_terms(areas: dict[Family, float]) -> Iterator[Term]:
    """What only the largest families show: the lines of their next shell, and two photons counted as one."""
    for (element, shell), area in areas.items():
        for level in ("L3", "L2") if shell == "K" else ("M5", "M4"):
            if (softer := family_term(Family(element, level[0]), level)).shares.any():
                yield softer._replace(family=None, prior=0.05 * area)
    for first, second in combinations_with_replacement(areas, 2):
        one, other = family_term(first), family_term(second)
        prior, name = 0.01 * np.sqrt(areas[first] * areas[second]), f"{first.element} + {second.element}"
        yield _spread(one, other.energies, other.shares)._replace(prior=prior, name=name, family=None)


def _tail(term: Term, length: float, share: float, area: float) -> Term:
    """An exponential below each line, as a row of Gaussians."""
    steps = np.arange(0.25, 4, 0.5)
    tail = _spread(term, -length * steps, np.exp(-steps) / np.exp(-steps).sum())
    return tail._replace(widening=1 + 2 * length, prior=share * area)


def _spread(term: Term, offsets: Array, weights: Array) -> Term:
    """Each of the term's main lines becomes several."""
    main = term.shares > 0.02
    energies, shares = np.add.outer(term.energies[main], offsets), np.outer(term.shares[main], weights)
    return term._replace(energies=energies.ravel(), shares=shares.ravel() / term.shares[main].sum())

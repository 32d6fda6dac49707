"""Which elements and detector explain a spectrum."""

import numpy as np

from spectra.core.arrays import Array
from spectra.core.rebin import binned
from spectra.core.xray import COMMON
from spectra.preprocessing.xrf.line_model import Detector, Model
from spectra.preprocessing.xrf.line_terms import Family, Term, artefact_terms, dominant_terms, family_term

BIN_KEV = 0.035  # so that the search does not depend on the number of channels
STRONG = 20  # times its noise, where a line's true shape starts to show
DOMINANT = 3  # families
NEAR_KEV = 0.5  # where a poor fit counts against a line
SHAPE_ERROR = 0.01  # real peaks are Gaussian to about this share
DETECTOR_BOUNDS = np.array([Detector(0.002, 0, -0.15, 0.98), Detector(0.5, 0.01, 0.15, 1.02)])
NUDGES = np.array(Detector(1e-6, 1e-8, 1e-6, 1e-7))
MOST_STEPS = 15
BESIDE_KEV = 0.15
PRESENT, POSSIBLE = 5, 2  # standard errors
# Rare, and easily imitated by the lines of commoner elements. They need twice the evidence.
UNLIKELY = {Family("Co", "K"), Family("Pd", "K"), *(Family(symbol, "L") for symbol in COMMON["L"] if symbol != "Pb")}


def mean_model(energy: Array, spectrum: Array, gross: Array, variance: Array) -> Model:
    """For seeking elements in a mean of spectra, as far as its shape is trusted."""
    factor = max(round(BIN_KEV / np.mean(np.diff(energy))), 1)
    spectrum, gross, variance = binned(np.array([spectrum, gross, smoothed(variance)]), factor)
    return Model(binned(energy, factor, 1 / factor), spectrum, gross, variance + (SHAPE_ERROR * spectrum) ** 2)


def smoothed(variance: Array) -> Array:
    return np.convolve(variance, np.ones(5) / 5, "same") + 1e-3 * variance.mean()


def tune(model: Model, terms: list[Term], detector: Detector) -> Detector:
    """Fit the peak width, and small errors of the energy calibration, by Gauss-Newton steps."""
    values = np.clip(detector, *DETECTOR_BOUNDS)
    fit = model.fit(terms, Detector(*values))
    for _ in range(MOST_STEPS):
        # How the fitted spectrum moves with each parameter, less what new areas can take up (Kaufman, 1975).
        areas = fit.areas[: len(terms)]
        moved = [areas @ model.design(terms, Detector(*values + nudge)) for nudge in np.diag(NUDGES)]
        slopes = moved / model.deviation - areas @ fit.weighted[: len(terms)]
        slopes -= slopes @ fit.weighted.T @ fit.covariance @ fit.weighted
        pull = slopes @ fit.residual
        free = np.where(pull > 0, values < DETECTOR_BOUNDS[1], values > DETECTOR_BOUNDS[0])
        step = NUDGES * np.linalg.lstsq(slopes.T * free, fit.residual)[0]
        for share in (1, 1 / 3, 1 / 10):
            trial = np.clip(values + share * step, *DETECTOR_BOUNDS)
            if (gain := 1 - (better := model.fit(terms, Detector(*trial))).misfit / fit.misfit) > 0:
                values, fit = trial, better
                break
        if not gain > 1e-3:
            break
    return Detector(*values.tolist())


def complete(model: Model, families: list[Family], scatter: list[Term], detector: Detector) -> list[Term]:
    terms = [*map(family_term, families), *scatter]
    fit = model.fit(terms, detector)
    sizes = fit.areas * np.linalg.norm(fit.weighted, axis=1)
    strong = {family: area for family, area, size in zip(families, fit.areas, sizes, strict=False) if size > STRONG}
    terms += [term for family, area in strong.items() for term in artefact_terms(family, area)]
    return [*terms, *dominant_terms(dict(sorted(strong.items(), key=lambda item: item[1])[-DOMINANT:]))]


def eliminate(
    model: Model, families: list[Family], scatter: list[Term], detector: Detector, wanted: list[str]
) -> dict[Family, float]:
    """Drop the least significant family until all stand clear. Return the significance of those left, and of
    those that fell a little short, which would otherwise add to their neighbours.
    """
    fit = model.fit(complete(model, families, scatter, detector), detector)
    areas, covariance = fit.areas, fit.covariance
    near = np.abs(model.energy - [[family.energy] for family in families]) < NEAR_KEV
    misfit = np.sqrt(np.maximum(near @ fit.residual**2 / near.sum(axis=1), 1))
    left = dict(enumerate(families))
    possible: dict[Family, float] = {}
    # A sum peak is never quite the shape that is fitted, so a line beside one needs twice the evidence too.
    strong = np.array([families[i].energy for i in np.argsort(areas[: len(families)])[-2:]])
    sums = np.add.outer(strong, strong).ravel()
    doubt = [2 if family in UNLIKELY or np.abs(family.energy - sums).min() < BESIDE_KEV else 1 for family in families]
    while True:
        score = {i: areas[i] / np.sqrt(covariance[i, i]) / misfit[i] / doubt[i] for i in left}
        elements = [family.element for family in left.values()]
        weak = [
            i
            for i in left
            if score[i] < PRESENT and (left[i].element not in wanted or elements.count(left[i].element) > 1)
        ]
        if not weak:
            return possible | {left[i]: score[i] for i in left}
        worst = min(weak, key=score.__getitem__)
        if score[worst] > POSSIBLE:
            possible[left[worst]] = score[worst]
        gain = covariance[worst] / covariance[worst, worst]  # the fit with that area held at zero
        areas, covariance = areas - gain * areas[worst], covariance - np.outer(gain, covariance[worst])
        del left[worst]

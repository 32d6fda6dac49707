"""EDXRF spectra to a table of net line areas."""

import numpy as np
import xarray as xr

from spectra.core.arrays import Array, texts
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.errors import DataError, UsageError, listing, suggestion
from spectra.core.graphs import Cost
from spectra.core.labelled import along, axis_of, over
from spectra.core.xray import COMMON, SYMBOLS, TUBES, lines
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.widths import peak_width
from spectra.preprocessing.xrf.line_model import (
    Detector,
    Family,
    Model,
    Term,
    artefact_terms,
    family_term,
    scatter_terms,
)

LOWEST_KEV = 0.75
SHAPE_ERROR = 0.02  # real peaks are Gaussian to about this share
DETECTOR_BOUNDS = np.array([Detector(0.002, 0, -0.15, 0.98), Detector(0.5, 0.01, 0.15, 1.02)])
NUDGES = np.array(Detector(1e-6, 1e-8, 1e-6, 1e-7))
MOST_STEPS = 15
BESIDE_KEV = 0.15
PRESENT = 5  # standard errors
# Rare, and easily imitated by the lines of commoner elements. They need twice the evidence.
UNLIKELY = {Family("Co", "K"), Family("Pd", "K"), *(Family(symbol, "L") for symbol in COMMON["L"] if symbol != "Pb")}
NOT_THE_SAMPLE = {"Ar"}  # from the air


class Lines(Stage):
    """Turn EDXRF spectra into the area of each element's K or L family, with its counting error.

    Parameters
    ----------
    elements : list of str, optional
        By default, those present in the mean spectrum; `elements_` holds them.
    tube : str, optional
        The anode, whose lines are modelled and never reported. By default it is recognised by its Compton peak,
        and otherwise taken to be Rh.
    """

    key, needs, cost, makes_table, needs_real_data = "lines", "spectra", Cost.HIGH, True, True
    phrase, cites = "linear least-squares fitting of element lines", {"lines": "Elam 2002"}
    elements: list[str] | None = None
    tube: str | None = None

    def check(self) -> None:
        for symbol in [*(self.elements or []), self.tube or "Rh"]:
            if symbol not in SYMBOLS[10:]:
                raise UsageError(f"'{symbol}' is not an element from Na to U. {suggestion(symbol, SYMBOLS[10:])}")

    def learn(self, chunk: Chunk) -> xr.Dataset:
        if chunk.axis.name != "energy":
            raise DataError("lines needs an energy axis. Give input.calibration: {gain: ..., offset: ...}, in keV.")
        used = chunk.axis.between(LOWEST_KEV, None)
        part = chunk.columns(used)
        mean = part.values.mean(axis=0, dtype=float)
        if not mean.any():
            raise DataError("lines: the spectra hold no counts. Check that the right signal is read.")
        counting = _variance(part).mean(axis=0, dtype=float)
        counting = np.convolve(counting, np.ones(5) / 5, "same") + 1e-3 * counting.mean()
        gross = np.abs(part.cells.get("gross", part.values)).mean(axis=0, dtype=float)
        # Elements are sought in the mean, as far as its shape is trusted. Areas are weighted as in one spectrum.
        model = Model(part.axis.values, mean, gross, counting / len(part) + (SHAPE_ERROR * mean) ** 2)
        single = Model(part.axis.values, mean, gross, counting)

        sigma = peak_width(part) * part.axis.step / 2.355
        detector = Detector(0.6 * sigma, 0.64 * sigma**2 / 7)
        candidates = self._candidates(part.axis)
        tube = self.tube or _recognise_tube(model, candidates, detector)
        families = [family for family in candidates if family.element != tube or tube in (self.elements or [])]
        scatter = scatter_terms(tube) if tube not in (self.elements or []) else scatter_terms(tube)[3:]
        detector = _tune(model, [*map(family_term, families), *scatter], detector)
        significance = _eliminate(model, families, scatter, detector, self.elements or [])
        best = {family.element: family for family in sorted(significance, key=significance.__getitem__)}
        elements = self.elements or sorted(best.keys() - NOT_THE_SAMPLE, key=SYMBOLS.index)
        if not elements:
            raise DataError("lines: no element line stands above the noise. Check the energy calibration.")

        terms = _complete(single, list(significance), scatter, detector)
        detector = _tune(single, terms, detector)
        rows = np.array([[term.family == best[element] for term in terms] for element in elements], float)
        fit = single.fit(terms, detector)
        estimator = np.zeros((len(elements), len(chunk.axis)))
        estimator[:, used] = single.estimator(fit, rows)
        fwhm = 2.355 * np.sqrt(detector.noise**2 + abs(detector.fano) * 5.9)
        note = f"Fitted {listing(elements, 40)}, with a {tube} tube and a resolution of {1000 * fwhm:.0f} eV at Mn Kα."
        names = texts(f"{element} {best[element].shell}α" for element in elements)
        axis, fitted = Axis.of_variables(elements, line=names), over("variable channel", estimator=estimator)
        return along(axis, fitted, elements=list(elements), tube=tube, note=note, **detector._asdict())

    def apply(self, chunk: Chunk) -> Chunk:
        estimator = self.estimator_.astype(chunk.values.dtype).T
        areas = (chunk.values @ estimator).astype(float)
        if not np.isfinite(areas).all():
            chunk.require_finite()
        variance = chunk.cells.get("gross", chunk.values) @ estimator**2 / _divisor(chunk)
        errors = np.sqrt(np.maximum(variance, 0))
        return chunk.having(
            values=areas, axis=axis_of(self.state), cells={"error": errors, "below_detection": areas < 3 * errors}
        )

    def settings(self) -> dict[str, object]:
        settings = super().settings()
        return settings | {
            "elements": None if settings["elements"] is None else np.atleast_1d(settings["elements"]).tolist()
        }

    def _candidates(self, axis: Axis) -> list[Family]:
        wanted = self.elements or []
        families = [
            Family(element, shell)
            for shell in "KL"
            for element in dict.fromkeys([*COMMON[shell], *wanted])
            if any(line.name == f"{shell}a1" for line in lines(element))
            and (element in COMMON[shell] or SYMBOLS.index(element) > (0 if shell == "K" else 45))
        ]
        families = [family for family in families if axis.values[0] + 0.05 < family.energy < axis.values[-1] - 0.05]
        if outside := [element for element in wanted if element not in [family.element for family in families]]:
            raise DataError(
                f"lines: no line of {listing(outside)} lies within {axis.extent}. Widen the crop, or drop it."
            )
        return families


def _divisor(chunk: Chunk) -> Array:
    return chunk.flags.get("divisor", np.ones(len(chunk)))[:, None]


def _variance(chunk: Chunk) -> Array:
    """Of each cell: the gross counts, carried through any normalisation."""
    return np.abs(chunk.cells.get("gross", chunk.values)) / _divisor(chunk)


def _recognise_tube(model: Model, candidates: list[Family], detector: Detector) -> str:
    terms = list(map(family_term, candidates))
    misfit = {tube: model.fit([*terms, *scatter_terms(tube)], detector).misfit for tube in TUBES}
    best = min(TUBES, key=misfit.__getitem__)
    return best if misfit[best] < 0.9 * misfit["Rh"] else "Rh"


def _tune(model: Model, terms: list[Term], detector: Detector) -> Detector:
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


def _complete(model: Model, families: list[Family], scatter: list[Term], detector: Detector) -> list[Term]:
    terms = [*map(family_term, families), *scatter]
    areas = model.fit(terms, detector).areas
    return [*terms, *artefact_terms(dict(zip(families, np.maximum(areas, 0), strict=False)))]


def _eliminate(
    model: Model, families: list[Family], scatter: list[Term], detector: Detector, wanted: list[str]
) -> dict[Family, float]:
    """Drop the least significant family until all stand clear. Return the significance of those left."""
    fit = model.fit(_complete(model, families, scatter, detector), detector)
    areas, covariance = fit.areas, fit.covariance
    misfit = max(np.sqrt(fit.misfit), 1)
    left = dict(enumerate(families))
    # A sum peak is never quite the shape that is fitted, so a line beside one needs twice the evidence too.
    strong = np.array([families[i].energy for i in np.argsort(areas[: len(families)])[-2:]])
    sums = np.add.outer(strong, strong).ravel()
    doubt = [2 if family in UNLIKELY or np.abs(family.energy - sums).min() < BESIDE_KEV else 1 for family in families]
    while True:
        score = {i: areas[i] / np.sqrt(covariance[i, i]) / misfit / doubt[i] for i in left}
        elements = [family.element for family in left.values()]
        weak = [
            i
            for i in left
            if score[i] < PRESENT and (left[i].element not in wanted or elements.count(left[i].element) > 1)
        ]
        if not weak:
            return {left[i]: score[i] for i in left}
        worst = min(weak, key=score.__getitem__)
        gain = covariance[worst] / covariance[worst, worst]  # the fit with that area held at zero
        areas, covariance = areas - gain * areas[worst], covariance - np.outer(gain, covariance[worst])
        del left[worst]

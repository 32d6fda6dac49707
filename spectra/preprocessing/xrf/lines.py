"""EDXRF spectra to a table of net line areas."""

from typing import Any

import numpy as np
import xarray as xr

from spectra.core.arrays import Array, texts
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.counting import DETECTED, dispersion, divisor_of, gross_of
from spectra.core.engine import Data, gathered
from spectra.core.errors import DataError, UsageError, counted, listing, suggestion
from spectra.core.graphs import Cost
from spectra.core.labelled import along, axis_of, over
from spectra.core.xray import COMMON, SYMBOLS, lines
from spectra.preprocessing.contents import elements_with_contents
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.widths import peak_width
from spectra.preprocessing.xrf.compton import compton_peak
from spectra.preprocessing.xrf.line_model import Detector, Model
from spectra.preprocessing.xrf.line_search import PRESENT, complete, eliminate, mean_model, smoothed, tune
from spectra.preprocessing.xrf.line_terms import Family, family_term, scatter_terms
from spectra.preprocessing.xrf.rare_lines import RareSearch
from spectra.preprocessing.xrf.whole_fit import WholeFit, line_labels

LOWEST_KEV = 0.75
FEWEST_CHANNELS, NARROWEST_KEV, COARSEST_KEV = 16, 0.5, 0.2
WEIGHED_SHAPE = 0.003  # so that the tallest lines of a long count do not outweigh all else
NOT_THE_SAMPLE = {"Ar"}  # from the air


class Lines(Stage):
    """Turn EDXRF spectra into the area of each element's K or L family, with its counting error.

    Each sample gains `fit_chi2`, the reduced χ² of its fit, and `scatter`, the counts that the tube's light left.

    Parameters
    ----------
    elements : list of str, optional
        By default, those present in any reference sample. One with a column of contents is always fitted.
        `elements_` holds them.
    tube : str, optional
        The anode, whose lines are modelled and never reported. By default it is recognised by its Compton peak,
        and otherwise taken to be Rh.

    Attributes
    ----------
    detection_limit_ : ndarray
        Three standard errors of each area, in the mean spectrum without that element.
    """

    key, needs, cost, makes_table, needs_real_data = "lines", "spectra", Cost.HIGH, True, True
    phrase, cites = "linear least-squares fitting of element lines", {"lines": "Elam 2002"}
    elements: list[str] | None = None
    tube: str | None = None

    def check(self) -> None:
        for symbol in [*(self.elements or []), self.tube or "Rh"]:
            if symbol not in SYMBOLS[10:]:
                raise UsageError(f"'{symbol}' is not an element from Na to U. {suggestion(symbol, SYMBOLS[10:])}")

    def learn_from(self, data: Data, sample: Data) -> xr.Dataset:
        chunk = gathered(sample).reference_rows()
        used = _usable(chunk.axis)
        part = chunk.columns(used)
        energy, mean, width = part.axis.values, part.values.mean(axis=0, dtype=float), peak_width(part)
        if not mean.any():
            raise DataError("lines: the spectra hold no counts. Check that the right signal is read.")
        gross, noise = np.abs(gross_of(part).mean(axis=0, dtype=float)), dispersion(part)
        variance = np.abs(noise * (1 / divisor_of(part) / len(part)).astype(part.values.dtype) @ gross_of(part))
        model = mean_model(energy, mean, gross, variance / len(part))
        sigma = width * part.axis.step / 2.355
        detector = Detector(0.6 * sigma, 0.64 * sigma**2 / 7)
        standards = elements_with_contents(chunk.coords)
        candidates = self._candidates(part.axis, standards)
        compton = compton_peak(energy, gross)
        tube = self.tube or (compton.tube if compton else "Rh")
        visible = {family.element for family in candidates} - {tube}
        wanted = list(dict.fromkeys((self.elements or []) + [one for one in standards if one in visible]))
        families = [family for family in candidates if family.element != tube or tube in wanted]
        scatter = [term for term in scatter_terms(tube) if not (term.name and tube in wanted)]
        detector = tune(model, list(map(family_term, families)) + scatter, detector)
        significance = eliminate(model, families, scatter, detector, wanted)
        # Areas are weighted as in one spectrum.
        single = Model(energy, mean, gross, smoothed(variance) + (WEIGHED_SHAPE * mean) ** 2)
        detector = tune(single, complete(single, list(significance), scatter, detector), detector)
        if len(part) > 1:
            search = RareSearch(single, families, scatter, detector, used, noise)
            significance = significance | search.beyond(significance, data, chunk)
        best = {family.element: family for family in sorted(significance, key=significance.__getitem__)}
        present = {family.element for family, score in significance.items() if score >= PRESENT} - NOT_THE_SAMPLE
        elements = wanted if self.elements else sorted(present.union(wanted), key=SYMBOLS.index)
        if not elements:
            raise DataError("lines: no element line stands above the noise. Check the energy calibration.")
        terms = complete(single, list(significance), scatter, detector)
        fit = single.fit(terms, detector)
        rows = np.array([[term.family == best[element] for term in terms] for element in elements], float)
        estimator = np.zeros((len(elements), len(chunk.axis)))
        estimator[:, used] = single.estimator(fit, rows)
        peaks = fit.areas[: len(terms), None] * fit.weighted[: len(terms)] * single.deviation
        without_own = variance * np.clip(1 - rows @ peaks / (gross + 1e-300), 0, 1)
        limits = DETECTED * np.sqrt(np.vecdot(estimator[:, used] ** 2, without_own))
        fwhm = 2.355 * np.sqrt(detector.noise**2 + abs(detector.fano) * 5.9)
        note = f"Fitted {listing(elements, 40)}, with a {tube} tube and a resolution of {1000 * fwhm:.0f} eV at Mn Kα."
        names = texts(f"{element} {best[element].shell}α" for element in elements)
        fitted = over("variable channel", estimator=estimator) | line_labels(terms, fit, part.axis)
        fitted |= WholeFit.of(single, fit, terms, gross, width, tube).saved()
        axis = Axis.of_variables(elements, line=names, detection_limit=limits)
        return along(axis, fitted, elements=elements, tube=tube, note=note, dispersion=noise, **detector._asdict())

    @np.errstate(invalid="ignore")  # infinite values are refused below
    def apply(self, chunk: Chunk) -> Chunk:
        estimator = self.estimator_.astype(chunk.values.dtype).T
        if "gross" in chunk.cells:
            areas, variances = chunk.values @ estimator, chunk.cells["gross"] @ estimator**2
        else:
            areas, variances = np.hsplit(chunk.values @ np.hstack([estimator, estimator**2]), 2)
        areas = areas.astype(float)
        if not np.isfinite(areas).all():
            chunk.require_finite()
        errors = np.sqrt(np.maximum(variances * self._one_count(chunk), 0))
        if "fit_basis" in self.state:  # models of format 1 have none
            flags = WholeFit.load(self.state).flags(_above_noise(chunk), self._one_count(chunk))
            chunk = chunk.with_flags(**flags)
        cells = {"error": errors, "below_detection": areas < DETECTED * errors}
        return chunk.having(values=areas, axis=axis_of(self.state), cells=cells)

    def illustrate(self, before: Chunk) -> dict[str, Any]:
        if "fit_basis" not in self.state:
            return {}
        shown = WholeFit.load(self.state).shown(_above_noise(before), self._one_count(before))
        return shown | over("fitted_line", line_name=self.line_name_, line_energy=self.line_energy_)

    def _one_count(self, chunk: Chunk) -> Array:
        """What one count is worth, in each spectrum's values."""
        return self.state.attrs.get("dispersion", 1.0) / divisor_of(chunk)[:, None]

    def settings(self) -> dict[str, object]:
        settings = super().settings()
        if settings["elements"] is not None:  # a file gives a list of one as its item
            settings["elements"] = np.atleast_1d(settings["elements"]).tolist()
        return settings

    def _candidates(self, axis: Axis, standards: list[str]) -> list[Family]:
        wanted = self.elements or []
        families = [
            Family(element, shell)
            for shell in "KL"
            for element in dict.fromkeys([*COMMON[shell], *wanted, *standards])
            if any(line.name == f"{shell}a1" for line in lines(element))
            and (element in COMMON[shell] or SYMBOLS.index(element) > (0 if shell == "K" else 45))
        ]
        families = [family for family in families if axis.values[0] + 0.05 < family.energy < axis.values[-1] - 0.05]
        if outside := [element for element in wanted if element not in [family.element for family in families]]:
            raise DataError(
                f"lines: no line of {listing(outside)} lies within {axis.extent}. Widen the crop, or drop it."
            )
        return families


def _above_noise(chunk: Chunk) -> Chunk:
    return chunk.columns(chunk.axis.between(LOWEST_KEV, None))


def _usable(axis: Axis) -> slice:
    if axis.name != "energy":
        raise DataError("lines needs an energy axis. Give input.calibration: {gain: ..., offset: ...}, in keV.")
    used = axis.between(LOWEST_KEV, None)
    part = axis[used]
    if len(part) < FEWEST_CHANNELS or np.ptp(part.values) < NARROWEST_KEV or part.step > COARSEST_KEV:
        raise DataError(
            f"lines: {counted(len(part), 'channel')} above {LOWEST_KEV} keV, from {part.extent}, "
            "are too few to tell lines apart. Check the energy calibration, and any crop or bin."
        )
    return used

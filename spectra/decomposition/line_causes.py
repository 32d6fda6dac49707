"""Reading the difference between an X-ray spectrum and its model: which features are real, and whose lines they are."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from spectra.core.arrays import Array
from spectra.core.xray import Series, lines_near

REAL = 4  # standard errors
LIKE_A_LINE = 0.6  # the share of the local difference that a line's shape must explain
ABSORPTION = 4  # the factor by which a sample may change one line against another


class Feature(NamedTuple):
    name: str
    element: str  # empty where no element's lines agree
    is_high: bool


class Peak(NamedTuple):
    area: float
    error: float
    is_line: bool


class Difference:
    """`values` have been multiplied by `weight`, so that their noise is about even."""

    def __init__(self, energy: Array, values: Array, weight: Array) -> None:
        self.energy, self.values, self.weight = energy, values, weight

    def feature_at(self, energy: float) -> Feature | None:
        """None where the spectrum's own noise could have made it."""
        here, channel = self._peak(energy), self.values[np.abs(self.energy - energy).argmin()]
        if abs(here.area) < REAL * here.error and abs(channel) < (REAL + 1) * self._noise:
            return None
        # Noise moves the largest channel away from the middle of a line.
        centre = max(energy + np.linspace(-0.06, 0.06, 7), key=lambda at: self._peak(at).area * np.sign(here.area))
        for series, _ in lines_near(centre):
            if self._agrees(series, np.sign(here.area)):
                name = f"{series.element} {series.shell}α ({series.alpha:.2f} keV)"
                return Feature(name, series.element, here.area > 0)
        return Feature(f"{energy:.2f} keV", "", channel > 0)

    @cached_property
    def _noise(self) -> float:
        bends = np.abs(self.values[:-4] - 2 * self.values[2:-2] + self.values[4:])
        return float(np.quantile(bends, 0.68) / np.sqrt(6)) if len(bends) else 0.0

    def _agrees(self, series: Series, sign: float) -> bool:
        alpha = self._peak(series.alpha)
        if not (alpha.is_line and sign * alpha.area > (REAL - 1) * alpha.error):
            return False
        if series.beta - series.alpha < 0.25 or series.beta > self.energy[-1]:
            return True
        beta = self._peak(series.beta)
        return sign * beta.area + 3 * beta.error > series.ratio / ABSORPTION * sign * alpha.area

    def _peak(self, energy: float) -> Peak:
        sigma = np.sqrt(0.045**2 + 5e-4 * max(energy, 0))  # between a silicon drift and a PIN detector
        near = slice(*np.searchsorted(self.energy, [energy - 2.5 * sigma, energy + 2.5 * sigma]))
        values = self.values[near]
        shape = np.exp(-0.5 * ((self.energy[near] - energy) / sigma) ** 2) / sigma * self.weight[near]
        if not (size := shape @ shape):
            return Peak(0.0, np.inf, False)
        area = shape @ values / size
        beyond_noise = values @ values - 1.5 * len(values) * self._noise**2
        return Peak(area, self._noise / np.sqrt(size), area**2 * size > LIKE_A_LINE * beyond_noise)

"""Weighting the variables."""

from typing import Literal

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.engine import Data, each
from spectra.core.labelled import over
from spectra.core.moments import Moments
from spectra.preprocessing.reliability import for_core
from spectra.preprocessing.stage import Stage, Weighting

POISSON_FLOOR = 1e-4  # of the mean channel, so that a stray count in an empty one cannot dominate
UNSEEN_COUNTS = 3  # that a channel may expect in all the samples together, and still be empty


class Scale(Weighting):
    """Centre each variable and divide it by its spread. Constant variables become 0.

    Parameters
    ----------
    method : {"auto", "pareto", "poisson", "range"}, default "auto"
        The spread is the standard deviation, the root of that, the root of the mean before baseline removal,
        or the range.

    Attributes
    ----------
    mean_, weight_ : ndarray
        What is subtracted from each variable, and what it is then multiplied by.
    """

    key, phrase, cites = "scale", "centring and scaling", {"poisson": "Keenan 2004"}
    method: Literal["auto", "pareto", "poisson", "range"] = "auto"

    @property
    def equalises(self) -> bool:
        return self.method == "auto"

    def suited_to(self, data: xr.DataArray) -> tuple[Stage | None, str]:
        return (for_core(data) if self.equalises and data.dims[1] == "variable" else None) or self, ""

    def weigh(self, moments: Moments, data: Data) -> xr.Dataset:
        if self.method == "poisson":
            spread = np.sqrt(_counted_level(moments))
        else:
            spread = moments.variance ** (0.25 if self.method == "pareto" else 0.5)
            if self.method == "range":
                lows, highs = zip(*each(data, _extremes), strict=True)
                spread = np.max(highs, axis=0) - np.min(lows, axis=0)
            spread = np.where(moments.constant, 1, spread)
        return xr.Dataset(over("column", mean=moments.mean, weight=1 / spread, constant=moments.constant))


def _counted_level(moments: Moments) -> Array:
    """Each channel's mean before baseline removal, but no less than so few counts can tell."""
    level = moments.gross / np.maximum(moments.count, 1)
    # Where noise is all that varies, variance over mean is the size of one count, whatever it was divided by.
    one_count = np.quantile(moments.variance[level > 0] / level[level > 0], 0.1) if (level > 0).any() else 0
    floor = max(POISSON_FLOOR * np.abs(level).mean(), UNSEEN_COUNTS * one_count / moments.rows)
    return np.maximum(level, floor or 1)


def _extremes(chunk: Chunk) -> tuple[Array, Array]:
    values = chunk.reference_rows().values
    return np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)

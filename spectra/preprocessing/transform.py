"""Logarithms, roots and log-ratios."""

from functools import partial
from typing import Literal

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.engine import Data, each, total
from spectra.core.labelled import over
from spectra.core.moments import Moments
from spectra.preprocessing.stage import Stage


class Transform(Stage):
    """Take logarithms, roots or centred log-ratios.

    Before a logarithm, a zero or negative becomes half the variable's smallest positive value; before a root, 0.
    For `clr`, a gap gets the variable's usual ratio to the rest of its row. `replaced` counts each sample's cells.

    Parameters
    ----------
    method : {"log10", "sqrt", "clr"}, default "log10"
    """

    key, rescales, phrase, cites = "transform", True, "transformation", {"clr": "Aitchison 1986"}
    method: Literal["log10", "sqrt", "clr"] = "log10"

    @property
    def refits(self) -> bool:
        return self.method != "sqrt"

    @property
    def needs_rows(self) -> bool:
        return False

    def learn_from(self, data: Data, sample: Data) -> xr.Dataset:
        if self.method == "sqrt":
            return xr.Dataset()
        low = half_of(np.min(each(data, _smallest_in_reference), axis=0))
        if self.method == "log10":
            return xr.Dataset(over("column", low=low))
        return xr.Dataset(over("column", low=low, mean_log=total(data, partial(_log_moments, low)).mean))

    def apply(self, chunk: Chunk) -> Chunk:
        values = chunk.values
        if self.method == "sqrt":
            replaced, result = values < 0, np.sqrt(np.maximum(values, 0))
        else:
            replaced = values <= 0
            logarithm = np.log if self.method == "clr" else np.log10
            result = np.where(replaced, self.low_.astype(values.dtype), values)
            logarithm(result, out=result)
        if self.method == "clr":
            if (gaps := np.isnan(result)).any():
                with np.errstate(invalid="ignore"):
                    level = np.nansum(result - self.mean_log_, axis=1) / np.count_nonzero(~gaps, axis=1)
                result, replaced = np.where(gaps, self.mean_log_ + level[:, None], result), replaced | gaps
            result -= result.mean(axis=1, keepdims=True)
        chunk = chunk.having(values=result, cells={}, units="")
        return chunk.with_flags(replaced=replaced.sum(axis=1, dtype=np.int32))


def smallest_positive(values: Array) -> Array:
    """Of each column, or infinity."""
    smallest = values.min(axis=0, initial=np.inf)
    if len(others := np.flatnonzero(~(smallest > 0))):
        smallest[others] = values[:, others].min(axis=0, initial=np.inf, where=values[:, others] > 0)
    return smallest


def half_of(smallest: Array) -> Array:
    """A column without a positive value takes the smallest of any."""
    return np.where(np.isfinite(smallest), smallest, min(smallest.min(initial=np.inf), 1)) / 2


def _smallest_in_reference(chunk: Chunk) -> Array:
    return smallest_positive(chunk.reference_rows().values)


def _log_moments(low: Array, chunk: Chunk) -> Moments:
    return Moments.of(chunk.having(values=np.log(np.where(chunk.values <= 0, low, chunk.values)), cells={}))

"""Logarithms, roots and log-ratios."""

from functools import lru_cache, partial
from typing import Literal

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.engine import Data, each, gathered, total
from spectra.core.errors import listing
from spectra.core.labelled import axis_of, over
from spectra.core.moments import Moments
from spectra.io.tables.roles import element_of, element_share
from spectra.preprocessing.stage import Stage


class Transform(Stage):
    """Take logarithms, roots or centred log-ratios.

    Before a logarithm, a zero or negative becomes half the variable's smallest positive value; before a root, 0.
    For `clr`, a gap gets the variable's usual ratio to the rest of its row. `replaced` counts each sample's cells.

    Parameters
    ----------
    method : {"log10", "sqrt", "clr", "elements"}, default "log10"
        `elements` takes log10 of the contents in a table of elements, and leaves all else as it is. An element that
        is ever negative, or mostly zero, is measured near its noise and keeps its scale.
    """

    key, rescales, phrase, cites = "transform", True, "transformation", {"clr": "Aitchison 1986"}
    method: Literal["log10", "sqrt", "clr", "elements"] = "log10"

    @property
    def refits(self) -> bool:
        return self.method != "sqrt"

    @property
    def needs_rows(self) -> bool:
        return False

    def suited_to(self, data: xr.DataArray) -> tuple[Stage | None, str]:
        return None if self.method == "elements" and not contents_of(axis_of(data)).any() else self, ""

    def learn_from(self, data: Data, sample: Data) -> xr.Dataset:
        if self.method == "sqrt":
            return xr.Dataset()
        low = half_of(np.min(each(data, _smallest_in_reference), axis=0))
        if self.method == "log10":
            return xr.Dataset(over("column", low=low))
        if self.method == "elements":
            axis = gathered(sample).axis
            positive, negative, measured = total(data, _signs)
            logged = contents_of(axis) & (negative == 0) & (2 * positive > measured)
            note = f"Contents are compared as logarithms{_except(axis.values[~logged])}." if logged.any() else ""
            return xr.Dataset(over("column", low=low, logged=logged), attrs={"note": note})
        return xr.Dataset(over("column", low=low, mean_log=total(data, partial(_log_moments, low)).mean))

    def apply(self, chunk: Chunk) -> Chunk:
        values = chunk.values
        if self.method == "sqrt":
            replaced, result = values < 0, np.sqrt(np.maximum(values, 0))
        else:
            logged = self.logged_ if self.method == "elements" else True
            replaced = (values <= 0) & logged
            result = np.where(replaced, self.low_.astype(values.dtype), values)
            (np.log if self.method == "clr" else np.log10)(result, out=result, where=logged)
        if self.method == "clr":
            if (gaps := np.isnan(result)).any():
                with np.errstate(invalid="ignore"):
                    level = np.nansum(result - self.mean_log_, axis=1) / np.count_nonzero(~gaps, axis=1)
                result, replaced = np.where(gaps, self.mean_log_ + level[:, None], result), replaced | gaps
            result -= result.mean(axis=1, keepdims=True)
        chunk = chunk.having(values=result, cells={}, units="")
        return chunk.with_flags(replaced=replaced.sum(axis=1, dtype=np.int32))


def contents_of(axis: Axis) -> Array:
    """Which variables are elements or oxides. None counts unless at least half of a table's are."""
    return _elements(tuple(axis.values)) if axis.is_table else np.zeros(len(axis), bool)


def smallest_positive(values: Array) -> Array:
    """Of each column, or infinity."""
    smallest = values.min(axis=0, initial=np.inf)
    if len(others := np.flatnonzero(~(smallest > 0))):
        smallest[others] = values[:, others].min(axis=0, initial=np.inf, where=values[:, others] > 0)
    return smallest


def half_of(smallest: Array) -> Array:
    """A column without a positive value takes the smallest of any."""
    return np.where(np.isfinite(smallest), smallest, min(smallest.min(initial=np.inf), 1)) / 2


@lru_cache(maxsize=4)  # every fold asks again
def _elements(names: tuple[str, ...]) -> Array:
    return np.array([bool(element_of(name)) for name in names], bool) & (bool(names) and element_share(names) >= 0.5)


def _except(names: Array) -> str:
    return f", except {listing(names, 12)}" if len(names) else ""


def _signs(chunk: Chunk) -> Array:
    """How many of each column's reference values are positive, negative and measured."""
    values = chunk.reference_rows().values
    return np.count_nonzero([values > 0, values < 0, ~np.isnan(values)], axis=1)


def _smallest_in_reference(chunk: Chunk) -> Array:
    return smallest_positive(chunk.reference_rows().values)


def _log_moments(low: Array, chunk: Chunk) -> Moments:
    return Moments.of(chunk.having(values=np.log(np.where(chunk.values <= 0, low, chunk.values)), cells={}))

"""Logarithms, roots and log-ratios."""

from typing import Literal

import numpy as np

from spectra.core.arrays import Array
from spectra.core.block import Block
from spectra.core.group import Group
from spectra.preprocessing.stage import Stage


class Transform(Stage):
    """Before a logarithm, a zero or negative becomes half the variable's smallest positive value; before a root, 0.

    For `clr`, a gap gets the variable's usual ratio to the rest of its row. `replaced` counts each sample's cells.
    """

    key = "transform"
    method: Literal["log10", "sqrt", "clr"] = "log10"

    @property
    def refits(self) -> bool:
        return self.method != "sqrt"

    def learn(self, block: Block) -> Group:
        if self.method == "sqrt":
            return Group()
        low = half_smallest(block.values)
        state = Group().add("low", "column", low)
        if self.method == "clr":
            state.add("mean_log", "column", np.nanmean(np.log(np.where(block.values <= 0, low, block.values)), axis=0))
        return state

    def apply(self, block: Block) -> Block:
        values = block.values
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
        block = block.having(values=result, cells={}, units="")
        return block.with_coords(replaced=replaced.sum(axis=1, dtype=np.int32))


def half_smallest(values: Array) -> Array:
    """Half of each column's smallest positive value, or of the whole array's where a column has none."""
    smallest = values.min(axis=0, initial=np.inf)
    if len(others := np.flatnonzero(~(smallest > 0))):
        smallest[others] = values[:, others].min(axis=0, initial=np.inf, where=values[:, others] > 0)
    return np.where(np.isfinite(smallest), smallest, min(smallest.min(initial=np.inf), 1)) / 2

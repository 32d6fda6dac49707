"""Weighting the variables."""

from typing import Literal, Self

import numpy as np

from spectra.core.arrays import Array
from spectra.core.block import Block
from spectra.core.blocks import Blocks
from spectra.core.group import Group
from spectra.core.moments import Moments
from spectra.preprocessing.stage import Stage

POISSON_FLOOR = 1e-4  # of the mean channel, so that a stray count in an empty one cannot dominate


class Scale(Stage):
    """Centre each variable, and divide it by its standard deviation (`auto`), the root of that (`pareto`),
    its `range`, or the root of its mean before baseline removal (`poisson`). Constant variables become 0.
    """

    key = "scale"
    method: Literal["auto", "pareto", "poisson", "range"] = "auto"

    @property
    def refits(self) -> bool:
        return True

    def learn(self, block: Block) -> Group:
        return self._weights(Moments.of(block), Blocks.of(block) if self.method == "range" else None)

    def fit_blocks(self, data: Blocks, sample: Block) -> Self:
        return self.fit_moments(data.total(Moments.of), data)

    def fit_moments(self, moments: Moments, data: Blocks) -> Self:
        return self.restore(self._weights(moments, data))

    def _weights(self, moments: Moments, data: Blocks | None) -> Group:
        if self.method == "poisson":
            level = moments.gross / np.maximum(moments.count, 1)
            spread = np.sqrt(np.maximum(level, POISSON_FLOOR * np.abs(level).mean() or 1))
        else:
            spread = moments.variance ** (0.25 if self.method == "pareto" else 0.5)
            if self.method == "range" and data is not None:
                lows, highs = zip(*data.map(_extremes), strict=True)
                spread = np.max(highs, axis=0) - np.min(lows, axis=0)
            spread = np.where(moments.constant, 1, spread)
        return Group().add_all("column", mean=moments.mean, weight=1 / spread, constant=moments.constant)

    def apply(self, block: Block) -> Block:
        kind = block.values.dtype
        values = block.values - self.mean_.astype(kind)
        values *= self.weight_.astype(kind)
        if (constant := self.constant_).any():  # rounding must not pass for variation
            noise = 16 * np.finfo(kind).eps * np.abs(self.mean_ * self.weight_)[constant]
            values[:, constant] *= ~(np.abs(values[:, constant]) <= noise)
        return block.having(values=values, cells={}, units="")


def _extremes(block: Block) -> tuple[Array, Array]:
    values = block.reference_rows().values
    return np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)

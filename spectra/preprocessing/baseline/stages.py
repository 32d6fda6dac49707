"""The baseline stages. Their kernels are in `snip` and `whittaker`."""

from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from spectra.core.arrays import Array
from spectra.core.block import Block
from spectra.core.errors import DataError
from spectra.core.group import Group
from spectra.preprocessing.baseline import snip, whittaker
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.widths import peak_width

Region = tuple[float, float] | None


class Baseline(Stage):
    """`keep` is a range of the axis that stays uncorrected, such as the tube's scatter."""

    needs = "spectra"
    keep: Region = None

    def subtract(self, values: Array) -> Array:
        raise NotImplementedError

    def apply(self, block: Block) -> Block:
        if len(block.axis) < 5:
            raise DataError(f"A baseline needs at least 5 channels, but there are {len(block.axis)}. Widen the crop.")
        net = self.subtract(block.values)
        if not np.isfinite(net[:, 0]).all():  # the kernels spread a gap to the first channel
            block.require_finite()
        if self.keep:
            kept = block.axis.between(*self.keep)
            net[:, kept] = block.values[:, kept]
        return block.having(values=net, cells={"gross": block.values, **block.cells})


class SNIP(Baseline):
    """Peak clipping with windows that decrease from `half_window` channels: by default, 2.5 peak widths."""

    key = "snip"
    half_window: PositiveInt | None = None

    def learn(self, block: Block) -> Group:
        return Group(half_window=self.half_window or round(2.5 * peak_width(block)))

    def subtract(self, values: Array) -> Array:
        return snip.subtract_clipped(values, self.half_window_)


class Whittaker(Baseline):
    """A larger `lam` is stiffer. By default the baseline bends over about four peak widths."""

    rule: ClassVar[int]
    lam: float | None = Field(None, gt=0, le=1e13)

    def learn(self, block: Block) -> Group:
        return Group(lam=self.lam or float(f"{min((4 * peak_width(block)) ** 4, 1e12):.2g}"))

    def subtract(self, values: Array) -> Array:
        return whittaker.subtract_baseline(values, self.rule, self.lam_, getattr(self, "p", 0.0))


class AsLS(Whittaker):
    """Asymmetric least squares (Eilers and Boelens, 2005). Points above the baseline weigh `p`."""

    key, rule = "asls", whittaker.ASLS
    p: float = Field(0.01, gt=0, lt=1)


class ArPLS(Whittaker):
    """Asymmetrically reweighted penalised least squares (Baek et al., 2015)."""

    key, rule = "arpls", whittaker.ARPLS


class AirPLS(Whittaker):
    """Adaptive iteratively reweighted penalised least squares (Zhang et al., 2010)."""

    key, rule = "airpls", whittaker.AIRPLS

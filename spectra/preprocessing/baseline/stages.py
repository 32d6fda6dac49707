"""The baseline stages. Their kernels are in `snip` and `whittaker`."""

from typing import Annotated, Any, ClassVar

import numpy as np
import xarray as xr
from pydantic import Field, PositiveInt

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.counting import dispersion, divisor_of, is_counted
from spectra.core.graphs import Cost
from spectra.preprocessing.baseline import snip, whittaker
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.widths import peak_width

Region = tuple[float, float] | None


class Baseline(Stage):
    """Subtracts a baseline, and keeps the gross counts for the stages that need their noise."""

    needs, removes_baseline, takes_gaps = "spectra", True, False
    keep: Region = None

    def subtract(self, chunk: Chunk) -> Array:
        raise NotImplementedError

    def apply(self, chunk: Chunk) -> Chunk:
        net = self.subtract(chunk)
        if not np.isfinite(net[:, 0]).all():  # the kernels spread a gap to the first channel
            chunk.require_finite()
        if self.keep:
            kept = chunk.axis.between(*self.keep)
            net[:, kept] = chunk.values[:, kept]
        return chunk.having(values=net, cells={"gross": chunk.values, **chunk.cells})


class SNIP(Baseline):
    """Remove the baseline by clipping peaks in windows that decrease (Ryan et al., 1988).

    Parameters
    ----------
    half_window : int, optional
        The widest window, in channels. By default 2.5 peak widths; `half_window_` holds it.
    smooth : bool, default True
        Clip a copy that is smoothed over a sixth of the window and, under X-ray counts, raise the result to the middle
        of the noise. The plain algorithm sinks to its lower edge, and so leaves more behind in a short count.
    keep : (float, float), optional
        A range of the axis that stays uncorrected, such as the tube's scatter.
    """

    key, cost = "snip", Cost.MEDIUM
    phrase, cites = "SNIP baseline removal", {"snip": "Ryan 1988"}
    half_window: PositiveInt | None = None
    smooth: bool = True

    @property
    def needs_rows(self) -> bool:
        return self.half_window is None or self.smooth

    def learn(self, chunk: Chunk) -> xr.Dataset:
        half_window = self.half_window or round(2.5 * peak_width(chunk))
        smoothing, lift = round(half_window / 6) * self.smooth, 0.0
        if self.smooth and is_counted(chunk):
            lift = snip.sinking(min(half_window, len(chunk.axis)), smoothing) * np.sqrt(dispersion(chunk))
        return xr.Dataset(attrs={"half_window": half_window, "smoothing": smoothing, "lift": lift})

    def settings(self) -> dict[str, Any]:
        return super().settings() | ({"smooth": False} if self.is_fitted and "lift" not in self.state.attrs else {})

    @property
    def _smoothing(self) -> int:
        return self.state.attrs.get("smoothing", 0)  # models of format 1 have none

    def subtract(self, chunk: Chunk) -> Array:
        lift = self.state.attrs.get("lift", 0.0) / np.sqrt(divisor_of(chunk))
        return snip.subtract_clipped(chunk.values, self.half_window_, self._smoothing, lift)


class Whittaker(Baseline):
    """A smoother that is reweighted until it runs under the peaks."""

    cost = Cost.HIGH
    rule: ClassVar[int]
    lam: Annotated[float, Field(gt=0, le=1e13)] | None = None

    @property
    def needs_rows(self) -> bool:
        return self.lam is None

    def learn(self, chunk: Chunk) -> xr.Dataset:
        return xr.Dataset(attrs={"lam": self.lam or float(f"{min((4 * peak_width(chunk)) ** 4, 1e12):.2g}")})

    def subtract(self, chunk: Chunk) -> Array:
        return whittaker.subtract_baseline(chunk.values, self.rule, self.lam_, getattr(self, "p", 0.0))


class AsLS(Whittaker):
    """Remove the baseline by asymmetric least squares (Eilers and Boelens, 2005).

    Parameters
    ----------
    lam : float, optional
        Larger is stiffer, as in pybaselines. By default the baseline bends over about four peak widths.
    p : float, default 0.01
        The weight of points above the baseline.
    keep : (float, float), optional
        A range of the axis that stays uncorrected, such as the tube's scatter.
    """

    key, rule = "asls", whittaker.ASLS
    phrase, cites = "asymmetric least squares baseline removal", {"asls": "Eilers 2005"}
    p: Annotated[float, Field(gt=0, lt=1)] = 0.01


class ArPLS(Whittaker):
    """Remove the baseline by asymmetrically reweighted penalised least squares (Baek et al., 2015).

    Parameters
    ----------
    lam : float, optional
        Larger is stiffer, as in pybaselines. By default the baseline bends over about four peak widths.
    keep : (float, float), optional
        A range of the axis that stays uncorrected, such as the tube's scatter.
    """

    key, rule = "arpls", whittaker.ARPLS
    phrase, cites = "arPLS baseline removal", {"arpls": "Baek 2015"}


class AirPLS(Whittaker):
    """Remove the baseline by adaptive iteratively reweighted penalised least squares (Zhang et al., 2010).

    Parameters
    ----------
    lam : float, optional
        Larger is stiffer, as in pybaselines. By default the baseline bends over about four peak widths.
    keep : (float, float), optional
        A range of the axis that stays uncorrected, such as the tube's scatter.
    """

    key, rule = "airpls", whittaker.AIRPLS
    phrase, cites = "airPLS baseline removal", {"airpls": "Zhang 2010"}

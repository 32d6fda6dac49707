"""Dividing each sample by a measure of its size."""

from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat

from spectra.core.arrays import Array, column, folded, texts
from spectra.core.axis import Axis
from spectra.core.block import Block
from spectra.core.errors import DataError, UsageError, suggestion
from spectra.core.group import Group
from spectra.core.xray import TUBES, line_energy
from spectra.io.tables.roles import element_of, variable_key
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.widths import floor

STANDARD_TOLERANCE = 2.5


class Normalize(Stage):
    """Divide by the `live_time`, the `total`, the sum over a `region` (`low`, `high`), the `compton` peak,
    or a `variable` (`name`: an internal standard, or a column such as I0); or apply `snv` or `pqn`.

    An internal standard may lie within a factor of `tolerance` of its usual area. With `factors`, each
    compound's ratio is multiplied by its response factor and by the standard's `amount`.
    """

    key = "normalize"
    method: Literal["live_time", "total", "region", "compton", "variable", "snv", "pqn"] = "total"
    low: float | None = None
    high: float | None = None
    name: str | None = None
    tolerance: float | None = Field(None, gt=1)
    factors: dict[str, PositiveFloat] = {}
    amount: PositiveFloat = 1.0

    def check(self) -> None:
        if self.method == "region" and (self.low is None or self.high is None or self.low >= self.high):
            raise UsageError("the method region needs low and high, with low less than high.")
        if (self.method == "variable") != (self.name is not None):
            raise UsageError("the method variable, and no other, takes the name of what to divide by.")

    @property
    def refits(self) -> bool:
        return self.method == "pqn"

    def learn(self, block: Block) -> Group:
        state = Group()
        if self.method in ("region", "compton") and block.axis.is_table:
            raise UsageError(f"normalize: the method {self.method} works on spectra. Put it before lines or peaks.")
        if self.method == "compton" and self.low is None:
            state.attrs["low"], state.attrs["high"] = _compton_window(block)
        elif self.method == "pqn":
            state.add("median", "column", np.nanmedian(block.values / _total(block.values)[:, None], axis=0))
        elif self.method == "total" and block.axis.is_table:
            state.add("typical", "column", np.nanmedian(block.values, axis=0))
        elif self.name and (standard := self._standard(block)) is not None:
            state.attrs["usual"] = float(np.nanmedian(block.values[:, standard]))
            # The ratio to an element is no internal standard, and may vary freely.
            state.attrs["tolerance"] = self.tolerance or (None if element_of(self.name) else STANDARD_TOLERANCE)
            state.add("factor", "column", self._factors(block.axis))
        return state

    def apply(self, block: Block) -> Block:
        values = block.values
        if self.method == "snv":
            values = values - np.nanmean(values, axis=1, keepdims=True)
        divisor = self._divisor(block, values).astype(float)
        bad = ~(divisor > 0) | np.isinf(divisor)
        if tolerance := self.state.attrs.get("tolerance"):
            bad |= (divisor < self.usual_ / tolerance) | (divisor > self.usual_ * tolerance)
        if bad.any() and not block.axis.is_table:
            raise DataError(
                f"The {self.name or self.method.replace('_', ' ')} is unknown or not positive for "
                f"{block.describe_rows(bad)}, so they cannot be normalised. Exclude or mask them, "
                "or use another method."
            )
        if block.axis.is_table and (self.method == "variable" or bad.any()):
            block = block.alerted({row: self._complaint(divisor[row]) for row in np.flatnonzero(bad)}, unfit=True)
        gain = (1 / np.where(bad, np.nan, divisor))[:, None].astype(values.dtype)
        gain = gain * self.factor_ if "factor" in self.state else gain
        cells = {name: cell if cell.dtype == bool else cell * gain for name, cell in block.cells.items()}
        units = f"{block.units or 'counts'}/s" if self.method == "live_time" else ""
        axis = block.axis
        axis = Axis(axis.name, axis.values, axis.units, {k: v for k, v in axis.coords.items() if k != "unit"})
        block = block.having(values=values * gain, axis=axis, cells=cells, units=units)
        return block.with_coords(divisor=divisor * block.coords.get("divisor", 1))

    def _divisor(self, block: Block, values: Array) -> Array:
        if self.method in ("region", "compton"):
            settings = self.settings()
            region = block.axis.between(settings["low"], settings["high"])
            summed = block.cells.get("gross", values) if self.method == "compton" else values
            return _total(summed[:, region])
        if self.method == "snv":
            return np.nanstd(values, axis=1, ddof=1)
        if self.method == "pqn":
            usable = self.median_ > 0
            quotients = values[:, usable] / self.median_[usable]
            quotients[np.isnan(quotients).all(axis=1)] = 0  # such a row gets an alert, and needs no warning too
            return np.nanmedian(quotients, axis=1)
        if self.method == "total":
            if "typical" not in self.state:
                return _total(values)
            with np.errstate(invalid="ignore", divide="ignore"):  # a gap is taken to hold its usual share
                return _total(values) / (
                    ~np.isnan(values) @ self.typical_ / self.typical_.sum() if self.typical_.any() else 1
                )
        if (standard := self._standard(block)) is not None:
            absent = block.cells.get("below_detection", np.zeros(values.shape, bool))[:, standard]
            return np.where(absent, 0, values[:, standard])
        if self.method == "live_time" and "live_time" not in block.coords:
            raise DataError("These files state no live time. Remove that normalisation, or add a live_time column.")
        divisor = column(block.coords, self.name or "live_time")
        if divisor.dtype == object:
            raise DataError(f"The column '{self.name or 'live_time'}' holds text, so it cannot be divided by.")
        return divisor

    def _standard(self, block: Block) -> int | None:
        """The standard's column, or None if `name` is a coordinate."""
        if not self.name or not block.axis.is_table:
            return None
        keys = list(map(variable_key, block.axis.values))
        if variable_key(self.name) in keys:
            return keys.index(variable_key(self.name))
        if folded(self.name) in map(folded, block.coords):
            return None
        raise UsageError(f"normalize: there is no variable '{self.name}'. {suggestion(self.name, block.axis.values)}")

    def _factors(self, axis: Axis) -> Array:
        names = texts(map(folded, axis.values))
        factors = np.full(len(axis), self.amount)
        for name, factor in self.factors.items():
            if folded(name) not in names:
                raise UsageError(f"normalize: there is no compound '{name}'. {suggestion(name, axis.values)}")
            factors[names == folded(name)] *= factor
        return factors

    def _complaint(self, divisor: float) -> str:
        if self.method != "variable":
            return f"no {self.method.replace('_', ' ')} to normalise by"
        state = f"at {divisor / self.usual_:.0%} of its usual area" if divisor > 0 else "missing"
        return f"internal standard {self.name} is {state}"


def _total(values: Array) -> Array:
    total = values.sum(axis=1)
    return np.nansum(values, axis=1, dtype=float) if np.isnan(total).any() else total


def _compton_window(block: Block) -> tuple[float, float]:
    """Around the broad peak that lies 3 to 8 % below a tube's Kα line."""
    axis = block.axis
    if axis.name == "energy":
        gross = block.cells.get("gross", block.values).mean(axis=0)
        net = gross - floor(gross, int(4 / axis.step) + 1)
        reach = int(0.4 / axis.step) + 1
        # A running median keeps a broad peak, and loses fluorescence lines.
        broad = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(net, reach, "edge"), 2 * reach + 1), axis=1)
        ratios = axis.values[:, None] / [line_energy(tube, "Ka1") for tube in TUBES]
        broad[~((ratios > 0.92) & (ratios < 0.975)).any(axis=1)] = 0
        if broad.max() > 0.1 * gross[broad.argmax()]:
            top = np.flatnonzero((broad > 0.9 * broad.max()) & (np.abs(np.arange(len(axis)) - broad.argmax()) <= reach))
            centre = axis.values[top].mean()
            return round(0.97 * centre, 2), round(1.03 * centre, 2)
    raise DataError("normalize: no Compton peak of a Rh, Ag, Mo or Pd tube was found. Give its low and high in keV.")

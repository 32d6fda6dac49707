"""Dividing each sample by a measure of its size."""

from typing import Annotated, Literal

import numpy as np
import xarray as xr
from pydantic import Field, PositiveFloat

from spectra.core.arrays import Array, column, folded, texts
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.counting import gross_of
from spectra.core.errors import DataError, UsageError, suggestion
from spectra.core.labelled import labels_of
from spectra.io.tables.roles import element_of, variable_key
from spectra.preprocessing.stage import Stage
from spectra.preprocessing.xrf.compton import compton_peak

STANDARD_TOLERANCE = 2.5


class Normalize(Stage):
    """Divide each sample by a measure of its size.

    Parameters
    ----------
    method : {"total", "live_time", "region", "compton", "variable", "snv", "pqn"}, default "total"
        `region` and `compton` take the sum between `low` and `high`; the Compton peak is found if they are left out.
    low, high : float, optional
        In axis units.
    name : str, optional
        For `variable`: an internal standard, or a column such as I0.
    tolerance : float, optional
        The factor by which an internal standard may differ from its usual area. By default 2.5.
    factors : dict, optional
        Response factors by compound, which multiply its ratio to the standard.
    amount : float, default 1
        Of the standard, which multiplies every ratio.
    """

    key, phrase, cites = "normalize", "normalisation", {"pqn": "Dieterle 2006"}
    method: Literal["live_time", "total", "region", "compton", "variable", "snv", "pqn"] = "total"
    low: float | None = None
    high: float | None = None
    name: str | None = None
    tolerance: Annotated[float, Field(gt=1)] | None = None
    factors: dict[str, PositiveFloat] | None = None
    amount: PositiveFloat = 1.0

    def check(self) -> None:
        if self.method == "region" and (self.low is None or self.high is None or self.low >= self.high):
            raise UsageError("the method region needs low and high, with low less than high.")
        if (self.method == "variable") != (self.name is not None):
            raise UsageError("the method variable, and no other, takes the name of what to divide by.")

    @property
    def refits(self) -> bool:
        return self.method == "pqn"

    @property
    def needs_rows(self) -> bool:
        return self.method not in ("live_time", "region", "snv")

    @property
    def needs_positive(self) -> bool:  # type: ignore[override]
        return self.method != "snv"

    def suited_to(self, data: xr.DataArray) -> tuple[Stage | None, str]:
        timed = np.asarray(labels_of(data).get("live_time", 0)) > 0
        if self.method != "live_time" or timed.all():
            return self, ""
        if timed.any():
            return Normalize(method="total"), "Some spectra state no live time, so all were divided by their total."
        return None, ""

    def named_variables(self) -> list[str]:
        return [self.name] if self.name else []

    def learn(self, chunk: Chunk) -> xr.Dataset:
        state = xr.Dataset()
        if self.method in ("region", "compton") and chunk.axis.is_table:
            raise UsageError(f"normalize: the method {self.method} works on spectra. Put it before lines or peaks.")
        if self.method == "compton" and self.low is None:
            state.attrs["low"], state.attrs["high"] = _compton_window(chunk)
        elif self.method == "pqn":
            totals = _total(chunk.values)[:, None]
            usable = np.isfinite(totals) & (totals > 0)
            state["median"] = "column", _median(chunk.values / np.where(usable, totals, np.nan), axis=0)
        elif self.method == "total" and chunk.axis.is_table:
            state["typical"] = "column", _median(chunk.values, axis=0)
        elif self.name and (standard := self._standard(chunk)) is not None:
            state.attrs["usual"] = float(_median(chunk.values[:, standard], axis=0))
            # The ratio to an element is no internal standard, and may vary freely.
            state.attrs["tolerance"] = self.tolerance or (None if element_of(self.name) else STANDARD_TOLERANCE)
            state["factor"] = "column", self._factors(chunk.axis)
        return state

    @np.errstate(invalid="ignore", divide="ignore")  # a row that has no size is refused, or gets an alert
    def apply(self, chunk: Chunk) -> Chunk:
        values = chunk.values
        if self.method == "snv":
            values = values - (_total(values) / _known(values)).astype(values.dtype)[:, None]
        divisor = self._divisor(chunk, values).astype(float)
        bad = ~(divisor > 0) | np.isinf(divisor)
        if tolerance := self.state.attrs.get("tolerance"):
            bad |= (divisor < self.usual_ / tolerance) | (divisor > self.usual_ * tolerance)
        if bad.any() and not chunk.axis.is_table:
            cause = "Negative values in data. " if (values[bad] < 0).any() else ""
            raise DataError(
                f"{cause}The {self.name or self.method.replace('_', ' ')} is unknown or not positive for "
                f"{chunk.describe_rows(bad)}, so they cannot be normalised. Exclude or mask them, "
                "or use another method."
            )
        if chunk.axis.is_table:
            chunk = chunk.alerted({row: self._complaint(divisor[row]) for row in np.flatnonzero(bad)}, unfit=True)
        gain = (1 / np.where(bad, np.nan, divisor))[:, None].astype(values.dtype)
        gain = gain * self.factor_ if "factor" in self.state else gain
        cells = {name: cell if cell.dtype == bool else cell * gain for name, cell in chunk.cells.items()}
        units = f"{chunk.units or 'counts'}/s" if self.method == "live_time" else ""
        axis = chunk.axis
        axis = Axis(axis.name, axis.values, axis.units, {k: v for k, v in axis.coords.items() if k != "unit"})
        chunk = chunk.having(values=values * gain, axis=axis, cells=cells, units=units)
        return chunk.with_flags(divisor=divisor * chunk.flags.get("divisor", 1))

    def _divisor(self, chunk: Chunk, values: Array) -> Array:
        if self.method in ("region", "compton"):
            settings = self.settings()
            region = chunk.axis.between(settings["low"], settings["high"])
            summed = gross_of(chunk) if self.method == "compton" else values
            return _total(summed[:, region])
        if self.method == "snv":
            return np.sqrt(_total(values**2) / (_known(values) - 1))
        if self.method == "pqn":
            usable = self.median_ > 0
            return _median(values[:, usable] / self.median_[usable], axis=1)
        if self.method == "total":
            if "typical" not in self.state or not self.typical_.any():
                return _total(values)
            measured = ~np.isnan(values) @ self.typical_ / self.typical_.sum()  # a gap is taken to hold its usual share
            return _total(values) / measured
        if (standard := self._standard(chunk)) is not None:
            absent = chunk.cells.get("below_detection", np.zeros(values.shape, bool))[:, standard]
            return np.where(absent, 0, values[:, standard])
        if self.method == "live_time" and "live_time" not in chunk.coords:
            raise DataError("These files state no live time. Remove that normalisation, or add a live_time column.")
        divisor = column(chunk.coords, self.name or "live_time")
        if divisor.dtype == object:
            raise DataError(f"The column '{self.name or 'live_time'}' holds text, so it cannot be divided by.")
        return divisor

    def _standard(self, chunk: Chunk) -> int | None:
        """The standard's column, or None if `name` is a coordinate."""
        if not self.name or not chunk.axis.is_table:
            return None
        keys = list(map(variable_key, chunk.axis.values))
        if variable_key(self.name) in keys:
            return keys.index(variable_key(self.name))
        if folded(self.name) in map(folded, chunk.coords):
            return None
        raise UsageError(f"normalize: there is no variable '{self.name}'. {suggestion(self.name, chunk.axis.values)}")

    def _factors(self, axis: Axis) -> Array:
        names = texts(map(folded, axis.values))
        factors = np.full(len(axis), self.amount)
        for name, factor in (self.factors or {}).items():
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


def _known(values: Array) -> Array:
    return np.count_nonzero(~np.isnan(values), axis=1)


def _median(values: Array, axis: int) -> Array:
    """0 where nothing is known."""
    if not values.shape[axis]:
        return values.sum(axis=axis)
    return np.nanmedian(np.where(np.isnan(values).all(axis=axis, keepdims=True), 0, values), axis=axis)


def _compton_window(chunk: Chunk) -> tuple[float, float]:
    chunk.require_finite()
    is_calibrated = chunk.axis.name == "energy" and len(chunk.axis) > 1
    if is_calibrated and (peak := compton_peak(chunk.axis.values, gross_of(chunk).mean(axis=0))):
        return round(0.97 * peak.energy, 2), round(1.03 * peak.energy, 2)
    raise DataError("normalize: no Compton peak of a Rh, Ag, Mo or Pd tube was found. Give its low and high in keV.")

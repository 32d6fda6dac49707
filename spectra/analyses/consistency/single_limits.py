"""Limits for single variables: those that the reference runs keep within, and those that the lab sets."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from spectra.core.arrays import Array, folded, texts
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.errors import UsageError, suggestion
from spectra.core.labelled import over
from spectra.decomposition.thresholds import FEWEST_OBJECTS

Limit = float | tuple[float | None, float | None] | dict[Literal["low", "high"], float]
THREE_SIGMA = 0.99865
MOST_NAMED = 200


def bounds_of(limit: Limit) -> tuple[float, float]:
    """Low and high, with NaN for none. One number is an upper limit."""
    if isinstance(limit, dict):
        return limit.get("low", np.nan), limit.get("high", np.nan)
    low, high = limit if isinstance(limit, (tuple, list)) else (None, limit)
    return np.nan if low is None else low, np.nan if high is None else high


def single_limits(reference: Chunk, objects: int, given: Mapping[str, Limit]) -> dict[str, Any]:
    """`reference` is in natural units. Control limits hold a new run as often as three standard deviations would."""
    table, axis = pd.DataFrame(reference.values), reference.axis
    centre, half = table.mean().to_numpy(), np.nan
    if objects >= FEWEST_OBJECTS:
        half = special.stdtrit(objects - 1, THREE_SIGMA) * np.sqrt(1 + 1 / objects) * table.std().to_numpy()
    bounds = np.full((len(axis), 2), np.nan)
    for name, limit in given.items():
        bounds[_place(name, axis)] = bounds_of(limit)
    variables = over("variable", variable=axis.values, centre_line=centre)
    variables |= over("variable", control_low=centre - half, control_high=centre + half)
    return variables | over("variable", limit_low=bounds[:, 0], limit_high=bounds[:, 1])


def with_breaches(chart: xr.Dataset, table: Chunk) -> xr.Dataset:
    """A run outside a limit that the lab set fails, and is listed first with that cause."""
    low, high, names = chart["limit_low"].values, chart["limit_high"].values, table.axis.values
    outside = (table.values < low) | (table.values > high)
    breach = np.full(len(table), "", object)
    for row, place in zip(*np.nonzero(outside), strict=True):
        value = table.values[row, place]
        side, limit = ("above", high[place]) if value > high[place] else ("below", low[place])
        breach[row] += f"{', ' if breach[row] else ''}{names[place]} {value:.4g} is {side} its limit of {limit:g}"
    old = chart["worst_row"].values
    rows = pd.unique(np.append(np.flatnonzero(outside.any(axis=1))[:MOST_NAMED], old))
    places = pd.Index(old).get_indexer(rows)
    worst = chart[[name for name, one in chart.data_vars.items() if "worst" in one.dims]].isel(worst=places)
    explained = xr.DataArray(places >= 0, dims="worst")
    worst = worst.map(lambda one: one.where(explained, "" if one.dtype == object else 0))
    causes = texts("; ".join(filter(None, both)) for both in zip(breach[rows], worst["cause"].values, strict=True))
    status = np.where(breach != "", "fail", chart["status"].values)
    chart = chart.drop_dims("worst").assign(worst.assign(over("worst", worst_row=rows, cause=causes)).variables)
    return chart.assign(over("sample", status=status, breach=breach))


def _place(name: str, axis: Axis) -> Array:
    found = np.flatnonzero([folded(one) == folded(name) for one in axis.values])
    if not len(found):
        raise UsageError(f"consistency: limits names '{name}', which is no variable. {suggestion(name, axis.values)}")
    return found

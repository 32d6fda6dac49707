"""The edge of the Python API: users' arrays to samples, and results back to the kind of array given."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from spectra.core.arrays import Array, texts
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk
from spectra.core.engine import mapped
from spectra.core.errors import DataError, listing
from spectra.core.graphs import CHUNK_CELLS, is_dask
from spectra.core.labelled import FLAG, LABEL, REFERENCE, axis_of, flag_variables, flags_of, packed

TECHNIQUES = {"energy": "edxrf", "time": "gc"}


def as_samples(given: Any) -> xr.DataArray:
    """From a DataArray, a DataFrame, a Dask array or anything that NumPy takes. Values keep their type."""
    if isinstance(given, xr.DataArray):
        _require_matrix(given.shape)
        chunk = _from_data_array(given.transpose(*_dims(given)))
    elif isinstance(given, pd.DataFrame):
        chunk = Chunk.of(_numbers(given), Axis.of_variables(given.columns.to_numpy()))
        chunk = chunk.having(coords={"sample": plain(given.index)})
    else:
        values = given if is_dask(given) else _numbers(given)
        _require_matrix(values.shape)
        chunk = Chunk.of(values)
    if is_dask(chunk.values):
        lazy: Any = chunk.values
        rows = max(CHUNK_CELLS // len(chunk.axis), 1)
        chunk = chunk.having(values=lazy.rechunk((lazy.chunks[0] if max(lazy.chunks[0]) <= 8 * rows else rows, -1)))
    return packed(chunk)


def as_floats(data: xr.DataArray) -> xr.DataArray:
    return data.astype(working_type(data.dtype, data.size), copy=False)


def working_type(recorded: np.dtype, cells: int) -> np.dtype:
    """float32 for large sets of counts or of float32 values, where it halves time and memory; else float64."""
    single = cells > CHUNK_CELLS and (recorded.kind in "iub" or recorded.itemsize <= 4)
    return np.dtype(np.float32 if single else np.float64)


def plain(labels: Any) -> Any:
    """Labels as numbers, or else as Python strings that are empty where one is missing."""
    if is_dask(labels) or np.asarray(labels).dtype.kind in "fiubV":
        return labels if is_dask(labels) else np.asarray(labels)
    values = np.asarray(labels)
    return np.where(
        pd.isna(values), "", texts(np.datetime_as_string(values, "s") if values.dtype.kind == "M" else values)
    )


def like(given: Any, result: xr.DataArray) -> Any:
    """`result` as the kind of array that `given` is, with its dimensions, name, attributes and labels."""
    if not isinstance(given, xr.DataArray):
        return result.data
    rows, across = _dims(given)
    axis = result.dims[1]
    dims = rows, across if axis == _axis_name(given, across) else axis
    coords: dict[Any, Any] = {
        dims[1] if name == axis else name: (dims[-one.ndim :], one.data, one.attrs)
        for name, one in result.coords.variables.items()
        if axis in one.dims and (name != axis or dims[1] != across or across in given.coords)
    }
    if across in coords and across in given.coords:
        coords[across] = across, result[axis].values, given[across].attrs
    labels = given.drop_vars([name for name, one in given.coords.items() if across in one.dims or FLAG in one.attrs])
    flags = {name: values for name, values in flags_of(result).items() if values.dtype.kind != "V"}
    coords |= flag_variables(flags, [*coords, *labels.coords], rows)
    attrs = given.attrs | {name: value for name, value in result.attrs.items() if value or name in given.attrs}
    out = xr.DataArray(result.data, dims=dims, name=given.name, attrs=attrs).assign_coords(labels.coords)
    return out.assign_coords(coords).transpose(*(dims if given.dims[0] == rows else dims[::-1]))


def matched(data: xr.DataArray, fitted: Axis, model: str) -> xr.DataArray:
    """Refuse data on another axis than the fitted one. A table's variables may come in any order."""
    axis = axis_of(data)
    if axis.is_table and fitted.is_table and not axis.same_as(fitted):
        places = {name: place for place, name in enumerate(axis.values)}
        if missing := [name for name in fitted.values if name not in places]:
            raise DataError(f"The data lack variables that the model was fitted on: {listing(missing)}.")
        return data.isel(variable=[places[name] for name in fitted.values])
    if len(axis) != len(fitted):
        raise DataError(f"X has {len(axis)} features, but {model} is expecting {len(fitted)} features as input.")
    if _has_positions(axis) and _has_positions(fitted) and not np.allclose(axis.values, fitted.values):
        raise DataError(
            f"The data run from {axis.extent}, but the model was fitted on {fitted.extent}. "
            "Read both sets in one call, or use spectra.apply, to put them on one grid."
        )
    return data if axis.same_as(fitted) else mapped(data, partial(Chunk.having, axis=fitted))


def _has_positions(axis: Axis) -> bool:
    return axis.is_spectral or not (axis.is_table or np.array_equal(axis.values, np.arange(len(axis))))


def _numbers(given: Any) -> Array:
    from sklearn.utils import check_array

    if isinstance(given, np.ma.MaskedArray):
        given = np.ma.filled(given.astype(float), np.nan)
    try:
        return check_array(given, ensure_all_finite=False)
    except ValueError as error:
        raise DataError(error) from None


def _require_matrix(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or 0 in shape:
        raise DataError(f"Expected samples in rows and variables in columns, but the shape is {shape}.")


def _dims(data: xr.DataArray) -> tuple[Hashable, ...]:
    return data.dims[::-1] if data.dims[1] == "sample" else data.dims


def _axis_name(data: xr.DataArray, across: Hashable) -> str:
    if data[across].dtype.kind not in "fiu":
        return "variable"
    return str(across) if across in ("energy", "time", "channel", "component") else "column"


def _from_data_array(data: xr.DataArray) -> Chunk:
    rows, across = data.dims

    def over(*dims: Hashable) -> dict[str, Any]:
        found = {name: one for name, one in data.coords.variables.items() if one.dims == dims and FLAG not in one.attrs}
        return {one.attrs.get(LABEL, str(name)): one.data for name, one in found.items() if name not in data.dims}

    name = _axis_name(data, across)
    about = {key: plain(np.asarray(values)) for key, values in over(across).items()}
    axis = Axis(name, plain(data[across].values), data[across].attrs.get("units", ""), about)
    coords = {key: plain(values) for key, values in (over(rows) | {"sample": data[rows].data}).items()}
    flags = flags_of(data)
    reference = flags.pop(REFERENCE, np.ones(len(data), bool))
    units, technique = data.attrs.get("units", ""), data.attrs.get("technique", TECHNIQUES.get(name, ""))
    return Chunk(data.data, axis, coords, reference, over(rows, across), flags, units, technique)

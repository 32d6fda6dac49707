"""Samples as xarray holds them, and the way to and from a `Chunk`.

A set of samples is a DataArray over `sample` and one axis. Our own flags are coordinates that carry the attribute
`spectra_flag`, and are always looked up by it, so a user's column can have any name.
"""

from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.axis import Axis
from spectra.core.chunk import Chunk

FLAG = "spectra_flag"
LABEL = "spectra_label"  # the name of a column, where the axis or a cell has taken it
REFERENCE = "in_reference"
# HDF5 and DataTree read a slash as a path, so a column such as "Rb/Sr" is stored with this look-alike.
STORED_SLASH = "\N{DIVISION SLASH}"

Group = xr.Dataset | xr.DataTree


def over(dims: str, /, **arrays: Any) -> dict[str, Any]:
    """Variables for a Dataset that share the space-separated `dims`."""
    return {name: (dims.split(), values) for name, values in arrays.items()}


def numbered(dim: str, count: int) -> dict[str, Any]:
    return {dim: (dim, np.arange(1, count + 1))}


def coords_of(axis: Axis) -> dict[str, Any]:
    return {axis.name: (axis.name, axis.values, {"units": axis.units}), **over(axis.name, **axis.coords)}


def along(axis: Axis, variables: Mapping[Any, Any] | None = None, /, **attrs: Any) -> xr.Dataset:
    """A Dataset that records its axis, for `axis_of`."""
    return xr.Dataset(variables, coords_of(axis), {"axis": axis.name, **attrs})


def tree(root: xr.Dataset, /, **children: Group) -> xr.DataTree:
    nodes = {name: child if isinstance(child, xr.DataTree) else xr.DataTree(child) for name, child in children.items()}
    return xr.DataTree(root, nodes)


def axis_of(data: xr.DataArray | Group) -> Axis:
    name = str(data.dims[1]) if isinstance(data, xr.DataArray) else data.attrs["axis"]
    coords = {str(key): one for key, one in data.coords.variables.items() if one.dims == (name,)}
    own = coords.pop(name)
    return Axis(name, own.values, own.attrs.get("units", ""), {key: one.values for key, one in coords.items()})


def flag_variables(flags: Mapping[str, Any], taken: Collection[Hashable], dim: Hashable = "sample") -> dict[str, Any]:
    """Each under its own name, unless the user's data have taken that."""
    variables: dict[str, Any] = {}
    for flag, values in flags.items():
        name = flag
        while name in taken or name in variables:
            name = f"spectra_{name}"
        variables[name] = (dim, values, {FLAG: flag})
    return variables


def labels_of(data: xr.DataArray | Group) -> dict[str, Any]:
    """The names and the user's columns."""
    return {
        one.attrs.get(LABEL, str(name).replace(STORED_SLASH, "/")): one.data
        for name, one in _variables(data).items()
        if one.dims == ("sample",) and FLAG not in one.attrs
    }


def flags_of(data: xr.DataArray | Group) -> dict[str, Any]:
    return {one.attrs[FLAG]: one.data for one in _variables(data).values() if FLAG in one.attrs}


def reference_of(data: xr.DataArray | Group) -> Any:
    return flags_of(data).get(REFERENCE, np.broadcast_to(True, data.sizes["sample"]))


def with_reference(data: xr.DataArray, reference: Array) -> xr.DataArray:
    return packed(unpacked(data).having(reference=reference))


def without_cells(data: xr.DataArray) -> xr.DataArray:
    return data.drop_vars([name for name, coord in data.coords.items() if coord.ndim == 2])


def label_variables(data: xr.DataArray, flags: Mapping[str, Any]) -> xr.Dataset:
    """The labels of `data` and these flags, as a file can hold them. A flag that is a record gains a dimension."""
    labels = {name.replace("/", STORED_SLASH): values for name, values in labels_of(data).items() if name != "sample"}
    variables = over("sample", **labels)
    if "." in variables:  # to HDF5, the group itself
        variables["._"] = *variables.pop("."), {LABEL: "."}
    for name, (_, values, attrs) in flag_variables(flags, labels).items():
        dims = values.dtype.names or ()
        variables[name.replace("/", STORED_SLASH)] = ("sample", *dims), values[dims[0]] if dims else values, attrs
    return xr.Dataset(variables, sample_names(data))


def sample_names(data: Any) -> xr.Coordinates:
    """For a result with a row for each sample. Lazy names stay lazy, and so get no index."""
    names = data["sample"]
    if isinstance(names, xr.DataArray) and "sample" in names.xindexes:
        return xr.Coordinates({"sample": names.variable}, {"sample": names.xindexes["sample"]})
    return xr.Coordinates({"sample": ("sample", names.data)}, indexes={} if names.chunks else None)


def unpacked(data: xr.DataArray) -> Chunk:
    """All of `data` as one chunk. Dask arrays stay as they are."""
    flags = {name: values for name, values in flags_of(data).items() if name != REFERENCE}
    cells = {str(name): one.data for name, one in data.coords.variables.items() if one.ndim == 2}
    units, technique = (data.attrs.get(name, "") for name in ("units", "technique"))
    return Chunk(data.data, axis_of(data), labels_of(data), reference_of(data), cells, flags, units, technique)


def packed(chunk: Chunk) -> xr.DataArray:
    dims = f"sample {chunk.axis.name}"
    coords = coords_of(chunk.axis) | over(dims, **chunk.cells)
    for name, values in chunk.coords.items():
        coords |= {f"{name}_": ("sample", values, {LABEL: name})} if name in coords else {name: ("sample", values)}
    names = sample_names({"sample": xr.Variable(*coords.pop("sample"))})
    everyone = isinstance(chunk.reference, np.ndarray) and chunk.reference.all()
    coords |= flag_variables({**chunk.flags, **({} if everyone else {REFERENCE: chunk.reference})}, coords)
    attrs = {"units": chunk.units, "technique": chunk.technique}
    return xr.DataArray(chunk.values, dims=dims.split(), attrs=attrs).assign_coords(coords).assign_coords(names)


def _variables(data: xr.DataArray | Group) -> Mapping[Any, xr.Variable]:
    return data.coords.variables if isinstance(data, xr.DataArray) else data.variables

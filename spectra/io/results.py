"""Results in HDF5, laid out as netCDF-4 so that xarray and plain h5py both open them.

They go through plain h5py: xarray's netCDF engine takes several times as long over a tree's many small arrays.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.engine import in_memory, slabs
from spectra.core.errors import DataError
from spectra.core.graphs import RESULT_ROWS, Cost, even_sizes, from_parts, runs
from spectra.core.labelled import FLAG, STORED_SLASH, sample_names

FORMAT_VERSION = 2
CONVERTED = "spectra array"
# Format 1 did not mark our own flags.
FORMAT_1_FLAGS = {"alert": "O", "blank": "b", "outlier": "b", "in_reference": "b", "replaced": "i", "divisor": "f"}
LONG = 2**16  # rows, above which a variable is written and read a part at a time
NETCDF_ATTRS = ("CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST", "_Netcdf4", "_NCProperties")  # their beginnings
BARE_DIMENSION = "This is a netCDF dimension but not a netCDF variable."
NAMED_AS_A_DIMENSION = "_nc4_non_coord_"


def write_tree(path: Path, results: xr.DataTree) -> None:
    # Through a Python file, a full disk is an ordinary OSError. HDF5's own driver fails while closing.
    with path.open("w+b") as raw, h5py.File(raw, "w", track_order=True) as file:
        long: dict[int, list[tuple[h5py.Dataset, Any]]] = {}
        for node in results.subtree:
            group = file.create_group(node.path, track_order=True) if node.parent is not None else file
            for target, values in _write_group(group, node.to_dataset(inherit=False)):
                long.setdefault(len(values), []).append((target, values))
        for pairs in long.values():
            _stream(*zip(*pairs, strict=True))


def read_tree(path: str | os.PathLike[str], leave: Sequence[str] = ()) -> xr.DataTree:
    """As written. Variables with very many samples stay in the file, as Dask arrays."""
    with h5py.File(path, "r") as file:
        return xr.DataTree.from_dict(dict(_groups(file, os.path.abspath(path), leave, {})))


def read_results(path: str | os.PathLike[str]) -> xr.DataTree:
    try:
        with h5py.File(path, "r") as file:
            if "recipe" not in file.attrs:
                raise DataError(f"{path}: it is not a results file. Give the file that `spectra run` wrote.")
            if file.attrs["format_version"] > FORMAT_VERSION:
                raise DataError(f"{path}: a newer release of spectra wrote it. Upgrade to open it.")
        results = read_tree(path)
    except BlockingIOError:
        raise DataError(f"{path}: it is locked, since another program has it open. Close it there.") from None
    except (OSError, KeyError, RuntimeError):
        cause = "it is not a whole results file" if os.path.exists(path) else "there is no such file"
        raise DataError(f"{path}: {cause}. Give the file that `spectra run` wrote.") from None
    return _from_format_1(results) if results.attrs["format_version"] == 1 else results


def loaded(results: xr.DataTree) -> xr.DataTree:
    """All in memory, and indexed by sample."""
    groups = {node.path: node.to_dataset(inherit=False) for node in results.subtree}
    lazy = {
        (path, name): one.data for path, group in groups.items() for name, one in group.variables.items() if one.chunks
    }
    for (path, name), values in in_memory(lazy).items():
        groups[path] = groups[path].assign({name: groups[path].variables[name].copy(deep=False, data=values)})
    return xr.DataTree.from_dict(groups) if lazy else results


def _from_format_1(results: xr.DataTree) -> xr.DataTree:
    for group in (results.children[name] for name in ("samples", "reference") if name in results.children):
        for name, kind in FORMAT_1_FLAGS.items():
            if name in group and group[name].dtype.kind == kind:
                group.variables[name].attrs[FLAG] = name
    if results.attrs.get("analysed") == "scores":  # of a large set, every analysis was given the PCA's scores
        for group in results.children.values():
            if "model" in group.children:
                group.children["model"].attrs["on_scores"] = 1
    return results


def _write_group(group: h5py.Group, dataset: xr.Dataset) -> list[tuple[h5py.Dataset, Any]]:
    """Returns the arrays that are still to be streamed, with their values."""
    labels = [str(name).replace("/", STORED_SLASH) for name in dataset.coords if name not in dataset.dims]
    listed = " ".join(name for name in labels if " " not in name)  # netCDF has spaces between them
    _write_attrs(group, dataset.attrs | {"coordinates": listed or None})
    scales, others, streamed = {}, [], []
    for key, variable in dataset.variables.items():
        name, is_scale = str(key).replace("/", STORED_SLASH), variable.dims == (key,)
        array, is_filled = _array(group, NAMED_AS_A_DIMENSION * (key in dataset.dims and not is_scale) + name, variable)
        streamed += [] if is_filled else [(array, variable.data)]
        if is_scale:
            array.make_scale(name)
            scales[key] = array
        else:
            others.append((array, variable.dims))
    for dim, size in dataset.sizes.items():
        if dim not in scales:
            scales[dim] = group.create_dataset(dim, (size,), np.float32, track_order=True)
            scales[dim].make_scale(f"{BARE_DIMENSION}{size:10}")
    for array, dims in others:
        for dimension, dim in zip(array.dims, dims, strict=True):
            dimension.attach_scale(scales[dim])
    return streamed


def _array(group: h5py.Group, name: str, variable: xr.Variable) -> tuple[h5py.Dataset, bool]:
    """And whether it has its values. Those of many rows are left to be streamed."""
    is_text = variable.dtype.kind in "OU"
    kind = h5py.string_dtype() if is_text else np.int8 if variable.dtype == bool else variable.dtype
    is_long = bool(variable.chunks) or (variable.dtype == object and variable.size > LONG)
    fill = _constant_text(variable) if is_long else None
    values = None if is_long else variable.values.astype(object if is_text else kind, copy=False)
    array = group.create_dataset(name, variable.shape, kind, values, fillvalue=fill, track_order=True)
    _write_attrs(array, variable.attrs | {"dtype": "bool" if variable.dtype == bool else None})
    return array, not is_long or fill is not None


def _write_attrs(member: h5py.HLObject, attrs: Mapping[str, Any]) -> None:
    """netCDF has no booleans or None among them."""
    for name, value in attrs.items():
        if value is not None:
            values = np.asarray(value)
            kind = {"U": h5py.string_dtype(), "O": h5py.string_dtype(), "b": np.int64}.get(values.dtype.kind)
            member.attrs.create(name, values.astype(kind or values.dtype))


def _constant_text(variable: xr.Variable) -> str | None:
    """Such text is stored once, as HDF5's fill value, so that a million rows need not each name their file."""
    if variable.dtype != object:
        return None
    text = None
    for _, (part,) in slabs(variable.data):
        text = part.flat[0] if text is None else text
        if not (part == text).all():
            return None
    return text


def _stream(targets: Sequence[Any], arrays: Sequence[Any]) -> None:
    """Together, so that what they share is computed once. Only this process writes, so workers need no lock."""
    for start, parts in slabs(*arrays):
        for target, part in zip(targets, parts, strict=True):
            target[start : start + len(part)] = part


def _groups(
    group: h5py.Group, path: str, leave: Sequence[str], dims: dict[h5py.Dataset, str]
) -> Iterator[tuple[str, xr.Dataset]]:
    members = dict(group.items())
    arrays = {name: member for name, member in members.items() if isinstance(member, h5py.Dataset)}
    dims = dims | {array: name for name, array in arrays.items() if array.is_scale}
    variables = {
        name.removeprefix(NAMED_AS_A_DIMENSION): _variable(array, path, dims)
        for name, array in arrays.items()
        if name not in leave and not (array in dims and array.attrs["NAME"].startswith(BARE_DIMENSION.encode()))
    }
    attrs = {name: value.item() if isinstance(value, np.generic) else value for name, value in _attrs(group).items()}
    labels = [*np.atleast_1d(attrs.pop("labels", [])), *attrs.pop("coordinates", "").split()]
    names = sample_names({"sample": variables.pop("sample")}) if "sample" in variables else None
    yield group.name, xr.Dataset(variables, names, attrs).set_coords(labels)
    for member in members.values():
        if isinstance(member, h5py.Group):
            yield from _groups(member, path, leave, dims)


def _variable(array: h5py.Dataset, path: str, dims: dict[h5py.Dataset, str]) -> xr.Variable:
    names = [dims[array]] if array in dims else [dims[dimension[0]] for dimension in array.dims]
    if names[:1] == ["sample"] and len(array) > LONG:
        sizes = even_sizes(len(array), RESULT_ROWS)
        parts = [partial(_read_rows, path, array.name, run) for run in runs(sizes)]
        values = from_parts(parts, sizes, array, Cost.LOW.label("results"))
    else:
        values = _values(array, ...)
    attrs = _attrs(array)
    own = {key: value for key, value in attrs.items() if key not in ("dtype", "coordinates")}
    return xr.Variable(names, values.astype(bool) if "dtype" in attrs else values, own)


def _attrs(member: h5py.HLObject) -> dict[str, Any]:
    """netCDF does not tell a list of one from its item."""
    attrs = {}
    for name in member.attrs:
        if not name.startswith(NETCDF_ATTRS):
            value = member.attrs[name]
            if isinstance(value, np.ndarray):
                value = value.item() if value.size == 1 else value.tolist() if value.dtype == object else value
            value = b"" if isinstance(value, h5py.Empty) else value
            attrs[name] = value.decode() if isinstance(value, bytes) else value  # as netCDF's own library writes text
    return attrs


def _read_rows(path: str, name: str, rows: slice) -> Array:
    with h5py.File(path, "r") as file:
        return _values(file[name], rows)


def _values(array: h5py.Dataset, rows: Any) -> Array:
    return (array.asstr() if array.dtype == object else array)[rows]

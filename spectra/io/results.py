"""Results in HDF5, laid out as netCDF-4 so that xarray and plain h5py both open them."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import h5netcdf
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
LONG = 2**16  # rows, above which a variable is written and read a part at a time
# Format 1 did not mark our own flags.
FORMAT_1_FLAGS = {"alert": "O", "blank": "b", "outlier": "b", "in_reference": "b", "replaced": "i", "divisor": "f"}


def write_tree(path: Path, results: xr.DataTree) -> None:
    # Through a Python file, a full disk is an ordinary OSError. HDF5's own driver fails while closing.
    with (
        path.open("w+b") as raw,
        h5py.File(raw, "w", track_order=True) as hdf5,
        h5netcdf.File(hdf5, "w") as file,
    ):
        long: dict[int, list[tuple[Any, Any]]] = {}
        for node in results.subtree:
            group = file.create_group(node.path) if node.parent is not None else file
            dataset = _storable(node.to_dataset(inherit=False))
            streamed = {name: one for name, one in dataset.variables.items() if _is_streamed(one)}
            dataset.drop_vars(streamed).dump_to_store(xr.backends.H5NetCDFStore(group, mode="w", lock=False))
            for name, variable in streamed.items():
                target = _empty_like(variable, str(name), group, text := _constant_text(variable))
                if text is None:
                    long.setdefault(len(variable), []).append((target, variable.data))
        for pairs in long.values():
            _stream(*zip(*pairs, strict=True))


def read_tree(path: str | os.PathLike[str], leave: Sequence[str] = (), rows: Array | None = None) -> xr.DataTree:
    """As written. Variables with very many samples stay in the file, as Dask arrays, or give only `rows`."""
    with h5netcdf.File(path, "r", decode_vlen_strings=True) as file:
        return xr.DataTree.from_dict(dict(_groups(file, os.path.abspath(path), leave, rows)))


def read_results(path: str | os.PathLike[str], rows: Array | None = None) -> xr.DataTree:
    try:
        with h5py.File(path, "r") as file:
            if "recipe" not in file.attrs:
                raise DataError(f"{path}: it is not a results file. Give the file that `spectra run` wrote.")
            if file.attrs["format_version"] > FORMAT_VERSION:
                raise DataError(f"{path}: a newer release of spectra wrote it. Upgrade to open it.")
        results = read_tree(path, rows=rows)
    except BlockingIOError:
        raise DataError(f"{path}: it is locked, since another program has it open. Close it there.") from None
    except OSError, KeyError, RuntimeError:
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


def _storable(dataset: xr.Dataset) -> xr.Dataset:
    """netCDF has no booleans or None among attributes, and lists coordinates with spaces between them."""
    labels = [str(name) for name in dataset.coords if name not in dataset.dims]
    dataset = dataset.reset_coords().rename({name: name.replace("/", STORED_SLASH) for name in labels if "/" in name})
    attrs = {name: value for name, value in dataset.attrs.items() if value is not None}
    attrs |= {name: int(value) for name, value in attrs.items() if isinstance(value, (bool, np.bool_))}
    if listed := " ".join(name.replace("/", STORED_SLASH) for name in labels if " " not in name):
        attrs["coordinates"] = listed
    dataset = dataset.copy()
    dataset.attrs = attrs
    for variable in dataset.variables.values():
        variable.encoding = {"_FillValue": None}
    return dataset


def _is_streamed(variable: xr.Variable) -> bool:
    return bool(variable.chunks) or (variable.dtype == object and variable.size > LONG)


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


def _empty_like(variable: xr.Variable, name: str, group: Any, fill: str | None) -> Any:
    for dim, size in variable.sizes.items():
        if dim not in group.dimensions:
            group.dimensions[dim] = size
    kind = {"O": h5py.string_dtype(), "b": np.int8}.get(variable.dtype.kind, variable.dtype)
    target = group.create_variable(name, variable.dims, kind, fillvalue=fill)
    target.attrs.pop("_FillValue", None)  # to xarray, that would mark a gap
    target.attrs.update(variable.attrs | ({"dtype": "bool"} if variable.dtype == bool else {}))
    return target


def _stream(targets: Sequence[Any], arrays: Sequence[Any]) -> None:
    """Together, so that what they share is computed once. Only this process writes, so workers need no lock."""
    for start, parts in slabs(*arrays):
        for target, part in zip(targets, parts, strict=True):
            target[start : start + len(part)] = part


def _groups(group: Any, path: str, leave: Sequence[str], rows: Array | None) -> Iterator[tuple[str, xr.Dataset]]:
    """Not through xarray's decoding, which would load all text at once, and take units such as "min" for times."""
    stored, attrs = xr.backends.H5NetCDFStore(group, lock=False).load()
    attrs = {name: value.item() if isinstance(value, np.generic) else value for name, value in attrs.items()}
    labels = [*np.atleast_1d(attrs.pop("labels", [])), *attrs.pop("coordinates", "").split()]
    variables = {}
    for name, variable in stored.items():
        if name in leave:
            continue
        if variable.dims[:1] != ("sample",) or len(variable) <= LONG:
            values = variable.values
        elif rows is not None:
            values = _read_rows(path, f"{group.name}/{name}", rows)
        else:
            sizes = even_sizes(len(variable), RESULT_ROWS)
            parts = [partial(_read_rows, path, f"{group.name}/{name}", run) for run in runs(sizes)]
            values = from_parts(parts, sizes, variable, Cost.LOW.label("results"))
        own = {key: value for key, value in variable.attrs.items() if key not in ("dtype", "coordinates")}
        variables[name] = xr.Variable(variable.dims, values.astype(bool) if "dtype" in variable.attrs else values, own)
    names = sample_names({"sample": variables.pop("sample")}) if "sample" in variables else None
    yield group.name, xr.Dataset(variables, names, attrs).set_coords(labels)
    for child in group.groups.values():
        yield from _groups(child, path, leave, rows)


def _read_rows(path: str, name: str, rows: slice | Array) -> Array:
    with h5py.File(path, "r") as file:
        return (file[name].asstr() if file[name].dtype == object else file[name])[rows]

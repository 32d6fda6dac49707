"""Groups in HDF5, laid out as netCDF-4 so that xarray and plain h5py both open them."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from spectra.core.arrays import Array
from spectra.core.errors import DataError
from spectra.core.group import STORED_SLASH, Group
from spectra.io.files import replacing

FORMAT_VERSION = 1
MANY = 10_000
CONVERTED = "spectra array"
PLACEHOLDER = "This is a netCDF dimension but not a netCDF variable."
NETCDF_ATTRS = {"CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST", "dimensions", "coordinates", "dtype"}


@contextmanager
def new_file(path: Path, force: bool) -> Iterator[Any]:
    import h5py

    # Through a Python file, a full disk is an ordinary OSError. HDF5's own driver fails while closing.
    with (
        replacing(path, force) as temporary,
        temporary.open("w+b") as raw,
        h5py.File(raw, "w", track_order=True) as file,
    ):
        yield file


def write_group(target: Any, group: Group) -> None:
    """Variables that `target` already holds, having been streamed into it, only get their dimensions."""
    import h5py

    target.attrs.update({name: _attribute(value) for name, value in group.attrs.items() if value is not None})
    if group.labels:
        target.attrs["labels"] = [_stored(label) for label in group.labels]
    datasets = {}
    for name, (dims, values, attrs) in group.variables.items():
        key = _stored(name)
        if key in target:
            dataset = target[key]
        elif values.dtype == object and values.size > MANY and (values == values.flat[0]).all():
            # A million rows from one file would otherwise store its name a million times.
            dataset = target.create_dataset(key, values.shape, h5py.string_dtype(), fillvalue=values.flat[0])
        elif values.dtype == object:
            dataset = target.create_dataset(key, data=np.ascontiguousarray(values), dtype=h5py.string_dtype())
        else:
            dataset = target.create_dataset(key, data=values.view(np.int8) if values.dtype == bool else values)
        labels = [label for label in group.labels if set(group.variables[label].dims) <= set(dims) and " " not in label]
        if labels and name not in group.labels and name not in dims:
            attrs = attrs | {"coordinates": " ".join(map(_stored, labels))}
        dataset.attrs.update(attrs | ({"dtype": "bool"} if values.dtype == bool else {}))
        datasets[name] = dataset
    scales = {}
    for name, dataset in datasets.items():
        for place, dim in enumerate(group.variables[name].dims):
            if dim not in scales:
                size = dataset.shape[place]
                scales[dim] = datasets[dim] if dim in datasets else target.create_dataset(dim, (size,), "f4")
                scales[dim].make_scale(dim if dim in datasets else f"{PLACEHOLDER}{size:10d}")
            if dim != name:
                h5py.h5ds.attach_scale(dataset.id, scales[dim].id, place)
    for name, child in group.children.items():
        write_group(target.create_group(_stored(name), track_order=True), child)


def read_group(source: Any, leave: Collection[str] = ()) -> Group:
    """Everything under `source`, except the members named in `leave`."""
    import h5py

    group = Group(**{name: _plain(value) for name, value in source.attrs.items()})
    group.labels = [label.replace(STORED_SLASH, "/") for label in group.attrs.pop("labels", [])]
    members = {key: source[key] for key in source if key not in leave}
    dim_names = {member.id: key for key, member in members.items() if "CLASS" in member.attrs}
    for key, member in members.items():
        name = key.replace(STORED_SLASH, "/")
        if isinstance(member, h5py.Group):
            group.children[name] = read_group(member, leave)
            continue
        attrs = member.attrs
        if member.id in dim_names:
            if attrs["NAME"].startswith(PLACEHOLDER.encode()):
                continue
            dims = [key]
        else:
            dims = [dim_names[h5py.h5r.dereference(refs[0], member.id)] for refs in attrs.get("DIMENSION_LIST", [])]
        values: Array = member.asstr()[()] if member.dtype == object else member[()]
        own = {attr: attrs[attr] for attr in attrs if attr not in NETCDF_ATTRS}
        group.add(name, " ".join(dims), values.astype(bool) if "dtype" in attrs else values, **own)
    return group


def is_results(path: str) -> bool:
    import h5py

    with suppress(OSError), h5py.File(path, "r") as file:
        return "recipe" in file.attrs and "samples" in file
    return False


def read_results(path: str | os.PathLike[str], leave: Collection[str] = ()) -> Group:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            if "recipe" not in file.attrs:
                raise DataError(f"{path}: it is not a results file. Give the file that `spectra run` wrote.")
            if file.attrs["format_version"] > FORMAT_VERSION:
                raise DataError(f"{path}: a newer release of spectra wrote it. Upgrade to open it.")
            return read_group(file, leave)
    except (OSError, KeyError, RuntimeError):
        cause = "it is not a whole results file" if os.path.exists(path) else "there is no such file"
        raise DataError(f"{path}: {cause}. Give the file that `spectra run` wrote.") from None


def _stored(name: str) -> str:
    return name.replace("/", STORED_SLASH)


def _attribute(value: Any) -> Any:
    return int(value) if isinstance(value, (bool, np.bool_)) else value  # netCDF has no booleans


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value

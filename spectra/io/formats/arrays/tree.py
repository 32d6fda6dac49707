"""What an HDF5 file or Zarr store holds, as plain objects: every call that its damage can fail is in here."""

import os
from base64 import b64decode
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from typing import Any

import h5py
import numpy as np

from spectra.core.arrays import Array
from spectra.core.errors import DataError
from spectra.io.damage import as_damage
from spectra.io.formats.arrays.stored import LIBRARY_FAULTS, Packing
from spectra.io.text import decode

GROUP = "group"
DEEPEST = 12
LONGEST_ATTRIBUTE = 64  # values; none that is needed has more


def as_damaged_structure() -> AbstractContextManager[None]:
    return as_damage("structure", *LIBRARY_FAULTS)


@dataclass(eq=False)
class Node:
    """A group, or a dataset with all the paths that lead to it."""

    handle: Any
    paths: list[str]
    attrs: dict[str, Any]
    shape: tuple[int, ...] = ()
    kind: str = GROUP  # or NumPy's letter for the type
    dimensions: dict[int, Node | str] = field(default_factory=dict)  # an attached scale, or a name
    members: dict[str, Node] = field(default_factory=dict)  # a group's datasets

    @property
    def name(self) -> str:
        return self.paths[0].rpartition("/")[2]

    @property
    def folders(self) -> list[str]:
        return [path.rpartition("/")[0] for path in self.paths]

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("i", "u", "f")

    def text(self, attribute: str) -> str:
        value = self.attrs.get(attribute)
        return value if isinstance(value, str) else ""

    def numbers(self, attribute: str) -> list[float]:
        values = np.ravel(self.attrs.get(attribute, []))
        return values.tolist() if values.dtype.kind in "iuf" else []


class Tree:
    """Nodes by path, the root's being ""."""

    def __init__(self, root: Any, path: str) -> None:
        self.path = path
        self.nodes: dict[str, Node] = {}
        self.broken: dict[str, str] = {}  # links that lead nowhere, and the file that each names, if any
        self.linked: list[str] = []  # the other files behind the datasets that were used
        self._datasets: dict[Any, Node] = {}
        with as_damaged_structure():
            self._walk(root, "", [])

    @property
    def datasets(self) -> list[Node]:
        return list(dict.fromkeys(node for node in self.nodes.values() if node.kind != GROUP))

    def dataset(self, path: str) -> Node | None:
        path = f"/{path.strip('/')}"
        self.require_link(path)
        node = self.nodes.get(path)
        return node if node and node.kind != GROUP else None

    def groups_of(self, node: Node) -> list[Node]:
        return [self.nodes[folder] for folder in node.folders if folder in self.nodes]

    def neighbours(self, node: Node) -> dict[str, Node]:
        """The other datasets in the groups that hold it, by name."""
        members = (member for group in self.groups_of(node) for member in group.members.items())
        return {name: other for name, other in members if other is not node and not is_bare_dimension(other)}

    def require_link(self, path: str) -> None:
        for link, target in self.broken.items():
            if f"{path}/".startswith(f"{link}/"):
                raise _absent(link, target or "another place in the file")

    def load(self, node: Node) -> Array:
        """A small dataset, unpacked."""
        values = self.load_packed(node)
        return self.packing(node).unpack(values) if node.is_numeric else values

    def load_packed(self, node: Node) -> Array:
        self.use(node)
        with as_damaged_structure():
            return np.asarray(node.handle[()])

    def use(self, node: Node) -> None:
        """Note the files behind it. HDF5 would fill in for a missing part of a virtual dataset without a word."""
        if hasattr(node.handle, "id"):
            with as_damaged_structure():
                files = _files_behind(node.handle, node.paths[0], DEEPEST)
            self.linked += [file for file in files if file != os.path.abspath(self.path)]

    def packing(self, node: Node) -> Packing:
        """By the CF conventions of netCDF and xarray, or by NeXus, whose offset is added before scaling."""
        [scale, *_], [offset, *_] = node.numbers("scale_factor") or [1], node.numbers("add_offset") or [0]
        for group in self.groups_of(node):
            if group.text("NX_class") == "NXdata":
                factor, shift = self._correction(node, group, "scaling_factor"), self._correction(node, group, "offset")
                scale = scale if factor is None else factor
                offset = offset if shift is None else shift * scale
        marks = [*node.numbers("_FillValue"), *node.numbers("missing_value")]
        return Packing(scale, offset, tuple(mark for mark in marks if not np.isnan(mark)))

    def _correction(self, node: Node, group: Node, name: str) -> float | None:
        own = next(key for key, member in group.members.items() if member is node)
        found = group.members.get(f"{own}_{name}") or (group.members.get(name) if own == group.text("signal") else None)
        if found is None or not found.is_numeric:
            return None
        if found.shape not in ((), (1,)):
            raise DataError(f"{found.paths[0]} holds several numbers, but only one can be applied. Correct it first")
        with as_damaged_structure():
            return float(np.ravel(found.handle[()])[0])

    def _walk(self, group: Any, path: str, above: list[Any]) -> None:
        self.nodes[path] = Node(group, [path], _attributes(group))
        for key in group.keys():  # noqa: SIM118  (a Zarr group does not iterate over its keys)
            member, place = group.get(key), f"{path}/{key}"
            if member is None:
                self.broken[place] = getattr(group.get(key, getlink=True), "filename", "")
            elif hasattr(member, "shape"):
                self.nodes[place] = node = self._dataset(member)
                node.paths.append(place)
                self.nodes[path].members[key] = node
            elif hasattr(member, "keys") and len(above) < DEEPEST and not (hasattr(member, "id") and member in above):
                self._walk(member, place, [*above, group])

    def _dataset(self, dataset: Any) -> Node:
        key = dataset if hasattr(dataset, "id") else dataset.path
        if key not in self._datasets:
            node = Node(dataset, [], _attributes(dataset), dataset.shape or (), dataset.dtype.kind)
            self._datasets[key] = node
            if dataset.shape is None:  # HDF5's empty dataset
                node.kind = ""
            elif hasattr(dataset, "id"):
                _describe_hdf5(node, dataset)
            else:
                _describe_zarr(node, dataset)
        return self._datasets[key]


def _describe_hdf5(node: Node, dataset: Any) -> None:
    if "DIMENSION_LIST" in dataset.attrs or "DIMENSION_LABELS" in dataset.attrs:
        for place, dimension in enumerate(dataset.dims):
            node.dimensions[place] = dimension.label
            for handle in dimension.values()[:1]:
                scale = Node(handle, [handle.name or ""], _attributes(handle), handle.shape or (), handle.dtype.kind)
                node.dimensions[place] = scale.name if is_bare_dimension(scale) else scale
    # What was never written holds the fill value. Only one that no count could be is a mark.
    if node.is_numeric and (dataset.is_virtual or node.kind == "f"):
        fill = dataset.fillvalue
        if fill < 0 or float(fill) >= (1e30 if node.kind == "f" else np.iinfo(dataset.dtype).max):
            node.attrs.setdefault("_FillValue", fill)


def is_bare_dimension(node: Node) -> bool:
    """netCDF-4 stores a dimension that has no values as a dataset of zeros."""
    return "not a netCDF variable" in node.text("NAME")


def _describe_zarr(node: Node, array: Any) -> None:
    """Version 2 keeps names and fill marks where xarray puts them."""
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS") or ()
    node.dimensions = {place: str(name) for place, name in enumerate(names) if name}
    if "_ARRAY_DIMENSIONS" in node.attrs and node.is_numeric and array.fill_value:
        node.attrs.setdefault("_FillValue", array.fill_value)
    if node.kind == "f" and node.text("_FillValue"):  # JSON has no NaN, so xarray writes a float's bytes
        node.attrs["_FillValue"] = np.frombuffer(b64decode(node.text("_FillValue")), "<f8")


def _attributes(owner: Any) -> dict[str, Any]:
    """With text as a string, or a list of several."""
    attrs = {}
    for name in owner.attrs:
        with suppress(OSError, TypeError):  # of a type that NumPy lacks, and so of no use here
            values = np.ravel(np.asarray(owner.attrs[name], object))[:LONGEST_ATTRIBUTE].tolist()
            values = [as_text(value) if isinstance(value, bytes) else value for value in values]
            if all(isinstance(value, (str, int, float, np.number)) for value in values):
                attrs[str(name)] = values[0] if len(values) == 1 else values
    return attrs


def as_text(value: Any) -> str:
    return decode(value) if isinstance(value, bytes) else str(value)


def _files_behind(dataset: Any, name: str, depth: int) -> list[str]:
    own = os.path.abspath(dataset.file.filename)
    files = [own, *(os.path.abspath(file) for file, _, _ in dataset.external or ())]
    parts = {(part.file_name, part.dset_name) for part in dataset.virtual_sources()} if dataset.is_virtual else set()
    for stated, inner in sorted(parts) if depth else ():
        if "%b" in stated + inner:  # numbered parts, of which the dataset has as many as exist
            continue
        stated, inner = stated.replace("%%", "%"), inner.replace("%%", "%")
        path = own if stated == "." else _located(stated, os.path.dirname(own))
        if path is None or not h5py.is_hdf5(path):
            raise _absent(name, stated)
        with h5py.File(path, "r") as file:
            source = file.get(inner)
            if not isinstance(source, h5py.Dataset):
                raise _absent(name, f"{inner} in {stated}")
            files += _files_behind(source, name, depth - 1)
    return files


def _located(stated: str, folder: str) -> str | None:
    """Where HDF5 looks: at an absolute path, and then beside the file that points there and in the working folder."""
    relative = os.path.basename(stated) if os.path.isabs(stated) else stated
    places = [os.path.join(folder, stated), os.path.join(folder, relative), relative]
    return next((os.path.abspath(place) for place in places if os.path.isfile(place)), None)


def _absent(name: str, target: str) -> DataError:
    return DataError(f"{name} takes its values from {target}, which is missing or unreadable. Put it back")

"""A tree of named arrays: the form of fitted state and of results.

It mirrors `xarray.DataTree`, which takes longer to import than a small job takes to run.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from spectra.core.arrays import Array, texts
from spectra.core.axis import Axis

if TYPE_CHECKING:
    import xarray as xr

# HDF5 and DataTree read a slash as a path, so a column such as "Rb/Sr" is stored with this look-alike.
STORED_SLASH = "\N{DIVISION SLASH}"


class Variable(NamedTuple):
    dims: tuple[str, ...]
    values: Array
    attrs: dict[str, Any]


class Group:
    def __init__(self, **attrs: Any) -> None:
        self.attrs = {name: value for name, value in attrs.items() if value is not None}
        self.variables: dict[str, Variable] = {}
        self.children: dict[str, Group] = {}
        self.labels: list[str] = []  # variables that are coordinates, beside those named as a dimension

    def __getitem__(self, name: str) -> Array:
        return self.variables[name].values

    def __contains__(self, name: str) -> bool:
        return name in self.variables

    def add(self, name: str, dims: str, values: Any, **attrs: Any) -> Self:
        """Store `values` over the space-separated `dims`."""
        array = np.asarray(values)
        array = array.astype(object) if array.dtype.kind == "U" else array
        self.variables[name] = Variable(tuple(dims.split()), array, attrs)
        return self

    def add_all(self, dims: str, **variables: Any) -> Self:
        for name, values in variables.items():
            self.add(name, dims, values)
        return self

    def add_label(self, name: str, dims: str, values: Any) -> Self:
        self.labels.append(name)
        return self.add(name, dims, values)

    def add_numbering(self, dim: str, count: int) -> Self:
        return self.add(dim, dim, np.arange(1, count + 1))

    def add_coords(self, coords: Mapping[str, Array], *, as_labels: bool = False) -> Self:
        for name, values in coords.items():
            add = self.add_label if as_labels and name != "sample" and values.ndim == 1 else self.add
            add(name, "sample" if values.ndim == 1 else "sample knot", values)  # a short curve, such as a warp
        return self

    def add_axis(self, axis: Axis) -> Self:
        self.attrs["axis"] = axis.name
        self.add(axis.name, axis.name, axis.values, units=axis.units)
        for name, values in axis.coords.items():
            self.add_label(name, axis.name, values)
        return self

    @property
    def axis(self) -> Axis:
        name = self.attrs["axis"]
        coords = {label: self[label] for label in self.labels if self.variables[label].dims == (name,)}
        return Axis(name, self[name], self.variables[name].attrs["units"], coords)

    def over(self, dim: str) -> dict[str, Array]:
        """The variables that have just this dimension."""
        return {name: variable.values for name, variable in self.variables.items() if variable.dims == (dim,)}

    def update(self, other: "Group") -> Self:
        self.attrs |= other.attrs
        self.variables |= other.variables
        self.children |= other.children
        self.labels += [label for label in other.labels if label not in self.labels]
        return self

    def to_dataset(self) -> "xr.Dataset":
        import xarray as xr

        variables = {name.replace("/", STORED_SLASH): tuple(entry) for name, entry in self.variables.items()}
        labels = [label.replace("/", STORED_SLASH) for label in self.labels]
        return xr.Dataset(variables, attrs=self.attrs).set_coords(labels)

    def to_tree(self) -> "xr.DataTree":
        import xarray as xr

        return xr.DataTree(self.to_dataset(), {name: child.to_tree() for name, child in self.children.items()})

    @classmethod
    def from_tree(cls, tree: "xr.DataTree") -> Self:
        dataset = tree.to_dataset(inherit=False)
        group = cls(**{str(name): value for name, value in dataset.attrs.items()})
        for key, variable in dataset.variables.items():
            name = str(key).replace(STORED_SLASH, "/")
            values = texts(variable.values) if variable.dtype.kind == "T" else variable.values
            group.add(name, " ".join(map(str, variable.dims)), values, **variable.attrs)
            if key in dataset.coords and key not in dataset.dims:
                group.labels.append(name)
        group.children = {name: cls.from_tree(child) for name, child in tree.children.items()}
        return group

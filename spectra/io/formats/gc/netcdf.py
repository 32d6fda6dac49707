"""The classic netCDF container, read by SciPy."""

from collections.abc import Collection
from io import BytesIO
from typing import Any, NamedTuple

from spectra.core.arrays import Array
from spectra.io.damage import as_damage, damaged

# SciPy checks little, so a bad header fails wherever it is first used.
SCIPY_FAULTS = (ValueError, TypeError, LookupError, OverflowError, AttributeError, SyntaxError)


class Variable(NamedTuple):
    data: Array
    attrs: dict[str, Any]


class NetCDF(NamedTuple):
    variables: dict[str, Variable]
    attrs: dict[str, Any]


class _Rationed(BytesIO):
    """Hands out no more bytes in all than the file has, whatever sizes and offsets its header claims."""

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self.left = len(data)

    def read(self, size: int | None = -1, /) -> bytes:
        if size is None or not 0 <= size <= self.left:
            raise damaged("its header describes more data than it holds")
        self.left -= size
        return super().read(size)


def read_classic(data: bytes, attributes: Collection[str]) -> NetCDF:
    """Every variable. SciPy gives attributes by name only, so the wanted ones are listed."""
    from scipy.io import netcdf_file

    def attrs(owner: object) -> dict[str, Any]:
        return {name: getattr(owner, name) for name in attributes if hasattr(owner, name)}

    with as_damage("netCDF header", *SCIPY_FAULTS):
        file = netcdf_file(_Rationed(data), mmap=False)
    with file:
        return NetCDF({name: Variable(one.data, attrs(one)) for name, one in file.variables.items()}, attrs(file))

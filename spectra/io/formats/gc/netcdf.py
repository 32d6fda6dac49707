"""The classic netCDF container. SciPy reads it too, but importing that takes longer than reading 1,000 runs."""

from math import prod
from struct import Struct
from typing import Any, NamedTuple

import numpy as np

from spectra.core.arrays import Array

TYPES = {code: np.dtype(name) for code, name in enumerate(["i1", "S1", ">i2", ">i4", ">f4", ">f8"], 1)}
TEXT = 2
ONE, TWO, LONG = Struct(">I"), Struct(">2I"), Struct(">Q")


class Variable(NamedTuple):
    data: Array
    attrs: dict[bytes, Any]


class NetCDF:
    """Attributes and variables by name. Text attributes are bytes, and all arrays are views of the file."""

    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 4
        [records] = self._next(ONE)
        lengths = list({self._name(): self._next(ONE)[0] for _ in self._entries()}.values())
        self.attrs = self._attributes()
        headers = {}
        for _ in self._entries():
            name = self._name()
            shape = [lengths[self._next(ONE)[0]] for _ in range(self._next(ONE)[0])]
            attrs, (code, _) = self._attributes(), self._next(TWO)
            headers[name] = shape, TYPES[code], attrs, self._next(ONE if data[3] == 1 else LONG)[0]
        # Variables along the unlimited dimension, whose length is given as 0, take turns: padded, unless alone.
        turns = [prod(shape[1:]) * kind.itemsize for shape, kind, _, _ in headers.values() if shape[:1] == [0]]
        stride = sum(map(_padded, turns)) if len(turns) > 1 else sum(turns)
        self.variables: dict[bytes, Variable] = {}
        for name, (shape, kind, attrs, start) in headers.items():
            if shape[:1] == [0]:
                rows = np.ndarray(
                    (records, prod(shape[1:])), kind, data, start * (records > 0), (stride, kind.itemsize)
                )
                self.variables[name] = Variable(rows.reshape(records, *shape[1:]), attrs)
            else:
                self.variables[name] = Variable(np.ndarray(shape, kind, data, start), attrs)

    def _next(self, fields: Struct) -> tuple[int, ...]:
        self._at += fields.size
        return fields.unpack_from(self._data, self._at - fields.size)

    def _entries(self) -> range:
        return range(self._next(TWO)[1])

    def _bytes(self, size: int) -> bytes:
        start, self._at = self._at, self._at + _padded(size)
        return self._data[start : start + size]

    def _name(self) -> bytes:
        return self._bytes(self._next(ONE)[0])

    def _attributes(self) -> dict[bytes, Any]:
        attrs = {}
        for _ in self._entries():
            name, (code, count) = self._name(), self._next(TWO)
            value = self._bytes(count * TYPES[code].itemsize)
            attrs[name] = value if code == TEXT else np.frombuffer(value, TYPES[code])
        return attrs


def _padded(size: int) -> int:
    return size + -size % 4

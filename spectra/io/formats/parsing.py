"""Binary fields, XML and rows of cells, with damage to them reported as such."""

import re
import struct
from typing import Any
from xml.etree import ElementTree

import numpy as np
import numpy.typing as npt

from spectra.core.arrays import Array
from spectra.io.damage import as_damage, damaged
from spectra.io.text import Header, decode


def fields_at(form: str, data: bytes, at: int = 0) -> tuple[Any, ...]:
    if not 0 <= at <= len(data) - struct.calcsize(form):
        raise damaged("it ends within a header")
    return struct.unpack_from(form, data, at)


def array_from(kind: npt.DTypeLike, data: bytes, at: int = 0) -> Array:
    """The values from `at` to the end."""
    if at > len(data) or (len(data) - at) % np.dtype(kind).itemsize:
        raise damaged("it stops in the middle of a value")
    return np.frombuffer(data, kind, offset=at)


def xml_root(data: bytes) -> ElementTree.Element:
    """Parsed as text, since a declared encoding is often no longer the file's."""
    text = decode(data).lstrip()
    with as_damage("XML", ElementTree.ParseError):
        return ElementTree.fromstring(text)


def fields_in(element: ElementTree.Element | None) -> Header:
    children = () if element is None else element
    return Header.of((child.tag.encode(), (child.text or "").strip().encode()) for child in children)


def column_of(rows: list[list[str]], place: int) -> list[str]:
    if any(len(row) <= place for row in rows):
        raise damaged("a row of its table lacks cells")
    return [row[place] for row in rows]


def place_of(heading: list[str], title: str) -> int | None:
    """The first column whose whole title fits the pattern, in any letter case."""
    return next((place for place, cell in enumerate(heading) if re.fullmatch(title, cell, re.I)), None)

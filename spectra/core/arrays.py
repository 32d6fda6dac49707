"""Plain arrays, and the text that labels samples and variables."""

from collections.abc import Mapping
from typing import Any
from unicodedata import normalize

import numpy as np
import numpy.typing as npt

from spectra.core.errors import UsageError, suggestion

Array = npt.NDArray[Any]
Selection = Array | slice
EVERYTHING = slice(None)


def texts(values: Any) -> Array:
    """An array of Python strings, the one form that text takes."""
    return np.array([str(value) for value in values], object)


def legible(name: str) -> str:
    """With the bytes of a file name that are not UTF-8 spelt out, since no output could hold them."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def as_text(values: Array) -> Array:
    """A column as the user would type it, with "" where it is empty."""
    if values.dtype.kind == "f":
        return texts("" if np.isnan(value) else f"{value:.15g}" for value in values)
    return values if values.dtype == object else texts(values)


def folded(name: object) -> str:
    """The form in which names are compared: letter case, outer spaces and the way accents are stored do not count."""
    return normalize("NFKC", str(name)).strip().casefold()


def column(coords: Mapping[str, Array], name: str) -> Array:
    """A per-sample column by name. "sample" gives the names as the files had them, repeats included."""
    if name == "sample" and "given_name" in coords:
        return coords["given_name"]
    for key in (name, *(key for key in coords if folded(key) == folded(name))):
        if key in coords:
            return coords[key]
    raise UsageError(f"There is no column '{name}' in the data or the sample sheet. {suggestion(name, coords)}")

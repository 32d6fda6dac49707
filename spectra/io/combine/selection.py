"""Choosing samples by name or by the values of their labels."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

import numpy as np

from spectra.core.arrays import Array, as_text, column, folded
from spectra.io.options import Choice


def select(coords: Mapping[str, Array], choice: Choice) -> Array:
    """The samples that match any of some names or globs, or all of some column values."""
    if isinstance(choice, dict):
        return np.all([_matching(column(coords, name), wanted) for name, wanted in choice.items()], axis=0)
    patterns = [choice] if isinstance(choice, str) else choice
    paths = [pattern for pattern in patterns if re.search(r"/|\.[A-Za-z]", pattern)]
    tried = {"sample": patterns, "given_name": patterns, "file": paths}
    return np.any([_matching(coords[key], wanted) for key, wanted in tried.items() if key in coords], axis=0)


def _matching(values: Array, wanted: str | list[str]) -> Array:
    patterns = [folded(pattern) for pattern in ([wanted] if isinstance(wanted, str) else wanted)]
    exact, globs = set(patterns), [pattern for pattern in patterns if set(pattern) & set("*?[")]
    cells = as_text(values)
    hits = {
        cell: folded(cell) in exact or any(fnmatchcase(folded(cell), glob) for glob in globs) for cell in set(cells)
    }
    return np.array([hits[cell] for cell in cells], bool)

"""Choosing samples by name or by the values of their labels."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

import numpy as np

from spectra.core.arrays import Array, as_text, column, folded
from spectra.core.errors import UsageError, listing, suggestion
from spectra.io.options import Choice


def select(coords: Mapping[str, Array], choice: Choice) -> Array:
    """The samples that match any of some names or globs, or all of some column values.

    A name or value that matches nothing is a slip of the pen, and is refused. A glob may match nothing.
    """
    if isinstance(choice, dict):
        return np.all([_any_of(wanted, column(coords, name)) for name, wanted in choice.items()], axis=0)
    return _any_of(
        choice, *(coords[key] for key in ("sample", "given_name") if key in coords), files=coords.get("file")
    )


def _any_of(wanted: str | list[str], *columns: Array, files: Array | None = None) -> Array:
    patterns = [wanted] if isinstance(wanted, str) else wanted
    paths = [pattern for pattern in patterns if re.search(r"/|\.[A-Za-z]", pattern)]
    tried = [(as_text(values), patterns) for values in columns]
    tried += [(files, paths)] if files is not None and paths else []
    known = {folded(cell) for cells, _ in tried for cell in set(cells)}
    if unknown := [pattern for pattern in patterns if not _is_glob(pattern) and folded(pattern) not in known]:
        choices = dict.fromkeys(tried[0][0])
        raise UsageError(f"'{listing(unknown)}' matches no sample. {suggestion(unknown[0], choices)}")
    return np.any([_matching(cells, some) for cells, some in tried], axis=0)


def _is_glob(pattern: str) -> bool:
    return bool(set(pattern) & set("*?["))


def _matching(cells: Array, patterns: list[str]) -> Array:
    exact = set(map(folded, patterns))
    globs = list(filter(_is_glob, exact))
    hits = {
        cell: folded(cell) in exact or any(fnmatchcase(folded(cell), glob) for glob in globs) for cell in set(cells)
    }
    return np.array([hits[cell] for cell in cells], bool)

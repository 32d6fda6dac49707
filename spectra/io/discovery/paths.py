"""From the paths that a user gives to the sources in them: files, Agilent .D folders and Zarr stores."""

import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from spectra.core.errors import DataError

ZARR_MARKS = {"zarr.json", ".zgroup", ".zarray"}
EXPORT_MARK = "spectra-summary.txt"  # lists the CSV files that `spectra export` wrote beside it
HIDDEN = (".", "~$", "__MACOSX", "Thumbs.db", "desktop.ini")


def find_sources(inputs: Sequence[str]) -> tuple[list[str], int]:
    """Absolute paths in sorted order, and the number of hidden and lock files passed over."""
    found: dict[str, None] = {}
    hidden: list[str] = []
    for given in map(os.path.expanduser, inputs):
        matches = [given] if os.path.lexists(given) else glob.glob(given, recursive=True)
        if not matches:
            raise DataError(f"{given}: there is no such file or folder. Check the path.")
        for match in map(os.path.abspath, matches):
            found |= dict.fromkeys(_walk(match, hidden, set()) if os.path.isdir(match) else [match])
    return sorted(found, key=lambda path: path.split(os.sep)), len(hidden)


def is_agilent_run(path: str) -> bool:
    return path[-2:].lower() == ".d"


def _walk(folder: str, hidden: list[str], visited: set[str]) -> Iterator[str]:
    if (real := os.path.realpath(folder)) in visited:  # a link back into the tree
        return
    visited.add(real)
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise DataError(f"{folder}: it cannot be listed ({error.strerror}). Check its permissions.") from None
    names = {entry.name for entry in entries}
    if is_agilent_run(folder) or names & ZARR_MARKS:
        yield folder
        return
    ours = Path(folder, EXPORT_MARK).read_text("utf-8", "replace").splitlines() if EXPORT_MARK in names else []
    for entry in entries:
        if entry.name.startswith(HIDDEN) or entry.name in ours:
            hidden.append(entry.path)
        elif entry.is_dir() and is_agilent_run(entry.name) and not entry.is_symlink():
            yield entry.path
        elif entry.is_dir():
            yield from _walk(entry.path, hidden, visited)
        elif entry.is_file() or entry.is_symlink():
            yield entry.path

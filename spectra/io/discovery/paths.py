"""From the paths that a user gives to the sources in them: files, Agilent .D folders and Zarr stores."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from spectra.core.errors import DataError
from spectra.io.formats.xrf.lispix import partner
from spectra.io.formats.xrf.result_tables import ITRAX

ZARR_MARKS = {"zarr.json", ".zgroup", ".zarray"}
EXPORT_MARK = "spectra-summary.txt"  # lists the CSV files that `spectra export` wrote beside it
HIDDEN = (".", "~$", "__MACOSX", "Thumbs.db", "desktop.ini")
ITRAX_TABLES = ("results.txt", "result.txt")  # fitted afterwards, and during the scan
ITRAX_OTHERS = ("xrf data", "sumspectra.spe", "document.txt")


@dataclass
class Listing:
    """What one file, folder or pattern holds. Paths are absolute."""

    paths: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)  # with lock files and our own exports
    superseded: list[str] = field(default_factory=list)  # what an Itrax scan holds beside its results
    named: bool = False  # it is itself the one source


def find_sources(inputs: Sequence[str]) -> tuple[list[str], int]:
    """Absolute paths in sorted order, and the number of hidden and lock files passed over."""
    listings = list(map(list_input, inputs))
    return in_order(listings), sum(len(listing.hidden) for listing in listings)


def in_order(listings: Iterable[Listing]) -> list[str]:
    return sorted({path for listing in listings for path in listing.paths}, key=lambda path: path.split(os.sep))


def list_input(given: str) -> Listing:
    given = os.path.expanduser(given)
    matches = [given] if os.path.lexists(given) else glob.glob(given, recursive=True)
    if not matches:
        raise DataError(f"{given}: there is no such file or folder. Check the path.")
    listing = Listing()
    for match in map(os.path.abspath, matches):
        listing.paths += _walk(match, listing, set()) if os.path.isdir(match) else [match]
    listing.paths = list(dict.fromkeys(map(_by_its_header, listing.paths)))
    listing.named = listing.paths == [_by_its_header(os.path.abspath(given))]
    return listing


def _by_its_header(path: str) -> str:
    """A bare array is read through the header beside it."""
    return (path[-4:].lower() == ".raw" and partner(path, ".rpl")) or path


def is_agilent_run(path: str) -> bool:
    return path[-2:].lower() == ".d"


def _walk(folder: str, listing: Listing, visited: set[str]) -> Iterator[str]:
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
    superseded = _superseded_in_itrax_scan(folder, names)
    for entry in entries:
        if entry.name.startswith(HIDDEN) or entry.name in ours:
            listing.hidden.append(entry.path)
        elif entry.name in superseded:
            listing.superseded.append(entry.path)
        elif entry.is_dir() and is_agilent_run(entry.name) and not entry.is_symlink():
            yield entry.path
        elif entry.is_dir():
            yield from _walk(entry.path, listing, visited)
        elif entry.is_file() or entry.is_symlink():
            yield entry.path


def _superseded_in_itrax_scan(folder: str, names: set[str]) -> set[str]:
    """A scan holds its steps up to four times over. The latest table of results stands for them."""
    spelt = {name.lower(): name for name in names}
    for table in ITRAX_TABLES:
        if table in spelt and _is_itrax_table(os.path.join(folder, spelt[table])):
            return {spelt[name] for name in (*ITRAX_TABLES, *ITRAX_OTHERS) if name in spelt and name != table}
    return set()


def _is_itrax_table(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:  # an unreadable one is reported when it is read
        return bool(ITRAX.matches(file.read(4096).lower()))
    return False

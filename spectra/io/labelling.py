"""Names and per-sample coordinates, from the sources and from a sample sheet."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np

from spectra.core.block import Array, as_text, column, folded, texts
from spectra.core.errors import DataError, counted, listing
from spectra.io.columns import naming_rank
from spectra.io.grid import Grid
from spectra.io.options import Choice, Input
from spectra.io.packing import SIGNATURES, SUFFIXES, unpack
from spectra.io.signals import Pick
from spectra.io.stored_array import StoredArray
from spectra.io.table import coordinate, unique_names
from spectra.io.text import as_utf8
from spectra.io.workbook import read_workbook

RESERVED = ("sample", "file", "checksum", "energy", "time", "channel", "variable", "component", "error", "gross")


def source_coords(picks: Sequence[Pick], sizes: Array) -> dict[str, Array]:
    places = [source.path.rpartition(os.sep) for source, _ in picks]
    folders = {folder for folder, _, _ in places}
    root = (
        len(os.path.commonpath([folder + os.sep for folder in folders]).rstrip(os.sep)) + 1
        if _one_drive(folders)
        else 0
    )
    files = [source.path[root:].replace(os.sep, "/") for source, _ in picks]
    keys = dict.fromkeys(key for _, record in picks for key in record.meta)
    coords = {key: _joined([record.meta.get(key) for _, record in picks], sizes) for key in keys if key != "sample"}
    if all(record.converted for _, record in picks):
        names = _joined([record.meta["sample"] for _, record in picks], sizes)
        return coords | {"sample": names if len(picks) == 1 else unique_names(as_text(names))}
    coords = {f"{key}_" if key in RESERVED or key == "folder" else key: values for key, values in coords.items()}
    folder_names = {folder: os.path.basename(folder) for folder in folders}
    given = _given_names(picks, [name for _, _, name in places], sizes)
    names = _unique(given, files, sizes)
    return (
        {"sample": names}
        | ({"given_name": given} if names is not given else {})
        | {"file": _joined(files, sizes), "folder": _joined([folder_names[folder] for folder, _, _ in places], sizes)}
        | coords
        | {"checksum": _joined([source.checksum for source, _ in picks], sizes)}
    )


def _one_drive(folders: set[str]) -> bool:
    return len({os.path.splitdrive(folder)[0] for folder in folders}) == 1


def _joined(entries: list[Any], sizes: Array) -> Array:
    """One array from a value or an array for each record. Text outranks numbers, and None is unknown."""
    kinds = set(map(type, entries))
    if np.ndarray not in kinds:
        if str in kinds and len(kinds) > 1:
            entries = ["" if entry is None else str(entry) for entry in entries]
        values = np.array(entries, object if str in kinds else float)
        return np.broadcast_to(values, sizes[0]) if len(sizes) == 1 else np.repeat(values, sizes)
    parts = [
        entry if isinstance(entry, np.ndarray) else np.full(size, np.nan if entry is None else entry)
        for entry, size in zip(entries, sizes, strict=True)
    ]
    is_text = str in kinds or any(part.dtype == object for part in parts)
    return np.concatenate([as_text(part) for part in parts] if is_text else parts)


def _stem(name: str) -> str:
    name = name.rpartition(".")[0] if name.lower().endswith(SUFFIXES) else name
    return name.rpartition(".")[0] or name


def _given_names(picks: Sequence[Pick], files: list[str], sizes: Array) -> Array:
    """The names in the files, or else the stem; unnamed rows are numbered, in text files from 1."""
    names: list[Any] = []
    for (_, record), file, size in zip(picks, files, sizes.tolist(), strict=True):
        own = record.meta.get("sample")
        if isinstance(own, np.ndarray):
            names += own.tolist() if own.all() else [name or f"row {row}" for row, name in enumerate(own.tolist(), 1)]
        elif own or size == 1:
            names.append(own or _stem(file))
        else:
            stem, first = _stem(file), int(not isinstance(record.values, StoredArray))
            if len(picks) == 1:
                return texts(range(1, size + 1)) if first else np.arange(size)
            names += [f"{stem}:{row}" for row in range(first, first + size)]
    return np.fromiter(names, object, len(names))


def _unique(given: Array, files: list[str], sizes: Array) -> Array:
    """Tell repeated names apart by their folders, and then by a number."""
    if given.dtype != object or len(set(given.tolist())) == len(given):
        return given
    folders = np.repeat(texts(file.rpartition("/")[0] for file in files), sizes)
    homes = Counter(name for name, _ in set(zip(given, folders, strict=True)))
    return unique_names(
        [f"{home}/{name}" if homes[name] > 1 and home else name for name, home in zip(given, folders, strict=True)]
    )


def read_sheet(path: str, options: Input) -> Grid:
    try:
        data = Path(path).read_bytes()
        data = unpack(data) if data.startswith(SIGNATURES) else data
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return read_workbook(data, options, as_typed=True)
        return Grid.of_text(as_utf8(data), options, as_typed=True)
    except OSError as error:
        raise DataError(
            f"{path}: the sample sheet cannot be read ({error.strerror or error}). Check the path."
        ) from None
    except DataError as error:
        raise DataError(f"{path}: the sample sheet cannot be read: {error}.") from None


def join_sheet(coords: Mapping[str, Array], sheet: Grid, path: str) -> tuple[dict[str, Array], Array, Array]:
    """Add the sheet's columns. Also return each sample's row in it (or -1), and the sheet's names."""
    aliases = [
        texts(map(folded, coords[key])) for key in ("sample", "given_name", "file", "sample_name") if key in coords
    ]
    aliases.append(texts(folded(file).rpartition("/")[2] for file in coords["file"]))
    exact = {name for names in aliases for name in names} - {""}
    # Excel turns 007 into 7. A column of other numbers could match those by chance, so its title must announce names.
    aliases.append(
        texts(name.lstrip("0") if name.isdigit() and name.lstrip("0") not in exact else "" for name in aliases[0])
    )
    known = exact.union(aliases[-1]) - {""}

    def keys(place: int) -> list[str]:
        names = map(folded, sheet.text(place))
        return [name if name in exact else name.rpartition("\\")[2] for name in names]  # of a Windows path, the file

    def fit(place: int) -> tuple[int, bool]:
        titled = naming_rank(sheet.header[place]) is not None
        return len((known if titled else exact).intersection(keys(place))), titled

    key = max(range(len(sheet.header)), key=fit)
    if not fit(key)[0]:
        raise DataError(
            f"{path}: no column holds the samples' names, such as {listing(coords['sample'], 3)}. Add a column of them."
        )
    cells = list(zip(*map(sheet.text, range(len(sheet.header))), strict=True))
    rows: dict[str, int] = {}
    for row, name in enumerate(keys(key)):
        if name in known and cells[rows.setdefault(name, row)] != cells[row]:
            raise DataError(f"{path}: '{sheet.text(key)[row]}' has two rows that differ. Keep one of them.")
    matches = np.array(
        [next((rows[name] for name in names if name in rows), -1) for names in zip(*aliases, strict=True)]
    )
    joined = dict(coords)
    for place, title in enumerate(unique_names(sheet.header)):
        if title and (place != key or folded(title) not in RESERVED):
            values = coordinate(sheet, place)
            if (matches < 0).any():
                values = np.append(values, "" if values.dtype == object else np.nan)
            joined[f"{title}_" if title in RESERVED else title] = values[matches]
    return joined, matches, sheet.text(key)


def sheet_notes(unlisted: Sequence[object], unused: Sequence[object]) -> list[str]:
    return [
        f"{counted(len(names), what)} {fault}: {listing(names, 12)}."
        for names, what, fault in [
            (unlisted, "sample", "not in the sample sheet"),
            (unused, "sheet row", "without a sample"),
        ]
        if names
    ]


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

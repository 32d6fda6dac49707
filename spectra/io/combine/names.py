"""The names and labels that the files give their samples."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from spectra.core.arrays import Array, as_text, texts
from spectra.io.archives import SUFFIXES
from spectra.io.combine.signals import Signal
from spectra.io.formats.arrays.stored import StoredArray
from spectra.io.tables.measurements import unique_names

RESERVED = ("sample", "file", "checksum", "energy", "time", "channel", "variable", "component", "error", "gross")


def source_coords(signals: Sequence[Signal], sizes: Array) -> dict[str, Array]:
    places = [source.path.rpartition(os.sep) for source, _ in signals]
    folders = {folder for folder, _, _ in places}
    root = (
        len(os.path.commonpath([folder + os.sep for folder in folders]).rstrip(os.sep)) + 1
        if _one_drive(folders)
        else 0
    )
    files = [source.path[root:].replace(os.sep, "/") for source, _ in signals]
    keys = dict.fromkeys(key for _, record in signals for key in record.meta)
    coords = {key: _joined([record.meta.get(key) for _, record in signals], sizes) for key in keys if key != "sample"}
    if all(record.converted for _, record in signals):
        names = _joined([record.meta["sample"] for _, record in signals], sizes)
        return coords | {"sample": names if len(signals) == 1 else unique_names(as_text(names))}
    coords = {f"{key}_" if key in RESERVED or key == "folder" else key: values for key, values in coords.items()}
    folder_names = {folder: os.path.basename(folder) for folder in folders}
    given = _given_names(signals, [name for _, _, name in places], sizes)
    names = _unique(given, files, sizes)
    return (
        {"sample": names}
        | ({"given_name": given} if names is not given else {})
        | {"file": _joined(files, sizes), "folder": _joined([folder_names[folder] for folder, _, _ in places], sizes)}
        | coords
        | {"checksum": _joined([source.checksum for source, _ in signals], sizes)}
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


def _given_names(signals: Sequence[Signal], files: list[str], sizes: Array) -> Array:
    """The names in the files, or else the stem; unnamed rows are numbered, in text files from 1."""
    names: list[Any] = []
    for (_, record), file, size in zip(signals, files, sizes.tolist(), strict=True):
        own = record.meta.get("sample")
        if isinstance(own, np.ndarray):
            names += own.tolist() if own.all() else [name or f"row {row}" for row, name in enumerate(own.tolist(), 1)]
        elif own or size == 1:
            names.append(own or _stem(file))
        else:
            stem, first = _stem(file), int(not isinstance(record.values, StoredArray))
            if len(signals) == 1:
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

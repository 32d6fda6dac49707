"""The names and labels that the files give their samples."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from spectra.core.arrays import EVERYTHING, Array, Selection, as_text, legible, texts
from spectra.io.archives import SUFFIXES
from spectra.io.combine.signals import Signal
from spectra.io.record import OnDisk
from spectra.io.tables.measurements import unique_names

AXES = ("energy", "time", "channel", "variable", "component")
RESERVED = (*AXES, "sample", "file", "checksum", "error", "gross", "given_name")
MANY = 2**16  # rows, from which labels that follow from the file alone are derived


def selected(rows: pd.Index, selection: Selection = EVERYTHING) -> pd.Index:
    """Always a new index, since a range keeps its numbers for good once it has been asked for them."""
    return rows[:][selection] if isinstance(selection, slice) or selection.dtype == bool else rows.take(selection)


@dataclass(frozen=True, eq=False)
class Derived:
    """A label of very many samples, which is worked out from their row numbers when it is needed."""

    function: Callable[[Array], Array]
    rows: pd.Index

    def __getitem__(self, selection: Selection) -> Derived:
        return Derived(self.function, selected(self.rows, selection))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return self.function(selected(self.rows).to_numpy())


def source_coords(signals: Sequence[Signal], sizes: Array) -> dict[str, Array]:
    paths = [legible(source.path) for source, _ in signals]
    places = [path.rpartition(os.sep) for path in paths]
    folders = {folder for folder, _, _ in places}
    on_one_drive = len({os.path.splitdrive(folder)[0] for folder in folders}) == 1
    root = len(os.path.commonpath([folder + os.sep for folder in folders]).rstrip(os.sep)) + 1 if on_one_drive else 0
    files = [path[root:].replace(os.sep, "/") for path in paths]
    keys = dict.fromkeys(key for _, record in signals for key in record.meta)
    coords = {key: _joined([record.meta.get(key) for _, record in signals], sizes) for key in keys if key != "sample"}
    if all(record.converted for _, record in signals):
        names = _joined([record.meta["sample"] for _, record in signals], sizes)
        return coords | {"sample": names if len(signals) == 1 else unique_names(as_text(names))}
    coords = {f"{key}_" if key in RESERVED or key == "folder" else key: values for key, values in coords.items()}
    folder_names = {folder: os.path.basename(folder) for folder in folders}
    are_arrays = all(isinstance(record.values, OnDisk) and "sample" not in record.meta for _, record in signals)
    if are_arrays and min(sizes) > 1:
        stems = _unique(texts(_stem(name) for _, _, name in places), files, np.ones(len(files), int))
        names = given = _derived(partial(_numbered, stems, np.cumsum(sizes)), sizes)
    else:
        given = _given_names(signals, [name for _, _, name in places], sizes)
        names = _unique(given, files, sizes)
    return (
        {"sample": names}
        | ({"given_name": given} if names is not given else {})
        | {"file": _joined(files, sizes), "folder": _joined([folder_names[folder] for folder, _, _ in places], sizes)}
        | coords
        | {"checksum": _joined([source.checksum for source, _ in signals], sizes)}
    )


def _joined(entries: list[Any], sizes: Array) -> Array:
    """One array from a value or an array for each record. Text outranks numbers, and None is unknown."""
    kinds = set(map(type, entries))
    if np.ndarray not in kinds:
        if str in kinds and len(kinds) > 1:
            entries = ["" if entry is None else str(entry) for entry in entries]
        values = np.array(entries, object if str in kinds else float)
        return _derived(partial(_of_record, values, np.cumsum(sizes)), sizes)
    parts = [
        entry if isinstance(entry, np.ndarray) else np.full(size, np.nan if entry is None else entry)
        for entry, size in zip(entries, sizes, strict=True)
    ]
    is_text = str in kinds or any(part.dtype == object for part in parts)
    return np.concatenate([as_text(part) for part in parts] if is_text else parts)


def _derived(function: Callable[[Array], Array], sizes: Array) -> Any:
    label = Derived(function, pd.RangeIndex(sizes.sum()))
    return label if sizes.sum() > max(MANY, 8 * len(sizes)) else np.asarray(label)


def _of_record(values: Array, ends: Array, rows: Array) -> Array:
    return values[np.searchsorted(ends, rows, "right")]


def _numbered(stems: Array, ends: Array, rows: Array) -> Array:
    if len(stems) == 1:
        return rows
    own = rows - _of_record(np.append(0, ends), ends, rows)
    return texts(map("{}:{}".format, _of_record(stems, ends, rows), own.tolist(), strict=True))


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
            stem, first = _stem(file), int(not isinstance(record.values, OnDisk))
            if len(signals) == 1:
                return texts(range(first, first + size))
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

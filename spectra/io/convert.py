"""Writing one labelled array, a part at a time, so that `spectra.read` reads it back."""

import csv
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from spectra.core.arrays import Array, as_text
from spectra.core.chunk import Chunk
from spectra.core.engine import slabs
from spectra.core.labelled import REFERENCE, along, axis_of, flag_variables, flags_of, label_variables, unpacked
from spectra.io.formats.delimited import OWN_HEADING
from spectra.io.results import CONVERTED, FORMAT_VERSION, write_tree


def inert(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def spelt(values: Array) -> list[Any]:
    """A column for a CSV writer: numbers in full, gaps empty, text inert."""
    if values.dtype.kind in "fiu":
        return ["" if value != value else value for value in values.tolist()]
    return [inert(text) for text in as_text(values)]


def write_hdf5(path: Path, data: xr.DataArray, extra: xr.Dataset) -> None:
    whole, dims = unpacked(data), data.dims
    labels = label_variables(data, {name: values for name, values in flags_of(data).items() if name != REFERENCE})
    about = {
        "content": CONVERTED,
        "format_version": FORMAT_VERSION,
        "technique": _technique(whole),
        "units": whole.units,
    }
    group = along(whole.axis, {"values": (dims, whole.values, {"units": whole.units})}, **about)
    cells = {name: (dims, values) for name, values in whole.cells.items() if whole.axis.is_table}
    group = group.assign_coords(labels.set_coords(labels.data_vars).coords).assign_coords(cells)
    write_tree(path, xr.DataTree(group.assign(extra.variables).assign_attrs(extra.attrs)))


def write_csv(path: Path, data: xr.DataArray) -> None:
    first, axis = unpacked(data), axis_of(data)
    flags = {name: values for name, values in first.flags.items() if not values.dtype.names}
    coords = {name: values for name, (_, values, _) in flag_variables(flags, first.coords).items()}
    first = first.having(coords={**first.coords, **coords}, flags={}, cells=first.cells if axis.is_table else {})
    labels = [*(name for name in first.coords if name not in (*OWN_HEADING, "checksum")), "checksum"]
    units = axis.coords.get("unit", [""] * len(axis))
    titles = [f"{name} ({unit})" if unit else name for name, unit in zip(axis.values.tolist(), units, strict=True)]
    if "signal" in axis.coords and not axis.is_table:
        titles = [f"{position} [{signal}]" for position, signal in zip(titles, axis.coords["signal"], strict=True)]
    with_errors = axis.is_table and "error" in first.cells
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        names = [*titles, *(f"{name} error" for name in axis.values if with_errors)]
        writer.writerow([*OWN_HEADING, *map(inert, labels), *(map(inert, names) if axis.is_table else names)])
        about = [axis.units or axis.name, first.units, _technique(first)]
        for _, parts in slabs(*first.arrays().values()):
            chunk = first.with_arrays(dict(zip(first.arrays(), parts, strict=True)))
            columns = [spelt(chunk.coords[name]) for name in ["sample", *labels]]
            for row, (name, *others) in enumerate(zip(*columns, strict=True)):
                cells = spelt(chunk.values[row])
                if "below_detection" in chunk.cells:
                    for place in np.flatnonzero(chunk.cells["below_detection"][row]):
                        cells[place] = f"<{2 * cells[place]}" if cells[place] else "<LOD"
                writer.writerow(
                    [name, *about, *others, *cells, *(spelt(chunk.cells["error"][row]) if with_errors else [])]
                )


def _technique(chunk: Chunk) -> str:
    return "table" if chunk.axis.is_table else chunk.technique

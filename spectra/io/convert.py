"""Writing one labelled array, block by block, so that `spectra.read` reads it back."""

import csv
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from spectra.core.arrays import Array, as_text
from spectra.core.block import Block
from spectra.core.errors import UsageError
from spectra.core.group import Group
from spectra.io.files import replacing
from spectra.io.formats.delimited import OWN_HEADING
from spectra.io.results import CONVERTED, FORMAT_VERSION, new_file, write_group

SUFFIXES = (".h5", ".hdf5", ".nc", ".csv")


def write_array(path: Path, blocks: Iterator[Block], count: int, force: bool, extra: Group | None = None) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise UsageError(f"{path}: name an .h5 or a .csv file to write.")
    if path.suffix.lower() == ".csv":
        _write_csv(path, blocks, force)
    else:
        _write_hdf5(path, blocks, count, force, extra or Group())


def inert(text: str) -> str:
    """Text that a spreadsheet would run as a formula gets the apostrophe that keeps it text."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def spelt(values: Array) -> list[Any]:
    """A column for a CSV writer: numbers in full, gaps empty, text inert."""
    if values.dtype.kind in "fiu":
        return ["" if value != value else value for value in values.tolist()]
    return [inert(text) for text in as_text(values)]


def _write_hdf5(path: Path, blocks: Iterator[Block], count: int, force: bool, extra: Group) -> None:
    first = next(blocks)
    dims = f"sample {first.axis.name}"
    with new_file(path, force) as file:
        values = file.create_dataset("values", (count, len(first.axis)), first.values.dtype)
        start, labels = 0, []
        for block in chain([first], blocks):
            values[start : start + len(block)] = block.values
            start += len(block)
            cells = dict(block.cells) if block.axis.is_table else {}
            labels.append(block.having(values=np.empty((len(block), 0)), cells=cells))
        labelled = Block.stack(labels, count)
        group = Group(content=CONVERTED, format_version=FORMAT_VERSION, technique=_technique(first), units=first.units)
        group.add("values", dims, first.values[:0], units=first.units).add_axis(first.axis)
        group.add_coords(labelled.coords, as_labels=True)
        for name, cell in labelled.cells.items():
            group.add_label(name, dims, cell)
        write_group(file, group.update(extra))


def _write_csv(path: Path, blocks: Iterator[Block], force: bool) -> None:
    first = next(blocks)
    axis = first.axis
    labels = [
        *(name for name, values in first.coords.items() if values.ndim == 1 and name not in (*OWN_HEADING, "checksum")),
        "checksum",
    ]
    units = axis.coords.get("unit", [""] * len(axis))
    titles = [f"{name} ({unit})" if unit else name for name, unit in zip(axis.values.tolist(), units, strict=True)]
    if "signal" in axis.coords and not axis.is_table:
        titles = [f"{position} [{signal}]" for position, signal in zip(titles, axis.coords["signal"], strict=True)]
    with_errors = axis.is_table and "error" in first.cells
    with replacing(path, force) as temporary, temporary.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        names = [*titles, *(f"{name} error" for name in axis.values if with_errors)]
        writer.writerow([*OWN_HEADING, *map(inert, labels), *(map(inert, names) if axis.is_table else names)])
        about = [axis.units or axis.name, first.units, _technique(first)]
        for block in chain([first], blocks):
            columns = [spelt(block.coords[name]) for name in ["sample", *labels]]
            for row, (name, *others) in enumerate(zip(*columns, strict=True)):
                cells = spelt(block.values[row])
                if "below_detection" in block.cells:
                    for place in np.flatnonzero(block.cells["below_detection"][row]):
                        cells[place] = f"<{2 * cells[place]}" if cells[place] else "<LOD"
                writer.writerow(
                    [name, *about, *others, *cells, *(spelt(block.cells["error"][row]) if with_errors else [])]
                )


def _technique(block: Block) -> str:
    return "table" if block.axis.is_table else block.technique

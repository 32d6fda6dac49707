"""The result tables as a workbook, or as CSV files beside a map's images."""

import csv
import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import BytesIO
from math import isfinite
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from spectra.core.arrays import Array, as_text, texts
from spectra.core.engine import slabs
from spectra.core.errors import UsageError
from spectra.io.convert import inert, spelt
from spectra.io.discovery.paths import EXPORT_MARK
from spectra.io.files import replacing, require_writable
from spectra.io.tables.excel import EXPORT_SHEET
from spectra.report.abridging import abridged, opened
from spectra.report.images import image_files, write_tiff
from spectra.report.inputs import spare_inputs
from spectra.report.methods import portable_recipe
from spectra.report.summary import summary_text
from spectra.report.tables import Table, all_tables

CELLS_TOGETHER = 200_000
MOST_SHEET_ROWS, MOST_SHEET_COLUMNS = 1_048_575, 16_384


def export(results: Any, path: str | os.PathLike[str], *, force: bool = False) -> Path:
    """Write the result tables, and a map's images.

    Parameters
    ----------
    results : DataTree or path
    path : path
        A workbook if it ends in .xlsx, and otherwise a folder of CSV files and, for a map, 32-bit TIFF files.
    force : bool, default False
        Replace files that exist.
    """
    tree, path = opened(results), Path(path)
    tables = all_tables(tree)
    summary = f"{summary_text(abridged(tree, to_draw=False))}\n\n{portable_recipe(tree, path.parent)}"
    spare_inputs(tree, path)
    if path.suffix.lower() == ".xlsx":
        _write_workbook(path, {EXPORT_SHEET: {"summary": texts(summary.splitlines())}, **tables}, force)
    elif path.is_file() or path.suffix.lower() in (".csv", ".xls", ".h5", ".tif", ".tiff"):
        raise UsageError(f"{path}: name an .xlsx file, or a folder for the CSV and TIFF files.")
    else:
        writers = {f"{name.replace(' ', '_')}.csv": partial(_write_csv, table) for name, table in tables.items()}
        writers |= {name: partial(write_tiff, *shown) for name, shown in image_files(tree).items()}
        spare_inputs(tree, *(path / name for name in writers))
        for name in writers:
            require_writable(path / name, force)
        with replacing(path / EXPORT_MARK, force) as temporary:
            temporary.write_text("\n".join([summary, "Files:", *writers, ""]), encoding="utf-8")
        for name, write in writers.items():
            with replacing(path / name, force) as temporary:
                write(temporary)
    return path


def _write_csv(table: Table, path: Path) -> None:
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(map(inert, table))
        writer.writerows(_rows(table, spelt))


def _rows(table: Table, cells_of: Callable[[Array], Iterable[Any]]) -> Iterator[tuple[Any, ...]]:
    """Only a few are in memory at a time."""
    together = CELLS_TOGETHER // len(table) + 1
    for _, columns in slabs(*table.values()):
        for start in range(0, len(columns[0]), together):
            yield from zip(*(cells_of(values[start : start + together]) for values in columns), strict=True)


def _typed(values: Array) -> Iterable[Any]:
    return values.tolist() if values.dtype.kind in "fiu" else as_text(values)


def _write_workbook(path: Path, tables: dict[str, Table], force: bool) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    if any(
        len(table) > MOST_SHEET_COLUMNS or len(next(iter(table.values()))) > MOST_SHEET_ROWS
        for table in tables.values()
    ):
        raise UsageError(
            f"A worksheet holds {MOST_SHEET_ROWS:,} rows, which is too few. Name a folder, to get CSV files."
        )
    with replacing(path, force) as temporary, TemporaryDirectory() as folder:
        # Packed in memory, since a zip file that fails to close complains again when it is collected.
        book = Workbook(packed := BytesIO(), {"constant_memory": True, "tmpdir": folder})
        bold = book.add_format({"bold": True})
        for place, (name, table) in enumerate(tables.items()):
            title = re.sub(r"[^\w -]", "", name)
            sheet = book.add_worksheet(title if len(title) <= 31 else f"{title[:27]} {place}")
            sheet.freeze_panes(1, 1)
            sheet.set_column(0, len(table) - 1, 15)
            for column, heading in enumerate(table):
                sheet.write_string(0, column, heading, bold)
            for row, cells in enumerate(_rows(table, _typed), 1):
                for column, cell in enumerate(cells):
                    if isinstance(cell, str):
                        sheet.write_string(row, column, cell)  # never a formula or a link
                    elif isfinite(cell):
                        sheet.write_number(row, column, cell)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None
        temporary.write_bytes(packed.getbuffer())

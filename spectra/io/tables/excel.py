"""A workbook's sheets, as their reader sees them."""

import re
from io import BytesIO
from typing import Any, NamedTuple
from zipfile import BadZipFile, ZipFile
from zlib import error as ZlibError

from spectra.core.errors import DataError
from spectra.io.options import Input
from spectra.io.record import NotData
from spectra.io.tables.grid import Grid

EXPORT_SHEET = "spectra summary"  # the first sheet of our own workbooks
FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>/]*>')
MOST_CELLS_PER_FILLED, FEW_CELLS = 100, 2**20


class Sheet(NamedTuple):
    name: str
    rows: list[list[Any]]
    hidden: bool

    @property
    def filled(self) -> int:
        return sum(len(row) - row.count("") for row in self.rows)


def read_sheets(data: bytes) -> list[Sheet]:
    """The worksheets that are not empty."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    is_ods = b"opendocument.spreadsheet" in data[:128]  # whose merged cells calamine cannot list
    sheets = []
    try:
        _require_compact(data)
        book = CalamineWorkbook.from_filelike(BytesIO(data))
        if book.sheet_names[:1] == [EXPORT_SHEET]:
            raise NotData("it is a workbook of results")
        for about in book.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet:
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=not is_ods)
                rows = sheet.to_python(skip_empty_area=False)  # so that input.header counts as Excel does
                _fill_merged(rows, [] if is_ods else sheet.merged_cell_ranges)
                sheets.append(Sheet(about.name, rows, about.visible != SheetVisibleEnum.Visible))
    except (CalamineError, BadZipFile, ZlibError) as error:
        raise NotData(f"it is no readable workbook ({error})") from None
    return [sheet for sheet in sheets if sheet.rows]


def read_workbook(data: bytes, options: Input, *, as_typed: bool = False) -> Grid:
    """The fullest worksheet that is not hidden, since the others tend to hold notes."""
    visible = [sheet for sheet in read_sheets(data) if not sheet.hidden]
    if not visible:
        raise NotData("it is empty")
    return Grid.of_rows(max(visible, key=lambda sheet: sheet.filled).rows, options, as_typed=as_typed)


def _require_compact(data: bytes) -> None:
    """Calamine makes room for every cell up to the farthest, so one stray cell could fill the memory."""
    if not data.startswith(b"PK"):
        return
    with ZipFile(BytesIO(data)) as archive:
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and (cells := FILLED_CELL.findall(archive.read(name))):
                letters = max({column for column, _ in cells}, key=lambda column: (len(column), column)).decode()
                width = sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters)))
                height = max(int(row) for _, row in cells)
                if width * height > MOST_CELLS_PER_FILLED * len(cells) + FEW_CELLS:
                    raise DataError(
                        f"one of its sheets reaches to {letters}{height}, but has only {len(cells):,} cells filled. "
                        "Delete the stray cells, which Ctrl+End finds"
                    )


def _fill_merged(rows: list[list[Any]], ranges: list[Any]) -> None:
    """A cell merged down a column, such as a source beside its samples, belongs to every row that it spans."""
    for (top, left), (bottom, _) in ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]

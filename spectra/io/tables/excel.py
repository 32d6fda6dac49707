"""A workbook's sheets, as their reader sees them."""

from io import BytesIO
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile
from zlib import error as ZlibError

from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from spectra.io.archives import ZIP
from spectra.io.record import NotData
from spectra.io.tables.as_shown import as_shown, require_compact

EXPORT_SHEET = "spectra summary"  # the first sheet of our own workbooks


class Sheet(NamedTuple):
    name: str
    rows: list[list[Any]]
    hidden: bool

    @property
    def filled(self) -> int:
        return sum(len(row) - row.count("") for row in self.rows)


def read_sheets(data: bytes) -> list[Sheet]:
    """The worksheets that are not empty."""
    is_ods = b"opendocument.spreadsheet" in data[:128]  # whose merged cells calamine cannot list
    sheets = []
    try:
        book = CalamineWorkbook.from_filelike(BytesIO(as_shown(data) if data.startswith(ZIP) else data))
        if book.sheet_names[:1] == [EXPORT_SHEET]:
            raise NotData("it is a workbook of results")
        for about in book.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet:
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=not is_ods)
                cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)  # rows keep their numbers
                rows = [[cell.value if isinstance(cell, CellError) else cell for cell in row] for row in cells]
                _fill_merged(rows, [] if is_ods else sheet.merged_cell_ranges)
                sheets.append(Sheet(about.name, rows, about.visible != SheetVisibleEnum.Visible))
    except (CalamineError, BadZipFile, ZlibError, ParseError) as error:
        raise NotData(f"it is no readable workbook ({error})") from None
    sheets = [sheet for sheet in sheets if sheet.rows]
    for one in sheets:
        require_compact(len(one.rows), len(one.rows[0]), one.filled)
    return sheets


def _fill_merged(rows: list[list[Any]], ranges: list[Any]) -> None:
    """A cell merged down a column, such as a source beside its samples, belongs to every row that it spans."""
    for (top, left), (bottom, _) in ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]

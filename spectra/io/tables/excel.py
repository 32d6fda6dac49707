"""A workbook's table, as its reader sees it."""

from io import BytesIO
from typing import Any

from spectra.io.options import Input
from spectra.io.record import NotData
from spectra.io.tables.grid import Grid

EXPORT_SHEET = "spectra summary"  # the first sheet of our own workbooks


def read_workbook(data: bytes, options: Input, *, as_typed: bool = False) -> Grid:
    """The fullest worksheet, since the others tend to hold notes."""
    from python_calamine import CalamineError, CalamineWorkbook

    is_ods = b"opendocument.spreadsheet" in data[:128]  # whose merged cells calamine cannot list
    try:
        book = CalamineWorkbook.from_filelike(BytesIO(data))
        if book.sheet_names[0] == EXPORT_SHEET:
            raise NotData("it is a workbook of results")
        sheets = (book.get_sheet_by_name(name, load_merged_cells=not is_ods) for name in book.sheet_names)
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        rows = sheet.to_python()
        if rows and sheet.start and not is_ods:
            _fill_merged(rows, sheet.start, sheet.merged_cell_ranges)
    except CalamineError as error:
        raise NotData(f"it is no readable workbook ({error})") from None
    return Grid.of_rows(rows, options, as_typed=as_typed)


def _fill_merged(rows: list[list[Any]], corner: tuple[int, int], ranges: list[Any]) -> None:
    """A cell merged down a column, such as a source beside its samples, belongs to every row that it spans."""
    for (top, left), (bottom, _) in ranges:
        top, left, bottom = top - corner[0], left - corner[1], bottom - corner[0]
        if top >= 0 and 0 <= left < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]

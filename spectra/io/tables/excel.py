"""A workbook's sheets, as their reader sees them."""

from io import BytesIO
from typing import Any, NamedTuple

from spectra.io.options import Input
from spectra.io.record import NotData
from spectra.io.tables.grid import Grid
from spectra.io.tables.xlsx import FAULTS, require_compact, shown_cells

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
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    is_ods = b"opendocument.spreadsheet" in data[:128]  # whose merged cells calamine cannot list
    sheets = []
    try:
        shown = shown_cells(data)
        book = CalamineWorkbook.from_filelike(BytesIO(data))
        if book.sheet_names[:1] == [EXPORT_SHEET]:
            raise NotData("it is a workbook of results")
        for about in book.sheets_metadata:
            if about.typ == SheetTypeEnum.WorkSheet:
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=not is_ods)
                rows = sheet.to_python(skip_empty_area=False)  # so that input.header counts as Excel does
                for (row, column), cell in shown.get(about.name, {}).items():
                    _put(rows, row, column, cell)
                _fill_merged(rows, [] if is_ods else sheet.merged_cell_ranges)
                sheets.append(Sheet(about.name, rows, about.visible != SheetVisibleEnum.Visible))
    except (CalamineError, *FAULTS) as error:
        raise NotData(f"it is no readable workbook ({error})") from None
    sheets = [sheet for sheet in sheets if sheet.rows]
    for one in sheets:
        require_compact(len(one.rows), len(one.rows[0]), one.filled)
    return sheets


def read_workbook(data: bytes, options: Input, *, as_typed: bool = False) -> Grid:
    """The fullest worksheet that is not hidden, since the others tend to hold notes."""
    visible = [sheet for sheet in read_sheets(data) if not sheet.hidden]
    if not visible:
        raise NotData("it is empty")
    return Grid.of_rows(max(visible, key=lambda sheet: sheet.filled).rows, options, as_typed=as_typed)


def _put(rows: list[list[Any]], row: int, column: int, cell: Any) -> None:
    if row < len(rows) and column < len(rows[row]):
        rows[row][column] = cell


def _fill_merged(rows: list[list[Any]], ranges: list[Any]) -> None:
    """A cell merged down a column, such as a source beside its samples, belongs to every row that it spans."""
    for (top, left), (bottom, _) in ranges:
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]

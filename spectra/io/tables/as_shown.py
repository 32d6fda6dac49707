"""What calamine does not tell of an .xlsx or .ods workbook: how far its sheets reach, and how cells are shown."""

import re
from io import BytesIO
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from spectra.core.errors import DataError

NUMBER = rb"-?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"
XLSX_PLACE = re.compile(rb'r="(?<=\sr=")([A-Z]+)(\d+)"[^>/]*>')  # of a cell that is filled
XLSX_NUMBER = rb'(<(?:\w+:)?c (?![^>]*\bt="[^n])[^>/]*\bs="(?:%s)"[^>/]*>%s<(?:\w+:)?v>)(%s)(?=<)'
XLSX_FORMULA = rb"(?:<(?:\w+:)?f\b[^>]*>(?:[^<]*</[\w:]+>)?)?"
ODS_PERCENTAGE = re.compile(rb'(<table:table-cell (?=[^>]*value-type="percentage")[^>]*?office:value=")(%s)' % NUMBER)
ODS_BLANK_FOR_ERROR = re.compile(rb'office:string-value=""(?=[^>]*value-type="error")')
LITERAL = re.compile(r'"[^"]*"|[\\_*].')  # in a number format
NEEDED = (".xml", ".rels", "mimetype")  # of the parts; the others are pictures and the like
BUILT_IN_PERCENTAGES = {"9", "10"}
MOST_CELLS_PER_FILLED, FEW_CELLS = 100, 2**20


def as_shown(data: bytes) -> bytes:
    """The workbook with 5.7 where a cell shows 5.7%, and so holds 0.057."""
    with ZipFile(BytesIO(data)) as archive:
        stored = {name: archive.read(name) for name in archive.namelist() if name.lower().endswith(NEEDED)}
    styles = b"|".join(_percentage_styles({name.lower(): xml for name, xml in stored.items()}.get("xl/styles.xml")))
    parts = dict(stored)
    for name, xml in stored.items():
        if name == "content.xml":
            parts[name] = ODS_PERCENTAGE.sub(_in_percent, ODS_BLANK_FOR_ERROR.sub(b"", xml))
        elif b"sheetData" in xml and (cells := XLSX_PLACE.findall(xml)):
            width = max(map(_column, {letters for letters, _ in cells}))
            require_compact(max(int(row) for _, row in cells), width, len(cells))  # before calamine makes room for all
            parts[name] = re.sub(XLSX_NUMBER % (styles, XLSX_FORMULA, NUMBER), _in_percent, xml) if styles else xml
    if parts == stored:
        return data
    with ZipFile(shown := BytesIO(), "w") as archive:
        for name, xml in parts.items():
            archive.writestr(name, xml)
    return shown.getvalue()


def require_compact(height: int, width: int, filled: int) -> None:
    if height * width > MOST_CELLS_PER_FILLED * filled + FEW_CELLS:
        raise DataError(
            f"one of its sheets reaches to row {height:,} and column {width:,}, but has only {filled:,} cells filled. "
            "Delete the stray cells, which Ctrl+End finds"
        )


def _in_percent(cell: re.Match[bytes]) -> bytes:
    return b"%s%.15g" % (cell[1], 100 * float(cell[2]))


def _percentage_styles(xml: bytes | None) -> list[bytes]:
    styles = fromstring(xml or "<none/>")
    codes = {one.get("numFmtId"): one.get("formatCode", "") for one in styles.iterfind("{*}numFmts/{*}numFmt")}
    formats = BUILT_IN_PERCENTAGES | {key for key, code in codes.items() if "%" in LITERAL.sub("", code)}
    used = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return [b"%d" % number for number, style in used if style.get("numFmtId") in formats]


def _column(letters: bytes) -> int:
    """Counted from 1."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))

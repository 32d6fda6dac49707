"""What calamine does not tell of an .xlsx workbook: how far its sheets reach, and how their cells are shown."""

import re
from io import BytesIO
from posixpath import join
from xml.etree.ElementTree import ParseError, fromstring
from zipfile import BadZipFile, ZipFile
from zlib import error as ZlibError

from spectra.core.errors import DataError

FAULTS = (BadZipFile, ZlibError, ParseError)
FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>/]*>')
CELL_VALUE = re.compile(rb"<(?:\w+:)?c ([^>/]*)>(?:<(?:\w+:)?f\b[^>]*>(?:[^<]*</[\w:]+>)?)?<(?:\w+:)?v>([^<]+)")
ATTRIBUTE = re.compile(rb'(\w+)="([^"]*)"')
PLACE = re.compile(rb"([A-Z]+)([1-9]\d*)")
NUMBER = re.compile(rb"-?\d+(\.\d*)?([eE][-+]?\d+)?")
LITERAL = re.compile(r'"[^"]*"|[\\_*].')  # in a number format
BUILT_IN_PERCENTAGES = {"9", "10"}
MOST_CELLS_PER_FILLED, FEW_CELLS = 100, 2**20
Shown = dict[tuple[int, int], str | float]  # by row and column


def shown_cells(data: bytes) -> dict[str, Shown]:
    """By sheet, the errors, which would pass for gaps, and the percentages, which are stored as fractions."""
    if not data.startswith(b"PK"):
        return {}
    sheets = {}
    with ZipFile(BytesIO(data)) as archive:
        percentages = _percentage_styles(_part(archive, "xl/styles.xml"))
        for name, path in _sheet_paths(archive).items():
            xml = _part(archive, path)
            if cells := FILLED_CELL.findall(xml):  # before calamine makes room for every cell up to the farthest
                width = max(map(_column, {letters for letters, _ in cells}))
                require_compact(max(int(row) for _, row in cells), width, len(cells))
            sheets[name] = _shown(xml, percentages) if percentages or b't="e"' in xml else {}
    return sheets


def require_compact(height: int, width: int, filled: int) -> None:
    if height * width > MOST_CELLS_PER_FILLED * filled + FEW_CELLS:
        raise DataError(
            f"one of its sheets reaches to row {height:,} and column {width:,}, but has only {filled:,} cells filled. "
            "Delete the stray cells, which Ctrl+End finds"
        )


def _part(archive: ZipFile, path: str) -> bytes:
    """Other kinds of workbook are zip files too, and lack these parts."""
    spelt = {name.lower(): name for name in archive.namelist()}
    return archive.read(spelt[path.lower()]) if path.lower() in spelt else b"<none/>"


def _sheet_paths(archive: ZipFile) -> dict[str, str]:
    links = fromstring(_part(archive, "xl/_rels/workbook.xml.rels"))
    paths = {link.get("Id"): join("/xl", link.get("Target", ""))[1:] for link in links}
    sheets = fromstring(_part(archive, "xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
    return {one.get("name", ""): paths.get(link, "") for one in sheets for key, link in one.items() if "}id" in key}


def _percentage_styles(xml: bytes) -> set[bytes]:
    styles = fromstring(xml)
    codes = {one.get("numFmtId"): one.get("formatCode", "") for one in styles.iterfind("{*}numFmts/{*}numFmt")}
    formats = BUILT_IN_PERCENTAGES | {key for key, code in codes.items() if "%" in LITERAL.sub("", code)}
    used = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {b"%d" % number for number, style in used if style.get("numFmtId") in formats}


def _shown(xml: bytes, percentages: set[bytes]) -> Shown:
    cells: Shown = {}
    for attributes, value in CELL_VALUE.findall(xml):
        about = dict(ATTRIBUTE.findall(attributes))
        kind = about.get(b"t", b"n")
        is_percentage = kind == b"n" and about.get(b"s") in percentages and NUMBER.fullmatch(value)
        if (is_percentage or kind == b"e") and (place := PLACE.fullmatch(about.get(b"r", b""))):
            shown = float(f"{100 * float(value):.15g}") if is_percentage else value.decode(errors="replace")
            cells[int(place[2]) - 1, _column(place[1]) - 1] = shown
    return cells


def _column(letters: bytes) -> int:
    """Counted from 1."""
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))

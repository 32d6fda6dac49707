"""Numbers as people type them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from spectra.core.block import Array
from spectra.core.errors import DataError

MISSING = {
    "",
    "-",
    "--",
    "–",
    "—",
    "?",
    ".",
    "na",
    "n/a",
    "n.a.",
    "#n/a",
    "nan",
    "null",
    "none",
    "no data",
    "n.m.",
    "nm",
}
BELOW_DETECTION = re.compile(r"<.*|n\.? ?d\.?|b\.?d\.?l?\.?|lod|<?loq|not detected|below .*", re.I)
NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.I)
GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}
# Spaces and apostrophes group thousands; spreadsheets may write a true minus sign.
TIDY = str.maketrans({"\N{MINUS SIGN}": "-"} | dict.fromkeys(" '’%"))


class Cells(NamedTuple):
    values: Array  # NaN where not measured; below detection, half the limit if it is given and else 0
    below: Array
    stray: Array  # text that is neither a number nor a known mark


def _tidy(cell: str) -> str:
    return normalize("NFKC", cell).translate(TIDY)


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or NUMBER.fullmatch(_tidy(cell)))


def parse_cells(cells: Array, mark: str) -> Cells:
    if mark == "." or cells.dtype != object:
        with suppress(ValueError):  # plain numbers need no closer look
            values = cells.astype(float) if cells.dtype == object else cells
            return Cells(values, np.zeros(len(cells), bool), np.zeros(len(cells), bool))
    known = {cell: _parse(cell, mark) for cell in set(cells)}
    values, below, stray = np.array([known[cell] for cell in cells], float).reshape(-1, 3).T
    return Cells(values, below > 0, stray > 0)


def _parse(cell: str, mark: str) -> tuple[float, bool, bool]:
    if cell.lower() in MISSING:
        return np.nan, False, False
    if BELOW_DETECTION.fullmatch(cell):
        limit = _number(cell.lstrip("<="), mark)
        return 0.0 if limit is None else limit / 2, True, False
    value = _number(cell, mark)
    return np.nan if value is None else value, False, value is None


def _number(cell: str, mark: str) -> float | None:
    cell = _tidy(cell)
    if not NUMBER.fullmatch(cell):
        return None
    if "," in cell and "." in cell:
        mark = max(",.", key=cell.rfind)
    grouping = "." if mark == "," else ","
    if GROUPED[grouping].fullmatch(cell.partition(mark)[0]):
        cell = cell.replace(grouping, "")
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


def find_decimal_mark(cells: Iterable[str], separator: str) -> str:
    """The mark that the unambiguous numbers use. "1,234" alone could be either, and is refused."""
    votes, doubtful = {",": 0, ".": 0}, {}
    for cell in cells:
        if ("," in cell or "." in cell) and is_number(cell):
            mark = max(",.", key=cell.rfind)
            if not GROUPED[mark].fullmatch(cell):
                votes[mark] += cell.count(mark) == 1
            elif cell.count(mark) == 1:
                doubtful[mark] = cell
    if any(votes.values()):
        return max(".,", key=votes.__getitem__)
    if "," in doubtful and (separator != ";" or "." in doubtful):
        raise DataError(
            f"'{doubtful[',']}' could have a decimal comma or a thousands separator. "
            "Set input.decimal to ',' or '.' in a recipe"
        )
    return "," if "," in doubtful else "."

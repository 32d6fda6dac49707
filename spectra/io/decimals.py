"""What counts as a number, and which decimal mark a file uses. No other module decides that."""

import re
from collections.abc import Iterable
from unicodedata import normalize

from spectra.core.errors import DataError

NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.I)
GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}
OTHER = {",": ".", ".": ","}
# Spaces and apostrophes group thousands; spreadsheets may write a true minus sign.
GROUPING_GAP = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))|(?<=^[-+]) | ?%$")


def tidy_number(cell: str) -> str:
    return GROUPING_GAP.sub("", normalize("NFKC", cell).strip().replace("\N{MINUS SIGN}", "-"))


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or NUMBER.fullmatch(tidy_number(cell)))


def to_number(cell: str, mark: str) -> float | None:
    """The value of a cell in a file with this decimal mark, or None if it is no number."""
    cell = tidy_number(cell)
    if not NUMBER.fullmatch(cell):
        return None
    if "," in cell and "." in cell:
        mark = max(",.", key=cell.rfind)
    if GROUPED[OTHER[mark]].fullmatch(cell.partition(mark)[0]):
        cell = cell.replace(OTHER[mark], "")
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


def find_decimal_mark(cells: Iterable[str], separator: str) -> str:
    """The mark that the unambiguous numbers use. Give it the cells of numeric columns alone.

    "1,234" could be either. It is refused unless other numbers, or semicolons between the cells, settle it.
    """
    votes, hundreds = {",": 0, ".": 0}, False
    doubtful: dict[str, str] = {}
    for cell in map(tidy_number, filter(is_number, cells)):
        mark = max(",.", key=cell.rfind)
        if mark not in cell:
            hundreds |= len(cell) == 3
        elif not GROUPED[mark].fullmatch(cell):
            votes[mark] += cell.count(mark) == 1
        elif cell.count(mark) > 1:
            votes[OTHER[mark]] += 1
        else:
            doubtful[mark] = min(cell, doubtful.get(mark, cell))
    if any(votes.values()):
        mark = max(".,", key=votes.__getitem__)
        # Where a file uses both marks, only cells with the far commoner one can be trusted.
        unsettled = doubtful.get(OTHER[mark]) if votes[OTHER[mark]] else None
        if 4 * votes[OTHER[mark]] > votes[mark]:
            unsettled = unsettled or doubtful.get(mark)
    elif separator == ";":
        mark = "," if "," in doubtful else "."
        unsettled = doubtful.get(".") if hundreds or mark == "," else None  # 980 beside 1.234
    else:
        mark, unsettled = ".", doubtful.get(",")
    if unsettled:
        raise DataError(
            f"'{unsettled}' could have a decimal {'comma' if ',' in unsettled else 'point'} or a thousands separator. "
            "Set input.decimal to ',' or '.' in a recipe"
        )
    return mark

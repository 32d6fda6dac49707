"""What counts as a number, and which decimal mark a file uses. No other module decides that."""

import re
from collections.abc import Iterable
from unicodedata import normalize

import numpy as np

from spectra.core.arrays import Array
from spectra.core.errors import DataError

NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.I)
GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}
OTHER = {",": ".", ".": ","}
PLAIN_DECIMAL = {mark: re.compile(rf"[-+]?\d*\{mark}(\d\d?|\d{{4,}})") for mark in ",."}  # groups no thousands
DATE = re.compile(r"(?m)^\d\d?\.\d\d?\.\d\d+")
WHOLE_SHARE = 0.12  # more than chance gives values with one decimal
# Spaces and apostrophes group thousands; spreadsheets may write a true minus sign.
GROUPING_GAP = re.compile(r"(?<=\d)[ '’](?=\d{3}(?!\d))|(?<=^[-+]) | ?%$")


def tidy_number(cell: str) -> str:
    if NUMBER.fullmatch(cell):
        return cell
    return GROUPING_GAP.sub("", normalize("NFKC", cell).strip().replace("\N{MINUS SIGN}", "-"))


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(tidy_number(cell)))


def to_number(cell: str, mark: str) -> float | None:
    """The value of a cell in a file with this decimal mark, or None if it is no number."""
    if PLAIN_DECIMAL[mark].fullmatch(cell):
        return float(cell.replace(",", "."))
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


def may_be_grouped(values: Array) -> bool:
    """Whether a column could be whole numbers whose points group thousands. Only its spelling can then tell."""
    is_whole = values == np.rint(values)
    if is_whole.all() or np.count_nonzero(values[is_whole]) < WHOLE_SHARE * len(values):
        return False
    fractions = np.abs(values[~is_whole])
    return not ((fractions < 1) | (fractions >= 1000)).any()


def is_contested(mark: str, cells: Iterable[str]) -> bool:
    """Whether any cell might have the other decimal mark, or group its thousands with this one."""
    text, other = normalize("NFKC", "\n".join(cells)), OTHER[mark]
    text = DATE.sub("", text) if other == "." and other in text else text
    return bool(re.search(rf"\{other}(\d|(?<=\d.))", text) or re.search(rf"\{mark}[\d '’]{{3,}}\{mark}", text))


def find_decimal_mark(columns: Iterable[Iterable[str]], separator: str) -> str:
    """The mark that the unambiguous numbers use. Give it numeric columns alone.

    "1,234" could be either. It is refused unless other numbers, or the separator, settle it.
    """
    votes, hundreds = {",": 0, ".": 0}, False
    doubtful: dict[str, str] = {}
    among_whole: dict[str, str] = {}  # as 1.234 is in a column with 980
    for column in columns:
        own, has_whole = dict[str, str](), False
        for cell in filter(NUMBER.fullmatch, map(tidy_number, column)):
            mark = "," if cell.rfind(",") > cell.rfind(".") else "."
            if mark not in cell:
                has_whole |= cell != "0"
                hundreds |= len(cell) == 3
            elif not GROUPED[mark].fullmatch(cell):
                votes[mark] += cell.count(mark) == 1
            elif cell.count(mark) > 1:
                votes[OTHER[mark]] += 1
            else:
                own.setdefault(mark, cell)
        doubtful = own | doubtful
        among_whole |= own if has_whole else {}
    if any(votes.values()):
        mark = max(".,", key=votes.__getitem__)
        # Where a file uses both marks, only cells with the far commoner one can be trusted.
        unsettled = doubtful.get(OTHER[mark]) if votes[OTHER[mark]] else None
        if 4 * votes[OTHER[mark]] > votes[mark]:
            unsettled = unsettled or doubtful.get(mark)
    elif separator == ";":  # usual where the comma is the decimal mark
        mark = "," if "," in doubtful else "."
        unsettled = among_whole.get(mark) or (doubtful.get(".") if hundreds or mark == "," else None)
    else:  # where points group thousands, commas do not separate cells
        mark, unsettled = ".", doubtful.get(",") or (among_whole.get(".") if separator != "," else None)
    if unsettled:
        raise DataError(
            f"'{unsettled}' could have a decimal {'comma' if ',' in unsettled else 'point'} or a thousands separator. "
            "Set input.decimal to ',' or '.' in a recipe"
        )
    return mark

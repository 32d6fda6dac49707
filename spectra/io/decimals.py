"""What counts as a number, and which decimal mark a file uses."""

import re
from collections.abc import Iterable
from unicodedata import normalize

from spectra.core.errors import DataError

NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.I)
GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}
# Spaces and apostrophes group thousands; spreadsheets may write a true minus sign.
TIDY = str.maketrans({"\N{MINUS SIGN}": "-"} | dict.fromkeys(" '’%"))


def tidy_number(cell: str) -> str:
    return normalize("NFKC", cell).translate(TIDY)


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or NUMBER.fullmatch(tidy_number(cell)))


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

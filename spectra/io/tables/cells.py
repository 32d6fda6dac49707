"""Numbers as people type them."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd

from spectra.core.arrays import Array
from spectra.io.decimals import to_number

MISSING = {
    *("", "-", "--", "---", "–", "—", "?", "."),
    *("na", "n/a", "n.a.", "#n/a", "nan", "null", "none", "no data", "n.m.", "nm"),
}
BELOW_DETECTION = re.compile(r"<.*|n\.? ?d\.?|b\.?d\.?l?\.?|lod|<?loq|not detected|below .*", re.I)


class Cells(NamedTuple):
    values: Array  # NaN where not measured; below detection, half the limit if it is given and else 0
    below: Array
    stray: Array  # text that is neither a number nor a known mark


def parse_cells(cells: Array, mark: str) -> Cells:
    if cells.dtype != object or (mark == "." and "_" not in "".join(cells.tolist())):  # to Python, 1_2 is twelve
        with suppress(ValueError):  # plain numbers need no closer look
            values = cells.astype(float) if cells.dtype == object else cells
            return Cells(values, np.zeros(len(cells), bool), np.zeros(len(cells), bool))
    places, distinct = pd.factorize(cells)
    values, below, stray = np.array([_parse(cell, mark) for cell in distinct.tolist()], float).reshape(-1, 3)[places].T
    return Cells(values, below > 0, stray > 0)


def _parse(cell: str, mark: str) -> tuple[float, bool, bool]:
    if (value := to_number(cell, mark)) is not None:
        return value, False, False
    if BELOW_DETECTION.fullmatch(cell):
        limit = to_number(cell.lstrip("<="), mark)
        return 0.0 if limit is None else limit / 2, True, False
    return np.nan, False, cell.lower() not in MISSING

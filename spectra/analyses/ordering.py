"""Putting samples in order by a column of numbers or dates."""

import re

from spectra.core.arrays import Array, as_text, texts
from spectra.core.errors import DataError, listing
from spectra.io.text import timestamp


def sortable(values: Array, name: str) -> Array:
    """Numbers as they are, and dates as ISO text. The whole column decides between day first and month first."""
    if values.dtype != object:
        return values
    cells = sorted(set(as_text(values)) - {""})
    readings = []
    for day_first in (True, False):
        dates = {cell: timestamp(cell, day_first) for cell in cells}
        if not any(_contradicts(cell, day_first) for cell in cells) and dates not in readings:
            readings.append(dates)
    if not readings or not all(date[:4].isdigit() and date[4:5] == "-" for date in readings[0].values()):
        odd = [cell for cell in cells if not timestamp(cell, True)[:4].isdigit()] or cells
        raise DataError(
            f"The column '{name}' must hold run numbers or dates in one style, but holds {listing(odd, 3)}."
        )
    if len(readings) > 1 and sorted(cells, key=readings[0].__getitem__) != sorted(cells, key=readings[1].__getitem__):
        raise DataError(f"Dates in '{name}' such as {cells[0]} could be day or month first. Write them as 2024-02-01.")
    return texts(readings[0].get(cell, "") for cell in values)


def _contradicts(cell: str, day_first: bool) -> bool:
    parts = re.match(r"\s*(\d\d?)[/-](\d\d?)[/-]\d", cell)
    return bool(parts and int(parts[2 if day_first else 1]) > 12)

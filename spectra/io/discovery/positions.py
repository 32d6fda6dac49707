"""Finding the table that gives the places of a folder of point spectra."""

from collections import Counter
from contextlib import suppress

import numpy as np

from spectra.core.errors import DataError
from spectra.core.places import FEWEST_ON_GRID, place_columns
from spectra.io.discovery.source import Source
from spectra.io.formats import delimited
from spectra.io.options import Input
from spectra.io.tables.sheets import read_sheet

MOST_TRIED = 20


def table_of_positions(sources: list[Source], options: Input) -> list[str]:
    """The path of the one table with columns x and y that lies among single spectra, or nothing."""
    lengths = list(map(_length, sources))
    usual, count = max(Counter(filter(None, lengths)).items(), key=lambda pair: pair[1], default=(0, 0))
    if count < FEWEST_ON_GRID:
        return []
    tables = (delimited.FORMAT.name, delimited.WORKBOOK.name)
    others = [one for one, length in zip(sources, lengths, strict=True) if length != usual and one.format in tables]
    found = []
    for source in others[:MOST_TRIED]:
        with suppress(DataError):
            found += [source.path] if place_columns(read_sheet(source.path, options).header) else []
    return found if len(found) == 1 else []


def require_places(path: str, options: Input) -> None:
    sheet = read_sheet(path, options)
    try:
        for title in (place_columns(sheet.header) or ())[:2]:
            if np.isnan(sheet.numbers(sheet.header.index(title), strict=True)).all():
                raise DataError(f"the column '{title}' is empty")
    except DataError as error:
        raise DataError(f"{path}: {error}.") from None


def _length(source: Source) -> int:
    """Of its spectrum, or 0 if it holds anything else."""
    if not source.records or source.records[0].technique not in ("edxrf", ""):
        return 0
    rows, channels = source.records[0].values.shape
    return channels if rows == 1 else 0

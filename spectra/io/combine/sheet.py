"""The sample sheet, whose columns become labels."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from spectra.core.arrays import Array, folded, texts
from spectra.core.errors import DataError, counted, listing
from spectra.core.places import place_columns
from spectra.io.combine.measurements import Measurements
from spectra.io.combine.names import RESERVED
from spectra.io.discovery.positions import require_places
from spectra.io.options import Input
from spectra.io.record import POINT
from spectra.io.tables.grid import Grid
from spectra.io.tables.measurements import coordinate, unique_names
from spectra.io.tables.roles import naming_rank
from spectra.io.tables.sheets import read_sheet

NUMBERING = re.compile(r"(pmc|point|pt|spot|spectrum|index|id|number|no|nr|#)\.?( ?(no|nr|number|#)\.?)?")


def with_positions(parts: list[Measurements], paths: list[str], options: Input, notes: list[str]) -> list[Measurements]:
    """Nobody asked for the table, so one that does not fit is only noted."""
    name = os.path.basename(paths[0])
    try:
        require_places(paths[0], options)
        parts = with_sheet(parts, paths[0], options, notes)
        notes.append(f"Took the places of the spectra from {name}.")
    except DataError as error:
        notes.append(f"Did not use the places in {name}{str(error).removeprefix(paths[0])}")
    return parts


def with_sheet(parts: list[Measurements], path: str, options: Input, notes: list[str]) -> list[Measurements]:
    sheet = read_sheet(path, options)
    joined, unlisted, used = [], [], set()
    for part in parts:
        coords, matches, names = _join(part.labels.coords, sheet, path)
        joined.append(replace(part, labels=part.labels.having(coords=coords)))
        unlisted += list(part.labels.names[matches < 0])
        used |= set(names[matches[matches >= 0]])
    if unlisted := list(dict.fromkeys(unlisted)):
        notes.append(f"{counted(len(unlisted), 'sample')} not in the sample sheet: {listing(unlisted, 12)}.")
    if unused := [name for name in names if name and name not in used]:
        notes.append(f"{counted(len(unused), 'sheet row')} without a sample: {listing(unused, 12)}.")
    return joined


def _join(coords: Mapping[str, Array], sheet: Grid, path: str) -> tuple[dict[str, Array], Array, Array]:
    """Add the sheet's columns. Also return each sample's row in it (or -1), and the sheet's names."""
    aliases = [
        texts(map(folded, coords[key])) for key in ("sample", "given_name", "file", "sample_name") if key in coords
    ]
    aliases.append(texts(folded(file).rpartition("/")[2] for file in coords.get("file", coords["sample"])))
    exact = {name for names in aliases for name in names} - {""}
    # Excel turns 007 into 7. A column of other numbers could match those by chance, so its title must announce names.
    aliases.append(
        texts(name.lstrip("0") if name.isdigit() and name.lstrip("0") not in exact else "" for name in aliases[0])
    )
    if not any(exact.intersection(map(folded, sheet.text(place))) for place in range(len(sheet.header))):
        aliases.append(_point_numbers(coords, sheet))
        exact |= set(aliases[-1]) - {""}
    known = exact.union(*aliases) - {""}

    def keys(place: int) -> list[str]:
        names = map(folded, sheet.text(place))
        return [name if name in exact else name.rpartition("\\")[2] for name in names]  # of a Windows path, the file

    def fit(place: int) -> tuple[int, bool]:
        titled = naming_rank(sheet.header[place]) is not None
        return len((known if titled else exact).intersection(keys(place))), titled

    key = max(range(len(sheet.header)), key=fit)
    if not fit(key)[0]:
        raise DataError(
            f"{path}: no column holds the samples' names, such as {listing(coords['sample'], 3)}. Add a column of them."
        )
    cells = list(zip(*map(sheet.text, range(len(sheet.header))), strict=True))
    rows: dict[str, int] = {}
    for row, name in enumerate(keys(key)):
        if name in known and cells[rows.setdefault(name, row)] != cells[row]:
            raise DataError(f"{path}: '{sheet.text(key)[row]}' has two rows that differ. Keep one of them.")
    matches = np.array(
        [next((rows[name] for name in names if name in rows), -1) for names in zip(*aliases, strict=True)]
    )
    joined = dict(coords)
    for place, title in enumerate(unique_names(sheet.header)):
        if title and (place != key or folded(title) not in RESERVED):
            values = _label(sheet, place)
            if (matches < 0).any():
                values = np.append(values, "" if values.dtype == object else np.nan)
            joined[f"{title}_" if title in RESERVED else title] = values[matches]
    return joined, matches, sheet.text(key)


def _label(sheet: Grid, column: int) -> Array:
    """A content of "<5" or "n.d." is unknown. No curve should be drawn through the low value that stands in for it."""
    values = coordinate(sheet, column)
    if values.dtype != object and (below := sheet.cells(column).below).any():
        return np.where(below, np.nan, values)
    return values


def _point_numbers(coords: Mapping[str, Array], sheet: Grid) -> Array:
    """A table of positions may number the points, as the ends of their names do. Gives each number as it spells it."""
    endings = (re.search(r"(\d{1,15})\D*$", str(name)) for name in coords["sample"])
    numbers = coords[POINT].tolist() if POINT in coords else [int(one[1]) if one else None for one in endings]
    places = place_columns(sheet.header)
    for place, title in enumerate(sheet.header if places else []):
        if NUMBERING.fullmatch(folded(title)) or (place == 0 and places and title not in places):
            spelt = dict(zip(sheet.numbers(place).tolist(), map(folded, sheet.text(place)), strict=True))
            # Numbers from 0 beside numbers from 1 would nearly all match, each with the wrong point.
            if folded(title) == folded(POINT) or (len(set(numbers)) == len(numbers) and set(numbers) <= spelt.keys()):
                return texts(spelt.get(number, "") for number in numbers)
    return texts([""] * len(numbers))

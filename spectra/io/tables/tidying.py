"""What people put among a table's numbers: empty rows, means and totals, and errors or units within the cells."""

import re
from collections.abc import Container

import numpy as np

from spectra.core.arrays import Array, folded, texts
from spectra.core.errors import DataError
from spectra.io.record import NotData
from spectra.io.tables.cells import parse_cells
from spectra.io.tables.roles import naming_rank, quantity_of
from spectra.io.tables.units import ANY_UNIT, unit_named

# The names of rows that are no samples, wherever they stand.
NO_SAMPLE = re.compile(
    r"(mean|average|avg|median|st(d|andard)?\.? ?dev(iation)?|%? ?rsd|lo[dq]|detection limit|method|unit)"
    r"( value)?[s.:]?"
)
TOTAL = re.compile(r"(grand )?(totals?|sum):?")  # only at the foot
STATISTIC = re.compile(r"(s\.?d\.?|std|sigma( mean)?|min(imum)?|max(imum)?|n|count|cv|range)[.:]?")
WITH_ERROR = re.compile(r"([-+]?\d[\d.,]*) ?(?:±|\+/?-) ?(\d[\d.,]*)")
WITH_UNIT = re.compile(rf"((?:< ?)?[-+]?\d[\d.,±+/ -]*?)(?: ?({ANY_UNIT})| ([^\W\d_][^\s\d]{{0,5}}))", re.I)
COMPOSITE = re.compile(r"(< ?)?[-+]?\d[\d.,]*+(.*[±+]|.*\D$)")  # a quick test that both of those pass

Table = tuple[list[str], list[Array]]  # titles and columns


def without_blanks(header: list[str], columns: list[Array]) -> Table:
    """Drop empty columns that have no title, empty rows, and repeats of the header."""
    filled = [values != "" if values.dtype == object else ~np.isnan(values) for values in columns]
    kept = [column for column, name in enumerate(header) if name or filled[column].any()]
    rows = np.any(filled, axis=0)
    if all(columns[column].dtype == object for column in kept):
        rows &= ~np.all([columns[column] == header[column] for column in kept], axis=0)
    if not rows.any():
        raise NotData("it holds no rows of data")
    return [header[column] for column in kept], [columns[c] if rows.all() else columns[c][rows] for c in kept]


def summary_rows(columns: list[Array], mark: str) -> dict[int, str]:
    """The names of the rows of means, totals, detection limits and the like, and of text below the data."""
    size = len(columns[0])
    words = [values for values in columns[:3] if values.dtype == object]
    drop = np.zeros(size, bool)
    unnamed = np.ones(size, bool)  # by the columns before
    for names in words:
        unnumbered = {name for name in names.tolist() if not name[-1:].isdigit()}  # which spares most samples the test
        found = {name for name in unnumbered if NO_SAMPLE.fullmatch(name.lower())}
        means = [name for name in found if name.lower() in ("mean", "average")]
        if means and all(name in found or STATISTIC.fullmatch(name.lower()) for name in names):
            drop |= ~np.isin(names, means)  # each sample has a row for its mean, and others for its spread
        elif found:
            rows = np.isin(names, list(found)) & unnamed
            drop |= rows & (rows.mean() < 0.7)  # else they are the instrument's name for a result
        unnamed &= names == ""

    def name(row: int) -> str:
        return next((names[row] for names in words if names[row]), "")

    def is_footer(row: int) -> bool:
        cells = texts(values[row] for values in columns)
        only_text = np.isnan(parse_cells(cells, mark).values).all() and sum(c not in ("", "nan") for c in cells) == 1
        return bool(TOTAL.fullmatch(folded(name(row))) or (only_text and len(cells) > 1))

    end = size
    while end > 1 and (drop[end - 1] or is_footer(end - 1) or STATISTIC.fullmatch(folded(name(end - 1)))):
        end -= 1
    # Alone, a row called Max or SD is somebody's sample.
    several = drop[end:].any() or sum(not is_footer(row) for row in range(end, size)) > 1
    drop[end:] = [several or is_footer(row) for row in range(end, size)]
    return {int(row): name(int(row)) for row in np.flatnonzero(drop)}


def with_cells_split(header: list[str], columns: list[Array], mark: str, labels: Container[str]) -> Table:
    """Errors and units that stand in the cells, as in "12.3 ± 0.4 ppm", get columns of their own at the end."""
    header, columns = list(header), list(columns)
    for column, (title, cells) in enumerate(zip(tuple(header), tuple(columns), strict=True)):
        if cells.dtype != object or folded(title) in labels or naming_rank(title) is not None:
            continue
        if not any(map(COMPOSITE.match, set(cells.tolist()))):
            continue
        bare, units = _parts(cells, WITH_UNIT)
        numbers, errors = _parts(bare, WITH_ERROR)
        if not (units.any() or errors.any()):
            continue
        parsed = parse_cells(numbers, mark)
        spelt = {unit_named(unit) or unit for unit in set(units) - {""}}
        is_measured = all(map(unit_named, spelt))
        if not is_measured and (parsed.stray.any() or len(spelt) > 1):
            continue  # labels such as "3 top" and "4 base"
        lacking = (units == "") & (np.nan_to_num(parsed.values) != 0)
        stated = quantity_of(title).unit
        if len(spelt) > 1 and lacking.any() and not stated:
            raise DataError(
                f"'{cells[lacking][0]}' in column '{title}' lacks the unit that its neighbours have. Add it"
            )
        if len(spelt) > 1 or (spelt and stated):
            header.append(f"{title} unit")
            columns.append(units)
        elif spelt and not title.endswith((")", "]")):
            header[column] = f"{title} ({spelt.pop()})"
        columns[column] = numbers
        if errors.any():
            header.append(f"{title} ±")
            columns.append(errors)
    return header, columns


def _parts(cells: Array, pattern: re.Pattern[str]) -> tuple[Array, Array]:
    """Each cell's number, and what follows it."""
    split = {cell: (found[1], found[found.lastindex or 0]) for cell in set(cells) if (found := pattern.fullmatch(cell))}
    first, second = zip(*(split.get(cell, (cell, "")) for cell in cells), strict=True)
    return texts(first), texts(second)

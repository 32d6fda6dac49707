"""A grid as a table: values, their errors and flags, and the labels beside them."""

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import PureWindowsPath

import numpy as np

from spectra.core.arrays import Array, folded, texts
from spectra.core.axis import Axis
from spectra.core.errors import DataError, counted, listing
from spectra.io.options import Input
from spectra.io.record import NotData, Record, TableError
from spectra.io.tables.grid import Grid
from spectra.io.tables.roles import (
    ABOUT,
    BOOKKEEPING,
    Analyte,
    conversion,
    element_of,
    element_share,
    error_of,
    naming_rank,
    unit_named,
    variable_key,
)

NOT_RESULTS = re.compile(r".* compound( level| error)?")  # Vanta's empty placeholders
INSTRUMENT = re.compile(r"units|.*duration|elapsed ?time.*|live ?time.*|serial.*|instrument s.*")


def plain_table(grid: Grid, options: Input) -> Record:
    """A table from anywhere. One that pairs elements with errors is an instrument's, with much bookkeeping."""
    paired = sum(bool(element_of(grid.header[column])) for column in _errors(grid.header))
    instrument = paired >= 3 and any(INSTRUMENT.fullmatch(folded(name)) for name in grid.header)
    return element_table(grid, options, only_elements=instrument)


def element_table(grid: Grid, options: Input, *, unit: str = "", only_elements: bool = True) -> Record:
    try:
        return _table(grid, options, unit, only_elements)
    except NotData:
        raise
    except DataError as error:
        raise TableError(error) from None


def _table(grid: Grid, options: Input, unit: str, only_elements: bool) -> Record:
    header = grid.header if any(grid.header) else [f"V{column + 1}" for column in range(len(grid.header))]
    errors, analytes = _errors(header), _analytes(header)
    unit_columns = {
        column: header.index(f"{header[column]} unit") for column in analytes if f"{header[column]} unit" in header
    }
    apart = {*errors.values(), *unit_columns.values()}
    apart |= {column for column, name in enumerate(header) if NOT_RESULTS.fullmatch(folded(name))}
    candidates = [column for column in range(len(header)) if column not in apart]
    features = _features(grid, header, candidates, analytes, options, only_elements)
    if not features and (len(header) < 2 or not any(grid.header) or len(grid) < 2):
        raise NotData("it holds no table of numbers")
    others = [column for column in candidates if column not in features]
    grid, notes = _valid_rows(grid, others)

    values = grid.matrix(features, strict=True).astype(float, copy=False).reshape(len(grid), len(features))
    cells = {
        "below_detection": np.array([grid.cells(column).below for column in features], bool).T.reshape(values.shape)
    }
    if errors.keys() & set(features):
        gaps = np.full(len(grid), np.nan)
        cells["error"] = np.array([grid.numbers(errors[c]) if c in errors else gaps for c in features], float).T
    row_units = next((column for column in others if folded(header[column]) in ("unit", "units")), None)
    units = []
    for place, column in enumerate(features):
        stated = analytes[column].unit if column in analytes else ""
        source = unit_columns.get(column, None if stated else row_units)
        if source is None:
            units.append(stated or unit)
            continue
        common, factors = _one_unit(grid.text(source), header[column])
        units.append(common)
        for array in (values, *([cells["error"]] if "error" in cells else [])):
            array[:, place] *= factors
    if np.isinf(values).any():
        row, place = np.argwhere(np.isinf(values))[0]
        raise DataError(f"column '{header[features[place]]}' is infinite in data row {row + 1}. Clear the cell")
    names = unique_names([analytes[column].name if column in analytes else header[column] for column in features])
    if left_out := [header[column] for column in others if header[column] and _has_numbers(grid, column)]:
        notes.append(f"Columns kept as labels, not analysed: {listing(left_out, 12)}.")
    axis = Axis.of_variables(names, unit=texts(units))
    return Record(values, axis, "table", meta=sample_coords(grid, others, options.labels), cells=cells, notes=notes)


def _errors(header: list[str]) -> dict[int, int]:
    """The error column of each column that has one."""
    places = {variable_key(name): column for column, name in reversed(list(enumerate(header)))}
    errors = {}
    for column, name in enumerate(header):
        if found := error_of(name):
            owner = places.get(variable_key(found.name)) if found.name else column - 1
            if owner is not None and owner >= 0 and _shares_unit(found, element_of(header[owner])):
                errors[owner] = column
    return errors


def _shares_unit(error: Analyte, values: Analyte | None) -> bool:
    """A percentage beside values in no stated unit may be a relative error."""
    return not error.unit or (error.unit == values.unit if values and values.unit else error.unit != "%")


def _describes_another(heading: str, keys: set[str]) -> bool:
    """Such as a detection limit, a relative error, or a second column of errors."""
    error, about = error_of(heading), ABOUT.fullmatch(heading)
    return variable_key(about[1] if about else error.name if error else "") in keys


def _analytes(header: list[str]) -> dict[int, Analyte]:
    """The columns that name an element or oxide. Two lines of one element keep their own headings."""
    exact, loose = (
        {c: found for c, name in enumerate(header) if (found := element_of(name, case))} for case in (False, True)
    )
    analytes = (
        loose if len(loose) >= 3 and len(loose) > 2 * sum(len(found.name) > 1 for found in exact.values()) else exact
    )
    analytes = analytes | {column: found for column, found in exact.items() if header[column].istitle()}
    if "x" in map(folded, header):  # then Y is a place, not yttrium
        places = [column for column in analytes if folded(header[column]) == "y"]
        beside_x = [column for column in places if column and folded(header[column - 1]) == "x"]
        analytes = {column: found for column, found in analytes.items() if column not in beside_x}
    uses = Counter(found.name for found in analytes.values())
    return {c: found if uses[found.name] == 1 else Analyte(header[c], found.unit) for c, found in analytes.items()}


def _features(
    grid: Grid,
    header: list[str],
    candidates: list[int],
    analytes: dict[int, Analyte],
    options: Input,
    only_elements: bool,
) -> list[int]:
    labels = set(map(variable_key, options.labels))
    candidates = [column for column in candidates if variable_key(header[column]) not in labels]
    if options.variables is not None:
        chosen: list[int] = []
        for wanted in options.variables:
            chosen += (
                [
                    c
                    for c in candidates
                    if folded(header[c]) == folded(wanted) and (c in analytes or not element_of(wanted))
                ]
                or [c for c in candidates if c in analytes and variable_key(header[c]) == variable_key(wanted)]
                or [c for c in candidates if fnmatchcase(folded(header[c]), folded(wanted))]
            )
        return list(dict.fromkeys(chosen))

    keys = set(map(variable_key, header)) - {""}

    def is_feature(column: int) -> bool:
        name = folded(header[column])
        if column in analytes:
            return grid.is_numeric(column) or not grid.cells(column).stray.any()
        place = name == "y" and "x" in map(folded, header)
        if only_elements or place or BOOKKEEPING.fullmatch(name) or naming_rank(name) is not None:
            return False
        serial = column == 0 and _numbers_the_rows(grid)
        return not serial and not _describes_another(header[column], keys) and _has_numbers(grid, column)

    return list(filter(is_feature, candidates))


def _numbers_the_rows(grid: Grid) -> bool:
    """Whether the first column holds serial numbers: consecutive ones or, before elements, any that differ."""
    title, numbers = grid.header[0], grid.columns[0]
    if numbers.dtype.kind != "i" or len(numbers) < 5 or element_of(title) or BOOKKEEPING.fullmatch(folded(title)):
        return False
    return bool((np.diff(numbers) == 1).all() or (element_share(grid.header) and len(set(numbers)) == len(numbers)))


def _has_numbers(grid: Grid, column: int) -> bool:
    return grid.is_numeric(column) and not np.isnan(grid.numbers(column)).all()


def _valid_rows(grid: Grid, others: list[int]) -> tuple[Grid, list[str]]:
    """Leave out rows that the instrument marks invalid."""
    keep, notes = np.ones(len(grid), bool), list(grid.notes)
    for column in others:
        if folded(grid.header[column]) in ("validity", "valid"):
            keep &= ~np.isin(texts(map(folded, grid.text(column))), ["0", "false", "no"])
            notes += [f"Left out {counted(np.count_nonzero(~keep), 'row')} marked invalid."] * (not keep.all())
    if not keep.any():
        raise DataError("none of its rows holds a valid measurement")
    return grid.rows(keep), notes


def _one_unit(cells: Array, name: str) -> tuple[str, Array]:
    """The commonest of a column's units, and the factor that brings each row to it."""
    spelt = {cell: unit_named(cell) or cell for cell in set(cells)}
    common = Counter(filter(None, map(spelt.get, cells))).most_common(1) or [("", 0)]
    factors = {cell: conversion(unit, common[0][0]) for cell, unit in spelt.items()}
    if None in factors.values():
        raise DataError(f"'{name}' comes in units that cannot be converted: {listing(sorted(spelt))}. Split the table")
    return common[0][0], np.array([factors[cell] for cell in cells])


def sample_coords(grid: Grid, columns: Sequence[int], labels: Sequence[str] = ()) -> dict[str, Array]:
    """The columns as coordinates, and the names under "sample" if a column has them."""
    naming = name_column(grid, [column for column in columns if folded(grid.header[column]) not in map(folded, labels)])
    coords = {}
    for column, name in zip(columns, unique_names([grid.header[column] for column in columns]), strict=True):
        if grid.header[column]:
            coords[name] = coordinate(grid, column)
    for label in labels:  # a response called Fe is found under "Fe Concentration" too
        if folded(label) not in map(folded, coords):
            coords = {label if variable_key(name) == variable_key(label) else name: one for name, one in coords.items()}
    if naming is not None:
        names = grid.text(naming)
        coords["sample"] = texts(PureWindowsPath(name).stem for name in names) if ":\\" in names[0] else names
    return coords


def coordinate(grid: Grid, column: int) -> Array:
    """Numbers where every cell is one; otherwise the text as typed. Names are always text."""
    if naming_rank(grid.header[column]) is not None or not _has_numbers(grid, column):
        return grid.text(column)
    cells, typed = grid.cells(column), grid.columns[column]
    if cells.stray.any():
        return typed
    if typed.dtype == object and len(np.unique(cells.values)) < len(set(typed) - {"", "NA"}):
        return typed  # 1.1 and 1.10 are two labels
    whole = (cells.values == np.round(cells.values.clip(-1e15, 1e15))).all()
    return cells.values.astype(np.int64) if whole else cells.values


def name_column(grid: Grid, columns: Sequence[int]) -> int | None:
    ranked = [(rank, column) for column in columns if (rank := naming_rank(grid.header[column])) is not None]
    for _, column in sorted(ranked):
        if np.mean(grid.text(column) != "") > 0.5:
            return column
    first = [column for column in columns[:1] if column == 0 and (not grid.is_numeric(0) or _numbers_the_rows(grid))]
    return next((column for column in first if len(set(grid.text(column))) > 0.9 * len(grid)), None)


def unique_names(names: Sequence[str] | Array) -> Array:
    """Number the repeats: a, a (2), a (3)."""
    taken, seen, unique = set(names), Counter[str](), []
    if len(taken) == len(names):
        return np.array(names, object)
    for name in names:
        seen[name] += 1
        if seen[name] > 1:
            while f"{name} ({seen[name]})" in taken:
                seen[name] += 1
            name = f"{name} ({seen[name]})"
        unique.append(name)
    return np.array(unique, object)

"""A grid as a table: values, their errors and flags, and the labels beside them."""

import ntpath
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from spectra.core.arrays import Array, folded, texts
from spectra.core.axis import Axis
from spectra.core.errors import DataError, counted, listing
from spectra.io.options import Input
from spectra.io.record import NotData, Record, as_table_error
from spectra.io.tables.columns import elements_in, error_columns, named_columns, numbers_the_rows, value_columns
from spectra.io.tables.grid import Grid
from spectra.io.tables.roles import DESCRIPTIVE, error_of, is_setting, naming_rank, quantity_of, variable_key
from spectra.io.tables.units import conversion, smallest_unit, unit_named

NOT_RESULTS = re.compile(r".* compound( level| error)?")  # Vanta's empty placeholders
NO_VALUE = (-999, -9999, -99999)


@dataclass(slots=True, eq=False)
class GridRecord(Record):
    """A record that remembers what each column was taken for, so that `spectra info` can show it."""

    roles: list[tuple[str, str]] = field(default_factory=list)  # (title, role)


def column_roles(grid: Grid, **known: Sequence[int]) -> list[tuple[str, str]]:
    """The `known` columns have the role of their keyword. The rest are settings or labels."""
    given = {column: role for role, columns in known.items() for column in columns}
    roles = []
    for column, title in enumerate(grid.header):
        role = given.get(column) or ("setting" if _is_setting(grid, column) else "label")
        roles.append((title or f"column {column + 1}", role))
    return roles


def _is_setting(grid: Grid, column: int) -> bool:
    title = grid.header[column]
    return (is_setting(title) or quantity_of(title).kind in ("physical", *DESCRIPTIVE)) and grid.has_numbers(column)


@as_table_error()
def table_in(grid: Grid, options: Input, *, unit: str = "", only_elements: bool = False) -> Record:
    """`unit` is that of the values whose titles state none."""
    titled = any(grid.header)
    header = grid.header if titled else [f"V{column + 1}" for column in range(len(grid.header))]
    grid = _valid_rows(grid if titled else replace(grid, header=header))
    places = {title: column for column, title in enumerate(header)}
    units_of = {column: places[f"{title} unit"] for column, title in enumerate(header) if f"{title} unit" in places}
    among = [column for column, title in enumerate(header) if not NOT_RESULTS.fullmatch(folded(title))]
    among = [column for column in among if column not in units_of.values()]
    chosen = value_columns(grid, among, options, only_elements)
    if not chosen and (len(header) < 2 or not titled or len(grid) < 2):
        raise NotData("it holds no table of numbers")
    if not titled and not options.variables and not all(map(grid.is_numeric, range(1, len(header) - 1))):
        raise replace(grid, header=[]).unclear(
            "it has no titles, and text among its numbers", "Set input.separator or input.header, or add titles"
        )
    errors = error_columns(header, chosen)
    others = sorted(set(among) - set(chosen) - set(errors.values()))

    values = grid.matrix(chosen, strict=True).astype(float, copy=False).reshape(len(grid), len(chosen))
    if np.isinf(values).any():
        row, place = np.argwhere(np.isinf(values))[0]
        raise DataError(f"column '{header[chosen[place]]}' is infinite in data row {row + 1}. Clear the cell")
    notes = list(grid.notes)
    if (values < 0).any() and (marked := _marked_missing(values)).any():
        notes.append(f"Took {listing(np.unique(values[marked]).astype(int))} to mean not measured.")
        values[marked] = np.nan
    cells = {"below_detection": np.array([grid.cells(c).below for c in chosen], bool).T.reshape(values.shape)}
    if errors:
        cells["error"] = np.full(values.shape, np.nan)
    elements, units = elements_in(header), []
    row_units = next((column for column in others if folded(header[column]) in ("unit", "units")), None)
    for place, column in enumerate(chosen):
        _, kind, stated = quantity_of(header[column])
        source = units_of.get(column, None if stated else row_units)
        if source is None:
            # So that one file's areas are never matched with another's contents.
            common = (stated or unit or ("" if kind == "content" else kind)) if column in elements else unit
        else:
            common = stated or smallest_unit({unit_named(cell) or cell for cell in grid.text(source)} - {""})
            values[:, place] *= _factors(grid, source, common, header[column])
        units.append(common)
        if column in errors:
            source = units_of.get(errors[column], source)
            factors = 1 if source is None else _factors(grid, source, common, header[errors[column]])
            cells["error"][:, place] = grid.numbers(errors[column]) * factors

    # An element goes by its symbol, unless the symbol would stand for another column too.
    names = [header[column] for column in chosen]
    for place, column in enumerate(chosen):
        symbol = elements[column].name if column in elements else names[place]
        if symbol != names[place] and named_columns(header, symbol, among, elements) == [column]:
            names[place] = symbol
    if left_out := [header[c] for c in others if header[c] and not error_of(header[c]) and grid.has_numbers(c)]:
        notes.append(f"Columns kept as labels, not analysed: {listing(left_out, 12)}.")
    if untitled := [column + 1 for column in others if not header[column] and column and grid.has_numbers(column)]:
        notes.append(f"Left out the numbers without a title, in column {listing(untitled)}.")
    axis = Axis.of_variables(unique_names(names), unit=texts(units))
    meta = sample_coords(grid, others, options.labels)
    roles = column_roles(
        grid,
        name=name_column(grid, others, options.labels),
        value=chosen,
        error=list(errors.values()),
        unit=[*units_of.values(), *grid.titled("units?")],
    )
    return GridRecord(values, axis, "table", meta=meta, cells=cells, notes=notes, roles=roles)


def _marked_missing(values: Array) -> Array:
    """Databases write -9999 and the like for a gap. In a column that has other values that low, it is a value."""
    marked = np.isin(values, NO_VALUE)
    return marked & ~((values < -100) & ~marked).any(axis=0)


def _valid_rows(grid: Grid) -> Grid:
    """Leave out rows that the instrument marks invalid."""
    keep = np.ones(len(grid), bool)
    for column in grid.titled("valid(ity)?"):
        keep &= ~np.isin(texts(map(folded, grid.text(column))), ["0", "false", "no"])
    if not keep.any():
        raise DataError("none of its rows holds a valid measurement")
    return grid if keep.all() else grid.rows(keep).noting(f"Left out {counted((~keep).sum(), 'row')} marked invalid.")


def _factors(grid: Grid, column: int, common: str, name: str) -> Array:
    """What brings each row from its unit in `column` to the `common` one."""
    cells = grid.text(column)
    factors = {cell: conversion(unit_named(cell) or cell, common) for cell in set(cells)}
    if None in factors.values():
        units = listing(sorted({*factors, common} - {""}))
        raise DataError(f"'{name}' comes in units that cannot be converted: {units}. Split the table")
    return np.array([factors[cell] for cell in cells])


def sample_coords(grid: Grid, columns: Sequence[int], labels: Sequence[str] = ()) -> dict[str, Array]:
    """The columns as coordinates, and the names under "sample" if a column has them."""
    coords = {}
    for column, name in zip(columns, unique_names([grid.header[column] for column in columns]), strict=True):
        if grid.header[column]:
            coords[name] = coordinate(grid, column)
    for label in labels:  # a response called Fe is found under "Fe Concentration" too
        alike = [name for name in coords if variable_key(name) == variable_key(label)]
        if alike and folded(label) not in map(folded, coords):
            coords[label] = coords.pop(alike[0])
    for column in name_column(grid, columns, labels):
        names = grid.text(column)
        stems = (ntpath.splitext(name.rpartition("\\")[2])[0] for name in names)
        coords["sample"] = texts(stems) if ":\\" in names[0] else names
    if "sample" in coords and not coords["sample"].any():
        del coords["sample"]  # then the file names them
    return coords


def coordinate(grid: Grid, column: int) -> Array:
    """Numbers where every cell is one; otherwise the text as typed. Names are always text."""
    if naming_rank(grid.header[column]) is not None or not grid.has_numbers(column):
        return grid.text(column)
    cells, typed = grid.cells(column), grid.columns[column]
    if cells.stray.any():
        return typed
    if typed.dtype == object and len(np.unique(cells.values)) < len(set(typed) - {"", "NA"}):
        return typed  # 1.1 and 1.10 are two labels
    whole = (cells.values == np.round(cells.values.clip(-1e15, 1e15))).all()
    return cells.values.astype(np.int64) if whole else cells.values


def name_column(grid: Grid, columns: Sequence[int], labels: Sequence[str] = ()) -> list[int]:
    """The one column that names the samples, or none."""
    columns = [column for column in columns if folded(grid.header[column]) not in map(folded, labels)]
    for column in filter(columns.__contains__, grid.naming_columns()):
        if np.mean(grid.text(column) != "") > 0.5:
            return [column]
    is_corner = not grid.header[0] and any(grid.header) and not (np.diff(grid.numbers(0)) == 1).all()
    first_names = 0 in columns and (not grid.is_numeric(0) or is_corner or numbers_the_rows(grid))
    return [0] if first_names and len(set(grid.text(0))) > 0.9 * len(grid) else []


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

"""Tables whose samples are not in rows: turned on their side, or listed one value to a row."""

import re
from collections import Counter

import numpy as np

from spectra.core.arrays import Array, folded, texts
from spectra.core.errors import listing
from spectra.io.axes import stated_unit
from spectra.io.options import Input
from spectra.io.record import TableError
from spectra.io.tables.grid import Grid
from spectra.io.tables.roles import element_share, error_of, naming_rank, variable_key

VARIABLE = re.compile(r"(element|oxide|analyte|compound|metabolite|parameter|variable)s?([ _]?name)?")
VALUE = re.compile(r"(value|conc(entration|\.)?|content|result|amount|(peak[ _])?area|intensity)( *[(\[].*)?")
MOST_CELLS_PER_VALUE = 100
UNIT = re.compile(r"units?")
# Columns that describe the variables. Short titles take only known endings, since "RI-1" and "Line 2" are samples.
PROPERTY = re.compile(
    r"(r\.t|ret.*(time|index)|m/z|lod|loq|mdl|detection limit)\b.*|(rt|ri|cas|formula|line|dl)[ ._#/-]*"
    r"([(\[].*|min|s|sec|pp[mb]|%|\wg/\w+|no|nr|number|rn|(calc|exp|lit|obs|ref|theo)[a-z]*)?\.?"
)


def with_samples_in_rows(grid: Grid, options: Input) -> Grid:
    """A grid whose columns are elements, or are named in `variables`, is right as it is."""
    named = set(map(variable_key, options.variables or [])) & set(map(variable_key, grid.header))
    if named or element_share(grid.header):
        return grid
    variable, value = grid.titled(VARIABLE), grid.titled(VALUE)
    names = [
        place for place, title in enumerate(grid.header) if naming_rank(title) is not None and place not in variable
    ]
    if names and len(variable) == len(value) == 1:
        rows, note = _pivoted(grid, names[0], variable[0], value[0])
    elif len(variable) == 1 and not value and not names and not grid.is_numeric(variable[0]):
        rows, note = _turned(grid, variable[0])
    elif len(grid) < 200 and element_share(list(grid.text(0))) > 0.6:
        rows, note = _turned(grid, 0)
    else:
        return grid
    reshaped = Grid.of_rows(rows, options.model_copy(update={"decimal": grid.mark}))
    reshaped.notes += [*grid.notes, note]
    return reshaped


def _turned(grid: Grid, variable: int) -> tuple[list[list[str]], str]:
    properties = grid.titled(PROPERTY)
    apart = {variable, *properties}
    samples = [
        column for column in range(len(grid.header)) if column not in apart and np.isfinite(grid.numbers(column)).any()
    ]
    rows = [[grid.header[column], *_typed(grid, column)] for column in [*grid.titled(UNIT)[:1], *samples]]
    note = "Took the columns as samples, since the rows are variables."
    if lost := [grid.header[column] for column in properties if column != variable]:
        note += f" Left out {listing(lost)}."
    return [["sample", *grid.text(variable)], *rows], note


def _pivoted(grid: Grid, name: int, variable: int, value: int) -> tuple[list[list[str]], str]:
    """A repeated variable starts another replicate. Columns that are constant within every sample become labels."""
    cells, unit = [_typed(grid, column) for column in range(len(grid.header))], stated_unit(grid.header[value])
    for column, key in [(name, folded), (variable, variable_key)]:  # the first spelling stands for all
        spellings: dict[str, str] = {}
        cells[column] = texts(spellings.setdefault(key(cell), cell) for cell in cells[column])
    spread = {value: f" ({unit})" * bool(unit)}  # the columns that each variable gets, and the ends of their titles
    spread |= dict.fromkeys(grid.titled(UNIT)[:1], f"{spread[value]} unit")
    spread |= {column: " error" for column, title in enumerate(grid.header) if error_of(title)}
    others = [column for column in range(len(cells)) if column != variable and column not in spread]
    count = len(set(cells[name]))
    labels = [column for column in others if len(set(zip(cells[name], cells[column], strict=True))) == count]
    samples: dict[tuple[str, int], dict[str, str]] = {}
    seen = Counter[tuple[str, str]]()
    for row in zip(*cells, strict=True):
        seen[row[name], row[variable]] += 1
        own = samples.setdefault((row[name], seen[row[name], row[variable]]), {grid.header[c]: row[c] for c in labels})
        own |= {row[variable] + ending: row[column] for column, ending in spread.items()}
    header = list(dict.fromkeys(title for own in samples.values() for title in own))
    if len(header) * len(samples) > MOST_CELLS_PER_VALUE * len(grid) * len(cells):
        raise TableError(f"its samples share too few values of '{grid.header[variable]}'. Give each a row of its own")
    note = f"Gathered each sample's {grid.header[value]} into one row."
    if lost := [grid.header[column] for column in others if column not in labels]:
        note += f" Left out {listing(lost)}."
    return [header, *([own.get(title, "") for title in header] for own in samples.values())], note


def _typed(grid: Grid, column: int) -> Array:
    """The cells as text, all with the file's decimal mark."""
    cells = grid.text(column)
    return cells if grid.columns[column].dtype == object else texts(cell.replace(".", grid.mark) for cell in cells)

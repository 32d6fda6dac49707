"""Tables whose samples are not in rows: turned on their side, or listed one value to a row."""

import re
from collections import Counter
from collections.abc import Callable

import numpy as np

from spectra.core.arrays import Array, folded, texts
from spectra.core.errors import listing
from spectra.io.axes import stated_unit
from spectra.io.options import Input
from spectra.io.record import TableError
from spectra.io.tables.columns import of_one_kind
from spectra.io.tables.evidence import NUMBERED, unlike_samples
from spectra.io.tables.grid import Grid
from spectra.io.tables.peaks import quantity_columns
from spectra.io.tables.roles import (
    BOOKKEEPING,
    DESCRIPTIVE,
    MEASURED,
    VARIABLE,
    element_of,
    element_share,
    error_of,
    is_compound,
    is_setting,
    quantity_of,
    variable_key,
)

UNIT = re.compile(r"(\w+\.? )?units?")
MOST_CELLS_PER_VALUE = 100
# Columns that describe the variables. Short titles take only known endings, since "RI-1" and "Line 2" are samples.
PROPERTY = re.compile(
    r"(r\.t|ret.*(time|index)|m/z|lod|loq|mdl|detection limit)\b.*|(rt|ri|cas|formula|line|dl)[ ._#/-]*"
    r"([(\[].*|min|s|sec|pp[mb]|%|\wg/\w+|no|nr|number|rn|(calc|exp|lit|obs|ref|theo)[a-z]*)?\.?"
    r"|(.*[ _])?(id|no\.?|#)|z|peak|index|mw|mass|energy.*|mean|average|median|min|max|total|sum"
    r"|(mz|rt)(min|max)|npeaks|fill %|s/n\b.*|.* (mass|score|similarity|dot product|presence.*)|dot product"
)
LAYOUTS = "Set input.layout to say whether samples are `rows` or `columns`, or there is one value to a row (`long`)"


def with_samples_in_rows(grid: Grid, options: Input) -> Grid:
    """A grid whose columns are elements, or are named in `variables`, is right as it is."""
    wanted = set(map(variable_key, options.variables or []))
    is_upright = wanted & set(map(variable_key, grid.header)) or element_share(grid.header)
    if options.layout == "rows" or (is_upright and not options.layout):
        return grid
    words = [column for column in range(len(grid.header)) if not grid.is_numeric(column)]
    variable = _variable_column(grid, words, wanted)
    names = [column for column in grid.naming_columns() if column not in variable]
    values = quantity_columns(grid, *MEASURED)
    has_samples = bool(set(names) & set(grid.naming_columns(plainly=True)))
    if has_samples and not options.layout and variable and len(set(grid.text(names[0])) - {""}) == len(grid) > 1:
        return grid  # each sample has one row, so its element or compound is a label
    if options.layout == "long" or (variable and values and not options.layout):
        return _gathered(grid, options, variable, names, values)

    features = quantity_columns(grid, "retention", "mass")
    repeats = [column for column in words if len(set(grid.text(column))) <= len(grid) / 2]
    if options.layout or (not has_samples and (features or set(variable) - set(repeats))):
        return _turned(grid, options, variable, [*words[:1], *features])

    if words[:1] == [0] and len(grid.header) > 2 and not any(is_compound(title, plainly=True) for title in grid.header):
        numbered = all(map(NUMBERED.search, grid.header[1:]))
        compounds = _holds_compounds(grid)
        if compounds and numbered:
            return _turned(grid, options, [0], [])
        if compounds or (numbered and _rows_differ_as_variables_do(grid)):
            raise grid.unclear("its rows look like variables, and its columns like samples", LAYOUTS)
    has_one_value = len(grid.header) - len(words) == 1 and repeats == words
    suspects = repeats if has_one_value else [column for column in variable if column in repeats]
    if any(_crosses(grid, column, repeats) for column in suspects):
        raise grid.unclear("each of its samples has several rows, which may hold different variables", LAYOUTS)
    return grid


def _variable_column(grid: Grid, words: list[int], wanted: set[str]) -> list[int]:
    """The one column that names variables, by its cells or else by its title; or none."""
    by_cells = [c for c in words if _holds_elements(grid, c) or (wanted and _holds_any(grid, c, wanted))]
    return [*by_cells, *(column for column in grid.titled(VARIABLE) if column in words)][:1]


def _candidates(grid: Grid, column: int) -> list[str]:
    """The cells that could name variables, rather than their errors or the settings of a measurement."""
    cells = list(dict.fromkeys(grid.text(column)[:2000]))[:200]
    return [cell for cell in cells if not (error_of(cell) or is_setting(cell) or BOOKKEEPING.fullmatch(folded(cell)))]


def _holds_any(grid: Grid, column: int, keys: set[str]) -> bool:
    return not keys.isdisjoint(map(variable_key, _candidates(grid, column)))


def _holds_elements(grid: Grid, column: int) -> bool:
    cells = _candidates(grid, column)
    elements = list(filter(element_of, cells))
    return len(elements) > 0.6 * len(cells) and element_share(elements) > 0


def _holds_compounds(grid: Grid) -> bool:
    cells = _candidates(grid, 0)
    compounds = [cell for cell in cells if is_compound(cell, plainly=True)]
    return len(compounds) > 0.6 * len(cells) and len({re.sub(r"[\W\d_]", "", name) for name in compounds}) > 1


def _rows_differ_as_variables_do(grid: Grid) -> bool:
    """Variables differ far more than samples do, in their names and in their sizes."""
    stems = {re.sub(r"[\W\d_]", "", name) for name in grid.text(0)}
    if len(stems) < max(len(grid) / 2, 3):
        return False
    sizes = np.ma.log10(np.ma.masked_invalid(grid.matrix(range(1, len(grid.header)))))
    return bool(sizes.mean(axis=1).var() > 10 * sizes.mean(axis=0).var() + 0.05)


def _crosses(grid: Grid, column: int, others: list[int]) -> bool:
    """Whether this column and one of the `others` name each row between them, as in a long table."""
    pairs = (zip(grid.text(column), grid.text(other), strict=True) for other in others if other != column)
    return any(len(set(both)) == len(grid) for both in pairs)


def _turned(grid: Grid, options: Input, variable: list[int], other_names: list[int]) -> Grid:
    """Each column of numbers is a sample, unless it describes the variables."""
    naming = [*variable, *other_names, 0][0]
    labels = set(map(folded, options.labels))
    numeric = [c for c in range(len(grid.header)) if c != naming and np.isfinite(grid.numbers(c)).any()]
    samples = [c for c in numeric if not _describes_variables(grid.header[c]) and folded(grid.header[c]) not in labels]
    stated = [c for c in samples if quantity_of(grid.header[c]).kind or f"{grid.header[c]} unit" in grid.header]
    state_kind = len(stated) > len(samples) / 2  # as in "run1 Peak area"
    state_kind &= not any(quantity_of(grid.header[column]).subject.isdigit() for column in stated)  # "Area 1"
    if state_kind:
        samples = of_one_kind(grid.header, stated, keep_plain=True)
    titles = [grid.header[column] for column in samples]
    if not samples:
        raise grid.unclear("its rows are peaks or variables, but no column holds a sample's values", LAYOUTS)
    if not options.layout and len(titles) > 3 and titles[: len(titles) // 2] == titles[len(titles) // 2 :]:
        raise grid.unclear("its samples stand twice, side by side", "Delete one of the two blocks")
    # A table of peaks may have any number of columns about them, which stand out among numbered samples.
    plain = [title for title in titles if not re.search(r"\d", title)]
    numbered = len(plain) < len(titles) / 2
    is_settled = options.layout or _holds_elements(grid, naming) or (variable and not numbered)
    if not is_settled and (doubtful := _doubtful(titles, grid.matrix(samples).T, plain if numbered else [])):
        raise grid.unclear(
            f"its rows are peaks or variables, but {listing(doubtful, 30)} may not be samples",
            "Set input.layout to `columns`, and list the columns that are no samples in input.labels",
        )
    variables = grid.text(naming)
    for column in reversed(quantity_columns(grid, "retention", "mass")):  # what has no name goes by its time or mass
        variables = np.where(grid.text(naming) == "", grid.text(column), variables)
    units = [column for column in grid.titled(UNIT) if grid.header[column].removesuffix(" unit") not in titles]
    for column in units[:1]:
        variables = np.where(grid.text(column) == "", variables, variables + " (" + grid.text(column) + ")")
    lack_unit = np.array([not quantity_of(name).unit for name in variables])
    rows = []
    for title, column in zip(titles, samples, strict=True):
        name, _, unit = quantity_of(title)
        cells = _rejoined(grid, column)
        if unit:  # it belongs to the numbers, now that the title becomes a name
            cells = np.where(lack_unit & (np.nan_to_num(grid.numbers(column)) != 0), cells + f" {unit}", cells)
        rows.append([name if state_kind or unit else title, *cells])
    note = "Took the columns as samples, since the rows are variables."
    if lost := [grid.header[column] for column in numeric if column not in samples]:
        note += f" Left out {listing(lost)}."
    return _reshaped(grid, ["sample", *variables], rows, note, options)


def _doubtful(titles: list[str], values: Array, unnumbered: list[str]) -> list[str]:
    """If one column is no sample, others may pass for one by chance. A class's mean and spread repeat its name."""
    unlike = unlike_samples(titles, values)
    classes = [title for title in unnumbered if not re.search("blank|qc|std", title, re.I)]
    has_repeats = len(set(classes)) < len(classes)
    return list(dict.fromkeys([*unnumbered, *unlike])) if unlike or has_repeats else []


def _rejoined(grid: Grid, column: int) -> Array:
    """The cells with the errors and units that once stood in them."""
    cells, title = _typed(grid, column), grid.header[column]
    for ending, joint in [(" ±", " ± "), (" unit", " ")]:
        if title + ending in grid.header:
            more = _typed(grid, grid.header.index(title + ending))
            cells = np.where((more == "") | (cells == ""), cells, cells + joint + more)
    return cells


def _describes_variables(title: str) -> bool:
    quantity = quantity_of(title)
    is_about = error_of(title) or quantity.kind in DESCRIPTIVE
    is_numbered = re.search(r"[ _-]\d+$", title)  # "Std 1" and "DL 7" are samples
    return bool(PROPERTY.fullmatch(folded(title)) or not quantity.subject or (is_about and not is_numbered))


def _gathered(grid: Grid, options: Input, variable: list[int], names: list[int], values: list[int]) -> Grid:
    """A long table. Without titles to go by, its columns are the sample, the variable and the value, in that order."""
    free = [column for column in range(len(grid.header)) if column not in (*variable, *names[:1], *values[:1])]
    if len(grid.header) == 3:
        names, variable, values = (known or [free.pop(0)] for known in (names, variable, values))
    if not variable or not values:
        raise grid.unclear("its columns do not say what they hold", "Head them Sample, Variable and Value")
    repeated = len(set(grid.text(variable[0]))) < 0.7 * len(grid)
    names = names or [column for column in free if repeated and _crosses(grid, variable[0], [column])][:1]
    if repeated and not names:
        raise grid.unclear("its variables repeat, but no column names the samples", "Head that column Sample")
    if grid.header.count(grid.header[values[0]]) > 1:
        raise grid.unclear(f"several columns are headed {grid.header[values[0]]}", "Head each with its sample's name")
    if not names:  # one sample, which its file names
        grid = Grid([*grid.header, "sample"], [*grid.columns, texts([""] * len(grid))], grid.mark, grid.notes)
    return _pivoted(grid, names[0] if names else len(grid.header) - 1, variable[0], values[0], options)


def _pivoted(grid: Grid, name: int, variable: int, value: int, options: Input) -> Grid:
    """A repeated variable starts another replicate. Columns that are constant within every sample become labels."""
    cells = [_typed(grid, column) for column in range(len(grid.header))]
    if cells[name][0]:  # a name may stand in its sample's first row alone
        cells[name] = cells[name][np.maximum.accumulate(np.arange(len(grid)) * (cells[name] != ""))]
    cells[name], cells[variable] = _as_first_spelt(cells[name], folded), _as_first_spelt(cells[variable], variable_key)
    title = grid.header[value]
    unit = quantity_of(title).unit or stated_unit(title)
    spread = {value: f" ({unit})" * bool(unit)}  # the columns that each variable gets, and the ends of their titles
    units = [column for column in grid.titled(UNIT) if column > value] or grid.titled(UNIT)
    spread |= dict.fromkeys(units[:1], f"{spread[value]} unit")
    errors = [c for c, own in enumerate(grid.header) if (found := error_of(own)) and found.unit in ("", unit)]
    spread |= dict.fromkeys([column for column in errors if "rel" not in folded(grid.header[column])][:1], " error")
    others = [column for column in range(len(cells)) if column != variable and column not in spread]
    count = len(set(cells[name]))
    labels = [column for column in others if len(set(zip(cells[name], cells[column], strict=True))) == count]
    samples: dict[tuple[str, int], dict[str, str]] = {}
    seen = Counter[tuple[str, str]]()
    for row in zip(*cells, strict=True):
        seen[row[name], row[variable]] += 1
        own = samples.setdefault((row[name], seen[row[name], row[variable]]), {"sample": row[name]})
        own |= {grid.header[column]: row[column] for column in labels if column != name}
        own |= {row[variable] + ending: row[column] for column, ending in spread.items()}
    header = list(dict.fromkeys(title for own in samples.values() for title in own))
    if len(header) * len(samples) > MOST_CELLS_PER_VALUE * len(grid) * len(cells):
        raise TableError(f"its samples share too few values of '{grid.header[variable]}'. Give each a row of its own")
    note = f"Gathered each sample's {title} into one row."
    if lost := [grid.header[column] for column in others if column not in labels]:
        note += f" Left out {listing(lost)}."
    rows = [[own.get(title, "") for title in header] for own in samples.values()]
    reshaped = _reshaped(grid, header, rows, note, options)
    reshaped.labels = [grid.header[column] for column in labels]
    return reshaped


def _as_first_spelt(cells: Array, key: Callable[[str], str]) -> Array:
    spellings: dict[str, str] = {}
    return texts(spellings.setdefault(key(cell), cell) for cell in cells)


def _reshaped(grid: Grid, header: list[str], rows: list[list[str]], note: str, options: Input) -> Grid:
    columns = [texts(cells) for cells in zip(*rows, strict=True)]
    reshaped = Grid.tidied(header, columns, grid.mark, options, as_typed=False)
    reshaped.notes += [*grid.notes, note]
    return reshaped


def _typed(grid: Grid, column: int) -> Array:
    """The cells as text, all with the file's decimal mark."""
    cells = grid.columns[column]
    if cells.dtype == object:
        return cells
    return texts("" if np.isnan(cell) else str(cell).removesuffix(".0").replace(".", grid.mark) for cell in cells)

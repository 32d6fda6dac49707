"""Which columns of a table are analysed. They hold quantities of one kind; errors and units go with them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

import numpy as np

from spectra.core.arrays import folded
from spectra.core.errors import listing
from spectra.io.axes import stated_unit
from spectra.io.options import Input
from spectra.io.tables.grid import Grid
from spectra.io.tables.roles import (
    BOOKKEEPING,
    DESCRIPTIVE,
    MEASURED,
    Analyte,
    element_of,
    element_share,
    error_of,
    is_compound,
    is_setting,
    naming_rank,
    quantity_of,
    subject_key,
    variable_key,
)

GASES = {"CO", "CO2", "NO2", "N2O", "SO2", "H2O"}  # a GC measures these, so they show no table of elements
WITH_ELEMENTS = re.compile(r"l\.?o\.?i\b.*|ri")  # loss on ignition, and the refractive index of glass
FLAGGED = re.compile(r"\d+[.,]\d+ ?(\*+|[BEJU])")
CHOOSE = "Name the columns to analyse in input.variables"


def elements_in(header: list[str]) -> dict[int, Analyte]:
    """The columns that name an element or oxide, in any letter case if that is the table's habit."""
    exact, loose = (
        {c: found for c, name in enumerate(header) if (found := element_of(name, case))} for case in (False, True)
    )
    elements = exact
    if len(loose) >= 3 and len(loose) > 2 * sum(len(found.name) > 1 for found in exact.values()):
        elements = loose | {column: found for column, found in exact.items() if header[column].istitle()}
    # After X, Y is a place and not yttrium.
    titles = list(map(folded, header))
    return {c: found for c, found in elements.items() if not (c and titles[c - 1 : c + 1] == ["x", "y"])}


def named_columns(header: list[str], wanted: str, among: Sequence[int], elements: dict[int, Analyte]) -> list[int]:
    """The columns that a name in `variables` stands for: by title, else by element, else as a glob."""
    titled = [c for c in among if folded(header[c]) == folded(wanted) and (c in elements or not element_of(wanted))]
    of_element = [c for c in among if c in elements and variable_key(header[c]) == variable_key(wanted)]
    return (
        titled
        or of_one_kind(header, of_element, keep_plain=True)
        or [column for column in among if fnmatchcase(folded(header[column]), folded(wanted))]
    )


def value_columns(grid: Grid, among: Sequence[int], options: Input, only_elements: bool) -> list[int]:
    header, elements = grid.header, elements_in(grid.header)
    labels = set(map(variable_key, [*options.labels, *grid.labels]))
    among = [column for column in among if variable_key(header[column]) not in labels]
    if options.variables is not None:
        named = (c for wanted in options.variables for c in named_columns(header, wanted, among, elements))
        return list(dict.fromkeys(named))

    measured = [column for column in among if column in elements and _is_for_numbers(grid, column)]
    subjects = set(map(subject_key, header))
    others = [column for column in among if column not in elements and _could_be_measured(grid, column, subjects)]
    unknown = [column for column in others if not is_setting(header[column])]
    if only_elements or _are_the_analytes(grid, measured, unknown, elements):
        # Beside "Fe-Ka Area", "Rh-Ka-Inc Area" is one more area.
        kinds = {quantity_of(header[column]).kind for column in measured} & {"area", "intensity"}
        alike = [c for c in unknown if quantity_of(header[c]).kind in kinds and quantity_of(header[c]).subject]
        alike += [column for column in unknown if WITH_ELEMENTS.fullmatch(folded(header[column]))]
        return of_one_kind(header, sorted({*measured, *([] if only_elements else alike)}), keep_plain=True)

    chosen = of_one_kind(header, sorted(measured + unknown) or others)  # alone, weights and volumes are the data
    compounds = [column for column in chosen if column in elements or is_compound(header[column])]
    if len(compounds) >= max(3, 0.7 * len(chosen)):
        return _with_their_like(header, compounds, chosen)
    quantities = [header[column] for column in chosen if not quantity_of(header[column]).subject]
    if len(quantities) >= 2 and len(quantities) > len(chosen) / 2:
        raise grid.unclear(f"{listing(quantities)} are different quantities, as in a list of peaks", CHOOSE)
    return chosen


def _with_their_like(header: list[str], compounds: Sequence[int], among: Sequence[int]) -> list[int]:
    """No rule of spelling knows every compound. So a column also counts if it shares a kind of quantity or a word of
    its title with them, or stands between two, since labels come before or after the measurements."""

    def marks(column: int) -> set[str]:
        subject, kind, _ = quantity_of(header[column])
        return {kind, *re.findall(r"[^\W\d_]{2,}", folded(subject))} - {""}

    known = set(compounds)
    uses = Counter(mark for column in known for mark in marks(column))
    shared = {mark for mark, count in uses.items() if count > 1 or mark in MEASURED}
    plain = [column for column in known if is_compound(header[column], plainly=True)]
    between = range(min(plain, default=0), max(plain, default=0))
    return [column for column in among if column in known or column in between or marks(column) & shared]


def of_one_kind(header: list[str], columns: Sequence[int], *, keep_plain: bool = False) -> list[int]:
    """Of contents, areas, intensities and the like, one kind. A table that mostly states no kind is taken whole.

    With `keep_plain`, the columns are known to belong together, so those that state no kind are of the chosen one.
    """
    groups: dict[str, list[int]] = {}
    for column in columns:
        kind = quantity_of(header[column]).kind
        if kind in DESCRIPTIVE:  # it describes no other column, so it names a variable, as "m/z 43" does
            kind = "physical" if stated_unit(header[column]) else ""
        groups.setdefault(kind, []).append(column)
    plain, stated = groups.get("", []), [kind for kind in MEASURED if kind in groups]
    if not stated:
        return list(columns) if len(groups.get("physical", [])) > len(plain) else plain or list(columns)

    def subjects(some: Iterable[int]) -> set[str]:
        return {subject_key(header[column]) for column in some}

    # Beside "Fe (Int)", a plain "Fe" is the content.
    if subjects(plain) & subjects(c for kind in stated if kind != "content" for c in groups[kind]):
        return sorted(plain + groups.get("content", []))
    largest = max(len(groups[kind]) for kind in stated)
    best = next(groups[kind] for kind in stated if len(groups[kind]) >= largest / 2)
    if keep_plain:
        return sorted(best + plain)
    if len(best) >= max(len(plain), 2):
        compounds = best + [column for column in plain if is_compound(header[column])]
        return _with_their_like(header, compounds, sorted(best + plain))
    return [column for column in columns if quantity_of(header[column]).kind != "physical"]


def _are_the_analytes(grid: Grid, measured: list[int], unknown: list[int], elements: dict[int, Analyte]) -> bool:
    """Whether it is a table of elements, whose other numbers are then labels."""
    names = {elements[column].name for column in measured} - GASES
    if len(names) < 2 or all(len(name) == 1 for name in names):
        return False
    compounds = [
        grid.header[c] for c in unknown if is_compound(grid.header[c]) and not quantity_of(grid.header[c]).kind
    ]
    if len(names) >= 3 and len(compounds) > len(names) and not error_columns(grid.header, measured):
        raise grid.unclear(f"it has both elements and other variables, such as {listing(compounds, 3)}", CHOOSE)
    return len(names) >= min(len(compounds), 3) if len(unknown) <= 2 * len(names) else len(names) >= 3


def _is_for_numbers(grid: Grid, column: int) -> bool:
    """An element's column with text in it is a faulty column of values, unless it holds text alone."""
    cells = grid.cells(column)
    return not cells.stray.any() or any(cell[:1].isdigit() for cell in grid.text(column))


def _could_be_measured(grid: Grid, column: int, subjects: set[str]) -> bool:
    title = grid.header[column]
    name, quantity, error = folded(title), quantity_of(title), error_of(title)
    if BOOKKEEPING.fullmatch(name) or naming_rank(name) is not None or (error and subject_key(error.name) in subjects):
        return False
    if quantity.kind in DESCRIPTIVE and (not quantity.subject or _has_own_values(grid.header, title)):
        return False
    is_place = name == "y" and "x" in subjects
    if is_place or (column == 0 and numbers_the_rows(grid)):
        return False
    # Numbers with a flag, as in "1.5*", are faulty values and no labels.
    return grid.has_numbers(column) or (column > 0 and any(map(FLAGGED.fullmatch, grid.text(column)[:20])))


def _has_own_values(header: list[str], title: str) -> bool:
    """Whether another column measures what this one describes, as "Fe" does beside "Fe LOD"."""
    same = (other for other in header if subject_key(other) == subject_key(title))
    return any(quantity_of(other).kind in ("", *MEASURED) for other in same)


def numbers_the_rows(grid: Grid) -> bool:
    """Whether the first column holds serial numbers: consecutive ones or, before elements, any that differ."""
    title = grid.header[0]
    if len(grid) < 5 or not grid.is_numeric(0) or element_of(title) or BOOKKEEPING.fullmatch(folded(title)):
        return False
    numbers = grid.numbers(0)
    differ = (numbers == numbers.round()).all() and len(set(numbers)) == len(numbers)
    return bool(differ and ((np.diff(numbers) == 1).all() or element_share(grid.header)))


def error_columns(header: list[str], values: Sequence[int]) -> dict[int, int]:
    """The column of errors of each column of values that has one."""
    titles = {folded(title): column for column, title in reversed(list(enumerate(header)))}
    subjects = {subject_key(header[column]): column for column in reversed(values)}
    errors: dict[int, int] = {}
    for column, title in enumerate(header):
        if (error := error_of(title)) and column not in values:
            owner = titles.get(folded(error.name), subjects.get(subject_key(error.name))) if error.name else column - 1
            if owner is not None and owner in values and _shares_unit(error.unit, quantity_of(header[owner]).unit):
                errors[owner] = column
    return errors


def _shares_unit(of_errors: str, of_values: str) -> bool:
    """A percentage beside values in no stated unit may be a relative error."""
    return not of_errors or (of_errors == of_values if of_values else of_errors != "%")

"""Finding the column titles among the first lines of a table."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile, zip_longest

import numpy as np

from spectra.core.arrays import Array, texts
from spectra.core.places import place_columns
from spectra.io.axes import is_axis_title
from spectra.io.decimals import is_number, to_number
from spectra.io.record import NotData, TableError
from spectra.io.tables.cells import MISSING, parse_cells
from spectra.io.tables.roles import (
    CONTENT_UNIT,
    SETTING_UNIT,
    VARIABLE,
    element_share,
    error_of,
    naming_rank,
    quantity_of,
)
from spectra.io.tables.units import unit_named

MOST_HEADER_LINES = 6
STARTS_AS_NUMBER = re.compile(r"(< ?)?[-+]?\d[\d.,]*( ?(±|\+/-|%|pp[mb]|\w?g/).*)?", re.I)
TIMED_UNIT = re.compile(r"(\w{1,6}[*·.])?(m?s|secs?|seconds?|mins?|minutes?)", re.I)  # of times and areas
Rows = list[list[str]]


def find_header(rows: Rows, stated: int | None = None) -> tuple[list[str], int]:
    """The column titles (blank if there are none), and the line on which the data start.

    `stated` is the line of the titles, counted from 1, or 0 for none.
    """
    lines = [line for line, row in enumerate(rows) if any(row)]
    filled = [rows[line] for line in lines]
    if not lines:
        raise NotData("it is empty")
    if stated == 0:
        return [], lines[0]
    if stated and stated - 1 not in lines[:-1]:
        raise TableError(f"line {stated} is empty, or has no rows below it. Correct input.header")
    titles, first = _titles_from(filled, lines.index(stated - 1), stated=True) if stated else _search(filled)
    return list(titles), lines[first]


def lined_up(header: list[str], rows: Rows, *, by_spaces: bool) -> list[str]:
    """A title for every column. Numbers that would stand under the wrong title, or under none, are refused."""
    data = [row for row in rows if any(map(is_number, reversed(row)))]
    if header and data and all(len(row) == len(header) + 1 and row[-1] for row in data):
        has_names = naming_rank(header[0]) is None and len({row[0] for row in data}) == len(data)
        if has_names and not any(is_number(row[0]) and not row[0].isdigit() for row in data):
            header = ["", *header]  # as R writes it, with no title over the names
    for row in data if header else []:
        if any(map(is_number, row[len(header) :])) or (by_spaces and len(row) != len(header)):
            raise TableError(
                f"its rows do not line up with its titles. {shown(header, [row])}"
                "Look for a stray separator, or set input.separator or input.header"
            )
    return header + [""] * (max(map(len, rows)) - len(header))


def shown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The titles and some rows, cell by cell, for an error message."""
    lines = ["Its first lines were understood as:"]
    for role, row in [("titles", header), *(("data", row) for row in rows)]:
        cells = [f"{cell[:14]:14}" for cell in row[:6]] + [f"and {len(row) - 6:,} more"] * (len(row) > 6)
        lines.append(f"  {role + ':':8}{' | '.join(cells) if any(row) else '(none)'}".rstrip())
    return "\n".join(lines) + "\n"


def _search(rows: Rows) -> tuple[list[str], int]:
    widths = [len(row) - row.count("") for row in rows]
    usual = np.median(widths[-20:])
    numeric = [all(map(is_number, filter(None, row))) for row in rows] if usual <= 3 else []
    if numeric and np.mean(numeric[-20:]) > 0.7:
        # Lines of "key, value" may precede a spectrum, so take the last lines before the numbers.
        first = next(line for line in range(len(rows)) if numeric[line] and widths[line] >= usual)
        upper = rows[first - 2] if first > 1 else [""]
        is_titled = is_axis_title(upper[0]) or place_columns(upper)
        if is_titled and len(upper) == len(rows[first - 1]) and not any(map(is_number, upper)):
            return _titles_from(rows, first - 2, stated=True)  # units, or a faulty row, stand below the titles
        return rows[first - 1] if first and len(rows[first - 1]) >= usual else [], first
    wide = max(0.6 * usual, min(usual, 2))
    top = next((line for line, row in enumerate(rows) if widths[line] >= wide and not row[0].startswith("# ")), None)
    if top is None:
        raise NotData("it holds no table")
    top = _after_preamble(rows, widths, top)
    if not _is_header(rows[top], rows[top + 1] if rows[top + 1 :] else []):
        return [], top
    if top + 1 == len(rows):
        raise NotData("it holds no rows of data")
    return _titles_from(rows, top, stated=False)


def _after_preamble(rows: Rows, widths: list[int], top: int) -> int:
    """Lines of "key, value" can be nearly as wide as a narrow table. Its titles are wider, and stand over numbers."""
    for line in range(top + 1, len(rows) - 1):
        if sum(map(is_number, rows[line - 1][:50])) > max(widths[line - 1] // 2, 1):
            break  # the data have begun
        is_words = _announces_names(rows[line][0]) or not any(map(STARTS_AS_NUMBER.fullmatch, rows[line]))
        follows_numbers = any(is_number(cell) for row in rows[top:line] for cell in row)
        far = line - top >= MOST_HEADER_LINES
        if is_words and (follows_numbers or far) and widths[line] > max(widths[:line]):
            return line if any(STARTS_AS_NUMBER.fullmatch(c) for row in rows[line : line + 4] for c in row) else top
    return top


def _titles_from(rows: Rows, top: int, *, stated: bool) -> tuple[list[str], int]:
    """Row `top` holds no data. The titles are in it or, unless it is `stated`, in a line near it."""
    example = next((row for row in rows[top + 1 :] if any(map(STARTS_AS_NUMBER.fullmatch, row))), [])
    end = top + 1
    while end < min(len(rows) - 1, top + MOST_HEADER_LINES) and _lacks_numbers(rows[end], example):
        end += 1
    if end == 1:  # the usual lone line, whose thousands of titles need no weighing
        return rows[0], 1
    best = top if stated else max(range(end), key=lambda line: (_likeness(rows[line], line >= top), line == top))
    captions = list(takewhile(lambda row: _is_caption(row, example), rows[best + 1 : end]))
    above = rows[:best][-1:]
    titles = _told_apart(rows[best], captions + above)
    units_above = [row for row in above if sum(map(bool, map(unit_named, row))) > 1]
    return _completed(titles, captions + units_above), best + 1 + len(captions)


def _likeness(row: list[str], wide: bool) -> tuple[float, bool, int]:
    """How much a line looks like the column titles, rather than like a title, group names or units."""
    names_samples = wide and any(naming_rank(cell) is not None for cell in row[:3])
    distinct = {cell for cell in row if cell and not _is_unit(cell)}
    return element_share(row) * len(row), names_samples, wide * len(distinct)


def _spanning(row: list[str]) -> list[str]:
    """A title stands for the empty cells after it too."""
    spanned = [""]
    for cell in row:
        spanned.append(cell or spanned[-1])
    return spanned[1:]


def _told_apart(titles: list[str], others: Rows) -> list[str]:
    """Where "Area" heads several columns, a line above or below says whose area each is."""
    uses = Counter(titles)
    repeated = [c for c, title in enumerate(titles) if title and uses[title] > 1 and not quantity_of(title).subject]
    if not repeated or not others:
        return titles
    lines = [_spanning(row + [""] * len(titles)) for row in others]
    names = max(lines, key=lambda line: len({line[column] for column in repeated if not _is_unit(line[column])}))
    subjects = [quantity_of(name).subject for name in names]
    return [
        f"{subjects[column]} {title}".strip() if column in repeated else title for column, title in enumerate(titles)
    ]


def _completed(titles: list[str], others: Rows) -> list[str]:
    """The titles, with the units, and words such as "Area" or "Error", that stand above or below them."""
    completed, last = [], ""
    for title, *cells in zip_longest(titles, *others, fillvalue=""):
        last = title or last  # a title may span its value and its error
        if word := next(filter(_is_quantity, cells), ""):
            title = f"{last} {word}".strip()
        # Any unit matters to an axis or a quantity. Other titles stay as they are, unless it is one of content.
        is_bare = is_axis_title(title) or _is_quantity(title) or word
        units = (cell.strip("()[]") for cell in cells if cell != word)
        unit = next(
            (unit_named(unit) or unit for unit in units if unit_named(unit) or (is_bare and _is_unit(unit))), ""
        )
        title = title or next((cell for cell in cells if naming_rank(cell) is not None), "")
        completed.append(f"{title} ({unit})" if title and unit and not title.endswith((")", "]")) else title)
    return completed


def _is_quantity(cell: str) -> bool:
    error, quantity = error_of(cell), quantity_of(cell)
    return bool(not error.name if error else quantity.kind and not quantity.subject and not _is_unit(cell))


def _is_unit(cell: str) -> bool:
    bare = cell.strip("()[]")
    return bool(
        unit_named(bare) or TIMED_UNIT.fullmatch(bare) or CONTENT_UNIT.fullmatch(bare) or SETTING_UNIT.fullmatch(bare)
    )


def _is_caption(row: list[str], data: list[str]) -> bool:
    """Of the rows without numbers, one that names a sample and no unit is a failed measurement."""
    named = row[0] not in MISSING and not any(map(is_number, data[:1]))
    return not named or any(_is_unit(cell) or _is_quantity(cell) for cell in _over_numbers(row, data))


def _over_numbers(row: list[str], data: list[str]) -> Array:
    return texts(cell for cell, under in zip(row, data, strict=False) if STARTS_AS_NUMBER.fullmatch(under))


def _lacks_numbers(row: list[str], data: list[str]) -> bool:
    """It has no measurement where a row of data has numbers: only text, or nothing and no name either."""
    over = _over_numbers(row, data)
    cells = parse_cells(over, ".")
    if not len(over) or any(map(STARTS_AS_NUMBER.fullmatch, over)):
        return False
    return bool(np.isnan(cells.values).all() and (cells.stray.any() or row[0] in MISSING))


def _announces_names(cell: str) -> bool:
    return naming_rank(cell) is not None or bool(VARIABLE.fullmatch(cell.lower()))


def _is_header(row: list[str], below: list[str]) -> bool:
    """Numbers are titles only after a word for the samples, or where they rise as the channels of a spectrum do."""
    positions = [number for cell in row if (number := to_number(cell, "," if "," in cell else ".")) is not None]
    steps = np.diff(positions[len(positions) // 8 :])
    over_names = any(cell and not is_number(cell) for cell in below[:1])
    has_corner = _announces_names(row[0]) or (not row[0] and (over_names or set(steps) == {1}))
    if not positions or has_corner or (len(steps) > 8 and abs(np.sign(steps).mean()) == 1):
        return True
    return any(
        cell.lower() not in MISSING and not is_number(cell) and not cell.startswith("<") and is_number(under)
        for cell, under in zip(row, below, strict=False)
    )

"""Finding the column titles among the first lines of a table."""

import re
from itertools import takewhile, zip_longest

import numpy as np

from spectra.core.arrays import Array, texts
from spectra.io.axes import AXIS_TITLE
from spectra.io.decimals import is_number
from spectra.io.record import NotData
from spectra.io.tables.cells import MISSING, parse_cells
from spectra.io.tables.roles import element_share, error_of, naming_rank, unit_named

MOST_HEADER_LINES = 6
RATIO_UNIT = re.compile(r"\W?\w?(g|mol|l)/\w{1,4}\W?", re.I)


def find_header(rows: list[list[str]]) -> tuple[list[str], int]:
    """The column titles (blank if there are none), and the line on which the data start."""
    filled = [len(row) - row.count("") for row in rows]
    lines = [line for line, count in enumerate(filled) if count]
    if not lines:
        raise NotData("it is empty")
    usual = np.median([filled[line] for line in lines[-20:]])
    numeric = [all(map(is_number, filter(None, row))) for row in rows] if usual <= 3 else []
    if numeric and np.mean([numeric[line] for line in lines[-20:]]) > 0.7:
        # Lines of "key, value" may precede a spectrum, so take the last line before the numbers.
        first = next(line for line in lines if numeric[line] and filled[line] >= usual)
        above = [line for line in lines if line < first]
        if len(above) > 1 and AXIS_TITLE.match(rows[above[-2]][0]) and _is_faulty_row(rows[above[-1]], rows[above[-2]]):
            first = above.pop()
        return rows[above[-1]] if above and len(rows[above[-1]]) >= usual else [], first
    wide = max(0.6 * usual, min(usual, 2))
    top = next((line for line in lines if filled[line] >= wide and not rows[line][0].startswith("# ")), None)
    if top is None:
        raise NotData("it holds no table")
    below = lines[lines.index(top) + 1 :]
    if not _is_header(rows[top], rows[below[0]] if below else []):
        return [], top
    if not below:
        raise NotData("it holds no rows of data")
    titles, first = _among_several([rows[line] for line in lines], lines.index(top))
    return titles, lines[first]


def _among_several(rows: list[list[str]], top: int) -> tuple[list[str], int]:
    """As `find_header`, from rows that are not empty. Row `top` is the first wide one, and holds no data."""
    example = next((row for row in rows[top + 1 :] if any(map(is_number, row))), [])
    end = top + 1
    while end < min(len(rows) - 1, top + MOST_HEADER_LINES) and _lacks_numbers(rows[end], example):
        end += 1
    if end == 1:  # the usual lone line, whose thousands of titles need no weighing
        return rows[0], 1
    best = max(range(end), key=lambda line: (_likeness(rows[line], line >= top), line == top))
    captions = list(takewhile(lambda row: _is_caption(row, example), rows[best + 1 : end]))
    above = [row for row in rows[:best][-1:] if sum(map(bool, map(unit_named, row))) > 1]
    return _completed(rows[best], captions + above), best + 1 + len(captions)


def _likeness(row: list[str], wide: bool) -> tuple[float, bool]:
    """How much a line looks like the column titles, rather than like a title, group names or units."""
    return element_share(row) * len(row), wide and naming_rank(row[0]) is not None


def _completed(titles: list[str], others: list[list[str]]) -> list[str]:
    """The titles, with the units and the word "error" that stand above or below them."""
    completed, last = [], ""
    for title, *cells in zip_longest(titles, *others, fillvalue=""):
        last = title or last  # a title may span its value and its error
        if error := next((cell for cell in cells if (found := error_of(cell)) and not found.name), ""):
            title = f"{last} {error}"
        unit = next(filter(None, cells if AXIS_TITLE.match(title) else map(unit_named, cells)), "")
        title = title or next((cell for cell in cells if naming_rank(cell) is not None), "")
        completed.append(f"{title} ({unit})" if title and unit else title)
    return completed


def _is_faulty_row(row: list[str], header: list[str]) -> bool:
    return len(row) == len(header) and any(map(is_number, row)) and not any(map(is_number, header))


def _is_caption(row: list[str], data: list[str]) -> bool:
    """Of the rows without numbers, one that names a sample and no unit is a failed measurement."""
    named = row[0] not in MISSING and not any(map(is_number, data[:1]))
    return not named or any(unit_named(cell) or RATIO_UNIT.fullmatch(cell) for cell in _over_numbers(row, data))


def _over_numbers(row: list[str], data: list[str]) -> Array:
    return texts(cell for cell, under in zip(row, data, strict=False) if is_number(under))


def _lacks_numbers(row: list[str], data: list[str]) -> bool:
    """It has no measurement where a row of data has numbers: only text, or nothing and no name either."""
    cells = parse_cells(_over_numbers(row, data), ".")
    return len(cells.values) > 0 and bool(np.isnan(cells.values).all() and (cells.stray.any() or row[0] in MISSING))


def _is_header(row: list[str], below: list[str]) -> bool:
    positions = [
        float(cell.replace(",", ".")) for cell in row if re.fullmatch(r"[-+]?\d+([.,]\d*)?(e[-+]?\d+)?", cell, re.I)
    ]
    steps = np.diff(positions[len(positions) // 8 :])
    if not positions or naming_rank(row[0]) is not None or (len(steps) > 8 and abs(np.sign(steps).mean()) == 1):
        return True
    return any(
        cell.lower() not in MISSING and not is_number(cell) and not cell.startswith("<") and is_number(under)
        for cell, under in zip(row, below, strict=False)
    )

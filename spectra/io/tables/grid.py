"""Delimited text or a worksheet, as titled columns: whatever its separator, decimal mark or title lines."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from io import StringIO
from itertools import islice, zip_longest
from typing import Any, Self

import numpy as np

from spectra.core.arrays import Array, as_text, folded, texts
from spectra.core.errors import DataError, counted, listing
from spectra.io.decimals import find_decimal_mark, is_number
from spectra.io.options import Input
from spectra.io.record import NotData
from spectra.io.tables.cells import Cells, parse_cells
from spectra.io.tables.dialect import find_separator, plain_lines, read_columns, split_line
from spectra.io.tables.header import find_header
from spectra.io.tables.roles import BOOKKEEPING, naming_rank, unit_named
from spectra.io.text import decode

HEAD_LINES = 100
MOST_VOTES = 5000  # cells that are asked for the decimal mark
LEADING_NUMBER = re.compile(r"<? ?([-+]?\d[\d.,]*)(?: ?(?:±|\+/-|%|pp[mb]|\w?g/).*)?", re.I)
# The names of rows that are no samples, wherever they stand.
NO_SAMPLE = {
    name + ending
    for name in (
        *("mean", "average", "median", "stdev", "std dev", "std. dev", "st. dev", "standard deviation", "rsd", "%rsd"),
        *("stddev", "lod", "loq", "detection limit", "method", "unit"),
    )
    for ending in ("", "s", ".", ":")
}
TOTAL = re.compile(r"(grand )?(totals?|sum):?")  # only at the foot
STATISTIC = re.compile(r"(s\.?d\.?|std|min(imum)?|max(imum)?|n|count|cv|range):?")
WITH_UNIT = re.compile(r"([-+]?\d[\d.,]*) ?([^\W\d_][^\s\d]{0,5}|%)")
WITH_ERROR = re.compile(r"([-+]?\d[\d.,]*) ?(?:±|\+/?-) ?(\d[\d.,]*)")
CODE_OR_WORD = re.compile(r"0\d+|.*[^-+\d.,eE].*")


@dataclass
class Grid:
    """A column is an array of numbers where every cell is a plain one, and otherwise the text as typed."""

    header: list[str]
    columns: list[Array]
    mark: str = "."
    notes: list[str] = field(default_factory=list)
    _parsed: dict[int, Cells] = field(default_factory=dict)
    _numeric: dict[int, bool] = field(default_factory=dict)

    @classmethod
    def of_text(cls, data: bytes, options: Input, *, as_typed: bool = False) -> Self:
        """`data` are in UTF-8."""
        text = plain_lines(data)
        lines = [line.decode() for line in text.split(b"\n", HEAD_LINES)[:HEAD_LINES]]
        separator = find_separator(lines)
        head = [split_line(line, separator) for line in lines]
        header, first = find_header(head)
        _require_whole_last_line(text, separator, head[first:])
        width = max(len(header), *map(len, head[first:]))
        header += [""] * (width - len(header))
        labels = set(map(folded, options.labels))
        typed = [
            as_typed or folded(name) in labels or _stays_text(name, column, head[first : first + 8])
            for column, name in enumerate(header)
        ]
        mark: str = options.decimal or "."
        columns = read_columns(text, first, separator, mark, typed)
        if not options.decimal:
            # Columns that pandas took for numbers have lost their spelling, but the first rows still show it.
            spelt = zip_longest([""] * width, *head[first:], fillvalue="")
            cells = [one if one.dtype == object else few for one, few in zip(columns, spelt, strict=True)]
            mark = _decimal_mark(header, cells, separator)
            columns = columns if mark == "." else read_columns(text, first, separator, mark, typed)
        grid = cls(header, columns, mark)._without_blanks()
        return (
            grid if as_typed else grid._without_summaries()._without_errors_in_cells()._without_units_in_cells(labels)
        )

    @classmethod
    def of_rows(cls, rows: Iterable[Sequence[Any]], options: Input, *, as_typed: bool = False) -> Self:
        text = StringIO()
        csv.writer(text, delimiter="\t").writerows([_spelt(cell) for cell in row] for row in rows)
        return cls.of_text(text.getvalue().encode(), options, as_typed=as_typed)

    def __len__(self) -> int:
        return len(self.columns[0])

    def rows(self, keep: Array) -> "Grid":
        return self if keep.all() else Grid(self.header, [column[keep] for column in self.columns], self.mark)

    def only(self, columns: Iterable[int]) -> "Grid":
        header, values = zip(*((self.header[column], self.columns[column]) for column in columns), strict=True)
        return Grid(list(header), list(values), self.mark, list(self.notes))

    def grouped(self, column: int) -> dict[str, "Grid"]:
        """The rows for each value of a column, in order of first appearance."""
        groups: dict[str, list[int]] = {}
        for row, name in enumerate(self.text(column)):
            groups.setdefault(name, []).append(row)
        return {
            name: Grid(self.header, [one[rows] for one in self.columns], self.mark) for name, rows in groups.items()
        }

    def titled(self, pattern: str | re.Pattern[str]) -> list[int]:
        """The columns whose whole title matches, in any letter case."""
        matches = re.compile(pattern).fullmatch
        return [column for column, title in enumerate(self.header) if matches(folded(title))]

    def text(self, column: int) -> Array:
        return as_text(self.columns[column])

    def cells(self, column: int) -> Cells:
        if column not in self._parsed:
            self._parsed[column] = parse_cells(self.columns[column], self.mark)
        return self._parsed[column]

    def is_numeric(self, column: int) -> bool:
        """Whether numbers outnumber other text, and are not codes such as 007."""
        if self.columns[column].dtype != object:
            return True
        if column not in self._numeric:
            self._numeric[column] = self._mostly_numbers(column)
        return self._numeric[column]

    def _mostly_numbers(self, column: int) -> bool:
        typed = self.columns[column]
        if parse_cells(typed[:: len(typed) // 30 + 1], self.mark).stray.mean() > 0.9:  # plainly text
            return False
        cells = self.cells(column)
        coded = any(cell.startswith("0") and cell[1:].isdigit() for cell in typed)
        return not coded and bool((~np.isnan(cells.values)).sum() > cells.stray.sum())

    def numbers(self, column: int, *, strict: bool = False) -> Array:
        cells = self.cells(column)
        if strict and cells.stray.any():
            row = int(np.argmax(cells.stray))
            raise DataError(
                f"'{self.columns[column][row]}' in column '{self.header[column] or column + 1}', data row {row + 1}, "
                "is not a number. Correct it, or clear the cell"
            )
        return cells.values

    def matrix(self, columns: Iterable[int], *, strict: bool = False) -> Array:
        return np.array([self.numbers(column, strict=strict) for column in columns]).T

    def _without_blanks(self) -> Self:
        """Drop empty columns that have no title, empty rows, and repeats of the header."""
        filled = [values != "" if values.dtype == object else ~np.isnan(values) for values in self.columns]
        kept = [column for column, name in enumerate(self.header) if name or filled[column].any()]
        rows = np.any(filled, axis=0)
        if all(self.columns[column].dtype == object for column in kept):
            rows &= ~np.all([self.columns[column] == self.header[column] for column in kept], axis=0)
        if not rows.any():
            raise NotData("it holds no rows of data")
        columns = [self.columns[column] if rows.all() else self.columns[column][rows] for column in kept]
        return type(self)([self.header[column] for column in kept], columns, self.mark)

    def _without_summaries(self) -> Self:
        """Drop means, totals, detection limits and the like, and lines of text below the data."""
        names, drop = self.columns[0], np.zeros(len(self), bool)
        if names.dtype == object and not NO_SAMPLE.isdisjoint(map(str.lower, names)):
            drop = np.array([name.lower() in NO_SAMPLE for name in names])
            drop &= drop.mean() < 0.7  # else they are the instrument's name for a result
        end = len(self)
        while end > 1 and (drop[end - 1] or self._is_footer(end - 1) or STATISTIC.fullmatch(folded(names[end - 1]))):
            end -= 1
        beside_mean = drop[end:].any()  # alone, a row called Max or SD is somebody's sample
        drop[end:] = [beside_mean or self._is_footer(row) for row in range(end, len(self))]
        if not drop.any():
            return self
        note = f"Left out {counted(drop.sum(), 'row')} without a measurement: {listing(dict.fromkeys(names[drop]))}."
        return type(self)(self.header, [values[~drop] for values in self.columns], self.mark, [note])

    def _is_footer(self, row: int) -> bool:
        cells = texts(values[row] for values in self.columns)
        only_text = (
            np.isnan(parse_cells(cells, self.mark).values).all() and sum(cell not in ("", "nan") for cell in cells) == 1
        )
        return bool(TOTAL.fullmatch(folded(cells[0])) or (only_text and len(cells) > 1))

    def _without_errors_in_cells(self) -> Self:
        """A column of cells such as "12.3 ± 0.4" becomes two."""
        for column, (title, values) in enumerate(list(zip(self.header, self.columns, strict=True))):
            if values.dtype == object and any(map(WITH_ERROR.fullmatch, values[:: len(values) // 30 + 1])):
                parts = [found.groups() if (found := WITH_ERROR.fullmatch(cell)) else (cell, "") for cell in values]
                self.columns[column], errors = map(texts, zip(*parts, strict=True))
                self.header.append(f"{title} ±")
                self.columns.append(errors)
        return self

    def _without_units_in_cells(self, labels: set[str]) -> Self:
        """A unit that follows every number of a column belongs in its title."""
        for column, (title, values) in enumerate(zip(self.header, self.columns, strict=True)):
            first = WITH_UNIT.fullmatch(values[0]) if values.dtype == object and folded(title) not in labels else None
            if first and naming_rank(title) is None and (" " in first[0] or unit_named(first[2])):
                bare = texts(cell.removesuffix(first[2]).strip() for cell in values)
                if not parse_cells(bare, self.mark).stray.any():
                    self.columns[column] = bare
                    self.header[column] = title if title.endswith((")", "]")) else f"{title} ({first[2]})"
        return self


def split_rows(data: bytes) -> list[list[str]]:
    """The rows that are not empty, as trimmed cells."""
    lines = decode(plain_lines(data)).split("\n")
    separator = find_separator(lines[:HEAD_LINES])
    return [row for line in lines if any(row := split_line(line, separator))]


def _decimal_mark(header: list[str], columns: Iterable[Any], separator: str) -> str:
    """Names, and columns that are mostly text, have no say."""
    numbers: list[str] = []
    most = MOST_VOTES // len(header) + 2
    for title, cells in zip(header, columns, strict=False):
        marked = [*cells[:most], *islice((cell for cell in cells[most:] if "," in cell), most)]
        marked = [with_unit[1] if (with_unit := LEADING_NUMBER.fullmatch(cell)) else cell for cell in marked]
        if marked and naming_rank(title) is None and parse_cells(texts(marked), ".").stray.mean() <= 0.5:
            numbers += marked
    return find_decimal_mark(numbers, separator)


def _require_whole_last_line(text: bytes, separator: str, rows: list[list[str]]) -> None:
    if not text.endswith(b"\n"):
        last = split_line(text.rpartition(b"\n")[2].decode(), separator)
        others = [len(row) for row in rows[:-1] if row]
        if others and len(last) < min(others) and any(map(is_number, last)):
            raise DataError("its last line is shorter than the others, so it is cut short")


def _stays_text(name: str, column: int, rows: list[list[str]]) -> bool:
    """Plain text, and names and labels that would pass for numbers."""
    if naming_rank(name) is not None or (name and BOOKKEEPING.fullmatch(folded(name))):
        return True
    return any(CODE_OR_WORD.fullmatch(row[column]) for row in rows if column < len(row))


def _spelt(cell: Any) -> str:
    """A worksheet's cell as it would be typed."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return " ".join(str(cell).split())

"""Delimited text or a worksheet, as titled columns: whatever its separator, decimal mark or title lines."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from io import BytesIO
from itertools import chain, islice, zip_longest
from typing import Any, Self

import numpy as np
import pandas as pd

from spectra.core.arrays import Array, as_text, folded, texts
from spectra.core.errors import DataError, counted, listing
from spectra.io.decimals import PLAIN_DECIMAL, find_decimal_mark, is_contested, is_number, may_be_grouped
from spectra.io.options import Input
from spectra.io.record import TableError
from spectra.io.tables.cells import Cells, parse_cells
from spectra.io.tables.dialect import HEAD_LINES, find_separator, plain_lines, read_columns, split_line
from spectra.io.tables.header import find_header, lined_up, shown
from spectra.io.tables.roles import BOOKKEEPING, naming_rank
from spectra.io.tables.tidying import summary_rows, with_cells_split, without_blanks

MOST_VOTES = 2000  # cells that are asked for the decimal mark
LEADING_NUMBER = re.compile(r"<? ?([-+]?\d[\d.,]*)(?: ?(?:±|\+/-|%|pp[mb]|\w?g/).*| \D{1,6})?", re.I)
CODE_OR_WORD = re.compile(r"0\d+|.*[^-+\d.,eE].*")


@dataclass
class Grid:
    """A column is an array of numbers where every cell is a plain one, and otherwise the text as typed."""

    header: list[str]
    columns: list[Array]
    mark: str = "."
    notes: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)  # titles that its former layout showed to be labels
    _parsed: dict[int, Cells] = field(default_factory=dict, init=False)
    _numeric: dict[int, bool] = field(default_factory=dict, init=False)

    @classmethod
    def of_text(cls, data: bytes, options: Input, *, as_typed: bool = False) -> Self:
        """`data` are in UTF-8. With `as_typed`, every cell stays text and every row is kept."""
        text, size = plain_lines(data), HEAD_LINES + (options.header or 0)
        lines = [line.decode().removesuffix("\n") for line in islice(BytesIO(text), size)]
        separator = options.separator or find_separator(lines[max((options.header or 0) - 1, 0) :])
        head = [split_line(line, separator) for line in lines]
        header, first = find_header(head, options.header)
        _require_whole_last_line(text, separator, head[first:])
        header = lined_up(header, head[first:], by_spaces=separator == " ")
        typed = [
            as_typed or _stays_text(title, [row[column] for row in head[first : first + 8] if row[column:]], options)
            for column, title in enumerate(header)
        ]
        typed[0] |= not header[0] and any(header)  # names under an empty corner
        read = partial(read_columns, text, first, separator)
        if options.decimal:
            return cls.tidied(header, read(options.decimal, typed), options.decimal, options, as_typed=as_typed)
        # Columns that pandas takes for numbers lose their spelling. Mostly the first rows show enough of it.
        spelt = list(zip_longest([""] * len(header), *head[first:], fillvalue=""))
        mark = "," if any(map(PLAIN_DECIMAL[","].fullmatch, chain(*head[first : first + 8]))) else "."
        columns = read(mark, typed)
        if not _bear_out(mark, columns, spelt, separator):
            columns = columns if mark == "." else read(".", typed)
            doubtful = [separator != "," and one.dtype == float and may_be_grouped(one) for one in columns]
            if any(doubtful) and len(lines) == size:
                columns = read(".", np.logical_or(typed, doubtful).tolist())
            cells = [one if one.dtype == object else few for one, few in zip(columns, spelt, strict=False)]
            mark = _decimal_mark(header, cells, separator)
            columns = columns if mark == "." else read(mark, typed)
        return cls.tidied(header, columns, mark, options, as_typed=as_typed)

    @classmethod
    def of_rows(cls, rows: Iterable[Sequence[Any]], options: Input, *, as_typed: bool = False) -> Self:
        """Cells that are numbers stay those numbers. The decimal mark matters to text alone."""
        rows = list(rows)
        head = [[_spelt(cell, ".") for cell in row] for row in rows[: HEAD_LINES + (options.header or 0)]]
        header, first = find_header(head, options.header)
        cells = list(zip_longest([""] * len(header), *rows[first:], fillvalue=""))
        header += [""] * (len(cells) - len(header))
        written = ([cell.strip() for cell in column if isinstance(cell, str)] for column in cells)
        mark = options.decimal or _decimal_mark(header, written, "\t")
        columns = []
        for title, (_, *column) in zip(header, cells, strict=True):
            are_numbers = all(type(cell) in (int, float) or cell == "" for cell in column)
            if as_typed or _stays_text(title, [], options) or not are_numbers:
                columns.append(texts(_spelt(cell, mark if naming_rank(title) is None else ".") for cell in column))
            else:
                columns.append(np.array([np.nan if cell == "" else cell for cell in column], float))
        return cls.tidied(header, columns, mark, options, as_typed=as_typed)

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, options: Input) -> Self:
        """The keys that describe a file's text do not apply."""
        if frame.columns.nlevels > 1 or frame[:1].select_dtypes("number").isna().all(axis=None):
            text = frame.to_csv(index=False, sep="\t").encode()  # titles or units may stand in several rows
            return cls.of_text(text, options.model_copy(update={"decimal": ".", "separator": "\t", "header": None}))
        header, columns = [str(title).strip() for title in frame.columns], []
        for title, (_, cells) in zip(header, frame.items(), strict=True):
            if cells.dtype.kind in "iuf" and not _stays_text(title, [], options):
                columns.append(cells.to_numpy(float if cells.dtype.kind == "f" or cells.hasnans else np.int64))
            else:
                columns.append(texts(map(str.strip, cells.astype(str).fillna("").tolist())))
        return cls.tidied(header, columns, ".", options, as_typed=False)

    @classmethod
    def tidied(cls, header: list[str], columns: list[Array], mark: str, options: Input, *, as_typed: bool) -> Self:
        header, columns = without_blanks(header, columns)
        if as_typed:
            return cls(header, columns, mark)
        notes = []
        if summaries := summary_rows(columns, mark):
            names = listing(dict.fromkeys(summaries.values()))
            notes.append(f"Left out {counted(len(summaries), 'row')} without a measurement: {names}.")
            header, columns = without_blanks(header, [np.delete(values, list(summaries)) for values in columns])
        header, columns = with_cells_split(header, columns, mark, set(map(folded, options.labels)))
        return cls(header, columns, mark, notes)

    def __len__(self) -> int:
        return len(self.columns[0])

    def rows(self, keep: Any) -> Grid:
        return replace(self, columns=[column[keep] for column in self.columns])

    def only(self, columns: Sequence[int]) -> Grid:
        return replace(self, header=[self.header[c] for c in columns], columns=[self.columns[c] for c in columns])

    def noting(self, note: str) -> Grid:
        return replace(self, notes=[*self.notes, note])

    def grouped(self, column: int) -> dict[str, Grid]:
        """The rows for each value of a column, in order of first appearance."""
        groups: dict[str, list[int]] = {}
        for row, name in enumerate(self.text(column)):
            groups.setdefault(name, []).append(row)
        return {name: self.rows(rows) for name, rows in groups.items()}

    def titled(self, pattern: str | re.Pattern[str]) -> list[int]:
        """The columns whose whole title matches, in any letter case."""
        matches = re.compile(pattern).fullmatch
        return [column for column, title in enumerate(self.header) if matches(folded(title))]

    def naming_columns(self, *, plainly: bool = False) -> list[int]:
        """Those whose titles announce the samples' names, plainest first. "Name" and "ID" may be a compound's."""
        ranked = [(rank, c) for c, title in enumerate(self.header) if (rank := naming_rank(title)) is not None]
        return [column for rank, column in sorted(ranked) if rank < 2 or not plainly]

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
        coded = re.search(r"\n0\d+\n", "\n".join(["", *typed.tolist(), ""]))
        return not coded and bool((~np.isnan(cells.values)).sum() > cells.stray.sum())

    def has_numbers(self, column: int) -> bool:
        return self.is_numeric(column) and not np.isnan(self.numbers(column)).all()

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

    def unclear(self, doubt: str, remedy: str) -> TableError:
        """The error for a layout that the evidence does not settle. It shows how the first lines were understood."""
        rows = zip(*(as_text(values[:3]) for values in self.columns), strict=True)
        return TableError(f"{doubt}. {shown(self.header, rows)}{remedy}")


def _bear_out(mark: str, columns: list[Array], spelt: list[tuple[str, ...]], separator: str) -> bool:
    """Whether columns that were read with this decimal mark leave no doubt of it, so that no vote is needed."""
    numbers = (few for one, few in zip(columns, spelt, strict=False) if one.dtype != object)
    is_shown = (separator, mark) == (",", ".") or any(map(PLAIN_DECIMAL[mark].fullmatch, chain(*numbers)))
    return is_shown and not any(is_contested(mark, one.tolist()) for one in columns if one.dtype == object)


def _decimal_mark(header: list[str], columns: Iterable[Any], separator: str) -> str:
    """Names, and columns that are mostly text, have no say. The first cells may all be whole, so later marks do."""
    numbers = []
    most = MOST_VOTES // len(header) + 2
    for column, (title, cells) in enumerate(zip(header, columns, strict=False)):
        if naming_rank(title) is not None or (column == 0 and not title and len(set(header)) > 2):
            continue
        asked = list(islice(filter(None, cells), most))
        for mark in "," if "." in "".join(asked) else ",.":
            asked += islice((cell for cell in cells[most:] if mark in cell), most)
        asked = [found[1] if (found := LEADING_NUMBER.fullmatch(cell)) else cell for cell in asked]
        if asked and parse_cells(texts(asked), ".").stray.mean() <= 0.5:
            numbers.append(asked)
    return find_decimal_mark(numbers, separator)


def _require_whole_last_line(text: bytes, separator: str, rows: list[list[str]]) -> None:
    if not text.endswith(b"\n"):
        last = split_line(text.rpartition(b"\n")[2].decode(), separator)
        others = [len(row) for row in rows[:-1] if row]
        if others and len(last) < min(others) and any(map(is_number, last)):
            raise DataError("its last line is shorter than the others, so it is cut short")


def _stays_text(title: str, first_cells: list[str], options: Input) -> bool:
    """Plain text, and names and labels that would pass for numbers."""
    name = folded(title)
    if naming_rank(title) is not None or name in map(folded, options.labels) or (name and BOOKKEEPING.fullmatch(name)):
        return True
    return any(map(CODE_OR_WORD.fullmatch, first_cells))


def _spelt(cell: Any, mark: str) -> str:
    """A worksheet's cell as it would be typed."""
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else str(cell).replace(".", mark)
    return " ".join(str(cell).split())

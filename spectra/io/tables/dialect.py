"""Delimited text cut into cells: its separator, its first lines one by one, and its rows as columns."""

import csv
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BytesIO
from itertools import islice, pairwise
from statistics import median

import numpy as np
import pandas as pd

from spectra.core.arrays import Array
from spectra.core.errors import DataError
from spectra.core.scheduling import slots
from spectra.io.damage import as_damage
from spectra.io.record import NotData
from spectra.io.text import decode

HEAD_LINES = 100
MOST_CELLS_PER_BYTE = 100
PIECE_BYTES = 2**21  # the least that is worth a thread
SEPARATOR_HINT = re.compile(rb'\A\s*"?sep ?=[^\r\n]*', re.I)
RULER = re.compile(rb'(?m)^[-= \t,;|"+]+$')
QUOTED = re.compile(r'"[^"]*"')
SPACED_NUMBERS = re.compile(r"[-+\d.eE]+(,\d+)?( +[-+\d.eE]+(,\d+)?)+")


def plain_lines(data: bytes) -> bytes:
    """With one kind of line ending. Rulers and Excel's "sep=" become blank, so that lines keep their numbers."""
    hint = SEPARATOR_HINT.match(data)
    text = data[hint.end() if hint else 0 :].rstrip(b"\x1a\0")
    text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text
    has_rulers = any(mark in text and 4 * mark in text for mark in (b"-", b"="))  # one byte is far quicker to find
    return RULER.sub(b"", text) if has_rulers else text


def find_separator(lines: Sequence[str]) -> str:
    body = [QUOTED.sub("0", line[:2000]).strip(" ") for line in list(filter(str.strip, lines))[-20:]]
    if not body:
        raise NotData("it is empty")
    if sum(bool(SPACED_NUMBERS.fullmatch(line)) for line in body) > len(body) / 2:
        return " "
    counts = {mark: median(line.count(mark) for line in body) for mark in "\t;|,"}
    # Commas in numbers and names can outnumber the separators, but a mark that is far rarer stands in a remark.
    fewest = max(max(counts.values()) / 4, 0.5)
    has_spaces = sum(" " in line for line in body) >= len(body) / 2
    return next((mark for mark, count in counts.items() if count >= fewest), " " if has_spaces else ",")


def split_line(line: str, separator: str) -> list[str]:
    """One line at a time, so that an open quote in a title cannot swallow the rest."""
    line = " ".join(line.split()) if separator == " " else line
    if '"' not in line:
        return [cell.strip() for cell in line.split(separator)] if line else []
    with as_damage("table", csv.Error):
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def split_rows(data: bytes, separator: str = "") -> list[list[str]]:
    """The rows that are not empty, as trimmed cells. Without a `separator`, it is found and rulers are dropped."""
    lines = decode(data).splitlines() if separator else decode(plain_lines(data)).split("\n")
    separator = separator or find_separator(lines[:HEAD_LINES])
    return [row for line in lines if any(row := split_line(line, separator))]


def read_columns(text: bytes, first: int, separator: str, mark: str, typed: Sequence[bool]) -> list[Array]:
    """The rows from line `first` on: numbers where every cell is a plain one, and otherwise the text as typed.

    Columns that are `typed` stay text whatever they hold.
    """
    start = sum(map(len, islice(BytesIO(text), first)))
    body = b"\n" * first + memoryview(text)[start:]  # blank lines keep the numbers in pandas' errors true
    lines = np.count_nonzero(np.frombuffer(body, np.uint8) == ord("\n"))
    if lines * len(typed) > MOST_CELLS_PER_BYTE * len(text) + 2**21:
        raise DataError("nearly all its rows are far shorter than its widest. Look for stray separators")
    if b"\0" in body:
        raise DataError("it holds binary bytes among its rows, so it is damaged")
    ending = separator.encode()
    if b'"' not in body and ending + b"\n" in body:  # surplus separators at the end of a row do no harm
        body = b"\n".join(line.rstrip(ending) for line in body.split(b"\n"))
    try:
        columns = [cells for _, cells in _frame(body, separator, mark, typed).items()]
    except pd.errors.ParserError as error:
        found = re.search(r"(line|row) (\d+)", str(error))  # it counts lines from 1, and rows from 0
        place = f", from line {int(found[2]) + (found[1] == 'row')}" if found else ""
        raise DataError(f"its rows do not line up{place}. Look for a stray separator or quote") from None
    holds_text = [cells.dtype.kind not in "if" for cells in columns]
    as_typed = [is_typed or cells.dtype == "str" for cells, is_typed in zip(columns, typed, strict=True)]
    if holds_text != as_typed:  # some of a column's text was taken for numbers or truth values
        return read_columns(text, first, separator, mark, holds_text)
    return [
        np.fromiter(map(str.strip, cells.to_numpy(na_value="").tolist()), object) if is_text else cells.to_numpy()
        for cells, is_text in zip(columns, holds_text, strict=True)
    ]


def _frame(body: bytes, separator: str, mark: str, typed: Sequence[bool]) -> pd.DataFrame:
    """A large text is parsed in pieces, side by side. Only for a file on disk does pandas do that itself."""
    padding = rb" (?<![^\n%s] )" % re.escape(separator.encode())  # a space that opens a cell

    def parsed(lines: bytes) -> pd.DataFrame:
        return pd.read_csv(
            BytesIO(lines),
            sep=r"\s+" if separator == " " else separator,
            names=range(len(typed)),
            dtype={column: object for column, is_text in enumerate(typed) if is_text},
            decimal=mark,
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=bool(re.search(padding, lines)),  # it slows the parser by half
            low_memory=False,
        )

    if len(body) < 2 * PIECE_BYTES:
        return parsed(body)
    step = max(len(body) // slots() + 1, PIECE_BYTES)
    cuts = sorted({0, len(body), *(body.find(b"\n", at) + 1 for at in range(step, len(body), step))})
    zeros = f"{separator.join('0' * len(typed))}\n".encode()  # pandas would take a long first row for an indexed one
    with suppress(pd.errors.ParserError), ThreadPoolExecutor(len(cuts)) as pool:
        pieces = pool.map(parsed, (zeros + memoryview(body)[start:stop] for start, stop in pairwise(cuts)))
        return pd.concat([piece.iloc[1:] for piece in pieces], ignore_index=True)
    return parsed(body)  # a cut fell between quotes, or a faulty line needs its number

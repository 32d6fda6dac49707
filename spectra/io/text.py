"""The parts that text formats are made of: free text, header fields, dates and runs of numbers."""

import re
from collections.abc import Container, Iterable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from itertools import islice
from math import nan
from string import ascii_letters, digits
from typing import Self

import numpy as np
from dateutil.parser import parse

from spectra.core.arrays import Array
from spectra.core.errors import DataError, counted
from spectra.io.damage import damaged
from spectra.io.decimals import find_decimal_mark, tidy_number

# Tried in turn after any byte-order mark; the last fits all bytes. Left to guess, a library reads "µV" as Chinese.
ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
PUNCTUATION = bytes(set(range(256)) - set((ascii_letters + digits).encode()))
MARKED_NUMBER = re.compile(rb"(?<![\d.,])\d+[.,][\d.,]*")
THOUSANDS = {".": re.compile(rb"(?<=\d),(?=\d{3}\b)"), ",": re.compile(rb"(?<=\d)\.(?=\d{3}\b)")}  # by decimal mark
CLOCK = re.compile(r"(\d\d?):(\d\d?)(?::(\d\d?))?(?:[.,]\d+)?\s*([aApP][mM])?\s*(?:Z|[+-]\d\d(?::?\d\d)?)?")
ENERGY_UNIT = re.compile(rb"(?<![a-z])([km]?)(?:ev|(?:ilo)?[ -]?electron[ -]?volts?)(?![a-z])", re.I)


def decode(data: bytes) -> str:
    from bs4 import UnicodeDammit

    return str(UnicodeDammit(data, user_encodings=ENCODINGS).unicode_markup) if data else ""


def as_utf8(data: bytes) -> bytes:
    return decode(data).encode()


def units_per_kev(title: bytes) -> float | None:
    """How many of the unit of energy in a title such as "Energy (eV)" make a keV."""
    found = ENERGY_UNIT.search(title)
    return {b"": 1000, b"k": 1, b"m": 0.001}[found[1].lower()] if found else None


class Header(dict[bytes, bytes]):
    """Fields by key, in which case, spaces and punctuation do not count. The first of a repeated key wins."""

    @classmethod
    def of(cls, pairs: Iterable[tuple[bytes, bytes]]) -> Self:
        return cls(reversed([(key.translate(None, PUNCTUATION).lower(), value) for key, value in pairs]))

    @classmethod
    def parse(cls, text: bytes, separator: bytes) -> Self:
        return cls.of(line.partition(separator)[::2] for line in text.splitlines())

    def raw(self, *keys: bytes) -> bytes:
        for key in keys:
            if value := self.get(key, b"").strip(b' \t",;'):
                return value
        return b""

    def text(self, *keys: bytes) -> str:
        return decode(self.raw(*keys))

    def date(self, *keys: bytes, day_first: bool) -> str:
        """From a date's and a time's field, in a format that writes them in ASCII like its numbers."""
        return timestamp(b" ".join(map(self.raw, keys)).decode("ascii", "replace"), day_first)

    def number(self, *keys: bytes) -> float:
        """The leading number of the field, or NaN where the field is absent or empty."""
        words = self.raw(*keys).split()
        try:
            return number(words[0]) if words else nan
        except DataError:
            raise DataError(f"its field {keys[0].decode()} is '{decode(words[0][:30])}', not a number") from None


def number(text: bytes, mark: str = "") -> float:
    """One number. Without the decimal `mark` of its table, it is judged alone."""
    plain = text
    if b"," in text or mark == ",":
        plain = THOUSANDS[mark or decimal_mark(text)].sub(b"", text).replace(b",", b".")
    try:
        return float(plain)
    except ValueError:
        raise DataError(f"'{decode(text[:30])}' stands where a number belongs") from None


def cell_numbers(*columns: list[str]) -> list[list[float]]:
    """Columns of one table, which share a decimal mark."""
    tidy = [[tidy_number(cell).encode() for cell in column] for column in columns]
    mark = decimal_mark(b" ".join(cell for column in tidy for cell in column))
    values = [[number(cell, mark) for cell in column] for column in tidy]
    if not np.isfinite(values).all():
        raise DataError("a cell of its table is NaN or infinite")
    return values


def timestamp(text: str, day_first: bool | None = None) -> str:
    """ISO 8601 local time. A date that cannot be told from its day-month twin stays as written."""
    before, *clock = CLOCK.split(text, 1)
    if not clock:
        return _date(text, day_first) or text.strip()
    hour, minute, second, half, after = clock
    day = _date(f"{before.removesuffix('T').rstrip(' ,')} {after}", day_first)
    hour = str(int(hour) % 12 + 12 * (half.lower() == "pm")) if half else hour
    return f"{day}T{hour.zfill(2)}:{minute.zfill(2)}:{(second or '').zfill(2)}" if day else text.strip()


@lru_cache(4096)
def _date(text: str, day_first: bool | None) -> str:
    if not text.strip():
        return ""
    if re.match(r"\s*\d{4}", text):
        day_first = False
    elif re.match(r"\s*\d+\.\d+\.|.*[A-Za-z]{3}", text):
        day_first = True
    with suppress(ValueError, ArithmeticError):
        orders = (False, True) if day_first is None else (day_first,)
        readings = {parse(text, dayfirst=order, default=datetime(1, 1, 1), ignoretz=True).date() for order in orders}
        if len(readings) == 1 and (day := readings.pop()).year > 1:
            return day.isoformat()
    return ""


def scan(body: bytes, mark: str = ".", grouping: str = "") -> tuple[Array, int, int]:
    """The numbers in `body`, the number on each line (0 if lines differ), and where other text begins (or -1)."""
    from spectra.io import scanner  # numba is slow to import, and most binary formats do without it

    lines = np.frombuffer(body if body.endswith((b"\n", b"\r")) else body + b"\n", np.uint8)
    out = np.empty(len(body) // 2 + 1)
    count, whole, columns, stop = scanner.scan(lines, ord(mark), ord(grouping) if grouping else scanner.NONE, out)
    return out[:count].astype(np.int32 if whole else float), columns, stop


def numbers(body: bytes, mark: str = ".") -> Array:
    """All the numbers in `body`, as integers if they are whole."""
    return _checked(body, mark, "")[0]


def number_rows(body: bytes, mark: str = ".", grouping: str = "", *, widths: Container[int] | None = None) -> Array:
    """A row for each line of `body`. The format may allow only some `widths`."""
    values, columns = _checked(body, mark, grouping)
    if not columns:
        raise damaged("its data lines differ in length")
    if widths is not None and columns not in widths:
        raise damaged(f"its data lines hold {counted(columns, 'number')} each, unlike those of its format")
    return values.reshape(-1, columns)


def decimal_mark(body: bytes) -> str:
    """The mark in an instrument's numbers, which commas do not separate."""
    if b"," not in body:
        return "."
    cells = [found[0].decode() for found in islice(MARKED_NUMBER.finditer(body), 200)]
    return find_decimal_mark([cells], ";")  # as among semicolons, a lone comma is the mark and groups no thousands


def _checked(body: bytes, mark: str, grouping: str) -> tuple[Array, int]:
    values, columns, stop = scan(body, mark, grouping)
    if stop >= 0:
        word = decode(re.split(rb"[ \t\r\n]", body[stop : stop + 200])[0])[:20]
        raise DataError(f"{word!r} stands among its numbers, after value {len(values):,}")
    if not len(values):
        raise DataError("it holds no data, so it is cut short")
    return values, columns


def split_at(pattern: bytes, data: bytes, what: str) -> tuple[bytes, bytes]:
    """What comes before and after the line that holds `pattern`."""
    found = re.search(pattern + rb"[^\r\n]*", data, re.I)
    if not found:
        raise damaged(f"it has no {what}")
    return data[: found.start()], data[found.end() :]

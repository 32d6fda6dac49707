"""JCAMP-DX: chromatograms, and the total ion current of GC-MS runs."""

import re
from itertools import accumulate
from math import isclose

import numpy as np

from spectra.core.arrays import Array
from spectra.core.errors import DataError
from spectra.io.axes import time_units
from spectra.io.damage import damaged
from spectra.io.formats.gc.scans import Scans, with_scans
from spectra.io.record import Export, Format, Record, require_count, require_size, trace
from spectra.io.text import Header, decode, number, numbers, timestamp

TABLE = re.compile(rb"##(?:XYDATA|XYPOINTS) *=([^\r\n]*)([^#]*)", re.I)
# In a packed table a letter stands for a number's sign and first digit: of a value, a difference or a repeat count.
VALUES, DIFFERENCES = "ihgfedcba@ABCDEFGHI", "rqponmlkj%JKLMNOPQR"
REPEATS = "STUVWXYZs"
PACKED_NUMBER = re.compile(r"[@%A-Za-s][\d.]*|[-+]?[\d.]+(?:[Ee][-+]\d\d(?![\w@%]))?")
PLAIN_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[Ee][-+]?\d+)?")
SHORT_DATE = re.compile(r"(\d\d)/(\d\d)/(\d\d)\b")  # the year comes first


def read(export: Export) -> list[Record]:
    if re.search(rb"##TIC *=", export.data, re.I):
        return [with_scans(_total_ion_current(export.data), export.path)]
    blocks = re.split(rb"(?i)(?=##TITLE *=)", re.sub(rb"\$\$[^\r\n]*", b"", export.data))
    records = [_chromatogram(block, table) for block in blocks if (table := TABLE.search(block))]
    if not records:
        raise DataError("it holds neither a chromatogram (##XYDATA) nor a total ion current (##TIC). Export it as CSV")
    for record in records if len(records) > 1 else ():
        record.meta["sample"] = record.meta["sample_name"]
    return records


def scans(export: Export) -> Scans | None:
    tables = [table for form, table in TABLE.findall(export.data) if b"++" not in form]
    minutes = np.asarray(_total_ion_current(export.data).axis.values)

    def read(scan: int) -> tuple[Array, Array]:
        pairs = numbers(tables[scan])
        return pairs[:-1:2], pairs[1::2]

    return Scans(minutes, read) if len(tables) == len(minutes) else None


def _total_ion_current(data: bytes) -> Record:
    seconds, current = (re.findall(rb"##%s *=([^\r\n$]*)" % key, data, re.I) for key in (b"RETENTION[_ ]TIME", b"TIC"))
    header = Header.parse(data[:4096], b"=")
    minutes = numbers(b" ".join(seconds)) / 60
    last = header.raw(b"last").rpartition(b",")[2].strip()
    if last and minutes[-1] < number(last) - (minutes[-1] - minutes[0]) / len(minutes) / 2 < 30 * minutes[-1]:
        raise DataError(f"its scans stop at {minutes[-1]:.2f} of {number(last):.2f} min, so it is cut short")
    return trace(minutes, numbers(b" ".join(current)), "counts", "TIC", **_about(header))


def _chromatogram(block: bytes, table: re.Match[bytes]) -> Record:
    header = Header.parse(block[: table.start()], b"=")
    per_minute = time_units(header.text(b"xunits"))
    if not per_minute:
        raise DataError(f"its ##XUNITS are '{header.text(b'xunits')}', not a time, so it is no chromatogram")
    if table.end() == len(block):
        raise DataError("it has no ##END, so it is cut short")
    x_factor, y_factor = np.nan_to_num([header.number(b"xfactor"), header.number(b"yfactor")], nan=1)
    if b"++" in table[1]:
        text = decode(table[2])
        values = _plain_rows(text) if _is_plain(text) else unpack_rows(text)
        times = np.linspace(header.number(b"firstx"), header.number(b"lastx"), len(values))
    else:
        pairs = numbers(table[2])
        if len(pairs) % 2:
            raise damaged("a time lacks its value")
        times, values = pairs[::2] * x_factor, pairs[1::2]
    require_size(len(values))
    require_count(len(values), header.number(b"npoints"))
    order = slice(None, None, -1 if times[-1] < times[0] else 1)
    return trace(times[order] / per_minute, values[order] * y_factor, header.text(b"yunits"), **_about(header))


def _about(header: Header) -> dict[str, str]:
    date = header.text(b"longdate") or f"{header.text(b'date')} {header.text(b'time')}"
    if (short := SHORT_DATE.match(date)) and int(short[2]) <= 12:
        date = ("19" if int(short[1]) >= 70 else "20") + date
    return {"sample_name": header.text(b"title"), "date": timestamp(date)}


def _is_plain(table: str) -> bool:
    """Whether each E marks an exponent. In a packed table it is the digit 5, and may stand right after the time."""
    if re.search(r"[^\s,;]", PLAIN_NUMBER.sub("", table)):
        return False
    return all(len(PLAIN_NUMBER.findall(row)) > 1 for row in table.splitlines() if row.strip())


def _plain_rows(table: str) -> Array:
    return np.array([word for row in table.splitlines() for word in PLAIN_NUMBER.findall(row)[1:]], float)


def unpack_rows(table: str) -> Array:
    """The ordinates of (X++(Y..Y)) rows. After a row that ends in a difference, the next repeats its last value."""
    if stray := re.search(r"[^\s,;]", PACKED_NUMBER.sub("", table)):
        raise DataError(f"{stray[0]!r} stands among its values, so some are missing or damaged")
    values: list[float] = []
    step = None
    for row in table.splitlines():
        for place, word in enumerate(PACKED_NUMBER.findall(row)[1:]):
            if word[0] in REPEATS + DIFFERENCES and not values:
                raise damaged("its table opens with a difference or a repeat")
            if word[0] in REPEATS:
                count = int(min(number(f"{REPEATS.index(word[0]) + 1}{word[1:]}".encode()), 1e12)) - 1
                require_size(len(values) + count + 1)
                values += accumulate([step or 0.0] * count, initial=values.pop())
            elif word[0] in DIFFERENCES:
                step = _spelt_out(DIFFERENCES, word)
                values.append(values[-1] + step)
            else:
                value = _spelt_out(VALUES, word) if word[0] in VALUES else number(word.encode())
                if place or step is None:
                    values.append(value)
                elif value and not isclose(value, values[-1]):  # a file's closing check may be 0
                    raise DataError(f"its rows fail their check after value {len(values):,}, so it is damaged")
                step = None
    return np.array(values, float)


def _spelt_out(letters: str, word: str) -> float:
    return number(f"{letters.index(word[0]) - 9}{word[1:]}".encode())


FORMAT = Format("JCAMP-DX", re.compile(rb"\s*##(title|jcamp-dx) *=").match, read, (".jdx",))

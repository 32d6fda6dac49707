"""Olympus Delta spectra: a transposed table with a column for each exposure."""

import re
from collections import Counter

from spectra.core.arrays import Array
from spectra.core.errors import DataError
from spectra.io.record import Export, Format, NotData, Record, require_count, spectrum
from spectra.io.tables.grid import split_rows
from spectra.io.text import Header, number_rows, timestamp


def read(export: Export) -> list[Record]:
    counts_start = re.search(rb'[\r\n][ "]*[\t,;][ "]*\d', export.data)
    if not counts_start:
        raise DataError("it holds no counts, so it is cut short")
    rows = split_rows(export.data[: counts_start.start()])[-40:]
    keys, *columns = zip(*rows, strict=False)
    headers = [
        Header.of((key.encode(), cell.encode()) for key, cell in zip(keys, cells, strict=True))
        for cells in columns
        if any(cells)
    ]
    counts = number_rows(export.data[counts_start.start() :], widths=[len(headers)]).T
    exposures = Counter(header.raw(b"testid") for header in headers)
    records = [_exposure(header, column) for header, column in zip(headers, counts, strict=True)]
    if exposures[headers[0].raw(b"testid")] == 1 and max(exposures.values()) > 1:
        records[0].signal = "start-up check"
        records.append(records.pop(0))
    return records


def _exposure(header: Header, counts: Array) -> Record:
    require_count(len(counts), header.number(b"numdata"))
    return spectrum(
        counts,
        header.number(b"offset"),
        header.number(b"slope"),
        beam=f"filter {header.text(b'filterposition')}" if header.raw(b"filterposition") else "",
        sample=header.text(b"testid"),
        live_time=header.number(b"livetime"),
        real_time=header.number(b"realtime"),
        voltage=header.number(b"tubevoltageset"),
        current=header.number(b"tubecurrentset"),
        date=timestamp(header.text(b"timestamp")),
    )


def refuse_vanta(export: Export) -> list[Record]:
    raise NotData("a Vanta's beam spectra are not read. Give its chemistry export, or spectra as plain columns")


FORMATS = [
    Format("Olympus Delta", re.compile(rb'\s*"?testid\b').match, read),
    Format("Vanta beam spectra", re.compile(rb'(?m)^"?exposure number"?[,;\t]"?\d').search, refuse_vanta),
]

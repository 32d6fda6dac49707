"""Olympus Delta and Vanta spectra: transposed tables with a column for each exposure."""

import re
from collections import Counter
from math import isfinite

from spectra.core.arrays import Array
from spectra.core.errors import DataError, counted
from spectra.core.xray import SYMBOLS
from spectra.io.damage import damaged
from spectra.io.record import Export, Format, NotData, Record, require_count, spectrum
from spectra.io.tables.dialect import split_rows
from spectra.io.text import Header, decimal_mark, number_rows, timestamp

DELTA_COUNTS = re.compile(rb'[\r\n][ "]*(?=[\t,;][ "]*\d)')
VANTA_COUNTS = re.compile(rb'[\r\n][ "]*Data[ "]*(?=[\t,;])', re.I)  # the row of channel 0
VANTA_EXPOSURES = re.compile(rb'[\r\n] *"?exposure number"? *[,;\t] *"?\d')
VANTA_KEYS = (b"reading", b"energyslope", b"tubevoltageset")
CALIBRATION_CHECK = re.compile(rb"\d+C", re.I)


def _columns(data: bytes, counts_start: re.Pattern[bytes]) -> list[tuple[Header, Array]]:
    """The keys and the counts of each exposure."""
    start = counts_start.search(data)
    if not start:
        raise DataError("it holds no counts, so it is cut short")
    rows = split_rows(data[: start.start()])
    width = max((place for row in rows for place, cell in enumerate(row) if cell), default=0)
    headers = [
        Header.of((row[0].encode(), row[place].encode()) for row in rows if place < len(row))
        for place in range(1, width + 1)
    ]
    body = data[start.end() :]
    mark = "." if body.startswith(b",") else decimal_mark(body)
    return list(zip(headers, number_rows(body, mark, widths=[width]).T, strict=True))


def read_delta(export: Export) -> list[Record]:
    columns = _columns(export.data, DELTA_COUNTS)
    tests = [header.raw(b"testid") for header, _ in columns]
    exposures = Counter(tests)
    records = [_delta_exposure(header, counts) for header, counts in columns]
    if exposures[tests[0]] == 1 and max(exposures.values()) > 1:
        records[0].signal = "start-up check"
        records.append(records.pop(0))
    return records


def _delta_exposure(header: Header, counts: Array) -> Record:
    require_count(len(counts), header.number(b"numdata"))
    record = spectrum(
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
    if stamp := header.raw(b"timestamp"):
        record.reading = (stamp, header.raw(b"testid"), header.raw(b"exposurenum"), counts.sum())
    return record


def read_vanta(export: Export) -> list[Record]:
    if not VANTA_EXPOSURES.search(export.data[:100_000].lower()):
        raise DataError("it has no row 'Exposure Number'. Set the Vanta's language to English, and export it again")
    columns = _columns(export.data, VANTA_COUNTS)
    samples = [column for column in columns if not CALIBRATION_CHECK.fullmatch(column[0].raw(b"readinglabel"))]
    if not samples:
        raise NotData("it holds calibration checks only")
    records = [_vanta_exposure(header, counts) for header, counts in samples]
    if checks := len(columns) - len(samples):
        for record in records:
            record.notes = [f"Left out {counted(checks, 'calibration check')}."]
    return records


def _vanta_exposure(header: Header, counts: Array) -> Record:
    if missing := [key.decode() for key in VANTA_KEYS if not header.raw(key)]:
        raise damaged(f"one of its exposures lacks the field {missing[0]}")
    total = header.number(b"totalcounts")
    if isfinite(total) and counts.sum() != total:
        raise damaged(f"a spectrum sums to {counts.sum():,.0f} where its Total Counts are {total:,.0f}")
    day, reading = timestamp(header.text(b"date")), header.text(b"reading")
    record = spectrum(
        counts,
        header.number(b"energyoffset"),
        header.number(b"energyslope"),
        beam=_vanta_filter(header),
        sample=f"{day} #{reading}".strip(),  # the numbers start again each day
        reading=reading,
        live_time=header.number(b"livetime"),
        real_time=header.number(b"realtime"),
        voltage=header.number(b"tubevoltageset"),
        current=header.number(b"tubecurrentset"),
        date=timestamp(f"{day} {header.text(b'time')}"),
    )
    record.reading = (record.meta["date"], reading, header.raw(b"exposurenumber"), counts.sum())
    return record


def _vanta_filter(header: Header) -> str:
    material, thickness = header.number(b"filtermaterial"), header.number(b"filterthickness")
    if not 1 <= material <= len(SYMBOLS) or thickness == 0:
        return ""
    return SYMBOLS[int(material) - 1] + (f"{thickness:g}" if thickness > 0 else "")


DELTA = Format("Olympus Delta", re.compile(rb'\s*"?testid\b').match, read_delta)
VANTA = Format("Vanta beam spectra", VANTA_EXPOSURES.search, read_vanta)

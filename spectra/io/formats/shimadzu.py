"""Shimadzu LabSolutions and GCsolution ASCII exports."""

import re
from math import isfinite

from spectra.core.errors import DataError
from spectra.io.record import Export, Format, Record, peak_list, require_count, trace
from spectra.io.text import Header, decode, number, number_rows, split_at, timestamp

SECTION = re.compile(rb"\[([^\]\r\n]+)\][ \t,;]*(?=[\r\n])")


def read(export: Export) -> list[Record]:
    found = re.search(rb"Application Name(.)", export.data, re.I)
    separator = found[1] if found else b"\t"
    parts = SECTION.split(export.data)
    sections = {decode(title): body for title, body in zip(parts[1::2], parts[2::2], strict=True)}
    sample = Header.parse(sections.get("Sample Information", b""), separator)
    meta = {"sample_name": sample.text(b"samplename"), "date": timestamp(sample.text(b"acquired"))}
    records = []
    for title, body in sections.items():
        if kind := re.fullmatch(r"(?:LC )?(Chromatogram|Peak Table) ?\((.*)\)", title, re.I):
            reader = _chromatogram if kind[1].lower() == "chromatogram" else _peaks
            records += reader(body, separator, kind[2], meta)
    if not records:
        raise DataError("it holds no chromatogram or peak table. Export it again with 'Chromatogram' ticked")
    return records


def _chromatogram(section: bytes, separator: bytes, channel: str, meta: dict[str, str]) -> list[Record]:
    head, body = split_at(rb"R\.Time", section, "R.Time heading")
    header = Header.parse(head, separator)
    minutes, values = number_rows(body, "," if separator != b"," and b"," in body else ".").T
    require_count(len(values), header.number(b"ofpoints"))
    multiplier = header.number(b"intensitymultiplier")
    values = values * multiplier if isfinite(multiplier) else values
    return [trace(minutes, values, header.text(b"intensityunits") or "uV", channel, **meta)]


def _peaks(section: bytes, separator: bytes, channel: str, meta: dict[str, str]) -> list[Record]:
    count, *table = (line.split(separator) for line in section.strip().splitlines())
    if not table:
        return []
    heading, *rows = (row for row in table if any(row))
    require_count(len(rows), number(count[1]))
    minutes, areas = ([number(row[heading.index(title)]) for row in rows] for title in (b"R.Time", b"Area"))
    names = [decode(row[heading.index(b"Name")]) for row in rows] if b"Name" in heading else None
    return [peak_list(minutes, areas, names, "uV*s", channel, **meta)]


def refuse_gcd(export: Export) -> list[Record]:
    raise DataError(
        "Shimadzu's binary .gcd is not read. In LabSolutions, export it as ASCII (with the chromatogram) "
        "or as ANDI/AIA, and give that file"
    )


GCD = Format("Shimadzu GCD", lambda head: False, refuse_gcd)  # an OLE container like any .doc, so known by name
FORMAT = Format("Shimadzu ASCII", lambda head: b"[header]" in head and b"application name" in head, read)

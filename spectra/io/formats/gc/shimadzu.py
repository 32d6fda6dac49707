"""Shimadzu ASCII exports, from LabSolutions, GCsolution and GCMSsolution. A batch's runs may share one file."""

import re
from math import isfinite
from pathlib import PureWindowsPath

from spectra.core.errors import DataError
from spectra.io.damage import damaged
from spectra.io.formats.parsing import column_of, place_of
from spectra.io.record import Export, Format, Record, peak_list, require_count, trace
from spectra.io.tables.dialect import split_rows
from spectra.io.text import Header, cell_numbers, decimal_mark, decode, number, number_rows, split_at, timestamp

SECTION = re.compile(rb"\[([^\]\r\n]+)\][ \t,;]*(?=[\r\n])")
FIRST_KEY = re.compile(rb"\[header\][\s,;]+(?:application|data file) name([\t,; ])", re.I)
TIME = r"R(?:et)?\.Time"


def read(export: Export) -> list[Record]:
    found = FIRST_KEY.search(export.data)
    parts = SECTION.split(export.data)
    runs: list[list[tuple[str, bytes]]] = []
    for title, body in zip(parts[1::2], parts[2::2], strict=True):
        if title.lower() == b"header" or not runs:
            runs.append([])
        runs[-1].append((decode(title), body))
    return [record for run in runs for record in _run(run, found[1] if found else b"\t", alone=len(runs) == 1)]


def _run(sections: list[tuple[str, bytes]], separator: bytes, *, alone: bool) -> list[Record]:
    about = Header.parse(sections[0][1] + dict(sections).get("Sample Information", b""), separator)
    name = PureWindowsPath(about.text(b"datafilename")).stem
    meta = {"sample_name": about.text(b"samplename"), "date": timestamp(about.text(b"acquired", b"analyzed"))}
    if not alone:
        meta["sample"] = name
    records = []
    for title, body in sections:
        if found := re.fullmatch(r"(?:LC )?Chromatogram ?\((.*)\)", title, re.I):
            records.append(_chromatogram(body, separator, "uV", found[1], meta))
        elif found := re.fullmatch(r"Peak Table ?\((.*)\)", title, re.I):
            records += _peaks(body, separator, "uV*s", found[1], meta)
        elif title == "MS Chromatogram" and (mass := re.match(rb"\s*m/z.([^\r\n]*)", body)):
            record = _chromatogram(body, separator, "counts", decode(mass[1].strip(b" \t,;")), meta)
            records += [record] * record.signal.endswith("TIC")  # single ions are only checked for being whole
        elif title == "MC Peak Table":
            records += _peaks(body, separator, "", "TIC", meta)
    if not records:
        run = "it" if alone else f"its run {name}"
        raise DataError(f"{run} holds no chromatogram or peak table. Export it again with 'Chromatogram' ticked")
    return records


def _chromatogram(section: bytes, separator: bytes, units: str, channel: str, meta: dict[str, str]) -> Record:
    head, body = split_at(TIME.encode(), section, "R.Time heading")
    header = Header.parse(head, separator)
    mark = "." if separator == b"," else decimal_mark(body)
    minutes, values = number_rows(body, mark, widths=[2, 3]).T[:2]
    require_count(len(values), header.number(b"ofpoints"))
    multiplier = header.number(b"intensitymultiplier")
    values = values * multiplier if isfinite(multiplier) else values
    return trace(minutes, values, header.text(b"intensityunits") or units, channel, **meta)


def _peaks(section: bytes, separator: bytes, units: str, channel: str, meta: dict[str, str]) -> list[Record]:
    lines = split_rows(section, separator.decode())
    if not lines:
        raise damaged("a peak table is empty")
    count = number(column_of(lines[:1], 1)[0].encode())
    top = next((place for place, line in enumerate(lines) if "Area" in line), len(lines))
    rows = lines[top + 1 :]
    require_count(len(rows), count)
    if top == len(lines):
        return []
    heading = lines[top]
    time = place_of(heading, TIME)
    if time is None:
        raise damaged("its peak table has no R.Time column")
    minutes, areas = cell_numbers(column_of(rows, time), column_of(rows, heading.index("Area")))
    names = [dict(zip(heading, row, strict=False)).get("Name", "") for row in rows]
    return [peak_list(minutes, areas, names, units, channel, **meta)]


FORMAT = Format("Shimadzu ASCII", lambda head: b"[header]" in head and FIRST_KEY.search(head), read)

"""Thermo Chromeleon text exports, of versions 6 and 7."""

import re

from spectra.io.damage import damaged
from spectra.io.record import Export, Format, Record, require_count, trace
from spectra.io.tables.dialect import split_rows
from spectra.io.text import Header, decimal_mark, decode, number_rows, timestamp

TITLES = (b"chrom://", b"injection information:", b"chromatogram data:", b"raw data header information:")
HEADING = re.compile(rb'time ?\(min\)"? *([\t,;]) *"?step ?\(s[^\r\n]*', re.I)


def read(export: Export) -> list[Record]:
    data, heading = export.data, HEADING.search(export.data)
    if heading and heading[1] != b"\t":  # saved again by a spreadsheet
        data = "\n".join(map("\t".join, split_rows(data))).encode()
        heading = HEADING.search(data)
    if not heading:
        raise damaged("it has no heading of Time (min), Step and Value")
    head, body = data[: heading.start()], data[heading.end() :]
    header = Header.parse(head, b"\t")
    mark = decimal_mark(body)
    rows = number_rows(body.replace(b"n.a.", b"0"), mark, "," if mark == "." else ".", widths=[3])
    points = re.sub(rb"\D", b"", header.raw(b"datapoints", b"points"))
    require_count(len(rows), float(points or "nan"))
    units = re.search(rb"Value ?\((.*)\)", heading[0], re.I)
    date = header.text(b"injecttime") or " ".join(
        [header.text(b"injectiondate", b"date"), header.text(b"injectiontime", b"time")]
    )
    meta = {"sample_name": header.text(b"name", b"injection", b"sample"), "date": timestamp(date)}
    return [trace(rows[:, 0], rows[:, 2], decode(units[1]) if units else "", header.text(b"channel"), **meta)]


def _matches(head: bytes) -> bool:
    return any(title in head for title in TITLES) or (b"step" in head and b"raw data:" in head)


FORMAT = Format("Chromeleon text", _matches, read)

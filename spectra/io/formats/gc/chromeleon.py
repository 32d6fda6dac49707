"""Thermo Chromeleon text exports."""

import re

from spectra.io.record import Export, Format, Record, require_count, trace
from spectra.io.text import Header, decimal_mark, decode, number_rows, split_at, timestamp


def read(export: Export) -> list[Record]:
    head, rest = split_at(rb"(?:Chromatogram|Raw) Data:", export.data, "'Chromatogram Data:' line")
    heading, body = re.split(rb"[\r\n]", rest.lstrip() + b"\n", maxsplit=1)
    header = Header.parse(head, b"\t")
    mark = decimal_mark(body)
    rows = number_rows(body.replace(b"n.a.", b"0"), mark, "," if mark == "." else ".", widths=[3])
    points = re.sub(rb"\D", b"", header.raw(b"datapoints", b"points"))
    require_count(len(rows), float(points or "nan"))
    units = re.search(rb"Value ?\((.*)\)", heading, re.I)
    date = header.text(b"injecttime") or f"{header.text(b'injectiondate')} {header.text(b'injectiontime')}"
    meta = {"sample_name": header.text(b"name", b"injection"), "date": timestamp(date)}
    return [trace(rows[:, 0], rows[:, 2], decode(units[1]) if units else "", header.text(b"channel"), **meta)]


FORMAT = Format("Chromeleon text", lambda head: b"chrom://" in head or b"injection information:" in head, read)

"""Thermo Chromeleon text exports, of versions 6 and 7."""

import re

from spectra.io.record import Export, Format, Record, require_count, trace
from spectra.io.text import Header, decimal_mark, decode, number_rows, split_at, timestamp

TITLES = (b"chrom://", b"injection information:", b"raw data header information:")
VERSION_6 = re.compile(rb"\s*file ?path\t[^\r\n]*\s+channel\t")


def read(export: Export) -> list[Record]:
    head, rest = split_at(rb"(?:Chromatogram|Raw) Data:", export.data, "'Chromatogram Data:' line")
    heading, body = re.split(rb"[\r\n]", rest.lstrip() + b"\n", maxsplit=1)
    header = Header.parse(head, b"\t")
    mark = decimal_mark(body)
    rows = number_rows(body.replace(b"n.a.", b"0"), mark, "," if mark == "." else ".", widths=[3])
    points = re.sub(rb"\D", b"", header.raw(b"datapoints", b"points"))
    require_count(len(rows), float(points or "nan"))
    units = re.search(rb"Value ?\((.*)\)", heading, re.I)
    date = header.text(b"injecttime") or " ".join(
        [header.text(b"injectiondate", b"date"), header.text(b"injectiontime", b"time")]
    )
    meta = {"sample_name": header.text(b"name", b"injection", b"sample"), "date": timestamp(date)}
    return [trace(rows[:, 0], rows[:, 2], decode(units[1]) if units else "", header.text(b"channel"), **meta)]


def _matches(head: bytes) -> bool:
    return any(title in head for title in TITLES) or bool(VERSION_6.match(head))


FORMAT = Format("Chromeleon text", _matches, read)

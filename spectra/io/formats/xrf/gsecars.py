"""GSECARS multi-element spectra (.mca)."""

import re
from math import nan

from spectra.io.damage import damaged
from spectra.io.record import Export, Format, Record, require_count, spectrum
from spectra.io.text import Header, number, number_rows, split_at, timestamp


def read(export: Export) -> list[Record]:
    head, body = split_at(rb"[\r\n]DATA:", export.data, "DATA: line")
    header = Header.parse(head, b":")
    counts = number_rows(body).T
    require_count(counts.shape[1], header.number(b"channels"))
    require_count(len(counts), header.number(b"elements"))

    def field(key: bytes, element: int) -> float:
        words = header.raw(key).split()
        if 0 < len(words) <= element:
            raise damaged(f"its field {key.decode()} lacks a value for element {element + 1}")
        return number(words[element]) if words else nan

    return [
        spectrum(
            row,
            *(field(key, element) for key in (b"caloffset", b"calslope", b"calquad")),
            beam=f"element {element + 1}" if len(counts) > 1 else "",
            live_time=field(b"livetime", element),
            real_time=field(b"realtime", element),
            date=timestamp(header.text(b"date")),
        )
        for element, row in enumerate(counts)
    ]


FORMAT = Format("GSECARS MCA", re.compile(rb"\s*version:.{0,20}\s+elements:").match, read)

"""GC-MS runs in JCAMP-DX, for their total ion current."""

import re

from spectra.core.errors import DataError
from spectra.io.record import Export, Format, Record, trace
from spectra.io.text import Header, number, numbers, timestamp


def read(export: Export) -> list[Record]:
    seconds, current = (
        re.findall(rb"##%s *=([^\r\n$]*)" % label, export.data, re.I) for label in (b"RETENTION[_ ]TIME", b"TIC")
    )
    if not current:
        raise DataError("it has no ##TIC labels. Only GC-MS runs are read from JCAMP-DX: export others as CSV")
    header = Header.parse(export.data[:4096], b"=")
    minutes = numbers(b" ".join(seconds)) / 60
    last = header.raw(b"last").rpartition(b",")[2].strip()
    if last and minutes[-1] < number(last) - (minutes[-1] - minutes[0]) / len(minutes) / 2 < 30 * minutes[-1]:
        raise DataError(f"its scans stop at {minutes[-1]:.2f} of {number(last):.2f} min, so it is cut short")
    date = timestamp(f"{header.text(b'date')} {header.text(b'time')}")
    return [trace(minutes, numbers(b" ".join(current)), "counts", "TIC", sample_name=header.text(b"title"), date=date)]


FORMAT = Format("JCAMP-DX", re.compile(rb"\s*##(title|jcamp-dx) *=").match, read, (".jdx",))

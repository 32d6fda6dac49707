"""Bruker spectra in XML (.spx)."""

import re
from html import unescape

from spectra.core.errors import DataError
from spectra.io.record import Export, Format, Record, require_count, spectrum
from spectra.io.text import Header, decode, numbers, timestamp

FIELD = re.compile(rb"<(\w+)>([^<]*)</")


def read(export: Export) -> list[Record]:
    """Picks out the few elements needed: building the whole tree would take ten times as long."""
    data = export.data
    if b"</TRTSpectrum>" not in data[-200:]:
        raise DataError("its XML is not closed, so it is cut short")
    # The children hold a fitted background, with a header and channels of its own.
    first, last = data.find(b"<ChildClassInstances>"), data.rfind(b"</ChildClassInstances>")
    own = data if first < 0 else data[:first] + data[last:]
    calibration, hardware, tube = (
        _instance(own, kind) for kind in (b"TRTSpectrumHeader", b"TRTSpectrumHardwareHeader", b"TRTXrfHeader")
    )
    counts = numbers(own.partition(b"<Channels>")[2].partition(b"<")[0])
    require_count(len(counts), calibration.number(b"channelcount"))
    name = re.search(rb'<ClassInstance [^>]*?Name="([^"]*)"', own[:1000])
    record = spectrum(
        counts,
        calibration.number(b"calibabs"),
        calibration.number(b"caliblin"),
        live_time=hardware.number(b"lifetime") / 1000,
        real_time=hardware.number(b"realtime") / 1000,
        voltage=tube.number(b"voltage"),
        current=tube.number(b"current"),
        sample_name=unescape(decode(name[1])) if name else "",
        date=timestamp(f"{calibration.text(b'date')} {calibration.text(b'time')}", day_first=True),
    )
    return [record]


def _instance(data: bytes, kind: bytes) -> Header:
    start = data.find(b'Type="%s"' % kind)
    return Header.of(FIELD.findall(data, start, data.find(b"</ClassInstance>", start)) if start >= 0 else [])


FORMAT = Format("Bruker SPX", lambda head: b"<trtspectrum" in head, read, (".spx",))

"""Bruker spectra in XML: single ones (.spx), and Artax projects of many (.rtx)."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from html import unescape
from xml.etree.ElementTree import Element

from spectra.core.errors import DataError
from spectra.core.xray import SYMBOLS
from spectra.io.formats.parsing import fields_in, xml_root
from spectra.io.record import Export, Format, Record, require_count, spectrum
from spectra.io.text import Header, decode, numbers

# The fields that are read, by the type of header that holds them. Artax has the last two in place of TRTXrfHeader.
FIELDS = {
    b"TRTSpectrumHeader": rb"ChannelCount|CalibAbs|CalibLin|Date|Time",
    b"TRTSpectrumHardwareHeader": rb"LifeTime|RealTime",
    b"TRTDetectorHeader": rb"Serial",
    b"TRTXrfHeader": rb"Voltage|Current|Anode|FilterId",
    b"TRTGeneratorHeader": rb"HighVoltage|TubeCurrent",
    b"TRTRFAHeader": rb"Filter",
}
PATTERNS = {kind: re.compile(rb"<(%s)>(?!Tube window)([^<]*)</" % names) for kind, names in FIELDS.items()}
NAME = re.compile(rb'<ClassInstance [^>]*?Name="([^"]*)"')


def read_spx(export: Export) -> list[Record]:
    """Picks out the few elements needed: building the whole tree would take ten times as long."""
    data = export.data
    if b"</TRTSpectrum>" not in data[-200:]:
        raise DataError("its XML is not closed, so it is cut short")
    # The children hold a fitted background, with a header and channels of its own.
    first, last = data.find(b"<ChildClassInstances>"), data.rfind(b"</ChildClassInstances>")
    own = data if first < 0 else data[:first] + data[last:]
    name = NAME.search(own, 0, 1000)
    channels = own.partition(b"<Channels>")[2].partition(b"<")[0]
    return [_spectrum(channels, partial(_header_in_text, own), sample_name=unescape(decode(name[1])) if name else "")]


def _header_in_text(data: bytes, kind: bytes) -> Header:
    start = data.find(b'Type="%s"' % kind)
    return Header.of(PATTERNS[kind].findall(data, start, data.find(b"</ClassInstance>", start)) if start >= 0 else [])


def read_rtx(export: Export) -> list[Record]:
    records = []
    for element, folders in _spectra_in(xml_root(export.data)):
        name, channels = element.get("Name", ""), (element.findtext("Channels") or "").encode()
        labels = {"project_folder": "/".join(folders), "group": "".join(folders[-1:])}
        try:
            records.append(_spectrum(channels, partial(_header_in_tree, element), sample=name, **labels))
        except DataError as error:
            raise DataError(f"in its spectrum '{name}', {error}") from None
    if not records:
        raise DataError("it holds no spectra, or compressed ones. Export them as .spx or EMSA files")
    return records


def _spectra_in(project: Element) -> Iterator[tuple[Element, tuple[str, ...]]]:
    """In the file's order, each with the folders around it. A spectrum's own children are its fitted background."""
    waiting: list[tuple[Element, tuple[str, ...]]] = [(project, ())]
    while waiting:
        element, folders = waiting.pop()
        if element.get("Type") == "TRTSpectrum":
            yield element, folders
            continue
        if element.get("Type") == "TRTBase":
            folders = (*folders, element.get("Name", "").removeprefix("Points").strip())
        waiting += [(child, folders) for child in reversed(element)]


def _header_in_tree(element: Element, kind: bytes) -> Header:
    instances = (one for parent in (element, *element.findall("TRTHeaderedClass")) for one in parent)
    return fields_in(next((one for one in instances if one.get("Type") == kind.decode() and len(one)), None))


def _spectrum(channels: bytes, header: Callable[[bytes], Header], **labels: str) -> Record:
    calibration, hardware = header(b"TRTSpectrumHeader"), header(b"TRTSpectrumHardwareHeader")
    tube = header(b"TRTXrfHeader") or Header(header(b"TRTGeneratorHeader") | header(b"TRTRFAHeader"))
    counts = numbers(channels)
    require_count(len(counts), calibration.number(b"channelcount"))
    record = spectrum(
        counts,
        calibration.number(b"calibabs"),
        calibration.number(b"caliblin"),
        live_time=hardware.number(b"lifetime") / 1000,
        real_time=hardware.number(b"realtime") / 1000,
        voltage=tube.number(b"voltage", b"highvoltage"),
        current=tube.number(b"current", b"tubecurrent"),
        date=calibration.date(b"date", b"time", day_first=True),
    )
    record.meta |= labels
    anode = tube.number(b"anode")
    setup = {
        "anode": SYMBOLS[int(anode) - 1] if 1 <= anode <= len(SYMBOLS) else "",
        "filter": tube.text(b"filterid", b"filter"),
        "detector": header(b"TRTDetectorHeader").text(b"serial"),
    }
    record.setup = tuple(f"{part} {name}" for part, name in setup.items() if name)
    return record


FORMATS = [
    Format("Bruker Artax RTX", lambda head: b"<trtproject" in head, read_rtx, (".rtx",)),
    Format("Bruker SPX", lambda head: b"<trtspectrum" in head, read_spx, (".spx",)),
]

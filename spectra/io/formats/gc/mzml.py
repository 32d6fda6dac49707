"""The total ion current of an mzML file."""

import re
from base64 import b64decode
from xml.etree import ElementTree

import numpy as np

from spectra.core.arrays import Array
from spectra.core.errors import DataError
from spectra.io.archives import inflate
from spectra.io.record import Export, Format, Record, trace
from spectra.io.text import timestamp

TIC, TIME, INTENSITY, ZLIB = "MS:1000235", "MS:1000595", "MS:1000515", "MS:1000574"
SCAN_TIC, SCAN_TIME, SECONDS = "MS:1000285", "MS:1000016", "UO:0000010"
TYPES = {"MS:1000521": "<f4", "MS:1000523": "<f8", "MS:1000519": "<i4", "MS:1000522": "<i8"}
Terms = dict[str, ElementTree.Element]


def read(export: Export) -> list[Record]:
    data = export.data
    if data.rfind(b"</run>") < 0:
        raise DataError("its run is not closed, so it is cut short")
    start = re.search(rb'startTimeStamp="([^"]*)"', data[:100_000])
    minutes, current = _stored_tic(data) or _tic_of_scans(data)
    return [trace(minutes, current, "counts", "TIC", date=timestamp(start[1].decode()) if start else "")]


def _section(data: bytes, name: bytes) -> ElementTree.Element:
    """One list, parsed alone: the scans are most of a file, and are seldom needed."""
    end = data.rfind(b"</%s>" % name)
    start = data.rfind(b"<%s " % name, 0, max(end, 0))
    return ElementTree.fromstring(data[start : end + len(name) + 3] if 0 <= start < end else "<none/>")


def _stored_tic(data: bytes) -> tuple[Array, Array] | None:
    for chromatogram in _section(data, b"chromatogramList"):
        if TIC in _terms(chromatogram):
            arrays = {}
            for array in chromatogram.iter("binaryDataArray"):
                terms = _terms(array)
                if TIME in terms:
                    arrays[TIME] = _values(array, terms) / _per_minute(terms[TIME])
                elif INTENSITY in terms:
                    arrays[INTENSITY] = _values(array, terms)
            return arrays[TIME], arrays[INTENSITY]
    return None


def _tic_of_scans(data: bytes) -> tuple[Array, Array]:
    scans = [terms for terms in map(_terms, _section(data, b"spectrumList")) if SCAN_TIC in terms]
    if not scans:
        raise DataError("it holds no total ion current. Convert it again with the TIC included")
    minutes = [float(terms[SCAN_TIME].attrib["value"]) / _per_minute(terms[SCAN_TIME]) for terms in scans]
    return np.array(minutes), np.array([float(terms[SCAN_TIC].attrib["value"]) for terms in scans])


def _terms(element: ElementTree.Element) -> Terms:
    return {term.get("accession", ""): term for term in element.iter("cvParam")}


def _per_minute(term: ElementTree.Element) -> int:
    return 60 if term.get("unitAccession") == SECONDS else 1


def _values(array: ElementTree.Element, terms: Terms) -> Array:
    if any("numpress" in term.get("name", "").lower() for term in terms.values()):
        raise DataError("it is packed with MS-Numpress. Convert it again with zlib or no compression")
    packed = b64decode(array.findtext("binary") or "")
    kind = next(TYPES[accession] for accession in terms if accession in TYPES)
    return np.frombuffer(inflate(packed) if ZLIB in terms else packed, kind).astype(float)


FORMAT = Format("mzML", lambda head: b"<mzml" in head or b"<indexedmzml" in head, read, (".mzml",))

"""The total ion current and the spectra of an mzML file."""

import re
from base64 import b64decode
from xml.etree.ElementTree import Element

import numpy as np

from spectra.core.arrays import Array
from spectra.core.errors import DataError
from spectra.io.archives import inflate
from spectra.io.axes import time_units
from spectra.io.damage import as_damage, damaged
from spectra.io.formats.gc.scans import Scans, with_scans
from spectra.io.formats.parsing import array_from, xml_root
from spectra.io.record import Export, Format, Record, require_count, trace
from spectra.io.text import decode, number, timestamp

TIC, TIME, MASS, INTENSITY = "MS:1000235", "MS:1000595", "MS:1000514", "MS:1000515"
SCAN_TIC, SCAN_TIME, LEVEL = "MS:1000285", "MS:1000016", "MS:1000511"
ZLIB, UNCOMPRESSED = "MS:1000574", "MS:1000576"
NUMPRESS = {"MS:1002312", "MS:1002313", "MS:1002314", "MS:1002746", "MS:1002747", "MS:1002748"}
TYPES = {"MS:1000521": "<f4", "MS:1000523": "<f8", "MS:1000519": "<i4", "MS:1000522": "<i8"}
PER_MINUTE = {"UO:0000028": 60_000, "UO:0000010": 60, "UO:0000031": 1, "UO:0000032": 1 / 60}
Terms = dict[str, Element]  # by accession


def read(export: Export) -> list[Record]:
    if export.data.rfind(b"</run>") < 0:
        raise damaged("its run is not closed")
    run = _Run(export)
    # Where scans of fragments lie between the full ones, the stored TIC jumps from one kind to the other.
    stored = run.stored_tic() if len(_levels(export.data)) < 2 else None
    minutes, current = stored or run.tic_of_scans()
    start = re.search(rb'startTimeStamp="([^"]*)"', export.data[:100_000])
    record = trace(minutes, current, "counts", "TIC", date=timestamp(decode(start[1])) if start else "")
    if re.search("|".join(NUMPRESS).encode(), export.data):
        record.notes = ["Spectra packed with MS-Numpress cannot be read, so peaks are matched by their times alone."]
        return [record]
    return [with_scans(record, export.path) if MASS.encode() in export.data else record]


def scans(export: Export) -> Scans:
    run = _Run(export)
    full = [(scan, terms) for scan, terms in run.full_scans() if SCAN_TIME in terms]

    def read(place: int) -> tuple[Array, Array]:
        scan, terms = full[place]
        if MASS not in terms:
            return np.empty(0), np.empty(0)
        return run.array(scan, MASS)[0], run.array(scan, INTENSITY)[0]

    return Scans(run.minutes_of(full), read)


def _levels(data: bytes) -> set[bytes]:
    """The MS levels that occur, found without parsing the scans."""
    levels = set()
    for found in re.finditer(LEVEL.encode(), data):
        tag = data[data.rfind(b"<", 0, found.start()) : data.find(b">", found.end())]
        levels.update(re.findall(rb"""value=["'](\d+)""", tag))
    return levels


class _Run:
    """Each list is parsed alone, since the scans are most of a file and are seldom needed."""

    def __init__(self, export: Export) -> None:
        self.data, self.given_unit = export.data, export.options.axis_unit or ""
        self.groups = {group.get("id"): group for group in self.entries(b"referenceableParamGroupList")}

    def entries(self, name: bytes) -> list[Element]:
        end = self.data.rfind(b"</%s>" % name)
        start = self.data.rfind(b"<%s" % name, 0, max(end, 0))
        return list(xml_root(self.data[start : end + len(name) + 3])) if 0 <= start < end else []

    def terms(self, element: Element) -> Terms:
        """Its own, and those of the parameter groups that it refers to."""
        names = [reference.get("ref") for reference in element.iter("referenceableParamGroupRef")]
        if unknown := [name for name in names if name not in self.groups]:
            raise damaged(f"it lacks its parameter group '{unknown[0]}'")
        owners = [*(self.groups[name] for name in names), element]
        return {term.get("accession", ""): term for owner in owners for term in owner.iter("cvParam")}

    def stored_tic(self) -> tuple[Array, Array] | None:
        for chromatogram in self.entries(b"chromatogramList"):
            if TIC in self.terms(chromatogram):
                times, unit = self.array(chromatogram, TIME)
                return times / self.per_minute(unit), self.array(chromatogram, INTENSITY)[0]
        return None

    def full_scans(self) -> list[tuple[Element, Terms]]:
        """Those of the lowest MS level."""
        scans = [(scan, self.terms(scan)) for scan in self.entries(b"spectrumList")]
        scans = [(scan, terms) for scan, terms in scans if LEVEL in terms] or scans
        levels = [_value(terms[LEVEL]) if LEVEL in terms else 1 for _, terms in scans]
        lowest = min(levels, default=1)
        return [scan for scan, level in zip(scans, levels, strict=True) if level == lowest]

    def minutes_of(self, scans: list[tuple[Element, Terms]]) -> Array:
        return np.array([_value(terms[SCAN_TIME]) / self.per_minute(terms[SCAN_TIME]) for _, terms in scans])

    def tic_of_scans(self) -> tuple[Array, Array]:
        scans = self.full_scans()
        if not scans or any(SCAN_TIME not in terms for _, terms in scans):
            raise DataError("it holds no total ion current with its times. Convert it again with the TIC included")
        current = [
            _value(terms[SCAN_TIC]) if SCAN_TIC in terms else self.array(scan, INTENSITY)[0].sum()
            for scan, terms in scans
        ]
        return self.minutes_of(scans), np.array(current)

    def array(self, owner: Element, kind: str) -> tuple[Array, Element]:
        """The values of one kind, and the term that has their unit."""
        for array in owner.iter("binaryDataArray"):
            terms = self.terms(array)
            if kind in terms:
                values = _unpacked(array.findtext("binary") or "", terms)
                declared = array.get("arrayLength") or owner.get("defaultArrayLength") or "nan"
                require_count(len(values), number(declared.encode()))
                return values, terms[kind]
        raise DataError("it lacks an array of times or intensities. Convert it again with the TIC included")

    def per_minute(self, term: Element) -> float:
        stated = term.get("unitAccession", "")
        factor = PER_MINUTE.get(stated) or time_units(term.get("unitName", "")) or time_units(self.given_unit)
        if not factor:
            raise DataError("its times have no known unit. Set input.axis_unit to min, s or ms in a recipe")
        return factor


def _value(term: Element) -> float:
    return number(term.get("value", "").encode())


def _unpacked(text: str, terms: Terms) -> Array:
    packings = {key for key, term in terms.items() if key in NUMPRESS or "compression" in term.get("name", "")}
    if packings - {ZLIB, UNCOMPRESSED}:
        raise DataError("it is packed with MS-Numpress or the like. Convert it again with zlib or no compression")
    kind = next((TYPES[accession] for accession in terms if accession in TYPES), None)
    if kind is None:
        raise damaged("an array does not state its type of number")
    with as_damage("array", ValueError):
        packed = b64decode(text)
    return array_from(kind, inflate(packed) if ZLIB in terms else packed).astype(float)


FORMAT = Format("mzML", lambda head: b"<mzml" in head or b"<indexedmzml" in head, read, (".mzml",))

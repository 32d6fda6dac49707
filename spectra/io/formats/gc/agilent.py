"""Agilent binary traces: ChemStation .ch and data.ms, and OpenLab .dx."""

import re
from typing import NamedTuple

import numpy as np

from spectra.core.arrays import Array
from spectra.core.errors import DataError
from spectra.io.archives import zip_member, zip_names
from spectra.io.damage import damaged
from spectra.io.formats.gc.scans import Scans, with_scans
from spectra.io.formats.parsing import array_from, fields_at, xml_root
from spectra.io.record import Export, Format, Record, linear_axis, trace
from spectra.io.text import timestamp

DETECTOR = re.compile(r"[A-Z]{3,4}\d ?[A-Z]\b", re.I)
NAMED_FOR_DETECTOR = re.compile(rf"[/\\]({DETECTOR.pattern})\.\w+$", re.I)
WORD, DOUBLE = np.dtype(">i2"), np.dtype("<f8")
VERSION_8_SLOPE = 1.33321110047553


class Layout(NamedTuple):
    """Byte offsets in a .ch header."""

    sample: int
    date: int
    units: int
    description: int
    rate: int
    calibration: int
    data: int
    character: int  # bytes in a character


NARROW = Layout(0x18, 0xB2, 0x244, 0x254, 0x212, 0x27C, 0x400, 1)
WIDE = Layout(0x35A, 0x957, 0x104C, 0x1075, 0x101A, 0x1274, 0x1800, 2)
LAYOUTS = {"8": NARROW, "30": NARROW, "81": NARROW, "130": WIDE, "179": WIDE, "181": WIDE}


def read_ch(export: Export) -> list[Record]:
    record = _channel(export.data)
    if named := NAMED_FOR_DETECTOR.search(export.path[-16:]):
        record.signal = named[1].upper()
    return [record]


def _channel(data: bytes) -> Record:
    version = _string(data, 0, 1)
    if version not in LAYOUTS:
        raise DataError(f"its version {version} is unknown. Export the signal as CSV or ANDI")
    layout = LAYOUTS[version]
    if len(data) <= layout.data:
        raise DataError("it ends within its header, so it is cut short")
    intercept, slope = fields_at(">2d", data, layout.calibration)
    if version == "8" and fields_at(">i", data, 0x21E)[0] in (1, 2, 3):
        slope = VERSION_8_SLOPE
    values = _values(version, data, layout.data, slope or 1.0, intercept)
    first, step = _timing(version, data, len(values))
    detector = DETECTOR.match(_string(data, layout.description, layout.character))
    return trace(
        linear_axis("time", len(values), first / 60_000, step / 60_000),
        values,
        _string(data, layout.units, layout.character),
        detector[0].replace(" ", "").upper() if detector else "",
        sample_name=_string(data, layout.sample, layout.character),
        date=timestamp(_string(data, layout.date, layout.character), day_first=False),
    )


def _values(version: str, data: bytes, start: int, slope: float, intercept: float) -> Array:
    if version == "179":
        values = array_from(DOUBLE, data, start) * slope
        return values + intercept if intercept else values
    from spectra.io.formats.gc.agilent_codes import counted_blocks, second_differences

    words = array_from(WORD, data, start).astype(np.int16)
    if version == "181" and fields_at(">I", data, 0x116)[0] and words[-1] == 0 and len(words) % 4 == 1:
        words = words[:-1]  # closes the variant in which every point is absolute
    values = np.empty(len(words))
    count = (second_differences if version in ("81", "181") else counted_blocks)(words, slope, intercept, values)
    if count < 0:
        raise DataError("its data do not end properly, so it is cut short or damaged")
    return values[:count]


def _timing(version: str, data: bytes, count: int) -> tuple[float, float]:
    """The first time and the step, in ms."""
    first, last = fields_at(">2i" if version in ("8", "30", "130") else ">2f", data, 0x11A)
    seconds, points = fields_at(">2H", data, LAYOUTS[version].rate)
    if seconds and points and version in ("81", "179", "181"):
        # These versions have no end mark. Only the sampling rate shows that points are missing.
        step = 1000 * seconds / points
        expected = (last - first) / step + 1
        if count < expected - 2.5:
            raise DataError(f"it holds {count:,} of about {expected:,.0f} points, so it is cut short")
        if count < expected + 2.5:
            return first, step
    ends_after_last_point = version == "81" or (version == "181" and not fields_at(">I", data, 0x116)[0])
    return first, (last - first) / max(count - (not ends_after_last_point), 1)


def _string(data: bytes, at: int, character: int) -> str:
    text = data[at + 1 : at + 1 + character * fields_at("B", data, at)[0]]
    return text.decode("latin-1" if character == 1 else "utf-16-le", "replace").strip()


def read_ms(export: Export) -> list[Record]:
    """The total ion current that is stored with each scan, which is what the vendor exports."""
    data = export.data
    minutes, places, longs = _scan_index(data)
    date = timestamp(_string(data, NARROW.date, 1), day_first=False)
    current = longs[places[1:] - 4].astype(float)
    record = trace(minutes, current, "counts", "TIC", sample_name=_string(data, NARROW.sample, 1), date=date)
    return [with_scans(record, export.path)]


def scans(export: Export) -> Scans:
    minutes, places, _ = _scan_index(export.data)

    def read(scan: int) -> tuple[Array, Array]:
        pairs = (places[scan + 1] - places[scan] - 28) // 4
        masses, packed = np.frombuffer(export.data, ">u2", 2 * pairs, places[scan] + 18).reshape(-1, 2).T
        return masses / 20, (packed & 0x3FFF) * 8.0 ** (packed >> 14)

    return Scans(minutes, read)


def _scan_index(data: bytes) -> tuple[Array, Array, Array]:
    """The times of the scans, their bounds, and the 32-bit number that starts at each byte."""
    at = (fields_at(">H", data, 0x10A)[0] - 1) * 2
    bounds = [at]
    for _ in range(fields_at(">I", data, 0x116)[0]):
        words = data[at] << 8 | data[at + 1] if 0 <= at < len(data) - 1 else 0
        if words < 14 or at + 2 * words > len(data):
            raise damaged(f"its scan {len(bounds)} is incomplete")
        bounds.append(at := at + 2 * words)
    longs, places = np.ndarray(len(data) - 3, ">u4", data, strides=1), np.array(bounds)
    return longs[places[:-1] + 2] / 60_000, places, longs


def read_dx(export: Export) -> list[Record]:
    members = {name.upper(): name for name in zip_names(export.data)}
    injection = xml_root(zip_member(export.data, members["INJECTION.ACMD"]))
    records = []
    for signal in injection.iterfind(".//{*}Signal"):
        if member := members.get(f"{signal.findtext('{*}TraceId')}.CH".upper()):
            record = _channel(zip_member(export.data, member))
            record.signal = signal.findtext("{*}ChannelName") or record.signal
            record.units = signal.findtext("{*}Units") or record.units
            record.meta["sample_name"] = injection.findtext(".//{*}SampleName") or ""
            record.meta["date"] = timestamp(injection.findtext(".//{*}RunDateTime") or "")
            records.append(record)
    return records


OPENLAB = Format("Agilent OpenLab DX", lambda head: False, read_dx, (".dx",))  # a zip archive, known by its members
FORMATS = [
    Format("Agilent data.ms", lambda head: head.startswith(b"\x012\0\0"), read_ms, (".ms",)),
    Format("Agilent CH", re.compile(rb"\x018\0\0|\x02[38][01]\0|\x03(?!131)\d{3}").match, read_ch, (".ch",)),
    OPENLAB,
]

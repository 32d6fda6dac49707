"""EMSA/MAS spectra (.msa, .emsa, .txt)."""

import re
from math import isfinite, nan

import numpy as np

from spectra.core.errors import DataError
from spectra.io.axes import HIGHEST_KEV
from spectra.io.damage import damaged
from spectra.io.options import Input
from spectra.io.record import POINT, Export, Format, Record, listed_axis, require_count, spectrum
from spectra.io.text import Header, decimal_mark, decode, numbers, split_at, units_per_kev

FIELD = re.compile(rb"#(?<!##)([A-Za-z]+)[^:\r\n]*:([^\r\n]*)")  # a unit may be glued to the key
GAIN_LINE = re.compile(rb"#XPERCHAN([^\r\n]*)", re.I)
IN_MILLISECONDS = re.compile(rb"#((?:LIVE|REAL)TIME)[ -]*ms", re.I)
DETECTOR = re.compile(rb"##DETECTOR[ _]?ID *:[ \t]*(\w+)", re.I)
POINT_NUMBER = re.compile(rb"##PMC *:[ \t]*(\d{1,15})")
PER_DETECTOR = (b"offset", b"xperchan", b"livetime", b"realtime")


def read(export: Export) -> list[Record]:
    head, rest = split_at(rb"#SPECTRUM", export.data, "#SPECTRUM line")
    header = Header.of(FIELD.findall(head))
    body, ended, _ = rest.partition(b"#")
    if not ended and not body.endswith((b"\n", b"\r")) and not isfinite(header.number(b"npoints")):
        raise DataError("it stops in the middle of a line, so it is cut short")
    unit = _energy_unit(header, head, export.options)
    per_kev = unit or 1
    if header.raw(b"datatype").upper().startswith(b"YY"):
        records = _detectors(header, numbers(body), per_kev)
    else:
        records = [_single(header, body, per_kev)]
    if unit is None and records[0].axis.name == "energy" and records[0].axis.values[-1] > HIGHEST_KEV:
        raise DataError("its energies have no unit (#XUNITS), and cannot be keV. Set input.axis_unit in a recipe")
    for record in records:
        if detector := DETECTOR.search(head):
            record.setup = (f"detector {decode(detector[1])}",)
        if point := POINT_NUMBER.search(head):
            record.meta[POINT] = int(point[1])
        for key in set(map(bytes.upper, IN_MILLISECONDS.findall(head))):
            record.meta["live_time" if key == b"LIVETIME" else "real_time"] /= 1000
    return records


def _energy_unit(header: Header, head: bytes, options: Input) -> float | None:
    """How many make a keV: NaN for other units, such as channels, and None where none is stated."""
    if stated := header.raw(b"xunits"):
        if per_kev := units_per_kev(stated):
            return per_kev
        if not stated.lower().startswith(b"energ"):
            return nan
    gain = GAIN_LINE.search(head)
    titles = [gain[1] if gain else b"", header.raw(b"xlabel"), (options.axis_unit or "").encode()]
    return units_per_kev(b" ".join(titles))


def _single(header: Header, body: bytes, per_kev: float) -> Record:
    columns = 2 if header.raw(b"datatype").upper().startswith(b"XY") else 1
    declared = header.number(b"npoints")
    values = _values(header, body, declared * columns)
    require_count(len(values) // columns, declared)
    record = _spectrum(header, values[columns - 1 :: columns], per_kev)
    if columns == 2 and isfinite(per_kev):
        _prefer_listed_energies(record, values[::2] / per_kev)
    return record


def _detectors(header: Header, values: np.ndarray, per_kev: float) -> list[Record]:
    """PIXL's extension: a column of counts for each detector, and a value for each in some fields."""
    count = header.number(b"ncolumns")
    if not (count >= 1 and count.is_integer()) or len(values) % count:
        raise damaged("its counts do not fill the columns that #NCOLUMNS declares")
    columns = values.reshape(-1, int(count)).T
    require_count(columns.shape[1], header.number(b"npoints"))
    lists = {key: header[key].split(b",") for key in PER_DETECTOR if b"," in header.get(key, b"")}
    if any(len(cells) < count for cells in lists.values()):
        raise damaged("its header lacks a value for one of its detectors")
    owns = (Header(header | {key: cells[place] for key, cells in lists.items()}) for place in range(len(columns)))
    return [_spectrum(own, columns[place], per_kev, f"element {place + 1}") for place, own in enumerate(owns)]


def _spectrum(header: Header, counts: np.ndarray, per_kev: float, beam: str = "") -> Record:
    return spectrum(
        counts,
        header.number(b"offset") / per_kev,
        header.number(b"xperchan") / per_kev,
        beam=beam,
        live_time=header.number(b"livetime"),
        real_time=header.number(b"realtime"),
        voltage=header.number(b"beamkv"),
        current=header.number(b"probecur") / 1000,
        sample_name=header.text(b"title"),
        date=header.date(b"date", b"time", day_first=False),
    )


def _values(header: Header, body: bytes, expected: float) -> np.ndarray:
    """Commas separate the values, unless their count or the header shows them to be decimal marks."""
    values = numbers(body)
    if len(values) == expected:
        return values
    return numbers(body, decimal_mark(body if isfinite(expected) else header.raw(b"xperchan")))


def _prefer_listed_energies(record: Record, energies: np.ndarray) -> None:
    """The header's calibration has more digits, so it stands unless it is absent or the column contradicts it."""
    axis = record.axis
    if len(energies) != len(axis):
        raise DataError("an energy lacks its count, so it is cut short")
    if axis.name != "energy" or np.abs(energies - axis.values).max() > axis.step:
        record.axis = listed_axis("energy", energies)
        record.meta |= {"gain": record.axis.step, "offset": energies[0]}


FORMAT = Format("EMSA", lambda head: b"#format" in head and b"emsa" in head, read, (".msa", ".emsa"))

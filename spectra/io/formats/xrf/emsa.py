"""EMSA/MAS spectra (.msa, .emsa, .txt)."""

import re
from math import isfinite

import numpy as np

from spectra.core.errors import DataError
from spectra.io.damage import damaged
from spectra.io.record import Export, Format, Record, listed_axis, require_count, spectrum
from spectra.io.text import Header, decimal_mark, numbers, split_at, timestamp

FIELD = re.compile(rb"(?<!#)#([A-Za-z]+)[^:\r\n]*:([^\r\n]*)")  # a unit may be glued to the key
PER_DETECTOR = (b"offset", b"xperchan", b"livetime", b"realtime")


def read(export: Export) -> list[Record]:
    head, rest = split_at(rb"#SPECTRUM", export.data, "#SPECTRUM line")
    header = Header.of(FIELD.findall(head))
    body, ended, _ = rest.partition(b"#")
    declared = header.number(b"npoints")
    if not ended and not body.endswith((b"\n", b"\r")) and not isfinite(declared):
        raise DataError("it stops in the middle of a line, so it is cut short")
    kind = header.raw(b"datatype").upper()
    if kind.startswith(b"YY"):
        return _detectors(header, numbers(body))
    columns = 2 if kind.startswith(b"XY") else 1
    values = _values(header, body, declared * columns)
    require_count(len(values) // columns, declared)
    record, per_kev = _spectrum(header, values[columns - 1 :: columns]), _per_kev(header)
    if columns == 2 and isfinite(per_kev):
        _prefer_listed_energies(record, values[::2] / per_kev)
    return [record]


def _detectors(header: Header, values: np.ndarray) -> list[Record]:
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
    return [_spectrum(own, columns[place], f"element {place + 1}") for place, own in enumerate(owns)]


def _per_kev(header: Header) -> float:
    """Other units, such as channels, calibrate nothing."""
    return {b"ev": 1000, b"kev": 1, b"": 1}.get(header.raw(b"xunits").lower().partition(b" ")[0], np.nan)


def _spectrum(header: Header, counts: np.ndarray, beam: str = "") -> Record:
    per_kev = _per_kev(header)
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
        date=timestamp(f"{header.text(b'date')} {header.text(b'time')}", day_first=False),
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

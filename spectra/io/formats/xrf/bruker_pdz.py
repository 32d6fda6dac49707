"""Bruker handheld spectra (.pdz), versions 24 and 25. All numbers are little-endian."""

from collections.abc import Iterator

import numpy as np

from spectra.core.errors import DataError
from spectra.core.xray import SYMBOLS
from spectra.io.formats.parsing import array_from, fields_at
from spectra.io.record import Export, Format, Record, require_count, spectrum

SPECTRUM, USER_FIELDS = 3, 9


def read_24(export: Export) -> list[Record]:
    data = export.data
    require_count((len(data) - 358) // 4, fields_at("<H", data, 6)[0])
    voltage, current = fields_at("<2f", data, 162)
    record = spectrum(
        array_from("<i4", data, 358),
        gain=fields_at("<d", data, 50)[0] / 1000,
        beam=_filter(data, 114),
        live_time=fields_at("<f", data, 354)[0],
        real_time=fields_at("<f", data, 342)[0],
        voltage=voltage,
        current=current,
        date=_date(data, 146),
    )
    return [record]


def read_25(export: Export) -> list[Record]:
    chain = list(_chain(export.data))
    names = [_sample_name(body) for kind, body in chain if kind == USER_FIELDS]
    beams = [_beam(body, names[0] if names else "") for kind, body in chain if kind == SPECTRUM]
    declared = [fields_at("<I", body)[0] for kind, body in chain if kind == 2]
    if not beams or (declared and len(beams) < declared[0]):
        raise DataError("it lacks the spectrum of a beam, so it is cut short")
    return beams


def _chain(data: bytes) -> Iterator[tuple[int, bytes]]:
    start = 0
    while start < len(data):
        kind, length = fields_at("<HI", data, start)
        start += 6 + length
        if start > len(data):
            raise DataError("its last record is cut short")
        yield kind, data[start - length : start]


def _beam(body: bytes, sample_name: str) -> Record:
    counts = array_from("<u4", body, _string(body, 110)[1] + 2)
    require_count(len(counts), fields_at("<h", body, 104)[0])
    real_time, _, _, live_time, voltage, current = fields_at("<6f", body, 24)
    return spectrum(
        counts,
        fields_at("<f", body, 80)[0] / 1000,
        fields_at("<f", body, 74)[0] / 1000,
        beam=_filter(body, 48),
        live_time=live_time,
        real_time=real_time,
        voltage=voltage,
        current=current,
        sample_name=sample_name,
        date=_date(body, 84),
    )


def _sample_name(body: bytes) -> str:
    fields, at = {}, 2
    for _ in range(fields_at("<h", body)[0]):
        key, at = _string(body, at)
        fields[key.lower()], at = _string(body, at)
    # Field names can be translated. The name then stands second, after the operator.
    return fields.get("name", [*fields.values(), "", ""][1])


def _string(data: bytes, at: int) -> tuple[str, int]:
    end = at + 4 + 2 * fields_at("<I", data, at)[0]
    return data[at + 4 : end].decode("utf-16-le", "replace"), end


def _filter(data: bytes, at: int) -> str:
    layers = np.reshape(fields_at("<6h", data, at), (3, 2))
    return " ".join(f"{SYMBOLS[z - 1]}{microns}" for z, microns in layers if 0 < z <= len(SYMBOLS) and microns > 0)


def _date(data: bytes, at: int) -> str:
    year, month, _, day, hour, minute, second = fields_at("<7H", data, at)
    return f"{year:04d}-{month:02d}-{day:02d}T{hour:02d}:{minute:02d}:{second:02d}" if year else ""


FORMATS = [
    Format("Bruker PDZ 24", lambda head: head.startswith(b"\x01\x01\x17\x00"), read_24, (".pdz",)),
    Format("Bruker PDZ 25", lambda head: head[6:16] == "pdz25".encode("utf-16-le"), read_25),
]

"""Amptek PMCA spectra (.mca)."""

import re
from functools import lru_cache

import numpy as np

from spectra.core.errors import DataError
from spectra.io.record import Export, Format, Record, require_count, spectrum
from spectra.io.text import Header, decimal_mark, number_rows, numbers, split_at, units_per_kev


def read(export: Export) -> list[Record]:
    head, rest = split_at(rb"<<DATA>>", export.data, "<<DATA>> section")
    body, marker, tail = rest.partition(b"<")
    if not marker or tail[:6].upper() != b"<END>>":
        raise DataError("it has no <<END>> after its counts, so it is cut short")
    header = Header.parse(head, b" -")
    counts = numbers(body)
    if (code := header.raw(b"gain")).isdigit() and 0 < int(code) < 7 and len(counts) & (len(counts) - 1):
        require_count(len(counts), 256 * 2 ** int(code))
    calibration = re.search(rb"<<CALIBRATION>>([^<]*)", head, re.I)
    record = spectrum(
        counts,
        *(_calibration(calibration[1]) if calibration else ()),
        live_time=header.number(b"livetime"),
        real_time=header.number(b"realtime"),
        date=header.date(b"starttime", day_first=False),
    )
    return [record]


@lru_cache(256)
def _calibration(section: bytes) -> tuple[float, ...]:
    """Offset and gain from the least-squares line through the (channel, energy) pairs."""
    label = re.search(rb"LABEL *-([^\r\n]*)", section, re.I)
    pairs = section[label.end() :] if label else section
    if len(pairs.split()) < 4:
        return ()
    channel, energy = number_rows(pairs, decimal_mark(pairs), widths=[2]).T
    if np.ptp(channel) == 0:
        return ()
    gain = np.cov(channel, energy)[0, 1] / np.var(channel, ddof=1)
    per_kev = units_per_kev(label[1] if label else b"") or 1
    return (energy.mean() - gain * channel.mean()) / per_kev, gain / per_kev


FORMAT = Format("Amptek MCA", lambda head: b"<<pmca spectrum>>" in head, read, (".mca",))

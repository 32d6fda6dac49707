"""EZChrom ASCII exports (.asc)."""

import re

import numpy as np

from spectra.io.damage import damaged
from spectra.io.record import Export, Format, Record, require_count, sampled_axis, trace
from spectra.io.text import Header, decode, number, numbers, split_at, timestamp


def read(export: Export) -> list[Record]:
    _, body = split_at(rb"Y Axis Multiplier", export.data, "'Y Axis Multiplier' line")
    header = Header.parse(export.data[: -len(body) or None], b":")
    separator = header.get(b"version", b"")[:1] or b","

    def field(key: bytes, channel: int) -> bytes:
        cells = header.raw(key).split(separator)
        if channel >= len(cells):
            raise damaged(f"its field {key.decode()} lacks a value for channel {channel + 1}")
        return cells[channel]

    sizes = [int(size) for size in header.raw(b"totaldatapoints").split(separator) if size.strip().isdigit()]
    values = numbers(body)
    require_count(len(values), sum(sizes))
    meta = {"sample_name": header.text(b"sampleid"), "date": timestamp(header.text(b"acquisitiondateandtime"))}
    records = []
    for channel, raw in enumerate(np.split(values, np.cumsum(sizes)[:-1])):
        axis = sampled_axis(len(raw), number(field(b"samplingrate", channel) or b"0"))
        scaled = raw * number(field(b"yaxismultiplier", channel))
        units = decode(field(b"yaxistitle", channel))
        records.append(trace(axis, scaled, units, f"channel {channel + 1}", **meta))
    return records


FORMAT = Format("EZChrom ASCII", re.compile(rb"\s*version:.{0,20}\s+maxchannels:").match, read)

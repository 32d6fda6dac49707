"""EZChrom ASCII exports (.asc)."""

import re

import numpy as np

from spectra.core.errors import DataError
from spectra.io.record import Export, Format, Record, linear_axis, require_count, trace
from spectra.io.text import Header, decode, number, numbers, split_at, timestamp


def read(export: Export) -> list[Record]:
    _, body = split_at(rb"Y Axis Multiplier", export.data, "'Y Axis Multiplier' line")
    header = Header.parse(export.data[: -len(body) or None], b":")
    separator = header[b"version"][:1]

    def per_channel(key: bytes) -> list[bytes]:
        return header.raw(key).split(separator)

    sizes = [int(size) for size in per_channel(b"totaldatapoints") if size.strip().isdigit()]
    values = numbers(body)
    require_count(len(values), sum(sizes))
    meta = {"sample_name": header.text(b"sampleid"), "date": timestamp(header.text(b"acquisitiondateandtime"))}
    records = []
    for channel, raw in enumerate(np.split(values, np.cumsum(sizes)[:-1])):
        rate = number(per_channel(b"samplingrate")[channel] or b"0")
        if not rate > 0:
            raise DataError("it states no sampling rate, so its times are unknown")
        scaled = raw * number(per_channel(b"yaxismultiplier")[channel])
        units = decode(per_channel(b"yaxistitle")[channel])
        axis = linear_axis("time", len(raw), 0.0, 1 / (60 * rate))
        records.append(trace(axis, scaled, units, f"channel {channel + 1}", **meta))
    return records


FORMAT = Format("EZChrom ASCII", re.compile(rb"\s*version:.{0,20}\s+maxchannels:").match, read)

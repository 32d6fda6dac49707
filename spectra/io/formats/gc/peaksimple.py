"""SRI PeakSimple traces (.ASC)."""

import re

from spectra.io.damage import damaged
from spectra.io.record import Export, Format, Record, require_count, sampled_axis, trace
from spectra.io.text import Header, number, number_rows, timestamp

FIELD = re.compile(rb"<([^>\r\n]+)>=([^\r\n]*)")
FIRST_POINT = re.compile(rb'[\r\n][ "]*-?\d+[ "]*[,;\t][ "]*-?\d')


def read(export: Export) -> list[Record]:
    start = FIRST_POINT.search(export.data)
    if not start:
        raise damaged("it holds no points")
    header = Header.of(FIELD.findall(export.data, 0, start.start()))
    body = re.split(rb"(?i)IPOINT=", export.data[start.start() :], maxsplit=1)[0]  # the integrator's marks follow
    values = number_rows(body, widths=[2])[:, 0]  # the second column has a baseline taken off
    require_count(len(values), header.number(b"size"))
    axis = sampled_axis(len(values), number(header.raw(b"rate").lower().removesuffix(b"hz") or b"0"))
    day, time = (header.text(key).replace(" ", "") for key in (b"date", b"time"))
    # <SAMPLE> is often left over from a template, and so is not kept.
    return [trace(axis, values, "", header.text(b"description"), date=timestamp(f"{day} {time}", day_first=False))]


FORMAT = Format("SRI PeakSimple", lambda head: b"<type>=chrom" in head, read)

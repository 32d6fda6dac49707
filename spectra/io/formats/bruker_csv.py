"""Bruker handheld spectra exported as CSV by S1PXRF."""

import re

import numpy as np

from spectra.core.errors import DataError
from spectra.io.record import Export, Format, Record, require_count, spectrum
from spectra.io.text import Header, number_rows, split_at


def read(export: Export) -> list[Record]:
    head, body = split_at(rb"Channel ?#", export.data, "Channel# line")
    header = Header.of(re.findall(rb"([^\r\n,;\t]+)[,;\t]([^\r\n]*)", head))
    channel, counts = number_rows(body).T
    require_count(len(counts), header.number(b"numberofchannels"))
    if (np.diff(channel) != 1).any():
        raise DataError("its channel numbers are not consecutive")
    record = spectrum(
        counts,
        header.number(b"startingkev"),
        header.number(b"evperchannel") / 1000,
        live_time=header.number(b"livetime", b"livetimeinseconds"),
        real_time=header.number(b"durationtime"),
        voltage=header.number(b"hvadc"),
        current=header.number(b"filamentadc"),
        sample_name=header.text(b"label"),
    )
    return [record]


FORMAT = Format("Bruker S1PXRF CSV", lambda head: b"bruker axs" in head[:200] and b"channel" in head, read)

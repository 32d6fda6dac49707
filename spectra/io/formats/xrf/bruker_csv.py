"""Bruker handheld spectra exported as CSV: by S1PXRF, and the later Simple and Complete kinds."""

import re

import numpy as np

from spectra.core.errors import DataError
from spectra.io.axes import ANALYSER_SIZES
from spectra.io.damage import damaged
from spectra.io.record import Export, Format, Record, require_count, spectrum
from spectra.io.text import Header, number_rows

TITLE = re.compile(rb"bruker axs|\bkti\b[^\r\n]*spectrum")
FIRST_ROW = re.compile(rb'[\r\n] *"?\d+"? *[,;\t]')


def read(export: Export) -> list[Record]:
    start = FIRST_ROW.search(export.data)
    if not start:
        raise DataError("it holds no counts, so it is cut short")
    head, body = export.data[: start.start()], export.data[start.start() :]
    header = Header.of(re.findall(rb"([^\r\n,;\t]+)[,;\t]([^\r\n]*)", head))
    channel, counts = number_rows(body, widths=[2, 3, 4]).T[:2]  # a third column holds corrected counts
    require_count(len(counts), declared := header.number(b"numberofchannels"))
    if np.isnan(declared) and len(counts) not in ANALYSER_SIZES:
        raise damaged(f"it holds {len(counts):,} channels, which no analyser has")
    if (np.diff(channel) != 1).any():
        raise DataError("its channel numbers are not consecutive")
    record = spectrum(
        counts,
        header.number(b"startingkev"),
        header.number(b"evperchannel") / 1000,
        live_time=header.number(b"livetime", b"livetimeinseconds"),
        real_time=header.number(b"durationtime", b"totalelapsedtimeinseconds"),
        voltage=header.number(b"hvadc"),
        current=header.number(b"filamentadc"),
        sample_name=header.text(b"label"),
    )
    return [record]


FORMAT = Format("Bruker S1PXRF CSV", lambda head: TITLE.search(head, 0, 200) and b"channel" in head, read)

"""ChemStation's CHROMTAB.CSV: several runs and detectors in one text file."""

import re
from pathlib import PureWindowsPath

from spectra.io.damage import damaged
from spectra.io.record import Export, Format, Record, trace
from spectra.io.tables.dialect import split_rows
from spectra.io.text import decode, number_rows, timestamp


def read(export: Export) -> list[Record]:
    records = []
    for run in re.split(rb'(?i)"?Path"?,"?File"?,[^\r\n]*\s*', export.data)[1:]:
        details, *signals = re.split(rb'(?i)"?(TIC|Signal): ([^"\r\n]*)"?', run)
        rows = split_rows(details, ",")
        if not signals or not rows or len(rows[0]) < 4:
            raise damaged("one of its runs lacks its description or its signals")
        _, folder, date, name, *_ = rows[0]
        for kind, source, body in zip(signals[::3], signals[1::3], signals[2::3], strict=True):
            minutes, values = number_rows(body, widths=[2]).T
            signal = "TIC" if kind.upper() == b"TIC" else PureWindowsPath(decode(source)).stem.upper()
            meta = {"sample": PureWindowsPath(folder).stem, "sample_name": name, "date": timestamp(date)}
            records.append(trace(minutes, values, "", signal, **meta))
    return records


FORMAT = Format("Agilent CHROMTAB", re.compile(rb'\s*"?path"?,"?file"?,"?date acquired').match, read)

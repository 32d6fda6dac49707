"""ChemStation's CHROMTAB.CSV: several runs and detectors in one text file."""

import csv
import re
from pathlib import PureWindowsPath

from spectra.io.record import Export, Format, Record, trace
from spectra.io.text import decode, number_rows, timestamp


def read(export: Export) -> list[Record]:
    records = []
    for run in re.split(rb'(?i)"?Path"?,"?File"?,[^\r\n]*\s*', export.data)[1:]:
        details, *signals = re.split(rb'(?i)"?(TIC|Signal): ([^"\r\n]*)"?', run)
        _, folder, date, name, *_ = next(csv.reader(decode(details).splitlines()))
        for kind, source, body in zip(signals[::3], signals[1::3], signals[2::3], strict=True):
            minutes, values = number_rows(body).T
            signal = "TIC" if kind.upper() == b"TIC" else PureWindowsPath(decode(source)).stem.upper()
            meta = {"sample": PureWindowsPath(folder).stem, "sample_name": name, "date": timestamp(date)}
            records.append(trace(minutes, values, "", signal, **meta))
    return records


FORMAT = Format("Agilent CHROMTAB", re.compile(rb'\s*"?path"?,"?file"?,"?date acquired').match, read)

"""Agilent MassHunter exports: peak lists, traces one below another, and the components of Unknowns Analysis."""

import re
from collections import Counter

from spectra.core.errors import DataError, listing
from spectra.io.axes import time_units
from spectra.io.damage import damaged
from spectra.io.formats.parsing import column_of, place_of
from spectra.io.record import Export, Format, Record, peak_list, trace
from spectra.io.tables.dialect import split_rows
from spectra.io.text import cell_numbers, decimal_mark, decode, number_rows

PEAKS_TITLE = re.compile(rb'"?#Peaks:([^\r\n]*)', re.I)
TRACE_HEADING = re.compile(rb'#Point[" ]*([,;\t])[" ]*X ?\(([^)\r\n]*)\)[" ,;\t]+Y ?\(([^)\r\n]*)\)[^\r\n]*', re.I)
# A title ends in the run's file, which follows a dash or the words that describe the signal.
TITLE = re.compile(r"(.*(?: -| Scan(?: Frag=\S+)?| SIM|\))) (.+?)\.d|(.*) (\S+)\.d", re.I)
NO_COLUMNS = "its table has no retention time or no area. Show those columns, and export it again"


def _signal_and_run(line: bytes) -> tuple[str, str]:
    title = decode(line).strip(' \t\r\n#",;')
    title = re.sub(r"(?i)(\.d) \(.*\.d\)$", r"\1", title)  # a peak list gives the file twice
    found = TITLE.fullmatch(title)
    signal, run = (found[1] or found[3] or "", found[2] or found[4]) if found else (title, "")
    return signal.removesuffix(" -"), run


def read_peaks(export: Export) -> list[Record]:
    _, *parts = PEAKS_TITLE.split(export.data)
    titles = list(map(_signal_and_run, parts[::2]))
    records = []
    for (signal, run), table in zip(titles, parts[1::2], strict=True):
        rows = split_rows(table) if table.strip() else []
        top = next((line for line, row in enumerate(rows) if place_of(row, "area") is not None), None)
        if top is None:
            raise DataError(NO_COLUMNS)
        record = _peaks(rows[top], rows[top + 1 :], r"center x|rt", "area", signal, sample_name=run)
        if len({run for _, run in titles}) > 1:
            record.meta["sample"] = run
        records.append(record)
    return records


def read_components(export: Export) -> list[Record]:
    """The samples' rows are mixed. Two injections of one sample differ in their file."""
    heading, *rows = split_rows(export.data[export.data.find(_components_heading(export.data)) :])
    places = [place for title in ("sample name", "file name") if (place := place_of(heading, title)) is not None]
    runs: dict[tuple[str, ...], list[list[str]]] = {}
    rows = [row for row in rows if row != heading]
    labels = [column_of(rows, place) for place in places]
    for line, row in enumerate(rows):
        runs.setdefault(tuple(column[line] for column in labels), []).append(row)
    records = []
    for key, own in runs.items():
        name = re.sub(r"(?i)\.d$", "", next(filter(None, key), ""))
        records.append(_peaks(heading, own, "component rt", "component area", "", sample=name))
    repeats = {name for record in records for name in _repeated(list(record.axis.coords["name"]))}
    if repeats:
        records[0].notes = [f"Summed the peaks of one sample that share a name: {listing(sorted(repeats))}."]
    return records


def _peaks(heading: list[str], rows: list[list[str]], time: str, area: str, signal: str, **meta: str) -> Record:
    times, areas, names = (place_of(heading, title) for title in (time, area, "(compound )?name"))
    if times is None or areas is None:
        raise DataError(NO_COLUMNS)
    if any(any(row[len(heading) :]) for row in rows):
        raise damaged("a row of its table has more cells than its heading")
    minutes, values = cell_numbers(column_of(rows, times), [cell or "0" for cell in column_of(rows, areas)])
    return peak_list(minutes, values, None if names is None else column_of(rows, names), "", signal, **meta)


def read_traces(export: Export) -> list[Record]:
    parts = TRACE_HEADING.split(export.data)
    if len(parts) == 1:
        raise damaged("it has no '#Point' heading")
    # What lies between two headings is one trace's points, and then a line with the next one's title.
    texts = [_without_last_line(text) for text in parts[:-1:4]]
    titles = [_signal_and_run(title) for _, title in texts]
    bodies = [*(points for points, _ in texts[1:]), parts[-1]]
    records = []
    for place, (signal, run) in enumerate(titles):
        separator, time_unit, units = parts[4 * place + 1 : 4 * place + 4]
        per_minute = time_units(decode(time_unit))
        if not per_minute:
            raise DataError(f"its X is in '{decode(time_unit)}', not a time. Export chromatograms, not mass spectra")
        body = bodies[place]
        point, times, values = number_rows(body, "." if separator == b"," else decimal_mark(body), widths=[3]).T
        if (point[1:] - point[:-1] != 1).any():
            raise damaged("the points of a trace are not numbered consecutively")
        record = trace(times / per_minute, values, decode(units), signal, sample_name=run)
        if len({run for _, run in titles}) > 1:
            record.meta["sample"] = run
        records.append(record)
    if repeats := _repeated([f"{run} ({signal})" for signal, run in titles]):
        for record in records:
            record.notes = [f"Traces with the same title are kept as separate samples: {listing(repeats, 3)}."]
    return records


def _without_last_line(text: bytes) -> tuple[bytes, bytes]:
    text = text.rstrip(b' \t\r\n",;')
    start = max(text.rfind(b"\r"), text.rfind(b"\n")) + 1
    if start and not re.search(rb"[A-DF-Za-df-z#]", text[start:]):
        raise damaged("one of its traces has no title")
    return text[:start], text[start:]


def _repeated(names: list[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if name and count > 1]


def _components_heading(data: bytes) -> bytes:
    """The line of titles, if it is that of Unknowns Analysis."""
    lines = data[:4096].splitlines() if b"component area" in data[:4096].lower() else []
    return next((line for line in lines if b"component rt" in line.lower() and b"component area" in line.lower()), b"")


FORMATS = [
    Format("MassHunter peak list", lambda head: b"#peaks:" in head, read_peaks),
    Format("MassHunter traces", lambda head: b"#point" in head and TRACE_HEADING.search(head), read_traces),
    Format("MassHunter Unknowns", _components_heading, read_components),
]

"""Delimited text and workbooks: one spectrum in columns, many in rows or columns, a peak list, or a table."""

import re
from dataclasses import replace

import numpy as np

from spectra.core.arrays import texts
from spectra.core.errors import DataError
from spectra.io.axes import guess_axis, guess_technique, stated_unit, time_units
from spectra.io.options import Input
from spectra.io.record import Export, Format, NotData, Record, TableError, peak_list
from spectra.io.tables.excel import read_workbook
from spectra.io.tables.grid import Grid
from spectra.io.tables.measurements import plain_table, sample_coords
from spectra.io.tables.orientation import with_samples_in_rows
from spectra.io.tables.spectra import spectra_in
from spectra.io.text import as_utf8, decode, scan

FIRST_NUMBERS = re.compile(rb"[\r\n] *[-+.\d][-+.\deE]*(?:(?:, ?|[ \t;]+)[-+.\d][-+.\deE]*)? *[\r\n]")
CONTROL = bytes([*range(9), *range(14, 26)])
OWN_HEADING = ["sample", "axis_unit", "unit", "technique"]  # of the CSV that `spectra convert` writes
OWN_CHANNEL = re.compile(r"(-?\d[\d.,]*(?:e[-+]?\d+)?)(?: \[(.+)\])?", re.I)  # a position, and which of several signals


def read_text(export: Export) -> list[Record]:
    try:
        grid = _bare_numbers(export.data) or Grid.of_text(as_utf8(export.data), export.options)
    except NotData:
        raise
    except DataError as error:
        raise TableError(error) from None
    return _records(grid, export.options)


def read_book(export: Export) -> list[Record]:
    return _records(read_workbook(export.data, export.options), export.options)


def _bare_numbers(data: bytes) -> Grid | None:
    """One or two clean columns, by the compiled scanner: that is how large batches of traces come."""
    start = FIRST_NUMBERS.search(b"\n" + data[:8192])  # so its start is that of the line in `data`
    if not start or len(data) < 2000:
        return None
    values, columns, stop = scan(data[start.start() :])
    if stop >= 0 or not 0 < columns <= 2:
        return None
    last_line = (decode(data[: start.start()]).strip("\r\n").splitlines() or [""])[-1]
    if re.search(r"(^|[,;\t])[-\d.]+([,;\t]|$)", last_line):  # perhaps a faulty first row
        return None
    titles = [
        title.strip(' "#')
        for title in re.split(r"[,;\t]" if re.search("[,;\t]", last_line) else r" +(?![(\[])", last_line.lstrip("# "))
    ]
    return Grid(titles if len(titles) == columns else [""] * columns, list(values.reshape(-1, columns).T))


def _records(grid: Grid, options: Input) -> list[Record]:
    if peaks := _peak_lists(grid):
        return peaks
    if grid.header[:4] == OWN_HEADING and "checksum" in grid.header:
        return [_own_table(grid, options) if grid.text(3)[0] == "table" else _own_spectra(grid, options)]
    records = [] if options.variables else spectra_in(grid, options)
    for record in records:
        record.technique = guess_technique(record)
    return records or [plain_table(with_samples_in_rows(grid, options), options)]


def _own_table(grid: Grid, options: Input) -> Record:
    """Its labels stand before the column named "checksum", and its variables after."""
    labels = [*options.labels, *grid.header[1 : grid.header.index("checksum")]]
    record = plain_table(grid, options.model_copy(update={"labels": labels}))
    record.meta = {name: values for name, values in record.meta.items() if name not in OWN_HEADING[1:]}
    record.converted = True
    return record


def _own_spectra(grid: Grid, options: Input) -> Record:
    channels = {column: found for column, name in enumerate(grid.header) if (found := OWN_CHANNEL.fullmatch(name))}
    values = grid.matrix(channels, strict=True)
    meta = sample_coords(grid, [column for column in range(len(grid.header)) if column not in channels])
    title, units, technique = (meta.pop(name)[0] for name in OWN_HEADING[1:])
    positions = np.array([found[1].replace(",", ".") for found in channels.values()], float)
    signals = texts(found[2] or "" for found in channels.values())
    axis, *others = (
        guess_axis(positions[signals == name], title, values, options, otherwise="energy")
        for name in dict.fromkeys(signals)
    )
    if others:
        axis = replace(axis, values=np.concatenate([one.values for one in (axis, *others)]), coords={"signal": signals})
    return Record(values, axis, technique, units, meta=meta, converted=True)


def _peak_lists(grid: Grid) -> list[Record]:
    """Columns of retention time and area, for one run, or for several named in a further column."""

    def find(pattern: str) -> int | None:
        return min(grid.titled(pattern), default=None)

    time = find(r"((apex )?rt|r\.? ?t(ime|\.)?|ret\w*[ ._]*time|time)[ _]*([(\[]?(min|s|sec)[)\]]?)?")
    area = find(r"(peak[ _])?area( *[(\[][^%]*[)\]])?")
    if time is None or area is None or not (grid.is_numeric(time) and grid.is_numeric(area)):
        return []
    per_minute, units = time_units(stated_unit(grid.header[time])) or 1, stated_unit(grid.header[area])
    compound = find(r"(compound|component|peak)?[ _]?name|compound|component")
    run = find(r"sample( name| id)?|run|file")

    def peaks(rows: Grid, **meta: str) -> Record:
        names = None if compound is None else list(rows.text(compound))
        return peak_list(rows.numbers(time) / per_minute, rows.numbers(area), names, units, **meta)

    return [peaks(grid)] if run is None else [peaks(rows, sample=name) for name, rows in grid.grouped(run).items()]


def _is_text(head: bytes) -> bool:
    return head.translate(None, CONTROL) == head and not re.match(rb"\s*(<[?!a-z]|%pdf|[{]\\rtf)", head)


WORKBOOK = Format("Workbook", lambda head: False, read_book)  # a zip or OLE container, known by its members
FORMAT = Format("Delimited text", _is_text, read_text)

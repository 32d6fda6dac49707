"""Delimited text and workbooks: one spectrum in columns, many in rows or columns, a peak list, or a table."""

import re
from dataclasses import replace

import numpy as np

from spectra.core.arrays import folded, texts
from spectra.core.errors import DataError, listing
from spectra.io.axes import guess_axis, guess_technique, is_axis_title
from spectra.io.decimals import may_be_grouped, to_number
from spectra.io.options import Input
from spectra.io.record import Export, Format, NotData, Record, as_table_error
from spectra.io.tables.excel import read_sheets
from spectra.io.tables.grid import Grid
from spectra.io.tables.measurements import sample_coords, table_in
from spectra.io.tables.orientation import with_samples_in_rows
from spectra.io.tables.peaks import peak_lists_in, quantity_columns
from spectra.io.tables.spectra import SIGNAL, spectra_in
from spectra.io.text import as_utf8, decode, scan

FIRST_NUMBERS = re.compile(rb"[\r\n] *[-+.\d][-+.\deE]*(?:(?:, ?|[ \t;]+)[-+.\d][-+.\deE]*)? *[\r\n]")
CONTROL = bytes([*range(9), *range(14, 26)])
OWN_HEADING = ["sample", "axis_unit", "unit", "technique"]  # of the CSV that `spectra convert` writes
OWN_CHANNEL = re.compile(r"(-?\d[\d.,]*(?:e[-+]?\d+)?)(?: \[(.+)\])?", re.I)  # a position, and which of several signals
INERT = re.compile(r"^'(?=[-=+@])")  # the apostrophe with which it keeps a spreadsheet from running text as a formula


def read_text(export: Export) -> list[Record]:
    options = export.options
    is_stated = options.header is not None or options.separator or options.decimal
    with as_table_error():
        grid = (None if is_stated else _bare_numbers(export.data)) or Grid.of_text(as_utf8(export.data), options)
    return records_in(grid, options)


def read_book(export: Export) -> list[Record]:
    """Sheets that hold measurements are signals. Hidden ones are read only when they are asked for by name."""
    options = export.options
    sheets = read_sheets(export.data)
    asked = [sheet for sheet in sheets if folded(sheet.name) in map(folded, options.signals)]
    usable = asked or [sheet for sheet in sheets if not sheet.hidden]
    if not usable:
        raise NotData("it is empty")
    fullest = max(usable, key=lambda sheet: sheet.filled)
    found: dict[str, list[Record]] = {}
    for sheet in usable:
        # The signal that names a sheet says nothing about the columns within it.
        within = options.model_copy(update={"signal": None}) if len(usable) > 1 or asked else options
        try:
            found[sheet.name] = records_in(Grid.of_rows(sheet.rows, within), within)
        except DataError as error:  # the smaller sheets may be notes
            if asked or (sheet.filled > fullest.filled / 2 and not isinstance(error, NotData)) or len(usable) == 1:
                raise type(error)(f"sheet '{sheet.name}': {error}") from None
    found = {name: records for name, records in found.items() if len(records[0].axis)} or dict([*found.items()][:1])
    if not found:
        raise NotData("it holds no table of numbers")
    unread = [sheet.name + " (hidden)" * sheet.hidden for sheet in sheets if sheet.name not in found and not asked]
    for name, records in found.items():
        for record in records:
            if len(found) > 1 or asked:
                record.signal = f"{name} {record.signal}".strip()
            if unread:
                record.notes = [*record.notes, f"Read the sheet {name}, and passed over {listing(unread)}."]
    return [record for records in found.values() for record in records]


def _bare_numbers(data: bytes) -> Grid | None:
    """One or two clean columns, by the compiled scanner: that is how large batches of traces come."""
    start = FIRST_NUMBERS.search(b"\n" + data[:8192])  # so its start is that of the line in `data`
    if not start or len(data) < 2000:
        return None
    values, columns, stop = scan(data[start.start() :])
    if stop >= 0 or not 0 < columns <= 2:
        return None
    first, *others = values.reshape(-1, columns).T.copy()
    if others and (first[1:] > first[:-1]).any() and (first[1:] < first[:-1]).any():
        return None  # no axis, so perhaps one column with decimal commas
    if b"," not in start[0] and any(map(may_be_grouped, [first, *others])):
        return None
    *_, before, last_line = ["", "", *decode(data[: start.start()]).strip("\r\n").splitlines()]
    is_faulty_row = re.search(r"(^|[,;\t])[-\d.]+([,;\t]|$)", last_line)
    if is_faulty_row or (is_axis_title(before) and not re.search(r"\d", before)):  # or a line of units
        return None
    titles = [
        title.strip(' "#')
        for title in re.split(r"[,;\t]" if re.search("[,;\t]", last_line) else r" +(?![(\[])", last_line.lstrip("# "))
    ]
    return Grid(titles if len(titles) == columns else [""] * columns, [first, *others])


def records_in(grid: Grid, options: Input) -> list[Record]:
    if grid.header[:4] == OWN_HEADING and "checksum" in grid.header:
        columns = [texts(INERT.sub("", cell) for cell in one) if one.dtype == object else one for one in grid.columns]
        grid = replace(grid, header=[INERT.sub("", title) for title in grid.header], columns=columns)
        return [_own_table(grid, options) if grid.text(3)[0] == "table" else _own_spectra(grid, options)]
    # Areas and heights are those of peaks, but a response beside a retention time may be a trace's.
    of_peaks = set(quantity_columns(grid, "area", "height")) - set(grid.titled(SIGNAL) if len(grid) > 100 else [])
    records = [] if options.variables or of_peaks else spectra_in(grid, options)
    for record in records:
        record.technique = guess_technique(record)
    if not records and options.layout in (None, "long"):
        records = peak_lists_in(grid)
    return records or [table_in(with_samples_in_rows(grid, options), options)]


def _own_table(grid: Grid, options: Input) -> Record:
    """Its labels stand before the column named "checksum", and its variables after."""
    end = grid.header.index("checksum")
    variables = options.variables or [title for title in grid.header[end + 1 :] if not title.endswith(" error")]
    labels = [*options.labels, *grid.header[1:end]]
    record = table_in(grid, options.model_copy(update={"labels": labels, "variables": variables}))
    record.meta = {name: values for name, values in record.meta.items() if name not in OWN_HEADING[1:]}
    record.converted = True
    return record


def _own_spectra(grid: Grid, options: Input) -> Record:
    channels = {column: found for column, name in enumerate(grid.header) if (found := OWN_CHANNEL.fullmatch(name))}
    if not channels:
        raise grid.unclear("it opens as the output of `spectra convert` does, but has no channels", "Convert it again")
    values = grid.matrix(channels, strict=True)
    meta = sample_coords(grid, [column for column in range(len(grid.header)) if column not in channels])
    title, units, technique = (meta.pop(name)[0] for name in OWN_HEADING[1:])
    positions = np.array([to_number(found[1], grid.mark) for found in channels.values()], float)
    signals = texts(found[2] or "" for found in channels.values())
    axis, *others = (
        guess_axis(positions[signals == name], title, values, options, otherwise="energy")
        for name in dict.fromkeys(signals)
    )
    if others:
        axis = replace(axis, values=np.concatenate([one.values for one in (axis, *others)]), coords={"signal": signals})
    return Record(values, axis, technique, units, meta=meta, converted=True)


def _is_text(head: bytes) -> bool:
    return head.translate(None, CONTROL) == head and not re.match(rb"\s*(<[?!a-z]|%pdf|[{]\\rtf)", head)


WORKBOOK = Format("Workbook", lambda head: False, read_book)  # a zip or OLE container, known by its members
FORMAT = Format("Delimited text", _is_text, read_text)

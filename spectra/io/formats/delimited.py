"""Delimited text and workbooks: one spectrum in columns, many in rows or columns, a peak list, or a table."""

import re
from dataclasses import replace
from unicodedata import normalize

import numpy as np

from spectra.core.block import Array, Axis, folded, texts
from spectra.core.errors import DataError
from spectra.io.axes import AXIS_TITLE, guess_axis, guess_technique, stated_unit
from spectra.io.cells import is_number
from spectra.io.columns import element_of
from spectra.io.grid import Grid
from spectra.io.options import Input
from spectra.io.record import Export, Format, NotData, Record, TableError, linear_axis, peak_list
from spectra.io.table import plain_table, sample_coords
from spectra.io.text import as_utf8, decode, scan
from spectra.io.workbook import read_workbook

FEWEST_CHANNELS = 32
FEWEST_UNTITLED_POINTS = 100  # fewer rows under no axis title are more likely a table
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
    return _records(grid, export)


def read_sheet(export: Export) -> list[Record]:
    return _records(read_workbook(export.data, export.options), export)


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


def _records(grid: Grid, export: Export) -> list[Record]:
    options = export.options
    if peaks := _peak_lists(grid):
        return peaks
    if grid.header[:4] == OWN_HEADING and "checksum" in grid.header:
        return [_own_table(grid, options) if grid.text(3)[0] == "table" else _own_spectra(grid, options)]
    record = None if options.variables else _spectra_in_columns(grid, export) or _spectra_in_rows(grid, export)
    if record is None:
        return [plain_table(grid, options)]
    record.technique, record.notes = record.technique or guess_technique(record), grid.notes
    return [record]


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


def _as_one_trace(grid: Grid) -> Grid:
    """A titled axis and one long column of numbers are a spectrum, in either order and whatever text stands beside."""
    numeric = [column for column in range(len(grid.header)) if grid.is_numeric(column)] if len(grid.header) < 6 else []
    axes = [column for column in numeric if AXIS_TITLE.match(grid.header[column])]
    if len(numeric) != 2 or len(axes) != 1 or len(grid) < FEWEST_UNTITLED_POINTS:
        return grid
    order = sorted(numeric, key=lambda column: column not in axes)
    return Grid(
        [grid.header[column] for column in order], [grid.columns[column] for column in order], grid.mark, grid.notes
    )


def _spectra_in_columns(grid: Grid, export: Export) -> Record | None:
    grid = _as_one_trace(grid)
    title, *names = grid.header
    if not names:
        if len(grid) < FEWEST_UNTITLED_POINTS or element_of(title) or not grid.is_numeric(0):
            return None
        return Record(grid.numbers(0, strict=True)[None], linear_axis("channel", len(grid)), "")
    titled = bool(AXIS_TITLE.match(title))
    if len(grid) < (8 if titled else FEWEST_UNTITLED_POINTS) or not all(map(grid.is_numeric, range(len(grid.header)))):
        return None
    positions = grid.numbers(0)
    positions = positions[np.isfinite(positions)]
    if len(positions) < 2:
        return None
    steps = np.diff(positions) * np.sign(positions[-1] - positions[0])
    if np.mean(steps >= 0) < 0.99 or not steps.any() or sum(bool(element_of(name)) for name in names) > len(names) / 2:
        return None
    columns = range(1, len(grid.header))
    several = len(names) > 1
    if several and not (titled and len(grid) >= FEWEST_UNTITLED_POINTS) and not _is_smooth(grid.matrix(columns)):
        return None
    order = slice(None, None, -1 if positions[-1] < positions[0] else 1)
    values = grid.matrix(columns, strict=True).T[:, order]
    axis = guess_axis(grid.numbers(0, strict=True)[order], title, values, export.options, otherwise="time")
    if not several:
        return Record(values, axis, "", stated_unit(names[0]))
    meta = {"sample": texts(name or place for place, name in enumerate(names, 1))}
    return Record(np.ascontiguousarray(values), axis, "", meta=meta)


def _is_smooth(columns: Array) -> bool:
    """Neighbouring points of a spectrum are alike, and neighbouring rows of a table are not."""
    columns = np.nan_to_num(columns)
    return bool(np.median(np.diff(columns, axis=0).var(axis=0) - 0.5 * columns.var(axis=0)) < 0)


def _spectra_in_rows(grid: Grid, export: Export) -> Record | None:
    channels, positions, title = _channel_columns(grid)
    if not channels:
        return None
    order = np.arange(len(channels)) if positions is None else np.argsort(positions, kind="stable")
    values = grid.matrix(np.take(channels, order).tolist(), strict=True)
    meta = sample_coords(grid, sorted(set(range(len(grid.header))) - set(channels)))
    if positions is None:
        axis: Axis = linear_axis("channel", len(channels))
    else:
        axis = guess_axis(positions[order], title, values, export.options, otherwise="energy")
    return Record(values, axis, "", meta=meta)


def _channel_columns(grid: Grid) -> tuple[list[int], Array | None, str]:
    """The columns headed by a position (6.40, "6.40 keV") or a running name (V1, V2), their positions and unit."""
    if not any(grid.header):
        channels = [column for column in range(len(grid.header)) if grid.is_numeric(column)]
        return channels if len(channels) >= FEWEST_CHANNELS else [], None, ""
    series: dict[tuple[str, str], dict[int, float]] = {}
    for column, name in enumerate(grid.header):
        parts = re.fullmatch(r"([^\d+-]*?)([-+]?\d[\d.,]*(?:e[-+]?\d+)?)(\D*)", normalize("NFKC", name), re.I)
        if parts and is_number(parts[2]):
            series.setdefault((parts[1], parts[3]), {})[column] = float(parts[2].replace(",", "."))
    (prefix, suffix), found = max(series.items(), key=lambda item: len(item[1]), default=(("", ""), {}))
    if len(found) < FEWEST_CHANNELS or re.match(r"peak|comp|area", prefix, re.I):
        return [], None, ""
    positions = np.array(list(found.values()))
    counted = prefix and (np.diff(positions) == 1).all()
    return list(found), None if counted else positions, f"{prefix} {suffix}"


def _peak_lists(grid: Grid) -> list[Record]:
    """Columns of retention time and area, for one run, or for several named in a further column."""

    def find(pattern: str) -> int | None:
        return next((i for i, name in enumerate(grid.header) if re.fullmatch(pattern, folded(name))), None)

    time = find(r"(rt|r\.? ?t(ime|\.)?|ret\w*[ ._]*time|time)[ _]*([(\[]?(min|s|sec)[)\]]?)?")
    area = find(r"(peak[ _])?area( *[(\[][^%]*[)\]])?")
    if time is None or area is None or not (grid.is_numeric(time) and grid.is_numeric(area)):
        return []
    minutes = grid.numbers(time) / (60 if stated_unit(grid.header[time]) in ("s", "sec") else 1)
    areas, units = grid.numbers(area), stated_unit(grid.header[area])
    compound, run = (
        find(r"(compound|component|peak)?[ _]?name|compound|component"),
        find(r"sample( name| id)?|run|file"),
    )
    names = texts([""] * len(grid)) if compound is None else grid.text(compound)
    if run is None:
        return [peak_list(minutes, areas, list(names), units)]
    runs: dict[str, list[int]] = {}
    for row, name in enumerate(grid.text(run)):
        runs.setdefault(name, []).append(row)
    return [peak_list(minutes[rows], areas[rows], list(names[rows]), units, sample=name) for name, rows in runs.items()]


def _is_text(head: bytes) -> bool:
    return head.translate(None, CONTROL) == head and not re.match(rb"\s*(<[?!a-z]|%pdf|[{]\\rtf)", head)


WORKBOOK = Format("Workbook", lambda head: False, read_sheet)  # a zip or OLE container, known by its members
FORMAT = Format("Delimited text", _is_text, read_text)

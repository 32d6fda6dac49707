"""The ways in which spectra and traces lie in a grid: down its columns, or along its rows."""

import re
from unicodedata import normalize

import numpy as np

from spectra.core.arrays import Array, folded, texts
from spectra.core.axis import Axis
from spectra.core.errors import listing
from spectra.io.axes import AXIS_TITLE, guess_axis, stated_unit
from spectra.io.decimals import is_number
from spectra.io.options import Input
from spectra.io.record import Record, linear_axis
from spectra.io.tables.grid import Grid
from spectra.io.tables.measurements import sample_coords
from spectra.io.tables.roles import element_of, element_share, naming_rank

FEWEST_CHANNELS = 32
FEWEST_UNTITLED_POINTS = 100  # fewer rows under no axis title are more likely a table
FITTED = re.compile(r"(fit(ted)?|background|bkg|bg|baseline|continuum|residuals?|pile-?up)( *[(\[].*)?")


def spectra_in(grid: Grid, options: Input) -> list[Record]:
    """The spectra or traces, or no records if the grid is a table."""
    return _stacked(grid, options) or _in_columns(grid, options) or _in_rows(grid, options)


def _stacked(grid: Grid, options: Input) -> list[Record]:
    """One run below another, each named in every row."""
    if len(grid.header) != 3 or not any(map(AXIS_TITLE.match, grid.header)):
        return []
    naming = [column for column, title in enumerate(grid.header) if naming_rank(title) is not None]
    if len(naming) != 1:
        return []
    names, others = grid.text(naming[0]), [column for column in range(3) if column not in naming]
    if not 1 < len(set(names)) <= len(grid) / FEWEST_UNTITLED_POINTS:
        return []
    runs = {name: _in_columns(run.only(others), options) for name, run in grid.grouped(naming[0]).items()}
    for name, records in runs.items():
        for record in records:
            record.meta["sample"] = name
    return [records[0] for records in runs.values()] if all(runs.values()) else []


def _in_columns(grid: Grid, options: Input) -> list[Record]:
    grid = _without_extras(grid)
    if len(grid.header) < 4 or not _alternates(grid):
        return _on_one_axis(grid, options)
    records = []
    for column in range(0, len(grid.header), 2):
        pair = grid.only([column, column + 1])
        for record in _on_one_axis(pair.rows(np.isfinite(pair.numbers(0))), options):
            record.meta["sample"] = pair.header[1] or str(column // 2 + 1)
            records.append(record)
    return records if 2 * len(records) == len(grid.header) else []


def _without_extras(grid: Grid) -> Grid:
    """An axis may follow a count of the points, or its values; and text or a fit may stand beside a lone spectrum."""
    if len(grid) < FEWEST_UNTITLED_POINTS:
        return grid
    rising = [column for column in range(3) if _rises(grid, column)] if len(grid.header) > 2 else []
    counting = [column for column in rising if (np.diff(grid.numbers(column)) == 1).all()]
    if counting and len(rising) == 2 and (rising == [0, 1] or len(grid.header) == 3):
        grid = grid.only(column for column in range(len(grid.header)) if column != counting[0])
    numeric = [column for column in range(len(grid.header)) if grid.is_numeric(column)] if len(grid.header) < 8 else []
    fitted = [column for column in numeric[2:] if FITTED.fullmatch(folded(grid.header[column]))]
    axes = [column for column in numeric if AXIS_TITLE.match(grid.header[column])]
    if len(numeric) - len(fitted) != 2 or len(axes) != 1:
        return grid
    lone = grid.only(sorted(set(numeric) - set(fitted), key=lambda column: column not in axes))
    lone.notes += [f"Left out the fitted columns {listing(grid.header[column] for column in fitted)}."] * bool(fitted)
    return lone


def _alternates(grid: Grid) -> bool:
    """Whether each column of values has an axis of its own before it."""
    titles = grid.header[::2]
    titled = all(map(AXIS_TITLE.match, titles)) or not any(titles)
    return len(grid.header) % 2 == 0 and titled and all(_rises(grid, 2 * place) for place in range(len(titles)))


def _rises(grid: Grid, column: int) -> bool:
    if not grid.is_numeric(column):
        return False
    positions = grid.numbers(column)[np.isfinite(grid.numbers(column))]
    return len(positions) > 8 and bool((np.diff(positions) >= 0).all() and positions[-1] > positions[0])


def _on_one_axis(grid: Grid, options: Input) -> list[Record]:
    title, *names = grid.header
    if not names:
        if len(grid) < FEWEST_UNTITLED_POINTS or element_of(title) or not grid.is_numeric(0):
            return []
        return [Record(grid.numbers(0, strict=True)[None], linear_axis("channel", len(grid)), "", notes=grid.notes)]
    titled = bool(AXIS_TITLE.match(title))
    if len(grid) < (8 if titled else FEWEST_UNTITLED_POINTS) or not all(map(grid.is_numeric, range(len(grid.header)))):
        return []
    positions = grid.numbers(0)
    positions = positions[np.isfinite(positions)]
    if len(positions) < 2:
        return []
    steps = np.diff(positions) * np.sign(positions[-1] - positions[0])
    of_elements = element_share(names) > 0.5 or (not titled and all(map(element_of, names)))
    if np.mean(steps >= 0) < 0.99 or not steps.any() or of_elements:
        return []
    columns = range(1, len(grid.header))
    several = len(names) > 1
    if several and not (titled and len(grid) >= FEWEST_UNTITLED_POINTS) and not _is_smooth(grid.matrix(columns)):
        return []
    order = slice(None, None, -1 if positions[-1] < positions[0] else 1)
    values = grid.matrix(columns, strict=True).T[:, order]
    axis = guess_axis(grid.numbers(0, strict=True)[order], title, values, options, otherwise="time")
    if not several:
        return [Record(values, axis, "", stated_unit(names[0]), notes=grid.notes)]
    meta = {"sample": texts(name or place for place, name in enumerate(names, 1))}
    return [Record(np.ascontiguousarray(values), axis, "", meta=meta, notes=grid.notes)]


def _is_smooth(columns: Array) -> bool:
    """Neighbouring points of a spectrum are alike, and neighbouring rows of a table are not."""
    columns = np.nan_to_num(columns)
    return bool(np.median(np.diff(columns, axis=0).var(axis=0) - 0.5 * columns.var(axis=0)) < 0)


def _in_rows(grid: Grid, options: Input) -> list[Record]:
    channels, positions, title = _channel_columns(grid)
    if not channels:
        return []
    order = np.arange(len(channels)) if positions is None else np.argsort(positions, kind="stable")
    values = grid.matrix(np.take(channels, order).tolist(), strict=True)
    meta = sample_coords(grid, sorted(set(range(len(grid.header))) - set(channels)))
    if positions is None:
        axis: Axis = linear_axis("channel", len(channels))
    else:
        axis = guess_axis(positions[order], title, values, options, otherwise="energy")
    return [Record(values, axis, "", meta=meta, notes=grid.notes)]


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

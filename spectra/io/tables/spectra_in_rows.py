"""A spectrum or trace in each row, under titles that are its positions."""

import re
from unicodedata import normalize

import numpy as np

from spectra.core.arrays import Array
from spectra.core.errors import listing
from spectra.io.axes import is_axis_title
from spectra.io.decimals import to_number
from spectra.io.options import Input
from spectra.io.record import Record, linear_axis
from spectra.io.tables.evidence import FEWEST_CHANNELS, axis_with_notes, is_smooth
from spectra.io.tables.grid import Grid
from spectra.io.tables.measurements import GridRecord, column_roles, name_column, sample_coords

RUNNING_TITLE = re.compile(r"([^\d+-]*?)([-+]?\d[\d.,]*(?:e[-+]?\d+)?)(\D*)", re.I)
CHANNEL_PREFIX = re.compile(r"(v|x|e|ch|chan|channel|bin|col|var|point)?[ _.]*", re.I)


def spectra_in_rows(grid: Grid, options: Input) -> list[Record]:
    channels, positions, prefix, suffix = _running_titles(grid)
    if len(channels) < FEWEST_CHANNELS:
        return []
    order = np.argsort(positions, kind="stable")
    channels, positions = np.take(channels, order).tolist(), positions[order]
    steps, title = np.diff(positions), f"{prefix} {suffix}".strip()
    counted = bool((steps == 1).all())
    # Compounds are numbered too, and peaks go by their times, so the titles alone prove little.
    is_even = not counted and steps.std() < 0.6 * steps.mean()
    is_neutral = CHANNEL_PREFIX.fullmatch(prefix) or is_axis_title(title)
    if not (options.axis_unit or (is_neutral and (is_even or len(channels) >= 256))):
        could_be = is_neutral or (len(channels) >= 256 and not re.match(r"peak|comp|area", prefix, re.I))
        if not could_be or not is_smooth(grid.rows(slice(20)).matrix(channels).T):
            return []
    values = grid.matrix(channels, strict=True)
    others = sorted(set(range(len(grid.header))) - set(channels))
    if gaps := [grid.header[c] for c in others if min(channels) < c < max(channels) and grid.has_numbers(c)]:
        raise grid.unclear(f"'{gaps[0]}' stands among the titles of its channels", "Correct it, or delete the column")
    if numbers := [grid.header[column] or "(untitled)" for column in others if grid.has_numbers(column)]:
        grid = grid.noting(f"Columns kept as labels, not analysed: {listing(numbers, 12)}.")
    if counted and (prefix or not any(grid.header)):
        axis, notes = linear_axis("channel", len(channels)), grid.notes
    else:
        axis, notes = axis_with_notes(grid, positions, title, values, options, usual="energy")
    roles = column_roles(grid, name=name_column(grid, others), value=channels)
    return [GridRecord(values, axis, "", meta=sample_coords(grid, others), notes=notes, roles=roles)]


def _running_titles(grid: Grid) -> tuple[list[int], Array, str, str]:
    """The columns headed by a position (6.40, "6.40 keV") or a running name (V1, V2): their numbers, and the words."""
    if not any(grid.header):
        channels = [column for column in range(len(grid.header)) if grid.is_numeric(column)]
        return channels, np.arange(len(channels)), "", ""
    series: dict[tuple[str, str], dict[int, float]] = {}
    for column, name in enumerate(grid.header):
        parts = RUNNING_TITLE.fullmatch(normalize("NFKC", name))
        if parts and (position := to_number(parts[2], "," if "," in parts[2] else ".")) is not None:
            series.setdefault((parts[1], parts[3]), {})[column] = position
    words, found = max(series.items(), key=lambda item: len(item[1]), default=(("", ""), {}))
    return list(found), np.array(list(found.values())), *words

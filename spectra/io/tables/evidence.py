"""What the numbers of a grid show: whether they run as spectra do, are samples, or bear out an axis."""

import re
from collections.abc import Sequence

import numpy as np

from spectra.core.arrays import Array
from spectra.core.axis import Axis
from spectra.io.axes import axis_doubt, guess_axis, is_axis_title
from spectra.io.options import Input
from spectra.io.tables.grid import Grid

FEWEST_CHANNELS = 32  # fewer make a table
NUMBERED = re.compile(r"\d|^\w$|blank|qc|std|control", re.I)  # as samples are named


def unlike_samples(titles: Sequence[str], values: Array) -> list[str]:
    """The titles of the rows of `values` that are neither named as samples are, nor rise and fall with the others."""
    sizes = np.nan_to_num(values, posinf=0, neginf=0).astype(float)
    sizes -= sizes.mean(axis=1, keepdims=True)
    sizes /= np.maximum(np.linalg.norm(sizes, axis=1, keepdims=True), 1e-300)
    others = sizes.sum(axis=0) - sizes
    alike = (sizes * others).sum(axis=1) > 0.5 * np.linalg.norm(others, axis=1)
    return [title for title, like in zip(titles, alike, strict=True) if not like and not NUMBERED.search(title)]


def axis_with_notes(
    grid: Grid, positions: Array, title: str, values: Array, options: Input, *, usual: str
) -> tuple[Axis, list[str]]:
    """The axis, and the notes with a word on what had to be assumed."""
    axis = guess_axis(positions, title, values, options, otherwise=usual)
    if doubt := axis_doubt(axis, title, values, options):
        raise grid.unclear(doubt, "Set input.axis_unit to keV, eV, h, min, s, ms or channel")
    if axis.name == "channel" or options.axis_unit or is_axis_title(title):
        return axis, grid.notes
    return axis, [*grid.notes, f"Took an axis without a title for {axis.name} in {axis.units}; see input.axis_unit."]


def is_smooth(columns: Array) -> bool:
    """Neighbouring points of a spectrum are alike, and neighbouring rows of a table are not."""
    columns = np.nan_to_num(columns, posinf=0, neginf=0)
    return bool(np.median(np.diff(columns, axis=0).var(axis=0) - 0.5 * columns.var(axis=0)) < 0)

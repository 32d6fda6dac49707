"""Telling a blank from a sample: it lacks the peaks that the usual run has, whatever solvent or standard it holds."""

import re
from collections.abc import Sequence

import numpy as np

from spectra.core.block import Array, Block
from spectra.preprocessing.integration import Trace

WINDOW = 16  # peak widths
BLANK_LEVEL = 0.1
CALLED_BLANK = re.compile(r"blan[kc]|blk|leer", re.I)


def usual_heights(traces: Sequence[Trace]) -> Array:
    """The usual tallest peak in each stretch of the run, or 0 where there is none of note."""
    heights = np.quantile([_heights(trace, 0) for trace in traces], 0.6, axis=0)
    third_tallest = np.sort(heights)[-3:][0]
    return np.where(heights > 0.03 * third_tallest, heights, 0)


def is_blank(trace: Trace, usual: Array, name: object) -> bool:
    """It lacks most of the usual peaks. One that is called a blank may share more, as contaminants are shared."""
    expected = usual > 0
    lacking = np.count_nonzero(_heights(trace, 0.5)[expected] < BLANK_LEVEL * usual[expected])
    return bool(lacking > (0.2 if CALLED_BLANK.search(str(name)) else 0.65) * expected.sum())


def flag_blanks(block: Block, blank: Array) -> Block:
    if "blank" in block.coords:
        return block
    return block.with_coords(blank=blank).alerted(dict.fromkeys(np.flatnonzero(blank), "blank run"), unfit=True)


def _heights(trace: Trace, slack: float) -> Array:
    """`slack` widens each stretch on both sides, to allow for drift."""
    length = WINDOW * trace.width
    heights = np.zeros(int(len(trace.values) / length) + 1)
    for offset in (-slack, 0, slack):
        stretch = (trace.peaks.apex / length + offset).astype(int).clip(0, len(heights) - 1)
        np.maximum.at(heights, stretch, trace.peaks.height)
    return heights

"""Telling a blank from a sample: it lacks the peaks that the usual run has, whatever solvent or standard it holds."""

import re
from collections.abc import Sequence

import numpy as np
import xarray as xr

from spectra.core.arrays import Array
from spectra.core.chunk import Chunk
from spectra.core.kernel import kernel
from spectra.core.labelled import Group
from spectra.preprocessing.gc.detection import Trace

WINDOW = 16  # peak widths
ABSENT = 0.1  # of the usual height
CALLED_BLANK = re.compile(r"blan[kc]|blk|leer", re.I)
# The share of the usual peaks that a blank lacks. One that is named a blank may lack fewer: contaminants are shared.
LACKING, LACKING_IF_CALLED = 0.65, 0.1


def learn_blanks(traces: Sequence[Trace], names: Array) -> xr.Dataset:
    """The usual tallest peak in each stretch of the run, or 0 where there is none of note."""
    heights = np.quantile([_heights(trace, 0.0) for trace in traces], 0.6, axis=0)
    third_tallest = np.sort(heights)[-3:][0]
    names_tell = np.mean([bool(CALLED_BLANK.search(str(name))) for name in names]) < 0.5
    usual = np.where(heights > 0.03 * third_tallest, heights, 0)
    return xr.Dataset({"usual_heights": ("stretch", usual)}, attrs={"names_tell": bool(names_tell)})


def is_blank(trace: Trace, name: object, state: Group) -> bool:
    usual = state.variables["usual_heights"].values
    lacking = np.count_nonzero(_heights(trace, 0.5) < ABSENT * usual)
    called = state.attrs["names_tell"] and CALLED_BLANK.search(str(name))
    return bool(lacking > (LACKING_IF_CALLED if called else LACKING) * np.count_nonzero(usual))


def flag_blanks(chunk: Chunk, blank: Array) -> Chunk:
    if "blank" in chunk.flags:
        return chunk
    return chunk.with_flags(blank=blank).alerted(dict.fromkeys(np.flatnonzero(blank), "blank run"), unfit=True)


def _heights(trace: Trace, slack: float) -> Array:
    """`slack` widens each stretch on both sides, to allow for drift."""
    length = WINDOW * trace.width
    heights = np.zeros(int(len(trace.values) / length) + 1)
    _raise_to_peaks(heights, trace.peaks.apex / length, trace.peaks.height, slack)
    return heights


@kernel
def _raise_to_peaks(stretches: Array, places: Array, heights: Array, slack: float) -> None:
    for peak in range(len(places)):
        for stretch in range(max(int(places[peak] - slack), 0), min(int(places[peak] + slack) + 1, len(stretches))):
            stretches[stretch] = max(stretches[stretch], heights[peak])

"""Dividing a map by the live time or I0 that lies beside it, unless the recipe normalises in a way of its own."""

from collections.abc import Sequence

import xarray as xr

from spectra.core.labelled import labels_of
from spectra.core.places import is_cube
from spectra.core.scheduling import compute
from spectra.io.options import Input
from spectra.preprocessing.normalize import Normalize
from spectra.preprocessing.stage import Stage

EVEN = 1.001  # an exposure that varies by a smaller factor leaves no trace
WORDS = {"i0": "I0", "live_time": "live time"}


def with_exposure(stages: Sequence[Stage], data: xr.DataArray, options: Input, notes: list[str]) -> list[Stage]:
    """A step that divides by the live time takes in I0 too, and a map's recipe that has none is given one."""
    labels, stages = labels_of(data), list(stages)
    name = next((name for name in ("exposure", "live_time") if name in labels), "")
    is_ours = is_cube(labels) or {"exposure", "i0"} <= labels.keys()
    if not (stages and name and is_ours and options.exposure) or name in options.coordinates:
        return stages
    low, high = compute(labels[name].min(), labels[name].max()) if labels[name].dtype.kind == "f" else (0, 0)
    if not low > 0 or data.attrs["technique"] == "gc" or data.dims[1] not in ("energy", "channel"):
        return stages
    own = Normalize(method="variable", name=name) if name == "exposure" else Normalize(method="live_time")
    normalizing = [(place, stage) for place, stage in enumerate(stages) if isinstance(stage, Normalize)]
    if timed := [place for place, stage in normalizing if stage.method == "live_time"]:
        stages[timed[0]] = own
    elif normalizing or high < EVEN * low:
        return stages
    else:
        later = (place for place, one in enumerate(stages) if one.removes_baseline or one.makes_table or one.rescales)
        stages.insert(next(later, len(stages)), own)
    used = " and ".join(word for key, word in WORDS.items() if key in labels) or "dwell time"
    spread = f"The greatest exposure is {high / low:.3g} times the least."
    notes.append(f"Divided each spectrum by the {used} that the file holds. {spread}")
    return stages

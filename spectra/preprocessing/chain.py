"""Stages one after another."""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile

import xarray as xr

from spectra.core.engine import Data, is_lazy, mapped
from spectra.core.graphs import Cost
from spectra.preprocessing.stage import Stage, Weighting


def applied(stages: Sequence[Stage], data: Data, example: Data | None = None) -> Data:
    """On lazy data, all the stages are one task for each chunk."""
    cost = max((stage.cost for stage in stages), default=Cost.LOW)
    return mapped(data, *(stage.apply for stage in stages), cost=cost, example=example)


def fit_stages(stages: Sequence[Stage], data: Data, sample: Data) -> tuple[Data, Data]:
    """Fit each that is not fitted yet, for a run, a fold or a limit. Gives the data and `sample` after them."""
    source, example = data, sample
    for count, stage in enumerate(stages, 1):
        if not stage.is_fitted:
            stage.fit_to(data, sample)
        after = applied([stage], sample)
        if is_lazy(data):
            data = applied(stages[:count], source, example)
        else:
            data = after if sample is data else applied([stage], data)
        sample = after
    return data, sample


def adapted(stages: Sequence[Stage], data: xr.DataArray, notes: list[str]) -> list[Stage]:
    """A model's stages, as they apply to this batch."""
    ready: list[Stage] = []
    for stage in stages:
        stage, note = stage.adapted(data, partial(applied, ready))
        ready.append(stage)
        notes += [note] if note else []
    return ready


def remarks(stages: Sequence[Stage], samples: xr.DataArray) -> list[str]:
    return [remark for stage in stages if (remark := stage.remark(samples))]


def for_refitting(stages: Sequence[Stage]) -> list[Stage]:
    """Fresh copies of those that learn from samples. The others stay as they were fitted."""
    return [stage.unfitted() if stage.refits else stage for stage in stages]


def split(stages: Sequence[Stage]) -> tuple[list[Stage], list[Stage]]:
    """Those that run once, and the rest, which validation repeats."""
    settled = max((place + 1 for place, stage in enumerate(stages) if stage.makes_table), default=0)
    repeated = (place for place in range(settled, len(stages)) if stages[place].refits or stages[place].rescales)
    first = next(repeated, len(stages))
    return list(stages[:first]), list(stages[first:])


def in_natural_units(stages: Sequence[Stage], data: xr.DataArray) -> xr.DataArray:
    return applied(list(takewhile(lambda stage: not stage.rescales, stages)), data)


def split_weighting(stages: Sequence[Stage]) -> tuple[list[Stage], Weighting | None]:
    """The earlier stages, and the last one if it only weights the columns."""
    if stages and isinstance(last := stages[-1], Weighting):
        return list(stages[:-1]), last
    return list(stages), None

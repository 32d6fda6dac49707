"""The stages of a run: which they are, and fitting those that run once."""

from collections.abc import Sequence
from functools import partial

import xarray as xr

from spectra.core.arrays import Array
from spectra.core.axis import Axis
from spectra.core.engine import Fetch, drawn, drawn_rows, is_lazy, take
from spectra.core.labelled import axis_of
from spectra.core.store import Store
from spectra.io.combine.measurements import Measurements
from spectra.pipeline.defaults import default_text
from spectra.pipeline.recipe import Recipe
from spectra.preprocessing.chain import applied, fit_stages
from spectra.preprocessing.exposure import with_exposure
from spectra.preprocessing.per_signal import PerSignal, SignalWeight
from spectra.preprocessing.stage import Stage, Weighting
from spectra.preprocessing.tidy import Tidy


def stages_for(recipe: Recipe, data: xr.DataArray, notes: list[str]) -> list[Stage]:
    stages = _default_stages(data, notes) if recipe.preprocess is None else recipe.preprocess
    stages = with_exposure([stage.among(stages) for stage in stages], data, recipe.input, notes)
    if recipe.preprocess is None and any(analysis.is_linear for analysis in recipe.analyses.values()):
        stages = [stage for stage in stages if isinstance(stage, Weighting) or not stage.rescales]
    return assemble(stages, axis_of(data), chosen=recipe.input.variables is not None)


def assemble(stages: Sequence[Stage], axis: Axis, chosen: bool) -> list[Stage]:
    """The recipe's stages, with those that the kind of input calls for."""
    if axis.is_table:
        return [Tidy(chosen=chosen), *stages]
    if "signal" in axis.coords:
        return [*(PerSignal(stage=stage) for stage in stages), SignalWeight()]
    return list(stages)


def prepare(
    stages: Sequence[Stage], measurements: Measurements, data: xr.DataArray, store: Store
) -> tuple[xr.DataArray, xr.DataArray, Fetch | None]:
    """Fit the stages. Returns the data after them, rows drawn from those, and any quick way to fetch others."""
    last = next((place for place, stage in enumerate(stages) if stage.makes_table), len(stages))
    rows = drawn_rows(data, stages[last].most_rows if last < len(stages) else 0)
    sample = measurements.take(rows) if is_lazy(data) else take(data, rows)
    before, drawn_before = fit_stages(stages[:last], data, sample)
    if last == len(stages):
        return before, drawn_before, fetching(measurements, stages, before)
    stages[last].fit_to(before, drawn_before)  # the drawn rows need not go through it, since all rows now do
    table = applied(stages[: last + 1], data, sample) if is_lazy(data) else applied([stages[last]], before)
    table = store.keep(table, name="table")
    return *fit_stages(stages[last + 1 :], table, drawn(table)), None


def fetching(measurements: Measurements, stages: Sequence[Stage], data: xr.DataArray) -> Fetch | None:
    return partial(_fetch, measurements, stages) if is_lazy(data) else None


def _fetch(measurements: Measurements, stages: Sequence[Stage], rows: Array) -> xr.DataArray:
    return applied(stages, measurements.take(rows))


def _default_stages(data: xr.DataArray, notes: list[str]) -> list[Stage]:
    technique = "table" if axis_of(data).is_table else data.attrs["technique"]
    usual = Recipe.parse(default_text(technique)).preprocess or [] if technique else []
    suited = [stage.suited_to(data) for stage in usual]
    notes += [note for _, note in suited if note]
    return [stage for stage, _ in suited if stage]
